"""NODE_OPTIONS and PYTHONPATH: the user's value is kept however it arrives, and no option outlives its file."""

import copy
from dataclasses import replace

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from kube.objects import Reason
from tests.support.generated import checked, loader_agents, polyglot_workloads
from tests.support.lightrun import JAVA, bare_pod, cluster_agent, container, env_of, pod_of, workload
from tests.support.runtimes import ENV_FROM, LOADER, REQUIRE, VARIABLES, agent_for, declaring, would_start
from tests.support.states import admit
from webhook.injection.compare import injection_digest
from webhook.injection.decision import decide, restore
from webhook.injection.patch import patch_between
from webhook.injection.pods import decide_pod
from webhook.injection.target import Target, template_of

PLAIN, WITH_ENV_FROM = container(), container(envFrom=ENV_FROM)
PREFIXED = container(envFrom=[ENV_FROM[0] | {"prefix": "APP_"}])


def decided(runtime, app, **spec):
    return decide(workload(app, labels=JAVA), [checked(agent_for(runtime, **spec))])


@pytest.mark.parametrize(
    ("runtime", "app", "spec", "expected"),
    [
        ("Node", PLAIN, {}, REQUIRE),
        ("Node", declaring("Node", ""), {}, f" {REQUIRE}"),
        ("Node", declaring("Node", "--inspect"), {}, f"--inspect {REQUIRE}"),
        ("Node", declaring("Node", "--inspect"), {"imageEnvVarValue": "--hidden"}, f"--inspect {REQUIRE}"),
        ("Node", PLAIN, {"imageEnvVarValue": "--title=$(x)"}, f"{REQUIRE} --title=$$(x) {REQUIRE}"),
        ("Node", WITH_ENV_FROM, {"ignoreEnvFrom": True}, REQUIRE),
        ("Node", PREFIXED, {}, REQUIRE),
        ("Node", declaring("Node", "$(NODE_OPTIONS)", envFrom=ENV_FROM), {}, f"$(NODE_OPTIONS) {REQUIRE}"),
        ("Python", PLAIN, {}, LOADER),
        ("Python", declaring("Python", ""), {}, f"{LOADER}/"),
        ("Python", declaring("Python", "/app:/lib"), {}, f"{LOADER}:/app:/lib"),
        ("Python", declaring("Python", ":/app"), {}, f"{LOADER}::/app"),
        ("Python", PLAIN, {"imageEnvVarValue": "/app"}, f"{LOADER}:/app:{LOADER}"),
        ("Python", WITH_ENV_FROM, {}, f"{LOADER}:$(PYTHONPATH):{LOADER}"),
        ("Python", WITH_ENV_FROM, {"imageEnvVarValue": "/app"}, f"{LOADER}:$(PYTHONPATH):/app:{LOADER}"),
        ("Python", WITH_ENV_FROM, {"ignoreEnvFrom": True}, LOADER),
    ],
)
def test_the_users_value_is_kept_and_comes_back(runtime, app, spec, expected):
    injected = decided(runtime, app, **spec).workload
    assert env_of(injected) == {VARIABLES[runtime]: expected}
    assert restore(injected) == workload(app, labels=JAVA)


def by_reference(runtime):
    return container(env=[{"name": VARIABLES[runtime], "valueFrom": {"configMapKeyRef": {"name": "a", "key": "b"}}}])


@pytest.mark.parametrize(
    ("runtime", "app", "spec", "cure"),
    [
        ("Node", by_reference("Node"), {}, "$(OWN_NODE_OPTIONS)"),
        ("Python", by_reference("Python"), {}, "$(OWN_PYTHONPATH)"),
        ("Node", WITH_ENV_FROM, {}, "spec.ignoreEnvFrom"),
        ("Python", WITH_ENV_FROM, {"agentEnvVarFallback": False}, "spec.ignoreEnvFrom"),
        ("Node", declaring("Node", "--inspect", args=["$(NODE_OPTIONS)"]), {}, "write its value out"),
    ],
)
def test_a_value_that_cannot_be_kept_is_a_reason_to_skip(runtime, app, spec, cure):
    decision = decided(runtime, app, **spec)
    assert decision.workload == workload(app, labels=JAVA)
    assert decision.reason.code == "VariableNotLiteral"
    assert cure in decision.reason.message


@pytest.mark.parametrize(
    ("runtime", "app", "image_value", "remarks"),
    [
        ("Python", PLAIN, None, ["VariableCreated"]),
        ("Python", WITH_ENV_FROM, None, ["VariableCreated"]),
        ("Python", PLAIN, "", []),
        ("Python", PLAIN, "/app", []),
        ("Python", declaring("Python", "/app"), None, []),
        ("Node", PLAIN, None, []),
    ],
)
def test_python_warns_unless_it_is_told_what_the_image_sets(runtime, app, image_value, remarks):
    found = decided(runtime, app, imageEnvVarValue=image_value).remarks
    assert [each.code for each in found] == remarks
    assert all("spec.imageEnvVarValue" in each.message for each in found)


def with_value(obj, value):
    edited = copy.deepcopy(obj)
    pod_of(edited)["containers"][0]["env"][0]["value"] = value
    return edited


@pytest.mark.parametrize("value", [f"{LOADER}:/app:{LOADER}:/more", f"{LOADER}:/app:/more:{LOADER}"])
def test_a_users_edit_of_an_injected_value_is_kept(value):
    agents = [checked(agent_for("Python", imageEnvVarValue="/app"))]
    stored = admit(workload(PLAIN, labels=JAVA), agents)
    edited = admit(with_value(stored, value), agents, stored)
    assert env_of(edited) == {"PYTHONPATH": f"{LOADER}:/app:/more"}
    assert restore(edited) == workload(declaring("Python", "/app:/more"), labels=JAVA)


