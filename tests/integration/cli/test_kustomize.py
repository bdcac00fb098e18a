"""The Kustomize component, held against the Kustomize inside kubectl. No cluster is needed."""

import re
import shutil

import pytest

from kube import manifests
from kubegraft.bundle import EXAMPLES
from tests.support.lightrun import KINDS, workload
from tests.support.space import run

AGENT, CLUSTER_AGENT = "LightrunJavaAgent", "ClusterLightrunAgent"
COMPONENT = {"components": ["../component"]}
SECRETS = {"secretGenerator": [{"name": name, "literals": [f"key={name}"]} for name in ("lightrun", "pull")]}
EVERYTHING = SECRETS | {
    "namespace": "shop",
    "namePrefix": "a-",
    "nameSuffix": "-z",
    "images": [{"name": "agent", "newName": "registry.example/agent", "newTag": "2"}],
}


@pytest.fixture
def kustomize(binaries):
    def built(folder):
        """The output by kind. Of several objects of one kind, the first by name."""
        objects = manifests.load_all(run({}, binaries / "kubectl", "kustomize", folder).stdout)
        return {obj["kind"]: obj for obj in sorted(objects, key=name_of, reverse=True)}

    return built


@pytest.fixture
def layer(tmp_path):
    """Writes a kustomization beside a copy of the component, and returns its folder."""
    shutil.copytree(EXAMPLES / "kustomize/component", tmp_path / "component")

    def written(name, objects, settings, bases=()):
        folder = tmp_path / name
        folder.mkdir()
        (folder / "objects.yaml").write_text(manifests.dump_all(objects))
        resources = ["objects.yaml", *(f"../{base.name}" for base in bases)]
        (folder / "kustomization.yaml").write_text(manifests.dump(settings | {"resources": resources}))
        return folder

    return written


def name_of(obj):
    return obj["metadata"]["name"]


def agent(kind=AGENT, **fields):
    spec = {
        "secretName": "lightrun",
        "serverHostname": "lightrun.example",
        "initContainer": {"image": "agent:1", "imagePullSecrets": [{"name": "pull"}, {"name": "made-elsewhere"}]},
    }
    metadata = {"name": "agent"}
    return {"apiVersion": "agents.lightrun.com/v1beta", "kind": kind, "metadata": metadata, "spec": spec | fields}


@pytest.mark.parametrize(("example", "kind"), [("shop", AGENT), ("cluster", CLUSTER_AGENT)])
def test_an_example_names_its_generated_secret_and_a_real_image(kustomize, example, kind):
    built = kustomize(EXAMPLES / "kustomize" / example)
    spec = built[kind]["spec"]
    assert spec["secretName"] == name_of(built["Secret"]) != "lightrun"
    assert spec["initContainer"]["image"].startswith("lightruncom/")
    if kind == AGENT:
        assert spec["workloadName"] == name_of(built["Deployment"]) == "staging-checkout"


@pytest.mark.parametrize("kind", [AGENT, "LightrunNodeAgent", "LightrunPythonAgent", CLUSTER_AGENT])
def test_every_field_is_reached(kustomize, layer, kind):
    objects = [agent(kind, workloadName="web", deploymentName="web"), workload(name="web")]
    built = kustomize(layer("app", objects, EVERYTHING | COMPONENT))
    spec = built[kind]["spec"]
    generated, foreign = spec["initContainer"]["imagePullSecrets"]
    assert spec["workloadName"] == spec["deploymentName"] == "a-web-z"
    assert spec["secretName"] == name_of(built["Secret"])
    assert spec["initContainer"]["image"] == "registry.example/agent:2"
    assert re.fullmatch(r"a-pull-z-\w{10}", generated["name"])
    assert foreign == {"name": "made-elsewhere"}


@pytest.mark.parametrize("kind", [AGENT, CLUSTER_AGENT])
def test_no_field_is_reached_without_the_component(kustomize, layer, kind):
    written = agent(kind, workloadName="web", deploymentName="web")
    built = kustomize(layer("app", [written, workload(name="web")], EVERYTHING))
    assert name_of(built["Deployment"]) == "a-web-z"
    assert built[kind]["spec"] == written["spec"]


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_workload_is_followed(kustomize, layer, kind):
    objects = [agent(workloadName="web", workloadType=kind), workload(name="web", kind=kind)]
    assert kustomize(layer("app", objects, EVERYTHING | COMPONENT))[AGENT]["spec"]["workloadName"] == "a-web-z"


