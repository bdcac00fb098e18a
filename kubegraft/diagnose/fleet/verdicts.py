"""The rules that hold both for a workload with a template of ours and for an owner of selected pods."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from controller.agents.nudger import NOT_APPLIED
from controller.agents.summary import APPLICATION_FAILING, passed_over
from crds.lightrun import WorkloadReport
from crds.rollout import ROLLED_OUT
from kube.objects import Obj, Reason
from kube.owners import Owner
from kubegraft.diagnose.fleet.pods import PodState
from kubegraft.diagnose.fleet.rows import State, Verdict
from kubegraft.diagnose.fleet.setup import Setup
from kubegraft.diagnose.registration import why_unseen
from webhook.injection.admission import REFUSED
from webhook.injection.agents.lightrun.agent import LightrunAgent as Agent
from webhook.injection.agents.lightrun.kinds import LightrunKind
from webhook.injection.labels import DISABLED, INJECTION_LABEL
from webhook.injection.reasons import DELIBERATE_SKIPS, Code
from webhook.injection.select import subject
from webhook.injection.step import Step

UNREADABLE = "AgentNotReadable"
# What the controller has met with, and no stored object shows.
_REPORTED_FAULTS = (Code.PODS_REFUSED, "UpdateRefused", NOT_APPLIED.code, APPLICATION_FAILING)


def unreadable(agent: str) -> Verdict:
    message = f"you may not read what agent {agent} asks for, so whether it has changed since is not known"
    return State.INJECTED, Reason(UNREADABLE, message)


def withdrawn_from(workload: Obj, kind: LightrunKind) -> str:
    """The agent that was last taken back from it. The workload records that, so its own users can see it."""
    step = Step.of(workload, kind)
    return step.agent if step and step.action == "Withdraw" else ""


def withdrawal(agent: str) -> Reason:
    return Reason("Withdrawn", f"agent {agent}, or its latest change, was taken back because pods failed with it")


def failing_pod(pods: Iterable[PodState]) -> Verdict | None:
    failure = next((pod.failure for pod in pods if pod.failure), None)
    return (State.FAILING, Reason(failure.reason, failure.message)) if failure else None


def leaving(agent: str) -> Verdict:
    return State.PENDING, Reason("Removing", f"it still has agent {agent}, which no longer wants it")


@dataclass(frozen=True)
class Pairing:
    """One workload with one agent that could be read."""

    setup: Setup
    agent: Agent
    namespace: str
    workload: Owner

    @property
    def _subject(self) -> str:
        return subject(self.namespace, self.workload, is_cluster=self.agent.is_cluster)

    def reports(self) -> list[WorkloadReport]:
        return [
            each
            for each in self.setup.status(self.agent).workloads
            if (each.kind, each.name) == self.workload and each.namespace in ("", self.namespace)
        ]

    def recorded_fault(self) -> Verdict | None:
        """What the agent's status holds against this workload."""
        rollout = self.setup.status(self.agent).rollout
        if rollout.revision == self.agent.revision:
            for failure in rollout.failures:
                if failure.workload == self._subject:
                    return State.FAILING, Reason(failure.reason, failure.message)
            for failure in rollout.held_back:
                if failure.workload == self._subject:
                    return State.FAILING, Code.HELD_BACK.because(f"{failure.message}; its new pods get no agent")
        for report in self.reports():
            if report.reason in _REPORTED_FAULTS:
                return State.FAILING, Reason(report.reason, report.message)
        return (State.FAILING, REFUSED) if self._subject in self.agent.refused else None

    def unseen(self, route: str) -> Verdict | None:
        if not self.setup.is_unseen(self.namespace, route):
            return None
        return State.FAILING, why_unseen(self.setup.registrations, self.namespace, route)

    def skipped(self, reason: Reason) -> Verdict:
        code, agent = reason.code, self.agent
        if code == Code.HALTED and any(each.workload for each in agent.status.rollout.failures):
            return State.PENDING, reason  # the workload that failed has a row of its own
        if code == Code.WAITING:
            return State.PENDING, reason
        is_deliberate = code in (*DELIBERATE_SKIPS, *passed_over(agent))
        if code == Code.NAMESPACE_NOT_ENABLED:
            is_deliberate |= self.setup.labels.get(self.namespace, {}).get(INJECTION_LABEL) == DISABLED
            # Labelling a namespace such as kube-system would not help.
            _, reason = self.unseen("mutate") or (None, reason)
        return (State.SKIPPED if is_deliberate else State.FAILING), reason

    def waiting(self, what: str) -> Verdict:
        """Why its turn has not come."""
        progress = self.setup.status(self.agent).condition(ROLLED_OUT)
        if progress and progress.reason in ("Paused", "AwaitingDeploy", "SecretUnsettled"):
            return State.PENDING, Reason(progress.reason, f"{what}; {progress.message}")
        return State.PENDING, Code.WAITING.because(what)


def injected(agent: str, skips: Mapping[str, Reason], remarks: Iterable[Reason] = ()) -> Verdict:
    """An agent with a better claim that could not be injected is worth a word."""
    notes = [f"it carries agent {agent}", *(each.message for each in remarks)]
    notes += [f"{name} is skipped: {each.message}" for name, each in skips.items() if each.code not in DELIBERATE_SKIPS]
    return State.CURRENT, Code.INJECTED.because(". ".join(notes))
