"""A relist can deliver a page that is older than what the controller has written since."""

import pytest

from controller.installer.reconciler import InstallerReconciler
from controller.installer.settings import InstallerSettings
from controller.runtime.deployer import DeployerSettings
from controller.runtime.downloads import DownloadSettings
from controller.runtime.runtime import Runtime
from controller.runtime.term import Term
from crds.installer import INSTALLER
from kube.client import Selection
from kube.objects import Key, dig, version_of
from kube.reflector import Origin
from tests.support.installer import Gate, fetches, installer, runs
from tests.support.waiting import eventually


@pytest.fixture
def reconciler(space, operator, stopped):
    with stopped(operator.controller):
        runtime = Runtime(space.client, Term(), [space.name], space.name)
        reconciler = InstallerReconciler(runtime, InstallerSettings(), DeployerSettings(), DownloadSettings())
        runtime.start()
        yield reconciler
        runtime.stop()


def versions_until(space, created, state):
    yield created
    for _, seen in space.client.watch(Selection(INSTALLER.resource, space.name), version_of(created), 100):
        yield seen
        if dig(seen, "status", "sync", "status") == state:
            return


def test_no_stale_page_restarts_a_script_during_its_run_or_after_it(space, site, reconciler):
    gate = Gate(site)
    created = space.create(installer(url=site.put("/script", gate.statement), reSync=True))
    key, pages = Key.of(created), list(versions_until(space, created, "Downloaded"))
    eventually(lambda: fetches(site, "/gate"))
    reflector = reconciler.resources._entries[key].source

    def deliver_each():
        for page in pages:
            reflector.publish(key, page, Origin.LIST)
            eventually(lambda: reconciler.resources.version(key) == version_of(space.get(created)))

    pages, running = pages[:-1], pages[-1]
    deliver_each()
    gate.open.set()
    finished = runs(space, created, 1)
    pages.append(running)
    deliver_each()
    assert space.get(created)["status"]["sync"] == finished
    assert (fetches(site, "/script"), fetches(site, "/gate")) == (1, 1)
