"""SkyWalking's agent in pods that the API server really admits, and the status of an SwAgent."""

import pytest

from kube.objects import annotations_of, condition_of, is_deleting, labels_of
from kube.resources import PODS, REPLICA_SETS
from kubegraft.bundle import EXAMPLES
from tests.support import lightrun
from tests.support.audit import lease_renewals
from tests.support.oapserver import server, variables
from tests.support.skywalking import (
    BACKEND,
    CONTAINERS,
    LOCKED_DOWN,
    OPTION,
    SIDECAR,
    app,
    deployment,
    dry_run,
    env_of,
    installer_of,
    opt_in,
    pod,
    sw_agent,
)
from tests.support.space import Space
from tests.support.values import merged
from tests.support.waiting import eventually

INSTALLED, STUCK = {"terminated": {"exitCode": 0}}, {"waiting": {"reason": "ImagePullBackOff"}}


def next_pod(space, check, submitted=None):
    """Wait until the webhook has heard of whatever makes this true of a new pod."""
    return eventually(lambda: check(created := dry_run(space, submitted or pod())) and created)


def only_pod(space):
    def listed():
        pods = [each for each in space.items(PODS) if not is_deleting(each) and "operator" not in str(labels_of(each))]
        return len(pods) == 1 and pods[0]

    return eventually(listed)


def installer_is(space, obj, state):
    status = {"name": installer_of(obj)["name"], "image": installer_of(obj)["image"], "state": state}
    space.patch(obj, {"status": {"initContainerStatuses": [status]}}, subresource="status")


def test_one_apply_gives_a_backend_a_ui_and_a_service_that_reports_to_it(cluster, operator):
    space = Space(cluster, {"swck-injection": "enabled"})
    text = (EXAMPLES / "skywalking.yaml").read_text().replace(": store", f": {space.name}")
    space.kubectl("apply", "-f", "-", stdin=text)
    created = only_pod(space)
    assert env_of(created) == {
        "SW_AGENT_NAME": "checkout",
        BACKEND: f"tracing-oap.{space.name}:11800",
        "JAVA_TOOL_OPTIONS": OPTION,
    }
    space.settled(sw_agent(), "Unknown", "Installing")
    installer_is(space, created, INSTALLED)
    status = space.settled(sw_agent(), "True", "Injected")["status"]
    assert (status["backend"], status["pods"], status["injectedPods"]) == (env_of(created)[BACKEND], 1, 1)
    booster = eventually(lambda: space.get(deployment(name="tracing-ui")))["spec"]["template"]
    assert env_of(booster) == {"SW_OAP_ADDRESS": f"http://tracing-oap.{space.name}:12800"}
    assert "initContainers" not in space.get(deployment())["spec"]["template"]["spec"]


def test_a_change_restarts_nothing_and_status_says_who_is_behind(space, audit):
    space.settled(space.create(server(instances=0)))
    agent = space.create(sw_agent())
    assert "swck-injection=enabled" in str(space.settled(agent, "False", "NamespaceNotEnabled")["status"])
    space.create(deployment())
    assert "initContainers" not in only_pod(space)["spec"]
    opt_in(space)
    assert "restart Deployment/checkout" in str(space.settled(agent, "True", "AwaitingRestart")["status"])

    space.delete(only_pod(space))
    installer_is(space, running := only_pod(space), INSTALLED)
    space.settled(agent, "True", "Injected")
    lease_renewals(space.client, 1)
    mark = audit.mark()
    space.patch(agent, {"spec": {"optionalPlugins": ["webflux"]}})
    assert "injectedPods" not in space.settled(agent, "True", "AwaitingRestart")["status"]
    space.delete(agent)
    assert {resource for _, resource, _ in audit.writes(mark, space.name)} <= {"swagents", "events"}
    assert only_pod(space)["metadata"]["uid"] == running["metadata"]["uid"]
    assert len([each for each in space.items(REPLICA_SETS) if "checkout" in each["metadata"]["name"]]) == 1


def test_status_says_when_agents_have_nowhere_to_report(space):
    opt_in(space)
    agent = space.create(sw_agent())
    space.settled(agent, "True", "AwaitingPods")
    next_pod(space, lambda created: "java" in annotations_of(created).values())
    space.create(pod())
    space.settled(agent, "False", "BackendUnknown")
    space.patch(agent, {"spec": {"oapServer": {"name": "b"}}})
    space.settled(agent, "False", "BackendMissing")
    space.create(server("a", instances=0), server("b", instances=0))
    space.settled(agent, "True", "AwaitingRestart")
    next_pod(space, lambda created: env_of(created)[BACKEND] == f"b-oap.{space.name}:11800", pod(name="new"))


