"""The workloads that concern an agent: what they are, what they should be, and how to get them there."""

import random
import time
from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import dataclass, replace

from controller.agents import ownership
from controller.agents.workloads import Workload
from kube.client import Client
from kube.errors import ApiError, Conflict, NotFound
from kube.informer import Informer
from kube.objects import Key, Obj, Reason
from webhook.injection.agent import Agent
from webhook.injection.decision import decide
from webhook.injection.names import MARKER_LABEL
from webhook.injection.targeting import selects
from webhook.injection.workloads import template_of

# An agent with thousands of workloads, or a webhook that times out, must not keep a worker.
SECONDS_PER_PASS = 5.0

NOT_APPLIED = Reason(
    "WebhookNotApplied",
    "the webhook has not brought it into line; check that the webhook's pods are ready and that the API "
    "server can reach them",
)


@dataclass(frozen=True, slots=True)
class Standing:
    """A workload beside the decision about it. Holds no template, as there may be thousands."""

    workload: Workload
    winner: str
    skips: dict[str, Reason]
    remarks: tuple[Reason, ...]
    outdated: bool
    """Whether it differs from the decision."""
    may_touch: bool
    problem: Reason | None = None
    """Why it is still outdated after a nudge."""
    rolled: bool = False
    """Whether this pass changed its template."""

    @property
    def needs_work(self) -> bool:
        return self.may_touch and (self.outdated or self.workload.has_leftovers)


class Fleet:
    def __init__(
        self,
        client: Client,
        caches: dict[str, Informer[Workload]],
        is_enabled: Callable[[str], bool],
        excluded: Container[str],
    ) -> None:
        self._client, self._caches, self._is_enabled, self._excluded = client, caches, is_enabled, excluded

    def concerning(self, key: Key, agent: Agent | None) -> list[Workload]:
        """The workloads that an agent wants, and those that carry any trace of it."""
        found = [workload for cache in self._caches.values() for workload in cache.lookup(key)]
        found += [workload for workload in self._wanted_by(agent) if workload.agent != key.name]
        return sorted(found, key=lambda workload: (workload.kind, workload.key))

    def _wanted_by(self, agent: Agent | None) -> Iterator[Workload]:
        if agent is None or agent.target is None or agent.deleting:
            return
        if named := agent.target.named:
            yield from filter(None, [self._caches[named[0]].get(Key(agent.key.namespace, named[1]))])
            return
        for cache in self._caches.values():
            for workload in cache.lookup(agent.key.namespace):
                if selects(agent.target, workload.kind, workload.key.name, workload.label_values()):
                    yield workload

    def assess(self, workload: Workload, agents: Iterable[Agent]) -> Standing:
        agents, obj = list(agents), workload.as_object()
        enabled = self._is_enabled(workload.key.namespace)
        decision = decide(obj, agents, enabled=enabled)
        # An agent that has not been checked yet is left to its own pass.
        unchecked = any(each.name == decision.agent and each.is_unchecked for each in agents)
        reachable = (enabled or workload.is_marked) and workload.key.namespace not in self._excluded
        may_touch = reachable and not unchecked
        return Standing(workload, decision.agent, decision.skips, decision.remarks, decision.workload != obj, may_touch)

    def converge(self, standings: list[Standing], agents_for: Callable[[Workload], list[Agent]]) -> list[Standing]:
        """Nudge as many as time allows, in random order so that a few that never settle starve no others."""
        standings, deadline = list(standings), time.monotonic() + SECONDS_PER_PASS
        due = [index for index, standing in enumerate(standings) if standing.needs_work]
        for index in random.sample(due, len(due)):
            if time.monotonic() > deadline:
                break
            standings[index] = self._settle(standings[index], agents_for)
        return standings

    def hand_to_webhook(self, workload: Workload) -> None:
        """Mark an injection that is not ours, in a namespace that is not enabled, so that the webhook removes it."""
        client = self._client.writing_as(ownership.RESTORER)
        obj = ownership.release(client, client.get(workload.resource, workload.key))
        obj = client.patch(workload.resource, workload.key, {"metadata": {"labels": {MARKER_LABEL: "true"}}})
        self._caches[workload.kind].absorb(ownership.release(client, obj))

    def _settle(self, standing: Standing, agents_for: Callable[[Workload], list[Agent]]) -> Standing:
        before = standing.workload
        try:
            obj = self._nudge(before)
        except NotFound:
            return replace(standing, outdated=False, may_touch=False)
        except Conflict:
            return standing
        except ApiError as error:
            return replace(standing, problem=Reason("UpdateRefused", f"the API server refused to update it: {error}"))
        self._caches[before.kind].absorb(obj)
        if (after := Workload.of(obj)) is None:
            return replace(standing, outdated=False, may_touch=False)
        settled = self.assess(after, agents_for(after))
        rolled = template_of(obj) != template_of(before.as_object())
        return replace(settled, rolled=rolled, problem=NOT_APPLIED if settled.needs_work else None)

    def _nudge(self, workload: Workload) -> Obj:
        """Make the API server run admission. An empty patch can undo nobody's deploy and owns no field."""
        if workload.has_leftovers:
            return ownership.release(self._client, self._client.get(workload.resource, workload.key))
        return self._client.patch(workload.resource, workload.key, {})
