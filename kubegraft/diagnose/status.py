"""Every resource of every kind in one table, once or live."""

import json
import queue
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from datetime import datetime
from functools import cached_property

import click
from rich.console import Console
from rich.live import Live
from rich.table import Table
from rich.text import Text

from crds.catalog import DEFINITIONS
from kube import manifests
from kube.client import Client, Selection
from kube.discovery import Discovery
from kube.errors import Forbidden, KubeError, NotFound
from kube.informer import Informer
from kube.objects import Obj, condition_of, utcnow
from kube.resources import Resource
from kubegraft import logs, terminal
from kubegraft.diagnose.registration import injects_skywalking
from kubegraft.diagnose.states import RESOURCES, ResourceState

_OPTIONAL_KINDS = {each.resource.kind for each in DEFINITIONS["skywalking"]}
_HEADINGS = ("NAMESPACE", "KIND", "NAME", "STATE", "REASON", "AGE", "MESSAGE")


class _StateReader:
    """It passes over what may be SWCK's: a resource of an optional kind on which kubegraft has never reported."""

    def __init__(self, client: Client) -> None:
        self._client = client

    @cached_property
    def _is_switched_on(self) -> bool:
        return injects_skywalking(self._client)

    def __call__(self, obj: Obj) -> ResourceState | None:
        is_in_doubt = obj["kind"] in _OPTIONAL_KINDS and condition_of(obj, "Ready") is None
        return None if is_in_doubt and not self._is_switched_on else ResourceState.of(obj)


def list_states(client: Client, namespace: str) -> tuple[list[ResourceState], list[Resource], list[Resource]]:
    """The states, the kinds that may be read, and those that may not. An empty namespace means all of them."""
    states: list[ResourceState] = []
    refusals: dict[Resource, Forbidden] = {}
    state_of = _StateReader(client)
    for resource in RESOURCES:
        try:
            states += filter(None, map(state_of, client.items(resource, namespace)))
        except NotFound:
            continue
        except Forbidden as error:
            refusals[resource] = error
    served = list(filter(Discovery(client).serves, RESOURCES))
    readable = [resource for resource in served if resource not in refusals]
    if not served:
        raise KubeError("this cluster serves none of kubegraft's kinds; install the chart, or check --context")
    if not readable:
        raise refusals[served[0]]
    refused = [resource for resource in served if resource in refusals]
    for resource in refused:
        terminal.warn(f"{resource.kind} is left out: {refusals[resource]}")
    return sorted(states), readable, refused


class StatusTable:
    """Columns only ever widen, so that rows printed later line up with earlier ones."""

    def __init__(self, *, with_namespace: bool) -> None:
        self._widths = {heading: len(heading) for heading in _HEADINGS if with_namespace or heading != "NAMESPACE"}

    def lines(self, states: Sequence[ResourceState], *, heading: bool = True) -> list[str]:
        now = utcnow()
        rows = [_cells(state, now) for state in states]
        table = Table(box=None, padding=(0, 3, 0, 0), show_header=heading, header_style=None)
        for name, width in self._widths.items():
            self._widths[name] = max([width, *(row[name].cell_len for row in rows)])
            table.add_column(name, width=self._widths[name], no_wrap=True)
        for row in rows:
            table.add_row(*(row[name] for name in self._widths))
        return terminal.render(table)


def _cells(state: ResourceState, now: datetime) -> dict[str, Text]:
    values = (
        state.namespace or "-",
        state.kind,
        state.name,
        state.state,
        state.reason or "-",
        state.age(now),
        state.message,
    )
    cells = {heading: Text(terminal.one_line(value)) for heading, value in zip(_HEADINGS, values, strict=True)}
    cells["STATE"].stylize(state.colour)
    return cells


def watch(client: Client, namespace: str, output: str | None) -> None:
    """A terminal gets a table that is redrawn. Anything else gets a line for each change."""
    states, readable, _ = list_states(client, namespace)
    table, snapshots = StatusTable(with_namespace=not namespace), _snapshots(client, namespace, states, readable)
    if not output and sys.stdout.isatty():
        with Live(console=Console(), auto_refresh=False) as live:
            for current in snapshots:
                lines = "\n".join(table.lines(current))
                live.update(Text.from_ansi(lines, no_wrap=True, overflow="ellipsis"), refresh=True)
    shown: dict[tuple[str, ...], ResourceState] = {}
    for number, current in enumerate(snapshots):
        latest: dict[tuple[str, ...], ResourceState] = {state[:3]: state for state in current}
        changed = [state for key, state in latest.items() if shown.get(key) != state]
        changed += [
            shown[key]._replace(state="Deleted", reason="", message="", healthy=None)
            for key in shown
            if key not in latest
        ]
        shown = latest
        if output:
            for data in map(ResourceState.as_data, changed):
                terminal.write(json.dumps(data) + "\n" if output == "json" else "---\n" + manifests.dump(data))
        elif changed or number == 0:
            click.echo("\n".join(table.lines(changed, heading=number == 0)))


def _snapshots(
    client: Client, namespace: str, first: list[ResourceState], resources: Sequence[Resource]
) -> Iterator[list[ResourceState]]:
    """All states, after each change and every second. It rides out an outage, and says so."""
    yield first
    logs.configure("error", "text")
    changes: queue.SimpleQueue[None] = queue.SimpleQueue()
    state_of = _StateReader(client)
    caches = [Informer(client, [Selection(resource, namespace)], state_of, optional=True) for resource in resources]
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
