"""What the pool gives to a task's work."""

import sys
from collections.abc import Callable
from dataclasses import dataclass

from controller.runtime.memory import Claim, MemoryBudget

IsCancelled = Callable[[], bool]


@dataclass(frozen=True)
class Context:
    cancelled: IsCancelled
    memory: Claim

    @classmethod
    def unlimited(cls, cancelled: IsCancelled = lambda: False) -> "Context":
        """For work that shares its process with no other, as on the command line."""
        return cls(cancelled, Claim(MemoryBudget(sys.maxsize), cancelled, lambda: None))
