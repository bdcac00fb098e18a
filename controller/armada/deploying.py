"""The steps of an install or an upgrade, in order."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import IO

from controller.armada.attempt import Attempt
from controller.armada.helm import preupgrade, record, reinstall
from controller.armada.helm.commands import DEPLOY_FAILED, Package
from controller.armada.helm.crds import apply_crds
from controller.armada.helm.errors import HelmError
from controller.armada.helm.storage import CATCH_UP, INSTALL, ROLLBACK, History, Release, ReleaseStore, failed_installs
from controller.armada.source.archive import has_crds_for, write_without_templates
from controller.armada.state import Desired, last_good
from controller.runtime.context import Context
from controller.runtime.failures import Failure
from crds.armada.spec import ChartData
from kube.client import Client
from kube.errors import KubeError
from kube.objects import Key


@dataclass(frozen=True)
class Deploy:
    attempt: Attempt
    data: ChartData
    archive: IO[bytes]
    package: Package
    desired: Desired
    release: Release | None

    def run(self) -> str:
        assert self.desired.chart
        release, cleanup = self.release, self.data.upgrade.pre.cleanup
        has_objects = release is not None and release.status != "uninstalled"
        upgrading = release is not None and release.is_installed and not cleanup
        if not upgrading and self.desired.chart.has_crds and not self.data.skip_crds:
            self._apply_crds(DEPLOY_FAILED, update=False)
        if has_objects and not upgrading and not cleanup:  # a failed install has left them
            upgrading = self._install_would_lose_data()
        self.attempt.operation = "upgrade" if upgrading else "install"
        if has_objects:
            self._prepare(install=not upgrading)
        history = release.history if release and not (has_objects and cleanup) else ()
        number = history[-1].number + 1 if history else 1
        if upgrading:
            self._upgrade(number)
        else:
            self._install(number, history)
        return f"{'upgraded to' if upgrading else 'installed'} {self.desired.chart.title} as revision {number}"

    def _install_would_lose_data(self) -> bool:
        attempt = self.attempt
        render = partial(attempt.helm.render_install, self.package)
        try:
            return reinstall.would_lose_data(attempt.client, attempt.context, attempt.key.namespace, render)
        except KubeError as error:
            raise Failure(DEPLOY_FAILED, f"cannot see what the failed install has left: {error}") from None

    def _prepare(self, *, install: bool) -> None:
        """The steps of `upgrade.pre`, the harmless ones first."""
        pre, attempt = self.data.upgrade.pre, self.attempt
        if not (pre.delete or pre.update_crd or pre.cleanup):
            return
        try:
            # Nothing is destroyed for the sake of a chart that does not even render.
            attempt.helm.dry_run(self.package, install=install)
        except HelmError as error:
            if not (pre.update_crd and error.unserved_kinds and has_crds_for(self.archive, error.unserved_kinds)):
                raise
        if pre.update_crd:
            self._apply_crds("CRDUpdateFailed", update=True)
        namespace = self.data.namespace or attempt.key.namespace
        preupgrade.delete(attempt.client, namespace, pre.delete, attempt.context.cancelled, attempt.note_deletion)
        if pre.cleanup:
            attempt.note_deletion()
            attempt.uninstall("DeleteHelmStatusFailed")

    def _apply_crds(self, code: str, *, update: bool) -> None:
        attempt, bare = self.attempt, self.package.chart.with_name("crds.tgz")
        write_without_templates(self.archive, bare)
        version = attempt.client.request("GET", "/version")["gitVersion"]
        rendered = attempt.helm.crds(self.package._replace(chart=bare), version, code)
        apply_crds(attempt.client, attempt.context, attempt.key.namespace, rendered, code, update=update)

    def _upgrade(self, number: int) -> None:
        attempt = self.attempt
        try:
            attempt.helm.deploy(self.package, self.desired.labels(number), install=False)
        except HelmError:
            # Only an upgrade that failed by itself gets here; one that was interrupted is simply tried again.
            if self.data.upgrade.rollback_on_failure and self.release and last_good(self.release):
                for revision in attempt.storage.history():
                    if revision.number == number and revision.ours and revision.status == "failed":
                        attempt.storage.note(revision, {ROLLBACK: f"{number}.{self.desired.occasion}"})
                        attempt.will_be_undone = True
            raise

    def _install(self, number: int, history: History) -> None:
        attempt, labels = self.attempt, self.desired.labels(number)
        if history and history[-1].status == "uninstalled":
            labels[INSTALL] = str(number)
        elif history:
            labels |= {CATCH_UP: "due", INSTALL: history[-1].labels.get(INSTALL, "1")}
        # `helm install` has no limit of its own on the history.
        for revision in history[: 1 - attempt.helm.history_limit]:
            attempt.storage.remove(revision)
        try:
            attempt.helm.deploy(self.package, labels, install=True)
        except HelmError:
            with suppress(KubeError):  # what is out of date may be why it has failed
                if CATCH_UP in labels and (now := attempt.storage.history()) and now[-1].number == number:
                    catch_up(attempt.client, attempt.context, attempt.key, now)
            raise


def catch_up(client: Client, context: Context, key: Key, history: History) -> list[str]:
    """Bring what failed installs have left into line with the newest revision. Gives the objects that only they had."""
    storage, failed = ReleaseStore(client, key), [each for each in failed_installs(history) if each is not history[-1]]
    if not failed:
        return []
    current = storage.read(context, history[-1].number, record.manifest_of)
    manifests = (storage.read(context, each.number, record.manifest_of) for each in failed)
    return reinstall.catch_up(client, context, key, manifests, current)
