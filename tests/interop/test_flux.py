"""Flux's source, kustomize and helm controllers install kubegraft, and deploy the workloads that it injects."""

import shutil
from contextlib import closing

import orjson
import pytest

from kube import manifests
from kube.objects import Key
from kube.resources import DEPLOYMENTS, EVENTS, MUTATING_WEBHOOKS
from kubegraft.bundle import CHART
from kubegraft.sandbox.installation import NAMESPACE, RELEASE
from kubegraft.sandbox.kubelet import SimulatedKubelet
from tests.interop.peers import install_crds, peer, processes_of_the_chart
from tests.interop.shops import AGENTS, create_agent, only_pod, shop, shop_agent
from tests.support.features import MANAGED, OFF, Catalogue, unready
from tests.support.fleet import by_image
from tests.support.lightrun import revisions
from tests.support.space import Space
from tests.support.waiting import eventually

pytestmark = pytest.mark.usefixtures("logs")

INTERVALS = 5
SOURCE = {"kind": "GitRepository", "name": "git", "namespace": NAMESPACE}
# What each controller logs when it has compared the cluster with the source, and found nothing to do.
_IN_SYNC = {"HelmRelease": "release in-sync with desired state", "Kustomization": "server-side apply completed"}


class Flux:
    def __init__(self, cluster, programs, repository):
        self.cluster, self.repository, self._logs = cluster, repository, {}
        storage, files = cluster.folder / "artifacts", f"127.0.0.1:{cluster.supervisor.free_port()}"
        storage.mkdir()
        for name, program in programs.items():
            flags = [f"--{each}-addr=127.0.0.1:{cluster.supervisor.free_port()}" for each in ("metrics", "health")]
            if name == "source":
                flags += f"--storage-path={storage}", f"--storage-addr={files}", f"--storage-adv-addr={files}"
            else:
                flags.append("--requeue-dependency=1s")
            self._logs[name] = cluster.supervisor.start(f"flux-{name}", [program, *flags], cluster.env).log
        self.home = Space(cluster, name=NAMESPACE)
        spec = {"url": repository.url, "ref": {"branch": "main"}, "interval": "1s"}
        self.home.create(_object("source.toolkit.fluxcd.io/v1", "GitRepository", "git", spec))

    def comparisons(self, space, obj):
        """Each time that it was found in sync, with what was done to its objects."""
        log = self._logs["helm" if obj["kind"] == "HelmRelease" else "kustomize"].read_bytes()
        entries = (orjson.loads(line) for line in log.splitlines(keepends=True) if line.endswith(b"}\n"))
        key = Key(space.name, obj["metadata"]["name"])._asdict()
        return [
            set(each.get("output", {}).values()) - {"unchanged"}
            for each in entries
            if each.get(obj["kind"]) == key and each["msg"] == _IN_SYNC[obj["kind"]]
        ]

    def assert_no_drift(self, space, obj):
        before = len(self.comparisons(space, obj))
        eventually(lambda: len(self.comparisons(space, obj)) >= before + INTERVALS)
        assert not any(self.comparisons(space, obj)[before:])
        assert not _drift_events(space)


def _drift_events(space):
    return space.items(EVENTS, fields="reason=DriftDetected")


def _object(api_version, kind, name, spec):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec}


def helm_release(name, path, **spec):
    chart = {"spec": {"chart": path, "sourceRef": SOURCE, "reconcileStrategy": "ChartVersion"}}
    spec |= {"interval": "1s", "chart": chart, "driftDetection": {"mode": "enabled"}}
    return _object("helm.toolkit.fluxcd.io/v2", "HelmRelease", name, spec)


def kustomization(name, path):
    spec = {"interval": "1s", "sourceRef": SOURCE, "path": path, "targetNamespace": path, "prune": True, "wait": True}
    return _object("kustomize.toolkit.fluxcd.io/v1", "Kustomization", name, spec)


def commit_chart(repository, path, version, *objects):
    repository.commit(f"{path}/templates/all.yaml", *objects)
    repository.commit(f"{path}/Chart.yaml", {"apiVersion": "v2", "name": "shop", "version": version})


