"""Argo CD's application controller and repo server sync, compare and judge what kubegraft works on."""

import shutil

import pytest

from crds.catalog import DEFINITIONS
from kube import manifests
from kube.objects import annotations_of, condition_of
from kubegraft.bundle import CHART, EXAMPLES
from kubegraft.sandbox.installation import NAMESPACE, RELEASE
from kubegraft.sandbox.kubelet import SimulatedKubelet
from tests.interop.peers import install_crds, peer, processes_of_the_chart
from tests.interop.shops import AGENTS, create_agent, only_pod, shop, shop_agent
from tests.support.fleet import by_image
from tests.support.lightrun import SECRET, env_of, opt_in, revisions
from tests.support.space import Space
from tests.support.values import merged
from tests.support.waiting import eventually

pytestmark = pytest.mark.usefixtures("logs")

HEALTH = EXAMPLES / "argo-cd/health.yaml"
API = "argoproj.io/v1alpha1"
DIFFS = {
    "default": "",
    "server-side": "ServerSideDiff=true",
    "with-webhooks": "ServerSideDiff=true,IncludeMutationWebhook=true",
}


class ArgoCd:
    def __init__(self, cluster, argocd, redis, repository):
        self.cluster, self.repository, self.home = cluster, repository, Space(cluster, name="argocd")
        metadata = {"name": "argocd-cm", "labels": {"app.kubernetes.io/part-of": "argocd"}}
        anything = {"sourceRepos": ["*"], "destinations": [{"server": "*", "namespace": "*"}]}
        anything["clusterResourceWhitelist"] = [{"group": "*", "kind": "*"}]
        self.home.create(
            {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata},
            SECRET | {"metadata": metadata | {"name": "argocd-secret"}, "stringData": {"server.secretkey": "any"}},
            {"apiVersion": API, "kind": "AppProject", "metadata": {"name": "default"}, "spec": anything},
        )
        self.home.kubectl("patch", "configmap", "argocd-cm", "--patch-file", HEALTH)

        start, port = cluster.supervisor.start, cluster.supervisor.free_port
        cache, repo_server = port(), port()
        start(
            "redis", [redis, "--bind", "127.0.0.1", "--port", cache, "--save", "", "--dir", cluster.folder], cluster.env
        )
        env = cluster.env | {
            "ARGOCD_FAKE_IN_CLUSTER": "true",  # its own cluster is that of KUBECONFIG
            "ARGOCD_GPG_ENABLED": "false",
            "ARGOCD_ASK_PASS_SOCK": str(cluster.folder / "ask-pass"),
            "TMPDIR": str(cluster.folder),
        }
        commands = {
            "argocd-repo-server": ["--address=127.0.0.1", f"--port={repo_server}", "--disable-tls"],
            "argocd-application-controller": [
                "--namespace=argocd",
                f"--repo-server=127.0.0.1:{repo_server}",
                "--repo-server-plaintext",
                "--persist-resource-health",
            ],
        }
        for name, flags in commands.items():
            common = f"--redis=127.0.0.1:{cache}", f"--metrics-port={port()}"
            start(name, [argocd, *flags, *common], env | {"ARGOCD_BINARY_NAME": name})

    def application(self, name, namespace, diff="default", options=(), **source):
        """Of the repository's folder of that name."""
        source |= {"repoURL": self.repository.url, "path": name, "targetRevision": "main"}
        destination = {"server": "https://kubernetes.default.svc", "namespace": namespace}
        spec = {"project": "default", "source": source, "destination": destination}
        spec["syncPolicy"] = {"syncOptions": list(options)}
        metadata = {"name": name, "annotations": {"argocd.argoproj.io/compare-options": DIFFS[diff]}}
        return self.home.create({"apiVersion": API, "kind": "Application", "metadata": metadata, "spec": spec})

    def sync(self, app):
        self.refreshed(app)
        self.home.patch(app, {"operation": {"sync": {"syncOptions": app["spec"]["syncPolicy"].get("syncOptions", [])}}})
        state = eventually(lambda: "operation" not in (stored := self.home.get(app)) and stored)["status"][
            "operationState"
        ]
        assert state["phase"] == "Succeeded", state

    def refreshed(self, app):
        """Its status, from a comparison that begins now."""
        self.home.patch(app, {"metadata": {"annotations": {"argocd.argoproj.io/refresh": "hard"}}})
        eventually(lambda: "argocd.argoproj.io/refresh" not in annotations_of(self.home.get(app)))
        return self.home.get(app)["status"]

    def verdict(self, app):
        return eventually(lambda: (verdict := self.refreshed(app)["sync"]["status"]) != "Unknown" and verdict)


