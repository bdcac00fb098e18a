import pytest

from controller.agents.pacing import next_turn
from controller.runtime.clock import Clock
from crds.rollout import RolloutSpec
from kubegraft.sandbox.kubelet import crash_looping, running
from tests.support.fleet import FATES, paced, service
from tests.support.generated import checked
from tests.support.states import admit, at, raw_pod, state_of, with_counts
from webhook.injection.step import Nudge

AGENTS = [checked(paced())]


def waiting(name, *fates):
    obj = with_counts(service(name=name, replicas=len(fates)), ready=fates.count(running))
    return state_of(obj, AGENTS, *(raw_pod(obj, fate) for fate in fates))


def canary(fate, seconds):
    before = with_counts(service(), ready=1)
    obj = admit(before, AGENTS, before, Nudge.TRIAL)
    obj = with_counts(obj, ready=1, existing=1 if fate is running else 2)
    return state_of(obj, AGENTS, raw_pod(obj, fate, seconds))


IDLE, DOWN, HEALTHY = waiting("idle"), waiting("down", crash_looping), waiting("healthy", running)
DEGRADED, STARTING = waiting("degraded", running, crash_looping), waiting("starting", running, FATES["unready"])


@pytest.mark.parametrize(
    ("states", "before", "seconds", "names", "is_canary"),
    [
        ([IDLE, DEGRADED, HEALTHY], [], 0, ["healthy"], True),
        ([IDLE, DOWN, DEGRADED], [], 0, ["idle", "down", "degraded"], False),
        ([IDLE, STARTING], [], 59, [], False),
        ([IDLE, STARTING], [], 60, ["idle", "starting"], False),
        ([IDLE, HEALTHY], [canary(running, 20)], 30, [], False),
        ([DEGRADED, HEALTHY, IDLE], [canary(running, 20)], 31, ["idle", "healthy", "degraded"], False),
        ([IDLE, HEALTHY], [canary(FATES["unready"], 0)], 599, [], False),
        ([IDLE, HEALTHY], [canary(FATES["unready"], 0)], 600, ["healthy"], True),
    ],
)
def test_whose_turn_it_is(states, before, seconds, names, is_canary):
    turn = next_turn(states, before, RolloutSpec(), Clock(at(seconds)))
    assert ([state.workload.key.name for state in turn.workloads], turn.is_canary) == (names, is_canary)
