"""Installer: Devtron's resource, with optional fields of our own."""

import re
from collections.abc import Iterator, Mapping
from enum import StrEnum
from typing import Annotated, ClassVar, Self

from pydantic import Field, WithJsonSchema

from crds.definition import AGE, READY, Column, Definition
from crds.model import FieldError, Matches, Model, Timestamp
from crds.outcome import Outcome, Ready, Retrying, Stalled, Waiting
from crds.requests import MAX_REQUEST
from crds.status import NOT_OBSERVED, Condition, ReadyStatus, State, StatusPart
from crds.urls import url_refusal
from kube.objects import Obj, timestamp, utcnow
from kube.resources import Resource
from kube.text import listed

INVALID_SPEC, SYNC_ERROR, DELETION_ERROR = "InvalidSpecError", "SyncError", "DeletionError"
SCRIPT_WARNING = "ScriptWarning"
# A refusal can end in the same words, if the account is bound to a role that does not exist.
_ABSENT = re.compile(r'|(\S+ "[^"]+" )?not found')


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
_Name = Annotated[
    str,
    Field(max_length=253),
    Matches("([a-z0-9]([-.a-z0-9]*[a-z0-9])?)?", "must be an object's name: lower-case letters, digits, '-' and '.'"),
]
_Host = Annotated[
    str,
    Field(max_length=300),
    Matches(
        r"(https?://)?([a-zA-Z0-9]([-.a-zA-Z0-9]*[a-zA-Z0-9])?|\[[0-9a-fA-F:]+\])(:[0-9]{1,5})?",
        "must be a host, such as files.example.com or http://files.internal:8080, without a path or a wildcard",
    ),
]


class InstallerSpec(Model):
    url: str = Field("", description="The http:// or https:// address of the Klang script.")
    re_sync: bool = Field(False, description="Set it to download and run the script again. The operator clears it.")
    service_account_name: _Name = Field(
        "",
        description="The ServiceAccount of this namespace that the script's kubectl commands act as. "
        "Default: the operator's setting, normally kubegraft-deployer.",
    )
    sha256: _Digest = Field("", description="The script runs only if this is its SHA-256 digest.")
    secret_name: _Name = Field(
        "",
        description="A Secret of this namespace for downloads, which the ServiceAccount must be able to get. "
        "Its keys: username and password, or token; ca.crt; tls.crt and tls.key.",
    )
    credential_hosts: list[_Host] = Field(
        [],
        max_length=32,
        description="Hosts that get the Secret's login and client certificate, beside that of url. "
        "Each is host or host:port, and means https unless it starts with http://.",
    )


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

    @property
    def has_failed(self) -> bool:
        """Earlier operators marked the deletion of an absent object OutOfSync, and left only their message to tell."""
        message = self.message or (self.health.message if self.health else "")
        was_absent = self.operation == "DELETE" and _ABSENT.fullmatch(message)
        return self.status == "OutOfSync" and not was_absent


class SyncCondition(StatusPart):
    type: str = Field(description="InvalidSpecError, SyncError, DeletionError or ScriptWarning.")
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

    @property
    def is_finished(self) -> bool:
        return self.status in (SyncState.APPLIED, SyncState.FAILED)

    @property
    def readiness(self) -> Outcome:
        """From fields that every CRD keeps, and that earlier operators have filled too."""
        problems, message = self.problems, (self.health.message if self.health else "") or self.status_message
        if INVALID_SPEC in problems:
            return Stalled("InvalidSpec", problems[INVALID_SPEC])
        if self.status == SyncState.APPLIED:
            failure = problems.get(SYNC_ERROR) or self._failed_objects()
            return Stalled("ObjectsFailed", failure) if failure else Ready("Applied", message or "the script has run")
        if self.status == SyncState.FAILED or SYNC_ERROR in problems:
            return Stalled("RunFailed", problems.get(SYNC_ERROR, message))
        return Waiting("Progressing", message)

    def _failed_objects(self) -> str:
        entries, deletions = self.resources or [], self.problems.get(DELETION_ERROR, "")
        if failed := [f"{entry.kind} {entry.name}" for entry in entries if entry.has_failed]:
            return deletions or f"{listed(failed, 3)} failed; see status.sync.resources"
        # The list may have been cut short.
        return "" if any(entry.status == "OutOfSync" for entry in entries) else deletions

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


