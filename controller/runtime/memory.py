"""One budget of memory for all tasks and their child processes.

A task claims what it expects to need, going by the size of its input, and waits until that is free.
An estimate can be wrong, so a child is measured too: one that outgrows its claim is paused until
the claim has grown. So is this process, whose caches grow, and which cannot always return what a task
has freed. The oldest request that fits goes first, so a large one holds up no small one.
"""

import os
import resource
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from controller.runtime.failures import Cancelled, Failure

KIB, MIB = 1024, 1024 * 1024
# Kept free above what a child was last seen to use, for what it takes before the next look.
HEADROOM = 8 * MIB
WAITING = "waiting for memory that other charts and scripts are using; a higher memory limit allows more at once"


class OutOfMemory(Failure):
    def __init__(self, message: str, *, even_alone: bool) -> None:
        super().__init__("OutOfMemory", f"{message}; raise the controller's memory limit")
        self.even_alone = even_alone


class _Request(NamedTuple):
    wanted: int
    least: int
    """What will do if no more can ever be free."""
    pause: Callable[[], None] | None = None
    """Given for a child process, whose work can be started again."""
    worth_starting: int = 0
    """With less than this, a new child would only join those that are paused."""


class MemoryBudget:
    def __init__(self, capacity: int, own_share: int = sys.maxsize) -> None:
        """This process may use `own_share` beside what tasks keep in it. Any more is taken from the capacity."""
        self.capacity, self._own_share = capacity, own_share
        self._changed = threading.Condition()
        self._held: dict[Claim, int] = {}
        self._requests: dict[Claim, _Request] = {}

    def held_by(self, claim: "Claim") -> int:
        return self._held.get(claim, 0)

    def resize(self, claim: "Claim", request: _Request, before_waiting: Callable[[], None]) -> None:
        if request.least > self.capacity:
            message = f"it needs more than the {self.capacity // MIB} MiB that charts and scripts may use"
            raise OutOfMemory(message, even_alone=True)
        with self._changed:
            self._requests[claim] = request
            try:
                while (granted := self._grant(claim)) is None:
                    if claim.cancelled():
                        raise Cancelled
                    before_waiting()
                    self._changed.wait(0.2)
                self._held[claim] = granted
                if not granted:
                    del self._held[claim]
            finally:
                del self._requests[claim]
                self._changed.notify_all()

    def _grant(self, claim: "Claim") -> int | None:
        """The claim's new size, or None while it has to wait."""
        wanted = self._requests[claim].wanted
        if wanted <= self.held_by(claim):
            return wanted
        overrun = self._overrun()
        free = max(0, self.capacity - overrun - sum(self._held.values()))
        room = {each: self.held_by(each) + free for each in self._requests}
        if fitting := [each for each, request in self._requests.items() if request.wanted <= room[each]]:
            return wanted if fitting[0] is claim else None
        if self._held.keys() - self._requests.keys():
            return None
        # Whoever holds memory is waiting for more, so none will be given back. One makes do, or else one gives up.
        stuck = [each for each in self._requests if each in self._held] or list(self._requests)
        modest = [each for each in stuck if self._requests[each].least <= room[each]]
        if any(request.pause for request in self._requests.values()):
            modest = [each for each in modest if self._requests[each].worth_starting <= room[each]]
        if modest:
            # The one that holds most has most to give back when it is done.
            return room[claim] if max(modest, key=self.held_by) is claim else None
        # A script cannot be run again, so a child goes first: the largest, which is the likely cause.
        if max(reversed(stuck), key=lambda each: (bool(self._requests[each].pause), self.held_by(each))) is not claim:
            return None
        if len(self._held) > 1 or not overrun:
            message = "together, the charts and scripts that are under way need more memory than there is"
        else:
            message = f"it needs more than the {room[claim] // MIB} MiB that the controller's own memory leaves"
        raise OutOfMemory(message, even_alone=False)

    def _overrun(self) -> int:
        return max(0, private_memory(os.getpid()) - self._own_share - sum(claim.kept for claim in self._held))


class Claim:
    """One task's part of the budget. Growing it may wait, and may raise Cancelled or OutOfMemory."""

    def __init__(self, budget: MemoryBudget, cancelled: Callable[[], bool], on_change: Callable[[], None]) -> None:
        self.cancelled, self._budget, self._on_change = cancelled, budget, on_change
        self.waiting = False
        self.peak = self.peak_kept = 0
        self.kept = 0
        """In this process."""
        self._reserved = 0
        """The claim does not shrink below this."""

    @property
    def size(self) -> int:
        return self._budget.held_by(self)

    @property
    def capacity(self) -> int:
        return self._budget.capacity

    def hold(self, size: int) -> None:
        """Say how much the task keeps in this process, from now on."""
        self._resize(_Request(max(size, self._reserved), size))
        self.kept, self.peak_kept = size, max(size, self.peak_kept)

    def hold_up_to(self, wanted: int, least: int) -> None:
        """Like `hold`, but make do with as little as `least` if more can never be free."""
        self._resize(_Request(max(least, self._reserved, self._capped(wanted)), least))
        self.hold(self.size)

    @contextmanager
    def extra(self, size: int) -> Iterator[None]:
        """Hold more for the length of a block."""
        before = self.kept
        self.hold(before + size)
        try:
            yield
        finally:
            self.hold(before)

    @contextmanager
    def reserving(self, estimate: int) -> Iterator[int]:
        """Wait once for what a block is expected to need, in this process or in a child. Gives what was granted."""
        before = self._reserved
        wanted = max(self.size, self._capped(self.kept + estimate))
        self._resize(_Request(wanted, self.size, worth_starting=wanted // 2))
        self._reserved = self.size
        try:
            yield self.size - self.kept
        finally:
            self._reserved = before
            self.hold(self.kept)

    @contextmanager
    def giving_up_if(self, cancelled: Callable[[], bool]) -> Iterator[None]:
        before, self.cancelled = self.cancelled, cancelled
        try:
            yield
        finally:
            self.cancelled = before

    def cover(self, pid: int) -> int:
        """Grow a reservation to what a child uses, and give that. It is paused for a wait, and killed on failure."""
        used = private_memory(pid)
        if (needed := self.kept + used + HEADROOM) > self.size:
            try:
                self._resize(_Request(needed, needed, lambda: os.kill(pid, signal.SIGSTOP)))
            except (Cancelled, OutOfMemory):
                os.kill(pid, signal.SIGKILL)
                raise
            self._reserved = needed
            os.kill(pid, signal.SIGCONT)
        return used

    def _capped(self, estimate: int) -> int:
        """Were a task to ask for everything, a single script that sleeps would keep it waiting."""
        return min(estimate, self.capacity * 7 // 8)

    def _resize(self, request: _Request) -> None:
        def before_waiting() -> None:
            if not self.waiting:
                if request.pause:
                    request.pause()
                self._set_waiting(True)

        try:
            self._budget.resize(self, request, before_waiting)
            self.peak = max(self.peak, self.size)
        finally:
            if self.waiting:
                self._set_waiting(False)

    def _set_waiting(self, waiting: bool) -> None:
        self.waiting = waiting
        self._on_change()


def private_memory(pid: int) -> int:
    """Resident bytes, less the program's own pages, which its copies share. Only Linux tells; elsewhere it is 0."""
    try:
        _, resident, shared = Path(f"/proc/{pid}/statm").read_text().split()[:3]
    except OSError:
        return 0
    return (int(resident) - int(shared)) * resource.getpagesize()
