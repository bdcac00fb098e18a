"""What follows a failure: how it is tried again, when that stops, and the way out."""

from concurrent.futures import ThreadPoolExecutor

from crds.requests import REQUESTED_AT, request_of
from kube import manifests
from kube.objects import condition_of
from kube.resources import EVENTS
from tests.support.armada import ANY_FIELDS, DEPLOYMENT, JOB, RBAC, SERVICE, chart, crd, hook, named, ready
from tests.support.audit import lease_renewals
from tests.support.waiting import eventually

# As charts do that make a password on the first install, and must not make another.
PASSWORD = """
{{ if .Release.IsUpgrade }}{{ fail "give the current password" }}{{ end }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: data
  annotations: {{ .Values.notes | default dict | toJson }}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
"""


def events(releases, reason):
    return [each["message"] for each in releases.space.items(EVENTS) if each["reason"] == reason]


def test_a_corrected_first_install_is_an_install_and_deletes_nothing(controller, releases):
    space, group = releases.space, f"{releases.space.name}.example.com"
    releases.cluster_admin()
    space.create(manifests.load_all(crd(group, "widgets", schema=ANY_FIELDS))[0])
    archive = chart(
        password=PASSWORD,
        service=SERVICE,
        hook=hook("post-install"),
        widget=manifests.dump(named("Widgets", "a", f"{group}/v1")) + "spec: {port: {{ .Values.port }} }",
        extra="{{ if .Values.notes }}{apiVersion: v1, kind: ConfigMap, metadata: {name: extra}}{{ end }}",
    )
    claim, widget = named("PersistentVolumeClaim", "data"), named("Widgets", "a", f"{group}/v1")
    releases.create("web", archive, values={"port": 800000, "notes": {"wrong": "yes"}})
    releases.failed("web", "InstallUpgradeFailed", 'Service "web" is invalid')
    uid = space.get(claim)["metadata"]["uid"]
    assert space.get(widget)["spec"] == {"port": 800000}

    releases.change("web", values={"port": 80, "notes": None})
    releases.set_pod("web-hook", "Succeeded")
    releases.settled("web")
    assert space.get(claim)["metadata"]["uid"] == uid
    assert space.get(claim)["metadata"]["annotations"].keys() == {
        "meta.helm.sh/release-name",
        "meta.helm.sh/release-namespace",
    }
    assert space.get(widget)["spec"] == {"port": 80}
    assert space.find(named("ConfigMap", "extra"))
    assert "only that had configmap/extra" in events(releases, "CaughtUp")[0]


def test_a_failed_install_is_upgraded_where_an_install_would_lose_data(controller, releases):
    space = releases.space
    volume = PASSWORD.split("\n", 2)[2].replace(
        "{{ .Values.notes | default dict | toJson }}", "{helm.sh/hook: pre-install}"
    )
    generated = """
{{ $old := lookup "v1" "Secret" .Release.Namespace "generated" }}
apiVersion: v1
kind: Secret
metadata: {name: generated}
data: {password: {{ if .Release.IsInstall }}{{ randAlpha 12 }}{{ else }}{{ $old.data.password }}{{ end }} }
"""
    given = "{apiVersion: v1, kind: Secret, metadata: {name: given}, stringData: {port: '{{ .Values.port }}'}}"
    templates = {"volume": volume, "generated": generated, "given": given}
    for name, template in templates.items():
        releases.create(name, chart(data=template, service=SERVICE), values={"port": 0})

    def kept():
        claim = space.get(named("PersistentVolumeClaim", "data"))["metadata"]
        return claim["uid"], claim.get("deletionTimestamp"), space.get(named("Secret", "generated"))["data"]

    before = eventually(kept)
    for name in templates:
        releases.failed(name, "InstallUpgradeFailed")
        releases.change(name, values={"port": 80})
    how = {}
    for name in templates:
        releases.settled(name)
        how[name] = releases.record(name, max(releases.history(name)))["info"]["description"]
    assert how == {"volume": "Upgrade complete", "generated": "Upgrade complete", "given": "Install complete"}
    assert kept() == before


def test_a_correction_that_is_refused_is_not_ready_and_is_tried_again(releases, operator):
    space, group = releases.space, f"{releases.space.name}.example.com"
    releases.cluster_admin()
    rule = "[{rule: \"self.spec.word != 'hunter2'\", messageExpression: \"'not ' + self.spec.word\"}]"
    fields = "{spec: {type: object, properties: {word: {type: string, maxLength: 20}}}}"
    (strict,) = manifests.load_all(
        crd(group, "widgets", schema=f"{{type: object, properties: {fields}, x-kubernetes-validations: {rule}}}")
    )
    space.create(strict)
    widget = named("Widgets", "a", f"{group}/v1")
    archive = chart(service=SERVICE, widget=manifests.dump(widget) + "spec: {word: {{ .Values.word }} }")
    releases.create("web", archive, values={"port": 0, "word": "typo"})
    releases.failed("web", "InstallUpgradeFailed", "is invalid")
    eventually(lambda: space.find(widget))
    releases.change("web", values={"port": 80, "word": "hunter2"})
    releases.failed("web", "InstallUpgradeFailed", "cannot update what a failed install has left")
    assert "hunter2" not in str(space.items(EVENTS)) + operator.controller.process.log.read_text()

    space.patch(strict, {"spec": manifests.load_all(crd(group, "widgets", schema=ANY_FIELDS))[0]["spec"]})
    releases.settled("web")
    assert space.get(widget)["spec"] == {"word": "hunter2"}


