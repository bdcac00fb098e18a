"""The rows of `workloads`, from objects that are listed by a stand-in for the API server."""

from collections import Counter

import pytest

from crds.cluster_agent import CLUSTER_AGENT
from crds.lightrun import AGENT
from kube.errors import Forbidden
from kube.resources import DEPLOYMENTS, MUTATING_WEBHOOKS, NAMESPACES, PODS
from kubegraft.diagnose.fleet import table
from kubegraft.diagnose.fleet.listing import list_workloads
from kubegraft.sandbox.kubelet import crash_looping, running
from tests.support.lightrun import ENABLED, JAVA, bare_pod, cluster_agent, container, short_agent, workload
from tests.support.owners import PODS_BY_LABEL, with_java_pods
from tests.support.runtimes import agent_for
from tests.support.values import merged
from webhook.injection.agents.lightrun.kinds import agent_of
from webhook.injection.decision import decide
from webhook.injection.pods import decide_pod
from webhook.injection.target import template_of


class Cluster:
    """It has one namespace unless given another, and refuses some kinds."""

    def __init__(self, objects, refused=()):
        kinds = {each["kind"] for each in objects}
        self._objects = [
            *objects,
            *(each for each in (namespace(ENABLED), registration()) if each["kind"] not in kinds),
        ]
        self._refused, self.lists = refused, Counter()

    def items(self, resource, _namespace="", **_selectors):
        self.lists[resource] += 1
        if resource in self._refused:
            raise Forbidden({"code": 403, "message": f"{resource} is forbidden"})
        return [each for each in self._objects if each["kind"] == resource.kind]

    def request(self, _method, _path):
        served = AGENT.resource, CLUSTER_AGENT.resource
        return {
            "resources": [{"name": each.plural, "kind": each.kind, "namespaced": each.namespaced} for each in served]
        }


def namespace(labels):
    return {"kind": "Namespace", "metadata": {"name": "shop", "labels": labels}}


def registration(routes=("mutate", "restore", "pods")):
    entries = [{"name": f"{route}.kubegraft.lightrun.com"} for route in routes]
    return {"kind": "MutatingWebhookConfiguration", "metadata": {"name": "kubegraft"}, "webhooks": entries}


def stored(obj):
    home = {} if obj["kind"] == CLUSTER_AGENT.resource.kind else {"namespace": "shop"}
    return merged(obj, {"metadata": {"uid": "1", "creationTimestamp": "2026-01-01T00:00:00Z", **home}})


def checked(agent, state="Valid"):
    return stored(agent) | {"status": {"credentials": {"secretName": "lightrun", "state": state}}}


def injected(app, *agents):
    return decide(app, map(agent_of, agents)).workload


def admitted(pod, agent):
    return decide_pod(pod, [agent_of(agent)]).workload


def pod_from(app, name="app-5c-a"):
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": f"{app['metadata']['name']}-5c", "controller": True}
    metadata = {"name": name, "labels": {"pod-template-hash": "5c"}, "ownerReferences": [owner]}
    return stored(merged(template_of(app), {"apiVersion": "v1", "kind": "Pod", "metadata": metadata}))


def crashing(pod):
    return pod | {"status": crash_looping(pod)}


OWN, FLEET, FOR_PODS = checked(short_agent()), checked(cluster_agent()), checked(short_agent(**PODS_BY_LABEL))
APP, PLAIN, POD = stored(workload(labels=JAVA)), stored(with_java_pods()), stored(bare_pod())
DONE, OF_FLEET = injected(APP, OWN), injected(APP, FLEET)
NEWER = checked(short_agent(initContainer={"image": "installer:2"}))
OFF = checked(short_agent(enabled=False))
OFFLINE = merged(DONE, {"metadata": {"labels": {"lightrun.com/injected": None}}})
ENDED = {"status": {"phase": "Failed"}}


def summaries(objects, refused=()):
    rows = list_workloads(Cluster(objects, refused), "").rows
    return [f"{row.agent} {row.current}/{row.pods} {row.state} {row.reason.code}" for row in rows]


CASES = {
    "current": ([OWN, DONE, pod_from(DONE)], "agent 1/1 Current Injected"),
    "rolling": ([OWN, DONE, pod_from(DONE), pod_from(APP, "old")], "agent 1/2 Pending RolloutPending"),
    "a pod that has ended": ([OWN, DONE, pod_from(APP) | ENDED], "agent 0/0 Current Injected"),
    "not its turn": ([OWN, APP, pod_from(APP)], "agent 0/1 Pending Waiting"),
    "out of date": ([NEWER, DONE, pod_from(DONE)], "agent 0/1 Pending Waiting"),
    "crashing": ([OWN, DONE, crashing(pod_from(DONE))], "agent 1/1 Failing PodsCrashing"),
    "no Secret": ([checked(short_agent(), "Missing"), APP], "agent 0/0 Failing SecretMissing"),
    "switched off": ([OFF, APP], "agent 0/0 Skipped Disabled"),
    "being switched off": ([OFF, DONE, pod_from(DONE)], "agent 0/1 Pending Removing"),
    "pods outlive the agent": ([APP, pod_from(DONE)], "agent 0/1 Pending RolloutPending"),
    "not opted in": ([OWN, APP, namespace({})], "agent 0/0 Failing NamespaceNotEnabled"),
    "not opted in to a fleet": ([FLEET, APP, namespace({})], "cluster/fleet 0/0 Skipped NamespaceNotEnabled"),
    "injected offline": ([OFFLINE, pod_from(DONE), namespace({})], "agent 1/1 Injected InjectionKept"),
    "own agent first": ([checked(cluster_agent(priority=9)), OWN, DONE], "agent 0/0 Current Injected"),
    "template before podSelector": (
        [OWN, checked(short_agent("pods", podSelector={})), DONE, pod_from(DONE)],
        "agent 1/1 Current Injected",
    ),
    "selected pod": ([FOR_PODS, admitted(POD, FOR_PODS)], "agent 1/1 Current Injected"),
    "selected pods, one from before": (
        [FOR_PODS, PLAIN, admitted(pod_from(PLAIN), FOR_PODS), pod_from(PLAIN, "old")],
        "agent 1/2 Pending AwaitingRestart",
    ),
    "selected pod crashing": ([FOR_PODS, crashing(admitted(POD, FOR_PODS))], "agent 1/1 Failing PodsCrashing"),
    "selected pod outlives the agent": ([admitted(POD, FOR_PODS)], "agent 0/1 Pending Removing"),
    "no entry for pods": ([FOR_PODS, POD, registration(["mutate"])], "agent 0/1 Failing PodInjectionOff"),
    "out of reach": ([OWN, POD], "agent 0/1 Unreachable Unreachable"),
}


