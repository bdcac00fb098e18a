"""Which releases go with their resource, and that all of such a release goes."""

import pytest

from crds.armada import CHART
from kube import manifests
from kube.objects import Key, created_at, utcnow
from kube.resources import EVENTS, NAMESPACES
from tests.support.armada import FINALIZER, RBAC, SERVICE, Releases, armada_chart, chart, crd, named
from tests.support.space import Space
from tests.support.waiting import eventually

CLUSTER_ROLE = f"""
apiVersion: {RBAC}/v1
kind: ClusterRole
metadata:
  name: {{{{ .Release.Namespace }}}}-{{{{ .Release.Name }}}}
  annotations: {{{{ .Values.annotations | default dict | toJson }}}}
"""


def install_by_hand(releases, tmp_path, *names):
    archive = tmp_path / "web.tgz"
    archive.write_bytes(chart(service=SERVICE))
    for name in names:
        releases.helm("install", name, archive, "--set=port=80")
    return archive.read_bytes()


def test_only_what_was_installed_or_adopted_is_uninstalled(controller, releases, tmp_path):
    archive = install_by_hand(releases, tmp_path, "mistyped", "refused", "adopted", "upgraded")
    releases.create("mistyped", (404, {}, ""))
    releases.create("refused", archive, values={"port": 0})
    releases.create("adopted", archive, values={"port": 80})
    releases.create("upgraded", archive, values={"port": 81})
    releases.create("never-well", archive, values={"port": 0})
    mistyped = releases.failed("mistyped", "ArtifactFailed")
    releases.failed("refused", "InstallUpgradeFailed")
    releases.failed("never-well", "InstallUpgradeFailed")
    releases.deployed("adopted", 1)
    releases.deployed("upgraded", 2)
    releases.change("adopted", (404, {}, ""), values={"port": 82})
    releases.failed("adopted", "ArtifactFailed")

    for name in ("mistyped", "refused", "adopted", "upgraded", "never-well"):
        releases.delete(name)
        is_kept = name in ("mistyped", "refused")
        assert (releases.history(name).get(1) == "deployed") == is_kept, name
        assert bool(releases.space.find(named("ConfigMap", name))) == is_kept, name
    assert "ReleaseKept" in releases.space.events(mistyped)


def test_a_release_that_a_namesake_left_behind_is_kept(releases):
    releases.create("web")
    releases.deployed("web", 1)
    releases.change("web", suspend=True)
    releases.delete("web")
    made = created_at(releases.space.get(named("Secret", "sh.helm.release.v1.web.v1")))
    eventually(lambda: (utcnow() - made).total_seconds() > 1)  # the API server's times are whole seconds

    releases.create("web", source={"location": releases.site.url + "/mistyped.tgz"})
    releases.failed("web", "ArtifactFailed")
    releases.delete("web")
    assert releases.history("web") == {1: "deployed"}


@pytest.mark.parametrize("seen_first", [False, True])
def test_upstreams_releases_are_uninstalled_even_without_their_source(
    releases, operator, stopped, tmp_path, seen_first
):
    since = {"lastTransitionTime": "2026-01-01T00:00:00Z", "type": "Ready", "message": ""}
    statuses = {
        "installed": {"lastAttemptedChartSource": "https://charts.example.com/old.tgz"},
        "adopted": {"conditions": [since | {"status": "True", "reason": "ReconciliationSucceeded"}]},
    }
    install_by_hand(releases, tmp_path, *statuses)
    with stopped(operator.controller):
        for name, status in statuses.items():
            obj = releases.create(name, (503, {}, ""))
            releases.space.patch(obj, {"metadata": {"finalizers": [FINALIZER]}})
            releases.space.patch(obj, {"status": status | {"observedGeneration": 1}}, subresource="status")
            if not seen_first:
                releases.delete(name, wait=False)
    for name in statuses:
        if seen_first:
            releases.failed(name, "ArtifactFailed")
        releases.delete(name)
        assert releases.history(name) == {}


