"""What the controller reads, what it may not, and what it costs the API server."""

from dataclasses import replace
from functools import partial

from controller.feature.apis import API_SERVICES
from controller.feature.query import Query
from controller.feature.readiness import CachedObject
from controller.feature.watches import Watches
from controller.runtime.runtime import Runtime
from controller.runtime.term import Term
from crds.feature import FEATURE
from kube.objects import Key
from kube.resources import CRDS, SECRETS
from kubegraft.sandbox.installation import NAMESPACE, render
from tests.support.audit import lease_renewals
from tests.support.features import DETECTED, FLUX, MANAGED, OFF, RBAC, Catalogue, crd, open_watches, plain
from tests.support.space import Space
from tests.support.waiting import eventually


def test_secrets_are_checked_without_their_contents(catalogue, monkeypatch):
    c, received, keep = catalogue, [], CachedObject.of
    c.thing("key", kind="Secret", stringData={"password": "hunter2"})
    c.expect(c.feature("app", c.check("key", kind="Secret")), DETECTED)

    monkeypatch.setattr(CachedObject, "of", lambda obj: received.append(obj) or keep(obj))
    runtime, woken = Runtime(c.client, Term(), (), NAMESPACE), []
    watches, query = Watches(runtime, woken.append), Query(SECRETS, f"app={c.name('key')}")
    try:
        watches.follow(Key("", "reader"), [query])
        eventually(lambda: woken)
        c.thing("key", kind="Secret", name="later", stringData={"password": "hunter2"})
        eventually(lambda: len(watches.read(query)) == 2)
        assert watches.read(replace(query, watchable=False)) == watches.read(query)
    finally:
        runtime.stop()
    assert {field for obj in received for field in obj} == {"apiVersion", "kind", "metadata"}


def test_a_missing_permission_is_named_and_noticed_once_granted(catalogue):
    c, group = catalogue, "closed.example.com"
    c.serve(crd(group, "Vault"))
    c.thing("here")
    feature = c.feature("app", c.check("here"))
    c.expect(feature, DETECTED)
    c.space.patch(feature, {"spec": {"readinessChecks": {"workloads": [c.check("v", f"{group}/v1", "Vault")]}}})
    note = (
        "the controller may not list and watch vaults.closed.example.com; add "
        '{apiGroups: ["closed.example.com"], resources: [vaults], verbs: [list, watch]} '
        "to the chart value kinds.feature.extraRules"
    )
    assert c.expect(feature, DETECTED | {"note": note}, "Forbidden")["status"] == "Unknown"

    c.grant(group, "vaults")
    c.expect(feature, OFF)


def test_a_failing_api_flips_nothing(catalogue, flux):
    c, group = catalogue, "down.example.com"
    c.thing("here")
    c.release("app")
    the_set, app = c.feature_set(), c.feature("app", requires=["base"])
    either = {"optional": "either"}
    base = c.feature("base", c.check("here", **either), c.check("here", f"{group}/v1", "Thing", **either))
    c.expect(app, MANAGED)
    c.space.settled(the_set)

    # No such Service exists, so the API server answers 503 without calling anything.
    spec = {"group": group, "version": "v1", "groupPriorityMinimum": 1, "versionPriority": 1}
    spec["service"] = {"namespace": c.space.name, "name": "absent"}
    broken = c.own(
        {
            "apiVersion": API_SERVICES.api_version,
            "kind": "APIService",
            "metadata": {"name": f"v1.{group}"},
            "spec": spec,
        }
    )
    status = plain(c.space.settled(base, "Unknown", "ApiError"))
    assert f"{group}/v1" in status.pop("note")
    assert status == DETECTED
    assert plain(c.space.get(app)) == MANAGED
    assert c.space.get(the_set)["status"]["ready"] is True

    c.space.delete(broken)
    c.expect(base, DETECTED, "Ready")


