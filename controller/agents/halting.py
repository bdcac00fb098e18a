"""What `status.rollout` remembers: the failures that halt a revision, and what is known of its installer image."""

from collections.abc import Iterable, Sequence

from controller.agents.fleet import Fleet
from controller.agents.registry import Term
from controller.agents.state import WorkloadState
from crds.lightrun import AgentStatus
from crds.rollout import RETRY_ANNOTATION, ROLLED_OUT, Failure, RolloutStatus
from kube.objects import Obj, annotations_of
from kube.text import shorten
from webhook.injection.agents.lightrun.agent import LightrunAgent
from webhook.injection.pods import namespace_subject
from webhook.injection.reasons import Code

MAX_FAILURES = 10
MAX_REFUSED = 200
MAX_MESSAGE = 1024
IMAGE_FAILURES = 3


def retry_if_asked(status: AgentStatus, agent: Obj, now: str) -> None:
    asked = annotations_of(agent).get(RETRY_ANNOTATION, "")
    if asked and asked != status.rollout.retry:
        status.rollout.retry, status.rollout.retried_at = asked, now
        _forget_failures(status.rollout)
        if status.credentials:
            status.credentials.recent_rotations = 0


def begin(rollout: RolloutStatus, revision: str) -> None:
    """A new revision starts with a clean record."""
    if revision != rollout.revision:
        rollout.revision, rollout.refused = revision, []
        _forget_failures(rollout)


def _forget_failures(rollout: RolloutStatus) -> None:
    rollout.failures, rollout.held_back = [], []
    rollout.restarts = [each for each in rollout.restarts if not each.is_over]


def note_failures(rollout: RolloutStatus, failing: Iterable[WorkloadState], now: str) -> None:
    for state in failing:
        if state.failure and len(rollout.failures) < MAX_FAILURES:
            rollout.failures = with_failure(rollout.failures, state.failure, str(state), now)


def with_failure(known: list[Failure], failure: Failure, workload: str, now: str) -> list[Failure]:
    """The first evidence about a workload stands."""
    if any(each.workload == workload for each in known):
        return known
    details = {"workload": workload, "time": now, "message": shorten(failure.message, MAX_MESSAGE)}
    return [*known, failure.model_copy(update=details)]


def stand_in_for_status(
    rollout: RolloutStatus, stored: AgentStatus, states: Iterable[WorkloadState], agent: str
) -> None:
    """An earlier release's CRD drops all this. A withdrawn workload must not get the same revision again and again."""
    if stored.condition(ROLLED_OUT) and not stored.rollout.revision and not rollout.failures:
        message = "it was withdrawn, but the CRD is too old to record why; apply the CRD of this release"
        withdrawn = (state for state in states if state.is_withdrawn_from(agent))
        rollout.failures = [Failure(reason="CrdOutdated", message=message, workload=str(state)) for state in withdrawn][
            :1
        ]


def note_refusals(rollout: RolloutStatus, states: Sequence[WorkloadState]) -> None:
    refused = [str(state) for state in states if state.refusal and state.refusal.is_agents_fault and state.agent]
    rollout.refused = [*refused[:MAX_REFUSED], *filter(_is_namespace, rollout.refused)]


def note_refusing_namespaces(rollout: RolloutStatus, namespaces: Sequence[str]) -> None:
    workloads = [each for each in rollout.refused if not _is_namespace(each)]
    rollout.refused = [*workloads, *map(namespace_subject, namespaces[:MAX_REFUSED])]


def _is_namespace(subject: str) -> bool:
    return subject.startswith(namespace_subject(""))


def judge_image(rollout: RolloutStatus, agent: LightrunAgent, fleet: Fleet, now: str) -> None:
    """An image that has failed in three workloads and worked in none halts every agent that names it.

    That halt stays when those three are corrected, and ends when the image has worked somewhere.
    """
    if rollout.working_image == agent.image or fleet.agents.has(Term("worked with image", agent.image)):
        rollout.failures = [failure for failure in rollout.failures if failure.workload]
        return
    failures = [
        failure
        for other in fleet.agents.with_terms(Term("failed with image", agent.image))
        for failure in other.status.rollout.failures
        if _may_be_the_images_fault(failure) and (failure.time or "") > (rollout.retried_at or "")
    ]
    if len(failures) >= IMAGE_FAILURES and not rollout.failures:
        # It names no workload, since those may be in namespaces that this agent's readers cannot see.
        message = f"{agent.image} has failed in {len(failures)} workloads ({failures[0].reason}) and worked in none"
        rollout.failures = [Failure(reason="InstallerImageFailed", message=message, time=now)]


def _may_be_the_images_fault(failure: Failure) -> bool:
    """Pods that a quota refused have not tried it."""
    return bool(failure.workload) and failure.reason != Code.PODS_REFUSED


def halt_message(failure: Failure, agent: LightrunAgent) -> str:
    assert agent.hold
    subject = f"{failure.workload}: " if failure.workload else ""
    return f"{subject}{failure.message}. The rollout has halted: {agent.hold.message}"
