import threading

import pytest

from controller.runtime.failures import Cancelled, Failure
from controller.runtime.memory import MemoryBudget
from controller.runtime.tasks import Limit, Pool
from controller.runtime.term import Term
from kube.errors import Unreachable
from tests.support.waiting import eventually

ONE = Limit("one", 1)


def test_lengthy_tasks_leave_room_for_others():
    pool, release, started = Pool(Term(), MemoryBudget(100)), threading.Event(), []

    def start(name, **options):
        return pool.start(Limit("test", 2), lambda _: started.append(name) or release.wait(), lambda: None, **options)

    first = start("first", lengthy=True)
    eventually(lambda: started)
    second, unwanted = start("second", lengthy=True), start("unwanted", lengthy=True)
    eventually(lambda: second.queued and unwanted.queued)
    start("short")
    unwanted.cancel()
    eventually(lambda: started == ["first", "short"] and unwanted.done)
    release.set()
    eventually(lambda: first.result and second.result)
    assert "unwanted" not in started


def test_a_full_limit_holds_up_no_other():
    pool, release = Pool(Term(), MemoryBudget(100)), threading.Event()
    waiting = [pool.start(ONE, lambda _: release.wait(), lambda: None) for _ in range(2)]
    eventually(lambda: any(task.queued for task in waiting))
    other = pool.start(Limit("other", 1), lambda _: "done", lambda: None)
    eventually(lambda: other.result)
    release.set()
    eventually(lambda: all(task.result for task in waiting))


@pytest.mark.parametrize(
    ("error", "code"),
    [
        (Failure("TestFailed", "no"), "TestFailed"),
        (Unreachable("no"), "ApiError"),
        (KeyError("hunter2"), "InternalError"),
        (Cancelled(), None),
    ],
)
def test_whatever_a_task_raises_it_wakes_its_resource(error, code):
    def work(_cancelled):
        raise error

    woken = threading.Event()
    task = Pool(Term(), MemoryBudget(100)).start(ONE, work, woken.set)
    eventually(woken.is_set)
    assert (task.done, task.failure and task.failure.code, task.cancelled()) == (True, code, code is None)
    assert "hunter2" not in str(task.failure)
