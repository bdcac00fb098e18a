"""The rules of a LightrunJavaAgent."""

from collections.abc import Callable, Hashable, Iterable
from datetime import datetime

from controller.agents import configmap, credentials, summary
from controller.agents.fleet import NOT_APPLIED, Fleet, Standing
from controller.agents.pods import NOT_STARTED, StuckPod
from controller.agents.settings import LightrunSettings
from controller.agents.workloads import Workload
from controller.runtime.reconciler import GONE, Reconciler
from controller.runtime.request import Request
from controller.runtime.runtime import Runtime
from crds.lightrun import AGENT, AgentSpec
from crds.outcome import Outcome, Ready, Retrying, Stalled, Waiting
from kube.client import Selection
from kube.informer import without_managed_fields
from kube.objects import Key, Obj, annotations_of, is_deleting, labels_of, utcnow
from kube.resources import CONFIG_MAPS, NAMESPACES, PODS, SECRETS
from webhook.injection.agent import Agent
from webhook.injection.config import config_data, config_hashes, same_settings
from webhook.injection.decision import not_enabled, secret_problem
from webhook.injection.names import ENABLED, HASH_ANNOTATION, INJECTION_LABEL
from webhook.injection.reasons import Code
from webhook.injection.targeting import index_terms, search_terms, selects, target_of
from webhook.injection.workloads import WORKLOADS, template_of

FINALIZER = "agent.finalizers.lightrun.com"
# One `kubectl apply` may bring the Secret after the agent and the workload. A verdict given in
# between would cost the workload a second rollout.
SECRET_GRACE_SECONDS = 3.0


