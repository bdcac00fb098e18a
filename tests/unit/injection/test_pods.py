"""What becomes of a pod as it is created."""

import copy

import pytest
from hypothesis import given

from kube.owners import owner_of
from tests.support.generated import checked, workloads
from tests.support.lightrun import ARGUMENT, JAVA, agent_of, bare_pod, env_of, pod_of, short_agent, workload
from tests.support.values import merged
from webhook.injection.agent import Agent
from webhook.injection.decision import decide
from webhook.injection.pods import as_submitted, decide_pod
from webhook.injection.target import template_of

MANIFEST = short_agent(podSelector={"matchLabels": JAVA})
AGENT = checked(MANIFEST)
POD = merged(bare_pod(), {"metadata": {"namespace": "shop"}})


def with_status(**rollout):
    credentials = {"secretName": "lightrun", "state": "Valid"}
    return Agent.of(
        MANIFEST | {"status": {"credentials": credentials, "rollout": rollout | {"revision": AGENT.revision}}}
    )


@given(workloads())
def test_a_pod_gets_one_agent_once_and_never_loses_it(app):
    pod = POD | {"spec": pod_of(app)}
    injected = decide_pod(pod, [AGENT]).workload
    rival = checked(short_agent("rival", podSelector={}, priority=1, agentTags=["other"]))
    if agent_of(injected):
        assert injected["metadata"]["labels"] == JAVA | {"lightrun.com/injected": "true"}
        assert [decide_pod(injected, agents).workload for agents in ([], [AGENT], [rival])] == [injected] * 3
    assert as_submitted(injected, Agent) == pod


def test_a_pod_that_has_the_agent_from_its_template_is_left_alone():
    template = template_of(decide(workload(labels=JAVA), [checked(short_agent("other"))]).workload)
    pod = merged(POD, template)
    assert decide_pod(pod, [AGENT]).workload is pod


def test_each_selector_keeps_to_its_own_targets():
    assert decide_pod(POD, [checked(short_agent(workloadSelector={}))]).workload is POD
    assert decide(workload(labels=JAVA), [AGENT]).agent == ""


@pytest.mark.parametrize(
    ("agent", "metadata", "code"),
    [
        (Agent.of(MANIFEST), {}, "Waiting"),
        (checked(MANIFEST, state="Missing"), {}, "SecretMissing"),
        (with_status(failures=[{"reason": "InstallerFailed", "message": ""}]), {}, "Halted"),
        (with_status(refused=["Namespace/shop"]), {}, "PodsRefused"),
        (with_status(heldBack=[{"workload": "Pod/pod", "reason": "PodsCrashing", "message": ""}]), {}, "HeldBack"),
        (AGENT, {"labels": {"lightrun.com/injection": "disabled"}}, "OptedOut"),
        (AGENT, {"annotations": {"kubernetes.io/config.mirror": "1"}}, "UnsupportedPod"),
        (AGENT, {"annotations": {"large": "x" * 261_500}}, "WorkloadTooLarge"),
    ],
)
def test_a_pod_that_might_not_start_or_be_admitted_goes_without(agent, metadata, code):
    pod = merged(POD, {"metadata": metadata})
    decision = decide_pod(pod, [agent])
    assert (decision.workload, decision.reason.code) == (pod, code)


@pytest.mark.parametrize("keeps_ours", [True, False], ids=["hidden", "overwritten"])
def test_an_option_that_a_later_injector_has_lost_is_put_back(keeps_ours):
    pod = copy.deepcopy(decide_pod(POD, [AGENT]).workload)
    (app,) = pod["spec"]["containers"]
    app["env"] = [*(app["env"] if keeps_ours else ()), {"name": "_JAVA_OPTIONS", "value": "-javaagent:/other.jar"}]
    assert env_of(decide_pod(pod, [AGENT]).workload) == {"_JAVA_OPTIONS": f"-javaagent:/other.jar {ARGUMENT}"}


def test_agents_that_inject_the_same_have_the_same_pod_revision():
    equal = checked(short_agent("other", podSelector={}, priority=3, rollout={"restartPods": True}))
    assert equal.pod_revision == AGENT.pod_revision != checked(MANIFEST, rotation="new").pod_revision


@pytest.mark.parametrize(
    ("metadata", "reference", "expected"),
    [
        ({"name": "lone"}, None, "Pod/lone"),
        ({"generateName": "task-", "name": "task-x1"}, None, "Pod/task"),
        ({"labels": {"rollouts-pod-template-hash": "5c"}}, ("apps/v1", "ReplicaSet", "cart-5c"), "Rollout/cart"),
        ({}, ("apps.kruise.io/v1beta1", "StatefulSet", "db"), "StatefulSet.apps.kruise.io/db"),
        ({}, ("core.strimzi.io/v1beta2", "StrimziPodSet", "kafka"), "StrimziPodSet/kafka"),
    ],
)
def test_whose_pod_it_is(metadata, reference, expected):
    owners = [dict(zip(("apiVersion", "kind", "name"), reference, strict=True), controller=True)] if reference else []
    assert str(owner_of({"metadata": metadata | {"ownerReferences": owners}})) == expected
