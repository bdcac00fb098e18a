"""OAPServer: SkyWalking's backend."""

from typing import Literal

from pydantic import Field

from crds.definition import AGE, Column, Definition
from crds.model import Timestamp
from crds.outcome import Outcome, Ready, Stalled
from crds.skywalking import GROUP
from crds.skywalking.server.rules import SUFFIX, problems, storage_problems
from crds.skywalking.server.spec import OapServerSpec
from crds.skywalking.status import SCALABLE, DeployedStatus
from kube.objects import Key, timestamp, utcnow
from kube.resources import Resource

GRPC, REST, MONITORING, ADMIN = 11800, 12800, 1234, 17128

Phase = Literal["Ready", "Changing", "Invalid"]


def host_of(server: Key) -> str:
    return f"{server.name}{SUFFIX}.{server.namespace}"


class OapServerStatus(DeployedStatus):
    """What the controller last observed."""

    phase: Phase | None = Field(default=None, description="The state in one word.")
    reason: str = Field(default="", description="The Ready condition's reason.")
    message: str = Field(default="", description="The Ready condition's message.")
    last_time: Timestamp | None = Field(default=None, description="When the phase last changed.")
    address: str = Field(default="", description="The Service's host name, once it exists.")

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
    source_problems=storage_problems,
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
    subresources=SCALABLE,
)
