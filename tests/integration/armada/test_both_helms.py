"""Whatever rests on how helm behaves, with Helm 3 and with Helm 4."""

import signal
from contextlib import suppress
from pathlib import Path

from kube.resources import CRDS, LEASES
from tests.support.armada import DEPLOYMENT, FINALIZER, JOB, RBAC, chart, crd, hook, named, ready
from tests.support.audit import LEASE
from tests.support.waiting import eventually

AWKWARD = {
    "texts": ["y", "no", "1e3", "0o17", "012", "1:30", "2026-01-01", "~", "null", "", " a ", "=", "<<", "a,b=c"],
    "unicode": "\U0001f600 \x7f \x85 \u2028 \xa0 \ufeff é \t\r\n",
    "long": "word " * 3000,
    "numbers": [0, -1, 0.5, 1e21, 1e-7, 12345678],
    "others": [True, False, None, {}, []],
    "a.b": {"on": "{{ .Release.Name }}", "1": "$(HOME)", "k" * 200: "long key"},
}
SECRETS_ONLY = [{"apiGroups": [""], "resources": ["secrets"], "verbs": ["*"]}]


def children_of(pid):
    children = []
    for thread in Path(f"/proc/{pid}/task").iterdir():
        with suppress(FileNotFoundError, ProcessLookupError):  # the thread has ended
            children += [Path("/proc", child) for child in (thread / "children").read_text().split()]
    return children


def test_a_release_is_installed_upgraded_tested_and_uninstalled(controller, releases):
    space = releases.space
    archive = chart({"values.yaml": "{greeting: hello, unwanted: default}"}, test=hook("test"))
    releases.create("web", archive, values=AWKWARD | {"unwanted": None}, test={"enabled": True})
    releases.waiting("web", "running the chart's tests")
    first = releases.pod("web-hook")
    releases.set_pod("web-hook", "Succeeded")
    installed = releases.deployed("web", 1)
    assert releases.values("web") == AWKWARD | {"greeting": "hello"}
    assert installed["metadata"]["finalizers"] == [FINALIZER]
    del installed["status"]["conditions"]
    assert installed["status"] == {
        "observedGeneration": 1,
        "helmStatus": "deployed",
        "waitCompleted": True,
        "tested": True,
        "lastAttemptedChartSource": installed["data"]["source"]["location"],
    }

    # A field that someone else has edited is overwritten, emptied values are gone, and the tests run again.
    space.patch(named("ConfigMap", "web"), {"data": {"values": "edited"}})
    releases.change("web", values=None)
    second = releases.pod("web-hook", other_than=first)
    releases.set_pod("web-hook", "Failed")
    failed = releases.failed("web", "TestFailed", "web-hook")["status"]
    assert (failed["failures"], failed["helmStatus"], failed.get("tested")) == (1, "deployed", None)
    assert releases.values("web") == {"greeting": "hello", "unwanted": "default"}
    releases.pod("web-hook", other_than=second)
    releases.set_pod("web-hook", "Succeeded")
    assert "failures" not in releases.deployed("web", 2)["status"]

    releases.delete("web")
    assert releases.history("web") == {}
    assert not space.find(named("ConfigMap", "web"))


def test_a_killed_controller_takes_helm_with_it_and_the_next_recovers(controller, releases):
    releases.create("upgrading", chart(hook=hook("pre-upgrade"), job=JOB))
    releases.create("removing", chart(hook=hook("pre-delete")))
    releases.deployed("upgrading", 1)
    releases.deployed("removing", 1)
    deletes = {"pre": {"delete": [{"labels": {"release_group": "upgrading"}}]}}
    releases.change("upgrading", values={"greeting": "again"}, upgrade=deletes)
    releases.delete("removing", wait=False)
    releases.create("installing", chart(hook=hook("pre-install")))
    hooks = {name: releases.pod(f"{name}-hook") for name in ("upgrading", "removing", "installing")}
    children = children_of(controller.process.pid)
    folders = {(child / "cwd").resolve() for child in children} - {Path.cwd()}
    assert len(folders) == 3

    controller.process.stop(signal.SIGKILL)
    eventually(lambda: not any((child / "cwd").exists() for child in children))
    assert not any(folder.exists() for folder in folders)
    assert releases.history("upgrading") == {1: "deployed", 2: "pending-upgrade"}
    assert releases.history("installing") == {1: "pending-install"}
    # Back in place, this Job fails the upgrade unless the deletes run again.
    template = {"spec": {"restartPolicy": "Never", "containers": [{"name": "main", "image": "old"}]}}
    job = named("Job", "upgrading", "batch/v1", spec={"template": template})
    releases.space.create(job | {"metadata": {"name": "upgrading", "labels": {"release_group": "upgrading"}}})
    releases.space.client.delete(LEASES, LEASE)  # saves waiting for it to expire

    controller.start()
    for name in ("upgrading", "removing", "installing"):
        releases.pod(f"{name}-hook", other_than=hooks[name])
        releases.set_pod(f"{name}-hook", "Succeeded")
    releases.deployed("upgrading", 3)
    releases.deployed("installing", 2)
    assert releases.history("upgrading") == {1: "superseded", 2: "failed", 3: "deployed"}
    assert releases.greeting("upgrading") == "again"
    eventually(lambda: not releases.history("removing"))


