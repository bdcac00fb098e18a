"""A workload and its pods, beside the decision about it."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from datetime import timedelta

from controller.agents.pods import CachedPod
from controller.agents.precheck import Refusal
from controller.agents.workloads import CachedWorkload, WorkloadKey
from controller.runtime.clock import Clock
from crds.rollout import Failure
from kube.objects import Reason
from kube.text import listed
from webhook.injection.agents import AGENT_KINDS
from webhook.injection.agents.base import Agent
from webhook.injection.agents.lightrun.agent import LightrunAgent
from webhook.injection.agents.lightrun.find import config_map_owner
from webhook.injection.compare import injection_digest
from webhook.injection.decision import decide_between
from webhook.injection.reasons import Code
from webhook.injection.step import Step
from webhook.injection.target import template_of
from webhook.injection.versions import Versions

# A container that crashes every few minutes is ready most of the time.
CALM = timedelta(minutes=5)
MAX_NAMED = 5


@dataclass(slots=True, kw_only=True)
class WorkloadState:
    """Holds no parsed template, as there may be thousands."""

    identity: WorkloadKey
    is_for_cluster_agent: bool = False
    """Whether messages give its namespace."""
    workload: CachedWorkload
    pods: list[CachedPod]
    injection: str
    """The digest of what its template has."""
    is_whole: bool
    breaks_pods: bool
    mounts_config_map: bool
    is_only_change: bool
    """Whether the rest of the template is still as it was when its step began."""

    agent: str
    """The one that it should have."""
    skips: dict[str, Reason]
    remarks: tuple[Reason, ...]
    is_outdated: bool
    """Whether its template differs from the decision."""
    is_untidy: bool
    """Whether only its metadata does, which restarts nothing."""
    may_nudge: bool

    # What follows is found out during a pass.
    problem: Reason | None = None
    """Why a nudge did not work."""
    refusal: Refusal | None = None
    """Of the pods that it is to get if it is outdated, and else of those that it asks for now."""
    failure: Failure | None = None
    """What the agent is to blame for."""

    @classmethod
    def of(
        cls,
        kind: type[LightrunAgent],
        workload: CachedWorkload,
        pods: list[CachedPod],
        agents: list[Agent],
        *,
        enabled: bool,
    ) -> "WorkloadState":
        target = workload.target()
        versions = Versions.of(target.obj, None, AGENT_KINDS)
        decision = decide_between(versions, agents, enabled=enabled, kinds=AGENT_KINDS, only=kind)
        choice, found = decision.choices[kind], versions.stored.injections.get(kind)
        is_outdated = template_of(decision.workload) != target.template
        # An agent that has not been checked yet is left to its own pass.
        unchecked = any(each.name == choice.agent and each.is_unchecked for each in agents)
        return cls(
            identity=workload.identity,
            workload=workload,
            pods=pods,
            injection=injection_digest(found),
            is_whole=found is not None and found.is_whole,
            breaks_pods=found is not None and found.breaks_pods,
            mounts_config_map=bool(config_map_owner(kind.names, target)),
            is_only_change=workload.step is not None and workload.step.original == versions.stored.digest_without(kind),
            agent=choice.agent,
            skips=choice.skips,
            remarks=choice.remarks,
            is_outdated=is_outdated,
            is_untidy=not is_outdated and (decision.workload != target.obj or workload.has_claims),
            may_nudge=(enabled or target.is_marked) and not unchecked,
        )

    @property
    def step(self) -> Step | None:
        return self.workload.step

    @property
    def owner(self) -> str:
        """The agent whose rollout moves it: the one that it is to get, or else the one that it is to lose."""
        return self.agent or self.workload.agent or (self.step.agent if self.step else "")

    @property
    def is_updating(self) -> bool:
        return self.step is not None and self.step.action == "Update" and self.is_only_change

    @property
    def may_lack_pull_secrets(self) -> bool:
        """Whether a pod may be waiting because the installer's have taken the place of its ServiceAccount's."""
        is_warned = any(remark.code == Code.PULL_SECRETS_MAY_SHADOW for remark in self.remarks)
        return is_warned and any(pod.is_pending for pod in self.new_pods)

    @property
    def is_settled(self) -> bool:
        """Whether no pass has anything to do or to wait for here, until something changes."""
        workload = self.workload
        if self.is_outdated or self.is_untidy or workload.step or workload.has_our_partition or workload.may_lack_pods:
            return False
        return all(pod.is_running_well and pod.injection == self.injection for pod in self.pods)

    def likeness(self, agent: str) -> Hashable:
        """All that an agent's pass and status can tell settled workloads apart by, other than names and messages."""
        return self.agent == agent, self.skip_code(agent), self.carries(agent), bool(self.remarks), bool(self.pods)

    def is_wanted_by(self, agent: str) -> bool:
        return self.agent == agent or agent in self.skips

    def skip_code(self, agent: str) -> str:
        return self.skips[agent].code if agent in self.skips else ""

    def carries(self, agent: str) -> bool:
        """Whether it has that agent, in any revision, and is to keep it."""
        return self.is_whole and self.workload.agent == self.agent == agent

    def is_behind(self, agent: str) -> bool:
        """Whether it has yet to get that agent's current revision, or to lose that agent."""
        return self.is_outdated and agent in (self.agent, self.workload.agent)

    def stale_pods(self, agent: str) -> Reason | None:
        """Names the pods that trail a template which is right."""
        stale = [pod.key.name for pod in self.old_pods if agent in (pod.agent, self.agent)]
        if not stale or self.is_outdated:
            return None
        what = "lack the current revision" if self.agent == agent else "still have the agent"
        return Reason("RolloutPending", f"these pods {what}: {names(stale)}")

    def is_withdrawn_from(self, agent: str) -> bool:
        return self.step is not None and (self.step.action, self.step.agent) == ("Withdraw", agent)

    def has_current(self, agent: str) -> bool:
        """Whether its template has that agent's current revision."""
        return self.agent == agent and not self.is_outdated and agent not in self.skips

    @property
    def new_pods(self) -> list[CachedPod]:
        """Those that have the template's injection."""
        return [pod for pod in self.pods if pod.injection == self.injection]

    @property
    def old_pods(self) -> list[CachedPod]:
        return [pod for pod in self.pods if pod.injection != self.injection and not pod.is_finished]

    @property
    def is_serving(self) -> bool:
        """Whether some pod is ready with the template's injection."""
        return any(pod.is_ready for pod in self.new_pods)

    def is_healthy(self, clock: Clock) -> bool:
        """Whether every pod is from its template, is ready, and has not crashed of late."""
        rollout = self.workload.rollout
        calm = all(pod.last_exit is None or pod.last_exit < clock.now - CALM for pod in self.pods if pod.crash)
        return rollout is not None and rollout.is_complete and calm

    def is_stable(self, seconds: float, clock: Clock) -> bool:
        """Whether its rollout is done, and the new pods have stayed ready for that long."""
        pods = [pod for pod in self.new_pods if not pod.is_finished]
        return not self.workload.is_rolling and bool(pods) and have_stayed_ready(pods, seconds, clock)

    def __str__(self) -> str:
        return self.identity.subject(is_cluster=self.is_for_cluster_agent)


def have_stayed_ready(pods: Iterable[CachedPod], seconds: float, clock: Clock) -> bool:
    # Kubernetes rounds times down to the second.
    return all(pod.is_ready and clock.has_passed(seconds + 1, max(pod.since, pod.created)) for pod in pods)


def names(states: Iterable[object]) -> str:
    return listed(states, MAX_NAMED)
