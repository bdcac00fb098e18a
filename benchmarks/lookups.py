"""The webhook's questions to the API server: beside many agents, and while the answers are slow."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.callers import interleaved
from benchmarks.population import agent_for, deployment, in_parallel, names
from benchmarks.results import Result, ratio
from kube.objects import Key
from kubegraft.sandbox.installation import NAMESPACE, Installation
from kubegraft.sandbox.sandbox import Cluster, bare_cluster, installed
from tests.support.lightrun import installer_of, opt_in
from tests.support.relay import Relay
from tests.support.reviews import metric
from tests.support.space import Space

SLOW_SECONDS = 1.4
DEPLOYS = 48


def _space_with(cluster: Cluster, agents: int) -> Space:
    space = Space(cluster)
    opt_in(space)
    in_parallel(lambda name: space.create(agent_for(name)), names(agents))
    return space


def _unwanted(cluster: Cluster) -> Iterator[Result]:
    few, numbers = _space_with(cluster, 10), iter(range(10**6))

    def deploy(space: Space) -> None:
        assert not installer_of(space.create(deployment(f"unwanted-{next(numbers)}")))

    for count, limit in ((1000, 1.2), (10_000, None)):
        crowded, sparse = interleaved(200, partial(deploy, _space_with(cluster, count)), partial(deploy, few))
        name = f"A workload that no agent wants, {count:,} agents against 10"
        yield ratio(name, median(crowded), median(sparse), limit)


def _slow_api_server(cluster: Cluster, operator: Installation) -> Iterator[Result]:
    java = _space_with(cluster, 3)
    # In namespaces of their own, so that they can share no lookup.
    others = [_space_with(cluster, 0) for _ in range(DEPLOYS)]
    operator.webhook.process.stop()
    with closing(Relay(cluster.plane.port)) as relay, ThreadPoolExecutor(DEPLOYS) as pool:
        kubeconfig = relay.kubeconfig(cluster.plane.kubeconfig_for(Key(NAMESPACE, "kubegraft-webhook")))
        settings = {"KUBEGRAFT_KUBECONFIG": kubeconfig, "KUBEGRAFT_PORT": str(operator.webhook_port)}
        replica = operator.launch("webhook", "slowed", **settings).start()
        relay.delay = SLOW_SECONDS

        def deploy(space: Space) -> float:
            began = time.perf_counter()
            space.create(deployment("unwanted"))
            return time.perf_counter() - began

        deploys = [pool.submit(deploy, space) for space in others]
        time.sleep(SLOW_SECONDS / 2)
        missed = sum(not installer_of(java.create(deployment(name))) for name in names(3))
        slowest = max(each.result() for each in deploys)
        timed_out = metric(replica, 'kubegraft_admission_lookups_total{result="timed_out"}')
        replica.process.stop()
    operator.webhook.start()
    detail = f"of 3; the slowest deploy took {slowest:.1f} s, and the cache answered {timed_out:g} at the deadline"
    yield Result(f"{DEPLOYS} such deploys, slow API server: others not injected", missed, "", 0, detail=detail)


def measure(binaries: Path) -> Iterator[Result]:
    with bare_cluster(binaries) as cluster, installed(cluster) as operator:
        operator.controller.process.stop()
        cluster.plane.controller_manager.stop()
        yield from _slow_api_server(cluster, operator)
        yield from _unwanted(cluster)
