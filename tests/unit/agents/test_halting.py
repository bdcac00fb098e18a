from types import SimpleNamespace

import pytest

from controller.agents.halting import judge_image
from crds.lightrun import AgentStatus
from crds.rollout import Failure, RolloutStatus
from tests.support.generated import checked
from tests.support.lightrun import agent

CRASH = Failure(reason="PodsCrashing", message="", workload="Deployment/app", time="2026-01-01T00:00:00Z")


@pytest.mark.parametrize(
    ("third", "own", "halts"),
    [
        ({}, {}, True),
        ({"reason": "PodsRefused"}, {}, False),
        ({"reason": "InstallerImageFailed", "workload": ""}, {}, False),
        ({}, {"retried_at": "2026-01-02T00:00:00Z"}, False),
        ({}, {"working_image": "installer:1"}, False),
    ],
    ids=["three-failures", "a-quota", "hearsay", "retried-since", "works-here"],
)
def test_what_counts_against_an_image(third, own, halts):
    status = AgentStatus(rollout=RolloutStatus(failures=[CRASH, CRASH, CRASH.model_copy(update=third)]))
    others = SimpleNamespace(with_terms=lambda _: [SimpleNamespace(status=status)], has=lambda _: False)
    fleet = SimpleNamespace(agents=others)
    rollout = RolloutStatus(**own)
    judge_image(rollout, checked(agent()), fleet, "2026-01-03T00:00:00Z")
    assert [failure.reason for failure in rollout.failures] == ["InstallerImageFailed"] * halts
