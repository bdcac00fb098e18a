"""What each step of an Installer writes into its status. No I/O.

Devtron's own CRD prunes `status_message`, `resources[].message` and any field that we might add. So
every message is also in `health` or `conditions`, and all state is in the fields that it keeps.
"""

import hashlib
from dataclasses import dataclass, field

import orjson

from controller.installer.klang.host import ObjectOutcome
from crds.installer import (
    DELETION_ERROR,
    SCRIPT_WARNING,
    SYNC_ERROR,
    Health,
    InstallerSpec,
    InstallerStatus,
    ObjectResult,
    Revision,
    Source,
    Sync,
    SyncState,
)
from crds.requests import request_of
from crds.urls import redacted
from kube.objects import Obj, timestamp, utcnow

HISTORY_LENGTH = 10
# With the script, this must fit etcd's 1.5 MiB. It is room for about 3,000 entries.
RESOURCES_BYTES = 512 * 1024
NAMED_FAILURES = 3
NAMED_WARNINGS = 10
DOWNLOADING = "downloading the script"


@dataclass
class RunLog:
    """What a run has done so far."""

    started: str = field(default_factory=lambda: timestamp(utcnow()))
    step: str = ""
    done: int = 0
    entries: list[ObjectResult] = field(default_factory=list)
    failures: dict[str, int] = field(default_factory=dict)
    """By condition type, as is `named`."""
    named: dict[str, list[str]] = field(default_factory=dict)
    size: int = 0
    warnings: int = 0

    def warn(self, text: str) -> None:
        self.warnings += 1
        if self.warnings <= NAMED_WARNINGS:
            self.named.setdefault(SCRIPT_WARNING, []).append(text)

    def add(self, action: ObjectOutcome) -> None:
        self.done += 1
        entry = _entry(action)
        self.size += len(orjson.dumps(entry.as_stored()))
        if self.size <= RESOURCES_BYTES:
            self.entries.append(entry)
        if not action.succeeded:
            kind = DELETION_ERROR if action.operation == "DELETE" else SYNC_ERROR
            self.failures[kind] = self.failures.get(kind, 0) + 1
            if self.failures[kind] <= NAMED_FAILURES:
                self.named.setdefault(kind, []).append(str(action))

    def summary(self) -> str:
        text = f"{_objects(self.done)} done"
        if failed := sum(self.failures.values()):
            text += f", of which {failed} failed"
        if self.warnings:
            text += f", with {self.warnings} warning{'s' * (self.warnings != 1)}"
        return text + (f"; only the first {len(self.entries)} are listed" if len(self.entries) < self.done else "")

    def progress(self) -> str:
        return f"{self.step or 'running the script'}: {self.summary()}"

    def problems(self) -> dict[str, str]:
        problems = {
            kind: f"{_objects(count)} failed: {'; '.join(self.named[kind])}{'; ...' * (count > NAMED_FAILURES)}"
            for kind, count in self.failures.items()
        }
        if self.warnings:
            rest = ["the controller's log has more"] * (self.warnings > NAMED_WARNINGS)
            problems[SCRIPT_WARNING] = "\n".join(self.named[SCRIPT_WARNING] + rest)
        return problems


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def public_url(url: str) -> str:
    """Unchanged, unless it has a place for credentials."""
    return redacted(url) if "?" in url or "@" in url.partition("//")[2].partition("/")[0] else url


def spec_hash(spec: InstallerSpec, shown_url: str) -> str:
    """Covers what `sync.url` does not show. Empty if that is nothing, which is what upstream has left."""
    unseen = (spec.url if spec.url != shown_url else "", spec.sha256.lower(), spec.service_account_name)
    return digest("\n".join(unseen)) if any(unseen) else ""


def is_about(status: InstallerStatus, spec: InstallerSpec) -> bool:
    """Whether the status belongs to this spec, `reSync` aside."""
    url = status.sync.url
    return url in (spec.url, public_url(spec.url)) and status.spec_hash == spec_hash(spec, url)


def is_superseded(status: InstallerStatus, installer: Obj) -> bool:
    """Whether the Installer asks for a run that the status has not taken up."""
    if (spec := InstallerSpec.if_valid(installer.get("spec") or {})) is None:
        return True
    return spec.re_sync or not is_about(status, spec) or not status.has_taken(request_of(installer))


def begin(status: InstallerStatus, spec: InstallerSpec, request: str) -> None:
    """Take up a spec. The old script, results and history stay."""
    status.sync.url = public_url(spec.url)
    status.take(spec_hash(spec, status.sync.url), request)
    status.sync.set_state(SyncState.OUT_OF_SYNC, "Progressing", DOWNLOADING)
    status.sync.set_problems({})


def begin_when_valid(status: InstallerStatus, request: str, problem: str) -> None:
    """Take up a request at once, so that whoever made it learns of the problem. The run follows its repair."""
    status.take(status.spec_hash, request)
    status.sync.set_state(SyncState.OUT_OF_SYNC if status.sync.url else SyncState.UNKNOWN, "Degraded", problem)
    status.sync.set_problems({})


def set_progress(sync: Sync, message: str) -> None:
    if sync.health != Health(status="Progressing", message=message):
        sync.set_state(sync.status, "Progressing", message)
    sync.set_problems({})


def set_downloaded(sync: Sync, script: str) -> None:
    sync.data = script
    sync.set_state(SyncState.DOWNLOADED, "Progressing", RunLog().progress())
    sync.set_problems({})


def set_refused(sync: Sync, cause: str) -> None:
    """Failed before there was a script to run."""
    sync.set_state(SyncState.FAILED, "Degraded", cause)
    sync.set_problems({SYNC_ERROR: cause})


def set_finished(sync: Sync, run: RunLog, failure: str) -> None:
    sync.resources = run.entries
    if failure:
        sync.set_state(SyncState.FAILED, "Degraded", failure)
        sync.set_problems(run.problems() | {SYNC_ERROR: failure})
        return
    revision = Revision(
        id=max((entry.id for entry in sync.history), default=0) + 1,
        revision=digest(sync.data),
        deploy_started_at=run.started,
        deployed_at=timestamp(utcnow()),
        source=Source(url=public_url(sync.url)),
    )
    sync.history = [*sync.history, revision][-HISTORY_LENGTH:]
    sync.set_state(SyncState.APPLIED, "Degraded" if run.failures else "Healthy", run.summary())
    sync.set_problems(run.problems())


def _entry(action: ObjectOutcome) -> ObjectResult:
    return ObjectResult(
        group=action.resource.group,
        version=action.resource.version,
        kind=action.resource.kind,
        namespace=action.key.namespace,
        name=action.key.name,
        operation=action.operation,
        status="Synced" if action.succeeded else "OutOfSync",
        message=action.message,
        health=None if action.succeeded else Health(status="Degraded", message=action.message),
    )


def _objects(count: int) -> str:
    return f"{count} object{'s' * (count != 1)}"
