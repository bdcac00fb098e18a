"""What one pod has, and what it would get if it were created again. It is small, so that a fleet's pods fit."""

from collections.abc import Sequence
from dataclasses import dataclass

from controller.agents.blame import installer_failure
from controller.agents.pods import CachedPod
from controller.runtime.clock import Clock
from crds.rollout import Failure
from kube.objects import Obj, Reason, dig, is_deleting, utcnow
from kubegraft.diagnose.fleet.setup import Setup
from kubegraft.next_pod import is_out_of_reach
from webhook.injection.agents.lightrun.agent import LightrunAgent as Agent
from webhook.injection.agents.lightrun.kinds import LightrunKind
from webhook.injection.apply import Injection
from webhook.injection.choose import Choice, rank
from webhook.injection.compare import injection_digest
from webhook.injection.decision import not_enabled
from webhook.injection.pods import as_submitted, decide_pod
from webhook.injection.target import WORKLOADS, Target


@dataclass(frozen=True, slots=True, kw_only=True)
class PodState:
    """As one kind of agent sees it."""

    name: str
    agent: str
    image: str
    injection: str
    """As `injection_digest` gives it."""
    revision: str | None
    """None unless it was injected as it was created."""
    failure: Failure | None
    winner: str
    """The agent with a podSelector that its replacement would get."""
    skips: dict[str, Reason]
    is_current: bool
    """Whether it has the winner's revision, and all of it."""
    missed_by: str
    """An agent whose workloadSelector matches it, if it has no template of ours."""

    @classmethod
    def of(cls, pod: Obj, setup: Setup) -> "PodState":
        target, kind = Target.of(pod), setup.kind
        found = kind.find(target, None) if kind.agent_in(target) else None
        revision, agents = target.annotations.get(kind.pod_annotation), setup.agents_for(target)
        winner, skips = _decide(target, agents, setup) if revision is not None or not found else ("", {})
        missing = [] if target.workload.kind in WORKLOADS else [each for each in agents if is_out_of_reach(each, pod)]
        won = [each for each in agents if each.name == winner]
        return cls(
            name=target.name,
            agent=found.agent if found else "",
            image=image_of(found),
            injection=injection_digest(found),
            revision=revision,
            failure=failure_of(pod, kind) if found and "uid" in pod["metadata"] else None,
            winner=winner,
            skips=skips,
            is_current=bool(found and found.is_whole) and any(each.pod_revision == revision for each in won),
            missed_by=min(missing, key=rank).name if missing and setup.is_enabled(target.namespace) else "",
        )

    @property
    def is_selected(self) -> bool:
        """Whether a podSelector has had, or would have, a say."""
        return self.revision is not None or bool(self.winner or self.skips)


def is_live(pod: Obj) -> bool:
    return not is_deleting(pod) and dig(pod, "status", "phase") not in ("Succeeded", "Failed")


def image_of(found: Injection | None) -> str:
    return str(dig(found.installer, "image") or "") if found else ""


def failure_of(pod: Obj, kind: LightrunKind) -> Failure | None:
    if (cached := CachedPod.of(pod)) is None:
        return None
    seen = cached.seen_by(kind)
    return installer_failure(seen, Clock(utcnow())) or (seen.crash if seen.is_crashing else None)


def choose_for_pod(pod: Obj, agents: Sequence[Agent], kind: LightrunKind) -> Choice:
    """Whatever other kinds have added to the pod stays, and may be in the way."""
    return decide_pod(pod, agents, [kind]).choices[kind]


def _decide(pod: Target, agents: list[Agent], setup: Setup) -> tuple[str, dict[str, Reason]]:
    if not (selecting := [each for each in agents if not each.deleting and each.matches_pod(pod.labels)]):
        return "", {}
    if not setup.is_enabled(pod.namespace):
        return "", {each.name: not_enabled(pod.namespace) for each in sorted(selecting, key=rank)}
    choice = choose_for_pod(as_submitted(pod.obj, setup.kind), selecting, setup.kind)
    return choice.agent, choice.skips
