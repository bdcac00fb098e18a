"""What a Feature's status says, for each thing that it may find."""

import os
import signal

import pytest

from kube.errors import Invalid
from tests.support.features import DETECTED, FLUX, MANAGED, OFF, api, crd, unready

NOT_READY = "Required workload is not ready"
RELEASE_NOT_READY = "Respective HelmRelease is not ready"
UNSERVED = api("absent.example.com/v1", "Thing")


def test_without_a_release_the_checks_decide(catalogue):
    c = catalogue
    c.thing("here")
    c.workload("starting")
    here, absent, starting = c.check("here"), c.check("absent"), c.check("starting", "apps/v1", "Deployment")
    one_of = {"optional": "one"}
    cases = {
        "no-checks": (c.feature("no-checks"), OFF),
        "absent": (c.feature("absent", here, absent), OFF),
        "unserved-workload": (c.feature("unserved-workload", UNSERVED | {"selector": {}}), OFF),
        "unserved-resource": (c.feature("unserved-resource", here, resources=[UNSERVED]), OFF),
        "other-version": (c.feature("other-version", resources=[api("apps/v2", "Deployment")]), OFF),
        "odd-path": (c.feature("odd-path", resources=[{"group": "..", "version": "?x", "kind": "Pod"}]), OFF),
        "resource-alone": (c.feature("resource-alone", resources=[api("v1", "Pod")]), DETECTED),
        "no-status": (c.feature("no-status", here), DETECTED),
        "dependency-ignored": (c.feature("dependency-ignored", here, requires=["nobody"]), DETECTED),
        "starting": (c.feature("starting", here, starting), unready(NOT_READY, managed=False)),
        "not-masked": (c.feature("not-masked", starting, absent | one_of), OFF),
        "one-is-enough": (c.feature("one-is-enough", absent | one_of, starting | one_of, here | one_of), DETECTED),
        "none-ready": (c.feature("none-ready", absent | one_of, starting | one_of), unready(NOT_READY, managed=False)),
        "every-group": (c.feature("every-group", here | one_of, absent | {"optional": "two"}), OFF),
        "long-name": (c.feature("x" * 100, here), DETECTED),
    }
    ready = {name: c.expect(feature, fields) for name, (feature, fields) in cases.items()}

    assert f"no ConfigMap has the labels app={c.name('absent')}" in ready["absent"]["message"]
    assert f"Deployment {c.space.name}/starting" in ready["starting"]["message"]
    assert [ready[name]["status"] for name in ("absent", "starting", "no-status")] == ["False", "False", "True"]
    assert c.space.events(cases["absent"][0]) in ([], ["FeatureSetMissing"])


def test_with_a_release_the_first_fault_decides(catalogue, flux):
    c = catalogue
    c.thing("here")
    c.workload("starting")
    c.feature("off")
    absent, starting = c.check("absent"), c.check("starting", "apps/v1", "Deployment")
    c.feature("on-but-unready", starting, requires=["nobody"])
    dependency = 'Dependency not satisfied. Feature "{}" {}.'.format
    # Each case has the faults of those below it as well.
    cases = [
        ("DependencyMissing", dependency(c.name("nobody"), "does not exist"), ["nobody", "off"], [absent], "False"),
        ("DependencyNotEnabled", dependency(c.name("off"), "is not enabled"), ["off", "nobody"], [absent], "False"),
        ("WorkloadMissing", "Required workload does not exist", [], [absent], "False"),
        ("ReleaseNotReady", RELEASE_NOT_READY, [], [], "False"),
        ("WorkloadNotReady", NOT_READY, [], [], "True"),
    ]
    expected = []
    for code, note, requires, more, released in cases:
        c.release(code.lower(), released)
        feature = c.feature(code.lower(), starting, *more, resources=[UNSERVED], requires=requires)
        expected.append((feature, unready(note), code))
    for name in ("unserved", "fine", "bare"):
        c.release(name)
    c.release("other-set", within="elsewhere")
    note = 'Required resource "absent.example.com/v1, Kind=Thing" is not registered.'
    expected += [
        (c.feature("unserved", resources=[UNSERVED]), unready(note), "ApiNotServed"),
        (c.feature("fine", c.check("here"), requires=["on-but-unready"]), MANAGED, "Ready"),
        (c.feature("bare"), MANAGED, "Ready"),
        (c.feature("other-set"), OFF, "NotEnabled"),
    ]
    messages = {code: c.expect(feature, fields, code)["message"] for feature, fields, code in expected}

    assert messages["ReleaseNotReady"] == f"HelmRelease {c.space.name}/releasenotready is not Ready (Tried)"


