"""What one write does to a workload. `decide` says what it should be; this says whether now is the time.

A deploy takes the current agent. Any other write keeps the stored injection, unless it is the user's
opt-out or the controller's nudge. So only the controller restarts pods for an agent's sake.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from kube.objects import Obj, is_deleting
from webhook.injection import size
from webhook.injection.agents.base import Agent, AgentKind
from webhook.injection.decision import Decision, carry_out, decide_between, kept
from webhook.injection.mover import Mover
from webhook.injection.reasons import Code
from webhook.injection.step import Nudge, Step, with_step
from webhook.injection.target import Target, template_of
from webhook.injection.versions import Versions

REFUSED = Code.PODS_REFUSED.because("its pods are not admitted with the agent; the agent's status has the refusal")
WAITING = Code.WAITING.because("it keeps what it has until its turn in the rollout")

Steps = dict[AgentKind, Step | None]


@dataclass(frozen=True, slots=True, kw_only=True)
class Write:
    versions: Versions
    kinds: Sequence[AgentKind]
    is_creation: bool
    enabled: bool
    """Whether the namespace has opted in."""
    nudge: tuple[Nudge, AgentKind] | None
    now: datetime

    def admit(self, agents: Sequence[Agent]) -> Decision:
        submitted = self.versions.submitted.target
        if self.nudge and not (self.is_creation or self.versions.is_changed or is_deleting(submitted.obj)):
            return self._nudged(*self.nudge, agents)
        agents = [replace(each, hold=REFUSED) if _is_refused(each, submitted) else each for each in agents]
        decision = decide_between(self.versions, agents, enabled=self.enabled, kinds=self.kinds)
        if is_deleting(submitted.obj):
            return decision
        if self.is_creation:
            return self._created(decision, agents)
        steps = self._stored_steps()
        if self.versions.is_changed:
            lasting = {kind: step if step and step.action == "Withdraw" else None for kind, step in steps.items()}
            return _recorded(decision, lasting)
        return self._unprompted(decision, steps)

    def _created(self, decision: Decision, agents: Sequence[Agent]) -> Decision:
        """A backup is restored one kind after another, and the agents come last. Their workloads wait for them."""
        steps: Steps = dict.fromkeys(self.kinds)
        if self.enabled and not self.versions.submitted.target.has_opted_out:
            for kind, found in self.versions.running.items():
                exists = any(type(each) is kind and each.name == found.agent for each in agents)
                if found.agent and found.is_whole and not exists and not decision.choices[kind].agent:
                    steps[kind] = Step(action="AwaitAgent", agent=found.agent, started_at=self.now)
        return _recorded(self._keeping(decision, [kind for kind, step in steps.items() if step]), steps)

    def _unprompted(self, decision: Decision, steps: Steps) -> Decision:
        """Only an opt-out, and an injection with which no pod can start, do not wait for their turn."""
        running = self.versions.running
        if template_of(decision.workload) == self.versions.stored.target.template:
            return _recorded(decision, steps)
        if self.versions.submitted.target.has_opted_out:
            return _recorded(decision, dict.fromkeys(steps))
        changed = [kind for kind, choice in decision.choices.items() if choice.injection is not running.get(kind)]
        broken = [kind for kind in changed if kind in running and running[kind].breaks_pods]
        decision = self._keeping(decision, [kind for kind in changed if kind not in broken])
        return _recorded(decision, steps | dict.fromkeys(broken))

    def _keeping(self, decision: Decision, kinds: Sequence[AgentKind]) -> Decision:
        """With these kinds left as they are stored."""
        if not kinds:
            return decision
        choices = dict(decision.choices)
        for kind in kinds:
            waits = {choices[kind].agent: WAITING} if choices[kind].agent else {}
            choices[kind] = replace(kept(kind, self.versions), skips=waits | choices[kind].skips)
        return carry_out(self.versions, choices)

    def _nudged(self, nudge: Nudge, kind: AgentKind, agents: Sequence[Agent]) -> Decision:
        """Each kind of agent has a rollout of its own, so the others stay as they are."""
        versions, steps = self.versions, self._stored_steps()
        mover, running = Mover(versions, self.kinds, kind, self.now), versions.running.get(kind)
        if nudge is Nudge.WITHDRAW and running:
            decision, withdrawal = mover.withdrawn(steps[kind])
            return _recorded(decision, _after(steps, kind, withdrawal))
        decision = decide_between(versions, agents, enabled=self.enabled, kinds=self.kinds, only=kind)
        is_due = template_of(decision.workload) != versions.stored.target.template
        is_urgent = versions.submitted.target.has_opted_out or (running is not None and running.breaks_pods)
        if is_due and not is_urgent and nudge in (Nudge.UPDATE, Nudge.TRIAL):
            step = mover.next_step(decision, steps[kind], agents, is_trial=nudge is Nudge.TRIAL)
            return _recorded(decision, _after(steps, kind, step))
        return self._unprompted(decision, steps | {kind: None} if nudge is Nudge.FINISH else steps)

    def _stored_steps(self) -> Steps:
        """Only what is stored counts: `kubectl replace` drops the records, and a rollback brings old ones."""
        return {kind: Step.of(self.versions.stored.target.obj, kind) for kind in self.kinds}


def _is_refused(agent: Agent, target: Target) -> bool:
    return bool(agent.refused) and agent.subject_of(target) in agent.refused


def _after(steps: Steps, kind: AgentKind, step: Step | None) -> Steps:
    """A step ends the other kinds' trials for good. Its failing pods are no evidence against them."""
    over = {"original": "", "ready_before": 0, "was_healthy": False, "undo": None}
    return {each: last and last.model_copy(update=over) for each, last in steps.items()} | {kind: step}


def _recorded(decision: Decision, steps: Steps) -> Decision:
    workload = decision.workload
    for kind, step in steps.items():
        workload = _with_record(workload, kind, step)
    return decision if workload is decision.workload else replace(decision, workload=workload)


def _with_record(workload: Obj, kind: AgentKind, step: Step | None) -> Obj:
    """A record that does not fit loses its way back. One that still does not fit is left out."""
    recorded = with_step(workload, kind, step)
    if step and size.excess(Target.of(recorded), is_new=step.undo is not None):
        return _with_record(workload, kind, step.model_copy(update={"undo": None}) if step.undo else None)
    return recorded
