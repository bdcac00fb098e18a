"""Whether the controller's work follows the change, or the size of the fleet."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.population import deployment, in_parallel, names
from benchmarks.processes import cpu_once_idle
from benchmarks.results import Result, ratio
from crds.lightrun import AGENT
from kube.client import Patch
from kube.objects import Obj, dig
from kubegraft.sandbox.installation import Installation, Replica
from kubegraft.sandbox.processes import wait_until
from kubegraft.sandbox.sandbox import Cluster, bare_cluster, installed
from tests.support.lightrun import BY_LABEL, SECRET, agent, opt_in
from tests.support.reviews import metric
from tests.support.space import Space
from tests.support.waiting import eventually

DEPLOYS = 20
RESTARTS = 3
PATIENCE = 600


def _in_team(name: str, team: int) -> Obj:
    obj = deployment(name)
    obj["metadata"]["labels"] |= {"runtime": "java", "team": f"team-{team}"}
    return obj


class Fleet:
    """A namespace of injected workloads, with a controller that sees no other and runs no other kind."""

    def __init__(self, cluster: Cluster, operator: Installation, agents: int, size: int, *, overlap: bool) -> None:
        self._operator, self._agents, self.space = operator, agents, Space(cluster)
        opt_in(self.space)
        self.space.create(SECRET)
        for team in range(agents):
            selector = {} if overlap else {"workloadSelector": {"matchLabels": {"team": f"team-{team}"}}}
            self.space.create(agent(f"agent-{team:03}", **BY_LABEL | selector))
        in_parallel(lambda number: self.space.create(_in_team(f"app-{number}", number % agents)), range(size))
        self.controller = self._launch()
        matches = size * agents if overlap else size
        eventually(lambda: (self._total("matched"), self._total("injected")) == (matches, size), PATIENCE)
        cpu_once_idle(self.controller.process.pid)

    def cost_of(self, change: Callable[[Space], object]) -> float:
        pid, passes = self.controller.process.pid, self._passes()
        before = cpu_once_idle(pid)
        change(self.space)
        used = cpu_once_idle(pid) - before
        assert self._passes() > passes, "the change has not reached the controller"
        return used

    def cost_of_restart(self) -> float:
        """Of a standby that takes over, which leaves out the start of Python."""
        leader, self.controller = self.controller, self._launch()
        pid = self.controller.process.pid
        before, log = cpu_once_idle(pid), self.controller.process.log
        mark = log.stat().st_size
        leader.process.stop()
        wait_until("the takeover", lambda: b"elected" in log.read_bytes()[mark:], self.controller.process)
        while True:
            used = cpu_once_idle(pid) - before
            if self._passes() >= self._agents:
                return used

    def _launch(self) -> Replica:
        own = {"KUBEGRAFT_NAMESPACES": self.space.name, "KUBEGRAFT_KINDS": "lightrun"}
        return self._operator.launch("controller", self.space.name, **own).start()

    def _total(self, count: str) -> int:
        return sum(dig(each, "status", count) or 0 for each in self.space.items(AGENT.resource))

    def _passes(self) -> float:
        return float(
            metric(self.controller, f'kubegraft_reconcile_duration_seconds_count{{kind="{AGENT.resource.kind}"}}')
        )


def _update(name: str, space: Space) -> None:
    image = {"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": "app:2"}
    space.patch(deployment(name), [image], kind=Patch.JSON)


def _create(name: str, space: Space) -> None:
    space.create(_in_team(f"new-{name}", 0))


def _deploy_costs(fleet: Fleet) -> tuple[float, float]:
    updates, creations = [], []
    for name in names(DEPLOYS):
        updates.append(fleet.cost_of(partial(_update, name)))
        creations.append(fleet.cost_of(partial(_create, name)))
    fleet.controller.process.stop()
    return sum(updates) / DEPLOYS, sum(creations) / DEPLOYS


def _restart_cost(fleet: Fleet) -> float:
    cost = median(fleet.cost_of_restart() for _ in range(RESTARTS))
    fleet.controller.process.stop()
    return cost


def measure(binaries: Path) -> Iterator[Result]:
    with bare_cluster(binaries) as cluster, installed(cluster) as operator:
        operator.controller.process.stop()
        cluster.plane.controller_manager.stop()
        small, large = (_deploy_costs(Fleet(cluster, operator, 1, size, overlap=True)) for size in (100, 1000))
        for what, ours, theirs in zip(("a deploy", "a new Deployment"), large, small, strict=True):
            yield ratio(f"CPU for {what}, 1,000 workloads against 100", ours, theirs, 1.5)
        for what, agents, size, overlap in (("selectors", 20, 100, False), ("overlapping selectors", 5, 50, True)):
            tenth, whole = (
                _restart_cost(Fleet(cluster, operator, agents * times, size * times, overlap=overlap))
                for times in (1, 10)
            )
            yield ratio(f"CPU for a restart, ten times the {what}", whole, tenth, 12)
