"""The workloads that concern one agent, kept from pass to pass so that a pass costs what has changed.

A settled workload asks nothing of a pass, and only counts in the agent's status. Those that count
alike are kept as a group, which a pass tests and counts without going through its members.
"""

import bisect
import copy
import heapq
import threading
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import islice
from operator import attrgetter

from controller.agents.state import WorkloadState
from controller.agents.workloads import WorkloadKey

_IDENTITY = attrgetter("identity")


class States:
    """Workloads in the order of their kinds and names."""

    def __init__(self, unsettled: Sequence[WorkloadState], groups: Sequence[Sequence[WorkloadState]]) -> None:
        self._unsettled, self._groups = unsettled, groups

    def __len__(self) -> int:
        return len(self._unsettled) + sum(map(len, self._groups))

    def __iter__(self) -> Iterator[WorkloadState]:
        return heapq.merge(self._unsettled, *self._groups, key=_IDENTITY)

    def where(self, test: Callable[[WorkloadState], object]) -> "States":
        """One member answers for its group, so the test may tell settled workloads apart only by their `likeness`."""
        return States(list(filter(test, self._unsettled)), [group for group in self._groups if test(group[0])])

    def leading(self, count: int) -> "States":
        """Enough to hold the first `count` that pass any such test."""
        return States(self._unsettled, [list(islice(group, count)) for group in self._groups])


class Roster:
    """Any thread may `mark`. The rest is for the worker that has the agent."""

    def __init__(self, agent: str) -> None:
        self._agent = agent
        self.basis: object = None
        """What its states were decided from. When that changes, they are all out of date."""
        self._unsettled: dict[WorkloadKey, WorkloadState] = {}
        self._settled: dict[WorkloadKey, WorkloadState] = {}
        self._groups: dict[Hashable, list[WorkloadState]] = {}
        self._marked: dict[WorkloadKey, bool] = {}
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._unsettled) + len(self._settled)

    def __contains__(self, identity: WorkloadKey) -> bool:
        return identity in self._settled or identity in self._unsettled

    def get(self, identity: WorkloadKey) -> WorkloadState | None:
        return self._settled.get(identity) or self._unsettled.get(identity)

    def mark(self, identity: WorkloadKey, *, has_changed: bool) -> None:
        """Unless it has changed, it may have come to concern the agent."""
        with self._lock:
            self._marked[identity] = has_changed or self._marked.get(identity, False)

    def take_marked(self) -> dict[WorkloadKey, bool]:
        """Each with whether it has changed."""
        with self._lock:
            marked, self._marked = self._marked, {}
        return marked

    def clear(self) -> None:
        self._unsettled, self._settled, self._groups = {}, {}, {}

    def add(self, state: WorkloadState, *, may_settle: bool) -> None:
        if may_settle and state.is_settled:
            self._settled[state.identity] = state
            bisect.insort(self._groups.setdefault(state.likeness(self._agent), []), state, key=_IDENTITY)
        else:
            self._unsettled[state.identity] = copy.copy(state)  # a pass writes its findings into it

    def discard(self, identity: WorkloadKey) -> None:
        self._unsettled.pop(identity, None)
        if state := self._settled.pop(identity, None):
            likeness = state.likeness(self._agent)
            group = self._groups[likeness]
            del group[bisect.bisect_left(group, identity, key=_IDENTITY)]
            if not group:
                del self._groups[likeness]

    def unsettled(self) -> list[WorkloadState]:
        return sorted(self._unsettled.values(), key=_IDENTITY)

    def beside(self, unsettled: Iterable[WorkloadState]) -> States:
        """The settled workloads, and the others as a pass has them by now."""
        return States(list(unsettled), list(self._groups.values()))
