"""NODE_OPTIONS and PYTHONPATH: the user's value is kept however it arrives, and no option outlives its file."""

import copy

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from tests.support.generated import checked, loader_agents, polyglot_workloads
from tests.support.lightrun import JAVA, bare_pod, container, env_of, pod_of, workload
from tests.support.runtimes import ENV_FROM, LOADER, REQUIRE, VARIABLES, agent_for, declaring, would_start
from tests.support.states import admit
from webhook.injection.decision import decide, restore
from webhook.injection.patch import patch_between
from webhook.injection.pods import decide_pod
from webhook.injection.target import template_of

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


def test_what_a_user_adds_to_an_injected_value_survives_removal():
    injected = copy.deepcopy(decided("Python", PLAIN, imageEnvVarValue="/app").workload)
    pod_of(injected)["containers"][0]["env"][0]["value"] += ":/more"
    assert env_of(restore(injected)) == {"PYTHONPATH": "/app:/more"}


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
