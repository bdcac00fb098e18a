"""The commands that talk to a cluster, with agents of several runtimes. The pods are simulated."""

import json
import re
import shlex

import pytest

from kube.objects import Key
from kubegraft.sandbox.installation import NAMESPACE
from kubegraft.sandbox.sandbox import bare_cluster
from tests.support.chart import render
from tests.support.cli import ask, invoke, reasons
from tests.support.fleet import image, progress, service, start
from tests.support.lightrun import ENABLED, JAVA, as_stored, container, workload
from tests.support.owners import PODS_BY_LABEL, job
from tests.support.pod_agents import next_pod
from tests.support.runtimes import ENV_FROM, agent_for, installer_images
from tests.support.space import Space, run
from tests.support.waiting import eventually
from webhook.injection.target import template_of

CONTAINERS = container(), container("web")
CURRENT = "1/1 Current Injected"


def lists(shop, expected):
    def check():
        rows = shop.ask("workloads")["items"]
        form = "{agent} {currentPods}/{pods} {state} {reason}"
        assert {f"{row['name']} {row['runtime']}": form.format_map(row) for row in rows} == expected, rows
        return rows

    return eventually(check)


def failures(shop, subject, expected, *flags):
    """Wait for exactly these, each as its runtime and reason."""

    def check():
        checks = shop.ask("explain", subject, *flags)["checks"]
        failed = [each for each in checks if each["result"] == "failed"]
        assert [(each.get("runtime"), each["reason"]) for each in failed] == expected, checks
        return [failed]

    return eventually(check)[0]


def user_with(space, *resources):
    """The kubeconfig of one who may read workloads, and do anything with these."""
    space.kubectl("create", "serviceaccount", "dev")
    rules = [
        {"apiGroups": ["", "apps", "batch"], "resources": ["*"], "verbs": ["get", "list"]},
        {"apiGroups": ["agents.lightrun.com"], "resources": resources, "verbs": ["*"]},
    ]
    space.create(
        {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "metadata": {"name": "dev"}, "rules": rules}
    )
    space.kubectl("create", "rolebinding", "dev", "--role=dev", f"--serviceaccount={space.name}:dev")
    user = space.cluster.plane.kubeconfig_for(Key(space.name, "dev"))
    eventually(lambda: space.kubectl("--kubeconfig", user, "get", resources[0]))
    return user


def test_each_agent_of_a_workload_has_its_own_state_and_its_own_cure(shop):
    java = shop.start_agent()
    shop.settled(java, "False", "WorkloadNotFound")
    start(shop, service(*CONTAINERS))
    node = shop.start_agent(runtime="Node", containerSelector=["web"], initContainer={"image": image("exit")})
    assert "Halted" in shop.kubegraft("rollout", "status", "lrna/agent", "--timeout=60s", status=1).stderr
    lists(shop, {"app Java": f"agent {CURRENT}", "app Node": "agent 0/1 Failing InstallerFailed"})
    assert [row["runtime"] for row in shop.ask("workloads", "--failing")["items"]] == ["Node"]
    assert "Rolled out" in shop.kubegraft("rollout", "status", "lrja/agent", "--timeout=60s").stdout

    (halt,) = failures(shop, "deploy/app", [("Node", "Halted")])
    (advice,) = set(re.findall(r"kubegraft (rollout retry \S+ -n [-\w]+)", str(shop.get(node)["status"])))
    assert halt["cure"].startswith(f"kubegraft {advice}")
    assert run(shop.env, *shlex.split(halt["cure"])).stdout == "lightrunnodeagent/agent will be tried again\n"
    eventually(lambda: shop.get(node)["status"]["rollout"]["retry"])

    shop.patch(node, {"spec": {"initContainer": {"image": (installer := image("good"))}}})
    rows = lists(shop, {"app Java": f"agent {CURRENT}", "app Node": f"agent {CURRENT}"})
    assert [row["image"] for row in rows] == [java["spec"]["initContainer"]["image"], installer]
    report = shop.ask("explain", "deploy/app")
    assert report["agents"] == [{"name": "agent", "runtime": runtime} for runtime in ("Java", "Node")]
    assert {check["result"] for check in report["checks"]} == {"passed"}
    text = shop.kubegraft("explain", "deploy/app").stdout
    assert text.startswith(f"Deployment {shop.name}/app is injected with agent agent and agent lrna/agent.")
    assert [text.count(each) for each in ("ok    Namespace", "\nJava:\n", "\nNode:\n", "Python")] == [1, 1, 1, 0]
    kinds = [each["kind"] for each in shop.ask("status")["items"] if each["name"] == "agent"]
    assert kinds == ["LightrunJavaAgent", "LightrunNodeAgent"]
    assert shop.ask("explain", "lrna/agent")["kind"] == "LightrunNodeAgent"


def test_one_runtime_may_go_by_the_template_and_another_by_the_pods(shop):
    shop.start_cluster_agent(runtime="Node", containerSelector=["web"])
    shop.start_agent(runtime="Python", **PODS_BY_LABEL)
    eventually(lambda: installer_images(next_pod(shop)))
    app = service(*CONTAINERS, spec={"template": {"metadata": {"labels": JAVA}}})
    shop.create(app, job())
    fleet = shop.cluster_agent
    expected = {"app Node": f"{fleet} {CURRENT}", "job Node": f"{fleet} 0/1 Unreachable Unreachable"}
    lists(shop, expected | dict.fromkeys(["app Python", "job Python"], f"agent {CURRENT}"))
    failures(shop, "job/job", [("Node", "Unreachable")])
    failures(shop, "job/job", [], "--runtime=python")
    report = shop.ask("explain", "deploy/app")
    assert (report["agent"], reasons(report), reasons(report, "warning")) == (fleet, [], ["VariableCreated"])
    failures(shop, "deploy/app", [(None, "NoAgent")], "--runtime=Java")


