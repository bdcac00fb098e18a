"""OAPServer: the fields of every SWCK release, and a few of our own."""

from typing import Literal

from pydantic import Field

from crds.definition import AGE, Column, Definition
from crds.model import Timestamp
from crds.oapserver.rules import problems
from crds.oapserver.spec import Int32, OapServerSpec
from crds.outcome import Outcome, Ready, Stalled
from crds.status import LooseCondition, ReadyStatus, StatusPart
from kube.objects import timestamp, utcnow
from kube.resources import Resource

GROUP = "operator.skywalking.apache.org"

Phase = Literal["Ready", "Changing", "Invalid"]


class ServerCondition(LooseCondition):
    """Looser than the standard condition, since a Deployment's are copied as they are."""

    last_update_time: Timestamp | None = Field(default=None, description="When the Deployment last confirmed it.")


class SpecWarning(StatusPart):
    reason: str = Field(description="A stable code.")
    message: str = Field(description="What may go wrong, and its cure.")


class OapServerStatus(ReadyStatus):
    """What the controller last observed."""

    phase: Phase | None = Field(default=None, description="The state in one word.")
    reason: str = Field(default="", description="The Ready condition's reason.")
    message: str = Field(default="", description="The Ready condition's message.")
    last_time: Timestamp | None = Field(default=None, description="When the phase last changed.")
    conditions: list[ServerCondition] = Field(default=[], description="Ready, and the Deployment's own conditions.")
    warnings: list[SpecWarning] = Field(
        default=[], description="Doubts about the spec that do not keep it from being applied."
    )
    address: str = Field(default="", description="The Service's host name, once it exists.")
    replicas: Int32 | None = Field(default=None, description="How many pods there are.")
    available_replicas: Int32 | None = Field(default=None, description="How many of them are available.")
    selector: str = Field(default="", description="Selects those pods, for autoscalers.")

    condition_type = ServerCondition

    def report(self, outcome: Outcome, generation: int, *, deleting: bool) -> None:
        """SWCK has had two styles of status, conditions and a phase, and programs may read either."""
        super().report(outcome, generation, deleting=deleting)
        assert self.ready_condition
        self.reason, self.message = self.ready_condition.reason, self.ready_condition.message
        if self.phase != phase_of(outcome):
            self.phase, self.last_time = phase_of(outcome), timestamp(utcnow())


def phase_of(outcome: Outcome) -> Phase:
    if isinstance(outcome, Ready):
        return "Ready"
    return "Invalid" if isinstance(outcome, Stalled) else "Changing"


OAP_SERVER = Definition(
    resource=Resource(GROUP, "v1alpha1", "OAPServer", "oapservers"),
    description="Runs a cluster of Apache SkyWalking's OAP backend.",
    spec=OapServerSpec,
    status=OapServerStatus,
    problems=problems,
    columns=(
        Column("Version", ".spec.version", priority=1),
        Column("Instances", ".spec.instances"),
        Column("Running", ".status.availableReplicas"),
        Column("Phase", ".status.phase"),
        Column("Address", ".status.address"),
        Column("Image", ".spec.image", priority=1),
        Column("Reason", ".status.reason"),
        AGE,
    ),
    subresources={
        "status": {},
        "scale": {
            "specReplicasPath": ".spec.instances",
            "statusReplicasPath": ".status.replicas",
            "labelSelectorPath": ".status.selector",
        },
    },
)
