from datetime import UTC, datetime, timedelta

from controller.skywalking.agents.holding import held_back
from controller.skywalking.agents.pods import AskingPod
from tests.support.skywalking import OPTIONS, admitted, pod, sw_agent

START = datetime(2030, 1, 1, tzinfo=UTC)


def seen(state):
    statuses = [{"name": "inject-skywalking-agent", "state": state}]
    return AskingPod.of(admitted(pod(), sw_agent()).workload | {"status": {"initContainerStatuses": statuses}})


STUCK, INSTALLED = seen({"waiting": {"reason": "ImagePullBackOff"}}), seen({"terminated": {"exitCode": 0}})


def after(*history):
    """Each step gives the minute, and the pods at that time."""
    held = []
    for minute, pods in history:
        held = held_back(held, pods, START + timedelta(minutes=minute))
    return held


def test_a_hold_lasts_while_a_pod_is_stuck_and_ten_minutes_more():
    assert after((0, [STUCK]), (60, [STUCK, INSTALLED]))
    assert after((0, [STUCK]), (60, []), (69, []))
    assert not after((0, [STUCK]), (60, []), (69, []), (70, []))


def test_it_ends_when_the_installer_gets_through():
    assert not after((0, [STUCK]), (1, [INSTALLED]))


def test_it_is_for_that_workload_with_those_settings():
    agent = sw_agent() | {"status": {"heldBack": [each.as_stored() for each in after((0, [STUCK]))]}}
    assert admitted(pod(), agent).reason.code == "HeldBack"
    assert admitted(pod(name="other"), agent).agent
    assert admitted(pod(annotations={f"{OPTIONS}a": "1"}), agent).agent
    assert admitted(pod(), agent | {"spec": {"javaSidecar": {"image": "corrected"}}}).agent
