from contextlib import suppress

import pytest

from crds.armada import CHART
from kube.errors import NotFound
from kube.objects import Key
from tests.support.armada import Releases
from tests.support.waiting import eventually


@pytest.fixture
def releases(space, site):
    """A namespace with a deployer account. Its ArmadaCharts go afterwards, so that none retries in a later test."""
    releases = Releases(space, site)
    releases.account()
    yield releases
    for obj in space.items(CHART.resource):
        with suppress(NotFound):
            space.client.patch(CHART.resource, Key.of(obj), {"data": {"suspend": True}})
            space.client.delete(CHART.resource, Key.of(obj))
    eventually(lambda: not space.items(CHART.resource))


@pytest.fixture
def controller(helm, helms, operator, request):
    """A controller that runs each major version of helm in turn."""
    if helm == helms[4]:
        yield operator.controller
    else:
        with request.getfixturevalue("controller_with")(KUBEGRAFT_HELM_BINARY=str(helm)) as replica:
            yield replica
