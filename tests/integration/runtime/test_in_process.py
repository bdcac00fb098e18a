"""Reconcilers inside the test's own process, for faults that cannot be staged from outside."""

import threading

import pytest

from controller.agents.reconciler import JavaAgentReconciler
from controller.agents.settings import LightrunSettings
from controller.agents.workloads import CachedWorkload
from controller.installer import steps
from controller.installer.reconciler import InstallerReconciler
from controller.installer.settings import InstallerSettings
from controller.installer.status import RunLog
from controller.runtime import loop, tasks
from controller.runtime.deployer import DeployerSettings
from controller.runtime.downloads import DownloadSettings
from controller.runtime.request import Request
from crds.installer import INSTALLER
from kube.errors import Unreachable
from kube.objects import Key
from tests.support.in_process import running
from tests.support.installer import installer, reached, sync_when
from tests.support.lightrun import SECRET, agent, installer_of, opt_in, workload
from tests.support.waiting import eventually


@pytest.fixture
def installers(space, operator, stopped):
    settings = InstallerSettings(), DeployerSettings(), DownloadSettings()
    with stopped(operator.controller), running(space, InstallerReconciler, *settings) as reconciler:
        yield reconciler
        for obj in space.items(INSTALLER.resource):
            space.delete(obj)


def held(site, path, answer):
    """The URL of an answer that waits for the event that is returned with it."""
    release = threading.Event()
    return site.put(path, lambda _handler: release.wait(120) and answer), release


def test_a_result_whose_answer_is_lost_is_recorded_once(space, site, installers, monkeypatch):
    patch = Request.patch

    def loses_the_answer(request, changes):
        written = patch(request, changes)
        if written["status"]["sync"]["status"] == "Applied" and not lost:
            lost.append(request.key)
            raise Unreachable("no answer")
        return written

    lost = []
    monkeypatch.setattr(Request, "patch", loses_the_answer)
    obj = space.create(installer(url=site.put("/script", "log 1;")))
    eventually(lambda: lost and not installers._steps)
    assert len(space.get(obj)["status"]["sync"]["history"]) == 1


def test_a_re_sync_loses_no_result_because_of_an_earlier_error(space, site, installers, monkeypatch):
    def fails_once(*arguments, **options):
        monkeypatch.undo()
        raise Unreachable("no answer")

    monkeypatch.setattr(steps.Steps, "run", fails_once)
    url, release = held(site, "/gate", "open")
    obj = space.create(installer(url=site.put("/script", f'x = download("{url}");')))
    eventually(lambda: site.requests[-1][1] == "/gate")
    space.patch(obj, {"spec": {"reSync": True}})
    eventually(lambda: installers.resources.get(Key.of(obj))["spec"].get("reSync"))
    release.set()
    sync_when(space, obj, lambda sync: len(sync.get("history", ())) == 2)


def test_a_re_sync_during_a_failing_download_does_not_wait_for_the_backoff(space, site, installers, monkeypatch):
    monkeypatch.setattr(loop, "backoff", lambda *_, **__: 3600)
    url, release = held(site, "/script", (503, {}, ""))
    obj = space.create(installer(url=url))
    eventually(lambda: site.requests)
    site.put("/script", "log 1;")
    space.patch(obj, {"spec": {"reSync": True}})
    eventually(lambda: installers.resources.get(Key.of(obj))["spec"].get("reSync"))
    release.set()
    reached(space, obj, "Applied")


def test_a_run_that_ends_during_a_shutdown_is_saved(space, site, operator, stopped, monkeypatch):
    began = threading.Event()

    def ends_once_the_workers_have(*_, **__):
        began.set()
        eventually(lambda: reconciler.runtime.term.stopping.is_set() and reconciler.loop.join(0))
        return steps.finished(RunLog(), None)

    monkeypatch.setattr(tasks, "STOP_SECONDS", 0)  # a run gets the whole grace period
    monkeypatch.setattr(steps.Steps, "run", ends_once_the_workers_have)
    with stopped(operator.controller):
        with running(
            space, InstallerReconciler, InstallerSettings(), DeployerSettings(), DownloadSettings()
        ) as reconciler:
            obj = space.create(installer(url=site.put("/script", "log 1;")))
            eventually(began.is_set)
        assert space.get(obj)["status"]["sync"]["status"] == "Applied"


def test_an_unreadable_workload_stops_no_agent_but_keeps_its_own_from_going(space, operator, stopped, monkeypatch):
    readable = CachedWorkload.of

    def fails_on_app(kind, obj, **options):
        assert obj["metadata"]["name"] != "app"
        return readable(kind, obj, **options)

    opt_in(space)
    space.create(SECRET, agent(), workload())
    space.settled(agent())
    monkeypatch.setattr(CachedWorkload, "of", fails_on_app)
    with stopped(operator.controller), running(space, JavaAgentReconciler, LightrunSettings()):
        space.create(workload(name="other"), other := agent("other", workloadName="other"))
        space.settled(other)
        space.delete(agent(), wait=False)
        space.settled(agent(), "False", "InternalError")
    space.delete(agent())
    assert installer_of(space.get(workload())) is None
