import shlex
import threading
from contextlib import contextmanager

from controller.runtime.election import Election
from kube import manifests
from kube.objects import Key
from kube.resources import LEASES, MUTATING_WEBHOOKS
from kubegraft.bundle import CHART
from kubegraft.sandbox.installation import NAMESPACE, RELEASE
from tests.support.cli import ask, reasons
from tests.support.lightrun import container, opt_in, workload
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
                + ", ".join(f"{v} lightrunjavaagents in {space.name}" for v in ("get", "list", "watch")),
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
