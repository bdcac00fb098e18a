"""Agents with a podSelector, and ways to see what pods get from them."""

from kube.resources import PODS
from tests.support import owners
from tests.support.fleet import image, pods
from tests.support.lightrun import (
    JAVA,
    agent,
    bare_pod,
    image_of,
    short_agent,
)
from tests.support.owners import argo_rollout
from tests.support.values import merged
from tests.support.waiting import eventually

RESTARTING = {"restartPods": True}


def for_pods(installer=None, name="agent", rollout=None, **spec):
    base = {"initContainer": {"image": installer or image("good")}, "rollout": {"soak": "0s", **(rollout or {})}}
    return short_agent(name, **merged(base | {"podSelector": {"matchLabels": JAVA}}, spec))


def next_pod(space, pod=None):
    return space.client.dry_run().create(
        PODS, merged(pod or bare_pod(name="probe"), {"metadata": {"namespace": space.name}})
    )


def switch_on(space, manifest):
    space.create(manifest)
    eventually(lambda: image_of(next_pod(space)) == manifest["spec"]["initContainer"]["image"])
    return manifest


def start_rollout(space, name, replicas, template=None):
    rollout = merged(argo_rollout(name=name), {"spec": {"replicas": replicas, "template": template or {}}})
    owners.start_rollout(space, rollout)
    space.patch(rollout, {"status": {"phase": "Healthy", "observedGeneration": "1"}}, subresource="status")
    eventually(lambda: sum("startTime" in pod["status"] for pod in pods(space, name).values()) == replicas)
    return rollout


def installers(space, name="app"):
    return [image_of(pod) for pod in pods(space, name).values()]


def reports(space):
    return {f"{each['kind']}/{each['name']}": each for each in space.get(agent())["status"].get("workloads", ())}


def reasons(space):
    return {name: report["reason"] for name, report in reports(space).items()}