def test_a_cure_for_one_runtime_leaves_the_agent_of_another_alone(shop):
    shop.start_agent()
    shop.start_agent(runtime="Python", containerSelector=["none"])
    shop.start_agent(runtime="Node", workloadName="ap", workloadType="Deployment", containerSelector=["none"])
    shop.create(app := workload(container(), container("web", envFrom=ENV_FROM), labels=JAVA))
    eventually(lambda: installer_images(shop.get(app)))

    for failure in (None, "NoAgent"), ("Node", "NoMatchingContainer"):
        (check,) = failures(shop, "deploy/app", [failure], "--runtime=Node")
        run(shop.env, *shlex.split(check["cure"]))
    checks = failures(shop, "deploy/app", [("Node", "VariableNotLiteral"), ("Python", "NoMatchingContainer")])
    assert "container web may get NODE_OPTIONS through envFrom" in checks[0]["message"]
    assert [shlex.split(check["cure"])[4:] for check in checks] == [["edit", "deployment/app"]] * 2


def test_a_name_without_a_kind_is_a_java_agents_or_else_the_only_ones(shop):
    def pause(subject="agent", **options):
        return shop.kubegraft("rollout", "pause", subject, **options)

    assert "there is no agent agent" in pause(status=1).stderr
    shop.start_agent(runtime="Python")
    assert pause().stdout == "lightrunpythonagent/agent paused\n"
    assert shop.kubegraft("rollout", "resume", "lrpa", "agent").stdout == "lightrunpythonagent/agent resumed\n"
    node = shop.start_agent(runtime="Node")
    assert "write lrna/agent or lrpa/agent" in pause(status=2).stderr

    # A Java agent that this user cannot see may have the name.
    user = user_with(shop, "lightrunnodeagents")
    assert "cannot tell which agent" in pause(user=user, status=1).stderr
    shop.start_agent()
    result = pause()
    assert (result.stdout, "lrna/agent" in result.stderr) == ("lightrunjavaagent/agent paused\n", True)
    assert "paused" not in shop.get(node)["spec"]["rollout"]
    assert pause("lrna/agent", user=user).stdout == "lightrunnodeagent/agent paused\n"


def test_a_kind_that_may_not_be_read_is_not_taken_to_be_absent(shop):
    shop.start_agent(runtime="Node")
    shop.create(service(), workload(name="other"))
    lists(shop, {"app Node": f"agent {CURRENT}"})
    user = user_with(shop, "lightrunjavaagents")
    listing = shop.ask("workloads", user=user)
    assert [(row["runtime"], row["reason"]) for row in listing["items"]] == [("Node", "AgentNotReadable")]
    assert "lightrunnodeagents.agents.lightrun.com" in listing["unread"]
    for subject in "deploy/app", "deploy/other":
        report = shop.ask("explain", subject, user=user)
        assert (reasons(report), "whether a LightrunNodeAgent wants it is not known" in str(report)) == ([], True)


def test_cleanup_restores_a_workload_of_several_runtimes_and_releases_their_agents(shop, operator, stopped):
    agents = [shop.start_agent(runtime="Node", containerSelector=["web"]), shop.start_agent(runtime="Python")]
    shop.create(app := service(*CONTAINERS))
    for agent in agents:
        progress(shop, "Complete", agent, updated=1)
    with stopped(operator.controller, operator.webhook):
        invoke("cleanup", "--kinds=lightrun", f"--namespaces={shop.name}", "--kubeconfig", shop.env["KUBECONFIG"])
        assert template_of(shop.get(app)) == as_stored(shop, app)
        assert "lightrun.com" not in str(shop.get(app)["metadata"]["annotations"])
        assert not any(shop.get(agent)["metadata"].get("finalizers") for agent in agents)


@pytest.fixture
def java_only(binaries, helms):
    """A namespace on an API server of its own, which lacks the CRDs for Node.js and Python. No controller runs."""
    wanted = "CustomResourceDefinition", "ServiceAccount", "ClusterRole", "ClusterRoleBinding"
    lacking = "lightrunnodeagents.", "lightrunpythonagents."
    objects = [each for each in render(helms[4], {}) if each["kind"] in wanted]
    with bare_cluster(binaries) as cluster:
        home = Space(cluster, name=NAMESPACE)
        home.create(*(each for each in objects if not each["metadata"]["name"].startswith(lacking)))
        home.kubectl("wait", "--for=condition=Established", "crd", "--all")
        yield Space(cluster, ENABLED)


@pytest.mark.slow
def test_a_kind_without_its_crd_has_no_agents_even_for_a_user_who_is_refused_it(java_only):
    space = java_only
    space.create(agent_for("Java"), workload(labels=JAVA))
    for user in space.env["KUBECONFIG"], user_with(space, "lightrunjavaagents"):
        flags = "-n", space.name, "--kubeconfig", user
        assert [row["runtime"] for row in json.loads(invoke("workloads", "-ojson", *flags).stdout)["items"]] == ["Java"]
        for command in ["workloads"], ["status"], ["explain", "deploy/app"], ["rollout", "pause", "agent"]:
            assert not re.search("node|python", invoke(*command, *flags).output, re.IGNORECASE)
        assert "there is no agent other" in invoke("rollout", "pause", "other", *flags, status=1).stderr
        invoke("cleanup", "--kinds=lightrun", f"--namespaces={space.name}", "--kubeconfig", user)

    report = ask(space.cluster, "doctor", status=1)
    assert (reasons(report, "warning").count("CrdMissing"), "CrdMissing" in reasons(report)) == (2, False)
    assert "there can be no LightrunNodeAgent" in str(report)
