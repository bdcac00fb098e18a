"""The workers of one queue, with their retries, log context and metrics."""

import threading
import time
from collections.abc import Callable

import structlog
from prometheus_client import Counter, Gauge, Histogram

from controller.runtime.failures import crash_message
from controller.runtime.queue import WorkQueue
from controller.runtime.term import Term, TermEnded
from crds.outcome import Outcome, Retrying, Waiting
from kube.backoff import backoff
from kube.errors import Conflict, KubeError
from kube.objects import Key

FIRST_RETRY = 0.1

log = structlog.get_logger()
_PASSES = Counter("kubegraft_reconciles_total", "Passes over a resource, by outcome.", ["kind", "outcome"])
_DURATION = Histogram("kubegraft_reconcile_duration_seconds", "Time taken by one pass.", ["kind"])
_DEPTH = Gauge("kubegraft_queue_depth", "Resources waiting for a worker.", ["kind"])


def attempt(work: Callable[[], Outcome]) -> Outcome:
    """Turn whatever a piece of work raises into a retry."""
    try:
        return work()
    except TermEnded:
        raise
    except Conflict as error:
        return Retrying("Conflict", str(error), quiet_failures=5)
    except KubeError as error:
        return Retrying("ApiError", str(error), quiet_failures=2)
    except Exception as error:
        log.exception("pass crashed")
        return Retrying("InternalError", crash_message(error))


class Loop:
    def __init__(
        self,
        name: str,
        handle: Callable[[Key], Outcome],
        term: Term,
        *,
        workers: int,
        longest_retry: float,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.queue = WorkQueue(clock)
        self.needs: list[threading.Event] = []
        """Caches that must have synced before the first pass."""
        self._name, self._handle, self._term, self._longest_retry = name, handle, term, longest_retry
        self._failures: dict[Key, int] = {}
        self._max_workers, self._busy = workers, 0
        self._workers: list[threading.Thread] = []
        """They start as they are needed, so a kind without resources has only one."""
        self._lock = threading.Lock()

    def failures(self, key: Key) -> int:
        """How many passes in a row have ended in a retry."""
        return self._failures.get(key, 0)

    def start(self) -> None:
        _DEPTH.labels(self._name).set_function(self.queue.__len__)
        with self._lock:
            self._add_worker()

    def join(self, deadline: float) -> bool:
        """Wait, until a monotonic time, for the workers of a closed queue. Returns whether all ended."""
        for worker in self._workers:
            worker.join(max(0, deadline - time.monotonic()))
        _DEPTH.labels(self._name).set_function(lambda: 0)
        return not any(worker.is_alive() for worker in self._workers)

    def run_once(self, key: Key) -> None:
        """One pass, on the caller's thread. No worker may have that key."""
        with structlog.contextvars.bound_contextvars(kind=self._name, resource=str(key)):
            self._pass(key)

    def _work(self) -> None:
        for synced in self.needs:
            while not synced.wait(0.5):
                if self._term.stopping.is_set():
                    return
        while key := self.queue.take():
            self._count_busy(+1)
            try:
                self.run_once(key)
            except TermEnded:
                return
            finally:
                self._count_busy(-1)
                self.queue.done(key)

    def _count_busy(self, change: int) -> None:
        """One is kept free, for as long as more may be started."""
        with self._lock:
            self._busy += change
            if self._busy == len(self._workers) < self._max_workers:
                self._add_worker()

    def _add_worker(self) -> None:
        worker = threading.Thread(target=self._work, name=self._name, daemon=True)
        worker.start()
        self._workers.append(worker)

    def _pass(self, key: Key) -> None:
        with _DURATION.labels(self._name).time():
            outcome = attempt(lambda: self._handle(key))
        _PASSES.labels(self._name, type(outcome).__name__).inc()
        if isinstance(outcome, Retrying):
            failures = self._failures[key] = self.failures(key) + 1
            say = log.warning if failures > outcome.quiet_failures else log.debug
            say("pass failed; retrying", reason=outcome.code, error=outcome.message, failures=failures)
            self.queue.add_after(key, backoff(failures, first=FIRST_RETRY, longest=self._longest_retry))
        elif not (isinstance(outcome, Waiting) and outcome.keeps_backoff):
            self._failures.pop(key, None)
        if outcome.recheck is not None:
            self.queue.add_after(key, outcome.recheck)
