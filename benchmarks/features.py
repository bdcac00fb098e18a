"""Features: what a large catalogue costs the controller once it has settled."""

import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.population import in_parallel, names
from benchmarks.processes import cpu_seconds
from benchmarks.results import Result
from crds.feature import FEATURE, FEATURE_SET, MAX_CHECKS
from kube.objects import condition_holds
from kubegraft.sandbox.sandbox import bare_cluster, installed
from tests.support.features import Catalogue, api, passes
from tests.support.space import Space
from tests.support.waiting import eventually

PLAIN = 500
SELECTORS = 500
PATIENCE = 900
REST_SECONDS = 60


def _fill(catalogue: Catalogue) -> int:
    """Returns the number of Features. A plain one checks for an API, and each selector matches one ConfigMap.

    The controller watches ConfigMaps anyway. Selectors on a kind that it does not would take one more thread.
    """
    catalogue.feature_set()
    in_parallel(lambda name: catalogue.feature(name, resources=[api("apps/v1", "Deployment")]), names(PLAIN))
    apps = names(SELECTORS)
    in_parallel(catalogue.thing, apps)
    batches = [apps[start : start + MAX_CHECKS] for start in range(0, SELECTORS, MAX_CHECKS)]
    for number, batch in enumerate(batches):
        catalogue.feature(f"wide-{number}", *map(catalogue.check, batch))
    return PLAIN + len(batches)


def _threads(pid: int) -> int:
    return len(list(Path(f"/proc/{pid}/task").iterdir()))


def measure(binaries: Path) -> Iterator[Result]:
    with bare_cluster(binaries) as cluster, installed(cluster) as operator:
        catalogue = Catalogue(Space(cluster))
        count = _fill(catalogue)

        def is_settled() -> bool:
            features = catalogue.client.items(FEATURE.resource)
            if sum(condition_holds(each, "Ready") for each in features) < count:
                return False
            (the_set,) = catalogue.client.items(FEATURE_SET.resource)
            return sum(bool(each.get("ready")) for each in the_set["status"]["features"]) == count

        eventually(is_settled, PATIENCE)
        pid = operator.controller.process.pid
        passes_before, cpu_before = passes(operator.controller.get("/metrics")[1]), cpu_seconds(pid)
        threads = 0
        for _ in range(REST_SECONDS):
            time.sleep(1)
            threads = max(threads, _threads(pid))
        used = (cpu_seconds(pid) - cpu_before) / REST_SECONDS * 100
        detail = f"{passes(operator.controller.get('/metrics')[1]) - passes_before:g} passes over Features"
        scene = f"{PLAIN} Features and {SELECTORS} selectors, settled"
        yield Result(f"{scene}: share of a core", used, "%", 1, detail=detail)
        yield Result(f"{scene}: threads", threads, "", 49)
