"""What becomes of the release of a resource that is being deleted."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from controller.armada import outside
from controller.armada.actions import Actions
from controller.armada.helm.storage import History
from controller.armada.helm.values import Values, ValuesHandle
from controller.armada.observer import ReleaseObserver
from controller.armada.ownership import owns
from controller.armada.progress import Action
from controller.armada.runner import ChartRequest, Runner
from controller.runtime import events
from controller.runtime.deployer import Deployers
from controller.runtime.reconciler import GONE
from crds.armada.spec import MAX_RELEASE_NAME, ChartData
from crds.outcome import Outcome, Stalled
from kube.client import Client
from kube.objects import Reason, dig


@dataclass(frozen=True, kw_only=True)
class Deletion:
    """Made for one pass. It reads the resource's data leniently, since an invalid one must be deletable too."""

    request: ChartRequest
    runner: Runner
    observer: ReleaseObserver
    deployers: Deployers
    operator: Client
    actions_as: Callable[[Client, ChartData, ValuesHandle], Actions]

    def step(self) -> Outcome:
        request = self.request
        if dig(request.obj, "data", "suspend") or len(request.key.name) > MAX_RELEASE_NAME:
            return GONE
        # With our own rights, since the account may be gone; this reads metadata only.
        if not (history := self.observer.history(self.operator)):
            return self._remove_outside_objects()
        if not owns(request.obj, request.status, history):
            request.event("ReleaseKept", "the release of this name was neither installed nor adopted by this resource")
            return GONE
        return self._uninstall(history)

    @property
    def _account(self) -> str:
        return dig(self.request.obj, "data", "service_account_name") or ""

    def _uninstall(self, history: History) -> Outcome:
        client = self.deployers.client_for(self.observer.reader, self._account)
        if isinstance(client, Reason):
            cure = "To keep the release instead, set data.suspend"
            return Stalled(client.code, f"cannot uninstall the release: {client.message}. {cure}")
        values = ValuesHandle.of(Values.of(dig(self.request.obj, "data", "values")))
        actions = self.actions_as(client, ChartData(), values)
        work = partial(actions.uninstall, "UninstallFailed", self.observer.release(client, history))
        return self.runner.start(Action.UNINSTALL, "uninstalling", work)

    def _remove_outside_objects(self) -> Outcome:
        key, progress = self.request.key, self.runner.progress
        objects = self.request.status.outside_objects or progress.outside
        if not objects or not outside.is_terminating(self.operator, key.namespace):
            return GONE
        work = partial(outside.remove, self.deployers.acting_as(key.namespace, self._account), key, objects)
        if left := progress.background.result("removing objects outside the namespace", self.request.uid, work):
            # A namespace that is being deleted takes no more Events, so this one goes to `default`.
            namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": key.namespace, "uid": ""}}
            message = f"the release {key} went with its namespace; delete what it may have left: {', '.join(left)}"
            events.record(self.operator, namespace, "ObjectsLeftBehind", message, warning=True)
        return GONE
