"""The reading commands, run by a ServiceAccount that has Kubernetes' role `view` in one namespace."""

import pytest

from kube.objects import Key
from tests.support.chart import of_kind, render
from tests.support.cli import invoke, reasons
from tests.support.fleet import image, progress, service, start
from tests.support.lightrun import JAVA, image_of, workload
from tests.support.owners import PODS_BY_LABEL, argo_rollout, job, start_rollout
from tests.support.pod_agents import next_pod
from tests.support.waiting import eventually

OWN_AGENTS = "lightrunjavaagents", "lightrunnodeagents", "lightrunpythonagents"


@pytest.fixture
def viewer(shop):
    """Its kubeconfig."""
    shop.kubectl("create", "serviceaccount", "viewer")
    shop.kubectl("create", "rolebinding", "viewer", "--clusterrole=view", f"--serviceaccount={shop.name}:viewer")
    kubeconfig = shop.cluster.plane.kubeconfig_for(Key(shop.name, "viewer"))
    eventually(lambda: may(shop, kubeconfig, "list", "lightrunjavaagents"))
    return kubeconfig


def may(shop, kubeconfig, *action):
    return shop.kubectl("--kubeconfig", kubeconfig, "auth", "can-i", *action, check=False).returncode == 0


def test_the_role_grants_no_writing_and_nothing_that_may_hold_a_password(shop, viewer):
    assert may(shop, viewer, "watch", "oapservers")
    assert not may(shop, viewer, "patch", "lightrunjavaagents")
    assert not any(may(shop, viewer, "get", each) for each in ("secrets", "installers", "armadacharts"))


@pytest.mark.parametrize(
    ("values", "readable"),
    [
        ({}, {*OWN_AGENTS, "clusterlightrunagents", "oapservers", "featuresets"}),
        ({"kinds": {"lightrun": {"clusterAgents": False}}}, {*OWN_AGENTS, "oapservers", "featuresets"}),
        ({"kinds": {"lightrun": {"enabled": False}, "feature": {"enabled": False}}}, {"oapservers"}),
        ({"rbac": {"aggregateToView": False}}, set()),
    ],
)
def test_the_role_follows_the_charts_switches(helms, values, readable):
    roles = [each for each in of_kind(render(helms[4], values), "ClusterRole") if "aggregate-to-view" in str(each)]
    assert {name for role in roles for rule in role["rules"] for name in rule["resources"]} == readable


def test_of_the_namespaces_own_agent_a_viewer_sees_what_an_administrator_does(shop, viewer):
    agent = shop.start_agent()
    shop.create(service(), job())
    expected = {
        "Deployment/app": ("agent", 1, 1, "Current", "Injected"),
        "Job/job": ("agent", 0, 1, "Unreachable", "Unreachable"),
    }
    assert shop.lists(expected, user=viewer) == shop.lists(expected)
    shop.settled(agent)  # the rows need no status, but `explain` warns until the Secret has been checked
    report = shop.ask("explain", "deploy/app", user=viewer)
    assert [check["name"] for check in report["checks"] if check["result"] != "passed"] == ["Webhook"]
    assert [each["name"] for each in shop.ask("status", user=viewer)["items"]] == ["agent"]
    assert "Rolled out" in shop.kubegraft("rollout", "status", "agent", "--timeout=60s", user=viewer).stdout
    assert "is forbidden" in shop.kubegraft("rollout", "pause", "agent", user=viewer, status=1).stderr
    assert "paused" not in shop.get(agent)["spec"]["rollout"]


def test_a_cluster_agent_is_known_by_its_traces_and_never_called_absent(shop, viewer):
    fleet, name = shop.start_cluster_agent(), shop.cluster_agent
    pods = shop.start_cluster_agent("-pods", **PODS_BY_LABEL)
    progress(shop, "Removed", pods)
    shop.create(service(), workload(name="python"))
    shop.settled(fleet)
    eventually(lambda: image_of(next_pod(shop)))
    start_rollout(shop, argo_rollout())
    shop.lists(
        {
            "Deployment/app": (name, 1, 1, "Injected", "AgentNotReadable"),
            "Rollout/canary": (f"{name}-pods", None, 1, "Injected", "AgentNotReadable"),
        },
        user=viewer,
    )
    assert "clusterlightrunagents.agents.lightrun.com" in shop.ask("workloads", user=viewer)["unread"]
    assert "a cluster agent wants, but has not injected, are missing" in shop.kubegraft("workloads", user=viewer).stderr
    assert "that you may read" in shop.kubegraft("workloads", "--failing", user=viewer).stderr

    for subject, agent in ("deploy/app", name), ("rollout/canary", f"{name}-pods"), ("deploy/python", ""):
        report = shop.ask("explain", subject, user=viewer)
        assert (report["agent"], reasons(report)) == (agent, [])
        assert "Agent" in [check["name"] for check in report["checks"] if check["result"] == "unknown"]
    assert "going by the agents that you may read" in shop.kubegraft("explain", "deploy/python", user=viewer).stdout

    traces = f"{name} has 1 workload (1 Injected)"
    assert traces in shop.kubegraft("status", user=viewer).stderr
    refusal = shop.kubegraft("explain", name, user=viewer, status=1).stderr
    assert ("is forbidden" in refusal, traces in refusal) == (True, True)


def test_a_viewer_learns_that_a_cluster_agent_was_withdrawn(shop, viewer):
    start(shop, service())
    fleet = shop.start_cluster_agent(initContainer={"image": image("crash")})
    shop.lists({"Deployment/app": (shop.cluster_agent, 0, 1, "Failing", "Withdrawn")}, user=viewer)
    report = shop.ask("explain", "deploy/app", user=viewer)
    assert (reasons(report), reasons(report, "warning")) == (["Withdrawn"], [])
    shop.delete(fleet)
    eventually(lambda: shop.rows(user=viewer) == {})


def test_a_viewer_learns_that_the_namespace_has_not_opted_in(shop, viewer):
    shop.label({"lightrun.com/injection": None})
    shop.start_agent()
    shop.create(workload(labels=JAVA))
    shop.lists({"Deployment/app": ("agent", 0, 0, "Failing", "NamespaceNotEnabled")}, user=viewer)


def test_other_namespaces_are_refused_rather_than_empty(shop, viewer):
    for arguments in ["workloads", "-A"], ["workloads", "-n", "default"], ["status", "-A"]:
        (line,) = invoke(*arguments, "--kubeconfig", viewer, status=1).output.splitlines()
        assert "is forbidden" in line
