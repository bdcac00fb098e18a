"""`depends_on`. Decisions only."""

from collections.abc import Callable

from controller.armada.wait.readiness import chart_pending, enumerated
from controller.runtime.cycles import cycle_through
from crds.outcome import Outcome, Stalled, Waiting
from kube.objects import Key, Obj, dig, is_deleting

Find = Callable[[Key], Obj | None]

# Only direct dependencies wake a resource, and a cycle can be broken further along.
CYCLE_SECONDS = 30


def dependencies_of(chart: Obj | None) -> list[Key]:
    entries = dig(chart, "data", "depends_on") or ()
    return [Key(each.get("namespace") or dig(chart, "metadata", "namespace"), each["name"]) for each in entries]


def held_back(chart: Obj, find: Find) -> Outcome | None:
    unready = [f"{key} ({cause})" for key in dependencies_of(chart) if (cause := _pending(find(key)))]
    if not unready:
        return None
    if cycle := cycle_through(Key.of(chart), lambda key: dependencies_of(find(key))):
        message = f"data.depends_on: {' needs '.join(map(str, cycle))}; remove one of these"
        return Stalled("DependencyCycle", message, recheck=CYCLE_SECONDS)
    return Waiting("DependencyNotReady", f"waiting for ArmadaChart {enumerated(unready)}", recheck=CYCLE_SECONDS)


def _pending(chart: Obj | None) -> str:
    if chart is None:
        return "not found"
    return "being deleted" if is_deleting(chart) else "not Ready" if chart_pending(chart) else ""