def test_every_release_must_be_ready_for_its_current_generation(catalogue, flux):
    c = catalogue
    first, feature = c.release("app", name="a"), c.feature("app")
    c.expect(feature, MANAGED)

    second = c.release("app", None, name="b")
    assert f"{c.space.name}/b has no Ready" in c.expect(feature, unready(RELEASE_NOT_READY))["message"]
    c.report(second, "True")
    c.expect(feature, MANAGED)

    c.space.patch(first, {"spec": {"interval": "1m"}})
    assert "before its latest change" in c.expect(feature, unready(RELEASE_NOT_READY))["message"]
    c.report(first, "True")
    c.expect(feature, MANAGED)


def test_flux_may_come_and_go(catalogue):
    c = catalogue
    feature = c.feature("app")
    c.expect(feature, OFF)
    flux = c.serve(crd(FLUX, "HelmRelease", "v2"))
    c.release("app")
    c.expect(feature, MANAGED)
    c.space.delete(flux)
    c.expect(feature, OFF)


def test_workloads_need_all_their_pods(catalogue):
    c, waiting = catalogue, unready(NOT_READY, managed=False)
    # The taint keeps other tests' DaemonSets off this node.
    node = {"name": c.space.name, "labels": {"for": c.space.name}}
    taints = [{"key": "reserved", "effect": "NoSchedule"}]
    c.own({"apiVersion": "v1", "kind": "Node", "metadata": node, "spec": {"taints": taints}})
    c.workload("web")
    c.workload("db", "StatefulSet")
    c.workload("agent", "DaemonSet", pod={"nodeSelector": node["labels"], "tolerations": [{"operator": "Exists"}]})
    c.workload("nowhere", "DaemonSet", pod={"nodeSelector": {"for": "nobody"}})
    c.workload("zero", replicas=0)
    kinds = {
        "web": "Deployment",
        "db": "StatefulSet",
        "agent": "DaemonSet",
        "nowhere": "DaemonSet",
        "zero": "Deployment",
    }
    features = {app: c.feature(app, c.check(app, "apps/v1", kind)) for app, kind in kinds.items()}
    features["pod"] = c.feature("pod", api("v1", "Pod") | {"selector": {"pods-of": "db"}})
    for feature in features.values():
        c.expect(feature, waiting)

    for app in ("web", "db", "agent"):
        c.run_pods(app)
        c.expect(features[app], DETECTED)
    c.expect(features["pod"], DETECTED)
    for app in ("nowhere", "zero"):
        c.expect(features[app], waiting, message="is meant to run no pods")

    c.workload("web", name="web-2")
    c.expect(features["web"], waiting, message="web-2 has 0 of 1 pods ready")


def test_a_status_from_before_the_latest_change_does_not_count(catalogue, cluster):
    c = catalogue
    deployment, feature = c.workload("web"), c.feature("web", c.check("web", "apps/v1", "Deployment"))
    c.run_pods("web")
    c.expect(feature, DETECTED)
    os.kill(cluster.plane.controller_manager.pid, signal.SIGSTOP)
    try:
        c.space.patch(deployment, {"spec": {"revisionHistoryLimit": 3}})
        c.expect(feature, unready(NOT_READY, managed=False), message="has not seen yet")
    finally:
        os.kill(cluster.plane.controller_manager.pid, signal.SIGCONT)
    c.expect(feature, DETECTED)


