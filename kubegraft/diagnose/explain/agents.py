"""The checks that are the same whether an agent goes into a template or into pods.

Each answer comes from the webhook's own decision. That stops at the first obstacle, so it is asked
again with the earlier ones taken away, and a user hears of all of them at once.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from crds.lightrun import Credentials
from kube.objects import Key
from kube.resources import CONFIG_MAPS, MUTATING_WEBHOOKS, NAMESPACES
from kubegraft.agent_names import qualified
from kubegraft.diagnose.checks import Check, failed, passed, unknown, unless_forbidden, warning
from kubegraft.diagnose.explain.fixes import Fixes, shared_by, spec_caveat
from kubegraft.diagnose.fleet.setup import Setup
from kubegraft.diagnose.registration import why_unseen
from webhook.injection.agents.lightrun.agent import LightrunAgent as Agent
from webhook.injection.choose import Choice
from webhook.injection.labels import ENABLED, INJECTION_LABEL
from webhook.injection.reasons import Code
from webhook.injection.target import Target

Decide = Callable[[Sequence[Agent]], Choice]
# Refusals that are about the agent as a whole, each with the name of its check.
_OF_THE_AGENT: dict[str, str] = {
    Code.HALTED: "Rollout",
    Code.HELD_BACK: "Rollout",
    Code.PODS_REFUSED: "Rollout",
    Code.DISABLED: "Agent",
}


class Findings(NamedTuple):
    shared: list[Check]
    """Those that hold whatever the kind of agent."""
    own: list[Check]


@dataclass(frozen=True)
class AgentChecks:
    setup: Setup
    fixes: Fixes
    target: Target
    """A workload or a pod, as if it had not opted out."""
    decide: Decide

    def of_namespace(self, route: str) -> Iterator[Check]:
        yield from unless_forbidden("Webhook", lambda: self._registered(route))
        yield from unless_forbidden("Namespace", self._enabled)

    def _registered(self, route: str) -> Iterator[Check]:
        self.setup.require(MUTATING_WEBHOOKS)
        self.setup.require(NAMESPACES)
        found, connection = self.setup.registrations, self.fixes.connection
        if covering := self.setup.covering(self.target.namespace, route):
            yield passed("Webhook", f"registration {Key.of(covering)} covers this namespace")
            return
        described = (connection.kubectl("describe", f"mutatingwebhookconfiguration/{Key.of(each)}") for each in found)
        cure = next(described, connection.kubegraft("doctor"))
        yield failed("Webhook", *why_unseen(found, self.target.namespace, route), cure)

    def _enabled(self) -> Iterator[Check]:
        self.setup.require(NAMESPACES)
        name, label = self.target.namespace, f"{INJECTION_LABEL}={ENABLED}"
        if self.setup.is_enabled(name):
            yield passed("Namespace", f"{name} has the label {label}")
        else:
            message = f"{name} lacks the label {label}, which lets every agent there inject its workloads"
            cure = self.fixes.connection.kubectl("label", "--overwrite", "namespace", name, label)
            yield failed("Namespace", Code.NAMESPACE_NOT_ENABLED.value, message, cure)

    def of_agents(self, carried: str, unwanted: Callable[[], Iterator[Check]]) -> Iterator[Check]:
        """`carried` is the agent that it has or has lost. `unwanted` says why no agent wants it, if none does."""
        namespace, choice = self.target.namespace, self.decide(self.setup.agents_for(self.target))
        if choice.agent in ("", carried) and (refusal := self.setup.refusal_of(namespace, carried)):
            yield unknown("Agent", f"what agent {carried} asks for now is not known: {refusal}")
            yield from self._rivals(choice, carried)
            return
        name = choice.agent or next(iter(choice.skips), "")
        agent = self.setup.agent(namespace, name) if name else None
        if agent is None:
            yield from unwanted()
            return
        yield passed("Agent", _claim(agent, has_rivals=bool(choice.skips.keys() - {name})))
        yield from self._rivals(choice, name)
        if agent.spec is None:
            code = Code.INVALID_SPEC.value
            yield failed("Spec", code, agent.spec_problem, self.fixes.for_reason(code, agent))
            return
        yield self._secret(agent)
        if agent.spec.may_use_config_map:
            yield from unless_forbidden("ConfigMap", lambda: self._config_map(agent))
        yield from self._fits(agent)

    def _rivals(self, choice: Choice, name: str) -> Iterator[Check]:
        for rival, (code, message) in choice.skips.items():
            if rival != name:
                yield warning("Agent", code, f"{qualified(self.setup.kind, rival)} wants it too: {message}")

    def _secret(self, agent: Agent) -> Check:
        if agent.credentials is None:
            message = "the controller has not checked the agent's Secret yet"
            return warning("Secret", "NotObserved", message, self.fixes.connection.kubegraft("doctor"))
        if problem := agent.secret_problem:
            cure = self.fixes.for_reason(problem.code, agent)
            return failed("Secret", problem.code, problem.message + shared_by(agent), cure)
        if blocked := agent.blocked.get(self.target.namespace):
            return failed("Secret", *blocked, self.fixes.for_reason(blocked.code, agent))
        place = " in kubegraft's own namespace" if agent.is_cluster else ""
        return passed("Secret", f"{agent.credentials.secret_name}{place} has both keys")

    def _config_map(self, agent: Agent) -> Iterator[Check]:
        key, code = agent.config_map_key(agent.key), Code.CONFIG_MAP_UNAVAILABLE.value
        connection = self.fixes.connection
        if agent.status.config_map_problem:
            yield failed("ConfigMap", code, agent.status.config_map_problem, self.fixes.for_reason(code, agent))
        elif connection.client.find(CONFIG_MAPS, key):
            yield passed("ConfigMap", f"{key.name} exists")
        else:
            yield failed(
                "ConfigMap", code, f"the controller has not created {key.name}", connection.kubegraft("doctor")
            )

    def _fits(self, agent: Agent) -> Iterator[Check]:
        """As if the Secret and the ConfigMap were in order."""
        found = agent.credentials or Credentials(secret_name=agent.valid_spec.secret_name)
        cured = {"config_map_problem": "", "credentials": found.model_copy(update={"state": "Valid"})}
        choice = self.decide([replace(agent, status=agent.status.model_copy(update=cured), blocked={})])
        if (refusal := choice.skips.get(agent.name)) is None:
            yield passed("Containers", "nothing in the pod template is in the way")
        else:
            code, message = refusal
            if code == Code.HALTED:
                failure = agent.status.rollout.failures[0]
                message = f"the agent has halted, after {failure.reason}: {failure.message}"
            for failure in agent.status.rollout.held_back:
                if code == Code.HELD_BACK and failure.workload == agent.subject_of(self.target):
                    message = f"its new pods get no agent, after {failure.reason}: {failure.message}"
            caveat = shared_by(agent) if code in _OF_THE_AGENT else spec_caveat(agent)
            yield failed(
                _OF_THE_AGENT.get(code, "Containers"), code, message + caveat, self.fixes.for_reason(code, agent)
            )
        yield from (warning("Containers", *remark) for remark in choice.remarks)


def _claim(agent: Agent, *, has_rivals: bool) -> str:
    selector = agent.selector
    how = "names it" if selector is None or selector.named else "selects it by label"
    if agent.selects_pods:
        how = "selects its pods by label, as they are created"
    priority = f", with priority {agent.priority}" if agent.priority or has_rivals else ""
    return f"{qualified(type(agent), agent.name)} {how}{priority}"
