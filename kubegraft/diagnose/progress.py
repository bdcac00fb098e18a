"""How far an agent's rollout has got, for `kubegraft rollout status`."""

from typing import NamedTuple

from crds.cluster_agent import definition_for
from crds.rollout import RETRY_ANNOTATION, ROLLED_OUT
from kube.objects import Obj, annotations_of, is_deleting
from webhook.injection.reasons import Code


class Progress(NamedTuple):
    line: str
    is_done: bool = False
    has_failed: bool = False

    @classmethod
    def of(cls, agent: Obj | None) -> "Progress":
        if agent is None:
            return cls("The agent has been deleted.", is_done=True)
        status = definition_for(agent).read_status(agent)
        condition, retry = status.condition(ROLLED_OUT), annotations_of(agent).get(RETRY_ANNOTATION)
        is_seen = condition and condition.observed_generation == agent["metadata"]["generation"]
        if not (condition and is_seen) or (retry and retry != status.rollout.retry and not is_deleting(agent)):
            return cls("Waiting for the controller to see the change...")
        counts = f"{status.updated} of {status.matched} updated, {status.waiting} waiting, {status.withdrawn} withdrawn"
        if condition.status == "True":
            return cls(f"Rolled out: {condition.message} ({counts}).", is_done=True)
        # After a retry, the condition trails the failures by one write.
        has_failed = condition.reason == Code.HALTED and bool(status.rollout.failures)
        return cls(f"{counts}. {condition.reason}: {condition.message}", has_failed=has_failed)
