"""Parsing large inputs in a child process.

Parsed, text takes up to forty times its size, and a thread that parses keeps the others from
running, the one that renews the Lease among them. A child's memory can be measured, and all of it comes back.
"""

import os
import pickle
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from controller.runtime.context import Context
from controller.runtime.failures import Cancelled, Failure
from controller.runtime.memory import KIB, MIB
from kube import manifests

P = ParamSpec("P")
T = TypeVar("T")

SMALL = 128 * KIB
"""Up to this size an input is not worth a process."""
SECONDS = 300
PYTHON_BYTES = 24 * MIB
# For real charts and manifests. Text that is denser gets more as it goes.
BYTES_PER_BYTE = 12


def parse(context: Context, size: int, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Call a pure function on an input of `size` bytes, and give its result or raise what it raises.

    The function is a module's own, and that module should import little. Its result should be
    compact, such as text or digests, since that does come into this process.
    """
    if size <= SMALL:
        return function(*args, **kwargs)
    with (
        context.memory.reserving(estimate(size)),
        tempfile.TemporaryFile() as call,
        tempfile.TemporaryFile() as answer,
    ):
        pickle.dump((function, args, kwargs), call)
        call.seek(0)
        with subprocess.Popen([sys.executable, "-P", "-m", __name__], stdin=call, stdout=answer) as child:
            try:
                _supervise(child, context)
            finally:
                child.kill()
        result: T
        with context.memory.extra(2 * answer.seek(0, os.SEEK_END)):
            answer.seek(0)
            result, error = pickle.load(answer)
    if error:
        raise error
    return result


def estimate(size: int) -> int:
    """The memory that `parse` will reserve."""
    return PYTHON_BYTES + BYTES_PER_BYTE * size if size > SMALL else 0


def yaml_size(text: str) -> int:
    """The `size` of YAML, where a short text can stand for a large value."""
    return len(text) if len(text) > SMALL else manifests.expanded_size(text)


def _supervise(child: subprocess.Popen[bytes], context: Context) -> None:
    seconds, pause = 0.0, 0.02  # counted and not read from the clock, since a wait for memory is not the child's time
    while child.poll() is None:
        if context.cancelled():
            raise Cancelled
        if (seconds := seconds + pause) > SECONDS:
            raise Failure("InternalError", f"parsing took longer than {SECONDS} s")
        context.memory.cover(child.pid)
        time.sleep(pause)
    if child.returncode:
        raise Failure("InternalError", f"the process that parses large inputs ended with {child.returncode}")


def _answer() -> None:
    function, args, kwargs = pickle.load(sys.stdin.buffer)
    answer: tuple[object, Exception | None]
    try:
        answer = function(*args, **kwargs), None
    except Exception as error:  # noqa: BLE001 - raised again in the parent
        answer = None, error
    pickle.dump(answer, sys.stdout.buffer)


if __name__ == "__main__":
    _answer()
