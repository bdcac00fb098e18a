"""When an object has been waited for long enough. Decisions only.

Each rule gives what is still pending, or an empty string for an object that is ready or does not count.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from crds.armada import CHART
from kube.objects import Obj, annotations_of, condition_holds, condition_of, dig, is_deleting, is_stale
from kube.pods import container_statuses, is_evicted
from kube.resources import DAEMON_SETS, DEPLOYMENTS, JOBS, PODS, STATEFUL_SETS, Resource
from kube.rollout import NOT_OBSERVED, Rollout
from kube.text import listed, shorten

MAX_NAMED = 10

_TEST_HOOKS = {"test", "test-success", "test-failure"}


def needed(min_ready: str, total: int) -> int:
    wanted = min_ready or "100%"
    return -(-int(wanted[:-1]) * total // 100) if wanted.endswith("%") else int(wanted)


def enumerated(names: Sequence[str]) -> str:
    return listed(names, MAX_NAMED)


def _pod(pod: Obj, _min_ready: str) -> str:
    hooks = {hook.strip() for hook in annotations_of(pod).get("helm.sh/hook", "").split(",")}
    phase = dig(pod, "status", "phase") or "Pending"
    evicted = phase == "Failed" and is_evicted(pod)
    if _owned_by(pod, "Job") or hooks & _TEST_HOOKS or evicted or phase == "Succeeded":
        return ""
    if phase == "Running" and condition_holds(pod, "Ready"):
        return ""
    reason = next(filter(None, (dig(each, "state", "waiting", "reason") for each in container_statuses(pod))), None)
    return str(reason or ("not ready" if phase == "Running" else phase))


def _job(job: Obj, _min_ready: str) -> str:
    if _owned_by(job, "CronJob") or condition_holds(job, "Complete"):
        return ""
    return f"failed: {dig(condition_of(job, 'Failed'), 'reason')}" if condition_holds(job, "Failed") else "not complete"


def _workload(workload: Obj, min_ready: str) -> str:
    return Rollout.of(workload).pending(partial(needed, min_ready))


def chart_pending(chart: Obj, _min_ready: str = "") -> str:
    if dig(chart, "status", "observedGeneration") != chart["metadata"].get("generation"):
        return NOT_OBSERVED
    return "" if condition_holds(chart, "Ready") else "not Ready"


def unless_condition(kind: str, obj: Obj, _min_ready: str = "") -> str:
    """For a kind that we do not know. Its generation counts where it says which one it has observed."""
    condition = condition_of(obj, kind)
    observed = dig(condition, "observedGeneration") or dig(obj, "status", "observedGeneration")
    if is_stale(obj, observed):
        return NOT_OBSERVED
    if condition_holds(obj, kind):
        return ""
    reason = dig(condition, "reason")
    return f"not {kind}" + (f": {shorten(str(reason), 64)}" if reason else "")


def _tigera(kind: str, obj: Obj, _min_ready: str) -> str:
    for condition in dig(obj, "status", "conditions") or ():
        if (str(condition.get("type")).lower(), str(condition.get("status")).lower()) == (kind.lower(), "true"):
            return (
                "" if condition.get("observedGeneration", 0) >= obj["metadata"].get("generation", 0) else NOT_OBSERVED
            )
    return f"not {kind}"


class Waitable(NamedTuple):
    resource: Resource
    rule: Callable[[Obj, str], str]

    def pending(self, obj: Obj, min_ready: str) -> str:
        return "" if is_deleting(obj) else self.rule(obj, min_ready)


_TIGERA = partial(Resource, "operator.tigera.io", "v1", namespaced=False)
WAITABLE = {
    "pod": Waitable(PODS, _pod),
    "job": Waitable(JOBS, _job),
    "deployment": Waitable(DEPLOYMENTS, _workload),
    "daemonset": Waitable(DAEMON_SETS, _workload),
    "statefulset": Waitable(STATEFUL_SETS, _workload),
    "armadachart": Waitable(CHART.resource, chart_pending),
    "installation": Waitable(_TIGERA("Installation", "installations"), partial(_tigera, "Ready")),
    "tigerastatus": Waitable(_TIGERA("TigeraStatus", "tigerastatuses"), partial(_tigera, "Available")),
}


def _owned_by(obj: Obj, kind: str) -> bool:
    return any(owner.get("kind") == kind for owner in dig(obj, "metadata", "ownerReferences") or ())
