"""Why pods are or are not injected as they are created: those of a Job or a Rollout, say, or one by itself."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property, partial

from kube.errors import Forbidden
from kube.objects import Obj, with_metadata
from kubegraft.diagnose.checks import Check, failed, passed, skipped, some, unless_forbidden, warning
from kubegraft.diagnose.explain.agents import AgentChecks, Findings
from kubegraft.diagnose.explain.fixes import Fixes
from kubegraft.diagnose.explain.pods import OwnPods, fault_check
from kubegraft.diagnose.explain.unwanted import Unwanted
from kubegraft.diagnose.fleet.owners import AWAITING_RESTART, INHERITED
from kubegraft.diagnose.fleet.pods import PodState, choose_for_pod
from kubegraft.diagnose.fleet.setup import Setup
from kubegraft.diagnose.registration import POD_ROUTE
from kubegraft.next_pod import is_out_of_reach, next_pod, pod_templates
from kubegraft.terminal import counted
from webhook.injection.labels import DISABLED, INJECTION_LABEL
from webhook.injection.pods import as_submitted
from webhook.injection.reasons import Code
from webhook.injection.target import Target


class PodExplanation:
    """For one kind of agent."""

    def __init__(self, setup: Setup, fixes: Fixes, pods: OwnPods) -> None:
        self._setup, self._fixes, self._pods = setup, fixes, pods
        self._namespace = Target.of(fixes.workload).namespace
        known: list[Obj] = []
        with suppress(Forbidden):  # the check of its pods says so
            known = pods.live() or pods.all()
        expected = (next_pod(fixes.workload, each, self._namespace) for _, each in pod_templates(fixes.workload))
        self._sample = known[0] if known else next(expected, None)
        """Its newest pod, or else the one that it would have next."""
        self.kind = setup.kind
        self.agent = next(filter(None, (self.kind.agent_in(Target.of(pod)) for pod in known)), "")
        """The agent that its pods have, or had."""

    def is_concerned(self) -> bool:
        """Whether its pods have an agent of this kind, or one matches them."""
        if self._sample is None:
            return False
        states = self._pods.states(self._setup) or [PodState.of(self._sample, self._setup)]
        if self.agent or any(pod.is_selected for pod in states):
            return True
        agents = self._setup.agents_in(self._namespace)
        return any(is_out_of_reach(each, self._sample, self._fixes.workload) for each in agents)

    def findings(self, candidates: Sequence[Setup]) -> Findings:
        """If no agent wants its pods, the one that was meant to is looked for among the `candidates`."""
        if self._sample is None:
            message = "it has no pod template and no pods of its own; `kubegraft workloads` lists the owners of pods"
            podless = unless_forbidden("Pods", lambda: [] if self._pods.all() else [skipped("Pods", message)])
            return Findings([*podless], [])
        state = PodState.of(self._sample, self._setup)
        if state.agent and state.revision is None:
            return Findings([], [warning("Agent", *INHERITED), *unless_forbidden("Pods", self._faults)])

        pod = Target.of(with_metadata(as_submitted(self._sample, self.kind), "labels", {INJECTION_LABEL: None}))
        common = AgentChecks(self._setup, self._fixes, pod, partial(choose_for_pod, pod.obj, kind=self.kind))
        shared = [*common.of_namespace(POD_ROUTE), self._not_opted_out(Target.of(self._sample))]
        own = [
            *common.of_agents(self.agent, Unwanted(candidates, self._fixes, pod).checks),
            *unless_forbidden("Pods", self._pod_checks),
        ]
        return Findings(shared, own)

    def _not_opted_out(self, pod: Target) -> Check:
        if not pod.has_opted_out:
            return passed("Workload", "its pods have not opted out")
        message = f"its pods have the label {INJECTION_LABEL}={DISABLED}; remove that where they come from"
        return failed("Workload", Code.OPTED_OUT.value, message, self._fixes.kubectl("edit", self._fixes.subject))

    @cached_property
    def _states(self) -> list[PodState]:
        return [PodState.of(pod, self._setup) for pod in self._pods.live()]

    def _faults(self) -> list[Check]:
        return [fault_check(pod.failure, self._fixes) for pod in self._states if pod.failure][:1]

    def _pod_checks(self) -> Iterator[Check]:
        pods, faults = self._states, self._faults()
        yield from faults
        hidden = [pod for pod in pods if not pod.winner and self._setup.refusal_of(self._namespace, pod.agent)]
        stale = [pod.name for pod in pods if pod.winner and not pod.is_current]
        left = [pod.name for pod in pods if pod.agent and not pod.winner and pod not in hidden]
        for names, what in (
            (stale, "lack the agent or have an old one"),
            (left, "have an agent that new ones would not"),
        ):
            if names:
                message = f"{len(names)} of {counted(len(pods), 'pod')} {what}: {some(names)}"
                yield warning("Pods", AWAITING_RESTART, f"{message}. Only a new pod can differ", self._fixes.restart())
        if not pods:
            yield skipped("Pods", "none is running or about to")
        elif self.agent and not (faults or stale or left):
            have = counted(sum(bool(pod.agent) for pod in pods), "pod")
            yield passed("Pods", f"{have} with {'the agent' if hidden else 'the current revision'}, and none failing")
