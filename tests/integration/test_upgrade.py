"""What an earlier release has stored opens whole in the working tree, and nothing restarts."""

from contextlib import closing
from dataclasses import replace

import pytest

from crds.armada import CHART
from crds.feature import FEATURE, FEATURE_SET
from crds.installer import INSTALLER
from crds.lightrun import AGENT
from crds.skywalking.server import OAP_SERVER
from kube.objects import Key
from kube.resources import CONFIG_MAPS, DEPLOYMENTS, MUTATING_WEBHOOKS, REPLICA_SETS, SECRETS, SERVICES
from kubegraft.sandbox.installation import CERTIFICATE_SECRET, RELEASE, render
from kubegraft.sandbox.kubelet import SimulatedKubelet
from kubegraft.sandbox.sandbox import bare_cluster, installed
from tests.support import armada, fleet, installer, lightrun, oapserver
from tests.support.audit import Audit, lease_renewals
from tests.support.features import DETECTED, Catalogue
from tests.support.releases import ROOT, importing_from
from tests.support.reviews import metric
from tests.support.space import Space
from tests.support.values import merged
from tests.support.waiting import eventually
from webhook.injection.target import WORKLOADS, template_of

pytestmark = pytest.mark.slow

RESOURCES = [each.resource for each in (AGENT, CHART, INSTALLER, OAP_SERVER, FEATURE, FEATURE_SET)]
JAVA = [lightrun.workload(name=kind.lower(), kind=kind, labels={"runtime": "java"}) for kind in lightrun.KINDS]
LEGACY = lightrun.workload(lightrun.container(envFrom=[{"configMapRef": {"name": "jvm"}}]), name="legacy")
SERVER = oapserver.server(config=oapserver.variables(A={"secretKeyRef": {"name": "login", "key": "password"}}))


@pytest.fixture
def old_cluster(binaries, release, tmp_path):
    """A cluster of its own, with the release's chart and processes."""
    audit = Audit(tmp_path)
    with bare_cluster(binaries, api_flags=audit.flags) as cluster:
        as_released = replace(cluster, env=importing_from(release, cluster.env))
        with installed(as_released, chart=release / "charts/kubegraft") as installation:
            yield cluster, installation, audit
            logs = "".join(each.process.log.read_text() for each in (installation.webhook, installation.controller))
    print(logs[-20_000:])
    assert "Traceback" not in logs


def create_agents(space):
    """Every kind of workload, both ways of passing credentials, a fallback variable and a rotated key."""
    lightrun.opt_in(space)
    by_label = lightrun.agent("by-label", **lightrun.BY_LABEL, agentConfig={"a": "1"}, agentTags=["shop"])
    by_name = lightrun.agent("by-name", workloadName=None, workloadType=None, deploymentName="legacy")
    space.create(lightrun.SECRET, by_label, by_name, *JAVA, LEGACY)
    space.settled(by_label)
    space.settled(by_name)
    space.patch(lightrun.SECRET, {"stringData": {"lightrun_key": "key-two"}})
    for obj in (*JAVA, LEGACY):
        eventually(
            lambda obj=obj: template_of(space.get(obj))["metadata"]["annotations"]["lightrun.com/secret-rotation"]
        )


def create_charts(space, site):
    """One that has been upgraded, and one whose wait has timed out."""
    releases = armada.Releases(space, site)
    releases.account()
    releases.create("web")
    releases.create("slow", armada.chart(job=armada.JOB), wait={"resources": [{"type": "job"}], "timeout": 1})
    releases.deployed("web", 1)
    releases.change("web", values={"greeting": "welcome"})
    releases.deployed("web", 2)
    releases.failed("slow", "WaitFailed")


def create_installer(space, site):
    script = f'ran = download("{site.put("/ran", "yes")}"); m = {{"apiVersion": "v1", "kind": "ConfigMap",'
    script += f' "metadata": {{"name": "made"}}}}; ok = kubectl apply -n {space.name} m;'
    obj = space.create(installer.installer(url=site.put("/script", script)))
    assert installer.reached(space, obj, "Applied")["health"]["status"] == "Healthy"


def create_server(space):
    space.create(oapserver.secret("login", password="one"), SERVER)
    oapserver.run_pods(space, SERVER)


def create_features(catalogue):
    catalogue.thing("prices")
    feature_set = catalogue.feature_set()
    catalogue.expect(catalogue.feature("prices", catalogue.check("prices")), DETECTED)
    catalogue.space.settled(feature_set)


def without_rollout(status):
    """An agent's status gains these, and nothing else changes."""
    conditions = [each for each in status["conditions"] if each["type"] != "RolledOut"]
    return merged(status, dict.fromkeys(["updated", "waiting", "withdrawn", "rollout"]) | {"conditions": conditions})