def test_a_history_that_was_kept_from_before_counts_for_nothing(controller, releases, tmp_path):
    (archive := tmp_path / "db.tgz").write_bytes(chart(job=JOB, service=SERVICE))
    releases.helm("install", "db", archive, "--set=port=80")
    releases.helm("uninstall", "db", "--keep-history")
    upgrade = {"rollback_on_failure": True, "pre": {"delete": [{"labels": {"release_group": "db"}}]}}
    releases.create("db", archive.read_bytes(), values={"port": 0}, upgrade=upgrade)
    assert releases.failed("db", "InstallUpgradeFailed", "stopped after 3 tries")["status"]["installFailures"] == 3
    releases.delete("db")
    assert not releases.space.find(named("ConfigMap", "db"))


def test_cleanup_is_rehearsed_as_the_install_that_it_leads_to(controller, releases):
    releases.create("web", chart(password=PASSWORD.split("apiVersion")[0]), upgrade={"pre": {"cleanup": True}})
    releases.deployed("web", 1)
    releases.change("web", values={"greeting": "new"})
    releases.deployed("web", 1)
    assert releases.greeting("web") == "new"


def test_failed_installs_keep_a_bounded_history(releases, controller_with):
    with controller_with(KUBEGRAFT_HELM_HISTORY="3"):
        releases.create("web", chart(service=SERVICE), values={"port": 0})
        for port in (-1, -2, -3, -4):
            releases.failed("web", "InstallUpgradeFailed")
            releases.change("web", values={"port": port})
        releases.change("web", values={"port": 80})
        releases.settled("web")
        assert list(releases.history("web").values()) == ["failed", "failed", "deployed"]


def test_what_cannot_heal_stops_after_three_tries_until_it_is_asked_again(controller, releases, audit):
    space = releases.space
    immutable = DEPLOYMENT.replace(
        "{release_group: {{ .Release.Name }}}\n  template", "{v: {{ .Values.greeting }}}\n  template"
    )
    immutable = immutable.replace(
        "      labels: {release_group: {{ .Release.Name }}}", "      labels: {v: {{ .Values.greeting }}}"
    )
    deletes = {"pre": {"delete": [{"labels": {"release_group": "db"}}]}}
    releases.create("db", chart(job=JOB, web=immutable), upgrade=deletes)
    releases.deployed("db", 1)
    mark = audit.mark()

    def job_runs():
        ours = (each for each in audit.requests(mark) if each.get("objectRef", {}).get("namespace") == space.name)
        return sum((each["verb"], each["objectRef"]["resource"]) == ("create", "jobs") for each in ours)

    releases.change("db", values={"greeting": "other"})
    stopped = releases.failed("db", "InstallUpgradeFailed", "stopped after 3 tries")
    assert f"kubegraft reconcile armadachart/db -n {space.name}" in ready(stopped)["message"]
    assert "field is immutable" in condition_of(stopped, "Stalled")["message"]
    assert len(events(releases, "RetriesStopped")) == 1

    controller.process.stop()
    fetches = len(releases.site.requests)
    controller.start()
    eventually(lambda: len(releases.site.requests) > fetches)
    lease_renewals(space.client)
    assert releases.get("db")["status"] == stopped["status"]
    assert (job_runs(), list(releases.history("db"))) == (3, [1, 2, 3, 4])

    space.delete(named("Deployment", "db", "apps/v1"))
    assert "is deployed as revision 5" in releases.reconcile("db").stdout
    assert job_runs() == 4
    assert not releases.remark("db", "Stalled")


def test_new_values_from_a_secret_get_tries_of_their_own(releases):
    secret = releases.space.create(named("Secret", "values", stringData={"values.yaml": "port: 0"}))
    releases.create("web", chart(service=SERVICE), values_from=[{"kind": "Secret", "name": "values"}])
    assert releases.failed("web", "InstallUpgradeFailed", "stopped after 3 tries")["status"]["installFailures"] == 3
    releases.space.patch(secret, {"stringData": {"values.yaml": "port: 80"}})
    assert "installFailures" not in releases.deployed("web", 4)["status"]


