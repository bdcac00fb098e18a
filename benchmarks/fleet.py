"""One cluster agent for thousands of workloads, and what the webhook adds to the creation of a pod."""

import time
from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path
from statistics import median

import orjson

from benchmarks.callers import interleaved
from benchmarks.population import deployment, in_parallel, names
from benchmarks.processes import cpu_once_idle, peak_mib
from benchmarks.results import Result, ratio
from kube.objects import Obj, dig
from kube.resources import PODS, SERVICE_ACCOUNTS
from kubegraft.sandbox.installation import NAMESPACE, Installation
from kubegraft.sandbox.sandbox import Cluster, bare_cluster, installed
from tests.support.lightrun import ENABLED, JAVA, SECRET, cluster_agent, installer_of, pod_of
from tests.support.space import Space, kubegraft
from tests.support.waiting import eventually

NAMESPACES = 50
WORKLOADS_EACH = 100
PATIENCE = 1800


def _pod_creation(cluster: Cluster, home: Space) -> Iterator[Result]:
    """Dry runs go through admission like any pod, and leave out etcd, whose time would flatter the ratio."""
    enabled, ignored = Space(cluster, ENABLED), Space(cluster)
    for space in (enabled, ignored):
        eventually(partial(space.items, SERVICE_ACCOUNTS))
    cluster.plane.controller_manager.stop()
    home.create(agent := cluster_agent("pods", podSelector={"matchLabels": JAVA}))

    def create(space: Space, labels: dict[str, str]) -> Obj | None:
        metadata = {"namespace": space.name, "name": "pod", "labels": labels}
        pod = space.client.dry_run().create(PODS, {"metadata": metadata, "spec": pod_of(deployment("app"))})
        installer: Obj | None = installer_of(pod)
        return installer

    eventually(partial(create, enabled, JAVA))
    cases = partial(create, enabled, JAVA), partial(create, enabled, {}), partial(create, ignored, JAVA)
    injected, passed_over, unseen = map(median, interleaved(1000, *cases))
    yield ratio("Creating a pod that is injected, against no webhook", injected, unseen, None)
    yield ratio("Creating a pod that no agent wants, likewise", passed_over, unseen, None)
    home.delete(agent)


def _large_fleet(cluster: Cluster, operator: Installation, home: Space) -> Iterator[Result]:
    spaces, count = [Space(cluster, ENABLED) for _ in range(NAMESPACES)], NAMESPACES * WORKLOADS_EACH
    in_parallel(lambda pair: pair[0].create(deployment(pair[1])), product(spaces, names(WORKLOADS_EACH)))
    # With this variable every workload gets a remark, which makes the status as long as it can be.
    agent = cluster_agent(workloadSelector={"matchLabels": {"runtime": None}}, agentEnvVarName="JAVA_OPTS")
    began = time.monotonic()
    home.create(agent)
    while dig(home.get(agent), "status", "injected") != count:
        assert time.monotonic() - began < PATIENCE
        time.sleep(1)
    yield Result(f"One cluster agent injects {count:,} Deployments", time.monotonic() - began, " s")

    cpu_once_idle(operator.controller.process.pid)
    status = home.settled(agent)["status"]
    size, detail = len(orjson.dumps(status)) / 1024, f"it lists {len(status['workloads'])}"
    yield Result("  its status, with a remark on each", size, " KiB", 32, detail=detail)
    yield Result("  the controller's peak memory", peak_mib(operator.controller.process.pid), " MiB")

    began = time.monotonic()
    listed = kubegraft(cluster.env, "workloads", "-A", timeout=PATIENCE).stdout
    assert listed.count("cluster/fleet") == count
    yield Result("  kubegraft workloads -A", time.monotonic() - began, " s")


def measure(binaries: Path) -> Iterator[Result]:
    with bare_cluster(binaries) as cluster, installed(cluster) as operator:
        home = Space(cluster, name=NAMESPACE)
        home.create(SECRET)
        yield from _pod_creation(cluster, home)
        yield from _large_fleet(cluster, operator, home)
