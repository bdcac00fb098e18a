"""A chart's crds/, and waits on the kinds that they bring."""

from kube import manifests
from kube.objects import Key
from kube.resources import CRDS
from tests.support.armada import ANY_FIELDS, chart, crd, named
from tests.support.waiting import eventually

# Charts leave out what the cluster has no kind for, and say nothing.
OPTIONAL = """
{{ if .Capabilities.APIVersions.Has "GROUP/v1/Widgets" }}
{apiVersion: GROUP/v1, kind: Widgets, metadata: {name: optional}}
{{ end }}
"""


def test_a_first_install_waits_for_its_own_crds(controller, releases):
    """A CRD whose name is taken is not established until that is given up."""
    space, group = releases.space, f"{releases.space.name}.example.com"
    releases.cluster_admin()
    rival = manifests.load_all(crd(group, "rivals"))[0]
    rival["spec"]["names"]["shortNames"] = ["widgets"]
    space.create(rival)
    space.kubectl("wait", "--for=condition=Established", f"crd/rivals.{group}")
    releases.create("web", chart({"crds/a.yaml": crd(group, "widgets")}, optional=OPTIONAL.replace("GROUP", group)))
    eventually(lambda: space.client.find(CRDS, Key("", f"widgets.{group}")))
    space.kubectl("wait", "--for=condition=NamesAccepted=false", f"crd/widgets.{group}")
    releases.waiting("web", "installing")
    assert releases.history("web") == {}

    space.delete(rival)
    releases.deployed("web", 1)
    assert space.find(named("Widgets", "optional", f"{group}/v1"))
    assert "InstallUpgradeFailed" not in space.events(releases.get("web"))


def test_crds_can_be_skipped(controller, releases):
    group = f"{releases.space.name}.example.com"
    definition = crd(group, "widgets")
    releases.create("web", chart({"crds/a.yaml": definition}))
    releases.failed("web", "InstallUpgradeFailed", "set data.skip_crds")
    releases.change("web", skip_crds=True)
    releases.deployed("web", 1)
    assert not releases.space.find(manifests.load_all(definition)[0])


def test_any_kind_is_waited_for_by_its_condition(releases):
    space, group = releases.space, f"{releases.space.name}.example.com"
    releases.cluster_admin()
    entries = [{"type": f"Widgets.{group}", "labels": {"a": "b"}}, {"type": f"widgets.{group}", "condition": "Synced"}]
    widget = named("Widgets", "a", f"{group}/v1")
    widget["metadata"]["labels"] = {"a": "b"}
    files = {"crds/a.yaml": crd(group, "widgets", schema=ANY_FIELDS)}
    releases.create("web", chart(files, widget=manifests.dump(widget)), wait={"resources": entries})
    releases.create("unserved", wait={"resources": [{"type": f"gears.{group}"}]})
    releases.waiting("unserved", f"the API gears.{group} (not served)")

    def report(**conditions):
        space.patch(widget, {"status": {"conditions": [{"type": kind} | each for kind, each in conditions.items()]}})

    releases.waiting("web", "widgets/a (not Ready)")
    report(Ready={"status": "False", "reason": "Issuing"})
    releases.waiting("web", "widgets/a (not Ready: Issuing)")
    report(Ready={"status": "True", "observedGeneration": 1})
    releases.waiting("web", "has not seen the change")
    report(Ready={"status": "True"})
    releases.waiting("web", "widgets/a (not Synced)")
    report(Synced={"status": "True"})
    releases.deployed("web", 1)
