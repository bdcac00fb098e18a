"""Rows as text for people."""

from collections import Counter
from collections.abc import Iterator, Sequence

from kubegraft.agent_names import DEFAULT_KIND
from kubegraft.diagnose.fleet.rows import Row, State
from kubegraft.terminal import counted, one_line, paint

_HEADINGS = ("NAMESPACE", "WORKLOAD", "AGENT", "RUNTIME", "IMAGE", "CURRENT", "STATE", "REASON", "MESSAGE")
_COLOURS = {State.CURRENT: "green", State.PENDING: "yellow", State.FAILING: "red", State.UNREACHABLE: "red"}


def lines(rows: Sequence[Row], *, with_namespace: bool, with_message: bool) -> Iterator[str]:
    """Padded by hand: rich takes seconds to lay out thousands of rows."""
    with_runtime = any(row.runtime != DEFAULT_KIND.runtime_name for row in rows)
    is_shown = {"NAMESPACE": with_namespace, "RUNTIME": with_runtime, "MESSAGE": with_message}
    headings = [heading for heading in _HEADINGS if is_shown.get(heading, True)]
    table = [{heading: heading for heading in headings}, *map(_cells, rows)]
    widths = {heading: max(len(cells[heading]) for cells in table) for heading in headings}
    for cells, colour in zip(table, ["", *(_COLOURS.get(row.state, "") for row in rows)], strict=True):
        padded = {heading: cells[heading].ljust(width) for heading, width in widths.items()}
        yield "   ".join((padded | {"STATE": paint(padded["STATE"], colour)}).values()).rstrip()


def summary(rows: Sequence[Row]) -> str:
    """As in: 3 workloads (2 Injected, 1 Pending)."""
    states = Counter(row.state for row in rows)
    return f"{counted(len(rows), 'workload')} ({', '.join(f'{states[each]} {each}' for each in State if states[each])})"


def _cells(row: Row) -> dict[str, str]:
    share = "/".join("?" if number is None else str(number) for number in (row.current, row.pods))
    workload, image = f"{row.kind}/{row.name}", row.image or "-"
    values = row.namespace, workload, row.agent, row.runtime, image, share, row.state, *row.reason
    return dict(zip(_HEADINGS, map(one_line, values), strict=True))
