"""One run's account with the memory budget that scripts share with charts."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from controller.installer.klang.cpu import CpuTurns
from controller.runtime.memory import MIB, Claim

# For what a run has whatever its input: its results, and what the API server serves.
_BASE = 4 * MIB
# Runs that all grow bit by bit would use up the budget between them, and one would have to fail. So one that
# keeps more than _MODEST first waits until there is room for the most that it may keep, and to work on that.
_MODEST, _MOST_KEPT, _WORKING_ROOM = 8 * MIB, 72 * MIB, 128 * MIB


class RunMemory:
    """Growing may wait, and may raise Cancelled or OutOfMemory.

    What is given back stays claimed until `settle`, so a result is covered on its way into a variable.
    """

    def __init__(self, claim: Claim, cpu: CpuTurns) -> None:
        self.claim, self._cpu = claim, cpu
        self._kept = self.borrowed = self._claimed = 0
        self._reserved: int | None = None

    def keep(self, size: int) -> None:
        """Claim more from now on, or less if the size is negative."""
        self._kept += size
        if self._kept > _MODEST and self._reserved is None:
            self.settle()
            with self._cpu.waiting():
                self.claim.hold_up_to(_MOST_KEPT + _WORKING_ROOM, self._needed())
            self._reserved = min(_MOST_KEPT, self.claim.size // 2)
            self._resize(self._needed())
        self._grow()

    def borrow(self, size: int) -> None:
        """Claim more until the scope or the statement ends, or less if the size is negative."""
        self.borrowed += size
        self._grow()

    @contextmanager
    def scope(self) -> Iterator[None]:
        before = self.borrowed
        try:
            yield
        finally:
            self.borrowed = min(before, self.borrowed)

    def end_statement(self) -> None:
        self.borrowed = 0

    def settle(self) -> None:
        """Let others have what has been given back."""
        if (needed := self._needed()) < self._claimed - MIB:
            self._resize(needed)

    def _grow(self) -> None:
        if (needed := self._needed()) > self._claimed:
            self._resize(needed)

    def _needed(self) -> int:
        """In whole MiB, so that most statements leave the budget alone."""
        return _BASE + max(self._reserved or 0, self._kept + self.borrowed) // MIB * MIB

    def _resize(self, size: int) -> None:
        with self._cpu.waiting():
            self.claim.hold(size)
        self._claimed = size


def size_of(result: object) -> int:
    """Of a plain value, or of lists and tuples of them."""
    return sys.getsizeof(result) + (sum(map(size_of, result)) if isinstance(result, list | tuple) else 0)


def joined_size(parts: Sequence[str]) -> int:
    """One emoji makes every character of a string take four bytes."""
    return sum(map(len, parts)) * (1 if all(map(str.isascii, parts)) else 4)


def decoded_size(content: bytes) -> int:
    """With the narrower copy that a decoder drops when it meets a wide character."""
    return len(content) * (1 if content.isascii() else 6)


def parsed_size(json: bytes) -> int:
    # These marks also occur inside strings, where they cost nothing.
    values = 200 * json.count(b"{") + 80 * (json.count(b"[") + json.count(b","))
    return len(json) + decoded_size(json) + min(values, 40 * len(json), 100 * MIB)
