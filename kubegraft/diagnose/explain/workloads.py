"""Why the template of a live workload is or is not injected."""

from collections.abc import Iterator, Sequence

from crds.rollout import ROLLED_OUT
from kube.objects import is_deleting, with_metadata
from kubegraft.diagnose.checks import Check, failed, passed, skipped, unless_forbidden, warning
from kubegraft.diagnose.explain.agents import AgentChecks, Findings
from kubegraft.diagnose.explain.fixes import Fixes
from kubegraft.diagnose.explain.pods import OwnPods, pod_checks
from kubegraft.diagnose.explain.unwanted import Unwanted
from kubegraft.diagnose.fleet.listing import concerns_template
from kubegraft.diagnose.fleet.setup import Setup
from kubegraft.diagnose.fleet.verdicts import Pairing, withdrawal, withdrawn_from
from webhook.injection.agents.lightrun.agent import LightrunAgent as Agent
from webhook.injection.choose import Choice
from webhook.injection.labels import DISABLED, INJECTION_LABEL
from webhook.injection.reasons import Code
from webhook.injection.target import Target


class TemplateExplanation:
    """For one kind of agent."""

    def __init__(self, setup: Setup, fixes: Fixes, pods: OwnPods) -> None:
        self._setup, self._fixes, self._pods = setup, fixes, pods
        self._target = Target.of(fixes.workload)
        self._opted_in = with_metadata(fixes.workload, "labels", {INJECTION_LABEL: None})
        self.kind = setup.kind
        self.agent = self.kind.agent_in(self._target)
        """The agent that its template carries now."""
        self._withdrawn = withdrawn_from(fixes.workload, self.kind)

    def is_concerned(self) -> bool:
        """Whether an agent of this kind wants it, has it or has had it."""
        return concerns_template(self._target, self._pods.states(self._setup), self._setup)

    def findings(self, candidates: Sequence[Setup]) -> Findings:
        """If no agent wants it, the one that was meant to is looked for among the `candidates`."""
        if is_deleting(self._target.obj):
            return Findings([skipped("Workload", "it is being deleted, so it is left as it is")], [])
        target = Target.of(self._opted_in)
        common = AgentChecks(self._setup, self._fixes, target, self._decide)
        shared = [*common.of_namespace("mutate"), self._not_opted_out()]
        own = [
            *common.of_agents(self.agent or self._withdrawn, Unwanted(candidates, self._fixes, target).checks),
            *self._unexplained_withdrawal(),
        ]
        if not any(check.result == "failed" for check in (*shared, *own)):
            own += self._applied()
        elif self.agent:
            own.append(warning("Template", "InjectionKept", f"it carries agent {self.agent} all the same"))
        pods = unless_forbidden("Pods", lambda: pod_checks(self._pods.live(), self._fixes, self.kind))
        return Findings(shared, [*own, *(check for check in pods if self.agent or check.result != "unknown")])

    def _decide(self, agents: Sequence[Agent]) -> Choice:
        choice, _ = self._setup.decide(self._opted_in, agents)
        return choice

    def _not_opted_out(self) -> Check:
        if not self._target.has_opted_out:
            return passed("Workload", "it has not opted out")
        cure = self._fixes.kubectl("label", self._fixes.subject, f"{INJECTION_LABEL}-")
        return failed("Workload", Code.OPTED_OUT.value, f"it has the label {INJECTION_LABEL}={DISABLED}", cure)

    def _unexplained_withdrawal(self) -> Iterator[Check]:
        """An agent that can be read says more, in the check of its rollout."""
        name, successor = self._withdrawn, self._decide(self._setup.agents_for(self._target)).agent
        if self._setup.refusal_of(self._target.namespace, name) and successor in ("", name):
            yield failed("Rollout", *withdrawal(name), self._fixes.kubectl("describe", self._fixes.subject))

    def _applied(self) -> Iterator[Check]:
        target, namespace = self._target, self._target.namespace
        choice, template = self._setup.decide(target.obj, self._setup.agents_for(target))
        if choice.agent in ("", self.agent) and self._setup.refusal_of(namespace, self.agent):
            yield passed("Template", f"it carries agent {self.agent}{self._handover()}")
        elif self.agent and template == target.template:
            heir = f"; {choice.agent} takes it over without a restart" if choice.agent != self.agent else ""
            yield passed("Template", f"it carries agent {self.agent}{self._handover()}, and is up to date{heir}")
        elif choice.agent and (agent := self._setup.agent(namespace, choice.agent)):
            yield self._behind(agent)

    def _handover(self) -> str:
        found = self.kind.find(self._target, None)
        return f", which took it over from {found.author} (its pods still name that)" if found and found.author else ""

    def _behind(self, agent: Agent) -> Check:
        state = "is out of date" if self.agent else "has not been injected"
        reports = Pairing(self._setup, agent, self._target.namespace, self._target.workload).reports()
        if refused := next((each for each in reports if each.reason in (Code.PODS_REFUSED, "UpdateRefused")), None):
            return failed("Template", refused.reason, refused.message, self._fixes.kubectl("get", "limitranges,quota"))
        progress = self._setup.status(agent).condition(ROLLED_OUT)
        if progress and progress.reason in ("Progressing", "Paused", "AwaitingDeploy", "PodsRefused"):
            cure = self._fixes.rollout("status", agent)
            return warning("Template", Code.WAITING.value, f"its template {state}; {progress.message}", cure)
        message = f"its template {state}, and the controller has not got the webhook to change that"
        return failed("Template", "WebhookNotApplied", message, self._fixes.connection.kubegraft("doctor"))
