import pytest

from controller.installer import status
from crds.installer import InstallerSpec, InstallerStatus

SPEC = InstallerSpec(url="https://example.com/script")


def problem(kind):
    return {"conditions": [{"type": kind, "message": "why"}]}


def failed(operation, **fields):
    return {"resources": [{"kind": "Job", "name": "a", "operation": operation, "status": "OutOfSync", **fields}]}


@pytest.mark.parametrize(
    ("state", "sync", "ready", "reason"),
    [
        ("OutOfSync", failed("APPLY"), "Unknown", "Progressing"),
        ("Downloaded", {}, "Unknown", "Progressing"),
        ("OutOfSync", problem("SyncError"), "False", "RunFailed"),
        ("Failed", {}, "False", "RunFailed"),
        ("Applied", {}, "True", "Applied"),
        ("Applied", problem("ScriptWarning"), "True", "Applied"),
        ("Applied", problem("InvalidSpecError"), "False", "InvalidSpec"),
        ("Applied", problem("SyncError"), "False", "ObjectsFailed"),
        ("Applied", problem("DeletionError"), "False", "ObjectsFailed"),
        ("Applied", problem("DeletionError") | failed("DELETE", message="forbidden"), "False", "ObjectsFailed"),
        ("Applied", failed("DELETE", message='forbidden: RBAC: role "edti" not found'), "False", "ObjectsFailed"),
        # As 0.1.0 left them, under each CRD.
        ("Applied", problem("DeletionError") | failed("DELETE", message="not found"), "True", "Applied"),
        ("Applied", problem("DeletionError") | failed("DELETE", health={"message": "not found"}), "True", "Applied"),
        # As Devtron's operator left them.
        ("Applied", failed("DELETE", message='jobs.batch "a" not found'), "True", "Applied"),
        ("Applied", failed("APPLY"), "False", "ObjectsFailed"),
        ("Applied", failed("PATCH", message="not found"), "False", "ObjectsFailed"),
        ("Applied", failed("DELETE"), "True", "Applied"),
    ],
)
def test_ready_and_the_state_agree_with_or_without_the_condition(state, sync, ready, reason):
    current = InstallerStatus.read({"sync": {"status": state, **sync}})
    healthy = {"True": True, "False": False, "Unknown": None}[ready]
    assert current.state(3).healthy is healthy
    current.set_ready(3)
    assert (current.ready_condition.status, current.ready_condition.reason) == (ready, reason)
    assert (current.state(3).healthy, current.state(4).healthy) == (healthy, None)


def test_a_result_that_is_about_to_be_replaced_is_not_ready():
    current = InstallerStatus.read({"sync": {"status": "Applied"}})
    current.set_ready(1, superseded=True)
    assert (current.ready_condition.status, current.state(1).healthy) == ("Unknown", None)


def test_a_reason_outlives_the_pass_that_knew_it():
    current = InstallerStatus.read({"sync": {"status": "Failed", **problem("SyncError")}})
    current.set_ready(1, "SyntaxError")
    current.set_ready(2)
    assert current.ready_condition.reason == "SyntaxError"


@pytest.mark.parametrize("value", ["1", "a;b", "x" * 300])
def test_a_request_is_kept_until_the_next(value):
    current = InstallerStatus.read({})
    assert not current.has_taken(value)
    status.begin(current, SPEC, value[:256])
    status.begin(current, SPEC, "")
    assert (current.has_taken(value), current.has_taken("2"), status.is_about(current, SPEC)) == (True, False, True)
    status.begin(current, SPEC, "2")
    assert not current.has_taken(value)
