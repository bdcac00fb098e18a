"""The requests that one pass makes about workloads, and what their answers mean for each workload's state."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from controller.agents import precheck, writes
from controller.agents.observer import Observer
from controller.agents.precheck import Refusal
from controller.agents.roster import Roster, States
from controller.agents.state import WorkloadState
from controller.agents.workloads import WorkloadKey
from controller.runtime.clock import Clock
from kube.client import Client
from kube.errors import ApiError, Conflict, NotFound
from kube.objects import Key, Obj, Reason
from webhook.injection.agents import AGENT_KINDS
from webhook.injection.agents.lightrun.agent import LightrunAgent
from webhook.injection.decision import restore
from webhook.injection.select import agent_name
from webhook.injection.step import Nudge, Step
from webhook.injection.target import Target, template_of, with_template

# An agent with thousands of workloads, or a webhook that times out, must not keep a worker.
SECONDS_PER_PASS = 5.0

NOT_APPLIED = Reason(
    "WebhookNotApplied",
    "the webhook has not brought it into line; check that the webhook's pods are ready and that the API "
    "server can reach them",
)


class _NotApplied(Exception):
    pass


class Nudger:
    """Holds the state of each workload that concerns an agent, and keeps it current as it writes."""

    def __init__(self, client: Client, observer: Observer, key: Key, clock: Clock, *, is_cautious: bool) -> None:
        """Unless it `is_cautious`, it restarts a workload even if that workload's own pods are refused."""
        self._key, self._is_cautious = key, is_cautious
        self._client, self._observer, self._fleet, self._clock = client, observer, observer.fleet, clock
        self._agent: LightrunAgent | None = None
        self._roster = Roster(agent_name(key))
        self._states: dict[WorkloadKey, WorkloadState] = {}
        self._deadline = 0.0
        self.is_unfinished = False
        """Whether something that was due is left for the next pass."""
        self.has_met_conflict = False

    @property
    def unsettled(self) -> list[WorkloadState]:
        """As they are by now, those that were not settled when the pass began."""
        return list(self._states.values())

    @property
    def states(self) -> States:
        return self._roster.beside(self._states.values())

    def observe(self, agent: LightrunAgent | None) -> None:
        self._agent, self._roster = agent, self._observer.observe(self._key, agent)
        self._states = {state.identity: state for state in self._roster.unsettled()}
        self._deadline = time.monotonic() + SECONDS_PER_PASS

    def has_time(self, *, needed: bool = True) -> bool:
        if time.monotonic() < self._deadline:
            return True
        self._clock.recheck_in(0.1)
        self.is_unfinished |= needed
        return False

    def check(self, state: WorkloadState) -> None:
        """Set its `refusal`, from a recent answer if there is one."""
        with self._answering(state):
            find_out = partial(self._refusal, state)
            state.refusal = self._fleet.answers.ask(state.identity, self.question(state), find_out, self._clock)

    def is_admissible(self, state: WorkloadState) -> bool:
        """Whether its next pods would be admitted, asked afresh."""
        if not state.workload.makes_pods:
            return True
        with self._answering(state):
            found = self._refusal(state)
            state.refusal = self._fleet.answers.note(state.identity, self.question(state), found, self._clock)
            return state.refusal is None
        return False

    def send(self, state: WorkloadState, nudge: Nudge) -> bool:
        """Returns whether that has changed its template. Raises what leaves this in doubt."""
        with self._answering(state, raise_from=500):
            obj = writes.send(self._client, state.workload, nudge)
            after, has_changed = self._take_in(state, obj), template_of(obj) != state.workload.target().template
            is_in_vain = not has_changed if nudge is Nudge.WITHDRAW else after is not None and after.is_outdated
            if after and is_in_vain and nudge is not Nudge.FINISH:
                after.problem = NOT_APPLIED
            return has_changed
        return False

    def take_out(self, identity: WorkloadKey) -> bool:
        """Remove a broken injection that the webhook has not mended. The workload gets the agent back in its turn."""
        state, kind = self._states.get(identity), self._fleet.kind
        if not (state and state.breaks_pods and state.problem == NOT_APPLIED):
            return False

        def is_broken(obj: Obj) -> bool:
            found = kind.find(Target.of(obj), None)
            return found is not None and found.breaks_pods

        with self._answering(state):
            obj = self._client.get(state.workload.resource, state.workload.key)
            # If ours is up, and a later webhook breaks what it injects, every write would be in vain and cause another.
            if is_broken(obj) and not is_broken(writes.restore(self._client.dry_run(), obj, [kind])):
                if (after := self._take_in(state, writes.restore(self._client, obj, [kind]))) and after.is_outdated:
                    after.problem = NOT_APPLIED
                return True
        return False

    def tidy(self, state: WorkloadState) -> None:
        with self._answering(state):
            if (after := self._take_in(state, writes.tidy(self._client, state.workload))) and after.is_untidy:
                after.problem = NOT_APPLIED

    def set_partition(self, state: WorkloadState, *, present: bool) -> None:
        with self._answering(state):
            self._take_in(state, writes.set_partition(self._client, state.workload, present=present))

    def _take_in(self, state: WorkloadState, obj: Obj) -> WorkloadState | None:
        if (workload := self._fleet.absorb(obj)) is None:
            del self._states[state.identity]
            return None
        enabled = self._fleet.namespaces.is_enabled(workload.key.namespace)
        after = self._observer.state_of(workload, self._key, self._agent, enabled=enabled)
        self._states[workload.identity] = after
        after.refusal = state.refusal if after.is_outdated else None
        return after

    @contextmanager
    def _answering(self, state: WorkloadState, raise_from: int = 600) -> Iterator[None]:
        """One workload's failure must not hold up the others."""
        try:
            yield
        except NotFound:
            self._states.pop(state.identity, None)
        except Conflict:
            self.has_met_conflict = True
            self.is_unfinished |= not state.workload.needs_slot  # the others are waiting for their turn in any case
            self._clock.recheck_in(0.1)
            if obj := self._client.find(state.workload.resource, state.workload.key):  # the watch may have stalled
                self._fleet.absorb(obj)
        except _NotApplied:
            state.problem = NOT_APPLIED
        except ApiError as error:
            if error.code >= raise_from:
                raise
            state.problem = Reason("UpdateRefused", f"the API server refused to update it: {error}")

    def question(self, state: WorkloadState) -> object:
        return state.workload.object_hash, state.agent, self._is_cautious, self._agent and self._agent.revision

    def _refusal(self, state: WorkloadState) -> Refusal | None:
        workload = state.workload
        if not state.is_outdated:
            obj = self._client.get(workload.resource, workload.key)
            others = [kind for kind in AGENT_KINDS if kind is not self._fleet.kind]
            refusal = precheck.compare(self._client, restore(obj, others), restore(obj))
            # During a step, the larger new pods may have filled a quota so far that the user's own fit no more.
            if refusal and state.is_updating and refusal.words != refusal.other_words:
                return replace(refusal, other_words="")
            return refusal if refusal and refusal.is_agents_fault else None

        obj, today = writes.send(self._client.dry_run(), workload, Nudge.UPDATE), workload.target().template
        step, revision = Step.of(obj, self._fleet.kind), self._agent.revision if self._agent else ""
        # The webhook's idea of the agent may be older or newer than ours.
        if template_of(obj) == today or (step and step.action == "Update" and step.revision != revision):
            raise _NotApplied
        refusal = precheck.compare(self._client, obj, with_template(obj, today))
        # If its own pods are refused too, a restart could lose those that it has.
        return refusal if refusal and (refusal.is_agents_fault or (state.pods and self._is_cautious)) else None
