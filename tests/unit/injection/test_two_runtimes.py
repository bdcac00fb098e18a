"""Agents of two runtimes in one workload. Each comes, changes and goes without moving the other."""

import pytest
from hypothesis import assume, given

from tests.support.generated import agents, checked, loader_agents, polyglot_workloads
from tests.support.lightrun import JAVA, container, env_of, pod_of, workload
from tests.support.runtimes import REQUIRE, agent_for, installer_images
from tests.support.states import admit, with_counts
from webhook.injection.agents.lightrun.java import LightrunJavaAgent
from webhook.injection.agents.lightrun.loaders import LightrunNodeAgent
from webhook.injection.decision import decide, restore
from webhook.injection.step import Nudge, Step
from webhook.injection.target import template_of

APP = workload(container("api"), container("web"), labels=JAVA, replicas=1)
DEPLOYED = workload(container("api", image="app:2"), container("web"), labels=JAVA, replicas=1)


def java(image="java:1", **installer):
    return checked(agent_for("Java", containerSelector=["api"], initContainer={"image": image, **installer}))


def node(image="node:1", **installer):
    return checked(agent_for("Node", containerSelector=["web"], initContainer={"image": image, **installer}))


RUNNING = with_counts(admit(APP, [java(), node()]), ready=1)
NEWER = [java("java:2"), node("node:2")]


def test_each_container_gets_its_own_agent_though_both_have_one_name():
    assert env_of(RUNNING, "api") == {"_JAVA_OPTIONS": "-agentpath:/lightrun/agent/lightrun_agent.so"}
    assert env_of(RUNNING, "web") == {"NODE_OPTIONS": REQUIRE}
    assert installer_images(RUNNING) == {"Java": "java:1", "Node": "node:1"}


@given(polyglot_workloads(), agents(), loader_agents())
def test_either_can_go_first_and_the_workload_comes_back_exactly(app, first, second):
    both = decide(app, [first, second])
    assume(sum(bool(choice.agent) for choice in both.choices.values()) == 2)
    for staying in (first, second):
        alone = decide(both.workload, [staying]).workload
        assert installer_images(alone) == installer_images(decide(app, [staying]).workload)
        assert decide(alone, []).workload == app
    assert restore(both.workload) == app


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        (LightrunJavaAgent, {"Java": "java:2", "Node": "node:1"}),
        (LightrunNodeAgent, {"Java": "java:1", "Node": "node:2"}),
    ],
)
def test_a_nudge_and_its_withdrawal_move_one_kind(kind, expected):
    stepped = admit(RUNNING, NEWER, RUNNING, Nudge.TRIAL, kind=kind)
    assert installer_images(stepped) == expected
    assert template_of(admit(stepped, NEWER, stepped, Nudge.WITHDRAW, kind=kind)) == template_of(RUNNING)


def test_a_deploy_takes_both():
    assert installer_images(admit(DEPLOYED, NEWER, RUNNING)) == {"Java": "java:2", "Node": "node:2"}


def test_a_step_of_one_kind_ends_the_trial_of_the_other():
    first = admit(RUNNING, NEWER, RUNNING, Nudge.TRIAL, kind=LightrunJavaAgent)
    second = admit(first, NEWER, first, Nudge.TRIAL, kind=LightrunNodeAgent)
    assert Step.of(first, LightrunJavaAgent).was_healthy
    assert not Step.of(second, LightrunJavaAgent).was_healthy
    assert Step.of(second, LightrunNodeAgent).was_healthy


def test_a_pull_secret_that_both_need_stays_until_both_have_gone():
    both = [make(imagePullSecrets=[{"name": "registry"}]) for make in (java, node)]
    injected = decide(APP, both).workload
    assert pod_of(injected)["imagePullSecrets"] == [{"name": "registry"}]
    for staying in both:
        alone = decide(injected, [staying], stored=injected).workload
        assert pod_of(alone)["imagePullSecrets"] == [{"name": "registry"}]
        assert decide(alone, [], stored=alone).workload == APP


def test_a_newcomer_that_wants_the_same_volume_gives_way_to_the_agent_that_is_running():
    running = decide(APP, [node(sharedVolumeName="shared")]).workload
    for submitted in (running, DEPLOYED):
        decision = decide(submitted, [java(sharedVolumeName="shared"), node(sharedVolumeName="shared")], stored=running)
        assert installer_images(decision.workload) == {"Node": "node:1"}
        assert decision.choices[LightrunJavaAgent].skips["agent"].code == "NameClash"
