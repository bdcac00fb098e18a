"""A step is one change that the controller makes to one running workload.

The webhook records it on the workload, in the same write that changes the template. So the cluster
itself says what is rolling and how to go back, and a new leader needs nobody's memory. A step
changes the injection of one kind of agent, and each kind has a record of its own.
"""

from collections.abc import Sequence
from enum import StrEnum
from typing import Literal

from pydantic import AwareDatetime, ConfigDict

from crds.model import Model
from kube.objects import Obj, annotations_of, record_in, with_metadata
from webhook.injection.agents.base import AgentKind


def step_annotation(kind: AgentKind) -> str:
    return f"lightrun.com/rollout-step{kind.suffix}"


class Nudge(StrEnum):
    """What the controller asks of the webhook. Its patch is empty, so it says this by the field manager's name."""

    UPDATE = "kubegraft-update"
    TRIAL = "kubegraft-trial"
    """An update of a workload that is healthy, so that a failure will be the agent's."""
    WITHDRAW = "kubegraft-withdraw"
    FINISH = "kubegraft-finish"
    """Drop the record."""

    def manager(self, kind: AgentKind) -> str:
        return self + kind.suffix


def nudge_of(manager: str, kinds: Sequence[AgentKind]) -> tuple[Nudge, AgentKind] | None:
    """What a write by that field manager asks for, and for which kind of agent."""
    if not manager.startswith("kubegraft-"):
        return None
    return next(((nudge, kind) for kind in kinds for nudge in Nudge if nudge.manager(kind) == manager), None)


class Undo(Model):
    patch: list[Obj]
    """A JSON Patch. It gives the earlier template byte for byte, so that the pods of that template stay."""
    annotations: dict[str, str | None]


class Step(Model):
    model_config = ConfigDict(validate_by_name=True)

    action: Literal["Update", "Remove", "Withdraw", "AwaitAgent"]
    agent: str
    started_at: AwareDatetime
    revision: str = ""
    """The agent's, for an update."""
    ready_before: int = 0
    """How many ready pods it set out to replace. With any, it takes a slot."""
    was_healthy: bool = False
    original: str = ""
    """A digest of the template without its injection. While that is the same, this step is the only change."""
    withdrawn: str = ""
    """The digest of the injection that a withdrawal took out."""
    undo: Undo | None = None
    """The way back to the last good injection. Without one, the way back is to remove the agent."""

    @classmethod
    def of(cls, workload: Obj, kind: AgentKind) -> "Step | None":
        if (key := step_annotation(kind)) not in annotations_of(workload):
            return None
        return cls.if_valid(record_in(workload, key))


def with_step(workload: Obj, kind: AgentKind, step: Step | None) -> Obj:
    text = step.model_dump_json(by_alias=True, exclude_defaults=True) if step else None
    return with_metadata(workload, "annotations", {step_annotation(kind): text})
