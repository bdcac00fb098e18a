"""Which SwAgent a pod gets, and what becomes of the pod."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from kube.objects import Key, Obj, labels_of, live_key, with_metadata
from kube.text import shorten
from webhook.injection import size
from webhook.injection.agents.skywalking import names
from webhook.injection.agents.skywalking.agent import SkyWalkingAgent
from webhook.injection.choose import Choice
from webhook.injection.decision import Decision
from webhook.injection.pods import decide_pod
from webhook.injection.target import Target

_MAX_ERROR = 512


def winner(agents: Iterable[SkyWalkingAgent], pod_labels: dict[str, str]) -> SkyWalkingAgent | None:
    """Of several, the one that `kubectl get` lists last."""
    selecting = (each for each in agents if not each.deleting and each.selects(pod_labels))
    return max(selecting, key=lambda agent: agent.name, default=None)


class AgentsAndServers(NamedTuple):
    """Those of one namespace."""

    namespace: str
    agents: Sequence[SkyWalkingAgent]
    servers: Sequence[Key]

    @classmethod
    def of(cls, namespace: str, agents: Iterable[Obj], servers: Iterable[Obj]) -> "AgentsAndServers":
        return cls(namespace, list(map(SkyWalkingAgent.of, agents)), list(filter(None, map(live_key, servers))))

    def agent_for(self, labels: dict[str, str], settings: dict[str, str]) -> SkyWalkingAgent:
        agent = winner(self.agents, labels) or SkyWalkingAgent.defaults(self.namespace)
        return agent.for_pod(settings, self.servers)

    def lack_something_for(self, pod: Obj) -> bool:
        """Whether a pod would get the defaults for want of an SwAgent, or no address for want of a server."""
        if names.is_marked(pod) or not names.asks_for_agent(labels_of(pod)):
            return False
        agent = winner(self.agents, labels_of(pod))
        return agent is None or (agent.takes_only_server and not self.servers)


def decide(pod: Obj, resources: AgentsAndServers) -> Decision:
    """The pod's namespace must have opted in."""
    is_swcks = names.is_marked(pod) and not SkyWalkingAgent.agent_in(Target.of(pod))
    if is_swcks or not names.asks_for_agent(labels_of(pod)):
        return Decision(pod, {SkyWalkingAgent: Choice()})
    decision = decide_pod(pod, [resources.agent_for(labels_of(pod), names.settings_of(pod))], [SkyWalkingAgent])
    if decision.agent:
        return decision
    error = shorten(f"{decision.reason.code}: {decision.reason.message}", _MAX_ERROR)
    marks = {names.ERROR_ANNOTATION: error, names.SUCCEEDED_ANNOTATION: None, names.AGENT_ANNOTATION: None}
    marked = with_metadata(pod, "annotations", marks)
    return decision if size.excess(Target.of(marked), is_new=False) else replace(decision, workload=marked)
