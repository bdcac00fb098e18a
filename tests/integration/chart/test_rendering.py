"""What Helm 3 and 4 make of the chart, without a cluster."""

import os
import re

import orjson
import pytest

from crds.catalog import DEFINITIONS
from kube import manifests
from kubegraft.bundle import CHART
from kubegraft.commands import controller, webhook
from tests.support.chart import EVERYTHING, named, of_kind, render, template
from tests.support.lightrun import env_of
from tests.support.space import kubegraft, run


def only(*kinds):
    return {"kinds": {name: {"enabled": name in kinds} for name in DEFINITIONS}}


def test_the_output_is_deterministic_holds_no_key_and_lints(helm):
    output = template(helm, EVERYTHING).stdout
    assert output == template(helm, EVERYTHING).stdout
    assert not of_kind(render(helm), "Secret")
    assert "caBundle" not in output
    run(os.environ, helm, "lint", "--strict", CHART)


@pytest.mark.parametrize(
    ("values", "named_in_error"),
    [
        ({"webhok": {}}, "webhok"),
        ({"webhook": {"failurePolicy": "ignore"}}, "failurePolicy"),
        ({"namespaces": ["a,b"]}, "namespaces"),
        ({"certificates": {"mode": "existing-secret"}}, "certificates.secretName"),
        (only(), "every kind is off"),
        (only("skywalking"), "kinds.oapserver.enabled"),
    ],
    ids=range(6),
)
def test_bad_values_are_named(helm, values, named_in_error):
    assert named_in_error in template(helm, values, check=False).stderr


@pytest.mark.parametrize("kind", DEFINITIONS)
def test_a_kind_that_is_off_has_no_crd_and_no_rules(helms, kind):
    on = {kind, "oapserver"} if kind == "skywalking" else {kind}
    objects = render(helms[4], only(*on))
    assert {crd["metadata"]["name"] for crd in of_kind(objects, "CustomResourceDefinition")} == {
        str(definition.resource) for name in on for definition in DEFINITIONS[name]
    }
    others = {each.resource.plural for name in DEFINITIONS.keys() - on for each in DEFINITIONS[name]}
    rules = [rule for obj in objects if obj["kind"] in ("Role", "ClusterRole") for rule in obj["rules"]]
    if kind == "feature":  # it watches ArmadaCharts, whoever reconciles them
        rules.remove({"apiGroups": ["armada.airshipit.org"], "resources": ["armadacharts"], "verbs": ["list", "watch"]})
    assert not others & {resource.partition("/")[0] for rule in rules for resource in rule["resources"]}
    assert not any("*" in rule[field] for rule in rules for field in ("apiGroups", "resources", "verbs"))
    assert bool(of_kind(objects, "MutatingWebhookConfiguration")) == (kind in ("lightrun", "skywalking"))


@pytest.mark.parametrize(
    ("values", "routes"),
    [
        ({}, ["mutate", "restore", "pods"]),
        ({"kinds": {"skywalking": None}}, ["mutate", "restore", "pods"]),
        (only("lightrun", "oapserver", "skywalking"), ["mutate", "restore", "pods", "skywalking"]),
        (only("oapserver", "skywalking"), ["skywalking"]),
    ],
    ids=["default", "absent-as-with-reuse-values", "on", "without-lightrun"],
)
def test_what_swck_may_still_be_doing_is_off_until_asked_for(helm, values, routes):
    objects = render(helm, values | {"webhook": {"failurePolicy": "Fail"}})
    entries = named(objects, "MutatingWebhookConfiguration", "kubegraft")["webhooks"]
    assert [each["name"].partition(".")[0] for each in entries] == routes
    assert entries[-1]["failurePolicy"] == "Ignore"
    assert ("swagents" in str(objects)) == ("skywalking" in routes)
    env = env_of(named(objects, "Deployment", "kubegraft-webhook"), "webhook")
    switches = [env[f"KUBEGRAFT_{name}_AGENTS"] == "true" for name in ("LIGHTRUN", "SKYWALKING")]
    assert switches == ["mutate" in routes, "skywalking" in routes]


def test_the_webhook_may_only_read_agents_and_namespaces(helms):
    rules = named(render(helms[4]), "ClusterRole", "kubegraft-webhook")["rules"]
    resources = {resource for rule in rules for resource in rule["resources"]}
    agents = {"lightrunjavaagents", "lightrunnodeagents", "lightrunpythonagents", "clusterlightrunagents"}
    assert resources == agents | {"namespaces"}
    assert {verb for rule in rules for verb in rule["verbs"]} == {"get", "list", "watch"}


