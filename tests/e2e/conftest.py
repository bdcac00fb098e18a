"""The real chart and image on a real node. `make e2e` provides the node; see __main__.py."""

import os
from pathlib import Path
from types import SimpleNamespace

import pytest

from kube.client import Client
from kubegraft.sandbox.installation import NAMESPACE
from tests.e2e.release import Release
from tests.support.space import Space


@pytest.fixture(scope="session")
def cluster():
    assert os.environ.get("NODE_STATE"), "these tests change the cluster they find; run them through `make e2e`"
    client = Client.connect(str(Path(os.environ["NODE_STATE"], "kubeconfig")))
    return SimpleNamespace(env=dict(os.environ), plane=SimpleNamespace(client=client))


@pytest.fixture(scope="session")
def _release(cluster):
    return Release(Space(cluster, {"pod-security.kubernetes.io/enforce": "restricted"}, NAMESPACE))


@pytest.fixture
def release(_release):
    """kubegraft, installed with the default values. It is installed again if a test has removed it."""
    _release.ensure_installed()
    yield _release
    print(_release.diagnostics())


@pytest.fixture
def space(cluster, release):
    space = Space(cluster)
    yield space
    print(space.kubectl("get", "pods,events").stdout)
    logs = ["logs", "--selector=app", "--all-containers", "--prefix", "--tail=20", "--ignore-errors"]
    print(space.kubectl(*logs, check=False).stdout)
    space.kubectl("delete", "deployments,statefulsets", "--all", "--wait=false")  # two cores run few pods
