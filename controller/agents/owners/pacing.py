"""Restarting owners in their turn. Each restart is recorded in the agent's status before it is asked for."""

import time
from collections.abc import Callable
from datetime import datetime
from operator import attrgetter

from controller.agents.fleet import Fleet
from controller.agents.nudger import NOT_APPLIED
from controller.agents.owners import dry_runs, restarts
from controller.agents.owners.observer import OwnerRoster
from controller.agents.owners.restarts import RESTARTABLE
from controller.agents.owners.state import OwnerState
from controller.agents.precheck import Refusal, try_pod
from controller.agents.rollout import AgentRequest
from controller.agents.state import have_stayed_ready
from controller.agents.workloads import WorkloadKey
from controller.runtime.clock import Clock
from crds.rollout import Restart, RolloutSpec
from kube.client import Client
from kube.errors import ApiError, Conflict
from kube.objects import Obj, Reason, annotations_of, timestamp
from kube.resources import PODS

MAX_RESTARTS = 100
# Nothing announces that a Rollout has become healthy, or that a policy has changed.
OBSTACLE_SECONDS = 30
WEBHOOK_SECONDS = 1

IN_VAIN = Reason("NotRestarted", "a restart did not replace its pods with current ones, and is not repeated")
RELABELLED = Reason("NotRestarted", "its pods' labels are changed after they are created, so a restart would not help")


