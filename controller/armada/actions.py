"""What can be done to a release. Each action runs as a task, and may be cut off at any point."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import IO

from controller.armada.backoff import ActionFailed
from controller.armada.helm import preupgrade, record, reinstall
from controller.armada.helm.apis import replacements_for
from controller.armada.helm.commands import DEPLOY_FAILED, Binary, Helm, Package
from controller.armada.helm.crds import apply_crds
from controller.armada.helm.errors import HelmError, message_for
from controller.armada.helm.estimate import estimate
from controller.armada.helm.process import Workspace
from controller.armada.helm.record import Contents
from controller.armada.helm.storage import CHART, ROLLBACK, UNINSTALL, VALUES, History, Release, ReleaseStore, Revision
from controller.armada.helm.values import Values
from controller.armada.source.archive import has_crds_for, write_without_templates
from controller.armada.state import Desired
from controller.armada.wait.readiness import enumerated
from controller.runtime.context import Context
from controller.runtime.failures import Failure
from controller.runtime.memory import OutOfMemory
from controller.runtime.parsing import parse
from controller.runtime.term import Term
from crds.armada.spec import ChartData
from kube.client import Client
from kube.discovery import Discovery
from kube.errors import Forbidden, KubeError
from kube.objects import Key


@dataclass
class _Try:
    """One go at an action."""

    helm: Helm
    context: Context
    operation: str
    """As the names of hooks have it: install, upgrade, rollback, test or delete."""
    has_deleted: bool = False
    will_be_undone: bool = False

    def note_deletion(self) -> None:
        self.has_deleted = True


@dataclass(frozen=True)
class Actions:
    """Each returns a sentence for the Event of its success, and raises ActionFailed otherwise."""

    binary: Binary
    term: Term
    client: Client
    key: Key
    data: ChartData
    values: Values
    least_memory: int = 0
    """What an earlier action on this release turned out to need."""

    @property
    def storage(self) -> ReleaseStore:
        return ReleaseStore(self.client, self.key)

    def deploy(self, archive: IO[bytes], desired: Desired, release: Release | None, context: Context) -> str:
        assert desired.chart
        pre, has_objects = self.data.upgrade.pre, release is not None and release.status != "uninstalled"
        upgrading = release is not None and release.is_installed and not pre.cleanup
        memory = estimate(release, desired.chart, self.values.size)
        with archive, self._trying("upgrade" if upgrading else "install", context, memory, release) as attempt:
            package = Package(attempt.helm.folder / "chart.tgz", parse(context, self.values.size, self.values.for_helm))
            with package.chart.open("wb") as copy:
                archive.seek(0)
                shutil.copyfileobj(archive, copy)
            if has_objects:
                self._prepare(attempt, archive, package)
            history = release.history if release and not (has_objects and pre.cleanup) else ()
            number = history[-1].number + 1 if history else 1
            if upgrading:
                self._upgrade(attempt, package, desired, number)
                return f"upgraded to {desired.chart.title} as revision {number}"
            if desired.chart.has_crds and not self.data.skip_crds:
                self._apply_crds(attempt, archive, package, DEPLOY_FAILED, update=False)
            left = self._install(attempt, package, desired, number, history)
        remark = f"; only a failed install had {enumerated(left)}, which you may delete" if left else ""
        return f"installed {desired.chart.title} as revision {number}{remark}"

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
            self._uninstall(attempt, code)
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
        return parse(context, self.values.size, message_for, cause, self.values, names)

    # The parts of those

    def _prepare(self, attempt: _Try, archive: IO[bytes], package: Package) -> None:
        """The steps of `upgrade.pre`, the harmless ones first."""
        pre, install = self.data.upgrade.pre, attempt.operation == "install"
        if not (pre.delete or pre.update_crd or pre.cleanup):
            return
        try:
            # Nothing is destroyed for the sake of a chart that does not even render.
            attempt.helm.dry_run(package, install=install)
        except HelmError as error:
            brings_crds = pre.update_crd or (install and not self.data.skip_crds)
            if not (brings_crds and error.unserved_kinds and has_crds_for(archive, error.unserved_kinds)):
                raise
        if pre.update_crd:
            self._apply_crds(attempt, archive, package, "CRDUpdateFailed", update=True)
        namespace = self.data.namespace or self.key.namespace
        preupgrade.delete(self.client, namespace, pre.delete, attempt.context.cancelled, attempt.note_deletion)
        if pre.cleanup:
            attempt.note_deletion()
            self._uninstall(attempt, "DeleteHelmStatusFailed")

    def _apply_crds(self, attempt: _Try, archive: IO[bytes], package: Package, code: str, *, update: bool) -> None:
        write_without_templates(archive, bare := package.chart.with_name("crds.tgz"))
        version = self.client.request("GET", "/version")["gitVersion"]
        rendered = attempt.helm.crds(package._replace(chart=bare), version, code)
        apply_crds(self.client, attempt.context, self.key.namespace, rendered, code, update=update)

    def _upgrade(self, attempt: _Try, package: Package, desired: Desired, number: int) -> None:
        try:
            attempt.helm.deploy(package, desired.labels(number), install=False)
        except HelmError:
            # Only an upgrade that failed by itself gets here; one that was interrupted is simply tried again.
            for revision in self.storage.history() if self.data.upgrade.rollback_on_failure else ():
                if revision.number == number and revision.ours and revision.status == "failed":
                    self.storage.note(revision, {ROLLBACK: f"{number}.{desired.occasion}"})
                    attempt.will_be_undone = True
            raise

    def _install(self, attempt: _Try, package: Package, desired: Desired, number: int, history: History) -> list[str]:
        """Gives the objects that only an earlier, failed install had."""
        labels = desired.labels(number)
        # `helm install` has no limit of its own on the history.
        for revision in history[: 1 - self.binary.history]:
            self.storage.remove(revision)
        failed = {
            (each.labels.get(CHART), each.labels.get(VALUES)): each
            for each in history[1 - self.binary.history :]
            if not each.came_through
        }
        failed.pop((labels[CHART], labels[VALUES]), None)
        try:
            attempt.helm.deploy(package, labels, install=True)
        except HelmError:
            with suppress(KubeError):  # what has not caught up may be why it failed
                self._catch_up(attempt.context, list(failed.values()), number)
            raise
        return self._catch_up(attempt.context, list(failed.values()), number)

    def _catch_up(self, context: Context, failed: History, number: int) -> list[str]:
        if not failed:
            return []
        current = self.storage.read(context, number, record.manifest_of)
        manifests = (self.storage.read(context, each.number, record.manifest_of) for each in failed)
        return reinstall.catch_up(self.client, context, self.key, manifests, current)

    def _uninstall(self, attempt: _Try, code: str) -> None:
        try:
            if not (history := self.storage.history()):
                return
            newest, context = history[-1], attempt.context
            contents = self.storage.read(context, newest.number, record.contents_of)
            # Helm deletes nothing at all if one kind is gone.
            replacements = replacements_for(Discovery(self.client), (*contents.objects, *contents.hooks))
            data = (
                self.storage.read(context, newest.number, record.with_apis_replaced, replacements)
                if replacements
                else ""
            )
            # So that an uninstall that is cut off is known to be ours, and need not be waited for.
            self.storage.note(newest, {UNINSTALL: str(newest.number)}, data)
        except KubeError as error:
            raise Failure(code, str(error)) from None
        attempt.helm.uninstall(code)

    @contextmanager
    def _trying(self, operation: str, context: Context, memory: int, release: Release | None) -> Iterator[_Try]:
        # Claimed once for all steps, so that no wait for memory comes between a delete and the upgrade.
        with (
            context.memory.reserving(max(memory, self.least_memory)),
            Workspace(self.client, self.term, context) as space,
        ):
            attempt = _Try(Helm(self.binary, space, self.key, self.data), context, operation)
            try:
                yield attempt
            except (HelmError, Failure) as error:
                raise self._judged(error, attempt, release) from None

    def _judged(self, error: HelmError | Failure, attempt: _Try, before: Release | None) -> ActionFailed:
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
