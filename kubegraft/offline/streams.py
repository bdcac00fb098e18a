"""A stream of objects, before and after a command has worked on it."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import click

from kube import manifests
from kube.objects import Obj, dig
from kubegraft import terminal
from kubegraft.diffs import diff_lines
from kubegraft.offline.inputs import BadInput, Problem


class Change(NamedTuple):
    """None stands for an object that is added, or dropped."""

    before: Obj | None
    after: Obj | None


def refuse(problems: Iterable[Problem]) -> None:
    if unique := list(dict.fromkeys(problems)):
        raise BadInput(unique)


def show(changes: Sequence[Change], output: str | None, *, diff: bool) -> None:
    objects = [after for _, after in changes if after is not None]
    if diff:
        for before, after in changes:
            if before == after:
                continue
            for line, colour in diff_lines(before, after, _title(before or after)):
                click.echo(terminal.paint(line, colour))
    elif output == "json":
        whole = objects[0] if len(objects) == 1 else {"apiVersion": "v1", "kind": "List", "items": objects}
        terminal.write_data(whole, "json")
    else:
        terminal.write(manifests.dump_all(objects))


def _title(obj: Obj | None) -> str:
    parts = dig(obj, "metadata", "namespace"), dig(obj, "kind"), dig(obj, "metadata", "name")
    return terminal.one_line("/".join(str(part) for part in parts if part))
