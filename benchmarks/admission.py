"""The webhook: its speed beside a Go one, under load, and its memory."""

import socket
import time
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.callers import Caller, interleaved, saturate
from benchmarks.population import agent_for, deployment, in_parallel, names
from benchmarks.processes import family_pss_mib
from benchmarks.results import Result, p99, ratio
from kube.objects import Key, Obj
from kube.resources import DEPLOYMENTS, MUTATING_WEBHOOKS
from kubegraft.sandbox.installation import Installation, Replica
from kubegraft.sandbox.processes import LOOPBACK, wait_until
from kubegraft.sandbox.sandbox import Cluster, bare_cluster, installed
from tests.support.lightrun import SECRET, installer_of, opt_in, pod_of, workload
from tests.support.reviews import review, trust
from tests.support.space import Space

LOAD_SECONDS = 60
WEBHOOK_TIMEOUT = 5.0


class Bench:
    def __init__(self, cluster: Cluster, operator: Installation) -> None:
        self._cluster, self._operator = cluster, operator
        self._context = trust(cluster.plane.client)
        self.space = Space(cluster)
        opt_in(self.space)
        self.space.create(SECRET, *map(agent_for, names(10)))
        self.space.settled(agent_for("app-9"), "False", "WorkloadNotFound")
        operator.controller.process.stop()  # it would only compete for the processor
        self.body = self.review_of(7_000)

    def manifest_of(self, size: int) -> Obj:
        """A real review is mostly defaults and managedFields, so the API server fills those in."""
        dry_run = self.space.client.dry_run()
        for variables in range(0, 2000, 1 if size < 10_000 else 20):
            obj = deployment("app-0", variables)
            if size < 4_000:  # a service with probes and mounts is larger already
                env, obj = pod_of(obj)["containers"][0]["env"], workload(name="app-0")
                pod_of(obj)["containers"][0]["env"] = env
            obj["metadata"]["namespace"] = "default"
            if len(review(stored := dry_run.create(DEPLOYMENTS, obj), self.space.name)) >= size:
                return stored
        raise AssertionError

    def review_of(self, size: int) -> bytes:
        return bytes(review(self.manifest_of(size), self.space.name))

    def caller(self, port: int = 0) -> Caller:
        return Caller(self._context, port or self._operator.webhook_port)

    def replica(self, *spaces: Space) -> tuple[Replica, Caller]:
        port = self._cluster.supervisor.free_port()
        scope = ",".join(space.name for space in spaces)
        replica = self._operator.launch("webhook", "extra", KUBEGRAFT_PORT=str(port), KUBEGRAFT_NAMESPACES=scope)
        return replica.start(), self.caller(port)

    def against_go(self, binary: Path) -> Iterator[Result]:
        port = self._cluster.supervisor.free_port()
        command = [binary, "-port", str(port), "-cert-dir", self._operator.cert_dir]
        process = self._cluster.supervisor.start("go-webhook", command, self._cluster.env)
        wait_until("the Go webhook", lambda: self.caller(port).post(self.body), process)
        ours, go = self.caller(), self.caller(port)
        for kilobytes, limit, rounds in ((2, 0.9, 10_000), (7, 0.5, 6000), (70, None, 600)):
            body = self.review_of(kilobytes * 1000)
            mine, theirs = interleaved(rounds, partial(ours.inject, body), partial(go.inject, body))
            yield ratio(f"{kilobytes} kB review against Go, median", median(mine), median(theirs), limit)
            yield ratio("  99th percentile", p99(mine), p99(theirs), None)
        yield from (self._rate(port, kilobytes) for kilobytes in (2, 7))
        yield self._through_api_server(port)
        process.stop()

    def _rate(self, go_port: int, kilobytes: int) -> Result:
        body, turns = self.review_of(kilobytes * 1000), 10
        crowds = [[self.caller(port) for _ in range(16)] for port in (0, go_port)]
        counts = [[len(saturate(crowd, body, 1)) for crowd in crowds] for _ in range(turns + 1)][1:]
        ours, theirs = (sum(each) / turns for each in zip(*counts, strict=True))
        name, detail = f"{kilobytes} kB reviews a second, 16 clients, against Go", f"{ours:.0f} against {theirs:.0f}"
        return Result(name, ours / theirs, "x", 1.5, at_least=True, detail=detail)

    def _through_api_server(self, go_port: int) -> Result:
        client, other = self.space.client, Space(self._cluster, {"go": "yes"})
        entry = client.get(MUTATING_WEBHOOKS, Key("", "kubegraft"))["webhooks"][0]
        entry["clientConfig"]["url"] = f"https://{LOOPBACK}:{go_port}/mutate"
        entry["namespaceSelector"] = {"matchLabels": {"go": "yes"}}
        client.create(MUTATING_WEBHOOKS, {"metadata": {"name": "go"}, "webhooks": [entry]})

        manifest = deployment("app-0") | {"spec": self.manifest_of(7_000)["spec"]}
        samples: dict[str, list[float]] = {self.space.name: [], other.name: []}

        def create(namespace: str) -> bool:
            obj: Obj = manifest | {"metadata": manifest["metadata"] | {"namespace": namespace}}
            began = time.perf_counter()
            created = client.create(DEPLOYMENTS, obj)
            samples[namespace].append(time.perf_counter() - began)
            client.delete(DEPLOYMENTS, Key.of(obj))
            return installer_of(created) is not None

        wait_until("the API server to call the Go webhook", partial(create, other.name))
        assert all(create(namespace) for _ in range(400) for namespace in samples)
        ours, theirs = (median(durations[-360:]) for durations in samples.values())
        return ratio("Creating a Deployment against Go, median", ours, theirs, 1)

    def size(self) -> Result:
        ours, large = self.caller(), self.review_of(70_000)
        big, small = interleaved(1000, partial(ours.inject, large), partial(ours.inject, self.body))
        return ratio("A 70 kB review against a 7 kB one, median", median(big), median(small), 10)

    def load(self) -> Result:
        """Any error ends the benchmark."""
        with ExitStack() as stack:
            for number in range(200):  # silent before the handshake, after it, and halfway through a request
                idle = stack.enter_context(socket.create_connection((LOOPBACK, self._operator.webhook_port), 30))
                if number % 3:
                    secured = stack.enter_context(self._context.wrap_socket(idle, server_hostname=LOOPBACK))
                    secured.sendall(b"POST /mutate HTTP/1.1\r\nHo" * (number % 3 - 1))
            durations = saturate([self.caller() for _ in range(64)], self.body, LOAD_SECONDS)
        slowest, limit = max(durations) * 1000, WEBHOOK_TIMEOUT * 1000 / 5
        detail = f"p99 {p99(durations) * 1000:.0f} ms, {len(durations) / LOAD_SECONDS:.0f} reviews a second"
        return Result("64 clients beside 200 idle connections, slowest review", slowest, " ms", limit, detail=detail)

    def many_agents(self) -> Iterator[Result]:
        crowd = Space(self._cluster)
        body = self.body.replace(self.space.name.encode(), crowd.name.encode())
        in_parallel(lambda name: crowd.create(agent_for(name)), names(1000))
        self._operator.webhook.process.stop()
        replica, many = self.replica(crowd)
        sizes = []
        for _ in range(10):
            for number in range(10_000):
                many.inject(body.replace(b"app-0", b"app-%d" % (number % 1000)))
            sizes.append(family_pss_mib(replica.process.pid))
        yield Result("Webhook memory with 1,000 agents (PSS)", max(sizes), " MiB", 80)
        yield Result("Its growth from review 10,000 to 100,000", sizes[-1] - sizes[0], " MiB", 1)

        in_parallel(lambda name: crowd.create(agent_for(name)), names(9000, start=1000))
        many = self.caller(int(replica.process.env["KUBEGRAFT_PORT"]))  # the first has been idle too long
        wait_until("the last agent", lambda: b'"patch"' in many.post(body.replace(b"app-0", b"app-9999")))
        _, few = self.replica(self.space)
        crowded, sparse = interleaved(4000, partial(many.inject, body), partial(few.inject, self.body))
        yield ratio("10,000 agents cached against 10, median", median(crowded), median(sparse), 1.1)


def measure(binaries: Path, go: Path | None) -> Iterator[Result]:
    with bare_cluster(binaries) as cluster, installed(cluster) as operator:
        bench = Bench(cluster, operator)
        cluster.plane.controller_manager.stop()  # its work on each Deployment would only add noise
        if go:
            yield from bench.against_go(go)
        yield bench.size()
        yield bench.load()
        yield from bench.many_agents()