def test_helms_own_wait_and_rollback(controller, releases):
    invalid = (
        "{apiVersion: v1, kind: Service, metadata: {name: x}, spec: {ports: [{port: 80, name: {{ .Values.port }} }]}}"
    )
    releases.create("native", chart(web=DEPLOYMENT), wait={"timeout": 1, "native": {"enabled": True}})
    releases.create("undone", chart(port=invalid), values={"port": "http"}, upgrade={"rollback_on_failure": True})
    releases.failed("native", "InstallUpgradeFailed")
    assert releases.history("native")[1] == "failed"

    releases.change("native", wait={"timeout": 600})
    releases.waiting("native", "Helm's own wait")
    eventually(lambda: releases.get("native")["status"]["helmStatus"] == "pending-install")
    releases.delete("native")  # ends the wait

    releases.deployed("undone", 1)
    releases.change("undone", values={"port": "Hunter_Two", "greeting": "new"})
    message = ready(releases.failed("undone", "RolledBack", "spec.ports[0].name"))["message"]
    assert "Hunter_Two" not in message + controller.process.log.read_text()
    assert releases.greeting("undone") == "hello"
    assert releases.history("undone") == {1: "superseded", 2: "failed", 3: "deployed"}
    # Going back to the values that are running needs no further revision.
    releases.change("undone", values={"port": "http", "greeting": None})
    releases.deployed("undone", 3)


def test_crds_are_updated_and_never_deleted(controller, releases):
    space, group = releases.space, f"{releases.space.name}.example.com"
    subchart = chart({"crds/off.yaml": crd(group, "disableds"), "templates/settings.yaml": None}, name="sub")
    metadata = (
        "{apiVersion: v2, name: web, version: 1.0.0, dependencies: [{name: sub, version: 1.0.0, condition: sub.use}]}"
    )
    common = {"Chart.yaml": metadata, "charts/sub-1.0.0.tgz": subchart, "values.yaml": "sub: {use: false}"}
    pre = {"pre": {"update_crd": True}}
    space.kubectl("create", "clusterrole", space.name, "--verb=*", "--resource=customresourcedefinitions")
    bind = ("create", "clusterrolebinding", space.name, f"--clusterrole={space.name}")
    space.kubectl(*bind, f"--serviceaccount={space.name}:kubegraft-deployer")
    releases.account("narrow", [{"apiGroups": ["", group], "resources": ["*"], "verbs": ["*"]}])
    space.patch(
        named("RoleBinding", "narrow", f"{RBAC}/v1"),
        {
            "subjects": [
                {"kind": "ServiceAccount", "name": name, "namespace": space.name}
                for name in ("narrow", "kubegraft-deployer")
            ]
        },
    )
    releases.create(
        "web", chart(common | {"crds/a.yaml": crd(group, "olds"), "crds/b.yaml": crd(group, "kepts")}), upgrade=pre
    )
    releases.deployed("web", 1)

    crds = {"crds/b.yaml": crd(group, "kepts", ["v1", "v2"]), "crds/c.yaml": crd(group, "news")}
    newer = chart(common | crds, new=f"{{apiVersion: {group}/v1, kind: News, metadata: {{name: first}}}}")
    releases.change("web", newer, service_account_name="narrow")
    releases.failed("web", "CRDUpdateFailed", 'cannot patch resource "customresourcedefinitions"')
    releases.change("web", service_account_name=None)
    releases.deployed("web", 2)
    versions = {
        each["spec"]["names"]["plural"]: len(each["spec"]["versions"])
        for each in space.client.items(CRDS)
        if each["spec"]["group"] == group
    }
    assert versions == {"olds": 1, "kepts": 2, "news": 1}
    assert space.get(named("News", "first", f"{group}/v1"))


def test_a_chart_that_oversteps_its_account_is_told_which_permission_it_lacks(controller, releases):
    releases.account("narrow", SECRETS_ONLY)
    releases.account(
        "keeper", [*SECRETS_ONLY, {"apiGroups": [""], "resources": ["configmaps"], "verbs": ["get", "create"]}]
    )
    role = f"{{apiVersion: {RBAC}/v1, kind: ClusterRole, metadata: {{name: {releases.space.name}-wide}}}}"
    releases.create("wide", chart(role=role))
    releases.create("narrow", service_account_name="narrow", values={"word": "configmaps"})
    releases.create("kept", service_account_name="keeper")
    releases.create("deleting", service_account_name="keeper", upgrade={"pre": {"delete": [{"labels": {"a": "b"}}]}})

    releases.failed("wide", "InstallUpgradeFailed", ':kubegraft-deployer" cannot get resource "clusterroles"')
    releases.failed("narrow", "InstallUpgradeFailed", ':narrow" cannot get resource "configmaps"')
    releases.deployed("deleting", 1)
    releases.change("deleting", values={"greeting": "new"})
    releases.failed("deleting", "DeleteFailed", 'cannot list resource "jobs"')
    releases.deployed("kept", 1)
    releases.delete("kept", wait=False)
    stuck = releases.failed("kept", "UninstallFailed", 'cannot delete resource "configmaps"')
    assert stuck["status"]["helmStatus"] == "uninstalling"