def test_the_rest_is_removed_when_a_kind_is_no_longer_served(controller, releases):
    space, group = releases.space, f"{releases.space.name}.example.com"
    releases.cluster_admin()
    gone, moved = (manifests.load_all(text)[0] for text in (crd(group, "gones"), crd(group, "moveds", ["v1", "v0"])))
    space.create(gone, moved)
    hook = "{helm.sh/hook: pre-delete}"
    templates = {
        "gone": f"{{apiVersion: {group}/v1, kind: Gones, metadata: {{name: a}}}}",
        "hook": f"{{apiVersion: {group}/v1, kind: Gones, metadata: {{name: b, annotations: {hook}}}}}",
        "moved": f"{{apiVersion: {group}/v0, kind: Moveds, metadata: {{name: a}}}}",
    }
    releases.create("web", chart(**templates))
    releases.settled("web")
    space.delete(gone)
    space.patch(moved, {"spec": {"versions": moved["spec"]["versions"][:1]}})
    eventually(lambda: space.kubectl("get", "--raw", f"/apis/{group}/v0", check=False).returncode)
    releases.change("web", chart())
    releases.failed("web", "InstallUpgradeFailed", "install its CRD again")

    releases.delete("web")
    assert releases.history("web") == {}
    assert not space.find(named("ConfigMap", "web"))
    assert not space.find(named("Moveds", "a", f"{group}/v1"))


def test_a_deleted_namespace_takes_its_cluster_objects_along_or_names_them(controller, cluster, site):
    releases = Releases(space := Space(cluster), site)
    for account in ("kubegraft-deployer", "dismissed"):
        releases.account(account)
        releases.cluster_admin(account)
    archive = chart(role=CLUSTER_ROLE)
    names = ["a", "b", "c", "kept", "taken", "refused"]
    for name in ("a", "b", "c", "taken"):
        releases.create(name, archive)
    releases.create("kept", archive, values={"annotations": {"helm.sh/resource-policy": "keep"}})
    releases.create("refused", archive, service_account_name="dismissed")
    roles = {name: named("ClusterRole", f"{space.name}-{name}", f"{RBAC}/v1") for name in names}
    for name in names:
        releases.deployed(name, 1)
    assert releases.get("a")["status"]["outsideObjects"] == [
        {"apiVersion": f"{RBAC}/v1", "kind": "ClusterRole", "name": f"{space.name}-a"}
    ]
    space.kubectl("delete", "clusterrolebinding", f"{space.name}-dismissed")
    space.patch(roles["taken"], {"metadata": {"annotations": {"meta.helm.sh/release-namespace": "elsewhere"}}})

    # The worst order, and a new leader too.
    controller.process.stop()
    space.client.delete(NAMESPACES, Key("", space.name))
    eventually(lambda: not any(map(releases.history, names)) and not space.find(named("ServiceAccount", "dismissed")))
    eventually(lambda: all(each["metadata"].get("deletionTimestamp") for each in space.items(CHART.resource)))
    controller.start()
    eventually(lambda: not any(space.find(armada_chart(name)) for name in names))

    assert [name for name, role in roles.items() if space.find(role)] == ["kept", "taken", "refused"]
    (event,) = space.client.items(
        EVENTS, "default", fields=f"involvedObject.name={space.name},reason=ObjectsLeftBehind"
    )
    assert f"clusterrole/{space.name}-refused" in event["message"]
    assert event["message"] in controller.process.log.read_text()


def test_a_release_with_cluster_objects_is_uninstalled_as_any_other(releases):
    releases.cluster_admin()
    releases.create("web", chart(role=CLUSTER_ROLE))
    releases.deployed("web", 1)
    releases.delete("web")
    assert not releases.space.find(named("ClusterRole", f"{releases.space.name}-web", f"{RBAC}/v1"))
