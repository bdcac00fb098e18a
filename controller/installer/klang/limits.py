"""What one run may use. Scripts run inside the controller, so everything they can grow is bounded."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from controller.installer.klang.cpu import CpuLock, CpuTurns
from controller.installer.klang.memory import RunMemory
from controller.runtime.context import Context
from controller.runtime.failures import Cancelled

KIB, MIB = 1024, 1024 * 1024

# The script is kept in status, and the whole object has to fit etcd. Devtron's longest has 33 kB.
SCRIPT_BYTES = 256 * KIB
NESTING = 64
STEPS = 1_000_000
# Also the limit of a download or a loaded file. Devtron's largest manifest is just over 1 MB.
VALUE_SIZE = 8 * MIB
ALL_VALUES_BYTES = 64 * MIB
# Parsed, a value takes up to 500 bytes. The largest CRDs in common use have about 40,000.
DATA_VALUES = 250_000
DATA_DEPTH = 100
DOCUMENTS = 10_000
PATH_LENGTH = 4 * KIB
SHELL_OUTPUT_BYTES = 4 * MIB
WRITTEN_BYTES = 128 * MIB
LOG_LINES = 10_000
LOG_LINE_LENGTH = 4 * KIB
STATUS_WARNINGS = 1000
RANDOM_LENGTH = 4 * KIB

POLL_SECONDS = 0.05


class Abort(Exception):
    """Ends the run as a failure."""


def spelt(size: int) -> str:
    return f"{size // MIB} MiB" if size >= MIB else f"{size // KIB} KiB"


def check_value_size(size: int) -> None:
    if size > VALUE_SIZE:
        raise Abort(f"a value is larger than the limit of {spelt(VALUE_SIZE)}")


class Budget:
    """The steps, time, memory and CPU of one run. Whatever waits or loops asks this whether to go on."""

    def __init__(
        self, seconds: float, context: Context | None = None, steps: int = STEPS, cpu: CpuLock | None = None
    ) -> None:
        context = context or Context.unlimited()
        self.cpu = CpuTurns(cpu or CpuLock())
        self.memory = RunMemory(context.memory, self.cpu)
        self._seconds, self._cancelled, self._steps = seconds, context.cancelled, steps
        self._deadline = time.monotonic() + seconds
        self._taken, self._next_check = 0, 0.0

    def is_over(self) -> bool:
        return self._cancelled() or time.monotonic() > self._deadline

    def check(self) -> None:
        if self._cancelled():
            raise Cancelled
        if time.monotonic() > self._deadline:
            raise Abort(f"the run took longer than the limit of {self._seconds:g} s")

    @contextmanager
    def ending_waits(self) -> Iterator[None]:
        """Have the time limit end a wait for memory too."""
        try:
            with self.memory.claim.giving_up_if(self.is_over):
                yield
        except Cancelled:
            self.check()
            raise

    def step(self) -> None:
        self._taken += 1
        if self._taken > self._steps:
            raise Abort(f"the run took more than the limit of {self._steps} steps; look for a loop that never ends")
        if (now := time.monotonic()) >= self._next_check:
            self._next_check = now + POLL_SECONDS
            self.check()

    def pause(self, seconds: float) -> None:
        self.cpu.leave()
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            self.check()
            time.sleep(min(left, POLL_SECONDS))
        self.check()
