"""The controller: how fast it brings existing workloads into line."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.population import agent_for, deployment, in_parallel, names
from benchmarks.results import Result, ratio
from controller.agents.lifecycle import FINALIZER
from controller.agents.reconciler import JavaAgentReconciler
from crds.lightrun import AGENT
from kube.client import Client, Patch, Selection
from kube.informer import Informer
from kube.objects import Key, Obj, condition_holds, owner_reference, timestamp, utcnow
from kube.resources import CONFIG_MAPS, DEPLOYMENTS, EVENTS, REPLICA_SETS
from kubegraft.sandbox.installation import NAMESPACE, Installation
from kubegraft.sandbox.processes import wait_until
from kubegraft.sandbox.sandbox import Cluster, bare_cluster, installed
from tests.support.audit import Audit
from tests.support.lightrun import ARGUMENT, SECRET, env_of, opt_in
from tests.support.space import Space
from webhook.injection.agents.lightrun.config import config_map
from webhook.injection.step import Nudge

PATIENCE = 900
# Every contender uses it, so that the audit log counts their writes alike.
ACCOUNT = Key(NAMESPACE, "kubegraft-controller")


@dataclass(frozen=True)
class Run:
    seconds: float
    writes: int


@dataclass(frozen=True)
class Scene:
    """A cluster of its own, with Deployments that have rolled out and an agent for each, and no operator at work."""

    cluster: Cluster
    operator: Installation
    audit: Audit
    space: Space
    count: int

    def race(self, start: Callable[[], object]) -> Run:
        """Time from a contender's first write until every agent is Ready, which leaves out its start-up."""
        ready: set[Key] = set()
        moments: list[float] = []
        done = threading.Event()

        def state(obj: Obj) -> tuple[bool, bool]:
            return bool(obj["metadata"].get("finalizers")), condition_holds(obj, "Ready")

        def changed(key: Key, _before: object, after: tuple[bool, bool] | None) -> None:
            if after and after[0]:
                moments.append(time.monotonic())
            (ready.add if after and after[1] else ready.discard)(key)
            if len(ready) == self.count:
                done.set()

        agents = Informer(self.space.client, [Selection(AGENT.resource, self.space.name)], state)
        agents.on_change(changed)
        agents.start()
        agents.synced.wait(PATIENCE)
        mark = self.audit.mark()
        start()
        assert done.wait(PATIENCE), f"only {len(ready)} of {self.count} agents became Ready"
        agents.stop()
        injected = sum(ARGUMENT in str(env_of(each)) for each in self.space.items(DEPLOYMENTS))
        assert injected == self.count
        return Run(moments[-1] - moments[0], len(self.audit.writes(mark, self.space.name)))

    def replica_sets_per_deployment(self) -> float:
        """For new Deployments, each applied just after its agent."""
        self.cluster.plane.controller_manager.start()
        wait_until("the first rollouts", lambda: len(self.space.items(REPLICA_SETS)) >= self.count)
        fresh = names(20, start=self.count)
        for name in fresh:
            self.space.create(agent_for(name), deployment(name))

        def rolled_out(name: str) -> bool:
            obj = self.space.get(deployment(name))
            return (
                ARGUMENT in str(env_of(obj))
                and obj["status"].get("observedGeneration") == obj["metadata"]["generation"]
            )

        wait_until("the new Deployments", lambda: all(map(rolled_out, fresh)))
        return len(self.space.items(REPLICA_SETS, labels=f"app in ({','.join(fresh)})")) / len(fresh)


@contextmanager
def scene(binaries: Path, count: int, *, enabled: bool = True) -> Iterator[Scene]:
    with TemporaryDirectory() as folder:
        audit = Audit(Path(folder))
        with bare_cluster(binaries, api_flags=audit.flags) as cluster, installed(cluster) as operator:
            operator.controller.process.stop()
            # Rollouts would take most of two cores, and would be what is measured.
            cluster.plane.controller_manager.stop()
            space = Space(cluster)
            space.create(SECRET)
            in_parallel(lambda name: space.create(deployment(name), agent_for(name)), names(count))
            if enabled:
                opt_in(space)
            yield Scene(cluster, operator, audit, space, count)


