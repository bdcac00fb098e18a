"""Waiting on conditions, and keeping busy meanwhile."""

import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from kube.errors import KubeError

# Generous, because CI machines are slow. A passing test never waits this long.
TIMEOUT = float(os.environ.get("TEST_PATIENCE", "60"))


def eventually(check, timeout=TIMEOUT):
    """Poll until `check` returns something true without failing an assertion or a request, and return that."""
    deadline, pause = time.monotonic() + timeout, 0.02
    while True:
        try:
            if result := check():
                return result
            failure = AssertionError(f"{check} still gives {result!r} after {timeout} s")
        except (AssertionError, KubeError, LookupError, OSError) as error:
            failure = error
        if time.monotonic() > deadline:
            raise failure
        time.sleep(pause)
        pause = min(pause * 1.3, 0.25)


@contextmanager
def repeating(action, pause):
    """Call `action` again and again throughout a block, which gets the growing list of what it returned."""
    stop, results = threading.Event(), []

    def repeat():
        results.append(action())
        while not stop.wait(pause):
            results.append(action())

    with ThreadPoolExecutor(1) as pool:
        calls = pool.submit(repeat)
        try:
            yield results
        finally:
            stop.set()
    calls.result()
