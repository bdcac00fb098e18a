"""The line in the list for one workload and one kind of agent, and the words for its state."""

from dataclasses import dataclass
from enum import StrEnum

from kube.objects import Obj, Reason


class State(StrEnum):
    CURRENT = "Current"
    PENDING = "Pending"
    FAILING = "Failing"
    UNREACHABLE = "Unreachable"
    SKIPPED = "Skipped"
    """On purpose."""
    INJECTED = "Injected"
    """It has an agent, and there is no telling whether that is current."""

    @property
    def is_failing(self) -> bool:
        return self in (State.FAILING, State.UNREACHABLE)


Verdict = tuple[State, Reason]


@dataclass(frozen=True, slots=True, kw_only=True)
class Row:
    namespace: str
    kind: str
    name: str
    agent: str
    runtime: str
    image: str
    """Of the installer that it has now."""
    current: int | None
    pods: int | None
    """Both are None where they could not be found out."""
    state: State
    reason: Reason

    def as_data(self) -> Obj:
        return {
            "namespace": self.namespace,
            "kind": self.kind,
            "name": self.name,
            "agent": self.agent,
            "runtime": self.runtime,
            "image": self.image,
            "currentPods": self.current,
            "pods": self.pods,
            "state": self.state.value,
            "reason": self.reason.code,
            "message": self.reason.message,
        }
