"""Installer: Devtron's resource, with two optional fields of our own."""

from collections.abc import Iterator, Mapping
from enum import StrEnum
from typing import Annotated, ClassVar, Self

from pydantic import Field, WithJsonSchema

from crds.definition import AGE, Column, Definition
from crds.model import FieldError, Matches, Model, Timestamp
from crds.outcome import Outcome, Retrying, Stalled
from crds.status import NOT_OBSERVED, State, Status, StatusPart
from crds.urls import url_refusal
from kube.objects import Obj, timestamp, utcnow
from kube.resources import Resource

INVALID_SPEC, SYNC_ERROR, DELETION_ERROR = "InvalidSpecError", "SyncError", "DeletionError"


class SyncState(StrEnum):
    OUT_OF_SYNC = "OutOfSync"
    DOWNLOADED = "Downloaded"
    APPLIED = "Applied"
    FAILED = "Failed"
    UNKNOWN = "Unknown"


# Charts render unused fields as empty strings, which count as absent.
_Digest = Annotated[
    str, Field(max_length=64), Matches("([0-9a-fA-F]{64})?", "must be the 64 hexadecimal digits that sha256sum prints")
]
_AccountName = Annotated[
    str,
    Field(max_length=253),
    Matches("([a-z0-9]([-.a-z0-9]*[a-z0-9])?)?", "must be an object's name: lower-case letters, digits, '-' and '.'"),
]


class InstallerSpec(Model):
    url: str = Field("", description="The http:// or https:// address of the Klang script.")
    re_sync: bool = Field(False, description="Set it to download and run the script again. The operator clears it.")
    service_account_name: _AccountName = Field(
        "",
        description="The ServiceAccount of this namespace that the script's kubectl commands act as. "
        "Default: the operator's setting, normally kubegraft-deployer.",
    )
    sha256: _Digest = Field("", description="The script runs only if this is its SHA-256 digest.")


class Health(StatusPart):
    status: str = Field(default="", description="Healthy, Progressing or Degraded.")
    message: str = Field(default="", description="What is going on, or what went wrong.")


class ObjectResult(StatusPart):
    group: str = Field(default="", description="The object's API group; absent for the core group.")
    version: str = Field(default="", description="The object's API version.")
    kind: str = Field(default="", description="The object's kind.")
    namespace: str = Field(default="", description="The object's namespace; absent if it has none.")
    name: str = Field(default="", description="The object's name.")
    operation: str = Field(default="", description="APPLY, PATCH or DELETE.")
    status: str = Field(default="", description="Synced if the operation worked, otherwise OutOfSync.")
    message: str = Field(default="", description="The outcome or the error.")
    health: Health | None = Field(default=None, description="Repeats an error, for CRDs that have no message field.")


class SyncCondition(StatusPart):
    type: str = Field(description="InvalidSpecError, SyncError or DeletionError.")
    message: str = Field(description="The cause and its cure, for people.")
    last_transition_time: Timestamp | None = Field(default=None, description="When the problem appeared.")


class Source(StatusPart):
    url: str = Field(default="", description="Where the script came from.")


class Revision(StatusPart):
    id: Annotated[int, WithJsonSchema({"type": "integer", "format": "int64"})] = Field(
        description="Rises by one with each entry."
    )
    revision: str = Field(description="The script's SHA-256 digest.")
    deploy_started_at: Timestamp | None = Field(default=None, description="When the run began.")
    deployed_at: Timestamp = Field(description="When the run ended.")
    source: Source | None = Field(default=None, description="Where the script came from.")


