import json
import shlex
import signal
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from kube import manifests
from kube.client import Patch
from kube.objects import Key
from kube.resources import PODS, SERVICE_ACCOUNTS
from tests.support.cli import ask, invoke, reasons
from tests.support.features import FLUX, Catalogue, crd
from tests.support.fleet import image
from tests.support.lightrun import BY_LABEL, JAVA, SECRET, agent, container, opt_in, workload
from tests.support.space import Space, run
from tests.support.waiting import eventually


def explain(space, subject="deploy/app"):
    return ask(space.cluster, "explain", subject, "-n", space.name)


def cure(space, expected, subject="deploy/app"):
    """Wait for exactly these failures, then run the commands that are offered for them."""

    def failing():
        report = explain(space, subject)
        assert reasons(report) == expected
        return report

    for check in eventually(failing)["checks"]:
        if check["result"] == "failed":
            run(space.env, *shlex.split(check["cure"]))


def healthy(space, subject="deploy/app"):
    return eventually(lambda: (report := explain(space, subject))["injected"] and not reasons(report) and report)


def test_every_obstacle_is_named_at_once_and_the_commands_cure_them(space):
    space.create(
        agent(workloadName="ap", containerSelector=["java"]), workload(labels={"lightrun.com/injection": "disabled"})
    )
    cure(space, ["NamespaceNotEnabled", "OptedOut", "NoAgent"])
    cure(space, ["SecretMissing", "NoMatchingContainer"])
    assert healthy(space)["agent"] == "agent"
    text = invoke("explain", "deployment", "app", "-n", space.name, "--kubeconfig", space.env["KUBECONFIG"]).stdout
    assert text.startswith(f"Deployment {space.name}/app is injected with agent agent.")


def test_cures_for_a_selector_an_incomplete_secret_and_a_long_value(space):
    opt_in(space)
    secret = SECRET | {"stringData": {"lightrun_key": "key"}}
    space.create(secret, agent(**BY_LABEL), workload(kind="CronJob"))
    cure(space, ["NoAgent"], "cj/app")
    cure(space, ["SecretIncomplete"], "cj/app")
    healthy(space, "cj/app")
    space.create(agent("named"), workload(container(options="x" * 1020)))
    cure(space, ["ValueTooLong"])
    healthy(space)


def test_under_a_selector_a_cure_touches_only_that_workload(space):
    opt_in(space)
    space.create(
        SECRET,
        agent(**BY_LABEL),
        workload(container(options="x" * 1020), name="long", labels=JAVA),
        workload(container("web"), name="odd", labels=JAVA),
        workload(name="python", labels={"runtime": "python"}),
    )
    space.settled(agent(), "False", "ValueTooLong")
    failures = {
        name: next(each for each in explain(space, f"deploy/{name}")["checks"] if each["result"] == "failed")
        for name in ("long", "odd", "python")
    }
    assert {name: shlex.split(each["cure"])[4:] for name, each in failures.items()} == {
        "long": ["edit", "deployment/long"],
        "odd": ["label", "--overwrite", "deployment/odd", "lightrun.com/injection=disabled"],
        "python": ["apply", "-f", "AGENT.yaml"],
    }
    assert "may restart every workload that it selects" in failures["long"]["message"]


def test_a_pod_leads_to_its_workload_and_a_stuck_installer_is_named(space):
    opt_in(space)
    space.create(SECRET, agent(initContainer={"image": image("absent")}), workload(replicas=1))
    (pod,) = eventually(lambda: space.items(PODS))
    waiting = {"name": "lightrun-installer", "state": {"waiting": {"reason": "ImagePullBackOff"}}}
    space.client.patch(PODS, Key.of(pod), {"status": {"initContainerStatuses": [waiting]}}, Patch.MERGE, "status")
    cure(space, ["InstallerImagePullFailed"], f"pod/{Key.of(pod).name}")


def test_an_outage_of_the_webhook_is_told_from_other_causes(space, operator, stopped):
    opt_in(space)
    space.create(SECRET, agent())
    space.settled(agent(), "False", "WorkloadNotFound")
    with stopped(operator.webhook):
        space.create(workload())
        assert reasons(explain(space)) == ["WebhookNotApplied"]
        assert reasons(ask(space.cluster, "doctor", status=1)) == ["WebhookUnreachable"] * 2


def test_an_excluded_namespace_is_named(cluster, operator):
    system = Space(cluster, name="kube-system")
    system.create(workload(name="explained"))
    assert reasons(explain(system, "deploy/explained"))[0] == "NamespaceExcluded"
    system.delete(workload(name="explained"))


