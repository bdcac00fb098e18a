"""What the controller holds in memory in a large cluster, and what it costs at rest."""

import time
import uuid
from collections.abc import Iterator
from pathlib import Path

from benchmarks.convergence import Scene, scene
from benchmarks.population import deployment, in_parallel, names
from benchmarks.processes import cpu_once_idle, cpu_seconds, peak_mib
from benchmarks.results import Result
from kube.client import Selection
from kube.objects import Key, Obj, timestamp, utcnow
from kube.resources import DEPLOYMENTS, EVENTS, PODS, SECRETS
from kubegraft.sandbox.kubelet import running
from kubegraft.sandbox.processes import wait_until
from tests.support import etcd
from tests.support.lightrun import pod_of
from tests.support.reviews import metric
from tests.support.space import Space
from tests.support.values import merged

REST_SECONDS = 60
PODS_EACH = 4
LIMIT_MIB = 128


def _pods_of(obj: Obj) -> Iterator[Obj]:
    (namespace, name), template_hash = Key.of(obj), "5d8f7c9b64"
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": f"{name}-{template_hash}", "controller": True}
    for uid in (str(uuid.uuid4()) for _ in range(PODS_EACH)):
        metadata = {
            "namespace": namespace,
            "name": f"{owner['name']}-{uid[:5]}",
            "uid": uid,
            "creationTimestamp": timestamp(utcnow()),
            "labels": {"pod-template-hash": template_hash},
            "ownerReferences": [owner | {"uid": obj["metadata"]["uid"]}],
        }
        pod = merged(obj["spec"]["template"], {"apiVersion": "v1", "kind": "Pod", "metadata": metadata})
        yield pod | {"status": running(pod)}


def _at_rest(here: Scene) -> Iterator[Result]:
    pid = here.operator.controller.process.pid
    # From the moment that the last Event has been written.
    wait_until("the Events", lambda: len(here.space.items(EVENTS)) >= here.count)
    mark, before = here.audit.mark(), cpu_seconds(pid)
    time.sleep(REST_SECONDS)
    used = (cpu_seconds(pid) - before) / REST_SECONDS * 100
    yield Result("Controller's peak memory with 5,000 Deployments", peak_mib(pid), " MiB", LIMIT_MIB)
    yield Result("Settled: writes other than the Lease", len(here.audit.writes(mark)), "", 0)
    yield Result("Settled: the controller's share of a core", used, "%", 1)


def _peak_after_restart(here: Scene) -> float:
    controller = here.operator.controller
    controller.process.stop()
    controller.start()
    passes = 'kubegraft_reconcile_duration_seconds_count{kind="LightrunJavaAgent"}'
    while metric(controller, passes) < here.count:
        time.sleep(5)
    cpu_once_idle(controller.process.pid)
    return peak_mib(controller.process.pid)


def measure(binaries: Path) -> Iterator[Result]:
    with scene(binaries, 1000) as here:
        controller, other = here.operator.controller, Space(here.cluster)
        in_parallel(lambda name: other.create(deployment(name)), names(4000))
        secret = {"stringData": {"value": "x" * 1024}}
        in_parallel(
            lambda name: other.client.create(SECRETS, secret | {"metadata": {"namespace": other.name, "name": name}}),
            names(20_000),
        )
        here.race(controller.start)
        yield from _at_rest(here)

        for page in here.space.client.pages(Selection(DEPLOYMENTS)):
            for start in range(0, len(page["items"]), 25):
                etcd.store(
                    here.cluster, "pods", [pod for obj in page["items"][start : start + 25] for pod in _pods_of(obj)]
                )
        cpu_once_idle(controller.process.pid)
        assert sum(1 for _ in other.client.items(PODS, fields="status.phase=Running")) == 5000 * PODS_EACH
        cpu_once_idle(controller.process.pid)
        yield Result("Peak memory once 20,000 pods are running", peak_mib(controller.process.pid), " MiB", LIMIT_MIB)
        yield Result("  after a restart", _peak_after_restart(here), " MiB", LIMIT_MIB)

    with scene(binaries, 1) as here:
        other = Space(here.cluster)
        for large in map(deployment, names(120)):
            pod_of(large)["containers"][0]["args"] = ["x" * 1_000_000]
            other.create(large)
        yield Result("Peak memory beside 120 Deployments of 1 MB", _peak_after_restart(here), " MiB", LIMIT_MIB)
