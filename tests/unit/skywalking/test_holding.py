from datetime import UTC, datetime, timedelta

from controller.skywalking.agents.holding import held_back
from controller.skywalking.agents.pods import AskingPod
from tests.support.skywalking import OPTIONS, admitted, pod, sw_agent
from tests.support.values import merged

START = datetime(2030, 1, 1, tzinfo=UTC)


def seen(state, name="cart", app=None, **status):
    status["initContainerStatuses"] = [{"name": "inject-skywalking-agent", "state": state}]
    status["containerStatuses"] = [{"name": "app", "state": app or {}}]
    created = admitted(pod(), sw_agent()).workload
    return AskingPod.of(merged(created, {"metadata": {"generateName": "cart-", "name": name}, "status": status}))


DONE, KILLED = {"terminated": {"exitCode": 0}}, {"terminated": {"exitCode": 137, "finishedAt": "2030-01-01T00:00:00Z"}}
STUCK, INSTALLED, SIBLING = seen({"waiting": {"reason": "ImagePullBackOff"}}), seen(DONE), seen(DONE, "other")


def after(*history):
    """Each step gives the minute, and the pods at that time."""
    held = []
    for minute, pods in history:
        held = held_back(held, pods, START + timedelta(minutes=minute))
    return held


def test_a_hold_lasts_while_a_pod_is_stuck_and_ten_minutes_more():
    assert after((0, [STUCK]), (60, [STUCK, SIBLING]))
    assert after((0, [STUCK]), (60, [SIBLING]), (69, [SIBLING]))
    assert not after((0, [STUCK]), (60, []), (69, []), (70, []))


def test_it_ends_when_the_installer_gets_through():
    assert not after((0, [STUCK]), (1, [INSTALLED]))


def test_a_pod_that_has_ended_holds_for_ten_minutes_and_an_evicted_one_not_at_all():
    failed = seen(KILLED, phase="Failed")
    assert after((9, [failed]))
    assert not after((9, [failed]), (10, [failed]))
    assert seen(KILLED, phase="Failed", reason="Evicted") is None


def test_a_container_that_cannot_be_created_counts_only_if_the_agent_gave_it_a_reference():
    stuck = seen(DONE, app={"waiting": {"reason": "CreateContainerConfigError"}})
    assert [len(held_back([], [stuck], START, adds_references=adds)) for adds in (False, True)] == [0, 1]


def test_it_is_for_that_workload_with_those_settings():
    agent = sw_agent() | {"status": {"heldBack": [each.as_stored() for each in after((0, [STUCK]))]}}
    assert admitted(pod(), agent).reason.code == "HeldBack"
    assert admitted(pod(name="other"), agent).agent
    assert admitted(pod(annotations={f"{OPTIONS}a": "1"}), agent).agent
    assert admitted(pod(), agent | {"spec": {"javaSidecar": {"image": "corrected"}}}).agent
