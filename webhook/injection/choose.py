"""Among the agents of one kind, which gets a target, and with which injection."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace

from kube.objects import Reason, dig
from webhook.injection.agents.base import Agent, AgentKind, Annotations
from webhook.injection.apply import Injection
from webhook.injection.compare import is_current
from webhook.injection.plan import additions_of, check_new, plan, remarks
from webhook.injection.reasons import CannotInject, Code
from webhook.injection.target import Target
from webhook.injection.versions import Versions


@dataclass(frozen=True, slots=True)
class Choice:
    injection: Injection | None = None
    annotations: Annotations = field(default_factory=dict)
    """For the object itself."""
    skips: dict[str, Reason] = field(default_factory=dict)
    """For each agent that wants the target and does not get its way, why. Best claim first."""
    remarks: tuple[Reason, ...] = ()
    heir: str = ""
    """The agent that takes the injection over as it stands."""

    @property
    def agent(self) -> str:
        return self.heir or (self.injection.agent if self.injection else "")

    def without_agent(self, reason: Reason) -> "Choice":
        return Choice(skips={self.agent: reason} | self.skips if self.agent else self.skips)


def candidates(kind: AgentKind, agents: Iterable[Agent], versions: Versions) -> list[Agent]:
    """The agents of a kind that want the target, best claim first."""
    target, current = versions.submitted.target, versions.stored.agent(kind)

    def wants_it(agent: Agent) -> bool:
        if agent.selector is None:
            return agent.name == current
        return agent.selector.matches(target.kind, target.name, target.labels)

    wanting = (each for each in agents if type(each) is kind and not each.deleting and wants_it(each))
    return sorted(wanting, key=lambda agent: rank(agent, current))


def rank(agent: Agent, current: str = "") -> tuple[bool, int, bool, bool, str, str]:
    """A namespace's own agent comes first, then the higher priority, and naming before selecting.

    Among equals the agent that is already there stays, and else the older wins.
    """
    selects_by_label = agent.selector is not None and not agent.selector.named
    return agent.is_cluster, -agent.priority, selects_by_label, agent.name != current, agent.created, agent.name


def choose(ranked: list[Agent], versions: Versions, target: Target) -> Choice:
    """The first candidate that can be injected wins. `target` is the user's, with other kinds' agents added."""
    skips: dict[str, Reason] = {}
    for position, agent in enumerate(ranked):
        try:
            choice = _try_agent(agent, versions, target)
        except CannotInject as error:
            skips[agent.name] = error.reason
            continue
        if rivals := [rival.name for rival in ranked[position:] if rival.name != choice.agent]:
            message = f"agent {choice.agent} has the better claim; a workload carries only one"
            skips |= dict.fromkeys(rivals, Code.CLAIMED.because(message))
        return replace(choice, skips=skips | choice.skips) if skips else choice
    return Choice(skips=skips)


def _try_agent(agent: Agent, versions: Versions, target: Target) -> Choice:
    """Raises CannotInject."""
    kind, stored = type(agent), versions.stored.target
    running = versions.running.get(kind)
    if running and running.breaks_pods:
        running = None  # nothing is worth keeping that

    if not agent.enabled:
        raise CannotInject(Code.DISABLED, "the agent has spec.enabled set to false")

    if blocked := agent.blocked.get(target.namespace):
        if running and running.agent == agent.name and agent.is_spared_by_block(running):
            return Choice(running, kind.kept_annotations(stored), skips={agent.name: blocked})
        raise CannotInject(Code(blocked.code), blocked.message)

    # Whichever agent is running stays until the controller has checked this one.
    if agent.is_pending and running and running.agent:
        return Choice(running, kind.kept_annotations(stored))

    # An agent with a problem keeps pods that work. It gets no new ones, which might never start.
    if problem := agent.problem:
        if running and running.agent == agent.name and agent.can_keep(running):
            return Choice(running, kind.kept_annotations(stored), skips={agent.name: problem})
        raise CannotInject(Code(problem.code), problem.message)

    if agent.hold:
        return _hold(agent, agent.hold, versions, target)
    return _inject(agent, versions, target)


def _hold(agent: Agent, reason: Reason, versions: Versions, target: Target) -> Choice:
    """A workload keeps the injection that it has of this agent, and a deploy takes it along."""
    kind = type(agent)
    if versions.stored.agent(kind) != agent.name:
        raise CannotInject(Code(reason.code), reason.message)
    kept = versions.stored.injections[kind]
    if kind in versions.running and not kept.breaks_pods:
        with suppress(CannotInject):
            if (choice := _inject(agent, versions, target)).injection is kept:
                return choice
    elif kept.is_whole:
        kept = replace(plan(agent, additions_of(agent, kept), target), author=kept.author)
        check_new(agent, kept, target)
    else:
        raise CannotInject(Code(reason.code), reason.message)
    return Choice(kept, kind.kept_annotations(versions.stored.target), skips={agent.name: reason})


def _inject(agent: Agent, versions: Versions, target: Target) -> Choice:
    """Prefer what is stored, then what was submitted, and write the plan only if neither does its job."""
    kind, stored, heir = type(agent), versions.stored.target, ""
    in_use = versions.stored.injections[kind] if versions.stored.agent(kind) == agent.name else None
    running = in_use if kind in versions.running else None
    anyones = versions.running.get(kind)
    submitted = versions.submitted.injections.get(kind)

    additions = agent.additions(target, in_use)
    planned = plan(agent, additions, target)

    if running and (is_current(running, planned) or agent.is_earlier_form(running, planned, stored)):
        used, annotations = running, agent.annotations(running, stored, adopted=False)
    elif running and agent.can_adopt(running, planned, stored):
        used, annotations = running, agent.annotations(running, stored, adopted=True)
    elif anyones and agent.can_take_over(anyones, planned):
        used, annotations, heir = anyones, agent.annotations(anyones, stored, adopted=False), agent.name
    else:
        check_new(agent, planned, target)
        used = submitted if submitted and _is_intact(submitted, planned, target) else planned
        annotations = agent.annotations(used, None, adopted=False)
    return Choice(used, annotations, remarks=tuple(remarks(agent, additions, target, planned, used)), heir=heir)


def _is_intact(submitted: Injection, planned: Injection, target: Target) -> bool:
    """`kubectl set image '*=...'` gives the installer the application's image, and leaves its stamp as it was."""
    overwritten = dig(submitted.installer, "image") in [each.get("image") for each in target.containers]
    return is_current(submitted, planned) and submitted.evictable == planned.evictable and not overwritten
