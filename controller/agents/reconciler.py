"""The rules of a Lightrun agent: provide its ConfigMap, check its Secret, then nudge its workloads."""

from datetime import datetime
from functools import partial
from typing import ClassVar

from controller.agents import configmap, credentials, summary
from controller.agents.fleet import Fleet, WorkloadState
from controller.agents.pods import NOT_STARTED, StuckPod
from controller.agents.settings import LightrunSettings
from controller.runtime.reconciler import GONE, Reconciler
from controller.runtime.request import Request
from controller.runtime.runtime import Runtime
from crds.lightrun import AGENT, AgentSpec, AgentStatus
from crds.outcome import Outcome, Retrying, Stalled, Waiting
from kube.client import Selection
from kube.informer import without_managed_fields
from kube.objects import Key, Obj, utcnow
from kube.resources import CONFIG_MAPS, PODS, SECRETS
from webhook.injection.agents.lightrun import upstream
from webhook.injection.agents.lightrun.agent import LightrunAgent
from webhook.injection.agents.lightrun.config import config_hash, config_map
from webhook.injection.agents.lightrun.java import LightrunJavaAgent
from webhook.injection.decision import not_enabled
from webhook.injection.reasons import Code

AgentRequest = Request[AgentSpec, AgentStatus]

FINALIZER = "agent.finalizers.lightrun.com"
# One `kubectl apply` may bring the Secret after the agent and the workload. Reporting it missing
# in between would cost the workload a second rollout.
SECRET_GRACE_SECONDS = 3.0


