"""Argo Rollouts that borrow an injected Deployment's template, through `workloadRef`.

That Deployment has no pods, so its step proves nothing and is never withdrawn. Ready must still tell.
"""

from controller.agents.fleet import Fleet
from controller.agents.pods import PodTerm
from controller.agents.summary import APPLICATION_FAILING, with_logs
from crds.outcome import Outcome, Stalled
from webhook.injection.agents.base import Agent


def trouble(fleet: Fleet, agent: Agent) -> Outcome | None:
    for pod in fleet.pods(PodTerm("fails through workloadRef", agent.key, fleet.kind)):
        if not pod.is_finished and (failure := pod.installer_failure or pod.crash):
            code = failure.reason if pod.installer_failure else APPLICATION_FAILING
            cure = "It has the agent from the Deployment in its workloadRef; opt that out to rule the agent out"
            subject = pod.workload.subject(is_cluster=agent.is_cluster)
            return Stalled(code, f"{subject}: {with_logs(failure, pod.key.namespace)}. {cure}")
    return None
