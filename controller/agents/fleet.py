"""The workloads that concern an agent: what they are, what they should be, and how to get them there."""

import random
import time
from collections.abc import Container, Hashable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from controller.agents import ownership
from controller.agents.workloads import CachedWorkload
from controller.runtime.cleanup import RESTORER
from controller.runtime.reconciler import Reconciler
from kube.client import Selection
from kube.errors import ApiError, Conflict, NotFound
from kube.objects import Key, Obj, Reason, labels_of
from kube.resources import NAMESPACES
from webhook.injection.agents import AGENT_KINDS
from webhook.injection.agents.base import Agent
from webhook.injection.agents.lightrun.agent import LightrunAgent
from webhook.injection.decision import decide
from webhook.injection.labels import ENABLED, INJECTION_LABEL, MARKER_LABEL
from webhook.injection.select import index_terms, search_terms
from webhook.injection.target import WORKLOADS, Target, template_of

# An agent with thousands of workloads, or a webhook that times out, must not keep a worker.
SECONDS_PER_PASS = 5.0

NOT_APPLIED = Reason(
    "WebhookNotApplied",
    "the webhook has not brought it into line; check that the webhook's pods are ready and that the API "
    "server can reach them",
)


@dataclass(frozen=True, slots=True, kw_only=True)
class WorkloadState:
    """A workload beside the decision about it. Holds no parsed template, as there may be thousands."""

    workload: CachedWorkload
    agent: str
    """The one that it should have."""
    skips: dict[str, Reason]
    remarks: tuple[Reason, ...]
    outdated: bool
    """Whether it differs from the decision."""
    may_nudge: bool
    problem: Reason | None = None
    """Why it is still outdated after a nudge."""
    rolled: bool = False
    """Whether this pass changed its template."""

    @property
    def needs_nudge(self) -> bool:
        return self.may_nudge and (self.outdated or self.workload.has_claims)


