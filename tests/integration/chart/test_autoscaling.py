"""The webhook's autoscaler. There is no metrics server, so `kubectl scale` stands in for load."""

import pytest

from kubegraft.bundle import CHART
from tests.support.chart import named, of_kind, render, template
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

AUTOSCALER, NAME = "HorizontalPodAutoscaler", "kubegraft-webhook"
DEPLOYMENT = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": NAME}}
OFF = {"webhook": {"replicas": 3}}


def on(**settings):
    return {"webhook": {"replicas": 3, "autoscaling": {"enabled": True, **settings}}}


def replicas(home):
    return home.get(DEPLOYMENT)["spec"]["replicas"]


def autoscalers(home):
    return [each["spec"] for each in home.json("get", "hpa")["items"]]


def scale(home, count):
    home.kubectl("scale", "deployment", NAME, f"--replicas={count}")


def upgrade(home, values, *flags, **options):
    return home.helm("upgrade", "kubegraft", CHART, *flags, values=values, **options)


def test_it_takes_the_place_of_the_webhooks_replicas(helm):
    assert not of_kind(render(helm), AUTOSCALER)
    assert not of_kind(render(helm, on() | {"kinds": {"lightrun": {"enabled": False}}}), AUTOSCALER)
    objects = render(helm, on(minReplicas=4, maxReplicas=4, targetCPU="250m"))
    assert named(objects, AUTOSCALER, NAME)["spec"] == {
        "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": NAME},
        "minReplicas": 4,
        "maxReplicas": 4,
        "metrics": [
            {
                "type": "Resource",
                "resource": {"name": "cpu", "target": {"type": "AverageValue", "averageValue": "250m"}},
            }
        ],
    }
    assert "replicas" not in named(objects, "Deployment", NAME)["spec"]
    assert named(objects, "Deployment", "kubegraft-controller")["spec"]["replicas"] == 1


@pytest.mark.parametrize(
    ("settings", "error"),
    [
        ({"minReplicas": 7}, "minReplicas (7) is above webhook.autoscaling.maxReplicas (6); lower the first or raise"),
        ({"minReplicas": 0}, "minReplicas"),
        ({"targetCPU": 70}, "webhook.autoscaling.targetCPU is 70; give millicores"),
        ({"targetCPU": 0}, "webhook.autoscaling.targetCPU is 0; give millicores"),
        ({"targetCPU": "70%"}, "webhook.autoscaling.targetCPU is 70%; give millicores"),
        ({"targetCPU": "1000m"}, "a webhook pod can use one core"),
        ({"maxReplica": 3}, "maxReplica"),
    ],
    ids=range(7),
)
def test_bad_values_are_named(helm, settings, error):
    assert error in template(helm, on(**settings), check=False).stderr


def test_reused_values_of_an_older_release_get_the_defaults(home, helm, release):
    home.helm("install", "kubegraft", release / "charts/kubegraft", values={"crds": {"install": False}})
    upgrade(home, None, "--reuse-values")
    assert (replicas(home), autoscalers(home)) == (2, [])
    upgrade(home, None, "--reuse-values", "--set=webhook.autoscaling.enabled=true")
    assert autoscalers(home) == [named(render(helm, on()), AUTOSCALER, NAME)["spec"]]


def test_turned_on_it_starts_from_one_pod_and_upgrades_leave_the_count_alone(home):
    home.helm("install", "kubegraft", CHART, values=OFF)
    upgrade(home, on(minReplicas=3))
    assert replicas(home) == 1

    home.cluster.plane.start_controller_manager()
    try:
        eventually(lambda: replicas(home) == 3)  # the minimum takes no metrics
    finally:
        home.cluster.plane.controller_manager.stop()

    scale(home, 5)
    upgrade(home, on() | {"logLevel": "debug"})
    assert replicas(home) == 5
    upgrade(home, OFF)
    assert (replicas(home), autoscalers(home)) == (3, [])


def test_a_rollback_turns_it_off(home):
    home.helm("install", "kubegraft", CHART, values=OFF)
    upgrade(home, on())
    scale(home, 5)
    home.helm("rollback", "kubegraft", "1")
    assert (replicas(home), autoscalers(home)) == (3, [])


def test_a_count_that_was_scaled_beforehand_stays_only_with_helm_4_which_must_take_it_back(home, helm, helms):
    home.helm("install", "kubegraft", CHART, values=OFF)
    scale(home, 4)
    upgrade(home, on())
    assert replicas(home) == (4 if helm == helms[4] else 1)

    scale(home, 5)
    if helm == helms[4]:
        refusal = upgrade(home, OFF, check=False).stderr
        assert "conflict" in refusal
        assert ".spec.replicas" in refusal
        assert (replicas(home), len(autoscalers(home))) == (5, 1)
        upgrade(home, OFF, "--force-conflicts")
    else:
        upgrade(home, OFF)
    assert (replicas(home), autoscalers(home)) == (3, [])
