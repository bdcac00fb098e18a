"""The roll-up of a set, exclusion among its members, and their deletion."""

from crds.feature import FEATURE_SET
from kube.errors import KubeError
from kube.objects import Key, annotations_of
from tests.support.features import DETECTED, MANAGED, OFF
from tests.support.waiting import eventually

NOTHING = {"enabled": False, "note": "No feature enabled yet for this feature set."}
FINALIZER = "ui-server.kubeops.dev/cleanup"


def members(c, **statuses):
    return {"features": [{"name": c.name(name), **fields} for name, fields in statuses.items()]}


def test_a_set_sums_up_its_live_members(catalogue):
    c = catalogue
    group, other = c.feature_set(), c.feature_set("other")
    c.expect(group, NOTHING, "NotEnabled")

    z, b = (c.feature(name, c.check(name, "apps/v1", "Deployment")) for name in "zb")
    c.feature("a", c.check("a"))
    c.expect(group, NOTHING | members(c, a=OFF, b=OFF, z=OFF))

    c.thing("a")
    c.expect(group, {"enabled": True, "ready": True} | members(c, a=DETECTED, b=OFF, z=OFF), "Ready")

    c.workload("z")
    c.workload("b")
    waiting = DETECTED | {"ready": False}
    summary = {"enabled": True, "ready": False, "note": f"Feature '{c.name('b')}' is enabled but not ready."}
    c.expect(group, summary | members(c, a=DETECTED, b=waiting, z=waiting), "FeatureNotReady", c.name("z"))

    c.space.patch(b, {"spec": {"featureSet": c.name("other")}})
    c.space.delete(z)
    c.expect(group, {"enabled": True, "ready": True} | members(c, a=DETECTED))
    c.expect(other, summary | members(c, b=waiting))


def test_dependents_are_listed_only_while_they_depend(catalogue, flux):
    c = catalogue
    base = c.feature_set("base")
    certificate = c.thing("tls")
    c.feature("tls", c.check("tls"), within="base")
    c.release("sibling", within="base")
    c.feature("sibling", requires=["tls"], within="base")
    c.feature("unmanaged", c.check("tls"), requires=["tls"], within="apm")
    releases = {name: c.release(name, within="apm") for name in "dcba"}
    features = {name: c.feature(name, requires=["tls", "tls"], within="apm") for name in "dcba"}

    def expect(**sets):
        entries = [{"name": c.name(name), "features": list(map(c.name, names))} for name, names in sets.items()]
        wanted = {"featureSets": entries} if entries else None
        eventually(lambda: c.space.get(base)["status"].get("dependents") == wanted)

    expect(apm="abcd")
    c.space.delete(releases["a"])
    expect(apm="bcd")
    c.space.patch(features["b"], {"spec": {"requirements": None}})
    expect(apm="cd")
    c.space.delete(features["c"])
    assert c.name("c") not in str(c.space.get(base)["status"])
    c.release("d", name="moved", within="moved")
    c.space.patch(features["d"], {"spec": {"featureSet": c.name("moved")}})
    expect(moved="d")
    c.space.delete(certificate)
    expect()


def test_required_features_are_reported_and_change_no_boolean(catalogue):
    c = catalogue
    group = c.feature_set(required=["db"])
    c.thing("a")
    c.feature("a", c.check("a"))
    c.condition(group, "RequirementsMet", "RequiredFeatureMissing")
    c.feature("db", c.check("db", "apps/v1", "Deployment"), within="other")
    c.condition(group, "RequirementsMet", "RequiredFeatureNotEnabled")
    c.workload("db")
    assert c.name("db") in c.condition(group, "RequirementsMet", "RequiredFeatureNotReady")["message"]
    c.expect(group, {"enabled": True, "ready": True} | members(c, a=DETECTED))
    c.run_pods("db")
    assert c.condition(group, "RequirementsMet", "RequirementsMet")["status"] == "True"


def test_the_required_column_shows_recommended(catalogue):
    c = catalogue
    c.space.patch(c.feature_set(), {"spec": {"recommended": True}})
    path = FEATURE_SET.resource.path(*Key("", c.name("set")))
    table = c.client.request("GET", path, accept="application/json;as=Table;g=meta.k8s.io;v=v1")
    cells = dict(zip((column["name"] for column in table["columnDefinitions"]), table["rows"][0]["cells"], strict=True))
    assert cells["Required"] is True


def test_exclusion_gives_back_what_the_user_had(catalogue):
    c, rival = catalogue, {"featureExclusionGroup": "ingress"}
    features = {
        "winner": c.feature("winner", c.check("winner"), **rival),
        "unset": c.feature("unset", c.check("unset"), **rival),
        "false": c.feature("false", disabled=False, **rival),
        "true": c.feature("true", disabled=True, **rival),
        "stranger": c.feature("stranger", within="other", **rival),
    }

    def expect(**wanted):
        def stored():
            specs = {name: c.space.get(feature)["spec"] for name, feature in features.items()}
            return {name: spec["disabled"] for name, spec in specs.items() if "disabled" in spec}

        eventually(lambda: stored() == wanted)

    c.thing("winner")
    expect(unset=True, false=True, true=True)

    second = c.thing("unset")
    expect(false=True, true=True)
    for name in ("winner", "unset"):
        c.expect(features[name], DETECTED)

    c.space.delete(second)
    expect(unset=True, false=True, true=True)
    c.space.delete(features.pop("winner"))
    expect(false=False, true=True)
    assert not any(annotations_of(c.space.get(feature)) for feature in features.values())
    assert c.space.get(features["true"])["metadata"]["generation"] == 1


def test_deletion_needs_no_set_and_uninstalls_nothing(catalogue, flux):
    c = catalogue
    release, thing, feature = c.release("app"), c.thing("app"), c.feature("app", c.check("app"))
    c.expect(feature, MANAGED)
    assert c.space.get(feature)["metadata"]["finalizers"] == [FINALIZER]
    c.space.delete(feature)
    assert (c.space.get(release), c.space.get(thing)) == (release, thing)


def test_refused_finalizer_writes_are_retried(catalogue):
    c, admission = catalogue, "admissionregistration.k8s.io/v1"
    c.feature_set()
    leaving = c.feature("leaving")
    c.expect(leaving, OFF)
    rule = {"apiGroups": ["ui.k8s.appscode.com"], "apiVersions": ["*"], "operations": ["UPDATE"]}
    refusal = {
        "matchConstraints": {"resourceRules": [rule | {"resources": ["features"]}]},
        "validations": [{"expression": "false", "message": "frozen"}],
    }
    metadata, enforce = {"name": c.space.name}, {"policyName": c.space.name, "validationActions": ["Deny"]}
    c.own({"apiVersion": admission, "kind": "ValidatingAdmissionPolicy", "metadata": metadata, "spec": refusal})
    binding = c.own(
        {"apiVersion": admission, "kind": "ValidatingAdmissionPolicyBinding", "metadata": metadata, "spec": enforce}
    )

    def refused():
        try:
            c.client.dry_run().patch(*c.space.locate(leaving), {"spec": {"title": "new"}})
        except KubeError as error:
            return "frozen" in str(error)

    eventually(refused)
    arriving = c.feature("arriving")
    c.space.delete(leaving, wait=False)
    for feature in (arriving, leaving):
        assert "frozen" in c.condition(feature, "Ready", "ApiError")["message"]

    c.space.delete(binding)
    eventually(lambda: c.space.find(leaving) is None)
    c.expect(arriving, OFF)
    assert c.space.get(arriving)["metadata"]["finalizers"] == [FINALIZER]