@pytest.mark.parametrize(
    ("runtime", "overtaken"), [("Node", "{} --require /otel/start.js"), ("Python", "/otel/start:{}:/otel")]
)
@pytest.mark.parametrize("image_value", ["", "own"])
def test_a_pod_that_another_injector_has_added_to_still_counts_as_its_templates(runtime, overtaken, image_value):
    agent = checked(agent_for(runtime, imageEnvVarValue=image_value))
    stored = admit(workload(PLAIN, labels=JAVA), [agent])
    value = overtaken.format(env_of(stored)[VARIABLES[runtime]])
    pod = decide_pod(with_value(bare_pod() | template_of(stored), value), []).workload
    assert env_of(pod) == {VARIABLES[runtime]: value if runtime == "Node" else f"{LOADER}:{value}"}
    assert decide_pod(pod, []).workload == pod
    assert len({injection_digest(agent.find(Target.of(each), None)) for each in (stored, pod)}) == 1


@pytest.mark.parametrize("good", [{}, {"imageEnvVarValue": "/$app"}])
@pytest.mark.parametrize("bad", [{"imageEnvVarValue": "/typo"}, {"ignoreEnvFrom": True}])
def test_a_deploy_during_a_halt_takes_the_last_good_value_along(good, bad):
    stored = admit(workload(WITH_ENV_FROM, labels=JAVA), [checked(agent_for("Python", **good))])
    halted = replace(checked(agent_for("Python", **bad)), hold=Reason("Halted", ""))
    deployed = admit(workload(WITH_ENV_FROM | {"image": "app:2"}, labels=JAVA), [halted], stored)
    assert (env_of(deployed), template_of(deployed)["metadata"]) == (env_of(stored), template_of(stored)["metadata"])


def test_a_ca_and_a_proxy_reach_only_the_installer():
    ca = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"
    pod = pod_of(decided("Node", PLAIN, caCertificates=ca, proxyUrl="http://proxy:3128").workload)
    given_to_installer = {entry["name"]: entry["value"] for entry in pod["initContainers"][0]["env"]}
    assert given_to_installer == {
        "LIGHTRUN_SERVER": "lightrun.example",
        "LIGHTRUN_CA": ca,
        "LIGHTRUN_PROXY": "http://proxy:3128",
    }
    assert [entry["name"] for entry in pod["containers"][0]["env"]] == ["NODE_OPTIONS"]


@pytest.mark.parametrize(
    ("runtime", "command"),
    [
        ("Java", None),  # Lightrun's own image, which has no script of ours
        ("Node", ["/bin/sh", "/install.sh", "/agent/lightrun-loader.cjs"]),
        ("Python", ["/bin/sh", "/install.sh", "/agent/lightrun-loader"]),
    ],
)
def test_a_cluster_agent_gives_the_same_pod_as_its_runtimes_own_kind(runtime, command):
    own = decided(runtime, PLAIN, secretName="lightrun-cluster-lightrun").workload
    of_cluster = decide(workload(PLAIN, labels=JAVA), [checked(cluster_agent(runtime=runtime))]).workload
    assert pod_of(of_cluster) == pod_of(own)
    assert [each.get("command") for each in pod_of(of_cluster)["initContainers"]] == [command]


def injected(app, agent):
    decision = decide(app, [agent])
    assume(decision.agent)
    return decision.workload


@given(polyglot_workloads(), loader_agents())
def test_injecting_twice_equals_injecting_once_and_removal_is_exact(app, agent):
    once = injected(app, agent)
    for stored in (None, once, app):
        assert patch_between(once, decide(once, [agent], stored=stored).workload) == []
    assert restore(once) == decide(once, []).workload == app


@given(polyglot_workloads(), loader_agents(), loader_agents())
def test_an_earlier_agent_leaves_no_trace(app, first, second):
    after = decide(injected(app, first), [second])
    assume(not any(choice.heir for choice in after.choices.values()))
    assert after.workload == decide(app, [second]).workload


PARTS = st.sets(st.sampled_from(["env", "volumeMounts", "initContainers", "volumes", "annotations"]), min_size=1)


def merged_badly(app, whole, reset):
    """An injected workload in which these parts are as the user wrote them."""
    damaged = copy.deepcopy(whole)
    pairs = [(damaged["metadata"], app["metadata"]), (template_of(damaged)["metadata"], template_of(app)["metadata"])]
    pairs += [(pod_of(damaged), pod_of(app))]
    pairs += zip(pod_of(damaged)["containers"], pod_of(app)["containers"], strict=True)
    for ours, theirs in pairs:
        for field in reset & ours.keys():
            del ours[field]
            ours.update({field: theirs[field]} if field in theirs else {})
    return damaged


@given(polyglot_workloads(), loader_agents(["Node"]), PARTS, st.booleans())
def test_no_write_that_the_webhook_sees_leaves_node_without_its_file(app, agent, reset, has_agent):
    whole = injected(app, agent)
    damaged, agents = merged_badly(app, whole, reset), [agent] if has_agent else []
    assert would_start(admit(damaged, agents, whole))
    if "volumes" in reset and "volumeMounts" not in reset:
        return  # the API server would never have stored it
    for stored in (None, app, damaged):
        assert would_start(admit(damaged, agents, stored))
    assert would_start(decide_pod(bare_pod() | template_of(damaged), agents).workload)
    assert would_start(restore(damaged))


def test_the_check_for_that_notices_a_missing_installer():
    app = workload(PLAIN, labels=JAVA)
    assert not would_start(merged_badly(app, decided("Node", PLAIN).workload, {"initContainers"}))
