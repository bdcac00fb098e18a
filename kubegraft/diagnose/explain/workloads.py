"""Why a live workload is or is not injected.

Each answer comes from the webhook's own `decide`. That stops at the first obstacle, so it is asked
again with the earlier ones taken away, and a user hears of all of them at once.
"""

from collections.abc import Iterator
from dataclasses import replace

from crds.lightrun import AGENT, AgentStatus
from crds.rollout import ROLLED_OUT
from kube.errors import Forbidden, NotFound
from kube.objects import Key, Obj, is_deleting, labels_of, with_metadata
from kube.resources import CONFIG_MAPS, NAMESPACES
from kubegraft.diagnose.checks import Check, failed, passed, skipped, some, unless_forbidden, warning
from kubegraft.diagnose.connection import Connection
from kubegraft.diagnose.explain.fixes import Fixes, shared_by, spec_caveat
from kubegraft.diagnose.explain.pods import pod_checks
from kubegraft.diagnose.registration import covers, entry_for, registrations
from kubegraft.suggestions import closest
from webhook.injection.agents.lightrun.java import LightrunJavaAgent as Agent
from webhook.injection.decision import decide
from webhook.injection.labels import DISABLED, ENABLED, INJECTION_LABEL
from webhook.injection.reasons import Code
from webhook.injection.target import WORKLOADS, Target, template_of


