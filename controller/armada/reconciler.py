"""The life of an ArmadaChart: whose rights it has, what it wants, and its end."""

from collections.abc import Callable, Hashable, Iterable
from functools import partial

from controller.armada.actions import Actions
from controller.armada.background import Background, Pending
from controller.armada.deletion import Deletion
from controller.armada.helm import estimate
from controller.armada.helm.commands import Binary
from controller.armada.helm.values import Values, ValuesHandle, gather
from controller.armada.machine import StateMachine
from controller.armada.observer import ReleaseObserver
from controller.armada.ownership import inherit
from controller.armada.progress import Progress
from controller.armada.runner import ChartRequest, Runner
from controller.armada.settings import ArmadaSettings
from controller.armada.source.cache import SourceCache
from controller.armada.source.fetch import Fetched, fetch
from controller.armada.wait.dependencies import dependencies_of
from controller.runtime.deployer import Deployers, DeployerSettings
from controller.runtime.downloads import Downloader, DownloadSettings
from controller.runtime.failures import Failure
from controller.runtime.memory import WAITING
from controller.runtime.parsing import SMALL
from controller.runtime.reconciler import GONE, Reconciler
from controller.runtime.runtime import Runtime
from controller.runtime.tasks import Limit, Task
from crds.armada import CHART
from crds.armada.spec import ChartData, ValuesReference
from crds.armada.status import ChartStatus
from crds.outcome import Outcome, Ready, Retrying, Stalled, Waiting
from crds.requests import request_of
from kube.client import Client
from kube.errors import Forbidden
from kube.objects import Key, Obj, Reason, is_deleting
from kube.resources import CONFIG_MAPS, SECRETS, Resource

