"""The status of an SwAgent. Nothing else is written, and no pod is restarted."""

from dataclasses import replace

from controller.runtime.reconciler import Reconciler
from controller.runtime.request import Request
from controller.runtime.runtime import Runtime
from controller.skywalking.agents import holding, summary
from controller.skywalking.agents.pods import AskingPod
from controller.skywalking.settings import SkyWalkingSettings
from crds.outcome import Outcome, Ready, Stalled
from crds.skywalking.agent import SW_AGENT, SwAgentSpec, SwAgentStatus
from crds.skywalking.server import OAP_SERVER
from kube.client import Selection
from kube.informer import Informer
from kube.objects import Key, Obj, dig, labels_of, live_key, utcnow
from kube.resources import NAMESPACES, PODS
from webhook.injection.agents.skywalking.agent import SkyWalkingAgent
from webhook.injection.agents.skywalking.names import ENABLED, NAMESPACE_LABEL, POD_LABEL
from webhook.injection.agents.skywalking.pods import winner
from webhook.injection.reasons import Code

AgentRequest = Request[SwAgentSpec, SwAgentStatus]

# Nothing tells us when a hold runs out.
_HOLD_RECHECK_SECONDS = 30


class SwAgentReconciler(Reconciler[SwAgentSpec, SwAgentStatus]):
    definition = SW_AGENT
    workers = 1

    def __init__(self, runtime: Runtime, settings: SkyWalkingSettings) -> None:
        super().__init__(runtime)
        self._excluded = settings.skywalking_excluded_namespaces
        self._agents = self.watch(
            Selection(SW_AGENT.resource),
            SkyWalkingAgent.of,
            lambda agent: self.keys_in(agent.key.namespace),
            index=lambda agent: [agent.key.namespace],
            optional=True,
        )
        self._pods = self.watch(
            Selection(PODS, labels=POD_LABEL),
            AskingPod.of,
            lambda pod: [agent.key for agent in self._agents.lookup(pod.key.namespace)],
            index=lambda pod: [pod.key.namespace],
        )
        self._servers: Informer[Key] = self.watch(
            Selection(OAP_SERVER.resource),
            live_key,
            lambda _: self.resources.keys(),
            index=lambda server: [server.namespace],
            optional=True,
        )
        self._namespaces = self.watch(
            Selection(NAMESPACES, metadata_only=True), _labelled, lambda labelled: self.keys_in(labelled[0])
        )

    def reconcile(self, request: AgentRequest) -> Outcome:
        namespace, status = request.key.namespace, request.status
        agent, servers = SkyWalkingAgent.of(request.obj), self._servers.lookup(namespace)
        rivals = [agent, *(each for each in self._agents.lookup(namespace) if each.key != agent.key)]
        seen = [pod for pod in self._pods.lookup(namespace) if winner(rivals, pod.labels) is agent]
        up_to_date = [pod for pod in seen if pod.revision == agent.for_pod(pod.settings, servers).pod_revision]
        pods, current = ([pod for pod in each if not pod.ended_at] for each in (seen, up_to_date))

        still_held = status.held_back if status.observed_generation == request.generation else []
        status.held_back = holding.held_back(still_held, up_to_date, utcnow(), adds_references=agent.adds_references)
        status.backend, status.pods, status.injected_pods = agent.backend_among(servers), len(pods), len(current)
        outcome = (
            self._namespace_problem(namespace)
            or self._lost_hold(request)
            or self._missing_server(agent.server(servers))
            or summary.outcome_of(pods, current, status.held_back)
        )
        return replace(outcome, recheck=_HOLD_RECHECK_SECONDS) if status.held_back else outcome

    def invalid(self, request: AgentRequest, problem: str) -> Outcome:
        status = request.status
        status.backend, status.pods, status.injected_pods, status.held_back = "", 0, 0, []
        return super().invalid(request, f"{problem}. Until then, new pods that it selects get no agent")

    def _namespace_problem(self, name: str) -> Outcome | None:
        if name in self._excluded:
            cure = "move the workloads, or change the chart's webhook.excludedNamespaces"
            return Stalled("NamespaceExcluded", f"the webhook never sees namespace {name}; {cure}")
        _, value = self._namespaces.get(Key("", name)) or (name, "")
        if value == "disabled":
            return Ready(Code.DISABLED.value, f"switched off by the namespace's label {NAMESPACE_LABEL}")
        if value != ENABLED:
            cure = f"run: kubectl label --overwrite namespace {name} {NAMESPACE_LABEL}={ENABLED}"
            return Stalled(Code.NAMESPACE_NOT_ENABLED.value, f"injection is off in this namespace; {cure}")
        return None

    def _lost_hold(self, request: AgentRequest) -> Outcome | None:
        """The webhook learns of a hold from the status, and SWCK's CRD drops that field."""
        if not request.status.held_back:
            return None
        request.save_status()
        if dig(self.resources.get(request.key), "status", "heldBack"):
            return None
        cure = "SWCK's CRD keeps kubegraft from holding new pods back; apply crds/swagents.yaml"
        return Stalled("CrdOutdated", f"{request.status.held_back[0].message}. {cure}")

    def _missing_server(self, server: Key | None) -> Outcome | None:
        """Of a namespace that we do not watch, nothing is known."""
        is_watched = server is not None and (not self.runtime.namespaces or server.namespace in self.runtime.namespaces)
        if server and is_watched and self._servers.covers(server.namespace) and self._servers.get(server) is None:
            return Stalled(
                "BackendMissing", f"spec.oapServer: there is no OAPServer {server}; create it, or name another"
            )
        return None


def _labelled(namespace: Obj) -> tuple[str, str] | None:
    """Its name and our label's value, if it has the label."""
    value = labels_of(namespace).get(NAMESPACE_LABEL)
    return (Key.of(namespace).name, value) if value else None
