"""What the two kinds have in common: how a evaluation becomes status and Events."""

from collections.abc import Sequence
from contextlib import suppress

from controller.feature.evaluation import NOT_ENABLED, Evaluation
from controller.runtime.reconciler import GONE, Reconciler
from controller.runtime.request import Request
from controller.runtime.runtime import Runtime
from crds.definition import Spec
from crds.outcome import Outcome, Ready, Stalled
from kube.errors import NotFound
from kube.objects import Key, Obj, Reason, condition_of, is_deleting

_ADDED_FIELDS = ("conditions", "observedGeneration")


class BaseReconciler(Reconciler[Spec]):
    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        # That is where the Events of cluster-scoped objects go.
        self._may_record = not runtime.namespaces or "default" in runtime.namespaces
        self._written: dict[Key, str] = {}

    def adopt(self, request: Request[Spec], evaluation: Evaluation) -> Outcome:
        """Replace all but the conditions in the draft status."""
        request.status = {"conditions": request.status.get("conditions", []), **evaluation.fields}
        return Ready(*evaluation.reason) if evaluation.fields.get("ready") else Stalled(*evaluation.reason)

    def remark(self, request: Request[Spec], kind: str, problems: Sequence[Reason]) -> None:
        """Set a condition that has no bearing on readiness."""
        if problems:
            request.set_condition(kind, "False", problems[0].code, "; ".join(each.message for each in problems))
        else:
            request.set_condition(kind, "True", kind)

    def report(self, request: Request[Spec], outcome: Outcome) -> None:
        super().report(request, outcome)
        stored = request.obj.get("status") or {}
        request.announced.add(outcome.code)  # we choose the Events ourselves
        if self._would_be_pruned(request, stored):
            request.status = dict(stored)
            return
        with suppress(NotFound):
            request.save_status()
            self._written[request.key] = request.obj["metadata"]["uid"]
            if self._may_record and not is_deleting(request.obj):
                for condition in request.status["conditions"]:
                    self._record(request, condition)

    def forget(self, key: Key) -> Outcome:
        self._written.pop(key, None)
        return GONE

    def _would_be_pruned(self, request: Request[Spec], stored: Obj) -> bool:
        """Upstream's CRD drops the fields that we add. Offering them again and again would never settle."""
        rest = {field: value for field, value in request.status.items() if field not in _ADDED_FIELDS}
        return self._written.get(request.key) == request.obj["metadata"]["uid"] and rest == stored

    def _record(self, request: Request[Spec], condition: Obj) -> None:
        """Most of a catalogue is never installed, so that is neither a warning nor, at first, news."""
        before = condition_of(request.obj, condition["type"])
        code, healthy = condition["reason"], condition["status"] == "True"
        usual = NOT_ENABLED if condition["type"] == "Ready" else condition["type"]
        if code != (before["reason"] if before else usual):
            request.event(code, condition["message"], warning=not healthy and code != NOT_ENABLED)
