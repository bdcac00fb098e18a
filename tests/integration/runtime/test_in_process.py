"""Reconcilers inside the test's own process, for faults that cannot be staged from outside."""

import threading
from contextlib import contextmanager

from controller.agents.reconciler import AgentReconciler
from controller.agents.settings import LightrunSettings
from controller.agents.workloads import CachedWorkload
from controller.installer import steps
from controller.installer.reconciler import InstallerReconciler
from controller.installer.settings import InstallerSettings
from controller.installer.status import RunLog
from controller.runtime.deployer import DeployerSettings
from controller.runtime.downloads import DownloadSettings
from controller.runtime.runtime import Runtime
from controller.runtime.term import Term
from tests.support.installer import installer
from tests.support.lightrun import SECRET, agent, installer_of, opt_in, workload
from tests.support.waiting import eventually


@contextmanager
def running(space, reconciler, *settings):
    runtime = Runtime(space.client, Term(), [space.name], space.name)
    started = reconciler(runtime, *settings)
    runtime.start()
    try:
        yield started
    finally:
        assert runtime.stop()


def test_a_run_that_ends_during_a_shutdown_is_saved(space, site, operator, stopped, monkeypatch):
    began = threading.Event()

    def ends_once_the_workers_have(*_, **__):
        began.set()
        eventually(lambda: reconciler.runtime.term.stopping.is_set() and reconciler.loop.join(0))
        return steps.finished(RunLog(), None)

    monkeypatch.setattr(steps, "run", ends_once_the_workers_have)
    with stopped(operator.controller):
        with running(
            space, InstallerReconciler, InstallerSettings(), DeployerSettings(), DownloadSettings()
        ) as reconciler:
            obj = space.create(installer(url=site.put("/script", "log 1;")))
            eventually(began.is_set)
        assert space.get(obj)["status"]["sync"]["status"] == "Applied"


def test_an_unreadable_workload_stops_no_agent_but_keeps_its_own_from_going(space, operator, stopped, monkeypatch):
    readable = CachedWorkload.of

    def fails_on_app(kind, obj):
        assert obj["metadata"]["name"] != "app"
        return readable(kind, obj)

    opt_in(space)
    space.create(SECRET, agent(), workload())
    space.settled(agent())
    monkeypatch.setattr(CachedWorkload, "of", fails_on_app)
    with stopped(operator.controller), running(space, AgentReconciler, LightrunSettings()):
        space.create(workload(name="other"), other := agent("other", workloadName="other"))
        space.settled(other)
        space.delete(agent(), wait=False)
        space.settled(agent(), "False", "InternalError")
    space.delete(agent())
    assert installer_of(space.get(workload())) is None