@pytest.mark.parametrize("case", CASES)
def test_states(case):
    objects, expected = CASES[case]
    assert summaries(objects) == [expected]


PULLING = {"initContainer": {"imagePullSecrets": [{"name": "registry"}]}}
JVM, NODE = checked(short_agent(**PULLING)), checked(agent_for("Node", containerSelector=["web"], **PULLING))
MIXED = stored(workload(container(), container("web"), labels=JAVA))
BOTH, HALF = injected(MIXED, JVM, NODE), injected(MIXED, JVM)


def with_web_crashing(pod):
    status = crash_looping(pod)
    status["containerStatuses"][0] = running(pod)["containerStatuses"][0]
    return pod | {"status": status}


BESIDE_JAVA = {
    "current": ([NODE, BOTH, pod_from(BOTH)], "agent 1/1 Current Injected"),
    "not its turn": ([NODE, HALF, pod_from(HALF)], "agent 0/1 Pending Waiting"),
    "rolling": ([NODE, BOTH, pod_from(HALF)], "agent 0/1 Pending RolloutPending"),
    "deleted": ([BOTH, pod_from(BOTH)], "agent 0/1 Pending Removing"),
    "no Secret": ([checked(NODE, "Missing"), HALF, pod_from(HALF)], "agent 0/1 Failing SecretMissing"),
    "crashing": ([NODE, BOTH, with_web_crashing(pod_from(BOTH))], "agent 1/1 Failing PodsCrashing"),
}


@pytest.mark.parametrize("case", BESIDE_JAVA)
def test_the_state_of_a_namesake_for_node_leaves_that_of_the_java_agent_alone(case):
    objects, expected = BESIDE_JAVA[case]
    assert summaries([JVM, *objects]) == ["agent 1/1 Current Injected", expected]


@pytest.mark.parametrize(
    "objects",
    [[APP, pod_from(APP)], [OWN, PLAIN, pod_from(PLAIN)], [checked(cluster_agent(namespaces={"a": "b"})), APP, POD]],
    ids=["no agent", "only its pods have the label", "another namespace's"],
)
def test_what_no_agent_wants_is_not_listed(objects):
    assert summaries(objects) == []


@pytest.mark.parametrize(
    ("objects", "refused", "expected"),
    [
        ([OWN, DONE, pod_from(DONE)], PODS, "agent None/None Injected PodsNotReadable"),
        ([OWN, DONE, pod_from(DONE)], AGENT.resource, "agent 1/1 Injected AgentNotReadable"),
        ([FLEET, OF_FLEET], CLUSTER_AGENT.resource, "cluster/fleet 0/0 Injected AgentNotReadable"),
        ([FLEET, OF_FLEET], NAMESPACES, "cluster/fleet 0/0 Injected AgentNotReadable"),
        ([OWN, APP], MUTATING_WEBHOOKS, "agent 0/0 Pending Waiting"),
        ([FOR_PODS, PLAIN, admitted(pod_from(PLAIN), FOR_PODS)], DEPLOYMENTS, "agent 1/1 Current Injected"),
    ],
)
def test_what_may_not_be_read_is_not_taken_to_be_absent(objects, refused, expected):
    assert summaries(objects, [refused]) == [expected]
    (gap,) = list_workloads(Cluster(objects, [refused]), "").gaps()
    assert gap.startswith(f"you may not read {refused}, so ")


def test_a_fleet_is_complete_from_one_list_of_each_kind():
    apps = [injected(stored(workload(name=f"app-{number}", labels=JAVA)), FLEET) for number in range(200)]
    cluster = Cluster([FLEET, *apps, *map(pod_from, apps)])
    assert table.summary(list_workloads(cluster, "").rows) == "200 workloads (200 Current)"
    assert set(cluster.lists.values()) == {1}


def test_the_table_lines_up_and_marks_what_is_unknown(monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    rows = list_workloads(Cluster([OWN, DONE, stored(workload(name="b", labels=JAVA))], [PODS]), "").rows
    assert list(table.lines(rows, with_namespace=True, with_message=False)) == [
        "NAMESPACE   WORKLOAD         AGENT   IMAGE         CURRENT   STATE      REASON",
        "shop        Deployment/app   agent   installer:1   ?/?       Injected   PodsNotReadable",
        "shop        Deployment/b     agent   -             ?/?       Pending    Waiting",
    ]


def test_the_table_names_the_runtime_once_it_is_not_all_java(monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    rows = list_workloads(Cluster([JVM, NODE, BOTH]), "").rows
    cells = [line.split()[1:3] for line in table.lines(rows, with_namespace=False, with_message=False)]
    assert cells == [["AGENT", "RUNTIME"], ["agent", "Java"], ["agent", "Node"]]
