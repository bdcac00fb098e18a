"""The life of an ArmadaChart: whose rights it has, what it wants, and its end."""

from collections.abc import Hashable, Iterable
from functools import partial

from controller.armada.actions import Actions
from controller.armada.digests import digest
from controller.armada.helm.commands import Binary
from controller.armada.helm.storage import ReleaseStore, Revision
from controller.armada.helm.values import gather
from controller.armada.machine import StateMachine
from controller.armada.progress import Action, Progress
from controller.armada.runner import ChartRequest, Runner
from controller.armada.settings import ArmadaSettings
from controller.armada.source.cache import SourceCache
from controller.armada.source.fetch import Fetched, fetch
from controller.armada.wait.dependencies import dependencies_of
from controller.runtime.deployer import Deployers, DeployerSettings
from controller.runtime.downloads import Downloader, DownloadSettings
from controller.runtime.failures import Failure
from controller.runtime.reconciler import GONE, Reconciler
from controller.runtime.runtime import Runtime
from controller.runtime.tasks import Limit, Task
from crds.armada import CHART, MAX_RELEASE_NAME, ChartData, ChartStatus, ValuesReference
from crds.outcome import Outcome, Retrying, Stalled, Waiting
from kube.client import Client
from kube.errors import Forbidden
from kube.objects import Key, Obj, Reason, dig
from kube.resources import CONFIG_MAPS, SECRETS

DOWNLOADS = Limit("chart-download", 64)


