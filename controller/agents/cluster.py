"""The rules of a cluster agent: check its Secret, copy that to its namespaces, then roll it out."""

from dataclasses import replace
from typing import Any

from controller.agents import halting
from controller.agents.copies import Copies, Copy, Provided
from controller.agents.lifecycle import AgentLifecycle
from controller.agents.rollout import AgentRequest, drafted
from controller.agents.settings import LightrunSettings
from controller.agents.state import names
from controller.runtime.clock import Clock
from controller.runtime.runtime import Runtime
from crds.cluster_agent import CLUSTER_AGENT, BlockedNamespace, ClusterAgentStatus
from crds.outcome import Outcome, Ready, Retrying, Stalled
from kube.objects import Key, timestamp, utcnow
from kube.text import shorten
from webhook.injection.agents.lightrun.agent import LightrunAgent
from webhook.injection.agents.lightrun.kinds import LIGHTRUN_KINDS
from webhook.injection.decision import not_enabled
from webhook.injection.labels import DISABLED, INJECTION_LABEL
from webhook.injection.reasons import Code

# Every blocked namespace is listed, since the webhook goes by that, but only so many with their cause.
MAX_EXPLAINED = 50
MAX_BLOCKED_MESSAGE = 300
# No agent has this key. Its pass only removes copies, which may have outlived every agent.
_SWEEP = Key("", "*")


class ClusterAgentReconciler(AgentLifecycle):
    definition, kinds = CLUSTER_AGENT, LIGHTRUN_KINDS

    def __init__(self, runtime: Runtime, settings: LightrunSettings) -> None:
        super().__init__(runtime, settings)
        cache = self.watch(Copies.SELECTION, Copy.of, lambda _: [_SWEEP, *self.resources.keys()])
        self._copies = Copies(self.client, self._shared, cache)

    @classmethod
    def is_on(cls, runtime: Runtime, *settings: Any) -> bool:
        return all(each.has_cluster_agents(runtime) for each in settings)

    def reconcile(self, request: AgentRequest) -> Outcome:
        clock, status = Clock(utcnow()), request.status
        assert isinstance(status, ClusterAgentStatus)
        halting.retry_if_asked(status, request.obj, timestamp(clock.now))
        previous, found = status.credentials, self._read_secret(request, self.runtime.own_namespace)
        if waiting := self._awaited_secret(request, found, clock):
            return waiting

        agent, checked, provided = drafted(request), self._checked(request, found, clock), Provided()
        namespaces = self._copies.wanted_by(agent)
        if found and checked.state == "Valid":
            source = Key(self.runtime.own_namespace, request.spec.secret_name)
            provided = self._copies.provide(source, found.digest, namespaces, clock)
        # A pod that is restarted for a new key must find it. So a rotation waits until every copy has it.
        is_held = provided.outdated and previous and previous.secret_name == checked.secret_name
        status.credentials = previous if is_held else checked
        status.namespaces = sum(map(self._namespaces.is_enabled, self._namespaces.reached_by(agent)))
        status.blocked_namespaces = [
            BlockedNamespace(name=name, message=shorten(message, MAX_BLOCKED_MESSAGE) if place < MAX_EXPLAINED else "")
            for place, (name, message) in enumerate(provided.blocked.items())
        ]
        request.save_status()  # the webhook must know all this before it is asked to act on it
        self._announce_rotation(request, previous)

        agent = drafted(request)
        progress = self._roll_out(request, agent, clock)
        # A rollback may bring back an earlier agent of this name, which had another runtime.
        left = self._strip(request.key, (kind for kind in self.kinds if kind is not type(agent)), clock)
        outcome = progress.unfinished() or left or self._switched_off(request, agent) or self._obstacle(agent, progress)
        return self._swept(progress.concluded(outcome or _copy_problem(provided) or progress.conclusion()))

    def finalize(self, request: AgentRequest) -> Outcome:
        return self._swept(super().finalize(request))

    def forget(self, key: Key) -> Outcome:
        return self._swept(super().forget(key))

    def _swept(self, outcome: Outcome) -> Outcome:
        clock = Clock(utcnow(), outcome.recheck)
        if (problem := self._copies.sweep(clock)) and isinstance(outcome, Ready):
            outcome = Retrying("SecretNotRemoved", problem, quiet_failures=2)
        return replace(outcome, recheck=clock.recheck)

    def _namespace_outcome(self, agent: LightrunAgent) -> Outcome | None:
        namespaces = self._namespaces
        if not (selected := namespaces.selected_by(agent)):
            message = "no namespace matches spec.namespaceSelector; the agent takes effect when one does"
            return Stalled("NamespaceNotFound", message)
        if any(map(namespaces.is_enabled, selected)):
            return None
        if forgotten := [name for name in selected if not namespaces.is_disabled(name)]:
            code, message = not_enabled(forgotten[0])
            return Stalled(code, f"none of its namespaces has opted in. In {forgotten[0]}, {message}")
        return Ready(
            "NamespaceDisabled", f"switched off by the label {INJECTION_LABEL}={DISABLED} on {names(selected)}"
        )


def _copy_problem(provided: Provided) -> Outcome | None:
    """Nothing announces that a quota or a policy has changed, so it is tried again."""
    problems = provided.blocked | provided.outdated
    if not problems:
        return None
    first, *others = problems
    more = f" (and in {names(others)})" if others else ""
    return Retrying(Code.SECRET_NOT_COPIED.value, f"in {first}, {problems[first]}{more}")
