"""Which SwAgent a pod gets, and what becomes of the pod."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from kube.objects import Key, Obj, labels_of, with_metadata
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


def agent_for(pod: Obj, namespace: str, agents: Iterable[SkyWalkingAgent], servers: Sequence[Key]) -> SkyWalkingAgent:
    agent = winner(agents, labels_of(pod)) or SkyWalkingAgent.defaults(namespace)
    return agent.for_pod(names.settings_of(pod), servers)


def decide(pod: Obj, namespace: str, agents: Iterable[SkyWalkingAgent], servers: Sequence[Key]) -> Decision:
    """`agents` and `servers` are those of the namespace, which must have opted in."""
    is_swcks = names.is_marked(pod) and not SkyWalkingAgent.agent_in(Target.of(pod))
    if is_swcks or not names.asks_for_agent(labels_of(pod)):
        return Decision(pod, {SkyWalkingAgent: Choice()})
    decision = decide_pod(pod, [agent_for(pod, namespace, agents, servers)], [SkyWalkingAgent])
    if decision.agent:
        return decision
    error = shorten(f"{decision.reason.code}: {decision.reason.message}", _MAX_ERROR)
    marks = {names.ERROR_ANNOTATION: error, names.SUCCEEDED_ANNOTATION: None, names.AGENT_ANNOTATION: None}
    marked = with_metadata(pod, "annotations", marks)
    return decision if size.excess(Target.of(marked), is_new=False) else replace(decision, workload=marked)