def test_a_settled_catalogue_causes_no_writes_even_across_a_restart(catalogue, flux, operator, stopped, audit):
    c = catalogue
    c.thing("here")
    c.release("app")
    the_set = c.feature_set()
    c.feature("base", c.check("here"), featureExclusionGroup="g")
    loser, app = c.feature("loser", featureExclusionGroup="g"), c.feature("app", requires=["base"])
    eventually(lambda: c.space.get(loser)["spec"]["disabled"])
    c.expect(loser, OFF)
    c.expect(app, MANAGED)
    entries = [
        {"name": c.name(name), **fields} for name, fields in (("app", MANAGED), ("base", DETECTED), ("loser", OFF))
    ]
    c.expect(the_set, {"enabled": True, "ready": True, "features": entries})

    with stopped(operator.controller):
        mark = audit.mark()
    eventually(lambda: open_watches(operator.controller.get("/metrics")[1]))
    lease_renewals(c.client, 1)
    assert [write for write in audit.writes(mark) if write[1].startswith("feature")] == []
    assert audit.writes(mark, "default") == []


def test_it_settles_under_a_crd_that_drops_conditions(catalogue, audit):
    c, key = catalogue, Key("", str(FEATURE.resource))
    versions, older = (c.client.get(CRDS, key)["spec"]["versions"] for _ in range(2))
    for field in ("conditions", "observedGeneration"):
        del older[0]["schema"]["openAPIV3Schema"]["properties"]["status"]["properties"][field]
    c.thing("here")
    feature = c.feature("app", c.check("here"))
    c.expect(feature, DETECTED)
    c.client.patch(CRDS, key, {"spec": {"versions": older}})
    try:
        eventually(lambda: c.space.get(feature)["status"] == DETECTED)
        c.space.patch(feature, {"spec": {"readinessChecks": None}})
        eventually(lambda: c.space.get(feature)["status"] == OFF)
        lease_renewals(c.client, 1)
        mark = audit.mark()
        c.space.patch(feature, {"spec": {"title": "another pass"}})
        lease_renewals(c.client, 1)
        assert [write for write in audit.writes(mark) if write[1] == "features"] == []
    finally:
        c.client.patch(CRDS, key, {"spec": {"versions": versions}})
        # The next test needs the full schema, which the server takes a moment to pick up.
        probe = {"status": {"observedGeneration": 1}}
        eventually(lambda: c.space.patch(feature, probe, subresource="status")["status"]["observedGeneration"])


def test_namespaced_mode_sees_only_its_namespaces(catalogue, cluster, controller_with, audit, request):
    c, outside = catalogue, Catalogue(Space(cluster))
    values = {
        "fullnameOverride": c.space.name,
        "namespaces": [c.space.name],
        "kinds": {kind: {"enabled": kind == "feature"} for kind in ("feature", "lightrun")},
    }
    account = Key(NAMESPACE, c.name("controller"))
    for obj in render(cluster.binaries / "helm", values, cluster.env):
        if obj["metadata"]["name"].startswith(account.name) and obj["apiVersion"] in ("v1", f"{RBAC}/v1"):
            c.client.create(resource := c.space.locate(obj)[0], obj)
            # Left behind, these would be a second installation to `doctor`.
            request.addfinalizer(partial(c.client.delete, resource, Key.of(obj)))
    c.serve(crd(FLUX, "HelmRelease", "v2"))
    c.release("released")
    c.thing("inside")
    outside.thing("outside")
    with controller_with(
        KUBEGRAFT_KUBECONFIG=str(cluster.plane.kubeconfig_for(account)),
        KUBEGRAFT_NAMESPACES=c.space.name,
        KUBEGRAFT_KINDS="feature",
        KUBEGRAFT_CERT_MODE="off",
        KUBEGRAFT_LEADER_ELECT="false",
    ):
        mark = audit.mark()
        the_set = c.feature_set()
        c.expect(c.feature("released"), MANAGED)
        c.expect(c.feature("inside", c.check("inside")), DETECTED)
        c.expect(c.feature("outside", outside.check("outside")), OFF)
        c.space.settled(the_set)
        assert [entry["requestURI"] for entry in audit.requests(mark) if entry["responseStatus"]["code"] == 403] == []
        nodes = c.feature("nodes", c.check("any", kind="Node"))
        assert "ClusterRole" in c.condition(nodes, "Ready", "Forbidden")["message"]
