"""What status says when the budget is short. How much is really used is for the benchmarks."""

import pytest

from tests.support.armada import chart, hook, named, ready

# Large enough to be parsed in a child process, and to be charged about 50 MiB.
DEFAULTS = "greeting: hello\n" + "".join(f"key{number}: value\n" for number in range(25_000))
SMALLEST_BUDGET = {"KUBEGRAFT_MEMORY_MIB": "256"}


def test_charts_wait_their_turn_and_say_so(releases, controller_with):
    archive = chart({"values.yaml": DEFAULTS}, hook=hook("pre-install"))
    with controller_with(**SMALLEST_BUDGET):
        releases.create("first", archive)
        releases.pod("first-hook")
        releases.create("second", archive)
        releases.waiting("second", "waiting for memory")
        releases.create("small")
        releases.deployed("small", 1)
        assert releases.history("second") == {}
        for name in ("first", "second"):
            releases.set_pod(f"{name}-hook", "Succeeded")
            releases.deployed(name, 1)


def test_a_helm_that_outgrows_the_budget_is_stopped_and_nothing_else(releases, controller_with):
    greedy = '{{ $all := list }}{{ range until 400 }}{{ $all = append $all (repeat 1000000 "x") }}{{ end }}'
    with controller_with(**SMALLEST_BUDGET):
        releases.create("greedy", chart(greedy=greedy))
        failed = releases.failed("greedy", "OutOfMemory", "more than the 96 MiB")
        assert "raise the controller's memory limit" in ready(failed)["message"]
        releases.create("small")
        releases.deployed("small", 1)


@pytest.mark.slow
def test_large_values_and_records_give_the_same_results(releases, tmp_path):
    """Adoption, redaction and drift all go through a child process here."""
    archive, values = tmp_path / "web.tgz", tmp_path / "values.yaml"
    archive.write_bytes(chart({"values.yaml": DEFAULTS}, check="{{ if .Values.bad }}{{ fail .Values.bad }}{{ end }}"))
    values.write_text(DEFAULTS.replace("key", "own")[:200_007].rpartition("\n")[0])
    releases.helm("install", "web", archive, "--values", values)
    releases.space.create(named("ConfigMap", "values", data={"values.yaml": values.read_text()}))
    releases.create("web", archive.read_bytes(), values_from=[{"kind": "ConfigMap", "name": "values"}])
    assert "Adopted" in releases.space.events(releases.deployed("web", 1))

    releases.space.delete(named("ConfigMap", "web"))
    assert "configmap/web (missing)" in releases.reconcile("web").stdout
    releases.change("web", values={"bad": "hunter2"})
    assert "hunter2" not in ready(releases.failed("web", "InstallUpgradeFailed", "[value]"))["message"]
