import pytest

from crds.armada.status import ChartStatus
from crds.catalog import DEFINITIONS
from crds.installer import InstallerStatus
from crds.lightrun import AgentStatus
from crds.outcome import Ready, Retrying, Stalled, Waiting

LONG_AGO = "2020-01-01T00:00:00Z"
READY = {"type": "Ready", "status": "True", "reason": "Fine", "message": "", "lastTransitionTime": LONG_AGO}


@pytest.mark.parametrize("model", [each.status for kind in DEFINITIONS.values() for each in kind])
@pytest.mark.parametrize(
    "stored", [None, "text", {"sync": None}, {"conditions": 1, "sync": [], "observedGeneration": {}}]
)
def test_any_status_can_be_read(model, stored):
    assert model.read(stored).state(1).reason == "NotObserved"


def test_only_what_does_not_fit_is_left_out():
    stored = {"conditions": [{"type": "Odd"}, READY], "matched": "many", "injected": 0, "theirs": {"a": []}}
    assert AgentStatus.read(stored).as_stored() == {"conditions": [READY], "injected": 0, "theirs": {"a": []}}
    assert stored["matched"] == "many"


def test_a_damaged_entry_does_not_make_an_installer_run_again():
    status = InstallerStatus.read({"sync": {"status": "Applied", "url": "http://a", "history": [{"id": "x"}]}})
    assert status.as_stored() == {"current_spec_hash": "", "sync": {"status": "Applied", "url": "http://a"}}


def test_the_transition_time_moves_only_with_the_status():
    status = AgentStatus.read({"conditions": [READY]})
    status.report(Ready("Injected"), 2, deleting=False)
    assert status.ready_condition.last_transition_time == LONG_AGO
    status.report(Stalled("No", "x" * 5000), 2, deleting=False)
    assert status.ready_condition.last_transition_time != LONG_AGO
    assert len(status.ready_condition.message) == 4096


@pytest.mark.parametrize(
    ("outcome", "deleting", "summary", "holding"),
    [
        (Ready("A"), False, "Ready", ["Ready"]),
        (Waiting("A"), False, "ReconcileProgressing", ["ReconcileProgressing"]),
        (Stalled("A"), False, "ReconcileFailed", ["ReconcileFailed"]),
        (Retrying("A"), True, "ReconcileFailed", ["ReconcileFailed", "ReconcileProgressing"]),
    ],
)
def test_an_agents_other_conditions_follow_from_the_outcome(outcome, deleting, summary, holding):
    status = AgentStatus()
    status.report(outcome, 1, deleting=deleting)
    assert (status.workload_status, status.deployment_status) == (summary, summary)
    assert [each.type for each in status.conditions if each.status == "True"] == holding


def test_a_chart_counts_each_failed_try_once():
    status, counts = ChartStatus(), []
    for outcome in (Retrying("A"), Stalled("A"), Retrying("A"), Stalled("B"), Ready("C")):
        status.report(outcome, 1, deleting=False)
        counts.append(status.failures)
    assert counts == [1, 1, 2, 3, 0]
