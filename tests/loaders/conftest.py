"""The real installers and agents, without a cluster. `make loaders` provides the images; see __main__.py."""

import os
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.loaders.node_app import Pod
from tests.loaders.python_pod import PythonPod
from tests.support.lightrun_server import LightrunServer
from tests.support.waiting import TIMEOUT


@pytest.fixture(scope="session", autouse=True)
def _closed_network():
    """An agent that lost its settings would call Lightrun's cloud."""
    # Some kernels put idle tunnel devices into every namespace, so only those that are up count.
    links = subprocess.check_output(["ip", "-brief", "link", "show", "up"], text=True, timeout=TIMEOUT).splitlines()
    if [link.split()[0] for link in links] != ["lo"] or not os.environ.get("INSTALLER_ROOTS"):
        pytest.exit("these tests need a network with only loopback; run them through `make loaders`", returncode=2)


@pytest.fixture
def folder():
    """Unlike tmp_path, any user can enter it."""
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o755)
        yield Path(name)


@pytest.fixture
def server():
    with LightrunServer() as server:
        yield server


@pytest.fixture
def node_pod(folder, server):
    with Pod(folder, server) as pod:
        yield pod


@pytest.fixture
def pod(folder, server):
    with PythonPod(folder, server) as pod:
        yield pod