class Fleet:
    """Wakes the reconciler's agents when their namespace or one of their workloads changes."""

    def __init__(self, reconciler: Reconciler[Any, Any], kind: type[LightrunAgent], excluded: Container[str]) -> None:
        self._client, self._kind, self._excluded = reconciler.client, kind, excluded
        # The webhook decides about every kind at once, so the same decision needs the agents of every kind.
        self._agents = {
            each: reconciler.watch(Selection(each.definition.resource), each.of, index=_agent_terms, optional=True)
            for each in AGENT_KINDS
        }
        self._enabled = reconciler.watch(Selection(NAMESPACES, metadata_only=True), _name_if_enabled, self._agents_in)
        keep = partial(CachedWorkload.of, kind)
        self._workloads = {
            name: reconciler.watch(Selection(resource), keep, self._agents_of, index=CachedWorkload.index_terms)
            for name, resource in WORKLOADS.items()
        }

    def is_enabled(self, namespace: str) -> bool:
        return namespace not in self._excluded and self._enabled.get(Key("", namespace)) is not None

    def unreadable(self, namespace: str) -> list[str]:
        """Workloads that their cache has set aside. Nothing is known of their agents."""
        return [
            f"{kind}/{key.name}"
            for kind, cache in self._workloads.items()
            for key in list(cache.set_aside)
            if key.namespace == namespace
        ]

    def injected_by(self, key: Key) -> list[CachedWorkload]:
        """The workloads that have any trace of an agent."""
        found = [workload for cache in self._workloads.values() for workload in cache.lookup(key)]
        return sorted(found, key=_order)

    def concerning(self, agent: Agent) -> list[CachedWorkload]:
        """Those, and the workloads that it wants."""
        wanted = [workload for workload in self._wanted_by(agent) if workload.agent != agent.name]
        return sorted([*self.injected_by(agent.key), *wanted], key=_order)

    def converge(self, workloads: list[CachedWorkload], own: Agent | None) -> list[WorkloadState]:
        """Nudge as many as time allows, in random order so that a few that never settle starve no others.

        `own` is the agent as this pass sees it, which may be ahead of the cache.
        """
        states = [self._state_of(workload, own) for workload in workloads]
        deadline = time.monotonic() + SECONDS_PER_PASS
        due = [index for index, state in enumerate(states) if state.needs_nudge]
        for index in random.sample(due, len(due)):
            if time.monotonic() > deadline:
                break
            states[index] = self._after_nudge(states[index], own)
        return states

    def hand_to_webhook(self, workload: CachedWorkload) -> None:
        """Mark an injection that is not ours, in a namespace that is not enabled, so that the webhook removes it."""
        client = self._client.writing_as(RESTORER)
        ownership.release(client, client.get(workload.resource, workload.key))
        marked = client.patch(workload.resource, workload.key, {"metadata": {"labels": {MARKER_LABEL: "true"}}})
        self._workloads[workload.kind].absorb(ownership.release(client, marked))

    def _state_of(self, workload: CachedWorkload, own: Agent | None) -> WorkloadState:
        target, namespace = workload.target(), workload.key.namespace
        agents, enabled = self._agents_for(target, namespace, own), self.is_enabled(namespace)
        decision = decide(target.obj, agents, enabled=enabled)
        choice = decision.choices[self._kind]

        webhook_sees_it = (enabled or target.is_marked) and namespace not in self._excluded
        # An agent that has not been checked yet is left to its own pass.
        unchecked = any(
            isinstance(each, self._kind) and each.name == choice.agent and each.is_unchecked for each in agents
        )
        return WorkloadState(
            workload=workload,
            agent=choice.agent,
            skips=choice.skips,
            remarks=choice.remarks,
            outdated=decision.workload != target.obj,
            may_nudge=webhook_sees_it and not unchecked,
        )

    def _after_nudge(self, state: WorkloadState, own: Agent | None) -> WorkloadState:
        before, gone = state.workload, replace(state, outdated=False, may_nudge=False)
        try:
            obj = self._nudge(before)
        except NotFound:
            return gone
        except Conflict:
            return state
        except ApiError as error:
            return replace(state, problem=Reason("UpdateRefused", f"the API server refused to update it: {error}"))
        self._workloads[before.kind].absorb(obj)
        if (after := CachedWorkload.of(self._kind, obj)) is None:
            return gone
        state = self._state_of(after, own)
        rolled = template_of(obj) != before.target().template
        return replace(state, rolled=rolled, problem=NOT_APPLIED if state.needs_nudge else None)

    def _nudge(self, workload: CachedWorkload) -> Obj:
        """Make the API server run admission. An empty patch can undo nobody's deploy and owns no field."""
        if workload.has_claims:
            return ownership.release(self._client, self._client.get(workload.resource, workload.key))
        return self._client.patch(workload.resource, workload.key, {})

    def _wanted_by(self, agent: Agent) -> Iterator[CachedWorkload]:
        selector, namespace = agent.selector, agent.key.namespace
        if selector is None or agent.deleting:
            return
        for kind in selector.kinds:
            if selector.name:
                yield from filter(None, [self._workloads[kind].get(Key(namespace, selector.name))])
            else:
                here = self._workloads[kind].lookup(namespace)
                yield from (each for each in here if selector.matches(kind, each.key.name, each.labels()))

    def _agents_for(self, target: Target, namespace: str, own: Agent | None) -> list[Agent]:
        agents = [own] if own else []
        for kind, cache in self._agents.items():
            cached = cache.lookup(*search_terms(namespace, target.kind, target.name, kind.agent_in(target)))
            agents += [each for each in cached if not (own and kind is self._kind and each.key == own.key)]
        return agents

    def _agents_of(self, workload: CachedWorkload) -> Iterator[Key]:
        namespace, name = workload.key
        if workload.agent:
            yield Key(namespace, workload.agent)
        for agent in self._agents[self._kind].lookup(*search_terms(namespace, workload.kind, name, workload.agent)):
            if agent.selector and agent.selector.matches(workload.kind, name, workload.labels()):
                yield agent.key

    def _agents_in(self, namespace: str) -> Iterator[Key]:
        yield from (agent.key for agent in self._agents[self._kind].lookup(Key(namespace, "*")))
        for cache in self._workloads.values():
            yield from (Key(namespace, workload.agent) for workload in cache.lookup(namespace) if workload.agent)


def _agent_terms(agent: Agent) -> list[Hashable]:
    """Key(namespace, "*") finds all the agents of a namespace."""
    return [Key(agent.key.namespace, "*"), *index_terms(agent.key, agent.selector)]


def _name_if_enabled(namespace: Obj) -> str | None:
    return Key.of(namespace).name if labels_of(namespace).get(INJECTION_LABEL) == ENABLED else None


def _order(workload: CachedWorkload) -> tuple[str, Key]:
    return workload.kind, workload.key
