import pytest

from controller.agents.pods import StuckPod
from controller.agents.workloads import CachedWorkload
from tests.support.generated import checked
from tests.support.lightrun import agent, workload
from webhook.injection.agents.lightrun.java import LightrunJavaAgent
from webhook.injection.decision import decide
from webhook.injection.target import Target, template_of


def template(**spec):
    return template_of(decide(workload(), [checked(agent(**spec))]).workload)


def failed_pod(ended, **status):
    installer = {"name": "lightrun-installer", "state": {"terminated": ended}}
    metadata = template()["metadata"] | {"name": "pod", "namespace": "shop"}
    return template() | {
        "kind": "Pod",
        "metadata": metadata,
        "status": {"phase": "Failed", "initContainerStatuses": [installer], **status},
    }


@pytest.mark.parametrize(
    "pod",
    [
        failed_pod({"exitCode": 137}, reason="Evicted"),
        failed_pod({"exitCode": 137, "reason": "ContainerStatusUnknown"}),
    ],
    ids=["evicted", "lost"],
)
def test_a_pod_that_its_node_ended_says_nothing_about_the_installer(pod):
    assert StuckPod.of(LightrunJavaAgent, pod) is None


def test_a_failed_pod_stops_counting_once_the_installer_has_changed():
    stuck = StuckPod.of(LightrunJavaAgent, failed_pod({"exitCode": 137, "reason": "OOMKilled"}))
    assert stuck.is_made_from(LightrunJavaAgent, Target({}, template()))
    assert not stuck.is_made_from(
        LightrunJavaAgent, Target({}, template(initContainer={"resources": {"limits": {"memory": "1Gi"}}}))
    )


@pytest.mark.parametrize(
    ("state", "code", "has_logs"),
    [
        ({"terminated": {"exitCode": 1}}, "InstallerFailed", True),
        ({"waiting": {"reason": "CreateContainerError", "message": "the runtime exited"}}, "InstallerFailed", False),
        ({"waiting": {"reason": "ErrImagePull"}}, "InstallerImagePullFailed", False),
    ],
)
def test_only_an_installer_that_ran_has_logs(state, code, has_logs):
    pod = failed_pod({}, initContainerStatuses=[{"name": "lightrun-installer", "state": state}])
    stuck = StuckPod.of(LightrunJavaAgent, pod)
    assert (stuck.reason.code, stuck.has_logs) == (code, has_logs)


def test_a_claim_template_without_a_name_can_be_cached():
    members = workload(kind="StatefulSet")
    members["spec"]["volumeClaimTemplates"] = [{"metadata": {}}, {"metadata": {"name": "data"}}]
    assert CachedWorkload.of(LightrunJavaAgent, members).target().claim_names == ["data"]
