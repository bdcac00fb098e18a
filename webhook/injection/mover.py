"""Taking one kind of agent a step forward or back in a stored workload, and the record that says so."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta

import jsonpatch

from kube.objects import Obj, with_metadata
from kube.rollout import Rollout
from webhook.injection.agents.base import Agent, AgentKind
from webhook.injection.choose import Choice
from webhook.injection.compare import injection_digest
from webhook.injection.decision import Decision, carry_out, kept
from webhook.injection.patch import patch_between
from webhook.injection.step import Step, Undo
from webhook.injection.target import template_of, with_template
from webhook.injection.versions import Version, Versions

# A workload that is still unwell this long after losing an injection has troubles of its own.
RECOVERY = timedelta(minutes=2)


@dataclass(frozen=True, slots=True)
class Mover:
    versions: Versions
    kinds: Sequence[AgentKind]
    kind: AgentKind
    now: datetime

    def next_step(
        self, decision: Decision, last: Step | None, agents: Sequence[Agent], *, is_trial: bool
    ) -> Step | None:
        """A workload without ready pods needs no record, unless it is an unfinished step that took them."""
        kind, stored = self.kind, self.versions.stored
        unfinished = None if is_trial else self._if_only_change(last)
        if unfinished and unfinished.action != "Update" and self.now - unfinished.started_at > RECOVERY:
            unfinished = None
        if not (unfinished or Rollout.of(stored.target.obj).ready):
            return None
        owed, agent = unfinished.ready_before if unfinished else 0, decision.choices[kind].agent
        if not agent:
            return self._step("Remove", stored.agent(kind), owed)
        last_good = self._last_good(unfinished) if unfinished and unfinished.action == "Update" else stored
        return self._step(
            "Update",
            agent,
            owed,
            revision=next((each.revision for each in agents if type(each) is kind and each.name == agent), ""),
            was_healthy=unfinished.was_healthy if unfinished else is_trial,
            undo=self._undo(decision.workload, last_good) if last_good and kind in last_good.injections else None,
        )

    def withdrawn(self, last: Step | None) -> tuple[Decision, Step]:
        """Back to the last good injection, or else to none."""
        last = self._if_only_change(last)
        if last_good := self._last_good(last):
            choices = {each: Choice(last_good.injections.get(each)) for each in self.kinds}
            decision = Decision(last_good.target.obj, choices)
        else:
            choices = {each: kept(each, self.versions) for each in self.kinds}
            decision = carry_out(self.versions, choices | {self.kind: Choice()})
        found, was_healthy = self.versions.stored.injections[self.kind], last is not None and last.was_healthy
        return decision, self._step("Withdraw", found.agent, was_healthy=was_healthy, withdrawn=injection_digest(found))

    def _step(self, action: str, agent: str, owed: int = 0, **fields: object) -> Step:
        """`owed` is how many ready pods there were before an unfinished step that this one replaces."""
        rollout = Rollout.of(self.versions.stored.target.obj)
        common = {
            "started_at": self.now,
            "ready_before": max(rollout.ready, owed) if rollout.replaces_pods else 0,
            "original": self.versions.stored.digest_without(self.kind),
        }
        return Step.model_validate({"action": action, "agent": agent, **common, **fields})

    def _if_only_change(self, step: Step | None) -> Step | None:
        """A deploy during an outage of the webhook leaves the record in place."""
        return step if step and step.original == self.versions.stored.digest_without(self.kind) else None

    def _undo(self, workload: Obj, last_good: Version) -> Undo:
        annotations = {key: last_good.target.annotations.get(key) for key in self.kind.annotation_keys}
        return Undo(patch=patch_between(template_of(workload), last_good.target.template), annotations=annotations)

    def _last_good(self, step: Step | None) -> Version | None:
        """None where there was no agent, and where going back would not leave the rest of the template as it is."""
        stored = self.versions.stored
        if step and step.undo:
            with suppress(jsonpatch.JsonPatchException, jsonpatch.JsonPointerException, TypeError):
                template = jsonpatch.apply_patch(stored.target.template, step.undo.patch)
                obj = with_template(self.versions.submitted.target.obj, template)
                version = Version.of(with_metadata(obj, "annotations", step.undo.annotations), self.kinds)
                return version if version.digest_without(self.kind) == stored.digest_without(self.kind) else None
        return None
