import os
import queue
import random
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest

from controller.runtime import memory, parsing
from controller.runtime.memory import MIB, MemoryBudget
from controller.runtime.tasks import Limit, Pool
from controller.runtime.term import Term
from kube import manifests
from tests.support.waiting import eventually

MANY = Limit("many", running=100, starting=100)
LARGE = parsing.SMALL + 1


def start(pool, work):
    return pool.start(MANY, work, lambda: None)


class Holder:
    """A task that holds each size that it is given, and ends on None."""

    def __init__(self, pool, size):
        self._sizes = queue.Queue()
        self.task = start(pool, lambda context: [context.memory.hold(each) for each in iter(self._sizes.get, None)])
        self.hold(size)

    def hold(self, size):
        self._sizes.put(size)
        memory = self.task.memory
        eventually(lambda: memory.size == size or memory.waiting or self.task.done)

    def end(self):
        self._sizes.put(None)
        eventually(lambda: self.task.done)


def test_a_task_waits_its_turn_and_holds_up_no_smaller_one():
    pool = Pool(Term(), MemoryBudget(100))
    first, second, third, small = (Holder(pool, size) for size in (60, 70, 70, 30))
    assert [each.task.memory.size for each in (first, second, third, small)] == [60, 0, 0, 30]
    first.end()
    eventually(lambda: second.task.memory.size == 70 and not second.task.memory.waiting)
    assert third.task.memory.waiting
    third.task.cancel()
    eventually(lambda: third.task.done)
    assert third.task.failure is None


def test_more_than_there_is_fails_at_once():
    holder = Holder(Pool(Term(), MemoryBudget(100 * MIB)), 101 * MIB)
    assert holder.task.failure.code == "OutOfMemory"
    assert "more than the 100 MiB" in holder.task.failure.message


def test_of_two_that_wait_for_each_other_the_later_gives_up():
    pool = Pool(Term(), MemoryBudget(100))
    first, second = Holder(pool, 40), Holder(pool, 40)
    first.hold(80)
    second.hold(80)
    eventually(lambda: first.task.memory.size == 80)
    assert second.task.failure.code == "OutOfMemory"


def test_an_estimate_gives_way_before_anyone_fails():
    pool, both_hold = Pool(Term(), MemoryBudget(100)), threading.Barrier(2)

    def work(context):
        context.memory.hold(40)
        both_hold.wait()
        with context.memory.reserving(1000) as granted:
            return granted

    tasks = [start(pool, work) for _ in range(2)]
    eventually(lambda: all(task.done for task in tasks))
    assert sorted(task.result for task in tasks) == [20, 47]


def test_whoever_holds_most_is_the_first_to_make_do():
    pool, order = Pool(Term(), MemoryBudget(100)), []
    large_holds = threading.Event()

    def work(size, context):
        context.memory.hold(size)
        if size == 50:
            large_holds.set()
            eventually(lambda: small.memory.waiting)
        large_holds.wait()
        context.memory.hold_up_to(1000, size)
        order.append(context.memory.size)

    small = start(pool, lambda context: work(20, context))
    large = start(pool, lambda context: work(50, context))
    eventually(lambda: small.done and large.done)
    assert order == [80, 87]


@pytest.mark.parametrize("seed", range(5))
def test_the_budget_is_never_overdrawn_and_everyone_ends(seed):
    pool, claims, overdrawn = Pool(Term(), MemoryBudget(100)), [], []

    def work(context, sizes):
        claims.append(context.memory)
        for size in sizes:
            context.memory.hold(size)
            with pool.memory._changed:
                overdrawn.append(sum(claim.size for claim in claims) > 100)

    chance = random.Random(seed)
    plans = [chance.choices(range(101), k=10) for _ in range(12)]
    tasks = [start(pool, lambda context, sizes=sizes: work(context, sizes)) for sizes in plans]
    eventually(lambda: all(task.done for task in tasks))
    assert len(overdrawn) >= 10
    assert not any(overdrawn)


def test_only_a_large_input_gets_a_process():
    pool = Pool(Term(), MemoryBudget(100 * MIB))
    task = start(pool, lambda context: [parsing.parse(context, size, os.getpid) for size in (parsing.SMALL, LARGE)])
    small, large = eventually(lambda: task.result)
    assert small == os.getpid() != large


def test_a_childs_error_is_raised_as_it_was():
    def work(context):
        with pytest.raises(manifests.ManifestError) as raised:
            parsing.parse(context, LARGE, manifests.load_all, "a: 1\n\tb: 2")
        return raised.value

    task = start(Pool(Term(), MemoryBudget(100 * MIB)), work)
    error = eventually(lambda: task.result)
    assert (error.line, str(error)) == (2, "line 2, column 1: YAML is indented with spaces, and this is a tab")