@pytest.fixture(scope="module")
def flux(request, repository):
    names = "source", "kustomize", "helm"
    programs = {name: peer(f"FLUX_{name.upper()}_CONTROLLER", f"Flux's {name}-controller") for name in names}
    crds = peer("FLUX_CRDS", "a file or folder with the CRDs of those three")
    cluster = request.getfixturevalue("cluster")
    install_crds(cluster, crds)
    cluster.plane.start_controller_manager()
    with SimulatedKubelet(cluster.plane.client, "", by_image):
        flux = Flux(cluster, programs, repository)
        shutil.copytree(CHART, repository.folder / "kubegraft")
        repository.commit()
        flux.home.settled(flux.home.create(helm_release(RELEASE, "kubegraft")))
        with processes_of_the_chart(cluster):
            yield flux


@pytest.fixture
def space(flux):
    yield (space := Space(flux.cluster))
    for kind in ("helmreleases", "kustomizations"):
        space.kubectl("delete", kind, "--all", "--wait=false")


def test_kubegrafts_chart_shows_no_drift_and_upgrades_without_restarting_a_workload(flux, space):
    release, registration = helm_release(RELEASE, "kubegraft"), Key("", RELEASE)
    create_agent(space, "own-variable")
    space.create(shop())
    pod = only_pod(space)
    bundle = space.client.get(MUTATING_WEBHOOKS, registration)["webhooks"][0]["clientConfig"]["caBundle"]
    flux.assert_no_drift(flux.home, release)

    (chart,) = manifests.load_all((CHART / "Chart.yaml").read_text())
    flux.repository.commit("kubegraft/Chart.yaml", chart | {"version": "9.0.0+abc", "appVersion": "9.0.0"})
    eventually(lambda: flux.home.get(release)["status"]["history"][0]["chartVersion"] == "9.0.0+abc")
    flux.home.settled(release, reason="UpgradeSucceeded")
    flux.assert_no_drift(flux.home, release)
    images = {each["spec"]["template"]["spec"]["containers"][0]["image"] for each in flux.home.items(DEPLOYMENTS)}
    assert {image.rpartition(":")[2] for image in images} == {"9.0.0"}
    entries = space.client.get(MUTATING_WEBHOOKS, registration)["webhooks"]
    assert {entry["clientConfig"]["caBundle"] for entry in entries} == {bundle}
    assert (only_pod(space), revisions(space)) == (pod, 1)


@pytest.mark.parametrize("way", AGENTS)
@pytest.mark.parametrize("kind", _IN_SYNC)
def test_an_injected_workload_shows_no_drift_and_restarts_only_for_a_change(flux, space, kind, way):
    def commit(version):
        app = shop(f"app:{version}")
        if kind == "HelmRelease":
            commit_chart(flux.repository, space.name, f"{version}.0.0", app)
        else:
            flux.repository.commit(f"{space.name}/app.yaml", app)

    def assert_settles(**images):
        pod = only_pod(space, **images)
        space.settled(deployer)
        flux.assert_no_drift(space, deployer)
        assert only_pod(space, **images) == pod

    create_agent(space, way)
    commit(1)
    deployer = space.create(
        helm_release("shop", space.name) if kind == "HelmRelease" else kustomization("shop", space.name)
    )
    assert_settles()
    assert revisions(space) == 1

    space.patch(shop_agent(way), shop_agent(way, "installer:2"))
    if way != "pods":
        assert_settles(installer="installer:2")
    commit(2)
    assert_settles(installer="installer:2", image="app:2")
    assert revisions(space) == (2 if way == "pods" else 3)

    # Real drift is still seen and put right, and that restarts nothing.
    seen = len(flux.comparisons(space, deployer))
    space.patch(shop(), {"spec": {"replicas": 2}})
    eventually(lambda: space.get(shop())["spec"]["replicas"] == 1)
    assert revisions(space) == (2 if way == "pods" else 3)
    eventually(lambda: any(flux.comparisons(space, deployer)[seen:]) or _drift_events(space))


def test_a_helm_release_drives_a_feature(flux, space):
    with closing(Catalogue(space)) as catalogue:
        feature = catalogue.feature("shop")
        catalogue.expect(feature, OFF, "NotEnabled")
        commit_chart(flux.repository, space.name, "1.0.0", shop())
        release = helm_release("shop", space.name)
        release["metadata"]["labels"] = catalogue.release_labels("shop")
        space.create(release)
        catalogue.expect(feature, MANAGED)

        commit_chart(flux.repository, space.name, "2.0.0", shop() | {"spec": {"replicas": -1}})
        catalogue.expect(feature, unready("Respective HelmRelease is not ready"), "ReleaseNotReady", "UpgradeFailed")
        commit_chart(flux.repository, space.name, "3.0.0", shop())
        catalogue.expect(feature, MANAGED)
        space.delete(release)
        catalogue.expect(feature, OFF, "NotEnabled")
