"""An old API server knows fewer fields, and estimates the cost of a CRD's rules more harshly."""

from dataclasses import replace

import orjson
import pytest

from crds.catalog import DEFINITIONS
from kube import manifests
from kube.resources import CRDS
from kubegraft.bundle import CHART
from kubegraft.sandbox.binaries import locate
from kubegraft.sandbox.sandbox import bare_cluster, installed
from tests.support.lightrun import SECRET, agent, installer_of, opt_in, workload
from tests.support.space import Space, run

pytestmark = pytest.mark.slow

OLDEST = "1.29.4"
EVERY_KIND = {"kinds": {name: {"enabled": True} for name in DEFINITIONS}}


@pytest.fixture
def oldest(binary_settings):
    with bare_cluster(locate(replace(binary_settings, kubernetes_version=OLDEST, sandbox_binaries=""))) as cluster:
        yield cluster


def test_it_is_the_oldest_that_the_chart_allows():
    (chart,) = manifests.load_all((CHART / "Chart.yaml").read_text())
    assert chart["kubeVersion"] == f">={OLDEST.rpartition('.')[0]}.0-0"


def test_helm_installs_every_kind(oldest):
    run(oldest.env, "helm", "install", "kubegraft", CHART, "-f-", stdin=orjson.dumps(EVERY_KIND).decode() + "\n")
    expected = {str(definition.resource) for definitions in DEFINITIONS.values() for definition in definitions}
    assert {crd["metadata"]["name"] for crd in oldest.plane.client.items(CRDS)} == expected


def test_a_workload_gets_its_agent(oldest):
    with installed(oldest, EVERY_KIND):
        opt_in(space := Space(oldest))
        assert installer_of(space.create(SECRET, agent(agentConfig={"a": "1"}), workload()))
        space.settled(agent())
