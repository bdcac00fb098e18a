import threading
import time

import pytest

from controller.runtime.loop import FIRST_RETRY, Loop
from controller.runtime.term import Term, TermEnded
from crds.outcome import Ready, Retrying, Stalled, Waiting
from kube.errors import Conflict, Unreachable
from kube.objects import Key
from tests.support.in_memory import FakeClock
from tests.support.waiting import eventually

KEY, LONGEST = Key("shop", "a"), 1.0
FAILED = Retrying("Failed")


class Driver:
    """Runs a loop's passes by hand."""

    def __init__(self):
        self.clock, self.term = FakeClock(), Term()
        self.loop = Loop("Test", self._handle, self.term, workers=1, longest_retry=LONGEST, clock=self.clock)

    def _handle(self, _key):
        if isinstance(self.next, Exception):
            raise self.next
        return self.next

    def delay_after(self, outcome):
        """How long after this outcome the key comes back, to the millisecond. None if not within ten seconds."""
        self.next, began = outcome, self.clock.now
        self.loop.run_once(KEY)
        for milliseconds in range(10_000):
            self.clock.now = began + milliseconds / 1000
            if self.loop.queue.take(block=False):
                self.loop.queue.done(KEY)
                return milliseconds / 1000
        return None


def about(seconds):
    """The jitter takes off up to a fifth."""
    return pytest.approx(seconds * 0.9, abs=seconds * 0.1 + 0.001)


@pytest.mark.parametrize("failure", [FAILED, Conflict({}), Unreachable("down"), KeyError("bug")], ids=repr)
def test_failures_back_off_up_to_a_limit_and_a_success_starts_afresh(failure):
    driver = Driver()
    delays = [driver.delay_after(failure) for _ in range(6)]
    assert delays == [about(each) for each in (FIRST_RETRY, 0.2, 0.4, 0.8, LONGEST, LONGEST)]
    assert driver.delay_after(Ready("Done")) is None
    assert driver.delay_after(failure) == about(FIRST_RETRY)


@pytest.mark.parametrize(
    ("outcome", "delay"), [(Stalled("No"), None), (Waiting("Soon", recheck=3), 3), (Ready("Done", recheck=0), 0)]
)
def test_only_a_recheck_brings_back_a_resource_that_has_not_failed(outcome, delay):
    assert Driver().delay_after(outcome) == delay


def test_a_try_that_is_still_under_way_does_not_reset_the_backoff():
    driver = Driver()
    for _ in range(3):
        delay = driver.delay_after(FAILED)
        driver.delay_after(Waiting("Progressing", recheck=0, keeps_backoff=True))
    assert delay == about(0.4)


def test_a_pass_that_has_lost_the_lease_is_not_retried():
    driver = Driver()
    with pytest.raises(TermEnded):
        driver.delay_after(TermEnded())
    assert driver.loop.failures(KEY) == 0


@pytest.mark.parametrize("syncs", [True, False])
def test_no_pass_runs_before_the_caches_have_synced(syncs):
    synced, term, passes = threading.Event(), Term(), []
    loop = Loop("Test", lambda key: passes.append(synced.is_set()) or Ready("Done"), term, workers=2, longest_retry=1)
    loop.needs.append(synced)
    loop.queue.add(KEY)
    loop.start()
    if syncs:
        synced.set()
        eventually(lambda: passes)
        loop.queue.close()
    term.stopping.set()
    assert loop.join(time.monotonic() + 60)
    assert passes == [True] * syncs


def test_workers_start_as_passes_need_them_up_to_the_limit():
    together, term = threading.Barrier(3, timeout=60), Term()
    loop = Loop("Growing", lambda _: Ready(str(together.wait())), term, workers=3, longest_retry=1)

    def workers():
        return sum(thread.name == "Growing" for thread in threading.enumerate())

    loop.start()
    assert workers() == 1
    for name in "abcdef":
        loop.queue.add(Key("shop", name))
    eventually(lambda: not len(loop.queue))
    assert workers() == 3
    loop.queue.close()
    assert loop.join(time.monotonic() + 60)
    assert not together.broken
