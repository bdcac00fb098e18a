"""One Deployment, in each of the ways in which it can get an agent."""

from kube.objects import condition_of
from kube.resources import PODS
from tests.support.fleet import complete, service
from tests.support.lightrun import JAVA, SECRET, container, opt_in, short_agent
from tests.support.values import merged
from tests.support.waiting import eventually

AGENTS = {
    "own-variable": {"agentEnvVarName": "JAVA_TOOL_OPTIONS"},  # which the manifest declares
    "new-variable": {},
    "pods": {"podSelector": {"matchLabels": JAVA}},
}


def shop_agent(way, installer="installer:1"):
    return short_agent(**AGENTS[way], initContainer={"image": installer}, rollout={"soak": "0s"})


def create_agent(space, way):
    """Before its workload, so that this rolls out once."""
    opt_in(space)
    space.create(SECRET, shop_agent(way))
    eventually(lambda: condition_of(space.get(shop_agent(way)), "Ready"))


def shop(image="app:1", options="-Xmx1g"):
    app = service(container(options=options, image=image))
    return merged(app, {"spec": {"template": {"metadata": {"labels": JAVA}}}})


def only_pod(space, installer="installer:1", image="app:1"):
    """Wait until the Deployment has one pod, with that installer and image, and return its UID."""

    def check():
        pod, *others = space.items(PODS) or [None]
        assert pod
        assert not others
        assert [each["image"] for each in pod["spec"].get("initContainers", ())] == [installer]
        assert pod["spec"]["containers"][0]["image"] == image
        return complete(space, shop()) and pod["metadata"]["uid"]

    return eventually(check)
