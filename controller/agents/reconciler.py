"""The rules of a Lightrun agent: provide its ConfigMap, check its Secret, then roll it out."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import ClassVar

from controller.agents import configmap, credentials, halting, rolled_out, summary, writes
from controller.agents.fleet import Fleet
from controller.agents.observer import Observer
from controller.agents.rollout import AgentRequest, RolloutPass, drafted
from controller.agents.settings import LightrunSettings
from controller.agents.state import WorkloadState, names
from controller.agents.summary import Summary
from controller.runtime.clock import Clock
from controller.runtime.metrics import CacheGauge
from controller.runtime.reconciler import GONE, Reconciler
from controller.runtime.references import Reader
from controller.runtime.runtime import Runtime
from crds.lightrun import AGENT, AgentSpec, AgentStatus
from crds.outcome import Outcome, Ready, Retrying, Stalled, Waiting
from crds.rollout import ROLLED_OUT
from kube.informer import without_managed_fields
from kube.objects import Key, Obj, created_at, dig, timestamp, utcnow
from kube.resources import CONFIG_MAPS, SECRETS
from webhook.injection.agents.lightrun import upstream
from webhook.injection.agents.lightrun.agent import LightrunAgent
from webhook.injection.agents.lightrun.config import config_map, hash_of
from webhook.injection.agents.lightrun.find import config_map_owner
from webhook.injection.agents.lightrun.installer import secret_of
from webhook.injection.agents.lightrun.java import LightrunJavaAgent
from webhook.injection.decision import not_enabled
from webhook.injection.labels import DISABLED, INJECTION_LABEL
from webhook.injection.reasons import Code

FINALIZER = "agent.finalizers.lightrun.com"
# One `kubectl apply` may bring the Secret after the agent and the workload. Reporting it missing
# in between would cost the workload a second rollout.
SECRET_GRACE_SECONDS = 3.0
# How long a workload that was created with an injection, as from a backup, waits for its agent.
AGENT_GRACE_SECONDS = 600

_HALTED = CacheGauge(
    "kubegraft_rollout_halted", "1 for each agent that has halted.", ["resource_namespace", "name", "reason"]
)
_ROLLING = CacheGauge("kubegraft_rollout_slots_in_use", "Workloads whose ready pods are being replaced.")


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
        self._fleet = Fleet(self, self.kind, settings)
        self._observer = Observer(self._fleet)
        _HALTED.read_from(self._halted, runtime)
        _ROLLING.read_from(lambda: [((), len(self._fleet.slot_holders()))], runtime)

    def reconcile(self, request: AgentRequest) -> Outcome:
        namespace, clock = request.key.namespace, Clock(utcnow())
        if namespace in self._excluded:
            return Stalled("NamespaceExcluded", f"kubegraft never injects in {namespace}; use another namespace")
        halting.retry_if_asked(request.status, request.obj, timestamp(clock.now))
        switched_off = self._switched_off(request)

        try:
            self._provide_config_map(request)
        except configmap.Unavailable as problem:
            # The webhook may have injected already, trusting that the ConfigMap would follow.
            request.status.config_map_problem = str(problem)
            request.save_status()
            rollout, report = self._roll_out(request, drafted(self.kind, request), clock)
            outcome = switched_off or report.opted_out() or Retrying(Code.CONFIG_MAP_UNAVAILABLE.value, str(problem))
            return _concluded(request, rollout, outcome)

        previous = request.status.credentials
        if waiting := self._check_secret(request, clock):
            return waiting
        agent = drafted(self.kind, request)
        if previous or not self._webhook_assumes_as_much(request, agent):
            request.save_status()  # the webhook must know all this before it is asked to act on it
        if previous and agent.credentials and agent.credentials.rotation != previous.rotation:
            request.event("SecretRotated", f"the values in Secret {request.spec.secret_name} have changed")

        rollout, report = self._roll_out(request, agent, clock)
        outcome = summary.unfinished(rollout) or switched_off or self._obstacle(agent, report) or report.conclusion()
        return _concluded(request, rollout, outcome)

    def invalid(self, request: AgentRequest, problem: str) -> Outcome:
        rollout, _ = self._roll_out(request, drafted(self.kind, request), Clock(utcnow()))
        return _concluded(request, rollout, summary.unfinished(rollout) or super().invalid(request, problem))

    def finalize(self, request: AgentRequest) -> Outcome:
        key, namespace = request.key, request.key.namespace
        if namespace in self._excluded and (injected := self._fleet.injected_by(key)):
            cure = f"kubegraft cleanup --unmarked --kinds lightrun --namespaces {namespace}"
            return Stalled("NamespaceExcluded", f"the webhook cannot restore {injected[0]} here; run: {cure}")
        rollout, _ = self._roll_out(request, drafted(self.kind, request), Clock(utcnow()))
        if outcome := summary.unfinished(rollout):
            return _concluded(request, rollout, outcome)
        if unreadable := self._fleet.unreadable(namespace):
            return Retrying("InternalError", f"cannot tell whether {unreadable[0]} has it; see the controller's log")

        # Pods that mount the ConfigMap cannot be replaced once it has gone, as a paused Deployment's would be.
        pods = self._fleet.pods_with(key)
        mounting = [f"pod {pod.key.name}" for pod in pods if pod.mounts_config_map]
        if remaining := [*self._fleet.injected_by(key), *mounting]:
            removing = Waiting("Removing", f"still in {names(remaining)}; the condition {ROLLED_OUT} says why")
            return _concluded(request, rollout, removing)
        if pods:
            request.event(
                "PodsRemain", f"these keep the agent until they are replaced: {names(pod.key.name for pod in pods)}"
            )
        return GONE

    def forget(self, key: Key) -> Outcome:
        """Strip what no agent backs, such as a template that was rolled back while the webhook was down."""
        clock = Clock(utcnow())
        rollout = RolloutPass(self.client, self._observer, key, None, None, clock)
        rollout.run(spare=partial(self._awaits_its_agent, Reader(self.loop.queue, key), clock))
        return replace(summary.unfinished(rollout) or GONE, recheck=clock.recheck)

    def _roll_out(self, request: AgentRequest, agent: LightrunAgent, clock: Clock) -> tuple[RolloutPass, Summary]:
        namespace = request.key.namespace
        is_leaving = agent.deleting or not agent.enabled or self._fleet.is_disabled(namespace)
        if is_leaving and not self._fleet.is_enabled(namespace) and namespace not in self._excluded:
            for workload in self._fleet.injected_by(request.key):
                if not workload.is_marked:
                    self._fleet.absorb(writes.hand_to_webhook(self.client, workload))
        rollout = RolloutPass(self.client, self._observer, request.key, request, agent, clock)
        rollout.run()
        report = Summary(rollout, request.status)
        report.count()
        return rollout, report

    def _switched_off(self, request: AgentRequest) -> Outcome | None:
        """On purpose, which is healthy: Helm, Flux and Argo CD wait for Ready."""
        if dig(request.obj, "spec", "enabled") is False:
            return Ready(Code.DISABLED.value, "switched off by spec.enabled")
        if self._fleet.is_disabled(request.key.namespace):
            return Ready("NamespaceDisabled", f"switched off by the namespace's label {INJECTION_LABEL}={DISABLED}")
        return None

    def _obstacle(self, agent: LightrunAgent, report: Summary) -> Outcome | None:
        """What decides the outcome without a look at each workload."""
        if not self._fleet.is_enabled(agent.key.namespace):
            return Stalled(*not_enabled(agent.key.namespace))
        if opted_out := report.opted_out():
            return opted_out
        if agent.lost_secret and self._fleet.injected_by(agent.key):
            code, message = agent.lost_secret
            return Stalled(code, f"{message}. Until then, new pods of the injected workloads cannot start")
        return Stalled(*agent.secret_problem) if agent.secret_problem else None

    def _awaits_its_agent(self, reader: Reader, clock: Clock, state: WorkloadState) -> bool:
        """Only an injection whose pods can start is kept."""
        step, namespace = state.step, reader.key.namespace
        if step is None or step.action != "AwaitAgent" or clock.has_passed(AGENT_GRACE_SECONDS, step.started_at):
            return False
        found = self.kind.find(state.workload.target(), None)
        needs = [(self._secrets, Key(namespace, secret_of(self.kind.names, found) if found else ""))]
        needs += [(self._config_maps, self.kind.config_map_key(reader.key))] if state.mounts_config_map else []
        return all(key.name and references.exists(reader, key) for references, key in needs)

    def _halted(self) -> Iterator[tuple[Sequence[str], float]]:
        for obj in self.resources.values():
            if failures := dig(obj, "status", "rollout", "failures"):
                yield (*Key.of(obj), failures[0]["reason"]), 1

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
        if not drafted(self.kind, request).inline_settings:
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

    def _check_secret(self, request: AgentRequest, clock: Clock) -> Outcome | None:
        """Put the result into the draft status, unless a new agent's Secret may still be on its way."""
        spec, previous = request.spec, request.status.credentials
        secret = Key(request.key.namespace, spec.secret_name)
        found = self._secrets.read(self.reader(request), secret, lambda obj: credentials.Values.of(obj, request.uid))
        if found is None and previous is None and not clock.has_passed(SECRET_GRACE_SECONDS, created_at(request.obj)):
            message = f"Secret {spec.secret_name} does not exist yet"
            return Waiting("AwaitingSecret", message, recheck=min(clock.recheck or 0, SECRET_GRACE_SECONDS))
        mode = credentials.mode_for(self.kind, spec, previous, partial(self._fleet.injected_by, request.key))
        request.status.credentials = credentials.checked(previous, spec.secret_name, found, mode, clock)
        return None

    def _webhook_assumes_as_much(self, request: AgentRequest, agent: LightrunAgent) -> bool:
        """It takes a new agent to be in order, though only for a first injection. That saves a status write."""
        in_order = not agent.secret_problem and not request.old_status.config_map_problem
        return in_order and not any(workload.agent for workload in self._fleet.concerning(agent.key, agent))


def _concluded(request: AgentRequest, rollout: RolloutPass, outcome: Outcome) -> Outcome:
    rolled_out.report(rollout, outcome, request.status, request.generation)
    return replace(outcome, recheck=rollout.clock.recheck)
