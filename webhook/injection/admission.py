"""What one write does to a workload. `decide` says what it should be; this says whether now is the time.

A deploy takes the current agent. Any other write keeps the stored injection, unless it is the user's
opt-out or the controller's nudge. So only the controller restarts pods for an agent's sake.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

import jsonpatch

from kube.objects import Obj, digest, is_deleting, with_metadata
from kube.rollout import Rollout
from webhook.injection import size
from webhook.injection.agents.base import Agent, AgentKind
from webhook.injection.apply import Injection
from webhook.injection.choose import Choice
from webhook.injection.compare import injection_digest
from webhook.injection.decision import Decision, carry_out, decide_between
from webhook.injection.patch import patch_between
from webhook.injection.reasons import Code
from webhook.injection.step import Nudge, Step, Undo, with_step
from webhook.injection.target import Target, template_of, with_template
from webhook.injection.versions import Version, Versions

REFUSED = Code.PODS_REFUSED.because("its pods are not admitted with the agent; the agent's status has the refusal")
WAITING = Code.WAITING.because("it keeps what it has until its turn in the rollout")
# A workload that is still unwell this long after losing an injection has troubles of its own.
RECOVERY = timedelta(minutes=2)


@dataclass(frozen=True, slots=True, kw_only=True)
class Write:
    versions: Versions
    kinds: Sequence[AgentKind]
    is_creation: bool
    enabled: bool
    """Whether the namespace has opted in."""
    nudge: Nudge | None
    now: datetime

    def admit(self, agents: Sequence[Agent]) -> Decision:
        submitted = self.versions.submitted.target
        if self.nudge is None:
            agents = [replace(each, hold=REFUSED) if _is_refused(each, submitted) else each for each in agents]
        decision = decide_between(self.versions, agents, enabled=self.enabled, kinds=self.kinds)
        if is_deleting(submitted.obj):
            return decision
        if self.is_creation:
            return self._created(decision, agents)
        # Only what is stored counts: `kubectl replace` drops the record, and a rollback brings an old one.
        step = Step.of(self.versions.stored.target.obj)
        if self.versions.is_changed:
            return _recorded(decision, step if step and step.action == "Withdraw" else None)
        if self.nudge is Nudge.WITHDRAW and self.versions.running:
            return self._withdrawn(step)
        if template_of(decision.workload) != self.versions.stored.target.template:
            if submitted.has_opted_out or any(each.breaks_pods for each in self.versions.running.values()):
                return _recorded(decision, None)
            if self.nudge in (Nudge.UPDATE, Nudge.TRIAL):
                return _recorded(decision, self._next_step(decision, step, agents))
            decision = self._kept(decision)
        return _recorded(decision, None if self.nudge is Nudge.FINISH else step)

    def _created(self, decision: Decision, agents: Sequence[Agent]) -> Decision:
        """A backup is restored one kind after another, and the agents come last. Their workloads wait for them."""
        if self.enabled and not decision.agent and not self.versions.submitted.target.has_opted_out:
            for kind, found in self.versions.running.items():
                exists = any(type(each) is kind and each.name == found.agent for each in agents)
                if found.agent and found.is_whole and not exists:
                    step = Step(action="AwaitAgent", agent=found.agent, started_at=self.now)
                    return _recorded(self._kept(decision), step)
        return _recorded(decision, None)

    def _kept(self, decision: Decision) -> Decision:
        choices, stored = {}, self.versions.stored
        for kind, choice in decision.choices.items():
            running = stored.injections.get(kind)
            waits = {choice.agent: WAITING} if choice.agent else {}
            choices[kind] = Choice(running, kind.kept_annotations(stored.target), skips=waits | choice.skips)
        return carry_out(self.versions, choices)

    def _next_step(self, decision: Decision, last: Step | None, agents: Sequence[Agent]) -> Step | None:
        """A workload without ready pods needs no record, unless it is an unfinished step that took them."""
        stored = self.versions.stored
        unfinished = self._if_only_change(last) if self.nudge is Nudge.UPDATE else None
        if unfinished and unfinished.action != "Update" and self.now - unfinished.started_at > RECOVERY:
            unfinished = None
        if not (unfinished or Rollout.of(stored.target.obj).ready):
            return None
        owed = unfinished.ready_before if unfinished else 0
        if not decision.agent:
            return self._step("Remove", self._stored_injection().agent, owed)
        last_good = self._last_good(unfinished) if unfinished and unfinished.action == "Update" else stored
        return self._step(
            "Update",
            decision.agent,
            owed,
            revision=next((each.revision for each in agents if each.name == decision.agent), ""),
            was_healthy=unfinished.was_healthy if unfinished else self.nudge is Nudge.TRIAL,
            undo=self._undo(decision.workload, last_good) if last_good and last_good.injections else None,
        )

    def _withdrawn(self, last: Step | None) -> Decision:
        last = self._if_only_change(last)
        if last_good := self._last_good(last):
            decision = Decision(
                last_good.target.obj, {kind: Choice(last_good.injections.get(kind)) for kind in self.kinds}
            )
        else:
            decision = carry_out(self.versions, dict.fromkeys(self.kinds, Choice()))
        found, was_healthy = self._stored_injection(), last is not None and last.was_healthy
        step = self._step("Withdraw", found.agent, was_healthy=was_healthy, withdrawn=injection_digest(found))
        return _recorded(decision, step)

    def _step(self, action: str, agent: str, owed: int = 0, **fields: object) -> Step:
        """`owed` is how many ready pods there were before an unfinished step that this one replaces."""
        rollout = Rollout.of(self.versions.stored.target.obj)
        common = {
            "started_at": self.now,
            "ready_before": max(rollout.ready, owed) if rollout.replaces_pods else 0,
            "original": digest(self.versions.stored.original),
        }
        return Step.model_validate({"action": action, "agent": agent, **common, **fields})

    def _stored_injection(self) -> Injection:
        return next(iter(self.versions.stored.injections.values()))

    def _if_only_change(self, step: Step | None) -> Step | None:
        """A deploy during an outage of the webhook leaves the record in place."""
        return step if step and step.original == digest(self.versions.stored.original) else None

    def _undo(self, workload: Obj, last_good: Version) -> Undo:
        keys = [key for kind in self.kinds for key in kind.annotation_keys]
        annotations = {key: last_good.target.annotations.get(key) for key in keys}
        return Undo(patch=patch_between(template_of(workload), last_good.target.template), annotations=annotations)

    def _last_good(self, step: Step | None) -> Version | None:
        """None where there was no agent, and where going back would not leave the user's part as it is."""
        stored = self.versions.stored
        if step and step.undo:
            with suppress(jsonpatch.JsonPatchException, jsonpatch.JsonPointerException, TypeError):
                template = jsonpatch.apply_patch(stored.target.template, step.undo.patch)
                obj = with_template(self.versions.submitted.target.obj, template)
                version = Version.of(with_metadata(obj, "annotations", step.undo.annotations), self.kinds)
                return version if version.original == stored.original else None
        return None


def _is_refused(agent: Agent, target: Target) -> bool:
    return bool(agent.refused) and agent.subject_of(target) in agent.refused


def _recorded(decision: Decision, step: Step | None) -> Decision:
    """A record that does not fit loses its way back. One that still does not fit is left out."""
    workload = with_step(decision.workload, step)
    if step and size.excess(Target.of(workload), is_new=step.undo is not None):
        return _recorded(decision, step.model_copy(update={"undo": None}) if step.undo else None)
    return decision if workload is decision.workload else replace(decision, workload=workload)
