"""Each pytest worker has one sandbox, which runs one test at a time. A test may stop its processes."""

import os
from contextlib import contextmanager

import pytest

from kubegraft.sandbox.binaries import BinarySettings, fetch, locate
from kubegraft.sandbox.sandbox import bare_cluster, installed
from tests.support.audit import Audit
from tests.support.space import Space
from tests.support.values import sandbox_values

HELM_3 = "3.19.0"


@pytest.hookimpl(tryfirst=True)  # before -m selects
def pytest_collection_modifyitems(items):
    for item in items:
        if "stopped" in item.fixturenames:
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session")
def binary_settings():
    variables = {name: os.environ.get(f"KUBEGRAFT_{name.upper()}") for name in BinarySettings.__annotations__}
    return BinarySettings(**{name: value for name, value in variables.items() if value})


@pytest.fixture(scope="session")
def binaries(binary_settings):
    return locate(binary_settings)


@pytest.fixture(scope="session")
def helms(binary_settings, binaries):
    """The helm binary of each major version."""
    folder = fetch(binary_settings.cache, f"helm-{HELM_3}", [f"kubernetes-helm=={HELM_3}"])
    return {3: folder / "helm", 4: binaries / "helm"}


@pytest.fixture(params=[pytest.param(3, marks=pytest.mark.slow), 4], ids=["helm3", "helm4"])
def helm(request, helms):
    return helms[request.param]


@pytest.fixture(scope="session")
def audit(tmp_path_factory):
    return Audit(tmp_path_factory.mktemp("audit"))


@pytest.fixture(scope="session")
def cluster(binaries, audit):
    with bare_cluster(binaries, api_flags=audit.flags) as cluster:
        yield cluster


@pytest.fixture(scope="session")
def installation(cluster):
    with installed(cluster, sandbox_values()) as installation:
        yield installation


@pytest.fixture
def operator(installation):
    """The running installation. Its logs are shown if the test fails, and a crash in them fails the test."""
    logs = {replica.process.log: replica.process.log.stat().st_size for replica in _replicas(installation)}
    yield installation
    written = "".join(f"--- {log.name}\n{log.read_bytes()[start:].decode()}" for log, start in logs.items())
    print(written[-20_000:])
    for replica in _replicas(installation):
        replica.start()
    assert "Traceback" not in written


@pytest.fixture
def space(cluster, operator):
    """A fresh namespace. It is left behind: deleting one costs more than most tests."""
    return Space(cluster)


@pytest.fixture
def stopped(operator):
    """`with stopped(operator.webhook):` runs a block during an outage."""

    @contextmanager
    def outage(*replicas):
        for replica in replicas:
            replica.process.stop()
        try:
            yield
        finally:
            for replica in replicas:
                replica.process.start()
            for replica in replicas:
                replica.start()

    return outage


@pytest.fixture
def controller_with(operator, stopped):
    """`with controller_with(KUBEGRAFT_X="y") as replica:` swaps in a controller that has other settings.

    A crash in its log fails the test.
    """

    @contextmanager
    def swapped(**settings):
        with stopped(operator.controller):
            replica = operator.launch("controller", "other-controller", **settings)
            try:
                yield replica.start()
            finally:
                replica.process.stop()
                written = replica.process.log.read_text()
                print(written[-10_000:])
                replica.process.log.unlink()
            assert "Traceback" not in written

    return swapped


def _replicas(installation):
    return installation.webhook, installation.controller
