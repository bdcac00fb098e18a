"""The checks that `explain` and `doctor` report."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass
from typing import Literal

import click

from kube.errors import Forbidden
from kube.objects import Obj
from kube.text import listed
from kubegraft.terminal import one_line, paint

_LOOKS = {
    "passed": ("ok", "green"),
    "failed": ("FAIL", "red"),
    "warning": ("warn", "yellow"),
    "unknown": ("?", "yellow"),
    "skipped": ("-", ""),
}


@dataclass(frozen=True)
class Check:
    name: str
    result: Literal["passed", "failed", "warning", "unknown", "skipped"]
    message: str
    reason: str = ""
    cure: str = ""
    """A command. Words in capitals stand for what only the user knows."""

    def as_data(self) -> Obj:
        return {name: value for name, value in asdict(self).items() if value}

    def show(self) -> None:
        mark, colour = _LOOKS[self.result]
        text = f"{self.reason}: {self.message}" if self.reason else self.message
        click.echo(f"{paint(f'{mark:<4}', colour)}  {self.name:<12}  {one_line(text)}")
        if self.cure:
            click.echo(f"{'':20}{paint('$ ' + one_line(self.cure), 'cyan')}")


def passed(name: str, message: str) -> Check:
    return Check(name, "passed", message)


def skipped(name: str, message: str) -> Check:
    return Check(name, "skipped", message)


def unknown(name: str, message: str) -> Check:
    return Check(name, "unknown", message)


def failed(name: str, reason: str, message: str, cure: str) -> Check:
    return Check(name, "failed", message, reason, cure)


def warning(name: str, reason: str, message: str, cure: str = "") -> Check:
    return Check(name, "warning", message, reason, cure)


def unless_forbidden(name: str, checks: Callable[[], Iterable[Check]]) -> Iterator[Check]:
    """A user who may not read one thing still hears about the others."""
    try:
        yield from checks()
    except Forbidden as error:
        yield unknown(name, f"not checked: {error}")


def some(names: Iterable[str]) -> str:
    return listed(names, 4)