def test_a_hook_that_keeps_failing_is_run_three_times(controller, releases):
    releases.create("upgrading", chart(hook=hook("pre-upgrade")))
    releases.create("removing", chart(hook=hook("pre-delete")))
    releases.deployed("upgrading", 1)
    releases.deployed("removing", 1)
    releases.change("upgrading", values={"greeting": "new"})
    releases.delete("removing", wait=False)
    pods = dict.fromkeys(["upgrading-hook", "removing-hook"])
    for _ in range(3):
        for name, before in pods.items():
            pods[name] = releases.pod(name, other_than=before)
            releases.set_pod(name, "Failed")
    releases.failed("upgrading", "InstallUpgradeFailed", "stopped after 3 tries")
    releases.failed("removing", "UninstallFailed", "stopped after 3 tries")

    releases.space.kubectl("annotate", "armadachart/removing", "kubegraft/reconcile-requested-at=now")
    releases.pod("removing-hook", other_than=pods["removing-hook"])
    releases.set_pod("removing-hook", "Succeeded")
    eventually(lambda: not releases.history("removing"))


def test_a_failure_that_may_pass_counts_only_where_it_costs_something(releases):
    role = f"{{apiVersion: {RBAC}/v1, kind: Role, metadata: {{name: '{{{{ .Release.Name }}}}'}}, rules: [%s]}}"
    role %= "{apiGroups: [''], resources: [nodes], verbs: [get]}"
    for name, pre in (("free", {}), ("costly", {"delete": [{"labels": {"release_group": "costly"}}]})):
        releases.create(name, chart(job=JOB), upgrade={"pre": pre})
        releases.deployed(name, 1)
        releases.change(name, chart(job=JOB, role=role))
    eventually(lambda: len(releases.history("free")) > 3)
    assert "upgradeFailures" not in releases.failed("free", "InstallUpgradeFailed")["status"]
    assert releases.failed("costly", "InstallUpgradeFailed")["status"]["upgradeFailures"] == 1
    assert list(releases.history("costly")) == [1, 2]


def test_a_role_beyond_the_accounts_rights_is_explained_and_the_cure_works(controller, releases):
    rules = [{"apiGroups": [""], "resources": ["endpoints"], "verbs": ["*"]}]
    releases.create("web", chart(role=manifests.dump(named("Role", "wide", f"{RBAC}/v1", rules=rules))))
    releases.failed("web", "InstallUpgradeFailed", "the verbs escalate and bind on roles")
    releases.space.kubectl("create", "role", "escalate", "--verb=escalate,bind", "--resource=roles")
    account = f"--serviceaccount={releases.space.name}:kubegraft-deployer"
    releases.space.kubectl("create", "rolebinding", "escalate", "--role=escalate", account)
    releases.settled("web")


def test_names_stay_readable_beside_values(controller, releases):
    pod = hook("pre-install").replace("{{ .Release.Name }}-hook", "db-{{ .Values.service }}-sync")
    releases.create("ucp-keystone", chart(hook=pod), values={"service": "keystone", "word": "failed"})
    releases.set_pod("db-keystone-sync", "Failed")
    assert "db-keystone-sync" in ready(releases.failed("ucp-keystone", "InstallUpgradeFailed"))["message"]


def test_reconcile_fetches_now_and_tries_a_rolled_back_upgrade_again(releases, site):
    releases.create("web", chart(service=SERVICE), values={"port": 80}, upgrade={"rollback_on_failure": True})
    releases.deployed("web", 1)
    assert "as revision 1" in releases.reconcile("web").stdout
    releases.serve("web", chart({"values.yaml": "greeting: newer"}, service=SERVICE))
    assert "as revision 2" in releases.reconcile("web").stdout
    assert releases.greeting("web") == "newer"

    archive = site.routes["/web.tgz"]
    releases.serve("web", (503, {}, ""))
    failed = releases.reconcile("web", check=False)
    assert (failed.returncode, "SourceUnavailable" in failed.stderr, "503" in failed.stderr) == (1, True, True)
    releases.serve("web", archive)

    releases.change("web", values={"port": 0})
    releases.failed("web", "RolledBack", "revision 3")
    assert "is invalid" in releases.reconcile("web", check=False).stderr
    releases.failed("web", "RolledBack", "revision 5")

    releases.change("web", suspend=True)
    assert "is suspended" in releases.reconcile("web", check=False).stderr


def test_reconcile_notices_that_its_request_was_undone(releases, operator, stopped):
    obj = releases.create("web")
    earlier = {"metadata": {"annotations": {REQUESTED_AT: "from-git"}}}
    releases.space.patch(obj, earlier)
    eventually(lambda: releases.remark("web", "Requested") == "from-git")
    releases.deployed("web", 1)
    with stopped(operator.controller), ThreadPoolExecutor() as background:
        command = background.submit(releases.reconcile, "web", check=False)
        eventually(lambda: request_of(releases.get("web")) != "from-git")
        releases.space.patch(obj, earlier)
        assert "something has undone the annotation" in command.result().stderr
