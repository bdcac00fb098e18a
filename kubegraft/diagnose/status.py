"""Every resource of every kind in one table, once or live."""

import json
import queue
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack

import click
from rich.console import Console
from rich.live import Live
from rich.text import Text

from kube import manifests
from kube.client import Client, Selection
from kube.errors import Forbidden, KubeError, NotFound
from kube.informer import Informer
from kube.objects import utcnow
from kube.resources import Resource
from kubegraft import logs, terminal
from kubegraft.diagnose.states import RESOURCES, State

_HEADINGS = ("NAMESPACE", "KIND", "NAME", "STATE", "REASON", "AGE", "MESSAGE")


def list_states(client: Client, namespace: str) -> tuple[list[State], list[Resource]]:
    """The states, and the kinds that may be read. An empty namespace means all of them."""
    states: list[State] = []
    refusals: dict[Resource, Forbidden] = {}
    for resource in RESOURCES:
        try:
            states += [State.of(obj) for obj in client.items(resource, namespace)]
        except NotFound:
            continue
        except Forbidden as error:
            refusals[resource] = error
    served = [resource for resource in RESOURCES if _is_served(client, resource)]
    readable = [resource for resource in served if resource not in refusals]
    if not served:
        raise KubeError("this cluster serves none of kubegraft's kinds; install the chart, or check --context")
    if not readable:
        raise refusals[served[0]]
    for resource in served:
        if resource in refusals:
            terminal.warn(f"{resource.kind} is left out: {refusals[resource]}")
    return sorted(states), readable


def _is_served(client: Client, resource: Resource) -> bool:
    """Asked apart, because a list is refused before the API server looks whether the kind exists."""
    try:
        served = client.request("GET", f"/apis/{resource.api_version}")["resources"]
    except NotFound:
        return False
    return any(each["name"] == resource.plural for each in served)


class Table:
    """Columns only ever widen, so that rows printed later line up with earlier ones."""

    def __init__(self, *, with_namespace: bool) -> None:
        self._first = 0 if with_namespace else 1
        self._widths = [len(heading) for heading in _HEADINGS]

    def lines(self, states: Sequence[State], *, heading: bool = True) -> list[str]:
        now = utcnow()
        rows = [(s.namespace or "-", s.kind, s.name, s.state, s.reason or "-", s.age(now), s.message) for s in states]
        cells = [[terminal.one_line(cell) for cell in row] for row in rows]
        self._widths = [max([width, *(len(row[at]) for row in cells)]) for at, width in enumerate(self._widths)]
        body = [self._line(row, state.colour) for row, state in zip(cells, states, strict=True)]
        return [self._line(_HEADINGS, ""), *body] if heading else body

    def _line(self, cells: Sequence[str], colour: str) -> str:
        padded = [cell.ljust(width) for cell, width in zip(cells, self._widths, strict=True)]
        padded[_HEADINGS.index("STATE")] = terminal.paint(padded[_HEADINGS.index("STATE")], colour)
        return "   ".join(padded[self._first :]).rstrip()


def watch(client: Client, namespace: str, output: str | None) -> None:
    """A terminal gets a table that is redrawn. Anything else gets a line for each change."""
    states, readable = list_states(client, namespace)
    table, snapshots = Table(with_namespace=not namespace), _snapshots(client, namespace, states, readable)
    if not output and sys.stdout.isatty():
        with Live(console=Console(), auto_refresh=False) as live:
            for current in snapshots:
                lines = "\n".join(table.lines(current))
                live.update(Text.from_ansi(lines, no_wrap=True, overflow="ellipsis"), refresh=True)
    shown: dict[tuple[str, ...], State] = {}
    for number, current in enumerate(snapshots):
        latest: dict[tuple[str, ...], State] = {state[:3]: state for state in current}
        changed = [state for key, state in latest.items() if shown.get(key) != state]
        changed += [shown[key]._replace(state="Deleted", reason="", message="") for key in shown if key not in latest]
        shown = latest
        if output:
            for data in map(State._asdict, changed):
                terminal.write(json.dumps(data) + "\n" if output == "json" else "---\n" + manifests.dump(data))
        elif changed or number == 0:
            click.echo("\n".join(table.lines(changed, heading=number == 0)))


def _snapshots(
    client: Client, namespace: str, first: list[State], resources: Sequence[Resource]
) -> Iterator[list[State]]:
    """All states, after each change and every second. It rides out an outage, and says so."""
    yield first
    logs.configure("error", "text")
    changes: queue.SimpleQueue[None] = queue.SimpleQueue()
    caches = [Informer(client, [Selection(resource, namespace)], State.of, optional=True) for resource in resources]
    troubled = False
    with ExitStack() as stack:
        for cache in caches:
            cache.on_change(lambda *_: changes.put(None))
            cache.start()
            stack.callback(cache.stop)
        while True:
            try:
                changes.get(timeout=1)
                while True:
                    changes.get_nowait()
            except queue.Empty:
                pass
            errors = [cache.error for cache in caches if cache.error and not isinstance(cache.error, NotFound)]
            if errors and not troubled:
                terminal.warn(f"what is shown may be out of date; retrying: {errors[0]}")
            troubled = bool(errors)
            if all(cache.synced.is_set() for cache in caches):
                yield sorted(state for cache in caches for state in cache.values())
