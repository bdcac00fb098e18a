"""An ArmadaChart as a Feature's release."""

from contextlib import closing

import pytest

from crds.armada import CHART
from kube.objects import Key
from kube.resources import CRDS
from kubegraft.sandbox.sandbox import bare_cluster, installed
from tests.support.armada import Releases, armada_chart, named
from tests.support.cli import ask, invoke
from tests.support.features import MANAGED, OFF, Catalogue, crd, unready
from tests.support.space import Space
from tests.support.waiting import eventually

NOT_READY = unready("Respective ArmadaChart is not ready")
RBAC = "rbac.authorization.k8s.io/v1"


def test_a_feature_follows_its_armada_chart_in_any_namespace(catalogue, cluster, site):
    c, releases = catalogue, Releases(Space(cluster), site)
    feature, chart = c.feature("app"), releases.create("web")
    c.expect(feature, OFF)
    (hint,) = ask(cluster, "explain", f"feature/{c.name('app')}")["details"]
    assert f"HelmRelease or ArmadaChart with the labels app.kubernetes.io/component={c.name('app')}," in hint

    releases.space.patch(chart, {"metadata": {"labels": c.release_labels("app")}})
    name = f"ArmadaChart {releases.space.name}/web"
    c.expect(feature, NOT_READY, "ReleaseNotReady", f"{name} is not Ready (ServiceAccountMissing)")
    drawn = invoke("explain", f"feature/{c.name('app')}", "--kubeconfig", cluster.env["KUBECONFIG"]).stdout
    assert f"{name} is NotReady. ServiceAccountMissing: ServiceAccount" in " ".join(drawn.split())

    releases.account()
    c.expect(feature, MANAGED, "Ready", f"{name} is ready")
    assert ask(cluster, "explain", f"feature/{c.name('app')}")["details"] == []
    releases.space.patch(chart, {"metadata": {"labels": c.release_labels("app", within="another")}})
    c.expect(feature, OFF)
    releases.delete("web")


def test_with_a_release_of_each_kind_both_must_be_ready(catalogue, flux, site):
    c, releases = catalogue, Releases(catalogue.space, site)
    feature, helm_release = c.feature("app"), c.release("app", "False")
    c.space.patch(releases.create("web"), {"metadata": {"labels": c.release_labels("app")}})
    c.expect(feature, unready("Respective HelmRelease is not ready"))
    c.report(helm_release, "True")
    c.expect(feature, NOT_READY)
    releases.account()
    c.expect(feature, MANAGED)
    releases.delete("web")


@pytest.fixture(scope="module")
def own_cluster(binaries):
    """With the armada kind off. A test brings another operator's CRD, and writes that operator's status."""
    values = {"kinds": {name: {"enabled": False} for name in ("armada", "installer", "oapserver")}}
    with bare_cluster(binaries) as cluster, installed(cluster, values) as installation:
        yield cluster, installation


@pytest.fixture
def c(own_cluster):
    with closing(Catalogue(Space(own_cluster[0]))) as catalogue:
        yield catalogue


def reported(c, observed):
    if not c.space.find(armada_chart("web")):
        c.space.create(armada_chart("web") | {"metadata": {"name": "web", "labels": c.release_labels("app")}})
    ready = {"type": "Ready", "status": "True", "reason": "ReconciliationSucceeded"}
    status = {"observedGeneration": observed, "conditions": [ready]}
    c.space.patch(armada_chart("web"), {"status": status}, subresource="status")


@pytest.mark.slow
def test_the_crd_may_come_and_go_and_the_condition_needs_no_generation(c):
    assert c.client.find(CRDS, Key("", str(CHART.resource))) is None
    feature = c.feature("app")
    c.expect(feature, OFF)
    theirs = c.serve(crd(CHART.resource.group, "ArmadaChart"))
    reported(c, observed=1)
    c.expect(feature, MANAGED)
    c.space.patch(armada_chart("web"), {"data": {"chart_name": "changed"}})
    c.expect(feature, NOT_READY, message="was Ready only before its latest change")
    reported(c, observed=2)
    c.expect(feature, MANAGED)
    c.space.delete(theirs)
    c.expect(feature, OFF)


def test_charts_that_cannot_be_read_are_not_taken_for_absent(c, own_cluster):
    cluster, installation = own_cluster
    c.serve(crd(CHART.resource.group, "ArmadaChart"))
    feature = c.feature("app")
    reported(c, observed=1)
    c.expect(feature, MANAGED)

    role = named("ClusterRole", "kubegraft-controller", RBAC)
    rules = c.space.get(role)["rules"]
    installation.controller.process.stop()
    c.space.patch(role, {"rules": [rule for rule in rules if "armadacharts" not in rule["resources"]]})
    installation.controller.start()
    status = c.space.settled(feature, "Unknown", "Forbidden")["status"]
    assert MANAGED.items() <= status.items()
    assert "may not list and watch armadacharts" in status["note"]
    c.space.patch(role, {"rules": rules})
    c.expect(feature, MANAGED, "Ready")

    reported(c, observed=0)
    c.expect(feature, NOT_READY)
    account = c.space.create(named("ServiceAccount", "reader"))
    rule = {"apiGroups": ["ui.k8s.appscode.com"], "resources": ["features"], "verbs": ["get", "list"]}
    c.own(named("ClusterRole", "reader", RBAC, rules=[rule]))
    subject = {"kind": "ServiceAccount", **Key.of(account)._asdict()}
    c.own(
        named(
            "ClusterRoleBinding",
            "reader",
            RBAC,
            roleRef={"kind": "ClusterRole", "name": "reader"},
            subjects=[subject],
        )
    )
    flags = "--kubeconfig", cluster.plane.kubeconfig_for(Key.of(account))
    eventually(lambda: "were not looked at" in invoke("explain", f"feature/{c.name('app')}", *flags).stdout)