def test_any_kind_is_judged_by_its_ready_condition_once_it_is_served(catalogue):
    c, group = catalogue, "granted.example.com/v1"
    served, checked = (
        c.feature("api", resources=[api(group, "Gadget")]),
        c.feature("app", c.check("g", group, "Gadget")),
    )
    c.expect(served, OFF)
    c.expect(checked, OFF, message="does not serve Gadget")

    definition = c.serve(crd("granted.example.com", "Gadget", scope="Cluster"))
    c.expect(served, DETECTED)
    gadget = c.thing("g", group, "Gadget")
    c.expect(checked, DETECTED)
    c.report(gadget, "False")
    c.expect(checked, unready(NOT_READY, managed=False), message="Gadget g is not Ready (Tried)")

    c.space.delete(definition)
    c.expect(served, OFF)
    c.expect(checked, OFF, message="does not serve Gadget")


def test_cycles_and_dangling_names_are_reported_and_change_no_boolean(catalogue, flux):
    c = catalogue
    for name in "abc":
        c.release(name)
    a, b = c.feature("a", requires=["b"]), c.feature("b", requires=["c"])
    assert c.name("c") in c.condition(b, "ReferencesResolved", "DependencyMissing")["message"]
    c.condition(a, "ReferencesResolved", "FeatureSetMissing")
    c.feature_set()
    c.condition(a, "ReferencesResolved", "ReferencesResolved")

    last = c.feature("c", requires=["a"])
    cycle = c.condition(a, "ReferencesResolved", "DependencyCycle")
    assert " -> ".join(map(c.name, "abca")) in cycle["message"]
    for feature in (a, b, last):
        c.expect(feature, MANAGED)

    c.space.patch(last, {"spec": {"requirements": None}})
    assert c.condition(a, "ReferencesResolved", "ReferencesResolved")["status"] == "True"
    assert "DependencyCycle" in c.space.events(a)


def test_a_selector_that_is_not_labels_is_named_and_loses_nothing(catalogue):
    c = catalogue
    c.thing("here")
    feature = c.feature("app", c.check("here"))
    c.expect(feature, DETECTED)
    checks = {"workloads": [api("v1", "ConfigMap") | {"selector": {"app": "a,b!=c"}}]}
    c.space.patch(feature, {"spec": {"readinessChecks": checks}})
    status = c.space.settled(feature, "False", "InvalidSpec")["status"]
    assert status["note"].startswith("spec.readinessChecks.workloads[0].selector: ")
    assert status.items() >= DETECTED.items()


def test_passive_fields_are_checked_and_kept(catalogue):
    c = catalogue
    reference = {"kind": "Secret", "name": "s", "valuesKey": "a.yaml", "targetPath": r"a\.b[12].c/d"}
    values = {"any": [{"thing": 1}]}
    kept = c.feature("kept", values=values, valuesFrom=[reference])["spec"]
    assert (kept["values"], kept["valuesFrom"]) == (values, [reference])
    null = c.feature("null", valuesFrom=None)
    null["spec"]["valuesFrom"] = None
    c.client.apply(c.space.locate(null)[0], null | {"metadata": {"name": c.name("null")}})
    c.expect(null, OFF, "NotEnabled")
    for field, value in {"kind": "Pod", "name": "", "valuesKey": "a/b", "targetPath": "a[123456]"}.items():
        with pytest.raises(Invalid, match=rf"valuesFrom\[0\].{field}"):
            c.feature("bad", valuesFrom=[reference | {field: value}])


def test_a_feature_that_requires_itself_is_judged_by_its_new_status(catalogue, flux):
    c = catalogue
    feature = c.feature("app", requires=["app"])
    c.expect(feature, OFF)
    c.release("app", ready=None)  # one change, so nothing else brings a second pass
    c.space.settled(feature, "False", "ReleaseNotReady")
