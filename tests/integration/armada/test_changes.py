"""What counts as a change, and what happens to a release that others have touched."""

import base64
import gzip
import time

import orjson

from kube.objects import condition_of
from tests.support.armada import DEPLOYMENT, FINALIZER, JOB, NO_WAIT, SERVICE, armada_chart, chart, named, ready
from tests.support.audit import lease_renewals
from tests.support.waiting import eventually

RANDOM = (
    "{apiVersion: v1, kind: Secret, metadata: {name: '{{ .Release.Name }}'}, stringData: {key: x{{ randAlpha 20 }} }}"
)


def with_subchart(text, **options):
    subchart = chart({"templates/settings.yaml": None, "values.yaml": f"text: {text}"}, name="sub", **options)
    metadata = "{apiVersion: v2, name: web, version: 1.0.0, dependencies: [{name: sub, version: 1.0.0}]}"
    files = {"Chart.yaml": metadata, "charts/sub-1.0.0.tgz": subchart, "values.yaml": "{greeting: hello, sub: {a: 1}}"}
    return chart(files, random=RANDOM, **options)


def test_only_a_real_difference_upgrades(releases):
    for name in ("repackaged", "subchart"):
        releases.create(name, with_subchart("one"))
    releases.create("in-place")
    for name in ("repackaged", "subchart", "in-place"):
        releases.deployed(name, 1)
    moved = releases.change("repackaged", with_subchart("one", mtime=1000), values={})
    releases.change("subchart", with_subchart("two"))
    releases.serve("in-place", chart({"values.yaml": "greeting: changed"}))
    releases.change("in-place", chart_name="anything")
    assert (
        releases.deployed("repackaged", 1)["status"]["lastAttemptedChartSource"] == moved["data"]["source"]["location"]
    )
    releases.deployed("subchart", 2)
    releases.deployed("in-place", 2)
    assert releases.greeting("in-place") == "changed"


def test_releases_made_changed_and_removed_by_hand(releases, tmp_path):
    archive = tmp_path / "web.tgz"
    archive.write_bytes(with_subchart("one"))
    releases.helm("install", "web", archive, "--set=count=3")
    releases.create("web", archive.read_bytes(), values={"count": 3})
    assert "Adopted" in releases.space.events(releases.deployed("web", 1))

    releases.helm("upgrade", "web", archive, "--set=greeting=by-hand", "--server-side=false")
    releases.deployed("web", 3)
    assert releases.greeting("web") == "hello"

    releases.helm("uninstall", "web")
    releases.deployed("web", 1)
    assert releases.values("web")["count"] == 3


def test_anothers_pending_release_is_unlocked_only_once_it_is_stale(releases):
    releases.create("web")
    releases.deployed("web", 1)
    record = releases.record("web", 1) | {"version": 2}
    record["info"]["status"] = "pending-upgrade"
    secret = named("Secret", "sh.helm.release.v1.web.v2", type="helm.sh/release.v1")
    labels = {"owner": "helm", "name": "web", "version": "2", "status": "pending-upgrade"}
    secret["metadata"]["labels"] = labels | {"createdAt": str(int(time.time()))}
    secret["stringData"] = {"release": base64.b64encode(gzip.compress(orjson.dumps(record))).decode()}
    releases.space.create(secret)
    assert releases.waiting("web", "someone else's helm")["status"]["helmStatus"] == "pending-upgrade"

    releases.space.patch(secret, {"metadata": {"labels": {"createdAt": str(int(time.time()) - 901)}}})
    releases.deployed("web", 3)
    assert releases.history("web") == {1: "superseded", 2: "failed", 3: "deployed"}


def test_the_armada_cli_replaces_the_whole_object(releases):
    """It sends empty maps and nulls, and no finalizer."""
    space, location = releases.space, releases.serve("web", chart())

    def apply(**changes):
        wait = {"native": {}, "resources": None, "labels": {"release_group": "web"}}
        data = {"namespace": "default", "source": {"location": location, "type": "tar"}, "test": {}, "wait": wait}
        obj = armada_chart("web", **data, **changes)
        obj["metadata"] |= {
            "namespace": space.name,
            "resourceVersion": releases.get("web")["metadata"]["resourceVersion"],
        }
        return space.client.replace(space.locate(obj)[0], obj)

    releases.create("web", wait=NO_WAIT)
    releases.deployed("web", 1)
    eventually(apply)
    releases.failed("web", "WaitFailed", 'cannot list resource "jobs" in API group "batch" in the namespace "default"')
    stripped = eventually(apply)
    assert (stripped["metadata"]["generation"], stripped["metadata"].get("finalizers")) == (2, None)
    eventually(lambda: releases.get("web")["metadata"].get("finalizers") == [FINALIZER])

    # Invalid data and a data.namespace of its own change nothing about the uninstall.
    eventually(lambda: apply(values=["not", "a", "map"]))
    assert releases.failed("web", "InitFailed", "data.values")["metadata"]["finalizers"] == [FINALIZER]
    releases.delete("web")
    assert releases.history("web") == {}