class Explanation:
    def __init__(self, connection: Connection, workload: Obj) -> None:
        self._connection, self._client, self._workload = connection, connection.client, workload
        self._key, self._fixes = Key.of(workload), Fixes(connection, workload)
        self._opted_in = with_metadata(workload, "labels", {INJECTION_LABEL: None})
        self.agent = Agent.agent_in(Target.of(workload))
        """The agent that its template carries now."""
        try:
            resources = list(self._client.items(AGENT.resource, self._key.namespace))
        except NotFound:
            resources = []
        self._agents = [Agent.of(obj) for obj in resources]
        self._statuses = {Key.of(obj).name: AGENT.read_status(obj) for obj in resources}
        try:
            self._namespace: Obj | Forbidden = self._client.get(NAMESPACES, Key("", self._key.namespace))
        except Forbidden as refusal:
            self._namespace = refusal

    def checks(self) -> list[Check]:
        if is_deleting(self._workload):
            return [skipped("Workload", "it is being deleted, so it is left as it is")]
        checks = [
            *unless_forbidden("Webhook", self._registered),
            *unless_forbidden("Namespace", self._enabled),
            self._not_opted_out(),
            *self._wanted(),
        ]
        if not any(check.result == "failed" for check in checks):
            checks.append(self._applied())
        elif self.agent:
            checks.append(warning("Template", "InjectionKept", f"it carries agent {self.agent} all the same"))
        pods = unless_forbidden("Pods", lambda: pod_checks(self._client, self._fixes))
        return [*checks, *(check for check in pods if self.agent or check.result != "unknown")]

    def _namespace_labels(self) -> dict[str, str]:
        if isinstance(self._namespace, Forbidden):
            raise self._namespace
        return labels_of(self._namespace)

    def _registered(self) -> Iterator[Check]:
        found, labels = registrations(self._client), self._namespace_labels() | {INJECTION_LABEL: ENABLED}
        if not found:
            message = "no kubegraft webhook is registered; install the chart with kinds.lightrun.enabled"
            yield failed("Webhook", "WebhookNotRegistered", message, self._connection.kubegraft("doctor"))
        elif covering := [each for each in found if covers(entry_for(each, "mutate"), labels)]:
            yield passed("Webhook", f"registration {Key.of(covering[0])} covers this namespace")
        else:
            message = (
                f"the webhook never sees namespace {self._key.namespace}; move the workload, "
                "or change the chart's namespaces or webhook.excludedNamespaces"
            )
            cure = self._connection.kubectl("describe", f"mutatingwebhookconfiguration/{Key.of(found[0])}")
            yield failed("Webhook", "NamespaceExcluded", message, cure)

    def _enabled(self) -> Iterator[Check]:
        name, label = self._key.namespace, f"{INJECTION_LABEL}={ENABLED}"
        if self._namespace_labels().get(INJECTION_LABEL) == ENABLED:
            yield passed("Namespace", f"{name} has the label {label}")
        else:
            message = f"{name} lacks the label {label}, which lets every agent there inject its workloads"
            cure = self._connection.kubectl("label", "--overwrite", "namespace", name, label)
            yield failed("Namespace", Code.NAMESPACE_NOT_ENABLED.value, message, cure)

    def _not_opted_out(self) -> Check:
        if labels_of(self._workload).get(INJECTION_LABEL) != DISABLED:
            return passed("Workload", "it has not opted out")
        cure = self._fixes.kubectl("label", self._fixes.subject, f"{INJECTION_LABEL}-")
        return failed("Workload", Code.OPTED_OUT.value, f"it has the label {INJECTION_LABEL}={DISABLED}", cure)

    def _wanted(self) -> Iterator[Check]:
        decision = decide(self._opted_in, self._agents, stored=self._opted_in)
        name = decision.agent or next(iter(decision.skips), "")
        if not name:
            yield self._unwanted()
            return
        agent = next(each for each in self._agents if each.name == name)
        by_label = agent.selector is not None and not agent.selector.named
        yield passed("Agent", f"{name} {'selects it by label' if by_label else 'names it'}")
        for rival, (code, message) in decision.skips.items():
            if rival != name:
                yield warning("Agent", code, f"{rival} wants it too: {message}")
        if agent.spec is None:
            code = Code.INVALID_SPEC.value
            yield failed("Spec", code, agent.spec_problem, self._fixes.for_reason(code, agent))
            return
        yield self._secret(agent)
        yield from unless_forbidden("ConfigMap", lambda: self._config_map(agent))
        yield from self._fits(agent)

    def _unwanted(self) -> Check:
        code, kind = Code.NO_AGENT.value, self._workload["kind"]
        live = [(each, each.selector) for each in self._agents if each.selector and not each.deleting]
        for agent, selector in live:
            if (
                selector.named
                and closest(self._key.name, [selector.named[1]], 0.8)
                and self._is_absent(*selector.named)
            ):
                message = f"no agent names it; {agent.name} names {'/'.join(selector.named)}, which does not exist"
                return failed("Agent", code, message, self._fixes.for_near_miss(agent))
        for agent, selector in live:
            if not selector.named and kind in selector.kinds and (cure := self._fixes.for_near_miss(agent)):
                message = f"no agent names it, and its own labels (not its pods') do not match those of {agent.name}"
                return failed("Agent", code, f"{message}; label it only if it runs Java", cure)
        others = f"; those here are for others: {some(each.name for each, _ in live)}" if live else ""
        message = f"no LightrunJavaAgent names or selects it{others}; write one, starting from examples/agent.yaml"
        return failed("Agent", code, message, self._fixes.kubectl("apply", "-f", "AGENT.yaml"))

    def _is_absent(self, kind: str, name: str) -> bool:
        """An agent that serves another workload must not be suggested for this one."""
        try:
            return self._client.find(WORKLOADS[kind], Key(self._key.namespace, name)) is None
        except Forbidden:
            return False

    def _secret(self, agent: Agent) -> Check:
        if agent.credentials is None:
            message = "the controller has not checked the agent's Secret yet"
            return warning("Secret", "NotObserved", message, self._connection.kubegraft("doctor"))
        if problem := agent.secret_problem:
            return failed(
                "Secret", problem.code, problem.message + shared_by(agent), self._fixes.for_reason(problem.code, agent)
            )
        return passed("Secret", f"{agent.credentials.secret_name} has both keys")

    def _config_map(self, agent: Agent) -> Iterator[Check]:
        name, code = agent.config_map_key(agent.key).name, Code.CONFIG_MAP_UNAVAILABLE.value
        if agent.status.config_map_problem:
            yield failed("ConfigMap", code, agent.status.config_map_problem, self._fixes.for_reason(code, agent))
        elif self._client.find(CONFIG_MAPS, Key(self._key.namespace, name)):
            yield passed("ConfigMap", f"{name} exists")
        else:
            yield failed(
                "ConfigMap", code, f"the controller has not created {name}", self._connection.kubegraft("doctor")
            )

    def _fits(self, agent: Agent) -> Iterator[Check]:
        """As if the Secret and the ConfigMap were in order."""
        credentials = agent.credentials.model_copy(update={"state": "Valid"}) if agent.credentials else None
        status = agent.status.model_copy(update={"config_map_problem": "", "credentials": credentials})
        decision = decide(self._opted_in, [replace(agent, status=status)], stored=self._opted_in)
        refusal = decision.skips.get(agent.name)
        if refusal and refusal.code == Code.HALTED:
            failure = agent.status.rollout.failures[0]
            message = f"the agent has halted, after {failure.reason}: {failure.message}"
            yield failed(
                "Rollout", refusal.code, message + shared_by(agent), self._fixes.for_reason(refusal.code, agent)
            )
        elif refusal and refusal.code == Code.DISABLED:
            yield failed(
                "Agent", refusal.code, refusal.message + shared_by(agent), self._fixes.for_reason(refusal.code, agent)
            )
        elif refusal:
            yield failed(
                "Containers",
                refusal.code,
                refusal.message + spec_caveat(agent),
                self._fixes.for_reason(refusal.code, agent),
            )
        else:
            yield passed("Containers", "nothing in the pod template is in the way")
        yield from (warning("Containers", *remark) for remark in decision.remarks)

    def _applied(self) -> Check:
        decision = decide(self._workload, self._agents, stored=self._workload)
        if self.agent and template_of(decision.workload) == template_of(self._workload):
            return passed("Template", f"it carries agent {self.agent}, and is up to date")
        state = "is out of date" if self.agent else "has not been injected"
        status = self._statuses.get(decision.agent) or AgentStatus()
        reports = [
            each for each in status.workloads if f"{each.kind}/{each.name}" == str(Target.of(self._workload).workload)
        ]
        if refused := next((each for each in reports if each.reason in (Code.PODS_REFUSED, "UpdateRefused")), None):
            return failed("Template", refused.reason, refused.message, self._fixes.kubectl("get", "limitranges,quota"))
        progress = status.condition(ROLLED_OUT)
        if progress and progress.reason in ("Progressing", "Paused", "AwaitingDeploy", "PodsRefused"):
            cure = self._fixes.kubegraft("rollout", "status", decision.agent)
            return warning("Template", Code.WAITING.value, f"its template {state}; {progress.message}", cure)
        message = f"its template {state}, and the controller has not got the webhook to change that"
        return failed("Template", "WebhookNotApplied", message, self._connection.kubegraft("doctor"))