DOWNLOADS = Limit("chart-download", 64)
API_RETRY_SECONDS = 5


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
        self._helms = Limit("helm", runtime.tasks.memory.capacity // estimate.LEAST)
        self._progress: dict[Key, Progress] = {}
        self.resources.on_change(self._wake_dependents)
        runtime.on_stop(self._stop)

    def index(self, obj: Obj) -> Iterable[Hashable]:
        return dependencies_of(obj)

    def invalid(self, request: ChartRequest, problem: str) -> Outcome:
        # An earlier generation may have installed something, and the armada CLI strips the finalizer.
        request.set_finalizer(self.finalizer, present=True)
        self._begin(request).suspend()
        return Stalled("InitFailed", problem)

    def reconcile(self, request: ChartRequest) -> Outcome:
        data, progress = request.spec, self._begin(request)
        if data.suspend:
            progress.suspend()
            return Waiting("Suspended", "data.suspend is set, so the release is left alone")
        client = self._deployers.client_for(self.reader(request), data.service_account_name or "")
        if isinstance(client, Reason):
            progress.suspend()
            return Stalled(*client)
        try:
            return self._converge(request, progress, client)
        except Pending as pending:
            return _meanwhile(request, str(pending))
        except Failure as failure:
            return self._failed(progress, failure)

    def finalize(self, request: ChartRequest) -> Outcome:
        progress = self._begin(request)
        progress.suspend()
        progress.set_goal((request.uid, "deleted"))
        runner = self._runner(request, progress)
        deletion = Deletion(
            request=request,
            runner=runner,
            observer=self._observer(request, progress),
            deployers=self._deployers,
            operator=self.client,
            actions_as=partial(self._actions, request, progress),
        )
        try:
            return runner.collect() or deletion.step()
        except Pending as pending:
            return _meanwhile(request, str(pending))
        except Failure as failure:
            return self._failed(progress, failure)

    def forget(self, key: Key) -> Outcome:
        if progress := self._progress.get(key):
            progress.suspend()
            progress.set_goal(None)
            progress.background.close()
            # Until its helm has ended, a namesake must not take the pending revision for dead.
            if not progress.running or progress.running.task.done:
                del self._progress[key]
        return GONE

    def _begin(self, request: ChartRequest) -> Progress:
        """What every pass does first."""
        if (progress := self._progress.get(request.key)) is None:
            progress = self._progress[request.key] = Progress(Background(self.runtime.tasks, self.waker(request.key)))
        inherit(request.obj, request.status)
        request.status.begin_generation(request.generation)
        # A request waits for a running helm, whose result is not the request's own.
        asked, is_idle = request_of(request.obj), not progress.running or progress.running.task.done
        if asked and is_idle and not request.status.has_taken(asked):
            request.status.take(asked, request.generation)
            request.save_status()
            progress.start_afresh()
        return progress

    def _converge(self, request: ChartRequest, progress: Progress, client: Client) -> Outcome:
        try:
            values = self._values(request, client)
        except Forbidden as error:
            return Retrying("InitFailed", f"data.values_from: {error}")
        values_digest = _digest_of(values, progress)
        progress.set_goal((request.uid, request.generation, values_digest))
        runner = self._runner(request, progress)
        underway = runner.collect()  # before reading, so that what is read is no older than the action's end
        source = self._source(request, progress)
        observer = self._observer(request, progress)
        try:
            release = observer.release(client, history) if (history := observer.history(client)) else None
        except Forbidden as error:
            return Retrying("GetLastReleaseFailed", str(error))
        except Pending:
            if not underway:
                raise
        if underway:
            return underway
        return StateMachine(
            request=request,
            progress=progress,
            source=source,
            runner=runner,
            actions=self._actions(request, progress, client, request.spec, values),
            values_digest=values_digest,
            start_fetch=partial(self._fetch, request, client),
            find_chart=self.resources.get,
            operator=self.client,
            interval=self._interval,
        ).step(release)

    def _failed(self, progress: Progress, failure: Failure) -> Outcome:
        """Not left to the queue's backoff, which starts anew with each pass that only starts a task."""
        if failure.code == "ApiError":
            return Stalled(failure.code, failure.message, recheck=API_RETRY_SECONDS)
        progress.suspend()
        return Stalled(failure.code, failure.message, recheck=self.longest_retry)

    def _observer(self, request: ChartRequest, progress: Progress) -> ReleaseObserver:
        return ReleaseObserver(request, progress, self._references[SECRETS], self.reader(request))

    def _actions(
        self, request: ChartRequest, progress: Progress, client: Client, data: ChartData, values: ValuesHandle
    ) -> Actions:
        return Actions(self._binary, self.runtime.term, client, request.key, data, values, progress.peak_memory)

    def _runner(self, request: ChartRequest, progress: Progress) -> Runner:
        return Runner(request, progress, self.runtime.tasks, self._helms, self.waker(request.key))

    def _source(self, request: ChartRequest, progress: Progress) -> SourceCache:
        """A new generation, or new credentials, get a fresh look at the source."""
        source, credentials = request.spec.source, None
        if source.secret_name:
            secrets, secret = self._references[SECRETS], Key(request.key.namespace, source.secret_name)
            secrets.follow(self.reader(request), secret)
            credentials = secrets.versions.get(secret)
        identity = request.uid, request.generation, credentials
        return progress.source_for(identity, self._interval, pinned=source.is_pinned)

    def _fetch(self, request: ChartRequest, client: Client, known: Fetched | None) -> Task[Fetched]:
        def find_secret(name: str) -> Obj | None:
            return client.find(SECRETS, Key(request.key.namespace, name))

        work = partial(fetch, self._downloader, request.spec.source, find_secret, known)
        return self.runtime.tasks.start(DOWNLOADS, work, self.waker(request.key))

    def _values(self, request: ChartRequest, client: Client) -> ValuesHandle:
        def place(reference: ValuesReference) -> tuple[Resource, Key]:
            return SECRETS if reference.kind == "Secret" else CONFIG_MAPS, Key(request.key.namespace, reference.name)

        for resource, key in map(place, request.spec.values_from):
            self._references[resource].follow(self.reader(request), key)
        read = partial(gather, request.spec, lambda reference: client.find(*place(reference)))
        return ValuesHandle.of(read(), read)

    def _wake_dependents(self, key: Key, _before: Obj | None, _after: Obj | None) -> None:
        for dependent in self.resources.lookup(key):
            if Key.of(dependent) != key:
                self.loop.queue.add(Key.of(dependent))

    def _stop(self) -> None:
        for progress in list(self._progress.values()):
            progress.suspend()


def _digest_of(values: ValuesHandle, progress: Progress) -> str:
    if values.size <= SMALL:
        return values.read().digest()
    return progress.background.result(
        "reading the values", values.fingerprint, partial(values.apply, function=Values.digest)
    )


def _meanwhile(request: ChartRequest, activity: str) -> Outcome:
    """Looking at a release changes nothing, so Ready stays as it is. Only a wait for memory is worth a word."""
    ready = request.status.ready_condition
    if not ready or (ready.status == "True" and is_deleting(request.obj)):  # there, Ready releases the finalizer
        return Waiting("Progressing", activity)
    if ready.status == "Unknown" and WAITING in activity + ready.message:
        return Waiting("Progressing", activity)
    outcomes: dict[str, Callable[[str, str], Outcome]] = {"True": Ready, "False": Stalled}
    return outcomes.get(ready.status, Waiting)(ready.reason, ready.message)
