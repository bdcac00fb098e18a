import shlex
import threading
from contextlib import contextmanager

import pytest

from controller.runtime.election import Election
from kube import manifests
from kube.objects import Key
from kube.resources import CLUSTER_ROLES, LEASES, MUTATING_WEBHOOKS
from kubegraft.bundle import CHART
from kubegraft.sandbox.installation import NAMESPACE, RELEASE
from tests.support.cli import ask, reasons
from tests.support.lightrun import container, opt_in, short_agent, workload
from tests.support.owners import PODS_BY_LABEL
from tests.support.runtimes import agent_for
from tests.support.space import run
from tests.support.waiting import eventually


def doctor(cluster, namespace=NAMESPACE, status=1):
    return ask(cluster, "doctor", "-n", namespace, status=status)


def messages(report, name):
    return [check["message"] for check in report["checks"] if check["name"] == name]


def test_a_sound_installation_passes_every_check(space):
    opt_in(space)
    report = ask(space.cluster, "doctor")
    assert {check["name"] for check in report["checks"] if check["result"] == "passed"} == {
        *("Release", "CRD", "Permissions", "Leader", "Upstream"),
        *("Registration", "Certificate", "caBundle", "Admission"),
    }
    assert reasons(report, "unknown") == reasons(report, "warning") == []
    assert reasons(doctor(space.cluster, space.name)) == ["NotInstalled"]


def test_a_stopped_controller_and_a_lost_bundle(space, operator, stopped):
    opt_in(space)
    client, key = space.client, Key("", RELEASE)
    with stopped(operator.controller):
        registration = client.get(MUTATING_WEBHOOKS, key)
        for entry in registration["webhooks"]:
            del entry["clientConfig"]["caBundle"]
        client.replace(MUTATING_WEBHOOKS, registration)
        expected = ["NoLeader", "CaBundleMissing", "WebhookUnreachable", "WebhookUnreachable"]
        eventually(lambda: reasons(doctor(space.cluster)) == expected)
    eventually(lambda: doctor(space.cluster, status=0))


def test_an_upstream_operator_is_found_and_the_command_stops_it(space):
    image = "mirror.example:5000/lightruncom/lightrun-k8s-operator:0.4.5"
    space.create(workload(container(image=image), name="old", replicas=1))
    try:
        (fault,) = (check for check in doctor(space.cluster)["checks"] if check["result"] == "failed")
        assert fault["reason"] == "UpstreamOperatorRunning"
        run(space.env, *shlex.split(fault["cure"]))
        eventually(lambda: doctor(space.cluster, status=0))
    finally:
        space.delete(workload(name="old"))


def test_an_upstream_operator_outside_the_cluster_is_found_while_it_renews_its_lease(space):
    lease = Key(space.name, "5b425f09.lightrun.com")
    term = Election(space.client, lease, 6).campaign(threading.Event())
    try:
        assert reasons(doctor(space.cluster)) == ["UpstreamOperatorRunning"]
        term.end()
        eventually(lambda: doctor(space.cluster, status=0))  # though the Lease still names its holder
    finally:
        term.end()
        space.client.delete(LEASES, lease)


@contextmanager
def second_release(space, *values):
    """The chart under another name, confined to one namespace. Its pods never start: there is no node."""
    settings = [f"--set={each}" for each in ("crds.install=false", f"namespaces={{{space.name}}}", *values)]
    rendered = run(space.env, "helm", "template", "other", CHART, "-n", space.name, "--no-hooks", *settings).stdout
    objects = list(filter(None, manifests.load_all(rendered)))
    space.create(*objects)
    try:
        yield objects
    finally:
        for obj in objects:
            space.delete(obj, wait=False)


def test_a_release_under_other_names_is_discovered_with_its_faults(space):
    with second_release(space, "fullnameOverride=renamed") as objects:
        space.delete(
            next(each for each in objects if (each["kind"], Key.of(each).name) == ("RoleBinding", "renamed-webhook"))
        )
        role = next(each for each in objects if (each["kind"], Key.of(each).name) == ("Role", "renamed-controller"))
        space.patch(role, {"rules": [rule for rule in role["rules"] if "cronjobs" not in rule["resources"]]})

        def examined():
            report = doctor(space.cluster, space.name)
            assert messages(report, "Permissions") == [
                "renamed-controller may not "
                + ", ".join(f"{v} cronjobs in {space.name}" for v in ("list", "patch", "watch")),
                "renamed-webhook may not "
                + ", ".join(f"{v} lightrunjavaagents in {space.name}" for v in ("get", "list", "watch"))
                + f", get lightrunnodeagents in {space.name} and 5 more",
            ]
            return report

        report = eventually(examined)
    assert reasons(report)[2:] == ["PodsNotReady", "PodsNotReady", "NoLeader", "CertificateMissing"]
    assert messages(report, "Certificate") == ["Secret renamed-webhook-tls does not exist"]
    assert messages(report, "Registration")[0].startswith("renamed intercepts")


