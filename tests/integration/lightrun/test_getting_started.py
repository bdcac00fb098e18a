import re

from kube.resources import PODS
from tests.support.docs import objects_in
from tests.support.lightrun import as_stored, opt_in
from tests.support.releases import ROOT
from tests.support.waiting import eventually
from webhook.injection.target import template_of

PAGE = ROOT / "docs/getting-started.md"


def test_the_page_leads_to_an_injected_pod_and_back(space):
    *_, agent, deployment = objects = objects_in(PAGE)
    opt_in(space)
    space.apply(*objects)
    space.settled(agent)
    eventually(lambda: space.items(PODS))
    shown = re.findall(r"\$ kubectl get pods -n shop -o jsonpath='(.*)'\n(.*)", PAGE.read_text())
    assert len(shown) == 3
    for path, printed in shown:
        assert space.kubectl("get", "pods", "-o", f"jsonpath={path}").stdout == printed

    space.delete(agent)
    assert template_of(space.get(deployment)) == as_stored(space, deployment)
