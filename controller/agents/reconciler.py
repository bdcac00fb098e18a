"""The rules of a namespace's own Lightrun agent: provide its ConfigMap, check its Secret, then roll it out."""

from typing import ClassVar

from controller.agents import configmap, halting
from controller.agents.lifecycle import AgentLifecycle
from controller.agents.rollout import AgentRequest, drafted
from controller.agents.settings import LightrunSettings
from controller.runtime.clock import Clock
from controller.runtime.runtime import Runtime
from crds.outcome import Outcome, Ready, Retrying, Stalled
from kube.informer import without_managed_fields
from kube.objects import Key, Obj, timestamp, utcnow
from webhook.injection.agents.lightrun import upstream
from webhook.injection.agents.lightrun.agent import LightrunAgent
from webhook.injection.agents.lightrun.config import config_map, hash_of
from webhook.injection.agents.lightrun.find import config_map_owner
from webhook.injection.agents.lightrun.java import LightrunJavaAgent
from webhook.injection.agents.lightrun.kinds import LightrunKind
from webhook.injection.agents.lightrun.loaders import LightrunNodeAgent, LightrunPythonAgent
from webhook.injection.decision import not_enabled
from webhook.injection.labels import DISABLED, INJECTION_LABEL
from webhook.injection.reasons import Code


class AgentReconciler(AgentLifecycle):
    kind: ClassVar[LightrunKind]

    def __init_subclass__(cls) -> None:
        cls.kinds, cls.definition = (cls.kind,), cls.kind.definition

    def __init__(self, runtime: Runtime, settings: LightrunSettings) -> None:
        super().__init__(runtime, settings)
        self._fleet = self._observers[self.kind].workloads.fleet

    def reconcile(self, request: AgentRequest) -> Outcome:
        namespace, clock = request.key.namespace, Clock(utcnow())
        if namespace in self._fleet.settings.excluded_namespaces:
            return Stalled("NamespaceExcluded", f"kubegraft never injects in {namespace}; use another namespace")
        halting.retry_if_asked(request.status, request.obj, timestamp(clock.now))

        try:
            self._provide_config_map(request)
        except configmap.Unavailable as problem:
            # The webhook may have injected already, trusting that the ConfigMap would follow.
            request.status.config_map_problem = str(problem)
            request.save_status()
            agent = drafted(request)
            progress = self._roll_out(request, agent, clock)
            unavailable = Retrying(Code.CONFIG_MAP_UNAVAILABLE.value, str(problem))
            return progress.concluded(self._switched_off(request, agent) or progress.opted_out() or unavailable)

        previous, found = request.status.credentials, self._read_secret(request, namespace)
        if waiting := self._awaited_secret(request, found, clock):
            return waiting
        request.status.credentials = self._checked(request, found, clock)
        agent = drafted(request)
        if previous or not self._webhook_assumes_as_much(request, agent):
            request.save_status()  # the webhook must know all this before it is asked to act on it
        self._announce_rotation(request, previous)

        progress = self._roll_out(request, agent, clock)
        outcome = progress.unfinished() or self._switched_off(request, agent) or self._obstacle(agent, progress)
        return progress.concluded(outcome or progress.conclusion())

    def finalize(self, request: AgentRequest) -> Outcome:
        namespace = request.key.namespace
        if namespace in self._fleet.settings.excluded_namespaces and (injected := self._fleet.injected_by(request.key)):
            cure = f"kubegraft cleanup --unmarked --kinds lightrun --namespaces {namespace}"
            return Stalled("NamespaceExcluded", f"the webhook cannot restore {injected[0]} here; run: {cure}")
        return super().finalize(request)

    def _namespace_outcome(self, agent: LightrunAgent) -> Outcome | None:
        namespace = agent.key.namespace
        if self._fleet.namespaces.is_disabled(namespace):
            return Ready("NamespaceDisabled", f"switched off by the namespace's label {INJECTION_LABEL}={DISABLED}")
        return None if self._fleet.namespaces.is_enabled(namespace) else Stalled(*not_enabled(namespace))

    def _provide_config_map(self, request: AgentRequest) -> None:
        """Raises Unavailable."""
        status, key, reader = request.status, self.kind.config_map_key(request.key), self.reader(request)
        existing = self._config_maps.read(reader, key, without_managed_fields, own=True)
        if status.credentials is None:
            self._inherit(request, existing)
        wanted = config_map(key, request.spec)
        if existing and existing.get("data") != wanted["data"] and self._must_keep_settings(request, existing):
            wanted["data"] = existing["data"]
        published = hash_of(wanted["data"])
        if written := configmap.ensure(self.client, request.obj, wanted, existing):
            self._config_maps.remember(reader, written, without_managed_fields)
            is_catching_up = status.config_hash != published
            if status.observed_generation == request.generation and status.credentials and not is_catching_up:
                request.event("ConfigMapRepaired", f"ConfigMap {key.name} had been changed or deleted")
        status.config_map_problem, status.config_hash = "", published

    def _must_keep_settings(self, request: AgentRequest, existing: Obj) -> bool:
        """Whatever mounts the ConfigMap keeps its old settings until its turn, unless the new ones need it too."""
        if hash_of(existing.get("data") or {}) != request.status.config_hash:
            return False
        if not drafted(request).inline_settings:
            return False
        name = Key.of(existing).name
        return any(pod.mounts_config_map for pod in self._fleet.pods_with(request.key)) or any(
            config_map_owner(self.kind.names, workload.target()) or (workload.step and name in str(workload.step.undo))
            for workload in self._fleet.injected_by(request.key)
        )

    def _inherit(self, request: AgentRequest, existing: Obj | None) -> None:
        """On first sight, note what upstream established, before our own status and ConfigMap replace the evidence."""
        status, spec = request.status, request.spec
        status.credentials = upstream.inherited_credentials(status, spec)
        templates = (workload.target().template for workload in self._fleet.injected_by(request.key))
        if adopted := upstream.adopted_hash(self.kind.names, spec, existing, templates):
            status.adopted_config_hash = adopted

    def _webhook_assumes_as_much(self, request: AgentRequest, agent: LightrunAgent) -> bool:
        """It takes a new agent to be in order, though only for a template's first injection. That saves a write."""
        in_order = not (agent.secret_problem or request.old_status.config_map_problem or request.spec.pod_selector)
        return in_order and not any(workload.agent for workload in self._fleet.concerning(agent.key, agent))


class JavaAgentReconciler(AgentReconciler):
    kind = LightrunJavaAgent


class NodeAgentReconciler(AgentReconciler):
    kind = LightrunNodeAgent


class PythonAgentReconciler(AgentReconciler):
    kind = LightrunPythonAgent
