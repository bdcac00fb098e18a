"""The cluster's limit on workloads that roll at once.

Who holds a slot is read from the workloads, so a new leader carries on. Memory holds only the
writes that the cache may not show yet, and the line of agents that are waiting.
"""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from controller.agents.workloads import AgentKey, WorkloadKey
from kube.client import REQUEST_TIMEOUT
from kube.errors import ApiError

# A slot can come free by timing out, which no watch announces.
RECHECK_SECONDS = 10
# An agent that has not asked again by then has lost its place in the line.
PATIENCE_SECONDS = 3 * RECHECK_SECONDS
# A write whose answer was lost may still take effect.
DOUBT_SECONDS = 2 * REQUEST_TIMEOUT


class Slots:
    def __init__(
        self,
        limit: int,
        holders: Callable[[], dict[WorkloadKey, AgentKey]],
        wake: Callable[[AgentKey], None],
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        """`holders` gives each workload that has a slot, with its agent."""
        self._limit, self._holders, self._wake, self._clock = limit, holders, wake, clock
        self._lock = threading.Lock()
        self._reserved: dict[WorkloadKey, tuple[AgentKey, float]] = {}
        self._line: dict[AgentKey, float] = {}

    @contextmanager
    def claim(self, workload: WorkloadKey, agent: AgentKey, own_limit: int | None) -> Iterator[bool]:
        """Gives whether the workload may start to roll. By the end of the block, the cache must show if it has."""
        if not self._reserve(workload, agent, own_limit):
            yield False
            return
        doubt = DOUBT_SECONDS
        try:
            yield True
            doubt = 0
        except ApiError as error:
            doubt = doubt if error.code >= 500 else 0
            raise
        finally:
            with self._lock:
                self._reserved[workload] = agent, self._clock() + doubt
            self.wake_next()

    def leave_line(self, agent: AgentKey) -> None:
        with self._lock:
            was_waiting = self._line.pop(agent, None) is not None
        if was_waiting:
            self.wake_next()

    def wake_next(self) -> None:
        with self._lock:
            free = self._limit - len(self._taken()) if self._line else 0
            next_ones = list(self._line)[: max(0, free)]
        for agent in next_ones:
            self._wake(agent)

    def _reserve(self, workload: WorkloadKey, agent: AgentKey, own_limit: int | None) -> bool:
        with self._lock:
            now, taken = self._clock(), self._taken()
            self._line = {each: until for each, until in self._line.items() if until > now}
            if workload not in taken:
                if own_limit is not None and list(taken.values()).count(agent) >= own_limit:
                    self._line.pop(agent, None)
                    return False
                self._line[agent] = now + PATIENCE_SECONDS
                if list(self._line).index(agent) >= self._limit - len(taken):
                    return False
                del self._line[agent]
            self._reserved[workload] = agent, math.inf
            return True

    def _taken(self) -> dict[WorkloadKey, AgentKey]:
        now = self._clock()
        self._reserved = {workload: held for workload, held in self._reserved.items() if held[1] > now}
        return self._holders() | {workload: agent for workload, (agent, _) in self._reserved.items()}