class Sync(StatusPart):
    status: str = Field(
        description="OutOfSync until the script is fetched, Downloaded while it runs, then Applied or Failed."
    )
    status_message: str = Field(default="", alias="status_message", description="The status, with detail for people.")
    url: str = Field(default="", description="The address being acted on, without credentials or query.")
    data: str = Field(default="", description="The script as it was downloaded.")
    resources: list[ObjectResult] | None = Field(
        default=None, description="Each apply, patch and delete of the last run, in order."
    )
    health: Health | None = Field(
        default=None, description="How the run is going, or went. Not whether workloads are ready."
    )
    conditions: list[SyncCondition] = Field(default=[], description="Current problems.")
    history: list[Revision] = Field(default=[], description="The latest runs that ended as Applied, oldest first.")

    @property
    def problems(self) -> dict[str, str]:
        """The message of each condition, by type."""
        return {condition.type: condition.message for condition in self.conditions}

    def set_problems(self, problems: Mapping[str, str]) -> None:
        since = {condition.type: condition.last_transition_time for condition in self.conditions}
        self.conditions = [
            SyncCondition(type=kind, message=message, last_transition_time=since.get(kind) or timestamp(utcnow()))
            for kind, message in problems.items()
        ]

    def remove_problem(self, kind: str) -> None:
        self.conditions = [condition for condition in self.conditions if condition.type != kind]

    def set_state(self, state: str, health: str, message: str) -> None:
        """Devtron's own CRD prunes `status_message`, so the message is in `health` too."""
        self.status, self.status_message = str(state), f"{state}: {message}"
        self.health = Health(status=health, message=message)


class InstallerStatus(Status):
    current_spec_hash: str = Field(
        alias="current_spec_hash",
        description="A digest of whatever sync.url does not show of the spec being acted on; often empty.",
    )
    sync: Sync = Field(description="The state of the script.")

    blank: ClassVar[Obj] = {"current_spec_hash": "", "sync": {"status": ""}}

    def report(self, outcome: Outcome, generation: int, *, deleting: bool) -> None:
        """There is no Ready condition. Each step saves its own result, so this records only what holds one up."""
        if not isinstance(outcome, Stalled | Retrying):
            return
        sync, kind = self.sync, INVALID_SPEC if outcome.code == "InvalidSpec" else SYNC_ERROR
        if kind != INVALID_SPEC:
            sync.remove_problem(INVALID_SPEC)
        if sync.problems.get(kind) == outcome.message:
            return
        # The result of a finished run stands, and is still there once the spec is repaired.
        if sync.status not in (SyncState.APPLIED, SyncState.FAILED):
            sync.set_state(sync.status or SyncState.UNKNOWN, "Degraded", outcome.message)
        sync.set_problems(sync.problems | {kind: outcome.message})

    def is_news(self, outcome: Outcome, before: Self) -> bool:
        return isinstance(outcome, Stalled | Retrying) and bool(
            self.sync.problems.items() - before.sync.problems.items()
        )

    def state(self, generation: int | None) -> State:
        sync, health = self.sync, self.sync.health or Health()
        if not sync.status:
            return NOT_OBSERVED
        healthy = {SyncState.APPLIED.value: True, SyncState.FAILED.value: False}.get(sync.status)
        if sync.conditions:
            return State(sync.status, sync.conditions[0].type, sync.conditions[0].message, healthy)
        return State(sync.status, health.status, health.message or sync.status_message, healthy)


def problems(_name: str, spec: InstallerSpec) -> Iterator[FieldError]:
    if refusal := (url_refusal(spec.url, ()) if spec.url else "it is empty; set it to the script's address"):
        yield FieldError("spec.url", refusal)


INSTALLER = Definition(
    resource=Resource("installer.devtron.ai", "v1alpha1", "Installer", "installers"),
    description="Downloads a Klang script and runs it once.",
    spec=InstallerSpec,
    spec_required=False,
    problems=problems,
    status=InstallerStatus,
    # Users restart an installation by removing /status, which a status subresource would ignore.
    subresources={},
    columns=(
        Column("Status", ".status.sync.status"),
        Column("Health", ".status.sync.health.status"),
        Column("Message", ".status.sync.health.message", priority=1),
        AGE,
    ),
)