def test_a_user_with_few_rights_gets_one_line_or_as_much_as_they_may_see(space):
    space.create(workload())
    space.client.create(SERVICE_ACCOUNTS, {"metadata": {"name": "dev", "namespace": space.name}})
    flags = "--kubeconfig", space.cluster.plane.kubeconfig_for(Key(space.name, "dev")), "-n", space.name
    for command in (["status"], ["doctor"], ["explain", "deploy/app"]):
        (line,) = invoke(*command, *flags, status=1).output.splitlines()
        assert "is forbidden" in line
    space.kubectl("create", "role", "dev", "--verb=get,list", "--resource=deployments,lightrunjavaagents")
    space.kubectl("create", "rolebinding", "dev", "--role=dev", f"--serviceaccount={space.name}:dev")
    report = json.loads(eventually(lambda: invoke("explain", "deploy/app", "-ojson", *flags).stdout))
    # An agent that this user cannot read may want it, so having none of its own is no failure.
    assert (reasons(report), reasons(report, "warning"), len(reasons(report, "unknown"))) == ([], ["NoAgent"], 5)
    assert "Feature is left out" in invoke("status", *flags).stderr
    assert "there is no Deployment gone" in invoke("explain", "deploy/gone", *flags, status=1).stderr


@pytest.fixture
def catalogue(space):
    with closing(Catalogue(space)) as catalogue:
        yield catalogue


def test_status_lists_every_kind_and_explain_draws_a_features_tree(space, catalogue):
    catalogue.thing("found")
    features = catalogue.feature("app", catalogue.check("found"), requires=["tls"]), catalogue.feature("tls")
    space.create(SECRET, agent())
    space.settled(agent(), "False", "NamespaceNotEnabled")
    space.settled(features[0])
    space.settled(features[1], "False")

    listed = {each["name"]: each for each in ask(space.cluster, "status", "-n", space.name)["items"]}
    names = "agent", catalogue.name("app"), catalogue.name("tls")
    assert [(listed[name]["state"], listed[name]["reason"]) for name in names] == [
        ("NotReady", "NamespaceNotEnabled"),
        ("Ready", "Ready"),
        ("NotReady", "NotEnabled"),
    ]
    table = run(space.env, "kubectl", "graft", "status", "-A").stdout.splitlines()
    assert table[0].split() == ["NAMESPACE", "KIND", "NAME", "STATE", "REASON", "AGE", "MESSAGE"]
    assert [space.name, "LightrunJavaAgent", "agent", "NotReady"] in [line.split()[:4] for line in table]
    assert explain(space, "lrja/agent")["reason"] == "NamespaceNotEnabled"

    root = explain(space, f"feature/{names[1]}")
    assert [(each["name"], each["cause"]) for each in root["requires"]] == [(names[2], False)]
    assert explain(space, f"feature/{names[2]}")["cause"]

    # Only a Feature with a HelmRelease waits for its dependencies.
    catalogue.serve(crd(FLUX, "HelmRelease", "v2"))
    catalogue.release("app")
    space.settled(features[0], "False", "DependencyNotEnabled")
    root = explain(space, f"feature/{names[1]}")
    assert (root["cause"], root["requires"][0]["cause"]) == (False, True)


def test_credentials_that_are_not_accepted_are_one_line(cluster, tmp_path):
    (config,) = manifests.load_all(Path(cluster.env["KUBECONFIG"]).read_text())
    config["users"][0]["user"] = {"token": "expired"}
    (tmp_path / "config").write_text(manifests.dump(config))
    result = invoke("status", "--kubeconfig", tmp_path / "config", status=1)
    assert result.output == "Error: the API server does not accept your credentials; log in again\n"


def test_an_installer_is_shown_by_its_sync_status(space):
    installer = {"apiVersion": "installer.devtron.ai/v1alpha1", "kind": "Installer", "metadata": {"name": "no-url"}}
    space.create(installer | {"spec": {"url": ""}})
    report = eventually(lambda: (found := explain(space, "installer/no-url"))["reason"] == "InvalidSpecError" and found)
    assert report["state"] == space.get(installer)["status"]["sync"]["status"]
    assert report in ask(space.cluster, "status", "-n", space.name)["items"]
    space.delete(installer)


def test_watch_prints_each_change_and_ends_quietly_on_an_interrupt(space, tmp_path):
    def rows():
        return [line.split()[2:4] for line in (tmp_path / "out").read_text().splitlines() if line.startswith("Light")]

    command = [sys.executable, "-m", "kubegraft", "status", "--watch", "-n", space.name]
    with (tmp_path / "out").open("w") as out:
        # A test run in the background inherits an ignored SIGINT.
        watcher = subprocess.Popen(
            command,
            env=space.env,
            stdout=out,
            stderr=subprocess.PIPE,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
    try:
        space.create(SECRET, agent(), workload())
        eventually(lambda: rows()[-1] == ["NotReady", "NamespaceNotEnabled"])
        opt_in(space)
        eventually(lambda: rows()[-1] == ["Ready", "Injected"])
        space.delete(agent())
        eventually(lambda: rows()[-1] == ["Deleted", "-"])
        watcher.send_signal(signal.SIGINT)
        assert (watcher.communicate(timeout=60)[1], watcher.returncode) == (b"", 0)
    finally:
        watcher.kill()
