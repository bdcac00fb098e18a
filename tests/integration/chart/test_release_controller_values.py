"""What the chart renders for the release controller, and for extra volumes."""

import re

import pytest

from kubegraft.commands import controller
from tests.support.chart import APART, CA_BUNDLE, EVERYTHING, named, of_kind, pod_named, render, template
from tests.support.values import merged

NAME = "kubegraft-release-controller"
OFF = {"enabled": False}


def variables(pod):
    env = pod["containers"][0]["env"]
    assert len({entry["name"] for entry in env}) == len(env)
    return {entry["name"]: entry.get("value") for entry in env}


def test_it_leaves_no_trace_when_it_is_off_absent_or_has_no_kind(helm):
    default = template(helm, EVERYTHING).stdout
    assert not re.search("release-controller|DELEGATED", default)
    assert template(helm, EVERYTHING | {"releaseController": None}).stdout == default
    neither = merged(EVERYTHING, {"kinds": {"armada": OFF, "installer": OFF}})
    assert template(helm, neither | APART).stdout == template(helm, neither).stdout


def test_it_has_its_own_objects_and_is_scraped_and_alerted_on(helm):
    objects = render(helm, EVERYTHING | APART)
    assert {obj["kind"] for obj in objects if obj["metadata"]["name"] == NAME} == {
        *("ServiceAccount", "ClusterRole", "ClusterRoleBinding"),
        *("Deployment", "Service", "PodDisruptionBudget", "NetworkPolicy"),
    }
    service, selector = named(objects, "Service", NAME), named(objects, "NetworkPolicy", NAME)["spec"]["podSelector"]
    (monitor,) = of_kind(objects, "ServiceMonitor")
    assert monitor["spec"]["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
    assert (
        selector
        == named(objects, "Deployment", NAME)["spec"]["selector"]
        == {"matchLabels": service["spec"]["selector"]}
    )
    assert variables(pod_named(objects, "release-controller")).keys() <= {
        each.envvar for each in controller.command.params
    }
    assert "--release-controller" in named(objects, "Pod", "kubegraft-selftest")["spec"]["containers"][0]["args"]

    (group,) = named(objects, "PrometheusRule", "kubegraft")["spec"]["groups"]
    jobs = {rule["alert"]: re.findall(r'job=~?"(.*?)"', rule["expr"]) for rule in group["rules"]}
    assert jobs["KubegraftHasNoLeader"] == ["kubegraft-controller"]
    assert jobs["KubegraftReleaseControllerHasNoLeader"] == [NAME]
    for (pattern,) in jobs["KubegraftQueueIsStuck"], jobs["KubegraftResourceIsNotReady"]:
        assert re.fullmatch(pattern, NAME)
        assert re.fullmatch(pattern, "kubegraft-controller")


def test_it_takes_the_controllers_values_unless_it_has_its_own(helm):
    term = {"topologyKey": "zone", "labelSelector": {"matchLabels": {"app.kubernetes.io/component": "controller"}}}
    on_nodes = {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": []}}
    settings = {"HTTPS_PROXY": "http://proxy.example", "KUBEGRAFT_HELM_HISTORY": "5", "KUBEGRAFT_CERT_MODE": "off"}
    theirs = CA_BUNDLE | {
        "env": [*CA_BUNDLE["env"], *({"name": name, "value": value} for name, value in settings.items())],
        "nodeSelector": {"pool": "a"},
        "tolerations": [{"operator": "Exists"}],
        "affinity": on_nodes | {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}},
    }
    own = {
        "enabled": True,
        "replicas": 0,
        "metricsPort": 9090,
        "nodeSelector": {"disk": "fast"},
        "resources": {"limits": {"memory": "2Gi"}},
        "podDisruptionBudget": {"enabled": True},
        "env": [{"name": "KUBEGRAFT_HELM_HISTORY", "value": "20"}, {"name": "KUBEGRAFT_MEMORY_MIB", "value": "900"}],
        "extraVolumes": [{"name": "cache", "emptyDir": {}}],
        "extraVolumeMounts": [{"name": "cache", "mountPath": "/cache"}],
    }
    objects = render(helm, {"controller": theirs, "releaseController": own})
    pod, main = pod_named(objects, "release-controller"), pod_named(objects, "controller")
    env = variables(pod)
    assert (env["HTTPS_PROXY"], env["REQUESTS_CA_BUNDLE"]) == ("http://proxy.example", "/etc/company/ca.crt")
    assert [env[f"KUBEGRAFT_{name}"] for name in ("HELM_HISTORY", "MEMORY_MIB", "METRICS_PORT")] == [
        "20",
        "900",
        "9090",
    ]
    assert "KUBEGRAFT_CERT_MODE" not in env
    assert (pod["nodeSelector"], pod["tolerations"], pod["affinity"]) == (
        own["nodeSelector"],
        theirs["tolerations"],
        on_nodes,
    )
    assert pod["containers"][0]["resources"] == own["resources"]
    assert [each["name"] for each in pod["volumes"]] == ["scratch", "company-ca", "cache"]
    assert [each["mountPath"] for each in pod["containers"][0]["volumeMounts"]] == ["/tmp", "/etc/company", "/cache"]
    assert named(objects, "Deployment", NAME)["spec"]["replicas"] == 0
    assert named(objects, "PodDisruptionBudget", NAME)["spec"]["maxUnavailable"] == 1

    assert (main["nodeSelector"], main["affinity"]) == (theirs["nodeSelector"], theirs["affinity"])
    assert main["volumes"][1:] == CA_BUNDLE["extraVolumes"]
    assert main["containers"][0]["volumeMounts"][1:] == CA_BUNDLE["extraVolumeMounts"]
    assert variables(main)["KUBEGRAFT_HELM_HISTORY"] == "5"


@pytest.mark.parametrize(
    "telemetry", [{"apiKey": "key"}, {"existingSecret": "posthog", "apiKey": "key"}], ids=["key", "secret"]
)
def test_the_settings_of_a_kind_go_with_it(helms, telemetry):
    objects = render(helms[4], APART | {"kinds": {"armada": OFF, "installer": {"telemetry": telemetry}}})
    ours, theirs = (variables(pod_named(objects, name)) for name in ("controller", "release-controller"))
    assert ours["KUBEGRAFT_DELEGATED_KINDS"] == theirs["KUBEGRAFT_KINDS"] == "installer"
    assert theirs["KUBEGRAFT_TELEMETRY_API_KEY"] == (None if "existingSecret" in telemetry else "key")
    assert "KUBEGRAFT_MEMORY_MIB" in theirs
    assert "KUBEGRAFT_TELEMETRY_API_KEY" not in ours


@pytest.mark.parametrize(("values", "name"), [({}, "controller"), (APART, "release-controller")])
def test_a_variable_of_the_users_replaces_the_charts(helm, values, name):
    own = {"name": "KUBEGRAFT_MEMORY_MIB", "value": "900"}
    (container,) = pod_named(render(helm, values | {"controller": {"env": [own]}}), name)["containers"]
    assert [each for each in container["env"] if each["name"] == own["name"]] == [own]


def mount(name, path):
    return {"extraVolumeMounts": [{"name": name, "mountPath": path}]}


@pytest.mark.parametrize(
    ("values", "error"),
    [
        ({"controller": {"extraVolumes": [{"name": "scratch"}]}}, "controller.extraVolumes: the pod already has"),
        ({"controller": {"extraVolumes": [{"emptyDir": {}}]}}, "extraVolumes"),
        ({"controller": CA_BUNDLE | mount("company-ca", "/tmp/")}, "already mounted at /tmp/"),
        ({"releaseController": mount("ca", "/ca")}, "no volume named ca; add it to releaseController.extraVolumes"),
        ({"releaseController": {"replica": 2}}, "replica"),
        (
            {"controller": {"env": [{"name": "KUBEGRAFT_LEADER_ELECT"}]}},
            "controller.env: remove KUBEGRAFT_LEADER_ELECT",
        ),
        (
            {"releaseController": {"env": [{"name": "KUBEGRAFT_KINDS"}]}},
            "releaseController.env: remove KUBEGRAFT_KINDS",
        ),
    ],
    ids=range(7),
)
def test_bad_values_are_named(helm, values, error):
    assert error in template(helm, merged(APART, values), check=False).stderr
