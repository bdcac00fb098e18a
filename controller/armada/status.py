"""Upstream's status fields, and nothing beyond them: its CRD would prune the rest."""

from controller.runtime.request import Request
from crds.armada import ChartData
from crds.outcome import Outcome, Ready, Retrying
from kube.objects import Obj, condition_of

Chart = Request[ChartData]


def ready_condition(request: Chart) -> Obj:
    """As drafted so far, and empty if it is about an earlier generation."""
    current = request.status.get("observedGeneration") == request.generation
    return (condition_of({"status": request.status}, "Ready") or {}) if current else {}


def begin_generation(request: Chart) -> None:
    """The armada CLI takes a new observedGeneration beside an old Ready=True for success, so both move at once."""
    if request.status.get("observedGeneration") != request.generation:
        request.status.update(observedGeneration=request.generation, helmStatus="Unknown")
        request.status.pop("failures", None)
        request.set_condition("Ready", "Unknown", "Progressing", "reconciling a new generation")
        remark(request, "SourceUnavailable")
        begin_revision(request)


def begin_revision(request: Chart) -> None:
    request.status.pop("waitCompleted", None)
    request.status.pop("tested", None)
    remark(request, "Drifted")


def report(request: Chart, outcome: Outcome) -> None:
    """A Retrying outcome is a fresh failure. Any other counts only when it is news."""
    begin_generation(request)
    news = request.set_condition("Ready", outcome.status, outcome.code, outcome.message)
    if isinstance(outcome, Ready):
        request.status.pop("failures", None)
    elif outcome.status == "False":
        request.status.pop("tested", None)
        if news or isinstance(outcome, Retrying):
            request.status["failures"] = request.status.get("failures", 0) + 1


def remark(request: Chart, kind: str, code: str = "", message: str = "") -> None:
    """Set a condition that exists only while there is something to say, or without a message remove it."""
    if not message:
        request.status["conditions"] = [each for each in request.status.get("conditions", ()) if each["type"] != kind]
    elif request.set_condition(kind, "True", code, message):
        request.event(kind, message, warning=True)
