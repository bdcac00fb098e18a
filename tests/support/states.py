"""Workloads and pods as the controller caches them, for small tests of its decisions."""

from datetime import UTC, datetime, timedelta

from controller.agents.pods import CachedPod
from controller.agents.state import WorkloadState
from controller.agents.workloads import CachedWorkload
from kube.objects import timestamp
from kubegraft.sandbox.kubelet import running
from tests.support.values import merged
from webhook.injection.admission import Write
from webhook.injection.agents import AGENT_KINDS
from webhook.injection.agents.lightrun.java import LightrunJavaAgent
from webhook.injection.target import template_of
from webhook.injection.versions import Versions

START = datetime(2026, 1, 1, tzinfo=UTC)


def at(seconds):
    return START + timedelta(seconds=seconds)


def admit(submitted, agents, stored=None, nudge=None, seconds=0, kind=LightrunJavaAgent):
    nudge = nudge and (nudge, kind)
    versions = Versions.of(submitted, stored, AGENT_KINDS)
    write = Write(
        versions=versions, kinds=AGENT_KINDS, is_creation=not stored, enabled=True, nudge=nudge, now=at(seconds)
    )
    return write.admit(agents).workload


def with_counts(obj, ready, updated=None, existing=None):
    desired = obj["spec"].get("replicas", 1)
    counts = {"replicas": existing or desired, "updatedReplicas": desired if updated is None else updated}
    return obj | {"status": {"observedGeneration": 1, "readyReplicas": ready, "availableReplicas": ready, **counts}}


def raw_pod(obj, fate=running, seconds=0, name="pod"):
    """A Deployment's pod, whose status has been as it is since that many seconds after START."""
    owner, moment = (
        {"kind": "ReplicaSet", "name": f"{obj['metadata']['name']}-1", "controller": True},
        timestamp(at(seconds)),
    )
    metadata = {"name": name, "uid": name, "creationTimestamp": moment, "ownerReferences": [owner]}
    pod = merged(template_of(obj), {"kind": "Pod", "metadata": metadata | {"labels": {"pod-template-hash": "1"}}})
    status = fate(pod)
    conditions = [each | {"lastTransitionTime": moment} for each in status["conditions"]]
    return pod | {"status": status | {"startTime": moment, "conditions": conditions}}


def state_of(obj, agents, *pods, kind=LightrunJavaAgent):
    cached = [CachedPod.of(pod).seen_by(kind) for pod in pods]
    return WorkloadState.of(kind, CachedWorkload.of(kind, obj), cached, agents, enabled=True)
