"""Why the template of a live workload is or is not injected."""

from collections.abc import Iterator, Sequence

from crds.rollout import ROLLED_OUT
from kube.errors import Forbidden
from kube.objects import Key, is_deleting, with_metadata
from kubegraft.diagnose.checks import Check, failed, passed, skipped, some, unless_forbidden, warning
from kubegraft.diagnose.explain.agents import AgentChecks
from kubegraft.diagnose.explain.fixes import Fixes
from kubegraft.diagnose.explain.pods import OwnPods, pod_checks
from kubegraft.diagnose.fleet.setup import Setup
from kubegraft.diagnose.fleet.verdicts import Pairing, withdrawal, withdrawn_from
from kubegraft.suggestions import closest
from webhook.injection.agents.lightrun.java import LightrunJavaAgent as Agent
from webhook.injection.decision import Decision, decide
from webhook.injection.labels import DISABLED, INJECTION_LABEL
from webhook.injection.reasons import Code
from webhook.injection.target import WORKLOADS, Target, template_of


class TemplateExplanation:
    def __init__(self, setup: Setup, fixes: Fixes, pods: OwnPods) -> None:
        self._setup, self._fixes, self._pods = setup, fixes, pods
        self._target = Target.of(fixes.workload)
        self._opted_in = with_metadata(fixes.workload, "labels", {INJECTION_LABEL: None})
        self.agent = Agent.agent_in(self._target)
        """The agent that its template carries now."""

    def checks(self) -> list[Check]:
        if is_deleting(self._target.obj):
            return [skipped("Workload", "it is being deleted, so it is left as it is")]
        common = AgentChecks(self._setup, self._fixes, Target.of(self._opted_in), self._decide)
        checks = [
            *common.of_namespace("mutate"),
            self._not_opted_out(),
            *common.of_agents(self.agent or withdrawn_from(self._target.obj), self._unwanted),
            *self._unexplained_withdrawal(),
        ]
        if not any(check.result == "failed" for check in checks):
            checks += self._applied()
        elif self.agent:
            checks.append(warning("Template", "InjectionKept", f"it carries agent {self.agent} all the same"))
        pods = unless_forbidden("Pods", lambda: pod_checks(self._pods.live(), self._fixes))
        return [*checks, *(check for check in pods if self.agent or check.result != "unknown")]

    def _decide(self, agents: Sequence[Agent]) -> Decision:
        return decide(self._opted_in, agents, stored=self._opted_in)

    def _not_opted_out(self) -> Check:
        if not self._target.has_opted_out:
            return passed("Workload", "it has not opted out")
        cure = self._fixes.kubectl("label", self._fixes.subject, f"{INJECTION_LABEL}-")
        return failed("Workload", Code.OPTED_OUT.value, f"it has the label {INJECTION_LABEL}={DISABLED}", cure)

    def _unexplained_withdrawal(self) -> Iterator[Check]:
        """An agent that can be read says more, in the check of its rollout."""
        name, successor = withdrawn_from(self._target.obj), self._decide(self._setup.agents_for(self._target)).agent
        if self._setup.refusal_of(self._target.namespace, name) and successor in ("", name):
            yield failed("Rollout", *withdrawal(name), self._fixes.kubectl("describe", self._fixes.subject))

    def _unwanted(self) -> Check:
        code, target = Code.NO_AGENT.value, self._target
        here = (each for each in self._setup.agents.values() if self._setup.works_in(each, target.namespace))
        live = [(each, each.selector) for each in here if each.selector and not each.deleting]
        for agent, selector in live:
            named = None if agent.is_cluster else selector.named  # a cluster agent's may be in another namespace
            if named and closest(target.name, [named[1]], 0.8) and self._is_absent(*named):
                message = f"no agent names it; {agent.name} names {'/'.join(named)}, which does not exist"
                return failed("Agent", code, message, self._fixes.for_near_miss(agent))
        for agent, selector in live:
            if not selector.named and target.kind in selector.kinds and (cure := self._fixes.for_near_miss(agent)):
                message = f"no agent names it, and its own labels (not its pods') do not match those of {agent.name}"
                return failed("Agent", code, f"{message}; label it only if it runs Java", cure)
        others = f"; those here are for others: {some(each.name for each, _ in live)}" if live else ""
        message = f"no LightrunJavaAgent names or selects it{others}; write one, starting from examples/agent.yaml"
        return failed("Agent", code, message, self._fixes.kubectl("apply", "-f", "AGENT.yaml"))

    def _is_absent(self, kind: str, name: str) -> bool:
        """An agent that serves another workload must not be suggested for this one."""
        try:
            return self._fixes.connection.client.find(WORKLOADS[kind], Key(self._target.namespace, name)) is None
        except Forbidden:
            return False

    def _applied(self) -> Iterator[Check]:
        target, namespace = self._target, self._target.namespace
        decision = decide(target.obj, self._setup.agents_for(target), stored=target.obj)
        if decision.agent in ("", self.agent) and self._setup.refusal_of(namespace, self.agent):
            yield passed("Template", f"it carries agent {self.agent}{self._handover()}")
        elif self.agent and template_of(decision.workload) == target.template:
            heir = f"; {decision.agent} takes it over without a restart" if decision.agent != self.agent else ""
            yield passed("Template", f"it carries agent {self.agent}{self._handover()}, and is up to date{heir}")
        elif decision.agent and (agent := self._setup.agent(namespace, decision.agent)):
            yield self._behind(agent)

    def _handover(self) -> str:
        found = Agent.find(self._target, None)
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