def test_each_controller_is_asked_only_for_the_rights_of_its_own_kinds(space):
    with second_release(space, "fullnameOverride=apart", "releaseController.enabled=true") as objects:
        by_name = {(each["kind"], Key.of(each).name): each for each in objects}
        role = by_name["Role", "apart-release-controller"]
        space.patch(role, {"rules": [rule for rule in role["rules"] if "armadacharts" not in rule["resources"]]})

        def examined():
            report = doctor(space.cluster, space.name)
            ours, theirs, _ = messages(report, "Permissions")
            assert ours.startswith("apart-controller has all")
            assert theirs.startswith(f"apart-release-controller may not list armadacharts in {space.name}")
            return report

        report = eventually(examined)
        assert "0 of 1 pods of apart-release-controller are ready" in messages(report, "Pods")
        assert messages(report, "Leader")[1].startswith("apart-release-controller stands by")

        space.delete(by_name["ServiceAccount", "apart-release-controller"])
        report = doctor(space.cluster, space.name)
        assert messages(report, "Permissions")[0].startswith("apart-controller has all")
        assert messages(report, "Leader")[1].endswith("but there is no release controller")


def test_with_lightrun_off_no_webhook_is_expected(space):
    with second_release(space, "kinds.lightrun.enabled=false"):
        eventually(lambda: reasons(doctor(space.cluster, space.name)) == ["PodsNotReady", "NoLeader"])
        report = doctor(space.cluster, space.name)
    assert "lightrun" not in " ".join(messages(report, "Release") + messages(report, "CRD"))
    assert messages(report, "Registration") == messages(report, "Admission") == []


def test_what_is_switched_on_for_fleets_is_checked(space):
    report = doctor(space.cluster, status=0)
    assert any(each.startswith("clusterlightrunagents.") for each in messages(report, "CRD"))
    assert messages(report, "Registration")[1] == "kubegraft intercepts new pods; failurePolicy Ignore"


def test_what_is_switched_off_is_not_asked_for_until_an_agent_needs_it(space):
    with second_release(space, "webhook.pods.enabled=false"):

        def examined():
            report = doctor(space.cluster, space.name)
            assert reasons(report) == ["PodsNotReady", "PodsNotReady", "NoLeader", "CertificateMissing"]
            return report

        report = eventually(examined)
        assert "clusterlightrunagents" not in str(messages(report, "CRD"))
        assert len(messages(report, "Registration")) == 1
        space.create(short_agent(**PODS_BY_LABEL), agent_for("Node", **PODS_BY_LABEL))
        report = doctor(space.cluster, space.name)
        assert reasons(report)[-1] == "PodInjectionOff"
        assert all(f"Lightrun{each}Agent {space.name}/agent" in str(report) for each in ("Java", "Node"))


@contextmanager
def edited(client, resource, name, field, change):
    key = Key("", name)
    before = client.get(resource, key)[field]
    client.patch(resource, key, {field: change(before)})
    try:
        yield
    finally:
        client.patch(resource, key, {field: before})


@pytest.mark.parametrize(
    ("role", "lost", "right"),
    [
        ("kubegraft-controller", {"resources": ["secrets"], "verbs": ["create", "update", "delete"]}, "create secrets"),
        ("kubegraft-webhook", {"resources": ["clusterlightrunagents"]}, "get clusterlightrunagents"),
    ],
)
def test_a_lost_right_for_fleets_is_named(space, role, lost, right):
    def without(rules):
        return [rule for rule in rules if rule | lost != rule]

    with edited(space.client, CLUSTER_ROLES, role, "rules", without):
        eventually(lambda: f"{role} may not {right}" in str(messages(doctor(space.cluster), "Permissions")))
    eventually(lambda: doctor(space.cluster, status=0))


def test_an_entry_for_pods_that_is_lost_or_could_block_them_is_named(space):
    def without(entries):
        return [each for each in entries if not each["name"].startswith("pods.")]

    def failing_closed(entries):
        return [each | {"failurePolicy": "Fail"} for each in entries]

    with edited(space.client, MUTATING_WEBHOOKS, RELEASE, "webhooks", without):
        assert "kubegraft does not send new pods to the webhook" in messages(doctor(space.cluster), "Registration")
    with edited(space.client, MUTATING_WEBHOOKS, RELEASE, "webhooks", failing_closed):
        assert reasons(doctor(space.cluster, status=0), "warning") == ["RegistrationIncomplete"] * 2  # and SkyWalking's


def test_a_cluster_agent_that_nothing_reconciles_is_named(shop):
    def without(rules):
        return [rule for rule in rules if "clusterlightrunagents" not in rule["resources"]]

    shop.settled(shop.start_cluster_agent(), "False", "WorkloadNotFound")
    # The sandbox's controller has no Deployment, so its rights are all that tells doctor what is switched on.
    with edited(shop.client, CLUSTER_ROLES, "kubegraft-controller", "rules", without):
        report = doctor(shop.cluster)
    assert reasons(report) == ["ClusterAgentsOff"]
    assert shop.cluster_agent in messages(report, "Agents")[0]