def test_selectors_are_kept_and_absent_fields_stay_absent(kustomize, layer):
    written = agent(workloadSelector={"matchLabels": {"runtime": "java"}}, initContainer={"image": "other:1"})
    settings = COMPONENT | {"namePrefix": "a-", "labels": [{"pairs": {"team": "a"}, "includeSelectors": True}]}
    assert kustomize(layer("app", [written, workload()], settings))[AGENT]["spec"] == written["spec"]


@pytest.mark.parametrize("again", [{}, COMPONENT], ids=["inherited", "listed-twice"])
def test_an_overlay_needs_nothing_more_than_its_base(kustomize, layer, again):
    base = layer("base", [agent(workloadName="web"), workload(name="web")], COMPONENT | {"namePrefix": "base-"})
    built = kustomize(layer("overlay", [], EVERYTHING | again, [base]))
    spec = built[AGENT]["spec"]
    assert spec["workloadName"] == "a-base-web-z"
    assert spec["secretName"] == name_of(built["Secret"])
    assert spec["initContainer"]["image"] == "registry.example/agent:2"


def test_the_built_in_transformations_are_unchanged(kustomize, layer):
    app = {"name": "app", "image": "agent:1", "envFrom": [{"secretRef": {"name": "lightrun"}}]}
    scaler = {
        "apiVersion": "autoscaling/v2",
        "kind": "HorizontalPodAutoscaler",
        "metadata": {"name": "web"},
        "spec": {"scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}},
    }
    role = {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": "web"}}
    stranger = agent("Stranger", workloadName="web") | {"apiVersion": "other.example/v1"}
    objects = [*(workload(app, name="web", kind=kind) for kind in KINDS), scaler, role, stranger]

    built = kustomize(layer("with", objects, EVERYTHING | COMPONENT))
    assert built == kustomize(layer("without", objects, EVERYTHING))
    (container,) = built["Deployment"]["spec"]["template"]["spec"]["containers"]
    assert container["image"] == "registry.example/agent:2"
    assert container["envFrom"] == [{"secretRef": {"name": name_of(built["Secret"])}}]
    assert built["HorizontalPodAutoscaler"]["spec"]["scaleTargetRef"]["name"] == "a-web-z"


def test_two_kinds_of_one_name_are_no_trouble_when_renamed_alike(kustomize, layer):
    objects = [agent(workloadName="web", workloadType="StatefulSet"), *(workload(name="web", kind=k) for k in KINDS)]
    assert kustomize(layer("app", objects, EVERYTHING | COMPONENT))[AGENT]["spec"]["workloadName"] == "a-web-z"


@pytest.mark.parametrize(("written", "result"), [("web", "front-web"), ("back-web", "back-web")])
def test_two_kinds_renamed_apart_need_the_final_name(kustomize, layer, written, result):
    """Kustomize cannot read workloadType, so the first case ends up with the Deployment's name."""
    bases = [
        layer("front", [workload(name="web")], {"namePrefix": "front-"}),
        layer("back", [workload(name="web", kind="StatefulSet")], {"namePrefix": "back-"}),
    ]
    built = kustomize(layer("app", [agent(workloadName=written, workloadType="StatefulSet")], COMPONENT, bases))
    assert built[AGENT]["spec"]["workloadName"] == result


def test_a_cluster_agent_follows_the_secret_of_its_own_kustomization(kustomize, layer):
    bases = [
        layer("shop", [agent()], SECRETS | {"namespace": "shop", "namePrefix": "shop-"}),
        layer("cluster", [agent(CLUSTER_AGENT)], SECRETS | {"namespace": "kubegraft-system"}),
    ]
    built = kustomize(layer("all", [], COMPONENT, bases))
    assert built[CLUSTER_AGENT]["metadata"]["namespace"] == "kubegraft-system"
    assert built[CLUSTER_AGENT]["spec"]["secretName"].startswith("lightrun-")
    assert built[AGENT]["spec"]["secretName"].startswith("shop-lightrun-")


def test_a_cluster_agent_is_missed_if_only_the_secret_has_a_namespace(kustomize, layer):
    generator = {"name": "lightrun", "namespace": "kubegraft-system", "literals": ["key=value"]}
    built = kustomize(layer("cluster", [agent(CLUSTER_AGENT)], COMPONENT | {"secretGenerator": [generator]}))
    assert built[CLUSTER_AGENT]["spec"]["secretName"] == "lightrun" != name_of(built["Secret"])