def snapshot(space):
    """All that must stay as it is, by kind and name."""
    client, stored = space.client, {}
    for resource in (*RESOURCES, *WORKLOADS.values(), REPLICA_SETS, SERVICES, CONFIG_MAPS, SECRETS):
        for obj in space.items(resource):
            metadata = obj["metadata"]
            kept = {field: metadata.get(field) for field in ("uid", "generation", "labels", "finalizers")}
            status = obj.get("status") if resource in RESOURCES else None
            if resource == AGENT.resource:
                status = without_rollout(status)
            if resource == INSTALLER.resource:  # it gains Ready, by a write that moves its generation
                status, kept["generation"] = merged(status, dict.fromkeys(["conditions", "observedGeneration"])), None
            spec = obj.get("spec")
            if resource == SERVICES:  # a server's gains ports
                spec = spec | {"ports": [each for each in spec["ports"] if each["name"] not in ("promql", "logql")]}
            stored[resource.kind, metadata["name"]] = kept, spec, obj.get("data"), status
    stored["certificate"] = client.get(SECRETS, CERTIFICATE_SECRET)["data"]
    entries = client.get(MUTATING_WEBHOOKS, Key("", RELEASE))["webhooks"]
    stored["caBundle"] = {each["clientConfig"].get("caBundle") for each in entries}
    return stored


def every_resource_has_had_a_pass(space, controller):
    for resource in RESOURCES:
        passes = metric(controller, f'kubegraft_reconcile_duration_seconds_count{{kind="{resource.kind}"}}')
        assert passes >= len(space.items(resource)), resource.kind
    return True


def test_an_upgrade_changes_nothing_and_everything_can_still_be_deleted(old_cluster, site):
    cluster, installation, audit = old_cluster
    space = Space(cluster)
    with closing(Catalogue(space)) as catalogue:
        create_agents(space)
        create_charts(space, site)
        create_installer(space, site)
        create_server(space)
        create_features(catalogue)
        lease_renewals(space.client)
        before, mark = snapshot(space), audit.mark()
        site.requests.clear()

        env = importing_from(ROOT, cluster.env)
        installation.upgrade(render(cluster.binaries / "helm", {}, env), env)
        eventually(lambda: every_resource_has_had_a_pass(space, installation.controller))
        eventually(lambda: {"/web.tgz", "/slow.tgz"} <= {path for _, path, _, _ in site.requests})
        lease_renewals(space.client)
        written = {resource for _, resource, _ in audit.writes(mark, space.name)}
        assert written <= {"lightrunjavaagents", "installers", "services", "events"}
        space.settled(installer.installer())
        for obj in (*JAVA, LEGACY):
            space.patch(obj, {})  # has the new webhook review it
        assert snapshot(space) == before
        assert {path for _, path, _, _ in site.requests} == {"/web.tgz", "/slow.tgz"}, "the script ran again"

    for resource in RESOURCES:
        for obj in space.items(resource):
            space.delete(obj)
    for obj in (*JAVA, LEGACY):
        assert template_of(space.get(obj)) == lightrun.as_stored(space, obj)
    assert space.items(SECRETS, labels="owner=helm") == []
    eventually(lambda: space.find(oapserver.child(DEPLOYMENTS)) is None)
    left = {"kube-root-ca.crt", "made", "prices"}
    eventually(lambda: {each["metadata"]["name"] for each in space.items(CONFIG_MAPS)} == left)


def test_running_pods_stay_and_a_bad_revision_goes_back_to_them_even_under_the_old_crd(old_cluster):
    cluster, installation, _ = old_cluster
    space = Space(cluster)
    lightrun.opt_in(space)
    with SimulatedKubelet(space.client, space.name, fleet.by_image):
        space.create(lightrun.SECRET, lightrun.agent(agentConfig={"v": "1"}))
        (app,) = fleet.start(space, fleet.service())
        space.settled(lightrun.agent())
        template, running = template_of(space.get(app)), fleet.pods(space).keys()

        env = importing_from(ROOT, cluster.env)
        installation.upgrade(render(cluster.binaries / "helm", {"crds": {"install": False}}, env), env)
        fleet.progress(space, "Complete")
        fleet.set_image(space, fleet.image("crash"), agentConfig={"v": "2"})
        space.settled(lightrun.agent(), "False", "CrdOutdated")
        lease_renewals(space.client)
        assert (template_of(fleet.complete(space, app)), lightrun.revisions(space)) == (template, 3)
        assert fleet.pods(space).keys() == running
        assert lightrun.settings_of(space, space.get(app))["agent.config"] == "v=1\n"
