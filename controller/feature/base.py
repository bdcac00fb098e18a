"""What the two kinds have in common: how their status is written, and which changes deserve an Event."""

from collections.abc import Sequence
from typing import TypeVar

from controller.feature.evaluation import NOT_ENABLED, Evaluation
from controller.runtime.reconciler import GONE, Reconciler
from controller.runtime.request import Request
from controller.runtime.runtime import Runtime
from crds.definition import Spec
from crds.feature import FeatureSetStatus, FeatureStatus
from crds.outcome import Outcome, Ready, Stalled
from crds.status import Condition
from kube.objects import Key, Reason, is_deleting

Status = TypeVar("Status", bound=FeatureStatus | FeatureSetStatus)

_OUR_FIELDS = ("conditions", "observedGeneration")


class BaseReconciler(Reconciler[Spec, Status]):
    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        # That is where the Events of cluster-scoped objects go.
        self._may_record = not runtime.namespaces or "default" in runtime.namespaces
        self._written: dict[Key, str] = {}

    def adopt(self, request: Request[Spec, Status], evaluation: Evaluation[Status]) -> Outcome:
        """Replace all but the conditions in the draft status."""
        evaluation.status.conditions = request.status.conditions
        request.status = evaluation.status
        return Ready(*evaluation.reason) if evaluation.status.ready else Stalled(*evaluation.reason)

    def set_side_condition(self, request: Request[Spec, Status], kind: str, problems: Sequence[Reason]) -> None:
        """One that has no bearing on readiness."""
        code, message = problems[0].code if problems else kind, "; ".join(each.message for each in problems)
        request.status.set_condition(kind, str(not problems), code, message, request.generation)

    def publish(self, request: Request[Spec, Status], outcome: Outcome) -> None:
        request.report(outcome)
        if self._would_be_pruned(request):
            return
        request.save_status()
        self._written[request.key] = request.uid
        if self._may_record and not is_deleting(request.obj):
            for condition in request.status.conditions:
                self._record(request, condition)

    def forget(self, key: Key) -> Outcome:
        self._written.pop(key, None)
        return GONE

    def _would_be_pruned(self, request: Request[Spec, Status]) -> bool:
        """Upstream's CRD drops the fields that we add. Offering them again and again would never settle."""
        rest = {field: value for field, value in request.status.as_stored().items() if field not in _OUR_FIELDS}
        return self._written.get(request.key) == request.uid and rest == request.old_status.as_stored()

    def _record(self, request: Request[Spec, Status], condition: Condition) -> None:
        """Most of a catalogue is never installed, so that is neither a warning nor, at first, news."""
        before = request.old_status.condition(condition.type)
        usual = NOT_ENABLED if condition.type == "Ready" else condition.type
        if condition.reason != (before.reason if before else usual):
            warning = condition.status != "True" and condition.reason != NOT_ENABLED
            request.event(condition.reason, condition.message, warning=warning)