class ChartReconciler(Reconciler[ChartData, ChartStatus]):
    definition = CHART
    finalizer = "finalizers.armada.airshipit.org"
    workers = 4
    longest_retry = 60

    def __init__(
        self, runtime: Runtime, settings: ArmadaSettings, deployer: DeployerSettings, downloads: DownloadSettings
    ) -> None:
        super().__init__(runtime)
        self._interval, self._binary = settings.armada_interval.total_seconds(), Binary(settings)
        self._deployers, self._downloader = Deployers(runtime, deployer), Downloader(downloads)
        self._references = {resource: runtime.references(resource) for resource in (CONFIG_MAPS, SECRETS)}
        self._helms = Limit("helm", runtime.tasks.memory.capacity // (32 << 20))
        self._progress: dict[Key, Progress] = {}
        self.resources.on_change(self._wake_dependents)
        runtime.on_stop(self._stop)

    def index(self, obj: Obj) -> Iterable[Hashable]:
        return dependencies_of(obj)

    def invalid(self, request: ChartRequest, problem: str) -> Outcome:
        # An earlier generation may have installed something, and the armada CLI strips the finalizer.
        request.set_finalizer(self.finalizer, present=True)
        self._progress_of(request).suspend()
        return Stalled("InitFailed", problem)

    def reconcile(self, request: ChartRequest) -> Outcome:
        request.status.begin_generation(request.generation)
        data, progress = request.spec, self._progress_of(request)
        if data.suspend:
            progress.suspend()
            return Waiting("Suspended", "data.suspend is set, so the release is left alone")
        client = self._deployers.client_for(self.reader(request), data.service_account_name or "")
        if isinstance(client, Reason):
            progress.suspend()
            return Stalled(*client)
        try:
            return self._converge(request, progress, client)
        except Failure as failure:
            progress.suspend()
            return Stalled(failure.code, failure.message, recheck=self.longest_retry)

    def finalize(self, request: ChartRequest) -> Outcome:
        # Read leniently: a resource whose data is invalid must be deletable too.
        data, progress = request.obj.get("data"), self._progress_of(request)
        request.status.begin_generation(request.generation)
        progress.suspend()
        progress.set_goal((request.uid, "deleted"))
        runner = self._runner(request, progress)
        if underway := runner.collect():
            return underway
        if dig(data, "suspend") or len(request.key.name) > MAX_RELEASE_NAME:
            return GONE
        # With our own rights, since the account may be gone; this reads metadata only.
        if not (history := ReleaseStore(self.client, request.key).history()):
            return GONE
        request.status.helm_status = history[-1].status
        self._follow_release(request, history[-1])
        client = self._deployers.client_for(self.reader(request), dig(data, "service_account_name") or "")
        if isinstance(client, Reason):
            cure = "To keep the release instead, set data.suspend"
            return Stalled(client.code, f"cannot uninstall the release: {client.message}. {cure}")
        actions = Actions(self._binary, self.runtime.term, client, request.key, ChartData(), self._own_values(data))
        return runner.start(Action.UNINSTALL, "uninstalling", partial(actions.uninstall, "UninstallFailed"))

    def forget(self, key: Key) -> Outcome:
        if progress := self._progress.get(key):
            progress.suspend()
            progress.set_goal(None)
            # Until its helm has ended, a namesake must not take the pending revision for dead.
            if not progress.running or progress.running.task.done:
                del self._progress[key]
        return GONE

    def _converge(self, request: ChartRequest, progress: Progress, client: Client) -> Outcome:
        data, key = request.spec, request.key
        try:
            values = gather(data, partial(self._values_holder, request, client))
        except Forbidden as error:
            return Retrying("InitFailed", f"data.values_from: {error}")
        values_digest = digest(values)
        progress.set_goal((request.uid, request.generation, values_digest))
        runner = self._runner(request, progress)
        underway = runner.collect()  # before reading, so that what is read is no older than the action's end
        try:
            progress.release = release = ReleaseStore(client, key).read(progress.release)
        except Forbidden as error:
            return Retrying("GetLastReleaseFailed", str(error))
        request.status.helm_status = release.status if release else "Unknown"
        self._follow_release(request, release.newest if release else None)
        source = self._source(request, progress)
        if underway:
            return underway
        return StateMachine(
            request=request,
            progress=progress,
            source=source,
            runner=runner,
            actions=Actions(self._binary, self.runtime.term, client, key, data, values),
            values_digest=values_digest,
            start_fetch=partial(self._fetch, request, client),
            find_chart=self.resources.get,
            operator=self.client,
            interval=self._interval,
        ).step()

    def _progress_of(self, request: ChartRequest) -> Progress:
        return self._progress.setdefault(request.key, Progress())

    def _runner(self, request: ChartRequest, progress: Progress) -> Runner:
        return Runner(request, progress, self.runtime.tasks, self._helms, self.waker(request.key))

    def _source(self, request: ChartRequest, progress: Progress) -> SourceCache:
        """A new generation, or new credentials, get a fresh look at the source."""
        credentials = None
        if name := request.spec.source.secret_name:
            secrets, secret = self._references[SECRETS], Key(request.key.namespace, name)
            secrets.follow(self.reader(request), secret)
            credentials = secrets.versions.get(secret)
        return progress.source_for((request.uid, request.generation, credentials), self._interval)

    def _fetch(self, request: ChartRequest, client: Client) -> Task[Fetched]:
        key = request.key
        work = partial(
            fetch, self._downloader, request.spec.source, lambda name: client.find(SECRETS, Key(key.namespace, name))
        )
        return self.runtime.tasks.start(DOWNLOADS, lambda context: work(context.cancelled), self.waker(key))

    def _values_holder(self, request: ChartRequest, client: Client, reference: ValuesReference) -> Obj | None:
        resource = SECRETS if reference.kind == "Secret" else CONFIG_MAPS
        key = Key(request.key.namespace, reference.name)
        self._references[resource].follow(self.reader(request), key)
        return client.find(resource, key)

    def _follow_release(self, request: ChartRequest, newest: Revision | None) -> None:
        """Whatever anyone does to a release changes its newest Secret or makes the next."""
        secrets, storage = self._references[SECRETS], ReleaseStore(self.client, request.key)
        number = newest.number if newest else 0
        for each in (number, number + 1):
            secrets.follow(self.reader(request), storage.secret(each))
        # A change between our read and now woke nobody.
        seen = secrets.versions.get(storage.secret(number)), secrets.versions.get(storage.secret(number + 1))
        if secrets.versions.synced.is_set() and seen != (newest.resource_version if newest else None, None):
            self.loop.queue.add_after(request.key, 2)

    @staticmethod
    def _own_values(data: object) -> Obj:
        values = dig(data, "values")
        return values if isinstance(values, dict) else {}

    def _wake_dependents(self, key: Key, _before: Obj | None, _after: Obj | None) -> None:
        for dependent in self.resources.lookup(key):
            if Key.of(dependent) != key:
                self.loop.queue.add(Key.of(dependent))

    def _stop(self) -> None:
        for progress in list(self._progress.values()):
            progress.suspend()
