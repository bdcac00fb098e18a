"""A cluster of its own, with the chart in namespaced mode and at first no Ingress API."""

import signal

import pytest

from controller.skywalking.parts.names import INGRESSES, READER_LABEL
from kube.resources import CLUSTER_ROLE_BINDINGS
from kubegraft.sandbox.sandbox import bare_cluster, installed
from tests.support.oapserver import run_pods, server
from tests.support.space import Space

pytestmark = pytest.mark.slow

NO_INGRESS = "--runtime-config=networking.k8s.io/v1/ingresses=false"


def test_it_works_with_roles_alone_and_picks_up_the_ingress_api(binaries):
    values = {"namespaces": ["apm"], "kinds": {"oapserver": {"clusterReadNamespaces": ["apm"]}}}
    with bare_cluster(binaries, api_flags=[NO_INGRESS]) as cluster:
        space = Space(cluster, name="apm")
        with installed(cluster, values):
            exposed = server("exposed", instances=0, service={"ingress": {"host": "oap.example.com"}})
            space.create(server(instances=2), exposed)
            run_pods(space, server())
            assert "does not serve" in space.settled(exposed, "False", "FailedApply")["status"]["message"]
            assert len(list(space.client.items(CLUSTER_ROLE_BINDINGS, labels=READER_LABEL))) == 2

            api_server = cluster.plane.api_server
            api_server.stop(signal.SIGKILL)
            api_server.command.remove(NO_INGRESS)
            api_server.start()
            cluster.plane.wait_for_api_server()
            space.settled(exposed)
            assert len(space.items(INGRESSES)) == 1
