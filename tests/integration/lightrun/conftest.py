import pytest

from kube.objects import Key
from kube.resources import SERVICE_ACCOUNTS
from kubegraft.sandbox.kubelet import SimulatedKubelet
from tests.support.fleet import by_image
from tests.support.lightrun import SECRET, agent, opt_in, workload
from tests.support.waiting import eventually


@pytest.fixture
def shop(space):
    """An enabled namespace with a valid Secret."""
    opt_in(space)
    space.create(SECRET)
    return space


@pytest.fixture
def can_have_pods(shop):
    """That namespace has its ServiceAccount. Its agents are deleted afterwards, so that none keeps a slot."""
    eventually(lambda: shop.client.find(SERVICE_ACCOUNTS, Key(shop.name, "default")))
    yield
    shop.kubectl("delete", "lrja,lrna,lrpa", "--all", "--wait=false")


@pytest.fixture
def injected(shop):
    """The same, with Deployment `app` injected by agent `agent`, in one rollout."""
    shop.create(agent(), workload())
    shop.settled(agent())
    return shop


@pytest.fixture
def kubelet(shop):
    """Simulates the pods of that namespace. Its workloads are deleted afterwards, so that none keeps a slot."""
    with SimulatedKubelet(shop.client, shop.name, by_image) as kubelet:
        yield kubelet
    shop.kubectl("delete", "deployments,statefulsets", "--all", "--wait=false")


@pytest.fixture
def live(shop, kubelet):
    """The enabled namespace, with pods that run."""
    return shop
