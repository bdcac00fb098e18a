"""The offline commands with agents for Node.js and Python, alone and beside one for Java."""

import json

import pytest

from kube import manifests
from tests.support.cli import invoke, printed
from tests.support.lightrun import JAVA, KINDS, bare_pod, cluster_agent, container, env_of, pod_of, workload
from tests.support.owners import PODS_BY_LABEL, job, with_java_pods
from tests.support.runtimes import ENV_FROM, OPTIONS, REQUIRE, VARIABLES, agent_for, declaring, installer_images
from tests.support.values import merged
from webhook.injection.agents.lightrun.kinds import agent_of
from webhook.injection.pods import decide_pod

RUNTIMES = ("Java", "Node", "Python")
CONTAINERS = container("java", options="-Xmx1g"), declaring("Node", "--trace-warnings", "node"), container("python")
APP, MIXED = workload(labels=JAVA), workload(*CONTAINERS, labels=JAVA)


def namesakes(**spec):
    """One for each container of MIXED."""
    return [agent_for(runtime, containerSelector=[runtime.lower()], **spec) for runtime in RUNTIMES]


def of_cluster(runtime, name="fleet", **spec):
    return cluster_agent(name, runtime=runtime, **spec)


def refusal(*stream):
    return invoke("inject", "--strict", stdin=list(stream), status=1).stderr


def assert_round_trip(stream):
    injected = printed("inject", "--strict", stdin=stream)
    assert printed("inject", "--strict", stdin=injected) == injected
    assert invoke("uninject", stdin=injected).stdout == manifests.dump_all(stream)
    return injected


@pytest.mark.parametrize("runtime", VARIABLES)
@pytest.mark.parametrize("make", [agent_for, of_cluster])
@pytest.mark.parametrize("image_value", ["", "/from/$image"])
def test_inject_is_idempotent_and_uninject_is_its_inverse(runtime, make, image_value):
    containers = container(), declaring(runtime, " mine ", "own"), container("shared", envFrom=ENV_FROM)
    agent = make(runtime, containerSelector=["*"], imageEnvVarValue=image_value, ignoreEnvFrom=runtime == "Node")
    *_, last = assert_round_trip([agent, *(workload(*containers, kind=kind, labels=JAVA) for kind in KINDS)])
    assert all(OPTIONS[runtime] in env_of(last, each["name"])[VARIABLES[runtime]] for each in containers)


def test_namesakes_share_a_workload_and_each_has_its_config_map():
    injected = assert_round_trip([MIXED, *namesakes(initContainer={"imagePullSecrets": [{"name": "registry"}]})])
    assert [each["metadata"]["name"] for each in injected[:3]] == [
        f"lightrunagent{suffix}-cm-agent" for suffix in ("", "-node", "-python")
    ]
    assert tuple(installer_images(injected[3])) == RUNTIMES
    assert printed("uninject", stdin=injected[:4]) == [MIXED]


@pytest.mark.parametrize(
    ("other", "said"),
    [
        (agent_for("Node", containerSelector=["none"]), "agent lrna/agent is not injected (NoMatchingContainer)"),
        (agent_for("Node", workloadName="other", workloadType="Deployment"), "NodeAgent/agent: WorkloadNotFound"),
        (agent_for("Node", **PODS_BY_LABEL, containerSelector=["none"]), "lrna/agent is not injected"),
    ],
    ids=["skipped", "unmatched", "its pods skipped"],
)
def test_an_agent_that_is_injected_does_not_hide_the_trouble_of_its_namesake(other, said):
    stream = [agent_for("Java"), other, merged(with_java_pods(), {"metadata": {"labels": JAVA}})]
    assert list(installer_images(printed("inject", stdin=stream)[-1])) == ["Java"]
    assert said in refusal(*stream)


def test_only_the_agent_that_has_left_the_input_is_removed():
    java, node, _ = namesakes()
    both = printed("inject", stdin=[java, node, MIXED])[-1]
    assert printed("inject", stdin=[java, both]) == printed("inject", stdin=[java, MIXED])
    assert "agent lrna/agent is removed" in refusal(java, both)


