"""Features share a watch for each kind and an answer for each API, and are woken only for what concerns them."""

from contextlib import contextmanager
from urllib.parse import unquote

import pytest
from prometheus_client import generate_latest

from controller.feature import apis, health, reconciler, watches
from controller.feature.sets import FeatureSetReconciler
from controller.runtime.runtime import Runtime
from controller.runtime.term import Term
from kube.client import Client
from kube.objects import Key
from kube.resources import CRDS
from kubegraft.sandbox.installation import NAMESPACE
from tests.support.audit import lease_renewals
from tests.support.features import DETECTED, MANAGED, OFF, api, crd, open_watches, passes
from tests.support.waiting import eventually

ACCOUNT = Key(NAMESPACE, "kubegraft-controller")
FOR_RELEASES = {"armadacharts.armada.airshipit.org": 1}  # every Feature needs it, with or without checks


@pytest.fixture
def in_process(cluster, operator, stopped):
    """`with in_process():` runs both kinds here, under the controller's account, so that constants can be patched."""

    @contextmanager
    def running():
        client = Client.connect(str(cluster.plane.kubeconfig_for(ACCOUNT)))
        runtime = Runtime(client, Term(), (), NAMESPACE)
        reconciler.FeatureReconciler(runtime)
        FeatureSetReconciler(runtime)
        with stopped(operator.controller):
            runtime.start()
            try:
                yield
            finally:
                runtime.stop()

    return running


def own_metrics():
    return generate_latest().decode()


def discovery_rounds(count):
    """Let time go by, measured in questions to discovery."""
    goal = passes(own_metrics(), "FeatureDiscovery") + count
    eventually(lambda: passes(own_metrics(), "FeatureDiscovery") >= goal)


def test_changes_are_noticed_without_a_timer(catalogue, flux, in_process, monkeypatch):
    c = catalogue
    monkeypatch.setattr(reconciler, "RESYNC_SECONDS", (3600, 3600))
    monkeypatch.setattr(apis, "LATEST", 3600)
    with in_process():
        group, base, app = c.feature_set(), c.feature("base", c.check("base")), c.feature("app", requires=["base"])
        c.expect(base, OFF)
        c.expect(app, OFF)
        c.release("app")
        c.space.settled(app, "False", "DependencyNotEnabled")
        thing = c.thing("base")
        c.expect(app, MANAGED)
        c.space.settled(group)
        c.space.patch(thing, {"metadata": {"labels": None}})
        c.space.settled(app, "False", "DependencyNotEnabled")

        late = c.feature("late", resources=[api("late.example.com/v1", "Thing")])
        c.expect(late, OFF)
        definition = c.serve(crd("late.example.com", "Thing"))
        c.expect(late, DETECTED)
        c.space.delete(definition)
        c.expect(late, OFF)


def test_a_kind_has_one_watch_that_ends_with_its_last_feature(catalogue, operator, audit):
    c, mark, group = catalogue, audit.mark(), "granted.example.com"
    c.serve(crd(group, "Sprocket"))

    def watched():
        return open_watches(operator.controller.get("/metrics")[1])

    def requests(stage):
        entries = (entry for entry in audit.requests(mark) if entry["verb"] == "watch" and entry["stage"] == stage)
        return [entry["requestURI"] for entry in entries if entry["objectRef"]["resource"] == "sprockets"]

    before = watched()
    features = [
        c.feature(name, *(c.check(f"{name}{n}", f"{group}/v1", "Sprocket", optional="any") for n in range(100)))
        for name in "abc"
    ]
    c.thing("b57", f"{group}/v1", "Sprocket")
    for feature, status in zip(features, (OFF, DETECTED, OFF), strict=True):
        c.expect(feature, status)
    during = before | FOR_RELEASES | {f"sprockets.{group}": 1}
    assert watched() == during
    eventually(lambda: len(requests("ResponseStarted")) - len(requests("ResponseComplete")) == 1)
    assert "labelSelector" not in str(requests("ResponseStarted"))

    c.space.delete(features[0])
    c.space.patch(features[1], {"spec": {"readinessChecks": None}})
    c.expect(features[1], OFF)
    assert watched() == during

    c.space.delete(features[2])
    assert watched() == before | FOR_RELEASES
    eventually(lambda: len(requests("ResponseStarted")) == len(requests("ResponseComplete")))
    c.space.delete(features[1])
    assert watched() == before


