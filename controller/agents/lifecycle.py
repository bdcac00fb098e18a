"""The rules that namespaced and cluster agents share: check the Secret, roll the agent out, and take it back."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import ClassVar, NamedTuple

from controller.agents import credentials, summary, writes
from controller.agents.caches import Caches
from controller.agents.fleet import Fleet
from controller.agents.observer import Observer
from controller.agents.owners.observer import OwnerObserver
from controller.agents.owners.rollout import OwnerPass
from controller.agents.pods import PodTerm
from controller.agents.progress import Progress
from controller.agents.rollout import AgentRequest, RolloutPass, drafted
from controller.agents.settings import AGENT_GRACE_SECONDS, LightrunSettings
from controller.agents.slots import RECHECK_SECONDS
from controller.agents.state import WorkloadState, names
from controller.runtime.clock import Clock
from controller.runtime.metrics import CacheGauge
from controller.runtime.reconciler import GONE, Reconciler
from controller.runtime.references import Reader
from controller.runtime.runtime import Runtime
from crds.lightrun import AgentSpec, AgentStatus, Credentials
from crds.outcome import Outcome, Ready, Retrying, Stalled, Waiting
from crds.rollout import ROLLED_OUT
from kube.objects import Key, created_at, dig, utcnow
from kube.resources import CONFIG_MAPS, SECRETS
from webhook.injection.agents.lightrun.agent import LightrunAgent
from webhook.injection.agents.lightrun.installer import secret_of
from webhook.injection.agents.lightrun.kinds import LIGHTRUN_KINDS, LightrunKind, kind_of
from webhook.injection.reasons import Code

FINALIZER = "agent.finalizers.lightrun.com"
# One `kubectl apply` may bring the Secret after the agent and the workload. Reporting it missing
# in between would cost the workload a second rollout.
SECRET_GRACE_SECONDS = 3.0

_HALTED = CacheGauge(
    "kubegraft_rollout_halted", "1 for each agent that has halted.", ["resource_namespace", "name", "reason"]
)
_ROLLING = CacheGauge("kubegraft_rollout_slots_in_use", "Workloads whose ready pods are being replaced.")


class Observers(NamedTuple):
    workloads: Observer
    owners: OwnerObserver


class AgentLifecycle(Reconciler[AgentSpec, AgentStatus]):
    kinds: ClassVar[tuple[LightrunKind, ...]]
    """Those that its resources can be."""
    finalizer = FINALIZER
    workers = 4
    longest_retry = 10  # this is how long a workload may stay half-injected after a webhook outage

    def __init__(self, runtime: Runtime, settings: LightrunSettings) -> None:
        super().__init__(runtime)
        self._secrets, self._config_maps = runtime.references(SECRETS), runtime.references(CONFIG_MAPS)
        self._shared, self._observers = runtime.shared(AgentLifecycle, partial(_watch, runtime, settings))
        self._settings, self._namespaces = settings, self._shared.namespaces
        self._shared.serve(self.definition.resource, self.loop.queue)
        self.depend_on(*self._shared.all)
        _HALTED.read_from(self._halted, runtime)

    @abstractmethod
    def _namespace_outcome(self, agent: LightrunAgent) -> Outcome | None:
        """What the labels of its namespaces make of an agent, if they keep it from all work."""

    def invalid(self, request: AgentRequest, problem: str) -> Outcome:
        progress = self._roll_out(request, drafted(request), Clock(utcnow()))
        return progress.concluded(progress.unfinished() or super().invalid(request, problem))

    def finalize(self, request: AgentRequest) -> Outcome:
        key, fleet = request.key, self._fleet_of(request)
        progress = self._roll_out(request, drafted(request), Clock(utcnow()))
        if outcome := progress.unfinished():
            return progress.concluded(outcome)
        if unreadable := self._shared.unreadable(key.namespace):
            return Retrying("InternalError", f"cannot tell whether {unreadable[0]} has it; see the controller's log")

        # Pods that mount the ConfigMap cannot be replaced once it has gone, as a paused Deployment's would be.
        pods = fleet.pods_with(key)
        workloads = [each.identity.subject(is_cluster=not key.namespace) for each in fleet.injected_by(key)]
        mounting = [f"pod {pod.key.name}" for pod in pods if pod.mounts_config_map]
        if remaining := [*workloads, *mounting, *progress.owners.yet_to_restart()]:
            return progress.concluded(
                Waiting("Removing", f"still in {names(remaining)}; the condition {ROLLED_OUT} says why")
            )
        # A workload that has an agent by now has been handed over, with its pods.
        pods = [pod for pod in pods if not ((workload := fleet.workload(pod.workload)) and workload.agent)]
        pods += [pod for pod in fleet.pods(PodTerm("admitted with", key, fleet.kind)) if not pod.is_finished]
        if pods:
            request.event(
                "PodsRemain", f"these keep the agent until they are replaced: {names(pod.key.name for pod in pods)}"
            )
        return GONE

    def forget(self, key: Key) -> Outcome:
        clock = Clock(utcnow())
        return replace(self._strip(key, self.kinds, clock) or GONE, recheck=clock.recheck)

    def _strip(self, key: Key, kinds: Iterable[LightrunKind], clock: Clock) -> Outcome | None:
        """Remove what no agent backs, such as a template that was rolled back while the webhook was down.

        Returns why that is unfinished, if it is.
        """
        unfinished = None
        for observer, owner_observer in (self._observers[kind] for kind in kinds):
            rollout = RolloutPass(self.client, observer, key, None, None, clock)
            rollout.run(spare=partial(self._awaits_its_agent, Reader(self.loop.queue, key), clock))
            OwnerPass(self.client, owner_observer, key, None, None, clock).run()
            if rollout.lacks_slot:
                clock.recheck_in(RECHECK_SECONDS)
            else:
                observer.fleet.leave_line(key)
            unfinished = unfinished or summary.unfinished(rollout)
        return unfinished

    def _fleet_of(self, request: AgentRequest) -> Fleet:
        return self._observers[kind_of(request.obj)].workloads.fleet

    def _read_secret(self, request: AgentRequest, namespace: str) -> credentials.Values | None:
        secret = Key(namespace, request.spec.secret_name)
        return self._secrets.read(self.reader(request), secret, lambda obj: credentials.Values.of(obj, request.uid))

    def _awaited_secret(self, request: AgentRequest, found: credentials.Values | None, clock: Clock) -> Outcome | None:
        """A new agent's Secret may still be on its way."""
        is_new = found is None and request.status.credentials is None
        if not is_new or clock.has_passed(SECRET_GRACE_SECONDS, created_at(request.obj)):
            return None
        message = f"Secret {request.spec.secret_name} does not exist yet"
        return Waiting("AwaitingSecret", message, recheck=min(clock.recheck or 0, SECRET_GRACE_SECONDS))

    def _checked(self, request: AgentRequest, found: credentials.Values | None, clock: Clock) -> Credentials:
        spec, previous, fleet = request.spec, request.status.credentials, self._fleet_of(request)
        mode = credentials.mode_for(fleet.kind, spec, previous, partial(fleet.injected_by, request.key))
        return credentials.checked(previous, spec.secret_name, found, mode, clock)

    def _announce_rotation(self, request: AgentRequest, previous: Credentials | None) -> None:
        if previous and request.status.credentials and request.status.credentials.rotation != previous.rotation:
            request.event("SecretRotated", f"the values in Secret {request.spec.secret_name} have changed")

    def _roll_out(self, request: AgentRequest, agent: LightrunAgent, clock: Clock) -> Progress:
        namespace, namespaces, fleet = request.key.namespace, self._namespaces, self._fleet_of(request)
        is_leaving = agent.deleting or not agent.enabled or namespaces.is_disabled(namespace)
        # Only upstream's injections lack the marker, and it had no cluster agents.
        is_out_of_sight = namespace and not namespaces.is_enabled(namespace)
        if is_leaving and is_out_of_sight and namespace not in self._settings.excluded_namespaces:
            for workload in fleet.injected_by(request.key):
                if not workload.is_marked:
                    fleet.absorb(writes.hand_to_webhook(self.client, workload))
        return Progress(self.client, *self._observers[fleet.kind], request, agent, clock)

    def _switched_off(self, request: AgentRequest, agent: LightrunAgent) -> Outcome | None:
        """On purpose, which is healthy: Helm, Flux and Argo CD wait for Ready."""
        if dig(request.obj, "spec", "enabled") is False:
            return Ready(Code.DISABLED.value, "switched off by spec.enabled")
        outcome = self._namespace_outcome(agent)
        return outcome if isinstance(outcome, Ready) else None

    def _obstacle(self, agent: LightrunAgent, progress: Progress) -> Outcome | None:
        """What decides the outcome without a look at each workload."""
        if outcome := self._namespace_outcome(agent) or progress.opted_out():
            return outcome
        if agent.selects_pods and not self._settings.pod_injection:
            message = (
                "the webhook is not registered for pods; set the chart's webhook.pods.enabled, or use workloadSelector"
            )
            return Stalled("PodInjectionOff", message)
        if agent.lost_secret and self._observers[type(agent)].workloads.fleet.injected_by(agent.key):
            code, message = agent.lost_secret
            return Stalled(code, f"{message}. Until then, new pods of the injected workloads cannot start")
        return Stalled(*agent.secret_problem) if agent.secret_problem else None

    def _awaits_its_agent(self, reader: Reader, clock: Clock, state: WorkloadState) -> bool:
        """Only an injection whose pods can start is kept."""
        step, namespace, kind = state.step, state.identity.key.namespace, state.workload.agent_kind
        if step is None or step.action != "AwaitAgent" or clock.has_passed(AGENT_GRACE_SECONDS, step.started_at):
            return False
        found = kind.find(state.workload.target(), None)
        needs = [(self._secrets, Key(namespace, secret_of(kind.names, found) if found else ""))]
        needs += [(self._config_maps, kind.config_map_key(reader.key))] if state.mounts_config_map else []
        return all(key.name and references.exists(reader, key) for references, key in needs)

    def _halted(self) -> Iterator[tuple[Sequence[str], float]]:
        for obj in self.resources.values():
            if failures := dig(obj, "status", "rollout", "failures"):
                yield (*Key.of(obj), failures[0]["reason"]), 1


def _watch(runtime: Runtime, settings: LightrunSettings) -> tuple[Caches, dict[LightrunKind, Observers]]:
    caches = Caches(runtime, settings)
    _ROLLING.read_from(lambda: [((), len(caches.slot_holders()))], runtime)
    fleets = [Fleet(caches, kind) for kind in LIGHTRUN_KINDS]
    return caches, {fleet.kind: Observers(Observer(fleet), OwnerObserver(fleet, runtime)) for fleet in fleets}
