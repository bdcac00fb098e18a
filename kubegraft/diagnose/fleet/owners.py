"""The row of an owner whose pods are injected one by one, have an agent from elsewhere, or cannot be reached."""

from collections.abc import Sequence

from kube.objects import Reason
from kube.owners import Owner
from kubegraft.diagnose.checks import some
from kubegraft.diagnose.fleet import verdicts
from kubegraft.diagnose.fleet.pods import PodState
from kubegraft.diagnose.fleet.rows import Row, State, Verdict
from kubegraft.diagnose.fleet.setup import Setup
from kubegraft.diagnose.fleet.verdicts import Pairing
from kubegraft.diagnose.registration import POD_ROUTE
from webhook.injection.pods import unreachable

AWAITING_RESTART = "AwaitingRestart"
_ABOUT_RESTARTS = (AWAITING_RESTART, "RolloutPending", "NotRestarted")
INHERITED = Reason("Inherited", "its pods have the agent from a template that was injected in another workload")


def owner_row(
    namespace: str, owner: Owner, pods: Sequence[PodState], setup: Setup, expected: PodState | None = None
) -> Row | None:
    """`expected` stands for the pods of a workload that has none at the moment."""
    selected = [pod for pod in pods if pod.is_selected]
    current: int | None = 0
    if selected or (expected and expected.is_selected):
        concerned, (agent, verdict) = selected, _selected(namespace, owner, selected, setup, expected)
        is_unknown = any(not pod.winner and setup.refusal_of(namespace, pod.agent) for pod in selected)
        current = None if is_unknown else sum(pod.is_current for pod in selected)
    elif concerned := [pod for pod in pods if pod.agent]:
        agent, current = concerned[0].agent, None
        verdict = verdicts.failing_pod(concerned) or (State.INJECTED, INHERITED)
    elif concerned := [pod for pod in pods if pod.missed_by]:
        agent = concerned[0].missed_by
        verdict = State.UNREACHABLE, unreachable(agent)
    else:
        return None
    return Row(
        namespace=namespace,
        kind=owner.kind,
        name=owner.name,
        agent=agent,
        runtime=setup.kind.runtime_name,
        image=",".join(sorted({pod.image for pod in concerned if pod.image})),
        current=current,
        pods=len(concerned),
        state=verdict[0],
        reason=verdict[1],
    )


def _selected(
    namespace: str, owner: Owner, pods: Sequence[PodState], setup: Setup, expected: PodState | None
) -> tuple[str, Verdict]:
    # The pod that has the most to say speaks for all.
    pod = min(pods, key=lambda each: (each.is_current, not each.winner, not each.skips), default=expected)
    assert pod
    failing = verdicts.failing_pod(pods)
    if not pod.winner and setup.refusal_of(namespace, pod.agent):
        return pod.agent, failing or verdicts.unreadable(pod.agent)
    name = pod.winner or (pod.agent if pod.agent in pod.skips else next(iter(pod.skips), ""))
    if not name or (agent := setup.agent(namespace, name)) is None:
        return pod.agent, failing or verdicts.leaving(pod.agent)

    pairing = Pairing(setup, agent, namespace, owner)
    skipped = None if pod.winner else pairing.skipped(pod.skips[name])
    if skipped and skipped[0] is State.SKIPPED:
        carried = next((each.agent for each in pods if each.agent and not each.winner), "")
        return name, failing or (verdicts.leaving(carried) if carried else skipped)
    if verdict := pairing.unseen(POD_ROUTE) or pairing.recorded_fault() or failing or skipped:
        return name, verdict
    if stale := [each.name for each in pods if each.winner and not each.is_current]:
        message = f"pods lack the agent or have an old one, until they are replaced: {some(stale)}"
        told = (Reason(each.reason, each.message) for each in pairing.reports() if each.reason in _ABOUT_RESTARTS)
        return name, (State.PENDING, next(told, Reason(AWAITING_RESTART, message)))
    if not pods:
        state, reason = verdicts.injected(name, {})
        return name, (state, reason._replace(message=f"its pods get agent {name} as they are created"))
    return name, verdicts.injected(name, pod.skips)
