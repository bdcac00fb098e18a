"""Workloads with simulated pods, and ways to see what a rollout has done to them."""

import itertools
from contextlib import contextmanager

from kube.client import Selection
from kube.informer import Informer
from kube.objects import annotations_of, condition_of, dig, timestamp, utcnow
from kube.resources import DEPLOYMENTS, PODS
from kubegraft.sandbox.kubelet import crash_looping, running, status_of
from tests.support.lightrun import BY_LABEL, JAVA, agent, image_of, workload
from tests.support.runtimes import installer_images
from tests.support.values import merged
from tests.support.waiting import eventually

LONG_AGO = "2020-01-01T00:00:00Z"
RECREATE = {"strategy": {"type": "Recreate"}}
_serial = itertools.count(1)


def image(fate):
    """An installer whose pods meet that fate. Each is new, since kubegraft remembers images across agents."""
    return f"{fate}:{next(_serial)}"


def stuck_in_installer(pod, state):
    """It has been so for long enough that no test has to wait out a grace period."""
    status = status_of(pod, {"state": {"waiting": {"reason": "PodInitializing"}}})
    status["initContainerStatuses"][-1] |= {"ready": False, "state": state}
    return status | {"phase": "Pending", "startTime": LONG_AGO}


FATES = {
    "crash": crash_looping,
    "oom": lambda pod: crash_looping(pod, 137, "OOMKilled"),
    "unready": lambda pod: status_of(pod, {"state": {"running": {"startedAt": timestamp(utcnow())}}}),
    "absent": lambda pod: stuck_in_installer(pod, {"waiting": {"reason": "ImagePullBackOff"}}),
    "exit": lambda pod: stuck_in_installer(pod, {"terminated": {"exitCode": 3, "reason": "Error"}}),
    "hang": lambda pod: stuck_in_installer(pod, {"running": {"startedAt": LONG_AGO}}),
    "pending": lambda _pod: None,
}


def by_image(pod):
    """A pod runs, unless the name of an installer's image or its application's says otherwise."""
    used = (*installer_images(pod).values(), pod["spec"]["containers"][0]["image"])
    names = [each.rpartition("/")[2].partition(":")[0] for each in used]
    return next((FATES[name] for name in names if name in FATES), running)(pod)


def paced(installer=None, name="agent", **spec):
    """An agent for every Java workload, which does not linger over its canary."""
    base = BY_LABEL | {"initContainer": {"image": installer or image("good")}, "rollout": {"soak": "0s"}}
    return agent(name, **merged(base, spec))


def set_image(space, installer, **spec):
    space.patch(agent(), {"spec": {"initContainer": {"image": installer}, **spec}})
    return installer


def service(*containers, name="app", kind="Deployment", replicas=1, spec=None, **pod):
    app = workload(*containers, name=name, kind=kind, replicas=replicas, labels=JAVA, **pod)
    return merged(app, {"spec": spec or {}})


def start(space, *apps):
    space.create(*apps)
    for app in apps:
        complete(space, app)
    return apps


def complete(space, app):
    return eventually(lambda: is_complete(stored := space.get(app)) and stored)


def replica_counts(obj):
    return {obj.get("status", {}).get(name, 0) for name in ("replicas", "updatedReplicas", "availableReplicas")}


def is_complete(obj):
    is_observed = dig(obj, "status", "observedGeneration") == obj["metadata"]["generation"]
    return is_observed and replica_counts(obj) == {obj["spec"]["replicas"]}


def progress(space, reason, manifest=None, **counts):
    """Wait for the RolledOut condition of the current generation to have that reason, and return the agent."""

    def check():
        stored = space.get(manifest or agent())
        condition = condition_of(stored, "RolledOut") or {}
        assert condition.get("observedGeneration") == stored["metadata"]["generation"], stored.get("status")
        assert condition["reason"] == reason, stored["status"]
        assert {name: stored["status"][name] for name in counts} == counts, stored["status"]
        return stored

    return eventually(check)


def images(space):
    return {each["metadata"]["name"]: image_of(each) for each in space.items(DEPLOYMENTS)}


def pods(space, name="app"):
    return {pod["metadata"]["uid"]: pod for pod in space.items(PODS, labels=f"app={name}")}


class History:
    """Every version of every Deployment, in the order in which the API server stored them. Nothing is sampled.

    A Deployment counts as rolling from a change of installer, while it had ready pods, until it is complete.
    """

    def __init__(self):
        self.touched, self.rolling, self.peak = {}, set(), 0
        """For each installer image, the Deployments that have had it."""

    def changed(self, key, before, after):
        if after:
            self.touched.setdefault(image_of(after), set()).add(key)
        if not after or is_complete(after):
            self.rolling.discard(key)
        elif before and _injection(before) != _injection(after) and dig(before, "status", "readyReplicas"):
            self.rolling.add(key)
            self.peak = max(self.peak, len(self.rolling))


def _injection(deployment):
    return image_of(deployment), annotations_of(deployment["spec"]["template"])


@contextmanager
def watched(client, namespace=""):
    history, deployments = History(), Informer(client, [Selection(DEPLOYMENTS, namespace)], lambda obj: obj)
    deployments.on_change(history.changed)
    deployments.start()
    assert deployments.synced.wait(60)
    try:
        yield history
    finally:
        deployments.stop()