class AgentReconciler(Reconciler[AgentSpec]):
    definition = AGENT
    finalizer = FINALIZER
    workers = 4
    longest_retry = 10  # this is how long a workload may stay half-injected after a webhook outage

    def __init__(self, runtime: Runtime, settings: LightrunSettings) -> None:
        super().__init__(runtime)
        self._excluded = settings.excluded_namespaces
        self._secrets, self._config_maps = runtime.references(SECRETS), runtime.references(CONFIG_MAPS)
        self._stuck_pods = self.watch(
            Selection(PODS, fields=NOT_STARTED),
            StuckPod.of,
            lambda pod: [pod.agent],
            index=lambda pod: [pod.agent],
        )
        self._enabled = self.watch(Selection(NAMESPACES, metadata_only=True), _name_if_enabled, self._agents_in)
        self._workloads = {
            kind: self.watch(Selection(resource), Workload.of, self._agents_of, index=Workload.index_terms)
            for kind, resource in WORKLOADS.items()
        }
        self._fleet = Fleet(self.client, self._workloads, self._is_enabled, self._excluded)

    def reconcile(self, request: Request[AgentSpec]) -> Outcome:
        key, spec, reader = request.key, request.spec, self.reader(request)
        if key.namespace in self._excluded:
            return Stalled("NamespaceExcluded", f"kubegraft never injects in {key.namespace}; use another namespace")
        existing = self._config_maps.read(reader, configmap.key_for(key), without_managed_fields, own=True)
        carriers = self._fleet.concerning(key, None)
        self._inherit(request, existing, carriers)
        if problem := configmap.ensure(self.client, self._config_maps, reader, request, existing):
            # The webhook may have injected already, trusting that the ConfigMap would follow.
            request.status["configMapProblem"] = problem
            request.save_status()
            self._converge(request, Agent.of(request.obj | {"status": request.status}))
            return Retrying(Code.CONFIG_MAP_UNAVAILABLE.value, problem)
        was_blocked = request.status.pop("configMapProblem", None)
        request.status["configHash"] = config_hashes(config_data(spec))[0]

        uid, previous = request.obj["metadata"]["uid"], request.status.get("credentials", {})
        secret = Key(key.namespace, spec.secret_name)
        found = self._secrets.read(reader, secret, lambda obj: credentials.fingerprint(obj, uid))
        if found is None and not previous and (left := SECRET_GRACE_SECONDS - _age(request.obj)) > 0:
            return Waiting("AwaitingSecret", f"Secret {spec.secret_name} does not exist yet", recheck=left)
        verdict = request.status["credentials"] = credentials.verdict(previous, spec, found, carriers)
        agent = Agent.of(request.obj | {"status": request.status})
        # The webhook must know all this before it is asked to act on it. It takes a new agent on
        # trust for a first injection, so there the write can wait for the end of the pass.
        on_trust = found and not (previous or was_blocked)
        if not on_trust or any(each.agent for each in self._fleet.concerning(key, agent)):
            request.save_status()
        if previous and verdict.get("rotation") != previous.get("rotation"):
            request.event("SecretRotated", f"the values in Secret {spec.secret_name} have changed")

        standings = self._converge(request, agent)
        return summary.unfinished(standings) or self._obstacle(agent, standings) or summary.conclusion(agent, standings)

    def invalid(self, request: Request[AgentSpec], problem: str) -> Outcome:
        standings = self._converge(request, Agent.of(request.obj))
        return summary.unfinished(standings) or super().invalid(request, problem)

    def finalize(self, request: Request[AgentSpec]) -> Outcome:
        key = request.key
        carriers = self._fleet.concerning(key, None)
        if carriers and key.namespace in self._excluded:
            cure = f"kubegraft cleanup --unmarked --kinds lightrun --namespaces {key.namespace}"
            return Stalled("NamespaceExcluded", f"the webhook cannot restore {carriers[0]} here; run: {cure}")
        for workload in carriers:
            if not workload.is_marked and not self._is_enabled(key.namespace):
                self._fleet.hand_to_webhook(workload)
        standings = self._converge(request, Agent.of(request.obj))
        if outcome := summary.unfinished(standings):
            return outcome
        if remaining := self._fleet.concerning(key, None):
            return Retrying(
                NOT_APPLIED.code, f"{remaining[0]}: {NOT_APPLIED.message}", quiet_failures=summary.QUIET_FAILURES
            )
        return GONE

    def forget(self, key: Key) -> Outcome:
        """Strip what no agent backs, such as a template that was rolled back while the webhook was down."""
        agents_for = self._agents_for(None)
        standings = [self._fleet.assess(each, agents_for(each)) for each in self._fleet.concerning(key, None)]
        return summary.unfinished(self._fleet.converge(standings, agents_for)) or GONE

    def report(self, request: Request[AgentSpec], outcome: Outcome) -> None:
        """Upstream's other two conditions and its summary fields follow from the outcome too."""
        super().report(request, outcome)
        if isinstance(outcome, Ready):
            state = "Ready"
        else:
            state = "ReconcileProgressing" if isinstance(outcome, Waiting) else "ReconcileFailed"
        for kind in ("ReconcileFailed", "ReconcileProgressing"):
            holds = kind == state or (kind == "ReconcileProgressing" and is_deleting(request.obj))
            request.set_condition(kind, str(holds), outcome.code, outcome.message if holds else "")
        request.status |= {"workloadStatus": state, "deploymentStatus": state}

    def index(self, obj: Obj) -> Iterable[Hashable]:
        return [_everything_in(obj["metadata"]["namespace"]), *index_terms(Key.of(obj), target_of(obj))]

    def _converge(self, request: Request[AgentSpec], agent: Agent) -> list[Standing]:
        agents_for = self._agents_for(agent)
        standings = [self._fleet.assess(each, agents_for(each)) for each in self._fleet.concerning(agent.key, agent)]
        standings = self._fleet.converge(standings, agents_for)
        rolled = [each for each in standings if each.rolled and not each.outdated]
        if injected := [each for each in rolled if each.winner == agent.name]:
            request.event("Injected", f"updated the pod template of {summary.names(injected)}")
        if restored := [each for each in rolled if each.winner != agent.name]:
            request.event("Restored", f"removed the agent from {summary.names(restored)}")
        request.status |= summary.counts(agent.name, standings)
        if not request.status["workloads"]:
            del request.status["workloads"]
        return standings

    def _obstacle(self, agent: Agent, standings: list[Standing]) -> Outcome | None:
        """A fault that is not about any one workload."""
        if not self._is_enabled(agent.key.namespace):
            return Stalled(*not_enabled(agent.key.namespace))
        if problem := secret_problem(agent.verdict):
            return Stalled(*problem)
        for pod in self._stuck_pods.lookup(agent.key):
            if not pod.finished or any(pod.is_made_from(template_of(each.workload.as_object())) for each in standings):
                return Stalled(*pod.reason)
        return None

    def _inherit(self, request: Request[AgentSpec], existing: Obj | None, carriers: list[Workload]) -> None:
        """On first sight, note what an earlier operator established, before our own status replaces the evidence."""
        if "credentials" in request.status:
            return
        if inherited := credentials.inherited(request.obj, request.spec):
            request.status["credentials"] = inherited
        # Whatever number it gave to this same configuration stays good.
        data = config_data(request.spec)
        if not existing or not same_settings(existing.get("data") or {}, data):
            return
        known = config_hashes(data)
        for workload in carriers:
            found = annotations_of(template_of(workload.as_object())).get(HASH_ANNOTATION)
            if found and found not in known:
                request.status["adoptedConfigHash"] = {"found": found, "equals": known[0]}

    def _agents_for(self, own: Agent | None) -> Callable[[Workload], list[Agent]]:
        """Looks up a workload's agents, parsing each once. Ours is taken as this pass sees it."""
        parsed = {own.key: own} if own else {}

        def agents_for(workload: Workload) -> list[Agent]:
            objects = self._candidates(workload)
            parsed.update({Key.of(obj): Agent.of(obj) for obj in objects if Key.of(obj) not in parsed})
            return [parsed[key] for key in {*map(Key.of, objects), *([own.key] if own else [])}]

        return agents_for

    def _candidates(self, workload: Workload) -> list[Obj]:
        return self.resources.lookup(
            *search_terms(workload.key.namespace, workload.kind, workload.key.name, workload.agent)
        )

    def _agents_of(self, workload: Workload) -> Iterable[Key]:
        if workload.agent:
            yield Key(workload.key.namespace, workload.agent)
        for obj in self._candidates(workload):
            if selects(target_of(obj), workload.kind, workload.key.name, workload.label_values()):
                yield Key.of(obj)

    def _agents_in(self, namespace: str) -> Iterable[Key]:
        yield from map(Key.of, self.resources.lookup(_everything_in(namespace)))
        for cache in self._workloads.values():
            yield from (Key(namespace, workload.agent) for workload in cache.lookup(namespace) if workload.agent)

    def _is_enabled(self, namespace: str) -> bool:
        return namespace not in self._excluded and self._enabled.get(Key("", namespace)) is not None


def _everything_in(namespace: str) -> Hashable:
    return (namespace,)


def _name_if_enabled(namespace: Obj) -> str | None:
    return Key.of(namespace).name if labels_of(namespace).get(INJECTION_LABEL) == ENABLED else None


def _age(obj: Obj) -> float:
    return max(0.0, (utcnow() - datetime.fromisoformat(obj["metadata"]["creationTimestamp"])).total_seconds())
