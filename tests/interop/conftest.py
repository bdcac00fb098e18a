"""Each file has a cluster of its own."""

import socket

import pytest

from kubegraft.sandbox.binaries import BinarySettings, locate
from kubegraft.sandbox.sandbox import bare_cluster
from tests.interop.peers import logs_shown
from tests.interop.repository import Repository
from tests.support.web import serving


@pytest.fixture(scope="session")
def binaries():
    return locate(BinarySettings())


@pytest.fixture(scope="module")
def cluster(binaries):
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        pytest.skip("run it with `make interop`, which gives it a network with no way out")
    with bare_cluster(binaries) as cluster:
        yield cluster


@pytest.fixture
def logs(cluster):
    with logs_shown(cluster.folder):
        yield


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    with serving() as site:
        yield Repository(tmp_path_factory.mktemp("git"), site)
