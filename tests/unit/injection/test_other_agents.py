"""The decision works on pods, and for agents of several kinds at once."""

import copy
from functools import partial

import pytest
from hypothesis import assume, given

from tests.support.generated import agents, checked, workloads
from tests.support.lightrun import ARGUMENT, agent, container, env_of, installer_of, pod_of, workload
from tests.support.tracer import Tracer, tracer
from webhook.injection import decision
from webhook.injection.agents.lightrun.java import LightrunJavaAgent

KINDS, TRACER_OPTION = (LightrunJavaAgent, Tracer), "-javaagent:/tracer/tracer.jar"
LIGHTRUN, TRACER = checked(agent()), Tracer.of(tracer())
decide, restore = partial(decision.decide, kinds=KINDS), partial(decision.restore, kinds=KINDS)


def test_a_pod_is_injected_and_restored_like_a_workload():
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"generateName": "a-"}, "spec": pod_of(workload())}
    injected = decide(pod, [LIGHTRUN, TRACER]).workload
    assert env_of(injected) == {"JAVA_TOOL_OPTIONS": f"-Xmx1g {TRACER_OPTION}"}
    assert injected["metadata"]["labels"] == {"lightrun.com/injected": "true"}
    assert decide(injected, [TRACER]).workload is injected
    assert restore(injected) == pod


def test_two_kinds_share_a_jvm():
    both = decide(workload(), [TRACER, LIGHTRUN])
    assert env_of(both.workload) == {"JAVA_TOOL_OPTIONS": f"-Xmx1g {ARGUMENT} {TRACER_OPTION}"}
    assert [(choice.agent, choice.skips) for choice in both.choices.values()] == [("agent", {}), ("t", {})]


@given(workloads(), agents())
def test_either_can_go_and_leaves_what_the_other_would_have_written(app, lightrun):
    both = decide(app, [lightrun, TRACER])
    assume(all(choice.agent for choice in both.choices.values()))
    assert decide(both.workload, [lightrun]).workload == decide(app, [lightrun]).workload
    assert restore(decide(both.workload, [TRACER]).workload) == restore(both.workload) == app
    for submitted in (app, both.workload):
        assert decide(submitted, [lightrun, TRACER], stored=both.workload).workload == both.workload


def test_a_change_to_one_leaves_the_other_as_it_is_stored():
    stored = copy.deepcopy(decide(workload(), [LIGHTRUN, TRACER]).workload)
    installer_of(stored)["terminationMessagePolicy"] = "File"
    updated = decide(workload(), [LIGHTRUN, Tracer.of(tracer("tracer:2"))], stored=stored).workload
    assert installer_of(updated) == installer_of(stored)
    assert [each["image"] for each in pod_of(updated)["initContainers"]] == ["installer:1", "tracer:2"]


@pytest.mark.parametrize(
    ("app", "lightrun", "code"),
    [
        (workload(), agent(initContainer={"sharedVolumeName": "tracer"}), "NameClash"),
        (workload(container(options="x" * (1000 - len(ARGUMENT)))), agent(), "ValueTooLong"),
    ],
)
def test_the_later_kind_gives_way_where_both_do_not_fit(app, lightrun, code):
    result = decide(app, [checked(lightrun), TRACER])
    assert (result.agent, result.skips["t"].code) == ("agent", code)
    assert decide(app, [TRACER]).agent == "t"
