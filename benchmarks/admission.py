"""The webhook: speed, load and memory."""

import socket
import ssl
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median

import orjson

from benchmarks.population import agent_for, deployment, in_parallel, names
from benchmarks.processes import family_pss_mib
from benchmarks.results import Result, p99, ratio
from kube.objects import Key, Obj
from kube.resources import DEPLOYMENTS, MUTATING_WEBHOOKS
from kubegraft.sandbox.installation import Installation, Replica
from kubegraft.sandbox.processes import LOOPBACK, wait_until
from kubegraft.sandbox.sandbox import Cluster, bare_cluster, installed
from tests.support.lightrun import SECRET, installer_of, opt_in
from tests.support.reviews import review, trust
from tests.support.space import Space

ROOT = Path(__file__).parents[1]
LOAD_SECONDS = 60
WEBHOOK_TIMEOUT = 5.0


class Caller:
    """One keep-alive connection. Hand-rolled, because http.client's own time would flatter every ratio."""

    def __init__(self, context: ssl.SSLContext, port: int) -> None:
        plain = socket.create_connection((LOOPBACK, port), timeout=30)
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._socket = context.wrap_socket(plain, server_hostname=LOOPBACK)

    def post(self, body: bytes) -> bytes:
        head = b"POST /mutate HTTP/1.1\r\nHost: a\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"
        self._socket.sendall(head % len(body) + body)
        answer = b""
        while not answer.endswith(b"}}"):
            if not (received := self._socket.recv(65536)) or not (answer := answer + received).startswith(
                b"HTTP/1.1 200"
            ):
                raise ConnectionError(answer[:200])
        return answer.partition(b"\r\n\r\n")[2]

    def inject(self, body: bytes) -> None:
        if b'"patch"' not in self.post(body):
            raise ConnectionError("the review was not injected")


