"""Pods that a workloadSelector matches, but whose owners have no template that kubegraft injects."""

from controller.agents.fleet import Fleet
from controller.agents.pods import CachedPod, PodTerm
from controller.agents.workloads import WorkloadKey
from kube.objects import Key
from webhook.injection.agents.base import Agent
from webhook.injection.labels import DISABLED, INJECTION_LABEL
from webhook.injection.pods import would_select


def owners(fleet: Fleet, agent: Agent) -> list[WorkloadKey]:
    if agent.selector is None or agent.selector.named or agent.selector.selects_pods:
        return []
    terms = [PodTerm("lacks template", Key(namespace, "")) for namespace in fleet.namespaces.reached_by(agent)]
    alike = {(pod.workload, pod.labels_json): pod for pod in fleet.pods(*terms) if pod.agent_kind is None}
    return sorted({pod.workload for pod in alike.values() if _is_missed(fleet, agent, pod)})


def _is_missed(fleet: Fleet, agent: Agent, pod: CachedPod) -> bool:
    """One that a podSelector matches is that agent's to report."""
    labels = pod.labels()
    if labels.get(INJECTION_LABEL) == DISABLED or not would_select(agent, labels):
        return False
    return not any(each.enabled and not each.deleting for each in fleet.agents_for_pod(pod))
