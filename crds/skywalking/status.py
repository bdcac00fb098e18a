"""What the statuses of SkyWalking's kinds share."""

from pydantic import Field

from crds.model import Timestamp
from crds.outcome import Outcome
from crds.skywalking.fields import Int32
from crds.status import Condition, LooseCondition, ReadyStatus, StatusPart
from kube.objects import Obj, timestamp, utcnow

SCALABLE: dict[str, Obj] = {
    "status": {},
    "scale": {
        "specReplicasPath": ".spec.instances",
        "statusReplicasPath": ".status.replicas",
        "labelSelectorPath": ".status.selector",
    },
}
"""The subresources of a kind that has a DeployedStatus."""


class DeploymentCondition(LooseCondition):
    """Looser than the standard condition, since a Deployment's are copied as they are."""

    last_update_time: Timestamp | None = Field(default=None, description="When the Deployment last confirmed it.")


class SpecWarning(StatusPart):
    reason: str = Field(description="A stable code.")
    message: str = Field(description="What may go wrong, and its cure.")


class DeployedStatus(ReadyStatus):
    conditions: list[DeploymentCondition] = Field(default=[], description="Ready, and the Deployment's own conditions.")
    warnings: list[SpecWarning] = Field(
        default=[], description="Doubts about the spec that do not keep it from being applied."
    )
    replicas: Int32 | None = Field(default=None, description="How many pods there are.")
    available_replicas: Int32 | None = Field(default=None, description="How many of them are available.")
    selector: str = Field(default="", description="Selects those pods, for autoscalers.")

    condition_type = DeploymentCondition


class DatedStatus(ReadyStatus):
    conditions: list[Condition] = Field(default=[], description="Ready.")
    creation_time: Timestamp | None = Field(default=None, description="When a controller first saw the resource.")
    last_update_time: Timestamp | None = Field(default=None, description="When the Ready condition last changed.")

    def report(self, outcome: Outcome, generation: int, *, deleting: bool) -> None:
        before = self.ready_condition
        super().report(outcome, generation, deleting=deleting)
        if self.ready_condition != before:
            self.last_update_time = timestamp(utcnow())
            self.creation_time = self.creation_time or self.last_update_time
