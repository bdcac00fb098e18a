"""All that decides about workloads, as far as the user may read it: agents, namespaces and the registration."""

from collections.abc import Iterable, Sequence

from crds.cluster_agent import AGENT_DEFINITIONS, CLUSTER_AGENT, definition_for
from crds.lightrun import AgentStatus
from kube.client import Client
from kube.discovery import Discovery
from kube.errors import Forbidden, NotFound
from kube.index import Index
from kube.objects import Key, Obj, labels_of
from kube.resources import MUTATING_WEBHOOKS, NAMESPACES, Resource
from kubegraft.diagnose.registration import covers, entry_for, registrations
from webhook.injection.agents.lightrun.agent import LightrunAgent as Agent
from webhook.injection.agents.lightrun.kinds import LIGHTRUN_KINDS, LightrunKind, kind_of
from webhook.injection.choose import Choice
from webhook.injection.decision import decide_between
from webhook.injection.labels import ENABLED, INJECTION_LABEL
from webhook.injection.reasons import Code
from webhook.injection.select import agent_key, index_terms, search_terms
from webhook.injection.target import Target, template_of
from webhook.injection.versions import Versions

Refusals = dict[Resource, Forbidden]


def read_setups(client: Client, namespace: str) -> list["Setup"]:
    """One for each kind of agent. An empty namespace means all of them."""
    refusals: Refusals = {}
    agents: list[Obj] = []
    namespaces: list[Obj] = []
    registered: list[Obj] = []
    discovery = Discovery(client)
    for resource in (each.resource for each in AGENT_DEFINITIONS):
        try:
            agents += client.items(resource, namespace)
        except NotFound:
            continue  # its CRD is not installed
        except Forbidden as error:
            if discovery.serves(resource):
                refusals[resource] = error
    try:
        # A RoleBinding can let a user get their own namespace, but never list any.
        namespaces += [client.get(NAMESPACES, Key("", namespace))] if namespace else client.items(NAMESPACES)
    except Forbidden as error:
        refusals[NAMESPACES] = error
    try:
        registered += registrations(client)
    except Forbidden as error:
        refusals[MUTATING_WEBHOOKS] = error
    labels = {Key.of(each).name: labels_of(each) for each in namespaces}
    return [
        Setup(kind, (each for each in agents if kind_of(each) is kind), labels, registered, refusals)
        for kind in LIGHTRUN_KINDS
    ]


class Setup:
    """For one kind of agent. Only the agents differ between the kinds."""

    def __init__(
        self,
        kind: LightrunKind,
        agents: Iterable[Obj],
        labels: dict[str, dict[str, str]],
        registered: Sequence[Obj],
        refusals: Refusals,
    ) -> None:
        """`labels` are those of each namespace."""
        self.kind, self.labels, self.registrations, self.refusals = kind, labels, registered, refusals
        self.agents: dict[Key, Agent] = {}
        self._statuses: dict[Key, AgentStatus] = {}
        self._index = Index()
        for obj in agents:
            agent = kind.of(obj)
            self.agents[agent.key] = agent
            self._statuses[agent.key] = definition_for(obj).read_status(obj)
            self._index.add(agent.key, index_terms(agent.key, agent.selector))

    def require(self, resource: Resource) -> None:
        """Raises Forbidden if that could not be read."""
        if resource in self.refusals:
            raise self.refusals[resource]

    def agent(self, namespace: str, name: str) -> Agent | None:
        return self.agents.get(agent_key(namespace, name))

    def status(self, agent: Agent) -> AgentStatus:
        return self._statuses[agent.key]

    def agents_for(self, target: Target) -> list[Agent]:
        """Those that work in its namespace, and may want it or have it."""
        if not self.agents:
            return []
        namespace, current = target.namespace, self.kind.agent_in(target)
        keys = {
            key
            for scope in (namespace, "")
            for term in search_terms(scope, target.kind, target.name, target.labels, current)
            for key in self._index[term]
        }
        return [self.agents[key] for key in sorted(keys) if self.works_in(self.agents[key], namespace)]

    def agents_in(self, namespace: str) -> list[Agent]:
        return [each for each in self.agents.values() if self.works_in(each, namespace)]

    def decide(self, workload: Obj, agents: Sequence[Agent], *, enabled: bool = True) -> tuple[Choice, Obj]:
        """This kind's choice for a stored workload, and the template that results. Other kinds keep what they have."""
        versions = Versions.of(workload, workload, LIGHTRUN_KINDS)
        decision = decide_between(versions, agents, enabled=enabled, kinds=LIGHTRUN_KINDS, only=self.kind)
        return decision.choices[self.kind], template_of(decision.workload)

    def works_in(self, agent: Agent, namespace: str) -> bool:
        if not agent.is_cluster:
            return agent.key.namespace == namespace
        return namespace in self.labels and agent.reaches(self.labels[namespace])

    def refusal_of(self, namespace: str, name: str) -> Forbidden | None:
        """What keeps us from knowing what the agent of that name asks for in a namespace."""
        if not name:
            return None
        return self.own_refusal if agent_key(namespace, name).namespace else self.cluster_refusal

    @property
    def own_refusal(self) -> Forbidden | None:
        """What keeps us from knowing a namespace's own agents."""
        return self.refusals.get(self.kind.definition.resource)

    @property
    def cluster_refusal(self) -> Forbidden | None:
        """What keeps us from knowing which cluster agents work where."""
        unplaced = self.refusals.get(NAMESPACES) if any(not key.namespace for key in self.agents) else None
        return self.refusals.get(CLUSTER_AGENT.resource) or unplaced

    def is_enabled(self, namespace: str) -> bool:
        """Where its labels cannot be read, its agents have been told."""
        if namespace in self.labels:
            return self.labels[namespace].get(INJECTION_LABEL) == ENABLED
        reports = (status.condition("Ready") for key, status in self._statuses.items() if key.namespace == namespace)
        return not any(each and each.reason == Code.NAMESPACE_NOT_ENABLED for each in reports)

    def is_unseen(self, namespace: str, route: str) -> bool:
        """Whether it is certain that the webhook is not asked there, even if the namespace has opted in."""
        if MUTATING_WEBHOOKS in self.refusals or namespace not in self.labels:
            return False
        return self.covering(namespace, route) is None

    def covering(self, namespace: str, route: str) -> Obj | None:
        labels = self.labels[namespace] | {INJECTION_LABEL: ENABLED}
        return next((each for each in self.registrations if covers(entry_for(each, route), labels)), None)
