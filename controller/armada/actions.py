"""What can be done to a release. Each action runs as a task, and may be cut off at any point."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import IO

from controller.armada.attempt import Attempt
from controller.armada.backoff import ActionFailed
from controller.armada.deploying import Deploy, catch_up
from controller.armada.helm import record
from controller.armada.helm.commands import DEPLOY_FAILED, Binary, Helm, Package
from controller.armada.helm.errors import HelmError, message_for
from controller.armada.helm.estimate import estimate
from controller.armada.helm.process import Workspace
from controller.armada.helm.record import Contents
from controller.armada.helm.storage import (
    CATCH_UP,
    Release,
    ReleaseStore,
    Revision,
)
from controller.armada.helm.values import Values, ValuesHandle
from controller.armada.state import Desired
from controller.armada.wait.readiness import enumerated
from controller.runtime import parsing
from controller.runtime.context import Context
from controller.runtime.failures import Failure
from controller.runtime.memory import OutOfMemory
from controller.runtime.term import Term
from crds.armada.spec import ChartData
from kube.client import Client
from kube.errors import Forbidden, KubeError
from kube.objects import Key


@dataclass(frozen=True)
class Actions:
    """Each returns a sentence for the Event of its success, and raises ActionFailed otherwise."""

    binary: Binary
    term: Term
    client: Client
    key: Key
    data: ChartData
    values: ValuesHandle
    least_memory: int = 0
    """What an earlier action on this release turned out to need."""

    @property
    def storage(self) -> ReleaseStore:
        return ReleaseStore(self.client, self.key)

    def deploy(self, archive: IO[bytes], desired: Desired, release: Release | None, context: Context) -> str:
        assert desired.chart
        with (
            archive,
            self._trying("install", context, estimate(release, desired.chart, self.values.size), release) as attempt,
        ):
            package = Package(attempt.helm.folder / "chart.tgz", self.values.apply(context, Values.for_helm))
            with package.chart.open("wb") as copy:
                archive.seek(0)
                shutil.copyfileobj(archive, copy)
            return Deploy(attempt, self.data, archive, package, desired, release).run()

    def catch_up(self, release: Release, context: Context) -> str:
        try:
            with context.memory.reserving(2 * parsing.estimate(release.contents.size)):
                left = catch_up(self.client, context, self.key, release.history)
            self.storage.note(release.newest, {CATCH_UP: "done"})
        except KubeError as error:  # it may quote values
            cause = self.explain(context, str(error), release.contents)
            raise Failure(DEPLOY_FAILED, f"cannot update what a failed install has left: {cause}") from None
        remark = f"; only that had {enumerated(left)}, which you may delete" if left else ""
        return f"updated what a failed install had left{remark}"

    def roll_back(self, release: Release, revision: int, context: Context) -> str:
        with self._trying("rollback", context, estimate(release), release) as attempt:
            attempt.helm.rollback(revision)
        return f"rolled back to revision {revision}"

    def test(self, release: Release, context: Context) -> str:
        with self._trying("test", context, estimate(release), release) as attempt:
            attempt.helm.test()
        return "the chart's tests passed"

    def uninstall(self, code: str, release: Release, context: Context) -> str:
        with self._trying("delete", context, estimate(release), release) as attempt:
            attempt.uninstall(code)
        return "uninstalled the release"

    def unlock(self, revision: Revision, cause: str, context: Context) -> str:
        try:
            data = self.storage.read(context, revision.number, record.as_failed, f"Unlocked by kubegraft: {cause}")
            self.storage.note(revision, {"status": "failed"}, data)
        except Forbidden as error:
            raise Failure("UpdateHelmStatusFailed", f"{cause}, and cannot be unlocked: {error}") from None
        return cause

    def explain(self, context: Context, cause: str, contents: Contents | None) -> str:
        """Helm's words, fit for status."""
        names = {*self.key, *(each.name for each in ((*contents.objects, *contents.hooks) if contents else ()))}
        return self.values.apply(context, message_for, cause, names)

    @contextmanager
    def _trying(self, operation: str, context: Context, memory: int, release: Release | None) -> Iterator[Attempt]:
        # Claimed once for all steps, so that no wait for memory comes between a delete and the upgrade.
        with (
            context.memory.reserving(max(memory, self.least_memory)),
            Workspace(self.client, self.term, context) as space,
        ):
            attempt = Attempt(Helm(self.binary, space, self.key, self.data), self.client, self.key, context, operation)
            try:
                yield attempt
            except (HelmError, Failure) as error:
                raise self._judged(error, attempt, release) from None

    def _judged(self, error: HelmError | Failure, attempt: Attempt, before: Release | None) -> ActionFailed:
        contents, ran_hooks = before.contents if before else None, False
        with suppress(KubeError, Failure):  # then it goes for an interrupted try
            history = self.storage.history()
            if history and not (before and history[-1] == before.newest):
                contents = self.storage.read(attempt.context, history[-1].number, record.contents_of)
                ran_hooks = any(event.endswith(attempt.operation) for event in contents.events_run)
        if isinstance(error, HelmError):
            message, lasting = self.explain(attempt.context, error.cause, contents), error.is_lasting
        else:
            message, lasting = error.message, isinstance(error, OutOfMemory) and error.even_alone
        # Tests are meant to be run again, and an upgrade that is rolled back has a rule of its own.
        counts = attempt.operation != "test" and not attempt.will_be_undone
        return ActionFailed(
            error.code,
            message,
            lasting=counts and lasting,
            disruptive=counts and (attempt.has_deleted or ran_hooks),
            install=attempt.operation == "install",
        )
