"""Writing for people and for programs. Results go to standard output, and everything else to standard error."""

import io
import os
import sys
from typing import TYPE_CHECKING, Any, Literal

import click

if TYPE_CHECKING:
    from rich.console import RenderableType


def one_line(text: str) -> str:
    """Text from a file or a cluster, without anything that could move the cursor."""
    return "".join(filter(str.isprintable, " ".join(text.split())))


def paint(text: str, colour: str) -> str:
    """Click takes the colour out again where the output is not a terminal."""
    return click.style(text, fg=colour) if colour and _wants_colour() else text


def render(renderable: "RenderableType") -> list[str]:
    """The lines of a table or a tree. They are never wrapped, so that grep finds a whole row."""
    from rich.console import Console  # it would add a fifth to the start-up of the offline commands

    text = io.StringIO()
    colours: Literal["standard"] | None = "standard" if _wants_colour() else None
    Console(file=text, force_terminal=False, width=1 << 20, color_system=colours).print(renderable)
    return [line.rstrip() for line in text.getvalue().splitlines()]


def _wants_colour() -> bool:
    return not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def warn(message: str) -> None:
    click.echo(f"{paint('Warning:', 'yellow')} {one_line(message)}", err=True)


def write(text: str) -> None:
    """Manifests are UTF-8, whatever the locale."""
    sys.stdout.buffer.write(text.encode(errors="backslashreplace"))
    sys.stdout.buffer.flush()


def write_data(data: Any, form: str) -> None:
    import json

    from kube import manifests

    if form == "json":
        write(json.dumps(data, indent=2, ensure_ascii=False) + "\n")
    else:
        write(manifests.dump(data))


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
