import pytest

from controller.skywalking.parts.health import FailingPod, outcome_of
from controller.skywalking.parts.names import OF_SERVER
from crds.skywalking.server import phase_of

AVAILABLE, PROGRESSING = {"type": "Available", "status": "True"}, {"type": "Progressing", "status": "True"}
TIMED_OUT = {"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded"}
COMPLETE = {"observedGeneration": 2, "replicas": 2, "updatedReplicas": 2, "availableReplicas": 2}
DEPLOYMENT = {"kind": "Deployment", "metadata": {"generation": 2}, "spec": {"replicas": 2}}
CRASHED = {"terminated": {"exitCode": 1}}


def pod(status, **metadata):
    return {
        "metadata": {"namespace": "apm", "name": "p", "labels": {OF_SERVER.owner_label: "sw"}, **metadata},
        "status": status,
    }


def container(field="containerStatuses", **status):
    return {field: [{"name": "oap", **status}]}


@pytest.mark.parametrize(
    ("status", "phase", "code"),
    [
        ({}, "Ready", "Available"),
        ({"conditions": [AVAILABLE, PROGRESSING]}, "Ready", "Available"),
        ({"conditions": [PROGRESSING, AVAILABLE]}, "Ready", "Available"),
        ({"observedGeneration": 1}, "Changing", "RollingOut"),
        ({"observedGeneration": 1, "conditions": [TIMED_OUT]}, "Changing", "RollingOut"),
        ({"replicas": 3}, "Changing", "RollingOut"),
        ({"updatedReplicas": 1}, "Changing", "RollingOut"),
        ({"availableReplicas": 1, "conditions": [AVAILABLE]}, "Changing", "RollingOut"),
        ({"conditions": [TIMED_OUT, AVAILABLE]}, "Invalid", "ProgressDeadlineExceeded"),
        ({"conditions": [{"type": "ReplicaFailure", "status": "True"}, AVAILABLE]}, "Invalid", "ReplicaFailure"),
    ],
)
def test_the_phase_does_not_depend_on_the_order_of_conditions(status, phase, code):
    outcome = outcome_of(OF_SERVER, DEPLOYMENT | {"status": COMPLETE | status}, 2, [])
    assert (phase_of(outcome), outcome.code) == (phase, code)


def test_a_rollout_that_timed_out_says_why_its_pods_failed():
    deployment = DEPLOYMENT | {"status": COMPLETE | {"conditions": [TIMED_OUT]}}
    assert (
        "exited with status 1"
        in outcome_of(OF_SERVER, deployment, 2, [FailingPod.of(OF_SERVER, pod(container(state=CRASHED)))]).message
    )


@pytest.mark.parametrize(
    ("status", "code"),
    [
        ({"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]}, "Unschedulable"),
        (container(state={"waiting": {"reason": "ImagePullBackOff"}}), "ImagePullFailed"),
        (container(state={"waiting": {"reason": "CreateContainerConfigError"}}), "ContainerNotStarted"),
        (container(lastState={"terminated": {"exitCode": 137, "reason": "OOMKilled"}}), "OutOfMemory"),
        (container(state={"running": {}}, lastState=CRASHED), "CrashLooping"),
        (container("initContainerStatuses", state=CRASHED), "CrashLooping"),
        (container(state={"waiting": {"reason": "ContainerCreating"}}), None),
        (container(ready=True, lastState=CRASHED), None),
        (container(state=CRASHED) | {"phase": "Failed"}, None),
    ],
)
def test_why_a_pod_is_failing(status, code):
    failing = FailingPod.of(OF_SERVER, pod(status))
    assert (failing and failing.reason.code) == code
    assert FailingPod.of(OF_SERVER, pod(status, deletionTimestamp="2026-01-01T00:00:00Z")) is None


@pytest.mark.parametrize(
    ("status", "is_previous"),
    [
        (container(state=CRASHED), False),
        (container(state={"waiting": {"reason": "CrashLoopBackOff"}}, lastState=CRASHED, restartCount=0), False),
        (container(state={"running": {}}, lastState=CRASHED, restartCount=1), True),
    ],
)
def test_the_message_points_at_the_log_of_the_run_that_failed(status, is_previous):
    message = FailingPod.of(OF_SERVER, pod(status)).reason.message
    assert "see: kubectl logs" in message
    assert message.endswith(" --previous") is is_previous
