"""promtool runs each alert of the chart on made-up series: one set that should fire it, and one that should not."""

import os

import pytest

from kube import manifests
from tests.interop.peers import peer
from tests.support.chart import APART, EVERYTHING, of_kind, render
from tests.support.space import run

DAY = 86400


def series(job, name, values, /, **labels):
    """One value a minute, in promtool's notation: 1x60 is 1 for an hour, and 0+1x60 counts up."""
    labels |= {"namespace": "kubegraft-system", "job": f"kubegraft-{job}"}
    return {
        "series": name + "{" + ",".join(f'{key}="{value}"' for key, value in labels.items()) + "}",
        "values": values,
    }


def not_ready(kind, reason, job="controller"):
    return series(job, "kubegraft_resource_not_ready", "1x60", kind=kind, name="a", reason=reason)


def reviews(reason):
    return series("webhook", "kubegraft_admission_reviews_total", "0+1x60", reason=reason)


def expiring_in(days):
    return series("webhook", "kubegraft_certificate_expiry_timestamp_seconds", f"{days * DAY}x60")


def pair(job, name, fires, is_quiet, **labels):
    return series(job, name, fires, **labels), series(job, name, is_quiet, **labels)


# The minute at which each is looked at, what fires it, and what must not.
CASES = [
    ("KubegraftHasNoLeader", 10, *pair("controller", "kubegraft_leader", "0x60", "1x6 0 0 1x50")),
    ("KubegraftReleaseControllerHasNoLeader", 10, *pair("release-controller", "kubegraft_leader", "0x60", "1x60")),
    ("KubegraftWatchesFail", 20, *pair("webhook", "kubegraft_watch_failures_total", "0+1x60", "0+1x3 3x50")),
    ("KubegraftCacheIsNotSynced", 10, *pair("controller", "kubegraft_cache_synced", "0x60", "0 0 1x60")),
    ("KubegraftCannotReadObjects", 10, *pair("controller", "kubegraft_cache_unreadable_objects", "1x60", "0x60")),
    # A controller that has just started has a full queue.
    ("KubegraftQueueIsStuck", 20, *pair("release-controller", "kubegraft_queue_depth", "3x60", "_x19 900 400")),
    ("KubegraftResourceIsNotReady", 35, not_ready("ArmadaChart", "Failed"), not_ready("Feature", "NotEnabled")),
    ("KubegraftRolloutHalted", 5, *pair("controller", "kubegraft_rollout_halted", "1x60", "1 1 stale")),
    ("KubegraftAgentWithdrawn", 30, *pair("controller", "kubegraft_withdrawals_total", "0x25 1x30", "0 1x60")),
    *(
        ("KubegraftPodsCannotStart", 10, not_ready(kind, "SecretMissing"), not_ready(kind, "WorkloadNotFound"))
        for kind in ("LightrunNodeAgent", "ClusterLightrunAgent")
    ),
    ("KubegraftWebhookIsDown", 10, *pair("webhook", "up", "0x60", "1x9 0 1")),
    ("KubegraftReviewsFail", 10, reviews("InternalError"), reviews("Injected")),
    ("KubegraftCertificateExpires", 20, expiring_in(6), expiring_in(30)),
]


@pytest.fixture(scope="module")
def rules(binaries):
    (rule,) = of_kind(render(binaries / "helm", EVERYTHING | APART), "PrometheusRule")
    return rule["spec"]


def test_every_alert_has_a_case(rules):
    assert {rule["alert"] for group in rules["groups"] for rule in group["rules"]} == {case[0] for case in CASES}


@pytest.mark.parametrize(("alert", "minute", "fires", "is_quiet"), CASES, ids=[case[0] for case in CASES])
def test_an_alert_fires_for_its_fault_alone(rules, tmp_path, alert, minute, fires, is_quiet):
    def expecting(input_series, count):
        query = f'count(ALERTS{{alertname="{alert}", alertstate="firing"}}) or vector(0)'
        check = {"expr": query, "eval_time": f"{minute}m", "exp_samples": [{"labels": "{}", "value": count}]}
        return {"interval": "1m", "input_series": [input_series], "promql_expr_test": [check]}

    promtool = peer("PROMTOOL", "promtool, which comes with Prometheus", on_path="promtool")
    suite = {"rule_files": ["rules.yaml"], "tests": [expecting(fires, 1), expecting(is_quiet, 0)]}
    (tmp_path / "rules.yaml").write_text(manifests.dump(rules))
    (tmp_path / "suite.yaml").write_text(manifests.dump(suite))
    assert "SUCCESS" in run(os.environ, promtool, "test", "rules", tmp_path / "suite.yaml").stdout