@pytest.fixture(scope="module")
def argo(request, repository):
    programs = peer("ARGOCD", "argocd, which is its servers too"), peer("REDIS_SERVER", "redis-server or valkey-server")
    crds = peer("ARGOCD_CRDS", "a file or folder with Argo CD's CRDs")
    cluster = request.getfixturevalue("cluster")
    install_crds(cluster, crds)
    cluster.plane.start_controller_manager()
    with SimulatedKubelet(cluster.plane.client, "", by_image):
        argo = ArgoCd(cluster, *programs, repository)
        shutil.copytree(CHART, repository.folder / RELEASE)
        repository.commit()
        Space(cluster, name=NAMESPACE)
        argo.kubegraft = argo.application(RELEASE, NAMESPACE, helm={"values": "kinds: {skywalking: {enabled: true}}"})
        argo.verdict(argo.kubegraft)
        argo.sync(argo.kubegraft)
        with processes_of_the_chart(cluster):
            yield argo


@pytest.fixture
def space(argo):
    return Space(argo.cluster)


@pytest.mark.parametrize("diff", DIFFS)
def test_kubegrafts_chart_is_synced(argo, diff):
    argo.home.patch(argo.kubegraft, {"metadata": {"annotations": {"argocd.argoproj.io/compare-options": DIFFS[diff]}}})
    eventually(lambda: argo.refreshed(argo.kubegraft)["health"]["status"] == "Healthy")
    assert argo.verdict(argo.kubegraft) == "Synced"


@pytest.mark.parametrize("options", [[], ["ServerSideApply=true"]], ids=["apply", "server-side-apply"])
@pytest.mark.parametrize("diff", DIFFS)
@pytest.mark.parametrize("way", AGENTS)
def test_a_workload_is_synced_until_its_manifest_changes(argo, space, way, diff, options):
    # The default diff compares with the manifest, so it sees the value that kubegraft has added to.
    at_rest = "OutOfSync" if (way, diff) == ("own-variable", "default") else "Synced"
    create_agent(space, way)
    argo.repository.commit(f"{space.name}/app.yaml", shop())
    app = argo.application(space.name, space.name, diff, options)
    argo.sync(app)
    pod = only_pod(space)
    assert argo.verdict(app) == at_rest
    argo.sync(app)
    assert (only_pod(space), revisions(space)) == (pod, 1)

    space.patch(shop_agent(way), shop_agent(way, "installer:2"))
    only_pod(space, "installer:1" if way == "pods" else "installer:2")
    assert argo.verdict(app) == at_rest

    argo.repository.commit(f"{space.name}/app.yaml", shop(options="-Xmx2g"))
    assert argo.verdict(app) == "OutOfSync"
    argo.sync(app)
    assert env_of(space.get(shop()))["JAVA_TOOL_OPTIONS"].startswith("-Xmx2g")
    only_pod(space, "installer:2")
    assert argo.verdict(app) == at_rest
    argo.home.delete(app)


def health_of(argo, app):
    return {each["kind"]: each.get("health", {}) for each in argo.refreshed(app)["resources"]}


def test_an_agent_in_an_earlier_wave_lets_its_workload_roll_out_once_and_a_halt_degrades_it(argo, space):
    opt_in(space)
    first = {"metadata": {"annotations": {"argocd.argoproj.io/sync-wave": "-1"}}}
    objects = [merged(SECRET, first), merged(shop_agent("new-variable"), first), shop()]
    argo.repository.commit(f"{space.name}/all.yaml", *objects)
    argo.sync(app := argo.application(space.name, space.name))
    only_pod(space)
    assert revisions(space) == 1
    eventually(lambda: argo.refreshed(app)["health"]["status"] == "Healthy")

    space.patch(shop_agent("new-variable"), shop_agent("new-variable", "crash:1"))
    eventually(lambda: health_of(argo, app)["LightrunJavaAgent"]["status"] == "Degraded")
    assert health_of(argo, app)["LightrunJavaAgent"]["message"].startswith("PodsCrashing: ")
    argo.home.delete(app)


def test_every_kind_has_a_health_check_that_reads_its_status(argo, space):
    kinds = {each.resource.kind for definitions in DEFINITIONS.values() for each in definitions}
    examples = [obj for path in sorted(EXAMPLES.glob("*.yaml")) for obj in manifests.load_all(path.read_text())]
    objects = {obj["kind"]: merged(obj, {"metadata": {"namespace": None}}) for obj in examples if obj["kind"] in kinds}
    assert objects.keys() == kinds
    argo.repository.commit(f"{space.name}/all.yaml", *objects.values())
    argo.sync(app := argo.application(space.name, space.name))

    def agrees():
        for kind, health in health_of(argo, app).items():
            ready = condition_of(space.get(objects[kind]), "Ready")
            assert ready, kind
            assert health["message"].startswith(f"{ready['reason']}: "), (kind, health)
            is_fine = ready["status"] == "True" or ready["reason"] in ("WorkloadNotFound", "NotEnabled")
            assert (health["status"] == "Healthy") == is_fine, (kind, health)
        return True

    eventually(agrees)
    assert argo.verdict(app) == "Synced"