def test_aliases_count_towards_the_size():
    text = "a: &a [1, 2, 3, 4]\n" + "".join(
        f"{b}: &{b} [{f'*{a}, ' * 9}]\n" for a, b in zip("abcde", "bcdef", strict=True)
    )
    assert len(text) < 300 < parsing.SMALL < parsing.yaml_size(text)


def grow(context, mebibytes):
    """A child that takes this much, and keeps it for a moment."""
    code = f"(kept := b'x' * {mebibytes * MIB}, __import__('time').sleep(0.5), len(kept))[-1]"
    return parsing.parse(context, LARGE, eval, code, {})


linux_only = pytest.mark.skipif(not Path("/proc/self/statm").exists(), reason="only Linux tells a process's memory")


@linux_only
def test_a_child_that_outgrows_its_estimate_is_paused_until_there_is_room():
    pool = Pool(Term(), MemoryBudget(150 * MIB))
    other = Holder(pool, 100 * MIB)
    task = start(pool, lambda context: grow(context, 80))
    eventually(lambda: task.memory.waiting)
    assert task.memory.size > 0
    other.end()
    assert eventually(lambda: task.result) == 80 * MIB


@linux_only
def test_a_child_that_outgrows_the_budget_is_killed():
    task = start(Pool(Term(), MemoryBudget(50 * MIB)), lambda context: grow(context, 80))
    assert eventually(lambda: task.failure).code == "OutOfMemory"


def test_within_a_reservation_nothing_waits_again():
    def work(context):
        with context.memory.reserving(50):
            with context.memory.extra(30), context.memory.reserving(20):
                inner = context.memory.size
            outer = context.memory.size
        return inner, outer, context.memory.size

    task = start(Pool(Term(), MemoryBudget(100)), work)
    assert eventually(lambda: task.result) == (50, 50, 0)


@linux_only
def test_a_child_gives_way_before_a_task_that_cannot_be_started_again():
    pool = Pool(Term(), MemoryBudget(150 * MIB))
    script = Holder(pool, 100 * MIB)
    task = start(pool, lambda context: grow(context, 80))
    eventually(lambda: task.memory.waiting)
    script.hold(140 * MIB)
    assert not eventually(lambda: task.failure).even_alone
    eventually(lambda: script.task.memory.size == 140 * MIB)


@pytest.fixture
def process(monkeypatch):
    """What this process is measured to use, in `size`."""
    measured = SimpleNamespace(size=0)
    monkeypatch.setattr(memory, "private_memory", lambda pid: measured.size)
    return measured


def test_memory_that_a_task_has_left_in_this_process_is_not_handed_out_again(process):
    pool = Pool(Term(), MemoryBudget(100, own_share=20))
    first, second = Holder(pool, 60), Holder(pool, 10)
    process.size = 20 + 60 + 10
    first.end()
    third = Holder(pool, 40)
    assert third.task.memory.waiting
    process.size = 20 + 50 + 10
    eventually(lambda: third.task.memory.size == 40)
    assert second.task.memory.size == 10


def test_a_task_makes_do_with_what_this_process_leaves_or_says_that_it_cannot(process):
    pool = Pool(Term(), MemoryBudget(100 * MIB, own_share=20 * MIB))
    process.size = 90 * MIB

    def work(context):
        with context.memory.reserving(80 * MIB) as granted:
            return granted

    task = start(pool, work)
    eventually(lambda: task.done)
    assert task.result == 30 * MIB
    failure = Holder(pool, 31 * MIB).task.failure
    assert "more than the 30 MiB that the controller's own memory leaves" in failure.message


@linux_only
def test_no_child_is_started_in_a_scrap_of_room_while_another_is_paused():
    pool, child_is_paused = Pool(Term(), MemoryBudget(200 * MIB)), threading.Event()

    def work(context):
        context.memory.hold(60 * MIB)
        child_is_paused.wait()
        with context.memory.reserving(110 * MIB) as granted:
            return granted

    later = start(pool, work)
    eventually(lambda: later.memory.size)
    blocker = Holder(pool, 5 * MIB)
    task = start(pool, lambda context: [context.memory.hold(100 * MIB), grow(context, 50)])
    eventually(lambda: task.memory.waiting)
    child_is_paused.set()
    eventually(lambda: later.memory.waiting)
    blocker.end()
    eventually(lambda: later.done)
    assert later.result == 110 * MIB
