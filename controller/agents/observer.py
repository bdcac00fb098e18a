"""Deciding about an agent's workloads: only those that have changed, and once for all the agents that share one."""

from dataclasses import replace
from functools import cache
from typing import NamedTuple

from controller.agents.fleet import Fleet
from controller.agents.roster import Roster
from controller.agents.state import WorkloadState
from controller.agents.workloads import CachedWorkload, WorkloadKey
from crds.rollout import RolloutStatus
from kube.objects import Key
from webhook.injection.agents.base import Agent
from webhook.injection.agents.lightrun.agent import LightrunAgent
from webhook.injection.select import agent_name


class _Inputs(NamedTuple):
    """What a decision goes by, apart from the workload and its pods."""

    agent_changes: int
    is_enabled: bool
    is_for_cluster_agent: bool


class Observer:
    def __init__(self, fleet: Fleet) -> None:
        self.fleet = fleet
        self._rosters: dict[str, dict[Key, Roster]] = {}
        """By namespace, which is empty for cluster agents."""
        self._shared: dict[WorkloadKey, tuple[_Inputs, WorkloadState]] = {}
        """Of the workloads that several agents want."""
        fleet.on_change(self._mark)

    def observe(self, key: Key, agent: Agent | None) -> Roster:
        """`agent` is as this pass sees it, which may be ahead of the cache."""
        # It is listed before anything is read, so that no change falls in between.
        rosters = self._rosters.setdefault(key.namespace, {})
        if key not in rosters:
            rosters[key] = Roster(agent_name(key))
        roster = rosters[key]
        if agent == (cached := self.fleet.agents.get(key)):
            agent = cached
        try:
            self._update(roster, key, agent)
        except BaseException:
            del rosters[key]
            raise
        if len(roster) <= 1:  # not worth its memory
            del rosters[key]
        for state in roster.unsettled():
            self._prepare(state)
        return roster

    def state_of(self, workload: CachedWorkload, key: Key, own: Agent | None, *, enabled: bool) -> WorkloadState:
        fleet, namespace = self.fleet, workload.key.namespace
        agents, pods = fleet.agents_for(workload, own), fleet.pods_of(workload.identity)
        state = WorkloadState.of(fleet.kind, workload, pods, agents, enabled=enabled)
        state.is_for_cluster_agent = not key.namespace
        state.may_nudge &= namespace not in fleet.settings.excluded_namespaces
        return state

    def _update(self, roster: Roster, key: Key, agent: Agent | None) -> None:
        # Asked once, since every state must fit the basis. A change to a namespace marks its workloads too.
        is_enabled = cache(self.fleet.namespaces.is_enabled)
        basis = as_decided_from(agent or self.fleet.agents.get(key)), agent is None, is_enabled(key.namespace)
        # The agent's own change marks what is not in the roster, to which a pass may be adding at that moment.
        marks = roster.take_marked().items()
        marked = {each for each, has_changed in marks if has_changed or not self._is_current(roster.get(each))}
        if basis == roster.basis:
            for identity in marked:
                roster.discard(identity)
            workloads = self.fleet.concerning_among(marked, key, agent)
        else:
            roster.clear()
            workloads = self.fleet.concerning(key, agent)
        for workload in workloads:
            if state := self._decide(workload, key, agent, enabled=is_enabled(workload.key.namespace)):
                # A halt may take the revision back from any workload.
                roster.add(state, may_settle=not (agent and agent.hold))
        roster.basis = basis

    def _is_current(self, state: WorkloadState | None) -> bool:
        fleet = self.fleet
        if state is None:
            return False
        return state.workload == fleet.workload(state.identity) and state.pods == fleet.pods_of(state.identity)

    def _decide(self, cached: CachedWorkload, key: Key, agent: Agent | None, *, enabled: bool) -> WorkloadState | None:
        """None if the workload turns out to be gone."""
        fleet, identity = self.fleet, cached.identity
        inputs = _Inputs(fleet.agents.changes, enabled, not key.namespace)
        is_cached_agent = agent is None or agent is fleet.agents.get(key)
        if is_cached_agent and (shared := self._shared.get(identity)):
            made_from, state = shared
            if made_from == inputs and state.workload == cached and state.pods == fleet.pods_of(identity):
                return state
        workload = fleet.fetch_template(cached) if enabled and not cached.has_opted_out else cached
        if workload is None:
            return None
        state = self.state_of(workload, key, agent, enabled=enabled)
        if is_cached_agent and len({state.agent, *state.skips} - {""}) > 1:
            self._shared[identity] = inputs, state
        return state

    def _prepare(self, state: WorkloadState) -> None:
        """For another pass. A write that changes nothing of ours moves the version, which a nudge must state."""
        state.problem = state.refusal = state.failure = None
        cached = self.fleet.workload(state.identity)
        if cached and cached.version != state.workload.version and cached == state.workload:
            state.workload = replace(state.workload, version=cached.version)

    def _mark(self, identity: WorkloadKey, concerned: set[Key], cause: Key | None) -> list[Key]:
        """Returns the agents in whose rosters it is now marked. One that has itself changed goes by its basis."""
        self._shared.pop(identity, None)
        rosters = self._rosters.get(identity.key.namespace, {}) | self._rosters.get("", {})
        marked = [key for key, roster in rosters.items() if (key != cause if identity in roster else key in concerned)]
        for key in marked:
            rosters[key].mark(identity, has_changed=key != cause)
        return marked


def as_decided_from(agent: Agent | None) -> Agent | None:
    """Passes keep their notes in `status.rollout`. What a decision needs of those is in `hold` and `refused`."""
    if not isinstance(agent, LightrunAgent):
        return agent
    return replace(agent, status=agent.status.model_copy(update={"rollout": RolloutStatus()}))
