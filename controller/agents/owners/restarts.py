"""Restarting an owner's pods, in the way that the owner's own tools do."""

from datetime import datetime

from kube.client import Client
from kube.objects import Key, Obj, Reason, annotations_of, controller_of, dig, version_of
from kube.resources import DAEMON_SETS, DEPLOYMENTS, STATEFUL_SETS, Resource
from kube.rollout import Rollout

ROLLOUTS = Resource("argoproj.io", "v1alpha1", "Rollout", "rollouts")
# Only these are known to replace their pods, and to lose no work by it.
RESTARTABLE = {each.kind: each for each in (DEPLOYMENTS, STATEFUL_SETS, DAEMON_SETS, ROLLOUTS)}
RESTARTED_AT = "kubectl.kubernetes.io/restartedAt"
RESTARTER = "kubegraft-restart"

BUSY = Reason("RolloutPending", "it is restarted once its own rollout is complete and all its pods are ready")


def obstacle(owner: Obj, *, is_cautious: bool) -> Reason | None:
    """Why it must not be restarted now."""
    if parent := controller_of(owner):
        return _never(f"it is managed by {parent['kind']}/{parent['name']}")
    if owner["kind"] == ROLLOUTS.kind:
        return _of_rollout(owner, is_cautious=is_cautious)
    rollout = Rollout.of(owner)
    if not rollout.replaces_pods or rollout.partition:
        return _never("it is paused, or its strategy would not replace every pod")
    return BUSY if is_cautious and not rollout.is_complete else None


def restart(client: Client, owner: Obj, time: str) -> None:
    """Does nothing to one that has been restarted since that time, so it can be repeated."""
    if owner["kind"] == ROLLOUTS.kind:
        last = dig(owner, "spec", "restartAt")
        spec: Obj = {"restartAt": time}
    else:
        last = annotations_of(owner["spec"]["template"]).get(RESTARTED_AT)
        spec = {"template": {"metadata": {"annotations": {RESTARTED_AT: time}}}}
    if not _is_since(last, time):
        changes = {"metadata": {"resourceVersion": version_of(owner)}, "spec": spec}
        client.writing_as(RESTARTER).patch(RESTARTABLE[owner["kind"]], Key.of(owner), changes)


def _of_rollout(owner: Obj, *, is_cautious: bool) -> Reason | None:
    """Argo Rollouts evicts pods to restart them, and starts none beforehand."""
    if not is_cautious:
        return None
    replicas, unavailable = owner["spec"].get("replicas", 1), dig(owner, "spec", "strategy", "canary", "maxUnavailable")
    is_percentage = isinstance(unavailable, str) and unavailable.endswith("%")
    at_once = int(unavailable[:-1]) * replicas // 100 if is_percentage else int(unavailable or 0)
    if max(at_once, 1) >= replicas:
        return _never("spec.restartAt would evict all its pods at once")
    is_observed = str(dig(owner, "status", "observedGeneration")) == str(owner["metadata"]["generation"])
    return None if is_observed and dig(owner, "status", "phase") == "Healthy" else BUSY


def _never(cause: str) -> Reason:
    return Reason("NotRestarted", f"{cause}, so kubegraft does not restart it")


def _is_since(last: object, time: str) -> bool:
    """Anyone may have written the annotation."""
    try:
        return datetime.fromisoformat(str(last)) >= datetime.fromisoformat(time)
    except (ValueError, TypeError):
        return False
