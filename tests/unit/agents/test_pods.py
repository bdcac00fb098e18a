import pytest

from controller.agents.pods import CachedPod, workload_of
from controller.agents.workloads import CachedWorkload
from tests.support.generated import checked
from tests.support.lightrun import agent, workload
from tests.support.states import raw_pod
from webhook.injection.agents.lightrun.java import LightrunJavaAgent
from webhook.injection.compare import injection_digest
from webhook.injection.decision import decide
from webhook.injection.target import Target


def injected(**spec):
    return decide(workload(), [checked(agent(**spec))]).workload


def failed_pod(state, **status):
    installer = {"name": "lightrun-installer", "state": state}
    pod = raw_pod(injected()) | {"status": {"phase": "Failed", "initContainerStatuses": [installer], **status}}
    return CachedPod.of(pod)


def test_a_pod_that_its_node_ended_says_nothing_about_the_installer():
    assert failed_pod({"terminated": {"exitCode": 137}}, reason="Evicted") is None
    assert failed_pod({"terminated": {"exitCode": 137, "reason": "ContainerStatusUnknown"}}).installer_failure is None


def test_a_failed_pod_stops_counting_once_the_installer_has_changed():
    same, larger = (
        injection_digest(LightrunJavaAgent.find(Target.of(injected(**spec)), None))
        for spec in ({}, {"initContainer": {"resources": {"limits": {"memory": "1Gi"}}}})
    )
    assert failed_pod({"terminated": {"exitCode": 137, "reason": "OOMKilled"}}).injection == same != larger


@pytest.mark.parametrize(
    ("state", "code", "exit_code"),
    [
        ({"terminated": {"exitCode": 1}}, "InstallerFailed", 1),
        ({"waiting": {"reason": "CreateContainerError", "message": "the runtime exited"}}, "InstallerFailed", None),
        ({"waiting": {"reason": "ErrImagePull"}}, "InstallerImagePullFailed", None),
    ],
)
def test_only_an_installer_that_ran_has_an_exit_code(state, code, exit_code):
    failure = failed_pod(state).installer_failure
    assert (failure.reason, failure.exit_code) == (code, exit_code)


@pytest.mark.parametrize(
    ("kind", "name", "expected"),
    [
        ("ReplicaSet", "my-app-7d9f", "Deployment/my-app"),
        ("ReplicaSet", "my-app", "ReplicaSet/my-app"),
        ("StatefulSet", "db-1", "StatefulSet/db-1"),
        ("Job", "report-29000000", "CronJob/report"),
        ("Job", "report-manual", "Job/report-manual"),
        ("Job", "migrate-20260101", "Job/migrate-20260101"),
        ("Job", "migrate-7", "Job/migrate-7"),
    ],
)
def test_a_pods_workload_follows_from_its_owners_name(kind, name, expected):
    owners = [{"kind": kind, "name": name, "controller": True}]
    metadata = {"name": "pod", "labels": {"pod-template-hash": "7d9f"}, "ownerReferences": owners}
    assert str(workload_of({"metadata": metadata})) == expected


def test_a_claim_template_without_a_name_can_be_cached():
    members = workload(kind="StatefulSet")
    members["spec"]["volumeClaimTemplates"] = [{"metadata": {}}, {"metadata": {"name": "data"}}]
    assert CachedWorkload.of(LightrunJavaAgent, members).target().claim_names == ["data"]