class AgentReconciler(Reconciler[AgentSpec, AgentStatus]):
    """Another kind of Lightrun agent is a subclass with its own `kind` and `definition`."""

    kind: ClassVar[type[LightrunAgent]] = LightrunJavaAgent
    definition = AGENT
    finalizer = FINALIZER
    workers = 4
    longest_retry = 10  # this is how long a workload may stay half-injected after a webhook outage

    def __init__(self, runtime: Runtime, settings: LightrunSettings) -> None:
        super().__init__(runtime)
        self._excluded = settings.excluded_namespaces
        self._secrets, self._config_maps = runtime.references(SECRETS), runtime.references(CONFIG_MAPS)
        self._fleet = Fleet(self, self.kind, self._excluded)
        self._stuck_pods = self.watch(
            Selection(PODS, fields=NOT_STARTED),
            partial(StuckPod.of, self.kind),
            lambda pod: [pod.agent],
            index=lambda pod: [pod.agent],
        )

    def reconcile(self, request: AgentRequest) -> Outcome:
        namespace = request.key.namespace
        if namespace in self._excluded:
            return Stalled("NamespaceExcluded", f"kubegraft never injects in {namespace}; use another namespace")

        try:
            self._provide_config_map(request)
        except configmap.Unavailable as problem:
            # The webhook may have injected already, trusting that the ConfigMap would follow.
            request.status.config_map_problem = str(problem)
            request.save_status()
            self._converge(request, self._agent(request))
            return Retrying(Code.CONFIG_MAP_UNAVAILABLE.value, str(problem))

        previous = request.status.credentials
        if waiting := self._check_secret(request):
            return waiting
        agent = self._agent(request)
        if previous or not self._webhook_assumes_as_much(request, agent):
            request.save_status()  # the webhook must know all this before it is asked to act on it
        if previous and agent.credentials and agent.credentials.rotation != previous.rotation:
            request.event("SecretRotated", f"the values in Secret {request.spec.secret_name} have changed")

        states = self._converge(request, agent)
        return summary.unfinished(states) or self._obstacle(agent, states) or summary.conclusion(agent, states)

    def invalid(self, request: AgentRequest, problem: str) -> Outcome:
        states = self._converge(request, self._agent(request))
        return summary.unfinished(states) or super().invalid(request, problem)

    def finalize(self, request: AgentRequest) -> Outcome:
        namespace, injected = request.key.namespace, self._fleet.injected_by(request.key)
        if injected and namespace in self._excluded:
            cure = f"kubegraft cleanup --unmarked --kinds lightrun --namespaces {namespace}"
            return Stalled("NamespaceExcluded", f"the webhook cannot restore {injected[0]} here; run: {cure}")
        for workload in injected:
            if not workload.is_marked and not self._fleet.is_enabled(namespace):
                self._fleet.hand_to_webhook(workload)
        if outcome := summary.unfinished(self._converge(request, self._agent(request))):
            return outcome
        if unreadable := self._fleet.unreadable(namespace):
            return Retrying("InternalError", f"cannot tell whether {unreadable[0]} has it; see the controller's log")
        remaining = self._fleet.injected_by(request.key)
        return summary.not_applied(str(remaining[0])) if remaining else GONE

    def forget(self, key: Key) -> Outcome:
        """Strip what no agent backs, such as a template that was rolled back while the webhook was down."""
        return summary.unfinished(self._fleet.converge(self._fleet.injected_by(key), None)) or GONE

    def _agent(self, request: AgentRequest) -> LightrunAgent:
        """As the webhook will see it once the draft status is saved."""
        return self.kind.of(request.obj | {"status": request.status.as_stored()})

    def _provide_config_map(self, request: AgentRequest) -> None:
        """Raises Unavailable."""
        status, key, reader = request.status, self.kind.config_map_key(request.key), self.reader(request)
        existing = self._config_maps.read(reader, key, without_managed_fields, own=True)
        if status.credentials is None:
            self._inherit(request, existing)
        if written := configmap.ensure(self.client, request.obj, config_map(key, request.spec), existing):
            self._config_maps.remember(reader, written, without_managed_fields)
            if status.observed_generation == request.generation and status.credentials:
                request.event("ConfigMapRepaired", f"ConfigMap {key.name} had been changed or deleted")
        status.config_map_problem, status.config_hash = "", config_hash(request.spec)

    def _inherit(self, request: AgentRequest, existing: Obj | None) -> None:
        """On first sight, note what upstream established, before our own status and ConfigMap replace the evidence."""
        status, spec = request.status, request.spec
        status.credentials = upstream.inherited_credentials(status, spec)
        templates = (workload.target().template for workload in self._fleet.injected_by(request.key))
        if adopted := upstream.adopted_hash(self.kind.names, spec, existing, templates):
            status.adopted_config_hash = adopted

    def _check_secret(self, request: AgentRequest) -> Outcome | None:
        """Put the result into the draft status, unless a new agent's Secret may still be on its way."""
        spec, previous = request.spec, request.status.credentials
        secret = Key(request.key.namespace, spec.secret_name)
        found = self._secrets.read(self.reader(request), secret, lambda obj: credentials.fingerprint(obj, request.uid))
        if found is None and previous is None and (left := SECRET_GRACE_SECONDS - _age(request.obj)) > 0:
            return Waiting("AwaitingSecret", f"Secret {spec.secret_name} does not exist yet", recheck=left)
        mode = credentials.mode_for(self.kind, spec, previous, self._fleet.injected_by(request.key))
        request.status.credentials = credentials.checked(previous, spec.secret_name, found, mode)
        return None

    def _webhook_assumes_as_much(self, request: AgentRequest, agent: LightrunAgent) -> bool:
        """It takes a new agent to be in order, though only for a first injection. That saves a status write."""
        in_order = not agent.secret_problem and not request.old_status.config_map_problem
        return in_order and not any(workload.agent for workload in self._fleet.concerning(agent))

    def _converge(self, request: AgentRequest, agent: LightrunAgent) -> list[WorkloadState]:
        states = self._fleet.converge(self._fleet.concerning(agent), agent)
        rolled = [state for state in states if state.rolled and not state.outdated]
        if injected := [state for state in rolled if state.agent == agent.name]:
            request.event("Injected", f"updated the pod template of {summary.names(injected)}")
        if restored := [state for state in rolled if state.agent != agent.name]:
            request.event("Restored", f"removed the agent from {summary.names(restored)}")
        summary.count(request.status, agent.name, states)
        return states

    def _obstacle(self, agent: LightrunAgent, states: list[WorkloadState]) -> Outcome | None:
        """A fault that is not about any one workload."""
        if not self._fleet.is_enabled(agent.key.namespace):
            return Stalled(*not_enabled(agent.key.namespace))
        if agent.secret_problem:
            return Stalled(*agent.secret_problem)
        for pod in self._stuck_pods.lookup(agent.key):
            if not pod.finished or any(pod.is_made_from(self.kind, state.workload.target()) for state in states):
                return Stalled(*pod.reason)
        return None


def _age(obj: Obj) -> float:
    return max(0.0, (utcnow() - datetime.fromisoformat(obj["metadata"]["creationTimestamp"])).total_seconds())