def bare_writes(client: Client, obj: Obj) -> None:
    """The five writes that the controller makes for an agent, with no reading or thinking between them."""
    key, now = Key.of(obj), timestamp(utcnow())
    client.patch(AGENT.resource, key, {"metadata": {"finalizers": [FINALIZER]}})
    wanted = config_map(JavaAgentReconciler.kind.config_map_key(key), AGENT.parse(obj))
    wanted["metadata"]["ownerReferences"] = [owner_reference(obj)]
    client.create(CONFIG_MAPS, wanted)
    client.writing_as(Nudge.UPDATE).patch(DEPLOYMENTS, key, {})
    about = {"apiVersion": obj["apiVersion"], "kind": obj["kind"], **key._asdict()}
    client.create(EVENTS, {"metadata": key._asdict(), "involvedObject": about, "reason": "Injected"})
    ready = {"type": "Ready", "status": "True", "reason": "Injected", "message": "", "lastTransitionTime": now}
    status = {"conditions": [ready | {"type": kind} for kind in ("Ready", "Second", "Third")]}
    client.patch(AGENT.resource, key, [{"op": "add", "path": "/status", "value": status}], Patch.JSON, "status")


def _bare(binaries: Path, count: int) -> Run:
    with scene(binaries, count) as here:
        client = Client.connect(str(here.cluster.plane.kubeconfig_for(ACCOUNT)))
        agents = here.space.items(AGENT.resource)
        return here.race(lambda: in_parallel(lambda obj: bare_writes(client, obj), agents, JavaAgentReconciler.workers))


def _ours(binaries: Path, count: int) -> Run:
    with scene(binaries, count) as here:
        return here.race(here.operator.controller.start)


def _start_upstream(here: Scene, binary: Path) -> None:
    binding = ["create", "clusterrolebinding", "upstream", "--clusterrole=cluster-admin"]
    here.space.kubectl(*binding, f"--serviceaccount={ACCOUNT.namespace}:{ACCOUNT.name}")
    env = here.cluster.env | {"KUBECONFIG": str(here.cluster.plane.kubeconfig_for(ACCOUNT))}
    # It has no flags for workers or request rate; these are its fastest settings.
    flags = ["--metrics-bind-address=0", "--health-probe-bind-address=0", "--zap-log-level=error"]
    here.cluster.supervisor.start("upstream", [binary, *flags], env)


def speed(binaries: Path) -> Iterator[Result]:
    with scene(binaries, 100) as here:
        hundred = here.race(here.operator.controller.start)
        yield Result("ReplicaSets for each new Deployment", here.replica_sets_per_deployment(), "", 1)
    bare, ours = _bare(binaries, 1000), _ours(binaries, 1000)
    yield ratio("1,000 Deployments against a bare client", ours.seconds, bare.seconds, 1.5)
    yield ratio("1,000 Deployments against 100", ours.seconds, hundred.seconds, 12)
    yield Result("Writes for each agent", ours.writes / 1000, "", detail=f"the bare client: {bare.writes / 1000:g}")


def against_upstream(binaries: Path, binary: Path) -> Iterator[Result]:
    ours = _ours(binaries, 1000)
    with scene(binaries, 1000, enabled=False) as here:
        theirs = here.race(lambda: _start_upstream(here, binary))
    detail = f"{ours.seconds:.1f} against {theirs.seconds:.1f} s"
    yield Result("Speed against upstream", theirs.seconds / ours.seconds, "x", 2, at_least=True, detail=detail)
    detail = f"{ours.writes} against {theirs.writes}"
    yield Result("Writes against upstream", ours.writes / theirs.writes, "x", 0.99, detail=detail)
    # On a small cluster: with a thousand agents, it takes minutes to get round to a new one.
    with scene(binaries, 1, enabled=False) as here:
        here.race(lambda: _start_upstream(here, binary))
        yield Result("Upstream's ReplicaSets for each new Deployment", here.replica_sets_per_deployment(), "")
