"""Helm's release Secrets: the one record of what is installed, and of who is at work on it.

Our own notes are labels on those Secrets. Helm copies labels to later revisions, whoever makes
them, so a note counts only on the revision whose number it carries.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Concatenate, ParamSpec, TypeVar

from controller.armada.helm.record import Contents, Record
from controller.runtime.context import Context
from controller.runtime.parsing import parse
from kube.client import Client, Selection
from kube.objects import Key, Obj, created_at, dig, labels_of, version_of
from kube.resources import SECRETS

P = ParamSpec("P")
T = TypeVar("T")

REVISION = "kubegraft.armada.airshipit.org/revision"
CHART = "kubegraft.armada.airshipit.org/chart"
VALUES = "kubegraft.armada.airshipit.org/values"
SOURCE = "kubegraft.armada.airshipit.org/source"
UNINSTALL = "kubegraft.armada.airshipit.org/uninstall"
INSTALL = "kubegraft.armada.airshipit.org/install"
"""The first revision after an uninstall that kept the history. It is meant to be inherited, as is the next."""
CATCH_UP = "kubegraft.armada.airshipit.org/catch-up"
"""`due` from an install that follows a failed one, until what that has left is brought up to date."""
ROLLBACK = "kubegraft.armada.airshipit.org/rollback"
"""On a failed upgrade that is to be undone: its revision, a dot, and the generation and request that asked for it."""


@dataclass(frozen=True)
class Revision:
    """What a Secret's metadata says."""

    number: int
    status: str
    labels: Mapping[str, str]
    touched: float
    """When Helm last wrote it, in Unix seconds."""
    resource_version: str = ""
    created: float = 0
    """By the API server's clock."""

    @property
    def ours(self) -> bool:
        return self.labels.get(REVISION) == str(self.number)

    @property
    def came_through(self) -> bool:
        """Whether it is, or once was, the deployed one."""
        return self.status != "failed" and not self.status.startswith("pending-")


History = Sequence[Revision]
"""Oldest first."""


def since_install(history: History) -> History:
    """Without the revisions of what was uninstalled before, which an install makes look superseded."""
    first = history[-1].labels.get(INSTALL, "")
    return [revision for revision in history if not first.isdigit() or revision.number >= int(first)] or history


@dataclass(frozen=True)
class Release:
    history: History
    """Never empty."""
    contents: Contents
    """Of the newest revision."""

    @property
    def newest(self) -> Revision:
        return self.history[-1]

    @property
    def status(self) -> str:
        return self.contents.status

    @property
    def is_installed(self) -> bool:
        """Whether what comes next is an upgrade."""
        return self.status != "uninstalled" and any(revision.came_through for revision in since_install(self.history))


def failed_installs(history: History) -> History:
    """The latest for each chart and values, of those before the first success."""
    failed = takewhile(lambda revision: not revision.came_through, since_install(history))
    return list({(each.labels.get(CHART), each.labels.get(VALUES)): each for each in failed}.values())


class ReleaseStore:
    def __init__(self, client: Client, release: Key) -> None:
        self._client, self._release = client, release

    def secret(self, number: int) -> Key:
        return Key(self._release.namespace, f"sh.helm.release.v1.{self._release.name}.v{number}")

    def history(self) -> History:
        labels = f"owner=helm,name={self._release.name}"
        pages = self._client.pages(Selection(SECRETS, self._release.namespace, labels, metadata_only=True))
        found = (self._revision(secret) for page in pages for secret in page["items"])
        return tuple(sorted(filter(None, found), key=lambda revision: revision.number))

    def read(
        self,
        context: Context,
        number: int,
        function: Callable[Concatenate[Record, P], T],
        /,
        *args: P.args,
        **kw: P.kwargs,
    ) -> T:
        """Apply one of `record`'s functions to a revision."""
        secret = self._client.get(SECRETS, self.secret(number))
        record = Record(secret["metadata"]["name"], dig(secret, "data", "release") or "")
        return parse(context, record.size, function, record, *args, **kw)

    def note(self, revision: Revision, labels: Mapping[str, str], data: str = "") -> None:
        """Label a revision, and perhaps replace its record. Raises Conflict if it has changed since it was seen."""
        secret = self._client.get(SECRETS, self.secret(revision.number))
        secret["metadata"]["resourceVersion"] = revision.resource_version
        secret["metadata"]["labels"].update(labels)
        if data:
            secret["data"]["release"] = data
        self._client.replace(SECRETS, secret)

    def remove(self, revision: Revision) -> None:
        self._client.delete(SECRETS, self.secret(revision.number))

    def _revision(self, secret: Obj) -> Revision | None:
        labels, created = labels_of(secret), created_at(secret).timestamp()
        if not labels.get("version", "").isdigit() or Key.of(secret) != self.secret(int(labels["version"])):
            return None
        stamps = [int(stamp) for name in ("createdAt", "modifiedAt") if (stamp := labels.get(name, "")).isdigit()]
        touched = max(stamps, default=created)
        return Revision(int(labels["version"]), labels.get("status", ""), labels, touched, version_of(secret), created)
