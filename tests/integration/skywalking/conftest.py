import pytest

from kube.objects import Key
from kube.resources import NAMESPACES


@pytest.fixture(autouse=True)
def _opted_out_afterwards(cluster):
    """Namespaces are left behind, and `doctor` tries SkyWalking's route while any has the label."""
    yield
    client = cluster.plane.client
    for namespace in list(client.items(NAMESPACES, labels="swck-injection")):
        client.patch(NAMESPACES, Key.of(namespace), {"metadata": {"labels": {"swck-injection": None}}})
