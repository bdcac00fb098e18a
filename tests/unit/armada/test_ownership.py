import pytest

from controller.armada.helm.storage import REVISION, UNINSTALL, Revision
from controller.armada.ownership import owns
from crds.armada.status import ChartStatus

CHART = {"metadata": {"creationTimestamp": "1970-01-01T00:01:40Z"}}
BEFORE, AFTER = 99, 100
THEIRS = {}

CASES = {
    "installed by us": ([("deployed", {REVISION: "1"}, AFTER)], True),
    "then upgraded by hand": ([("superseded", {REVISION: "1"}, AFTER), ("deployed", {REVISION: "1"}, AFTER)], True),
    "by hand, before": ([("deployed", THEIRS, BEFORE)], False),
    "by hand, after": ([("deployed", THEIRS, AFTER)], False),
    "by hand, and failed": ([("failed", THEIRS, BEFORE), ("failed", {REVISION: "2"}, AFTER)], False),
    "we have upgraded it": ([("superseded", THEIRS, BEFORE), ("deployed", {REVISION: "2"}, AFTER)], True),
    "we are upgrading it": ([("deployed", THEIRS, BEFORE), ("pending-upgrade", {REVISION: "2"}, AFTER)], False),
    "we failed and rolled back": (
        [("superseded", THEIRS, BEFORE), ("failed", {REVISION: "2"}, AFTER), ("deployed", THEIRS, AFTER)],
        False,
    ),
    "a namesake's": ([("deployed", {REVISION: "1"}, BEFORE)], False),
    "our failed install": ([("failed", {REVISION: "1"}, AFTER)], True),
    "upstream's failed install": ([("failed", THEIRS, AFTER)], True),
    "our uninstall, cut off": ([("uninstalling", {UNINSTALL: "1"}, AFTER)], True),
    "their uninstall": ([("uninstalling", THEIRS, BEFORE)], False),
}


@pytest.mark.parametrize(("revisions", "owned"), CASES.values(), ids=CASES)
def test_whose_release_it_is_when_status_does_not_say(revisions, owned):
    history = [
        Revision(number, status, labels, 0, created=at) for number, (status, labels, at) in enumerate(revisions, 1)
    ]
    assert owns(CHART, ChartStatus(), history) == owned