def interleaved(rounds: int, *calls: Callable[[], object]) -> list[list[float]]:
    """Durations for each call. They take turns in short bursts, and the first tenth is a warm-up."""
    samples: list[list[float]] = [[] for _ in calls]
    for _ in range(rounds // 10):
        for call, durations in zip(calls, samples, strict=True):
            for _ in range(10):
                began = time.perf_counter()
                call()
                durations.append(time.perf_counter() - began)
    return [durations[rounds // 10 :] for durations in samples]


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

    def review_of(self, size: int) -> bytes:
        """A real review is mostly defaults and managedFields, so the API server fills those in."""
        dry_run = self.space.client.dry_run()
        for variables in range(0, 2000, 2 if size < 10_000 else 20):
            obj = deployment("app-0", variables)
            obj["metadata"]["namespace"] = "default"
            if len(body := review(dry_run.create(DEPLOYMENTS, obj), self.space.name)) >= size:
                return bytes(body)
        raise AssertionError

    def caller(self, port: int = 0) -> Caller:
        return Caller(self._context, port or self._operator.webhook_port)

    def baseline(self, *patch_file: Path) -> int:
        port = self._cluster.supervisor.free_port()
        command = [sys.executable, "-m", "benchmarks.baseline", str(port), self._operator.cert_dir, *patch_file]
        process = self._cluster.supervisor.start("baseline", command, self._cluster.env | {"PYTHONPATH": str(ROOT)})
        wait_until("the baseline", lambda: self.caller(port).post(self.body), process)
        return port

    def replica(self, *spaces: Space) -> tuple[Replica, Caller]:
        port = self._cluster.supervisor.free_port()
        scope = ",".join(space.name for space in spaces)
        replica = self._operator.launch("webhook", "extra", KUBEGRAFT_PORT=str(port), KUBEGRAFT_NAMESPACES=scope)
        return replica.start(), self.caller(port)

    def latency(self) -> Iterator[Result]:
        ours, bare, large = self.caller(), self.caller(self.baseline()), self.review_of(70_000)
        mine, theirs = interleaved(6000, partial(ours.inject, self.body), partial(bare.post, self.body))
        yield ratio("7 kB review against a bare handler, median", median(mine), median(theirs), 1.3)
        yield ratio("7 kB review against a bare handler, p99", p99(mine), p99(theirs), 2)
        big, small = interleaved(1000, partial(ours.inject, large), partial(ours.inject, self.body))
        yield ratio("A review ten times the size", median(big), median(small), 10)

    def through_api_server(self) -> Iterator[Result]:
        client, replayed = self.space.client, Space(self._cluster, {"replayed": "yes"})
        (patch_file := self._cluster.folder / "patch").write_text(
            orjson.loads(self.caller().post(self.body))["response"]["patch"]
        )
        entry = client.get(MUTATING_WEBHOOKS, Key("", "kubegraft"))["webhooks"][0]
        entry["clientConfig"]["url"] = f"https://{LOOPBACK}:{self.baseline(patch_file)}/mutate"
        entry["namespaceSelector"] = {"matchLabels": {"replayed": "yes"}}
        client.create(MUTATING_WEBHOOKS, {"metadata": {"name": "replay"}, "webhooks": [entry]})

        stored = orjson.loads(self.body)["request"]["object"]
        manifest = deployment("app-0") | {"spec": stored["spec"]}
        samples: dict[str, list[float]] = {self.space.name: [], replayed.name: []}

        def create(namespace: str) -> bool:
            obj: Obj = manifest | {"metadata": manifest["metadata"] | {"namespace": namespace}}
            began = time.perf_counter()
            created = client.create(DEPLOYMENTS, obj)
            samples[namespace].append(time.perf_counter() - began)
            client.delete(DEPLOYMENTS, Key.of(obj))
            return installer_of(created) is not None

        wait_until("the replaying webhook", partial(create, replayed.name))
        assert all(create(namespace) for _ in range(400) for namespace in samples)
        ours, theirs = (median(durations[-360:]) for durations in samples.values())
        yield ratio("Creating a Deployment against a replayed patch, median", ours, theirs, 1.1)

    def load(self) -> Iterator[Result]:
        durations: list[float] = []
        errors: list[OSError] = []

        def call(caller: Caller) -> None:
            while (began := time.perf_counter()) < deadline:
                try:
                    caller.inject(self.body)
                except OSError as error:
                    errors.append(error)
                    return
                durations.append(time.perf_counter() - began)

        with ExitStack() as stack:
            for number in range(200):  # silent before the handshake, after it, and halfway through a request
                idle = stack.enter_context(socket.create_connection((LOOPBACK, self._operator.webhook_port), 30))
                if number % 3:
                    secured = stack.enter_context(self._context.wrap_socket(idle, server_hostname=LOOPBACK))
                    secured.sendall(b"POST /mutate HTTP/1.1\r\nHo" * (number % 3 - 1))
            callers = [self.caller() for _ in range(64)]
            deadline = time.perf_counter() + LOAD_SECONDS
            in_parallel(call, callers, threads=64)
        rate = f"{len(durations) / LOAD_SECONDS:.0f} reviews a second"
        yield Result("64 clients beside 200 idle connections, errors", len(errors), "", 0, detail=rate)
        slowest, limit = max(durations) * 1000, WEBHOOK_TIMEOUT * 1000 / 5
        yield Result("The same, slowest review", slowest, " ms", limit, detail=f"p99 {p99(durations) * 1000:.0f} ms")

    def many_agents(self) -> Iterator[Result]:
        crowd = Space(self._cluster)
        body = self.body.replace(self.space.name.encode(), crowd.name.encode())
        in_parallel(lambda name: crowd.create(agent_for(name)), names(1000))
        self._operator.webhook.process.stop()
        replica, many = self.replica(crowd)
        sizes = []
        for _ in range(10):
            for _ in range(10_000):
                many.inject(body)
            sizes.append(family_pss_mib(replica.process.pid))
        yield Result("Webhook memory with 1,000 agents (PSS)", max(sizes), " MiB", 80)
        yield Result("Its growth from review 10,000 to 100,000", sizes[-1] - sizes[0], " MiB", 1)

        in_parallel(lambda name: crowd.create(agent_for(name)), names(9000, start=1000))
        many = self.caller(int(replica.process.env["KUBEGRAFT_PORT"]))  # the first has been idle too long
        wait_until("the last agent", lambda: b'"patch"' in many.post(body.replace(b"app-0", b"app-9999")))
        _, few = self.replica(self.space)
        crowded, sparse = interleaved(4000, partial(many.inject, body), partial(few.inject, self.body))
        yield ratio("10,000 agents cached against 10, median", median(crowded), median(sparse), 1.1)


def measure(binaries: Path) -> Iterator[Result]:
    with bare_cluster(binaries) as cluster, installed(cluster) as operator:
        bench = Bench(cluster, operator)
        cluster.plane.controller_manager.stop()  # its work on each Deployment would only add noise
        yield from bench.latency()
        yield from bench.through_api_server()
        yield from bench.load()
        yield from bench.many_agents()