def test_values_from_dependencies_and_suspension(releases):
    space = releases.space
    references = [
        {"kind": "ConfigMap", "name": "common"},
        {"kind": "Secret", "name": "private", "key": "prod"},
        {"kind": "Secret", "name": "absent", "optional": True},
    ]
    space.create(named("ConfigMap", "common", data={"values.yaml": "{db: {host: a, password: none}, size: 1}"}))
    releases.create("web", values_from=references, values={"size": 2}, depends_on=[{"name": "db"}])
    releases.failed("web", "InitFailed", "data.values_from[1]: Secret private does not exist")
    private = space.create(named("Secret", "private", stringData={"prod": "db: {password: first}"}))
    releases.waiting("web", f"{space.name}/db (not found)")
    releases.create("db", depends_on=[{"name": "web"}])
    releases.failed("db", "DependencyCycle")
    assert releases.history("web") == {}
    releases.change("db", depends_on=None)
    releases.deployed("web", 1)
    assert releases.values("web") == {"greeting": "hello", "db": {"host": "a", "password": "first"}, "size": 2}

    space.patch(private, {"stringData": {"prod": "db: {password: second}"}})
    releases.deployed("web", 2)
    assert releases.values("web")["db"]["password"] == "second"

    releases.change("web", suspend=True, values={"size": 3})
    releases.settled("web", "Unknown", "Suspended")
    releases.delete("web")
    assert releases.history("web") == {1: "superseded", 2: "deployed"}


def test_pre_upgrade_deletes_and_cleanup(releases):
    space = releases.space
    bystander = space.create(named("Pod", "bystander", spec={"containers": [{"name": "a", "image": "a"}]}))
    deletes = [{"labels": {"release_group": "job"}}, {"type": "pod", "labels": {"release_group": "job"}}]
    releases.create("job", chart(job=JOB), upgrade={"pre": {"delete": deletes}})
    releases.create("clean", upgrade={"pre": {"cleanup": True}, "rollback_on_failure": True})
    for name in ("job", "clean"):
        releases.deployed(name, 1)
    before = [
        space.get(each)["metadata"]["uid"] for each in (named("Job", "job", "batch/v1"), named("ConfigMap", "clean"))
    ]

    def uids():
        return [
            space.get(each)["metadata"]["uid"]
            for each in (named("Job", "job", "batch/v1"), named("ConfigMap", "clean"))
        ]

    for name in ("job", "clean"):
        releases.change(name, chart(job=JOB, broken="{{ nosuchfunction }}"))
    for name in ("job", "clean"):
        releases.failed(name, "InstallUpgradeFailed", "nosuchfunction")
    assert uids() == before

    retired = "{apiVersion: policy/v1beta1, kind: PodSecurityPolicy, metadata: {name: old}}"
    releases.change("clean", chart(retired=retired))
    releases.failed("clean", "InstallUpgradeFailed", "no matches for kind")
    assert uids() == before

    for name in ("job", "clean"):
        releases.change(name, chart(job=JOB), values={"greeting": "new"})
    releases.deployed("job", 2)
    releases.deployed("clean", 1)
    assert not set(uids()) & set(before)
    assert releases.greeting("clean") == "new"
    assert space.find(bystander)


def test_deletion_without_the_account(releases):
    releases.create("never", service_account_name="nobody")
    releases.create("web")
    releases.failed("never", "ServiceAccountMissing", "nobody")
    releases.delete("never")

    releases.deployed("web", 1)
    releases.space.delete(named("ServiceAccount", "kubegraft-deployer"))
    releases.failed("web", "ServiceAccountMissing")
    releases.delete("web", wait=False)
    releases.failed("web", "ServiceAccountMissing", "cannot uninstall the release")
    releases.space.create(named("ServiceAccount", "kubegraft-deployer"))
    eventually(lambda: not releases.space.find(armada_chart("web")))
    assert releases.history("web") == {}


def test_periodic_passes_after_a_restart(releases, site, audit, controller_with):
    """They write nothing while all is well, ride out an outage, report drift and do not repeat a rollback."""
    space = releases.space
    archive = chart(web=DEPLOYMENT, random=RANDOM)
    releases.create("web", archive)
    releases.deployed("web", 1)
    releases.create("undone", chart(service=SERVICE), values={"port": 80}, upgrade={"rollback_on_failure": True})
    releases.create("late", wait={"timeout": 1, "resources": [{"type": "deployment"}]})
    releases.deployed("undone", 1)
    releases.change("undone", values={"port": 0})
    releases.failed("undone", "RolledBack")
    since = ready(releases.deployed("web", 1))["lastTransitionTime"]
    releases.failed("late", "WaitFailed", "deployment/web (0 of 1 available)")

    mark = audit.mark()
    releases.serve("web", (503, {}, "down"))
    with controller_with(KUBEGRAFT_ARMADA_INTERVAL="1s", KUBEGRAFT_HELM_HISTORY="3"):
        eventually(lambda: "503" in releases.remark("web", "SourceUnavailable"))
        releases.serve("web", archive)
        eventually(lambda: not releases.remark("web", "SourceUnavailable"))
        assert not [write for write in audit.writes(mark, space.name) if write[2] in ("undone", "late")]

        mark, fetches = audit.mark(), len(site.requests)
        lease_renewals(space.client, 1)
        eventually(lambda: len(site.requests) >= fetches + 4)
        assert audit.writes(mark, space.name) == []

        space.patch(named("Deployment", "web", "apps/v1"), {"spec": {"replicas": 5}})
        space.delete(named("ConfigMap", "web"))
        expected = "changed since revision 1: configmap/web (missing), deployment/web (spec.replicas)"
        eventually(lambda: releases.remark("web", "Drifted") == expected)
        assert ready(releases.deployed("web", 1))["lastTransitionTime"] == since
        assert list(releases.history("undone")) == [1, 2, 3]

        releases.serve("web", chart({"values.yaml": "greeting: newer"}, web=DEPLOYMENT))
        releases.change("undone", values={"port": 81})
        assert not condition_of(releases.deployed("web", 2), "Drifted")
        releases.deployed("undone", 4)
        assert list(releases.history("undone")) == [2, 3, 4]
