"""One pass over all that an agent selects or has left, templates first and then pods, and the status that it gives."""

from dataclasses import replace

from controller.agents import rolled_out, slots, summary, unreachable, workload_ref
from controller.agents.observer import Observer
from controller.agents.owners.observer import OwnerObserver
from controller.agents.owners.rollout import OwnerPass
from controller.agents.owners.summary import OwnerSummary
from controller.agents.rollout import AgentRequest, RolloutPass
from controller.agents.state import names
from controller.agents.summary import MAX_REPORTED, Summary
from controller.runtime.clock import Clock
from crds.outcome import Outcome, Ready
from kube.client import Client
from webhook.injection import pods
from webhook.injection.agents.lightrun.agent import LightrunAgent
from webhook.injection.reasons import Code


class Progress:
    def __init__(
        self,
        client: Client,
        observer: Observer,
        owner_observer: OwnerObserver,
        request: AgentRequest,
        agent: LightrunAgent,
        clock: Clock,
    ) -> None:
        fleet, status = observer.fleet, request.status
        self._request = request
        self._templates = RolloutPass(client, observer, request.key, request, agent, clock)
        self._templates.run()
        self.owners = OwnerPass(client, owner_observer, request.key, request, self._templates.agent, clock)
        self.owners.run()
        if self._templates.lacks_slot or self.owners.lacks_slot:
            clock.recheck_in(slots.RECHECK_SECONDS)
        else:
            fleet.leave_line(request.key)

        of_templates, self._of_owners = Summary(self._templates, status), OwnerSummary(self.owners, status)
        self._summary = self._of_owners if agent.selects_pods else of_templates
        self._summary.count()
        self._workload_ref_trouble = workload_ref.trouble(fleet, agent)
        missed = unreachable.owners(fleet, agent)
        self._missed = [each.subject(is_cluster=agent.is_cluster) for each in missed]
        status.unreachable = len(missed) or None

        why = pods.unreachable(agent.name)
        reports = [*of_templates.reports(), *self._of_owners.reports()]
        reports += [summary.report_on(each, agent, why, injected=False) for each in missed[:MAX_REPORTED]]
        commonplace = (Code.UNREACHABLE, *summary.passed_over(agent))
        reports.sort(key=lambda each: (each.reason == Code.HALTED, each.injected, each.reason in commonplace))
        status.workloads = reports[:MAX_REPORTED]

    def unfinished(self) -> Outcome | None:
        return summary.unfinished(self._templates) or self._of_owners.unfinished()

    def opted_out(self) -> Outcome | None:
        return self._summary.opted_out()

    def conclusion(self) -> Outcome:
        outcome = self._summary.conclusion()
        if isinstance(outcome, Ready) and self._workload_ref_trouble:
            return self._workload_ref_trouble
        if not self._missed:
            return outcome
        missed = f"Only spec.podSelector reaches the matching pods of {names(self._missed)}"
        return replace(outcome, message=f"{outcome.message}. {missed}")

    def concluded(self, outcome: Outcome) -> Outcome:
        request = self._request
        rolled_out.report(self._templates, outcome, request.status, request.generation, self._of_owners.pending())
        return replace(outcome, recheck=self._templates.clock.recheck)