def test_a_failing_installer_keeps_one_pod_waiting_and_no_more(space):
    opt_in(space)
    agent = space.create(sw_agent(javaSidecar={"image": "typo"}))
    next_pod(space, lambda created: installer_of(created)["image"] == "typo")
    installer_is(space, space.create(deployment()) and only_pod(space), STUCK)
    assert "cannot pull typo" in condition_of(space.settled(agent, "False", "InstallerFailed"), "Ready")["message"]

    def replaced():
        space.delete(only_pod(space))
        return only_pod(space)

    successor = eventually(lambda: "initContainers" not in (new := replaced())["spec"] and new)
    assert annotations_of(successor)[f"{SIDECAR}error"].startswith("HeldBack")
    space.patch(agent, {"spec": {"javaSidecar": {"image": "corrected"}}})
    eventually(lambda: installer_of(replaced())["image"] == "corrected")
    assert "heldBack" not in space.settled(agent, "False", "BackendUnknown")["status"]


def test_a_pod_that_cannot_have_it_is_admitted_with_a_warning(space):
    opt_in(space)
    agent = space.create(sw_agent())
    done = space.apply(pod(annotations={CONTAINERS: "("}))
    assert "not injected (InvalidAnnotation)" in done.stderr
    assert CONTAINERS in condition_of(space.settled(agent, "False", "NotInjected"), "Ready")["message"]


def test_a_pod_is_admitted_wherever_it_would_be_without_the_agent(space):
    opt_in(space)
    space.label({"pod-security.kubernetes.io/enforce": "restricted"})
    amounts = {"cpu": "200m", "memory": "300Mi"}
    space.create(lightrun.policy("LimitRange", limits=[{"type": "Container", "min": amounts, "max": amounts}]))
    locked = app(securityContext=LOCKED_DOWN, resources={"limits": amounts})
    eventually(lambda: space.apply(pod(), flags=["--dry-run=server"], check=False).returncode)
    for users in ({}, {"securityContext": {"runAsUser": 1000650000}}):
        created = dry_run(space, pod(locked, **users))
        assert created["status"]["qosClass"] == "Guaranteed"
        assert installer_of(created)["securityContext"]["runAsUser"] == (1000650000 if users else 1000)


@pytest.mark.parametrize(
    ("source", "is_valid"),
    [
        ({"fieldRef": {"fieldPath": "metadata.labels['app.kubernetes.io/name']"}}, True),
        ({"fieldRef": {"fieldPath": "status.podIPs"}}, True),
        ({"resourceFieldRef": {"resource": "limits.memory", "divisor": "1Mi"}}, True),
        ({"resourceFieldRef": {"resource": "limits.cpu", "divisor": "0"}}, True),
        ({"secretKeyRef": {"name": "sw", "key": "token"}}, True),
        ({"fieldRef": {"fieldPath": "metadata.labels"}}, False),
        ({"resourceFieldRef": {"resource": "limits.cpu", "divisor": "1Mi"}}, False),
        ({"secretKeyRef": {"name": "sw", "key": "a/b"}}, False),
    ],
)
def test_a_variable_never_gets_a_pod_refused(space, source, is_valid):
    opt_in(space)
    agent = space.create(sw_agent(javaSidecar={"env": variables(GIVEN=source)}))
    space.settled(agent, *(("True", "AwaitingPods") if is_valid else ("False", "InvalidSpec")))
    next_pod(space, lambda created: "GIVEN" in env_of(created) if is_valid else "initContainers" not in created["spec"])


@pytest.mark.parametrize("by_pod", [False, True], ids=["template", "podSelector"])
def test_it_shares_a_jvm_with_lightruns_agent(space, by_pod):
    opt_in(space)
    lightrun.opt_in(space)
    selects = lightrun.BY_LABEL | {"workloadSelector": None, "podSelector": {"matchLabels": {"app": "checkout"}}}
    java = space.create(lightrun.SECRET, lightrun.agent(**(selects if by_pod else {"workloadName": "checkout"})))
    space.settled(java, *(("True", "AwaitingPods") if by_pod else ("False", "WorkloadNotFound")))
    expected = f"-Xmx1g {lightrun.ARGUMENT} {OPTION}"
    container = app(env=variables(JAVA_TOOL_OPTIONS="-Xmx1g"))
    if by_pod:
        sample = merged(pod(container), {"metadata": {"labels": {"app": "checkout"}}})
        next_pod(space, lambda created: env_of(created)["JAVA_TOOL_OPTIONS"] == expected, sample)
    space.create(deployment(container))
    created = only_pod(space)
    assert env_of(created)["JAVA_TOOL_OPTIONS"] == expected
    assert len(created["spec"]["initContainers"]) == 2
    space.settled(java, "True", "Injected")
    assert lightrun.revisions(space, "checkout") == 1

    installer_is(space, created, {"terminated": {"exitCode": 1}})
    lease_renewals(space.client)
    space.settled(java, "True", "Injected")


def test_pods_start_without_it_while_the_webhook_is_down(space, operator, stopped):
    opt_in(space)
    with stopped(operator.webhook):
        assert "initContainers" not in space.create(pod())["spec"]
