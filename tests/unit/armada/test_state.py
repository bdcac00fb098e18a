from dataclasses import replace

import pytest

from controller.armada.helm import storage
from controller.armada.helm.record import Contents
from controller.armada.helm.storage import Release, Revision
from controller.armada.source.chart import Chart
from controller.armada.state import Desired, ReleaseState, state_of

NOW = 10_000
CHART = Chart("web-1", "chart", "outline", {"a": "1"}, subcharts=False)
DESIRED = Desired(occasion="7", source="source", values="values", chart=CHART, timeout=900)
UNFETCHED = replace(DESIRED, chart=None)
UMBRELLA = replace(DESIRED, chart=replace(CHART, subcharts=True))


def ours(number, **changes):
    return DESIRED.labels(number) | {getattr(storage, name.upper()): value for name, value in changes.items()}


def release(*revisions, age=0, **contents):
    history = tuple(Revision(number, *each, NOW - age) for number, each in enumerate(revisions, 1))
    return Release(history, replace(Contents(history[-1].status, "web-1", "values", "outline", {"a": "1"}), **contents))


GOOD, MARKED = ("deployed", ours(1, values="old")), ("failed", ours(2, rollback="2.7"))
UNDONE = release(("superseded", GOOD[1]), MARKED, GOOD, values="old")
CASES = {
    "nothing": (None, DESIRED, ReleaseState.ABSENT),
    "uninstalled with history": (release(("uninstalled", ours(1))), DESIRED, ReleaseState.ABSENT),
    "the same": (release(("deployed", ours(1))), DESIRED, ReleaseState.IN_SYNC),
    "installed over a failure": (release(("deployed", ours(1, catch_up="due"))), DESIRED, ReleaseState.BEHIND),
    "and caught up": (release(("deployed", ours(1, catch_up="done"))), DESIRED, ReleaseState.IN_SYNC),
    "other values": (release(GOOD), DESIRED, ReleaseState.OUTDATED),
    "another chart": (release(("deployed", ours(1, chart="old"))), DESIRED, ReleaseState.OUTDATED),
    "the same from elsewhere": (release(("deployed", ours(1, source="old"))), DESIRED, ReleaseState.UNMANAGED),
    "failed": (release(("failed", ours(1))), DESIRED, ReleaseState.OUTDATED),
    "unfetched, same source": (release(("deployed", ours(1))), UNFETCHED, ReleaseState.IN_SYNC),
    "unfetched, other source": (release(("deployed", ours(1, source="old"))), UNFETCHED, ReleaseState.OUTDATED),
    "unfetched and by hand": (release(("deployed", {})), UNFETCHED, ReleaseState.OUTDATED),
    "unfetched, left by upstream": (
        release(("deployed", {})),
        replace(UNFETCHED, source_was_deployed=True),
        ReleaseState.IN_SYNC,
    ),
    "unfetched, changed since": (
        release(("superseded", ours(1)), ("deployed", ours(1))),
        replace(UNFETCHED, source_was_deployed=True),
        ReleaseState.OUTDATED,
    ),
    "by hand": (release(("deployed", {})), DESIRED, ReleaseState.UNMANAGED),
    "by hand, other values": (release(("deployed", {}), values="x"), DESIRED, ReleaseState.OUTDATED),
    "by hand, other files": (release(("deployed", {}), outline="x"), DESIRED, ReleaseState.OUTDATED),
    "by hand, more defaults": (
        release(("deployed", {}), defaults={"a": "1", "b": "2"}),
        DESIRED,
        ReleaseState.OUTDATED,
    ),
    "by hand, a subchart's defaults": (
        release(("deployed", {}), defaults={"a": "1", "b": "2"}),
        UMBRELLA,
        ReleaseState.UNMANAGED,
    ),
    "inherited labels prove nothing": (
        release(("superseded", ours(1)), ("deployed", ours(1)), values="x"),
        DESIRED,
        ReleaseState.OUTDATED,
    ),
    "rolled back by hand to another subchart": (
        release(("superseded", ours(1, chart="old")), ("superseded", ours(2)), ("deployed", ours(1, chart="old"))),
        UMBRELLA,
        ReleaseState.OUTDATED,
    ),
    "our pending upgrade": (release(GOOD, ("pending-upgrade", ours(2))), DESIRED, ReleaseState.ABANDONED),
    "their pending upgrade": (release(GOOD, ("pending-upgrade", ours(1)), age=900), DESIRED, ReleaseState.LOCKED),
    "their stale upgrade": (release(GOOD, ("pending-upgrade", ours(1)), age=901), DESIRED, ReleaseState.ABANDONED),
    "their rollback": (release(GOOD, ("pending-rollback", ours(1))), DESIRED, ReleaseState.LOCKED),
    "our uninstall": (release(("uninstalling", ours(1, uninstall="1"))), DESIRED, ReleaseState.HALF_UNINSTALLED),
    "their uninstall": (release(("uninstalling", ours(1))), DESIRED, ReleaseState.LOCKED),
    "their stale uninstall": (release(("uninstalling", {}), age=901), DESIRED, ReleaseState.HALF_UNINSTALLED),
    "marked for rollback": (release(GOOD, MARKED), DESIRED, ReleaseState.NEEDS_ROLLBACK),
    "marked for rollback with nothing before": (release(("failed", ours(1)), MARKED), DESIRED, ReleaseState.OUTDATED),
    "an inherited mark": (
        release(GOOD, MARKED, ("failed", ours(3, rollback="2.7"))),
        DESIRED,
        ReleaseState.OUTDATED,
    ),
    "our pending rollback": (release(GOOD, MARKED, ("pending-rollback", GOOD[1])), DESIRED, ReleaseState.ABANDONED),
    "a failed rollback": (release(GOOD, MARKED, ("failed", GOOD[1])), DESIRED, ReleaseState.NEEDS_ROLLBACK),
    "rolled back": (UNDONE, DESIRED, ReleaseState.ROLLED_BACK),
    "rolled back and unfetched": (UNDONE, UNFETCHED, ReleaseState.ROLLED_BACK),
    "rolled back, then edited": (UNDONE, replace(DESIRED, occasion="8"), ReleaseState.OUTDATED),
    "rolled back, then requested": (UNDONE, replace(DESIRED, occasion="7.abc"), ReleaseState.OUTDATED),
    "rolled back, then new values": (UNDONE, replace(DESIRED, values="new"), ReleaseState.OUTDATED),
    "rolled back, then a new chart": (
        UNDONE,
        replace(DESIRED, chart=replace(CHART, digest="new")),
        ReleaseState.OUTDATED,
    ),
}


@pytest.mark.parametrize(("found", "desired", "state"), CASES.values(), ids=CASES)
def test_the_state_is_named(found, desired, state):
    assert state_of(found, desired, NOW) is state
