"""Whether a release is a resource's own, and so goes with it. Decisions only."""

from controller.armada.helm.storage import UNINSTALL, History, since_install
from crds.armada.status import ChartStatus
from crds.urls import redacted
from kube.objects import Obj, created_at, dig


def owns(chart: Obj, status: ChartStatus, history: History) -> bool:
    """A release that merely has the resource's name is not, and neither is one that we have only failed to upgrade."""
    if status.last_attempted_chart_source:  # every operator sets this once the release is as the resource asks
        return True
    if history[-1].labels.get(UNINSTALL) == str(history[-1].number) and history[-1].status == "uninstalling":
        return True
    history, since = since_install(history), created_at(chart).timestamp()
    if successes := [revision for revision in history if revision.came_through]:
        # An older one of ours was made for a namesake, which has left it behind on purpose.
        return any(revision.ours and revision.created >= since for revision in successes)
    # A first install that never came through. Upstream's operator leaves no label on one.
    return history[0].created >= since


def inherit(chart: Obj, status: ChartStatus) -> None:
    """Upstream's operator shows by Ready alone that it has adopted a release, and the next report overwrites that."""
    ready, location = status.ready_condition, dig(chart, "data", "source", "location")
    if ready and ready.status == "True" and not status.last_attempted_chart_source and isinstance(location, str):
        status.last_attempted_chart_source = redacted(location)
