"""What an Installer's status says, and which step follows from it. No I/O.

Devtron's own CRD prunes `status_message`, `resources[].message` and any field that we might add. So
every message is also in `health` or `conditions`, and all state is in the fields that it keeps.
"""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

import orjson

from controller.installer.klang.host import Action
from crds.installer import InstallerSpec
from crds.urls import redacted
from kube.objects import Obj, dig, timestamp, utcnow, with_field

HISTORY_LENGTH = 10
# With the script, this must fit etcd's 1.5 MiB. It is room for about 3,000 entries.
RESOURCES_BYTES = 512 * 1024
NAMED_FAILURES = 3

INVALID_SPEC, SYNC_ERROR, DELETION_ERROR = "InvalidSpecError", "SyncError", "DeletionError"


class State(StrEnum):
    OUT_OF_SYNC = "OutOfSync"
    DOWNLOADED = "Downloaded"
    APPLIED = "Applied"
    FAILED = "Failed"
    UNKNOWN = "Unknown"


@dataclass
class Tally:
    """What a run has done so far."""

    started: str = field(default_factory=lambda: timestamp(utcnow()))
    step: str = ""
    done: int = 0
    entries: list[Obj] = field(default_factory=list)
    failures: dict[str, int] = field(default_factory=dict)
    """By condition type, as is `named`."""
    named: dict[str, list[str]] = field(default_factory=dict)
    size: int = 0

    def add(self, action: Action) -> None:
        self.done += 1
        entry = _entry(action)
        self.size += len(orjson.dumps(entry))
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
        return text + (f"; only the first {len(self.entries)} are listed" if len(self.entries) < self.done else "")

    def progress(self) -> str:
        return f"{self.step or 'running the script'}: {self.summary()}"

    def problems(self) -> dict[str, str]:
        return {
            kind: f"{_objects(count)} failed: {'; '.join(self.named[kind])}{'; ...' * (count > NAMED_FAILURES)}"
            for kind, count in self.failures.items()
        }


def state_of(status: Obj) -> str:
    return dig(status, "sync", "status") or ""


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def public_url(url: str) -> str:
    """Unchanged, unless it has a place for credentials."""
    return redacted(url) if "?" in url or "@" in url.partition("//")[2].partition("/")[0] else url


def spec_hash(spec: InstallerSpec, shown_url: str) -> str:
    """Covers what `sync.url` does not show. Empty if that is nothing, which is what upstream has left."""
    unseen = (spec.url if spec.url != shown_url else "", spec.sha256.lower(), spec.service_account_name)
    return digest("\n".join(unseen)) if any(unseen) else ""


def is_about(status: Obj, spec: InstallerSpec) -> bool:
    """Whether the status belongs to this spec, `reSync` aside."""
    url = dig(status, "sync", "url")
    return url in (spec.url, public_url(spec.url)) and status.get("current_spec_hash", "") == spec_hash(spec, url)


def beginning(spec: InstallerSpec) -> Obj:
    """A merge patch that takes up a spec. The old script, results and history stay."""
    url = public_url(spec.url)
    sync = {**headline(State.OUT_OF_SYNC, "Progressing", "downloading the script"), "url": url, "conditions": None}
    return {"spec": {"reSync": None}, "status": {"current_spec_hash": spec_hash(spec, url), "sync": sync}}


def headline(state: str, health: str, message: str) -> Obj:
    return {"status": state, "status_message": f"{state}: {message}", "health": {"status": health, "message": message}}


def downloaded(status: Obj, script: str) -> Obj:
    return _with(status, {**headline(State.DOWNLOADED, "Progressing", Tally().progress()), "data": script}, {})


def finished(status: Obj, tally: Tally, failure: str) -> Obj:
    problems, changes = tally.problems(), {"resources": tally.entries}
    if failure:
        return _with(status, changes | headline(State.FAILED, "Degraded", failure), problems | {SYNC_ERROR: failure})
    sync = status["sync"]
    history = sync.get("history") or []
    revision = {
        "id": max((entry["id"] for entry in history), default=0) + 1,
        "revision": digest(sync.get("data", "")),
        "deployStartedAt": tally.started,
        "deployedAt": timestamp(utcnow()),
        "source": {"url": public_url(sync["url"])},
    }
    changes["history"] = [*history, revision][-HISTORY_LENGTH:]
    health = "Degraded" if problems else "Healthy"
    return _with(status, changes | headline(State.APPLIED, health, tally.summary()), problems)


def refused(status: Obj, cause: str) -> Obj:
    """Failed before there was a script to run."""
    return _with(status, headline(State.FAILED, "Degraded", cause), {SYNC_ERROR: cause})


def held_up(status: Obj, kind: str, message: str) -> Obj:
    """With a problem that leaves the state as it is."""
    if problems_of(status).get(kind) == message:
        return status
    state = state_of(status) or State.UNKNOWN
    # The verdict on a finished run stands, and is still there once the spec is repaired.
    changes = {} if state in (State.APPLIED, State.FAILED) else headline(state, "Degraded", message)
    return _with(status, changes, problems_of(status) | {kind: message})


def relieved(status: Obj, kind: str) -> Obj:
    problems = problems_of(status)
    return _with(status, {}, problems) if problems.pop(kind, None) is not None else status


def problems_of(status: Obj) -> dict[str, str]:
    return {condition["type"]: condition["message"] for condition in dig(status, "sync", "conditions") or ()}


def _with(status: Obj, changes: Obj, problems: Mapping[str, str]) -> Obj:
    sync = status.get("sync") or {}
    since = {condition["type"]: condition.get("lastTransitionTime") for condition in sync.get("conditions") or ()}
    conditions = [
        {"type": kind, "message": message, "lastTransitionTime": since.get(kind) or timestamp(utcnow())}
        for kind, message in problems.items()
    ]
    return {"current_spec_hash": "", **status, "sync": with_field(sync | changes, "conditions", conditions)}


def _entry(action: Action) -> Obj:
    resource = action.resource
    entry = {
        "group": resource.group,
        "version": resource.version,
        "kind": resource.kind,
        **action.key._asdict(),
        "operation": action.operation,
        "status": "Synced" if action.succeeded else "OutOfSync",
        "message": action.message,
        "health": None if action.succeeded else {"status": "Degraded", "message": action.message},
    }
    return {name: value for name, value in entry.items() if value}


def _objects(count: int) -> str:
    return f"{count} object{'s' * (count != 1)}"
