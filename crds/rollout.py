"""`spec.rollout` and `status.rollout`: how a change to an agent reaches its workloads, and what has gone wrong."""

from typing import Annotated, Literal

from pydantic import Field

from crds.model import Matches, Model, Rule, Timestamp
from crds.status import StatusPart
from kube import duration

Strategy = Literal["Paced", "OnNextDeploy", "Immediate"]
Duration = Annotated[
    str, Field(max_length=40), Matches(duration.DURATION, "must be a duration, such as 30s, 10m or 1h30m")
]

ROLLED_OUT = "RolledOut"
# On an agent. Any new value asks for another try after a halt.
RETRY_ANNOTATION = "lightrun.com/retry"


class RolloutSpec(Model):
    strategy: Strategy | None = Field(
        default=None,
        description="Paced restarts one healthy workload first, then a few at a time. OnNextDeploy restarts nothing, "
        "and leaves the change to your own deploys. Immediate restarts all at once. The chart sets the default.",
    )
    max_concurrent: int | None = Field(
        default=None,
        ge=1,
        le=10_000,
        description="Lowers the cluster's limit on workloads that roll at once, for this agent.",
    )
    paused: bool = Field(default=False, description="Starts no further step. Failing workloads are still withdrawn.")
    soak: Duration = Field(default="10s", description="How long the first workload must stay ready. Default: 10s.")
    timeout: Duration = Field(
        default="10m", description="How long the new pods of one workload may take. Default: 10m."
    )
    withdraw: bool = Field(
        default=True, description="Set false to halt on a failure, but leave the workload as it is. Default: true."
    )
    restart_pods: bool = Field(
        default=False,
        description="Under podSelector, restarts the Deployments, StatefulSets, DaemonSets and Argo Rollouts whose "
        "pods lack the agent, have an old one, or should lose it. Default: false.",
    )

    rules = (
        Rule(
            "timeout",
            "must be at least 1s",
            "!has(self.timeout) || self.timeout.matches('[1-9]')",
            lambda self: self.timeout_seconds > 0,
        ),
    )

    @property
    def soak_seconds(self) -> int:
        return duration.seconds(self.soak)

    @property
    def timeout_seconds(self) -> int:
        return duration.seconds(self.timeout)


class Failure(StatusPart):
    """Evidence against a revision. It outlives the pod that gave it."""

    reason: str = Field(description="A stable code for what went wrong.")
    message: str = Field(description="What went wrong, for people.")
    workload: str = Field(
        default="",
        description="As Kind/name, after its namespace for a cluster agent. Empty if the evidence is other agents'.",
    )
    pod: str = Field(default="", description="The pod that failed.")
    container: str = Field(default="", description="Its container that failed.")
    exit_code: int | None = Field(default=None, description="How that container last exited.")
    last_state: str = Field(default="", description="The kubelet's word for it, such as Error or OOMKilled.")
    time: Timestamp | None = Field(default=None, description="When the controller found it.")


class Restart(StatusPart):
    """One restart of the pods of one owner. It is recorded first, so that no leader repeats it."""

    workload: str = Field(description="As Kind/name, after its namespace for a cluster agent.")
    started_at: Timestamp = Field(description="When it was asked for.")
    to: str = Field(default="", description="The digest that the new pods should carry. Empty for no agent.")
    ready_before: int = Field(default=0, description="How many pods were ready.")
    was_healthy: bool = Field(default=False, description="Whether all were, so that a failure is the agent's.")
    is_over: bool = Field(default=False, description="Whether it has ended in vain, and holds no slot any more.")


class RolloutStatus(StatusPart):
    """What the controller has learnt about one revision. The webhook goes by this."""

    revision: str = Field(default="", description="A digest of the spec and the key, without enabled and rollout.")
    failures: list[Failure] = Field(default=[], description="While there are any, the rollout is halted. At most 10.")
    refused: list[str] = Field(
        default=[],
        description="Workloads, or under podSelector namespaces, whose pods are refused because of the agent.",
    )
    held_back: list[Failure] = Field(
        default=[], description="Owners whose injected pods kept failing. Their new pods get no agent. At most 100."
    )
    restarts: list[Restart] = Field(
        default=[], description="Restarts that are under way, or were in vain. At most 100."
    )
    working_image: str = Field(default="", description="The installer image that was last seen in healthy pods.")
    retry: str = Field(default="", description=f"The value of the annotation {RETRY_ANNOTATION} that was acted on.")
    retried_at: Timestamp | None = Field(default=None, description="Evidence from before this does not count.")
