"""Why the pods of an object do or do not have SkyWalking's agent."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

from controller.skywalking.agents.pods import AskingPod
from controller.skywalking.agents.summary import NO_BACKEND
from crds.skywalking.agent import SW_AGENT
from crds.skywalking.server import OAP_SERVER
from kube.errors import Forbidden
from kube.objects import Key, Obj, labels_of
from kube.resources import NAMESPACES
from kubegraft.diagnose.checks import Check, failed, passed, skipped, some, unless_forbidden, warning
from kubegraft.diagnose.explain.fixes import Fixes
from kubegraft.diagnose.explain.pods import OwnPods
from kubegraft.diagnose.registration import (
    SKYWALKING_ROUTE,
    covers,
    entry_for,
    injects_skywalking,
    registrations,
    why_unseen,
)
from kubegraft.next_pod import next_pod, pod_templates
from kubegraft.terminal import counted
from webhook.injection.agents.skywalking import names
from webhook.injection.agents.skywalking.agent import SkyWalkingAgent
from webhook.injection.agents.skywalking.pods import AgentsAndServers, decide
from webhook.injection.reasons import Code
from webhook.injection.target import Target


class SkyWalkingExplanation:
    def __init__(self, fixes: Fixes, pods: OwnPods) -> None:
        self._client, self._fixes, self._pods = fixes.connection.client, fixes, pods
        self._namespace = Key.of(fixes.workload).namespace
        known: list[Obj] = []
        with suppress(Forbidden):  # the check of its pods says so
            known = pods.live() or pods.all()
        expected = [next_pod(fixes.workload, each, self._namespace) for _, each in pod_templates(fixes.workload)]
        candidates = [*expected, *known]
        self._sample = next((pod for pod in candidates if _has_trace(pod)), next(iter(candidates), None))
        """The pod that it would have next, or else its newest."""
        self.asks = self._sample is not None and _has_trace(self._sample)
        """Whether it has any of SkyWalking's labels or annotations."""
        self.agent = next(filter(None, (SkyWalkingAgent.agent_in(Target.of(pod)) for pod in known)), "")
        """The SwAgent that its pods have, or had."""
        self.by_swck = not self.agent and any(map(names.is_marked, known))

    @cached_property
    def is_ours(self) -> bool:
        """Whether kubegraft is known to be what injects this agent here."""
        return bool(self.agent) or injects_skywalking(self._client)

    def is_concerned(self) -> bool:
        """Not where SWCK is doing the job."""
        if self.by_swck and not self.is_ours:
            return False
        with suppress(Forbidden):
            is_enabled = self._sample is not None and names.NAMESPACE_LABEL in self._namespace_labels
            return self.asks or (is_enabled and self.is_ours)
        return self.asks

    def checks(self) -> Iterator[Check]:
        assert self._sample
        if not self.asks:
            yield skipped("Workload", f"its pods do not ask for the agent with the label {names.POD_LABEL}=true")
            return
        yield from unless_forbidden("Webhook", self._webhook)
        yield from unless_forbidden("Namespace", self._opted_in)
        if names.asks_for_agent(labels_of(self._sample)):
            yield passed("Workload", f"its pods have the label {names.POD_LABEL}=true")
            yield from unless_forbidden("Agent", self._agent)
        else:
            message = (
                f"its pods lack the label {names.POD_LABEL}=true; add it to their template, beside the annotations"
            )
            yield failed("Workload", "PodNotLabelled", message, self._edit)
        yield from unless_forbidden("Pods", self._pod_checks)

    def _webhook(self) -> Iterator[Check]:
        registered = registrations(self._client)
        labels = self._namespace_labels | {names.NAMESPACE_LABEL: names.ENABLED}
        if any(covers(entry_for(each, SKYWALKING_ROUTE), labels) for each in registered):
            yield passed("Webhook", "it is asked about the namespace's new pods")
        else:
            reason = why_unseen(registered, self._namespace, SKYWALKING_ROUTE)
            yield failed("Webhook", *reason, self._fixes.connection.kubegraft("doctor"))

    def _opted_in(self) -> Iterator[Check]:
        label = f"{names.NAMESPACE_LABEL}={names.ENABLED}"
        if self._namespace_labels.get(names.NAMESPACE_LABEL) == names.ENABLED:
            yield passed("Namespace", f"it has the label {label}")
        else:
            cure = self._fixes.connection.kubectl("label", "--overwrite", "namespace", self._namespace, label)
            yield failed("Namespace", Code.NAMESPACE_NOT_ENABLED.value, f"it lacks the label {label}", cure)

    def _agent(self) -> Iterator[Check]:
        assert self._sample
        agent = self._resources.agent_for(labels_of(self._sample), names.settings_of(self._sample))
        decision = decide(self._sample, self._resources)
        has_resource = agent.name != names.NO_RESOURCE
        if refusal := decision.skips.get(agent.name):
            subjects = [f"swagent/{agent.name}"] * has_resource + [self._fixes.subject] * (agent.problem is None)
            yield failed("Agent", *refusal, self._fixes.kubectl("edit", *subjects))
            return
        yield passed(
            "Agent",
            f"SwAgent {agent.name} selects it" if has_resource else "no SwAgent selects it, so the defaults hold",
        )
        yield from (warning("Agent", *remark) for remark in decision.remarks)
        if (pod := AskingPod.of(_named(decision.workload))) and not pod.has_backend:
            yield failed("Backend", "BackendUnknown", NO_BACKEND, self._fixes.kubectl("get", "oapservers,swagents"))
        else:
            yield passed(
                "Backend", f"{agent.backend} is filled in where it has none" if agent.backend else "it has its own"
            )

    def _pod_checks(self) -> Iterator[Check]:
        pods = list(filter(None, map(AskingPod.of, self._pods.live())))
        if failing := next((pod for pod in pods if pod.installer_failure or pod.failure), None):
            reason = failing.installer_failure or failing.failure
            assert reason
            yield failed("Pods", *reason, self._fixes.kubectl("describe", f"pod/{failing.key.name}"))
        if stale := [pod.key.name for pod in pods if pod.revision != self._revision_for(pod)]:
            message = f"{len(stale)} of {counted(len(pods), 'pod')} lack the agent, or have SWCK's or an old one"
            yield warning(
                "Pods", "AwaitingRestart", f"{message}: {some(stale)}. Only a new pod can differ", self._fixes.restart()
            )
        elif not pods:
            yield skipped("Pods", "none that asks for the agent is running or about to")
        elif not failing:
            yield passed("Pods", f"{counted(len(pods), 'pod')} with the current settings, and none failing")

    def _revision_for(self, pod: AskingPod) -> str:
        return self._resources.agent_for(pod.labels, pod.settings).pod_revision

    @property
    def _edit(self) -> str:
        return self._fixes.kubectl("edit", self._fixes.subject)

    @cached_property
    def _namespace_labels(self) -> dict[str, str]:
        return labels_of(self._client.get(NAMESPACES, Key("", self._namespace)))

    @cached_property
    def _resources(self) -> AgentsAndServers:
        kinds = SW_AGENT.resource, OAP_SERVER.resource
        return AgentsAndServers.of(
            self._namespace, *(self._client.items_if_served(each, self._namespace) for each in kinds)
        )


def _has_trace(pod: Obj) -> bool:
    return names.POD_LABEL in labels_of(pod) or bool(names.settings_of(pod))


def _named(pod: Obj) -> Obj:
    """One that is yet to be created has no name."""
    return pod | {"metadata": {"name": ""} | pod["metadata"]}