def test_a_settled_feature_has_no_passes(catalogue, in_process, monkeypatch):
    c, seen, reconcile = catalogue, [], reconciler.FeatureReconciler.reconcile
    # Any timer would be due many times over.
    monkeypatch.setattr(reconciler, "RESYNC_SECONDS", (0.01, 0.01))
    monkeypatch.setattr(apis, "LATEST", 0.05)
    monkeypatch.setattr(
        reconciler.FeatureReconciler,
        "reconcile",
        lambda self, request: seen.append(request.key.name) or reconcile(self, request),
    )
    definition = c.serve(crd("quiet.example.com", "Thing"))
    c.thing("here")
    with in_process():
        quiet = c.feature("quiet", c.check("here"), resources=[api("quiet.example.com/v1", "Thing")])
        other = c.feature("other", c.check("other"))
        c.expect(quiet, DETECTED)
        c.expect(other, OFF)

        def is_left_alone(disturb=lambda: None):
            seen.clear()
            disturb()
            discovery_rounds(30)
            return c.name("quiet") not in seen

        eventually(is_left_alone)
        assert is_left_alone(lambda: (c.thing("other"), c.expect(other, DETECTED)))
        relabelled = {"metadata": {"labels": {"changes": "no-answer"}}}
        assert is_left_alone(lambda: c.client.patch(CRDS, Key.of(definition), relabelled))


def test_discovery_is_asked_once_for_all_features(catalogue, audit):
    c, mark = catalogue, audit.mark()
    for name in "abcdefgh":
        c.expect(c.feature(name, resources=[api("never.example.com/v1", name.upper())]), OFF)
    lease_renewals(c.client, 1)
    assert sum("/apis/never.example.com/v1" in entry["requestURI"] for entry in audit.requests(mark)) == 1


def test_past_the_cap_a_kind_is_listed_until_a_watch_comes_free(catalogue, in_process, audit, monkeypatch):
    c, mark = catalogue, audit.mark()
    monkeypatch.setattr(watches, "MAX_KINDS", 1)
    monkeypatch.setattr(reconciler, "RESYNC_SECONDS", (0.1, 0.1))
    with in_process():
        first = c.feature("first", c.check("first", kind="Secret"))
        c.expect(first, OFF)
        either = {"optional": "either"}
        second = c.feature("second", c.check("second", **either), c.check("none", "apps/v1", "DaemonSet", **either))
        c.expect(second, OFF)
        uncounted = FOR_RELEASES | {"daemonsets.apps": 1}
        assert open_watches(own_metrics()) == uncounted | {"secrets": 1}
        thing = c.thing("second")
        c.expect(second, DETECTED)
        asked = (entry for entry in audit.requests(mark) if f"app={c.name('second')}" in unquote(entry["requestURI"]))
        assert {entry["verb"] for entry in asked} == {"list"}

        c.space.delete(first)
        assert open_watches(own_metrics()) == uncounted | {"configmaps": 1}

        monkeypatch.setattr(reconciler, "RESYNC_SECONDS", (3600, 3600))
        c.space.patch(second, {"spec": {"title": "a pass, which cancels the last timer"}})
        c.expect(second, DETECTED)
        c.space.delete(thing)
        c.expect(second, OFF)


def test_past_the_cap_a_permission_is_noticed_once_granted(catalogue, in_process, monkeypatch):
    c = catalogue
    monkeypatch.setattr(watches, "MAX_KINDS", 0)
    monkeypatch.setattr(reconciler, "RESYNC_SECONDS", (0.1, 0.1))
    c.serve(crd("shut.example.com", "Vault"))
    with in_process():
        feature = c.feature("app", c.check("v", "shut.example.com/v1", "Vault"))
        c.space.settled(feature, "Unknown", "Forbidden")
        c.grant("shut.example.com", "vaults")
        c.expect(feature, OFF)


def test_a_watch_that_is_refused_for_long_is_reported_and_recovers(catalogue, in_process, monkeypatch):
    c = catalogue
    monkeypatch.setattr(health, "PATIENCE_SECONDS", 0.5)
    c.serve(crd("listed.example.com", "Vault"))
    c.thing("v", "listed.example.com/v1", "Vault")
    role = c.grant("listed.example.com", "vaults", verbs=["list"])
    with in_process():
        feature = c.feature("app", c.check("v", "listed.example.com/v1", "Vault"))
        c.space.settled(feature, "Unknown", "Forbidden")
        c.space.patch(role, {"rules": [role["rules"][0] | {"verbs": ["list", "watch"]}]})
        c.expect(feature, DETECTED, "Ready")