def test_a_pod_selector_of_one_runtime_does_not_reach_pods_for_another():
    said = refusal(agent_for("Java", **PODS_BY_LABEL), agent_for("Python"), job())
    assert "Job/job: Unreachable: its pods match agent lrpa/agent" in said


def test_a_cluster_agent_has_one_runtime():
    assert "with another spec" in refusal(of_cluster("Java"), of_cluster("Node"), APP)


def test_node_with_env_from_is_skipped_and_told_the_way_out():
    app = workload(container(envFrom=ENV_FROM), labels=JAVA)
    assert printed("inject", stdin=[agent_for("Node"), app])[-1] == app
    said = refusal(agent_for("Node"), app)
    assert ("VariableNotLiteral" in said, "spec.ignoreEnvFrom" in said) == (True, True)


@pytest.mark.parametrize("command", [["validate"], ["inject", "--strict"]], ids=lambda words: words[0])
@pytest.mark.parametrize("make", [agent_for, of_cluster])
@pytest.mark.parametrize(
    ("runtime", "spec", "is_warned"),
    [("Python", {}, True), ("Python", {"imageEnvVarValue": ""}, False), ("Node", {}, False)],
)
def test_python_without_the_images_value_is_warned_about(command, make, runtime, spec, is_warned):
    assert ("spec.imageEnvVarValue" in invoke(*command, stdin=[make(runtime, **spec), APP]).stderr) == is_warned


def test_a_warning_is_no_error_in_the_data():
    report = json.loads(invoke("validate", "-o", "json", stdin=[agent_for("Python")]).stdout)
    assert (report["errors"], [each["field"] for each in report["warnings"]]) == ([], ["spec.imageEnvVarValue"])


@pytest.mark.parametrize(
    ("manifest", "field"),
    [
        (agent_for("Node", agentEnvVarName="PYTHONPATH"), "spec.agentEnvVarName"),
        (agent_for("Python", agentCliFlags="a=b"), "spec.agentCliFlags"),
        (agent_for("Node", initContainer={"sharedVolumeMountPath": "/a+b"}), "spec.initContainer"),
        (agent_for("Node", proxyUrl="http://a:hunter2@proxy:3128"), "spec.proxyUrl"),
        (agent_for("Python", caCertificates="hunter2"), "spec.caCertificates"),
        (agent_for("Java", imageEnvVarValue="a"), "spec.imageEnvVarValue"),
        (of_cluster("Java", ignoreEnvFrom=True), "spec.ignoreEnvFrom"),
        (of_cluster("Python", agentCliFlags="a=b"), "spec.agentCliFlags"),
        (of_cluster("node"), "spec.runtime"),
        (agent_for("Pyhton"), "kind"),
    ],
    ids=lambda value: value if isinstance(value, str) else value["kind"],
)
def test_a_mistake_is_one_error_for_validate_and_for_inject(manifest, field):
    (error,) = json.loads(invoke("validate", "-o", "json", stdin=[manifest], status=1).stdout)["errors"]
    assert error["field"] == field
    said = invoke("inject", stdin=[manifest, APP], status=1).stderr
    assert (error["message"] in said, "hunter2" in said) == (True, False)


def test_uninject_takes_every_agent_out_of_an_exported_pod():
    checked = {"status": {"credentials": {"secretName": "lightrun", "state": "Valid"}}}
    pod = bare_pod(*CONTAINERS)
    admitted = decide_pod(pod, [agent_of(each | checked) for each in namesakes(**PODS_BY_LABEL)]).workload
    assert tuple(installer_images(admitted)) == RUNTIMES
    assert printed("uninject", stdin=[admitted]) == [pod]


def test_uninject_takes_out_a_require_of_which_nothing_else_is_left():
    (restored,) = printed("uninject", stdin=[workload(declaring("Node", f"--trace-warnings {REQUIRE}"))])
    assert pod_of(restored)["containers"] == [declaring("Node", "--trace-warnings")]