class InstallerStatus(ReadyStatus):
    current_spec_hash: str = Field(
        alias="current_spec_hash",
        description="A digest of whatever sync.url does not show of the spec being acted on; often empty. "
        "After a ';' follows the last kubegraft/reconcile-requested-at that was taken up.",
    )
    sync: Sync = Field(description="The state of the script.")
    conditions: list[Condition] = Field(default=[], description="Ready: the script has run and no object has failed.")

    blank: ClassVar[Obj] = {"current_spec_hash": "", "sync": {"status": ""}}

    @property
    def spec_hash(self) -> str:
        return self.current_spec_hash.partition(";")[0]

    def take(self, spec_hash: str, request: str) -> None:
        """Devtron's CRD has no other place for the request. Without a new one, the last stays."""
        request = request or self._request
        self.current_spec_hash = f"{spec_hash};{request}" if request else spec_hash

    def has_taken(self, request: str) -> bool:
        """Whether this value of the annotation in `crds.requests` has been taken up, and the earlier result is gone."""
        return request[:MAX_REQUEST] in ("", self._request)

    @property
    def _request(self) -> str:
        return self.current_spec_hash.partition(";")[2]

    def set_ready(self, generation: int, reason: str = "", *, superseded: bool = False) -> None:
        """Bring Ready into line with `sync`, which holds no reason: without one, that of the same message stays."""
        outcome, old = self.sync.readiness, self.ready_condition
        if superseded and isinstance(outcome, Ready):
            outcome = Waiting("Progressing", "another run has been asked for")
        if not reason and old and (old.status, old.message) == (outcome.status, outcome.message):
            reason = old.reason
        self.observed_generation = generation
        self.set_condition("Ready", outcome.status, reason or outcome.code, outcome.message, generation)

    def report(self, outcome: Outcome, generation: int, *, deleting: bool) -> None:
        """Each step saves its own result, so this records only what holds one up."""
        if not isinstance(outcome, Stalled | Retrying):
            return
        sync, kind = self.sync, INVALID_SPEC if outcome.code == "InvalidSpec" else SYNC_ERROR
        if kind != INVALID_SPEC:
            sync.remove_problem(INVALID_SPEC)
        if sync.problems.get(kind) == outcome.message:
            return
        # The result of a finished run stands, and is still there once the spec is repaired.
        if not sync.is_finished:
            sync.set_state(sync.status or SyncState.UNKNOWN, "Degraded", outcome.message)
        sync.set_problems(sync.problems | {kind: outcome.message})

    def is_news(self, outcome: Outcome, before: Self) -> bool:
        return isinstance(outcome, Stalled | Retrying) and bool(
            self.sync.problems.items() - before.sync.problems.items()
        )

    def state(self, generation: int | None) -> State:
        sync, health, ready = self.sync, self.sync.health or Health(), self.ready_condition
        if not sync.status or (ready and ready.observed_generation not in (None, generation)):
            return NOT_OBSERVED
        healthy = {"True": True, "False": False}.get(ready.status if ready else sync.readiness.status)
        if problem := min(sync.conditions, key=lambda each: each.type == SCRIPT_WARNING, default=None):
            return State(sync.status, problem.type, problem.message, healthy)
        if not health.status:  # as Devtron's operator leaves it
            return State(sync.status, sync.readiness.code, sync.readiness.message, healthy)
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
        READY,
        Column("Message", ".status.sync.health.message", priority=1),
        AGE,
    ),
)