class Pacer:
    def __init__(
        self, client: Client, fleet: Fleet, roster: OwnerRoster, request: AgentRequest, spec: RolloutSpec, clock: Clock
    ) -> None:
        self._client, self._fleet, self._roster, self._request = client, fleet, roster, request
        self._status, self._spec, self._clock = request.status.rollout, spec, clock
        self._strategy = spec.strategy or fleet.settings.rollout_strategy
        self.is_on = spec.restart_pods and self._strategy != "OnNextDeploy"
        self.lacks_slot = False

    def follow(self, is_held: Callable[[OwnerState], object], revision: str, *, is_proven: bool) -> None:
        """Bring the records of earlier restarts up to date. `revision` is the agent's present one."""
        before = self._status.restarts
        records = []
        for restart in before:
            if followed := self._followed(restart, is_held, is_proven):
                records.append(followed)
            elif restart.to and restart.to == revision and self._has_reached_no_pod(restart, is_held):
                records.append(restart.model_copy(update={"is_over": True}))
        self._status.restarts = records
        self._roster.sent &= {(each.workload, each.started_at) for each in self._status.restarts}
        if self._status.restarts != before:
            self._request.save_status()
            self._fleet.caches.slots.wake_next()

    def advance(self, waiting: list[OwnerState], deadline: float, *, is_proven: bool) -> list[OwnerState]:
        """Until some owner has stayed ready with the revision, one goes at a time. Returns those that went."""
        if not self.is_on or self._spec.paused:
            return []
        moved, recorded = [], {each.workload for each in self._status.restarts}
        for state in sorted(waiting, key=_exposure):
            is_canarys_turn = bool(state.next_pod.revision) and not is_proven and self._strategy == "Paced"
            has_canary = any(each.to == state.next_pod.revision and not each.is_over for each in self._status.restarts)
            if state.subject in recorded or (is_canarys_turn and has_canary) or not self._is_due(state):
                continue
            if len(self._status.restarts) >= MAX_RESTARTS or self.lacks_slot:
                break
            if time.monotonic() > deadline:
                self._clock.recheck_in(0.1)
                break
            if self._in_slot(state):
                moved.append(state)
        return moved

    def _followed(self, restart: Restart, is_held: Callable[[OwnerState], object], is_proven: bool) -> Restart | None:
        identity = WorkloadKey.parse(restart.workload, self._request.key.namespace)
        state, started = self._roster.states.get(identity), datetime.fromisoformat(restart.started_at)
        if identity in self._roster.marked and state is None:
            return restart
        is_stale = state is not None and bool(state.stale) and not is_held(state)
        if restart.is_over:
            return restart if state and is_stale and restart.to == state.next_pod.revision else None
        if self._clock.has_passed(self._spec.timeout_seconds, started):
            return restart.model_copy(update={"is_over": True}) if is_stale else None
        if (
            (restart.workload, restart.started_at) not in self._roster.sent
            and is_stale
            and not self._resend(restart, identity)
        ):
            return None

        pods = [pod for pod in self._fleet.pods_of(identity) if not pod.is_finished]
        workload = self._fleet.workload(identity)
        desired = (workload.rollout.desired if workload.rollout else 0) if workload else restart.ready_before
        if state and is_stale and (restart.to == state.next_pod.revision or any(pod.created < started for pod in pods)):
            return restart
        if identity.kind != restarts.ROLLOUTS.kind and workload is None:
            return None
        if sum(pod.is_ready for pod in pods) < min(restart.ready_before, desired) or not all(
            pod.is_ready for pod in pods
        ):
            return restart
        is_on_trial = restart.to and not is_proven and not have_stayed_ready(pods, self._spec.soak_seconds, self._clock)
        return restart if is_on_trial else None

    def _has_reached_no_pod(self, restart: Restart, is_held: Callable[[OwnerState], object]) -> bool:
        """Its record stays. If a label comes late, the new pods are not stale yet, but will be."""
        identity = WorkloadKey.parse(restart.workload, self._request.key.namespace)
        state, pods = self._roster.states.get(identity), self._fleet.pods_of(identity)
        if state and (is_held(state) or (state.stale and state.next_pod.revision != restart.to)):
            return False
        return bool(pods) and not any(pod.revision == restart.to for pod in pods)

    def _resend(self, restart: Restart, identity: WorkloadKey) -> bool:
        """An earlier pass may have ended between the record and the request. Returns whether the owner exists."""
        resource = RESTARTABLE.get(identity.kind)
        if owner := resource and self._client.find(resource, identity.key):
            restarts.restart(self._client, owner, restart.started_at)
            self._roster.sent.add((restart.workload, restart.started_at))
        return bool(owner)

    def _is_due(self, state: OwnerState) -> bool:
        if (left := state.obstacle_until - time.monotonic()) > 0:
            self._clock.recheck_in(left)
            return False
        # Kubernetes rounds times down to the second, and a restart goes by which pods are older than it.
        return all(self._clock.has_passed(1, pod.created) for pod in state.pods)

    def _in_slot(self, state: OwnerState) -> bool:
        if self._strategy == "Immediate":
            return self._restart(state)
        with self._fleet.claim_slot(state.identity, self._request.key, self._spec.max_concurrent) as granted:
            self.lacks_slot = not granted
            return granted and self._restart(state)

    def _restart(self, state: OwnerState) -> bool:
        owner = self._client.find(RESTARTABLE[state.identity.kind], state.identity.key)
        if owner is None:
            return self._put_off(state, Reason("NotRestarted", "the owner of its pods does not exist"))
        is_cautious = self._strategy != "Immediate"
        if obstacle := restarts.obstacle(owner, is_cautious=is_cautious) or self._next_pods_obstacle(state):
            return self._put_off(state, obstacle)

        restart = Restart(
            workload=state.subject,
            started_at=timestamp(self._clock.now),
            to=state.next_pod.revision,
            ready_before=state.ready,
            was_healthy=all(pod.is_running_well and not pod.crash for pod in state.live_pods),
        )
        earlier, self._status.restarts = self._status.restarts, [*self._status.restarts, restart]
        self._request.save_status()
        try:
            restarts.restart(self._client, owner, restart.started_at)
        except ApiError as error:
            if error.code >= 500:
                raise  # it may have taken effect
            self._status.restarts = earlier
            self._request.save_status()
            if isinstance(error, Conflict):
                return self._put_off(state, restarts.BUSY, WEBHOOK_SECONDS)
            return self._put_off(state, Reason("UpdateRefused", f"the API server refused to restart it: {error}"))
        self._roster.sent.add((restart.workload, restart.started_at))
        self._clock.recheck_in(self._spec.timeout_seconds)
        return True

    def _next_pods_obstacle(self, state: OwnerState) -> Reason | None:
        """Whether its next pod would be admitted, and would get from the webhook what the restart is for."""
        kind, newest = self._fleet.kind, max(state.stale, key=attrgetter("created"))
        revision = state.next_pod.revision
        pod: Obj | None = self._client.find(PODS, newest.key)
        if pod is None:
            return restarts.BUSY
        alike = dry_runs.successor(pod, kind)
        successor = dry_runs.with_first_labels(self._client, alike)
        if isinstance(admitted := try_pod(self._client, successor), str):
            other = try_pod(self._client, dry_runs.without_webhook(successor))
            refusal = Refusal(admitted, other if isinstance(other, str) else "")
            return refusal.reason if refusal.is_agents_fault or self._strategy != "Immediate" else None

        def is_as_wanted(stored: Obj | str) -> bool:
            return isinstance(stored, dict) and annotations_of(stored).get(kind.pod_annotation, "") == revision

        if is_as_wanted(admitted):
            return None
        return RELABELLED if successor != alike and is_as_wanted(try_pod(self._client, alike)) else NOT_APPLIED

    def _put_off(self, state: OwnerState, obstacle: Reason, seconds: float = OBSTACLE_SECONDS) -> bool:
        # The webhook's cache may trail ours, and an owner's status its pods, by a moment.
        if obstacle in (NOT_APPLIED, restarts.BUSY) and state.obstacle != obstacle:
            seconds = WEBHOOK_SECONDS
        state.obstacle, state.obstacle_until = obstacle, time.monotonic() + seconds
        self._clock.recheck_in(seconds)
        return False


def _exposure(state: OwnerState) -> tuple[bool, bool, int, WorkloadKey]:
    """Best is one that keeps its old pods until new ones work, then one with a pod to spare, then the quickest."""
    return state.identity.kind != "Deployment", state.ready < 2, state.ready, state.identity
