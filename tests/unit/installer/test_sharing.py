"""Scripts share one budget of memory, and one CPU."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from controller.installer.klang import values
from controller.installer.klang.cpu import CpuLock
from controller.runtime import parsing
from controller.runtime.context import Context
from controller.runtime.failures import Cancelled
from controller.runtime.memory import KIB, MIB, Claim, MemoryBudget, OutOfMemory
from kube import manifests
from tests.support.installer import Run, large_manifest
from tests.support.waiting import eventually

LARGE = large_manifest(300 * KIB)
MERGES = f"a: &a {{{', '.join(f'k{n}: 1' for n in range(300))}}}\nl: [{', '.join(['{<<: *a}'] * 300)}]"


def context_in(budget, cancelled=lambda: False):
    return Context(cancelled, Claim(budget, cancelled, lambda: None))


@pytest.fixture
def children(monkeypatch):
    started, supervise = [], parsing._supervise
    monkeypatch.setattr(parsing, "_supervise", lambda child, context: started.append(supervise(child, context)))
    return started


@pytest.mark.parametrize(
    ("source", "text", "expected", "in_child"),
    [
        ('x = yamlSelect(t, "a");', "a: é", "é", False),
        ('x = jsonSelect(t, "b");', f'{{"a": "{"x" * 300_000}", "b": 1}}', 1, False),
        ('x = yamlSelect(t, "kind", 1);', LARGE, "CustomResourceDefinition", True),
        ('x = yamlSelect(t, "kind", 7);', LARGE, values.NIL, True),
        ('x = yamlSelect(t, "l.299.k7");', MERGES, 1, True),
        ('jsonEdit(t, "200000", 1); x = !t;', "[]", False, True),
        (f'x = jsonSelect(t, "{"[@this,@this]|@flatten|" * 17}#");', "[1]", 2**17, True),
    ],
    ids=range(7),
)
def test_much_work_is_done_in_a_child_however_short_its_input(children, source, text, expected, in_child):
    assert (Run(source, t=text)["x"], bool(children)) == (expected, in_child)


def test_a_child_edits_warns_and_fails_as_this_process_does():
    source = 'kubeYamlEdit(m, "data.k", "é", "/ConfigMap//settings"); kubeYamlEdit(m, "a", 1, "/Secret//db");'
    run = Run(source + "yamlEdit(m, deep, 1);", m=LARGE, deep="a." * 200)
    assert manifests.load_all(run["m"])[0]["data"] == {"k": "é"}
    assert "matches nothing" in run.in_status[0]
    assert "nested deeper" in run.failure.cause


@pytest.mark.parametrize(
    "source", ["x = t + t + t;", 'yamlEdit(t, "a", 1);', "x = download(url);", "x = shellScript s;"]
)
def test_a_script_waits_for_memory_that_others_hold(site, source):
    budget = MemoryBudget(200 * MIB)
    other, context = context_in(budget), context_in(budget)
    other.memory.hold(195 * MIB)
    given = {"t": "a: " + "x" * MIB, "url": site.put("/f", "x" * 3 * MIB), "s": "head -c 3000000 /dev/zero"}
    with ThreadPoolExecutor() as pool:
        run = pool.submit(Run.trusted, f'log "before"; {source} log "after";', context=context, **given)
        eventually(lambda: context.memory.waiting)
        other.memory.hold(0)
        assert (run.result().log, run.result().warnings) == (["before", "after"], [])


def test_the_time_limit_ends_a_wait_for_memory():
    budget = MemoryBudget(200 * MIB)
    context_in(budget).memory.hold(195 * MIB)
    run = Run("x = t + t + t;", context=context_in(budget), seconds=0.1, t="x" * MIB)
    assert "longer than the limit" in run.failure.cause


def test_running_out_of_memory_fails_the_run_at_its_line():
    source = "log 1;\n" + "".join(f"a{number} = t + {number};" for number in range(9))
    run = Run(source, context=context_in(MemoryBudget(30 * MIB)), t="x" * 4 * MIB)
    assert (run.failure.reason, run.failure.line) == ("OutOfMemory", 2)


def test_scripts_that_do_not_fit_together_all_finish():
    budget, cpu = MemoryBudget(352 * MIB), CpuLock()
    source = "".join(f"a{number} = t + {number}; sleep 0.01;" for number in range(14))

    def run(context):
        failure = Run(source, context=context, cpu=cpu, t="x" * 4 * MIB).failure
        context.memory.hold(0)
        return failure

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(run, [context_in(budget) for _ in range(8)])) == [None] * 8


@pytest.mark.parametrize(("even_alone", "reason"), [(False, None), (True, "OutOfMemory")])
def test_a_child_that_gave_way_to_others_starts_again_without_the_script(monkeypatch, even_alone, reason):
    cover, errors = Claim.cover, [OutOfMemory("no room", even_alone=even_alone)]

    def crowded(claim, pid):
        if errors:
            raise errors.pop()
        return cover(claim, pid)

    monkeypatch.setattr(Claim, "cover", crowded)
    run = Run('log "once"; x = yamlSelect(m, "kind", 0);', m=LARGE)
    assert (run.log, run.failure and run.failure.reason) == (["once"], reason)


def test_the_time_limit_ends_a_child():
    assert "limit of 0.01 s" in Run('yamlEdit(m, "a", 1);', m=LARGE, seconds=0.01).failure.cause


@pytest.mark.parametrize("other", ["while true {}", "sleep 1000;", 'x = shellScript "sleep 1000";'])
def test_no_script_keeps_the_cpu_from_another(other):
    cpu, begun, done = CpuLock(), threading.Event(), threading.Event()
    with ThreadPoolExecutor() as pool:
        hog = pool.submit(Run.trusted, other, cpu=cpu, steps=10**12, cancelled=lambda: begun.set() or done.is_set())
        begun.wait()
        log = Run("log 1; sleep 0.1; log 2;", cpu=cpu).log
        done.set()
        assert (log, type(hog.exception())) == (["1", "2"], Cancelled)


def test_a_script_computes_only_in_its_turn():
    cpu, begun = CpuLock(), threading.Event()
    cpu.acquire()
    with ThreadPoolExecutor() as pool:
        run = pool.submit(Run, "log 1;", cpu=cpu, cancelled=lambda: bool(begun.set()))
        begun.wait()
        eventually(cpu._next.locked)
        assert not run.done()
        cpu.release()
        assert run.result().log == ["1"]
