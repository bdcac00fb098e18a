"""Heavy charts and scripts, against the chart's memory limit and the Lease."""

import random
import time
from collections.abc import Callable, Iterator
from datetime import datetime
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.processes import family_pss_mib, peak_mib
from benchmarks.results import Result
from crds.armada import CHART
from crds.installer import INSTALLER
from kube.objects import condition_of, created_at, dig, utcnow
from kube.resources import PODS
from kubegraft.sandbox.sandbox import bare_cluster, installed
from tests.support.armada import Releases, chart, hook
from tests.support.audit import Audit, lease_renewals
from tests.support.installer import heavy_script, installer
from tests.support.space import Space
from tests.support.web import serving

LIMIT_MIB = 512
PATIENCE = 900
HOOK_SECONDS = 5
SAMPLE_SECONDS = 0.02
PLAIN = {"templates/settings.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: '{{ .Release.Name }}'}}"}


def _defaults(line: str, size: float) -> str:
    return "".join(line.format(number) for number in range(int(size / len(line.format(100_000)))))


def large_values(releases: Releases) -> None:
    releases.create("large", chart(PLAIN | {"values.yaml": _defaults("key{0}: {{name: value}}\n", 4.5 * 2**20)}))


def charts_with_hooks(releases: Releases) -> None:
    # Helm does not store subcharts, so the release still fits its Secret.
    subchart = chart({"templates/settings.yaml": None, "files/data": random.Random(0).randbytes(1_050_000)}, name="sub")
    files = {"values.yaml": _defaults("key{0}: value\n", 100_000) + "greeting: hello", "charts/sub-1.0.0.tgz": subchart}
    for number in range(14):
        releases.create(f"hooked-{number}", chart(PLAIN | files, hook=hook("pre-install")))


def scripts(releases: Releases) -> None:
    url = releases.site.put("/script", heavy_script(releases.site))
    for number in range(8):
        releases.space.create(installer(url=url) | {"metadata": {"name": f"editing-{number}"}})


def longest_scripts(releases: Releases) -> None:
    """Their trees are many small objects, which is the memory that Python is worst at returning."""
    line = "a=a+a+a+a+a+a+a+a+a+a;"
    url = releases.site.put("/longest", "a=0; sleep 20;" + line * (250 * 1024 // len(line)))
    for number in range(8):
        releases.space.create(installer(url=url) | {"metadata": {"name": f"longest-{number}"}})


def too_much(releases: Releases) -> None:
    """Each of these is within the limits of size, and needs more than the whole budget."""
    greedy = '{{ $all := list }}{{ range until 2000 }}{{ $all = append $all (repeat 1000000 "x") }}{{ end }}'
    releases.create(
        "refused-values", chart(PLAIN | {"values.yaml": _defaults("k{0}: {{a: 1, b: [x, y]}}\n", 4.9 * 2**20)})
    )
    releases.create("refused-template", chart(PLAIN, greedy=greedy))


def everything(releases: Releases) -> None:
    for case in (longest_scripts, large_values, charts_with_hooks, scripts, too_much):
        case(releases)


CASES = {
    "A 4.5 MiB values.yaml": large_values,
    "14 charts of 1.1 MB with a hook": charts_with_hooks,
    "8 scripts that each edit 2.8 MiB": scripts,
    "8 scripts of 250 KiB": longest_scripts,
    "2 charts that cannot fit": too_much,
    "All of those at once": everything,
}


def measure(binaries: Path) -> Iterator[Result]:
    for name, case in CASES.items():
        yield from _measure(binaries, name, case)


def _measure(binaries: Path, name: str, case: Callable[[Releases], None]) -> Iterator[Result]:
    with TemporaryDirectory() as folder, serving() as site:
        audit = Audit(Path(folder))
        with bare_cluster(binaries, api_flags=audit.flags) as cluster, installed(cluster) as operator:
            operator.controller.process.stop()
            releases = Releases(Space(cluster), site)
            releases.account()
            case(releases)
            mark, began = audit.mark(), time.monotonic()
            controller = operator.launch("controller", "limited", KUBEGRAFT_MEMORY_MIB=str(LIMIT_MIB)).start()
            pid, peak = controller.process.pid, 0.0
            while not _has_settled(releases):
                assert time.monotonic() < began + PATIENCE, f"{name}: it has not settled"
                for _ in range(25):
                    peak = max(peak, family_pss_mib(pid, forks=False))
                    time.sleep(SAMPLE_SECONDS)
            took = f"settled in {time.monotonic() - began:.0f} s"
            lease_renewals(releases.space.client)
            yield Result(f"{name}: with children", peak, " MiB", LIMIT_MIB, detail=took)
            yield Result("  the controller alone", peak_mib(pid), " MiB", 200 if case is large_values else None)
            # The leader stops writing after 10 s without a renewal, and renews every 2.1 s.
            yield Result("  longest time between renewals of the Lease", _longest_renewal(audit, mark), " s", 5)


def _has_settled(releases: Releases) -> bool:
    """Also ends the hooks that have had their time."""
    space = releases.space
    for pod in space.items(PODS):
        if dig(pod, "status", "phase") == "Pending" and (utcnow() - created_at(pod)).total_seconds() > HOOK_SECONDS:
            releases.set_pod(pod["metadata"]["name"], "Succeeded")
    for obj in (*space.items(CHART.resource), *space.items(INSTALLER.resource)):
        ready = condition_of(obj, "Ready") or {}
        is_refused = ready.get("reason") == "OutOfMemory" and obj["metadata"]["name"].startswith("refused-")
        if ready.get("status") != "True" and not is_refused:
            assert not condition_of(obj, "Stalled"), ready
            assert dig(obj, "status", "sync", "status") != "Failed", ready
            return False
    return True


def _longest_renewal(audit: Audit, mark: int) -> float:
    renewals = [
        datetime.fromisoformat(entry["stageTimestamp"])
        for entry in audit.requests(mark)
        if entry["verb"] == "update" and entry["objectRef"]["resource"] == "leases"
    ]
    return max(later - earlier for earlier, later in pairwise(renewals)).total_seconds()