@pytest.mark.parametrize(
    ("values", "is_on"),
    [
        ({}, True),
        ({"kinds": {"lightrun": {"clusterAgents": None}}}, True),
        ({"kinds": {"lightrun": {"clusterAgents": False}}}, False),
        ({"namespaces": ["shop"]}, False),
    ],
    ids=["default", "absent-as-with-reuse-values", "off", "some-namespaces"],
)
def test_cluster_agents_come_and_go_with_their_crd_and_the_right_to_write_secrets(helm, values, is_on):
    objects = render(helm, values)
    rules = [rule for role in of_kind(objects, "ClusterRole") for rule in role["rules"]]
    assert any("secrets" in rule["resources"] and "delete" in rule["verbs"] for rule in rules) == is_on
    assert any("clusterlightrunagents" in rule["resources"] for rule in rules) == is_on
    assert ("ClusterLightrunAgent" in str(of_kind(objects, "CustomResourceDefinition"))) == is_on
    for name in ("webhook", "controller"):
        env = env_of(named(objects, "Deployment", f"kubegraft-{name}"), name)
        assert env["KUBEGRAFT_CLUSTER_AGENTS"] == str(is_on).lower()


@pytest.mark.parametrize(
    ("pods", "policies"),
    [({}, ["Fail", "Fail", "Ignore"]), (None, ["Fail", "Fail", "Ignore"]), ({"enabled": False}, ["Fail", "Fail"])],
    ids=["default", "absent-as-with-reuse-values", "off"],
)
def test_the_entry_for_pods_never_fails_closed_and_can_be_left_out(helm, pods, policies):
    objects = render(helm, {"webhook": {"failurePolicy": "Fail", "pods": pods}})
    entries = named(objects, "MutatingWebhookConfiguration", "kubegraft")["webhooks"]
    assert [each["failurePolicy"] for each in entries] == policies
    env = env_of(named(objects, "Deployment", "kubegraft-controller"), "controller")
    assert env["KUBEGRAFT_POD_INJECTION"] == str("Ignore" in policies).lower()


def test_every_variable_that_the_chart_sets_is_a_setting(helms):
    objects = render(helms[4], EVERYTHING)
    for module in (webhook, controller):
        (container,) = named(objects, "Deployment", f"kubegraft-{module.command.name}")["spec"]["template"]["spec"][
            "containers"
        ]
        assert {entry["name"] for entry in container["env"]} <= {option.envvar for option in module.command.params}


def test_a_variable_of_the_users_replaces_the_charts(helms):
    own = {"name": "KUBEGRAFT_LOG_LEVEL", "value": "error"}
    pod = named(render(helms[4], {"webhook": {"env": [own]}}), "Deployment", "kubegraft-webhook")["spec"]["template"][
        "spec"
    ]
    assert [entry for entry in pod["containers"][0]["env"] if entry["name"] == own["name"]] == [own]


@pytest.mark.parametrize(
    "issuer", [{}, {"name": "company", "kind": "ClusterIssuer"}], ids=["own-ca", "existing-issuer"]
)
def test_the_chart_and_the_command_give_the_same_cert_manager_objects(helms, issuer):
    def essence(objects):
        return sorted(
            (obj["kind"], obj["metadata"]["name"], orjson.dumps(obj["spec"], option=orjson.OPT_SORT_KEYS))
            for obj in objects
        )

    objects = render(helms[4], {"certificates": {"mode": "cert-manager", "certManager": {"issuerRef": issuer}}})
    flags = ["--issuer=company", "--issuer-kind=ClusterIssuer"] if issuer else []
    printed = manifests.load_all(kubegraft(os.environ, "certs", "manifests", *flags).stdout)
    assert essence(printed) == essence(of_kind(objects, "Issuer") + of_kind(objects, "Certificate"))
    assert len(printed) == (1 if issuer else 4)
    annotations = named(objects, "MutatingWebhookConfiguration", "kubegraft")["metadata"]["annotations"]
    assert annotations["cert-manager.io/inject-ca-from"] == "kubegraft-system/kubegraft-webhook"
    assert "mutatingwebhook" not in str(named(objects, "ClusterRole", "kubegraft-controller"))


def test_the_cleanup_hook_can_be_turned_off(helms):
    assert "pre-delete" in template(helms[4]).stdout
    assert "pre-delete" not in template(helms[4], {"cleanup": {"enabled": False}}).stdout


def test_alerts_and_dashboard_use_only_metrics_that_are_exported(helms, operator):
    objects = render(helms[4], EVERYTHING)
    queries = str([of_kind(objects, "PrometheusRule"), named(objects, "ConfigMap", "kubegraft")["data"]])
    used = {name.removesuffix("_bucket") for name in re.findall(r"kubegraft_\w+", queries)}
    exported = operator.webhook.get("/metrics")[1] + operator.controller.get("/metrics")[1]
    assert len(used) > 5
    assert used <= set(re.findall(r"# TYPE (\w+)", exported))


@pytest.mark.parametrize(
    ("rollout", "expected"),
    [({"strategy": "OnNextDeploy", "maxConcurrent": 2}, ("OnNextDeploy", "2")), (None, ("Paced", "5"))],
    ids=["given", "absent-as-with-reuse-values"],
)
def test_the_rollout_values_reach_the_controller(helm, rollout, expected):
    deployment = named(
        render(helm, {"kinds": {"lightrun": {"rollout": rollout}}}), "Deployment", "kubegraft-controller"
    )
    env = env_of(deployment, "controller")
    assert (env["KUBEGRAFT_ROLLOUT_STRATEGY"], env["KUBEGRAFT_ROLLOUT_MAX_CONCURRENT"]) == expected
