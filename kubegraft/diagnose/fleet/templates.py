"""The row of a Deployment, StatefulSet, DaemonSet or CronJob whose template has an agent, or is wanted by one."""

from collections.abc import Sequence

from kube.objects import Obj, Reason
from kube.rollout import Rollout
from kubegraft.diagnose.checks import some
from kubegraft.diagnose.fleet import verdicts
from kubegraft.diagnose.fleet.pods import PodState, image_of
from kubegraft.diagnose.fleet.rows import Row, State, Verdict
from kubegraft.diagnose.fleet.setup import Setup
from kubegraft.diagnose.fleet.verdicts import Pairing
from webhook.injection.compare import injection_digest
from webhook.injection.reasons import Code
from webhook.injection.target import Target


class TemplateState:
    def __init__(self, workload: Obj, pods: Sequence[PodState] | None, setup: Setup) -> None:
        """`pods` is None if they could not be read."""
        self._setup, self._target = setup, Target.of(workload)
        self._pods, self._has_read_pods = pods or (), pods is not None
        namespace = self._target.namespace
        self._carried = setup.kind.agent_in(self._target)
        self._found = setup.kind.find(self._target, None) if self._carried else None
        self._digest = injection_digest(self._found)
        agents = setup.agents_for(self._target)
        self._choice, template = setup.decide(workload, agents, enabled=setup.is_enabled(namespace))
        self._is_as_decided = template == self._target.template

        self._withdrawn = verdicts.withdrawn_from(workload, setup.kind)
        # The agent that it has, has lost, or has left in pods that remain.
        remaining = next((pod.agent for pod in self._pods if pod.agent and pod.revision is None), "")
        last = self._carried or self._withdrawn or remaining
        self._is_unreadable = bool(setup.refusal_of(namespace, last)) and self._choice.agent in ("", last)
        skipped = "" if self._is_unreadable else next(iter(self._choice.skips), "")
        self._name = self._choice.agent or self._carried or skipped or last
        self._stale = [
            pod for pod in self._pods if pod.injection != self._digest and (self._digest or pod.revision is None)
        ]

    def row(self) -> Row | None:
        if not self._name:
            return None
        state, reason = self._verdict()
        skip = self._choice.skips.get(self._name)
        is_wanted_so = self._is_as_decided and self._choice.agent and not (skip and skip.code == Code.HALTED)
        is_counted = self._digest and (is_wanted_so or self._is_unreadable or state is State.INJECTED)
        return Row(
            namespace=self._target.namespace,
            kind=self._target.kind,
            name=self._target.name,
            agent=self._name,
            runtime=self._setup.kind.runtime_name,
            image=image_of(self._found),
            current=(len(self._pods) - len(self._stale) if is_counted else 0) if self._has_read_pods else None,
            pods=len(self._pods) if self._has_read_pods else None,
            state=state,
            reason=reason,
        )

    def _verdict(self) -> Verdict:
        if self._is_unreadable:
            return self._by_itself()
        choice, agent = self._choice, self._setup.agent(self._target.namespace, self._name)
        skip = choice.skips.get(self._name)
        if self._carried and self._is_as_decided and not choice.agent:
            message = "kubegraft did not inject it, and leaves it as it is while the namespace has not opted in"
            return self._fault() or (State.INJECTED, Reason("InjectionKept", message))
        if agent is None or not (choice.agent or skip):
            return self._fault() or self._without_agent()

        pairing = Pairing(self._setup, agent, self._target.namespace, self._target.workload)
        skipped = pairing.skipped(skip) if skip else None
        if skipped and skipped[0] is State.SKIPPED:
            return self._fault() or (self._without_agent() if self._carried or self._stale else skipped)
        if verdict := pairing.recorded_fault() or self._fault() or skipped:
            return verdict
        if not self._is_as_decided:
            what = "its template " + ("is out of date" if self._carried else "has not been injected")
            return pairing.unseen("mutate") or pairing.waiting(what)
        return self._pods_behind() or verdicts.injected(self._name, choice.skips, choice.remarks)

    def _by_itself(self) -> Verdict:
        """All that the workload and its pods show of an agent that cannot be read."""
        if fault := self._fault():
            return fault
        if self._withdrawn:
            return State.FAILING, verdicts.withdrawal(self._withdrawn)
        return self._pods_behind() or verdicts.unreadable(self._name)

    def _without_agent(self) -> Verdict:
        if self._withdrawn and not (self._carried or self._stale):
            return State.SKIPPED, Reason("Withdrawn", f"agent {self._withdrawn} was taken back, and wants it no longer")
        return (not self._carried and self._pods_behind()) or verdicts.leaving(self._name)

    def _fault(self) -> Verdict | None:
        if self._carried and (refused := Rollout.of(self._target.obj).refused):
            return State.FAILING, Code.PODS_REFUSED.because(refused.message)
        return verdicts.failing_pod(self._pods)

    def _pods_behind(self) -> Verdict | None:
        if not self._has_read_pods:
            return State.INJECTED, Reason("PodsNotReadable", "you may not list its pods, so only its template is known")
        if not self._stale:
            return None
        what = "lack the template's revision of the agent" if self._digest else "still have the agent"
        return State.PENDING, Reason("RolloutPending", f"pods {what}: {some(pod.name for pod in self._stale)}")
