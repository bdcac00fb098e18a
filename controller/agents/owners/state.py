"""The pods of one owner, beside what a new one would get."""

from dataclasses import dataclass
from typing import NamedTuple

from controller.agents.pods import CachedPod
from controller.agents.workloads import WorkloadKey
from kube.objects import Reason


class NextPod(NamedTuple):
    """What a new pod would get, if the agent that asks had met with no failure or refusal."""

    agent: str = ""
    revision: str = ""
    skip: Reason | None = None
    """Why it is not the agent that asks."""
    remarks: tuple[Reason, ...] = ()


@dataclass(slots=True, kw_only=True)
class OwnerState:
    identity: WorkloadKey
    subject: str
    pods: list[CachedPod]
    """All of the owner's, with those that have failed for good."""
    selected: list[CachedPod]
    """Those that the agent selects, and that have not ended."""
    carrying: list[CachedPod]
    """Those that were given the agent, or one that is equal to it."""
    stale: list[CachedPod]
    """Those for which this agent would like a replacement."""
    next_pod: NextPod
    question: object
    """What `next_pod` was worked out from."""
    is_unwell: bool
    """Whether any pod that carries the agent is not running well."""

    obstacle: Reason | None = None
    """Why it was not restarted in its turn."""
    obstacle_until: float = 0

    @property
    def live_pods(self) -> list[CachedPod]:
        return [pod for pod in self.pods if not pod.is_finished]

    @property
    def ready(self) -> int:
        return sum(pod.is_ready for pod in self.pods)

    def __str__(self) -> str:
        return self.subject
