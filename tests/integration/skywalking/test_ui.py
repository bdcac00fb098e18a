import pytest

from controller.skywalking.parts.names import INGRESSES, OF_UI
from controller.skywalking.ui import desired
from crds.skywalking.ui import UI
from kube import manifests
from kube.objects import Key, owner_reference
from kube.resources import CONFIG_MAPS, DEPLOYMENTS, SERVICES
from tests.support.lightrun import revisions
from tests.support.oapserver import rolling, run_pods, server, set_pod_status, writes_on_a_new_pass
from tests.support.skywalking import env_of, ui
from tests.support.values import merged
from tests.support.waiting import eventually


def child(resource=DEPLOYMENTS):
    name = OF_UI.key(Key("", "sw"), resource).name
    return {"apiVersion": resource.api_version, "kind": resource.kind, "metadata": {"name": name}}


def warnings(space, obj):
    return [each["reason"] for each in space.get(obj)["status"].get("warnings", ())]


def test_boosters_life(space, audit):
    page = space.create(ui(kind="booster", service={"ingress": {"host": "sw.example.com"}}))
    rolling(space, page)
    assert warnings(space, page) == ["BackendMissing"]
    space.settled(space.create(server(instances=0)))
    eventually(lambda: warnings(space, page) == [])
    waiting = {"name": "ui", "image": "x", "state": {"waiting": {"reason": "ErrImagePull"}}}
    set_pod_status(space, {"containerStatuses": [waiting]}, naming=OF_UI)
    space.settled(page, "False", "ImagePullFailed")

    status = run_pods(space, page, OF_UI)["status"]
    assert (status["internalAddress"], status["ports"], status["availableReplicas"]) == (f"sw-ui.{space.name}", [80], 1)
    assert env_of(space.get(child())["spec"]["template"]) == {"SW_OAP_ADDRESS": f"http://sw-oap.{space.name}:12800"}
    (rule,) = space.get(child(INGRESSES))["spec"]["rules"]
    assert rule["http"]["paths"][0]["backend"] == {"service": {"name": "sw-ui", "port": {"number": 80}}}
    assert writes_on_a_new_pass(space, audit, page) == []

    space.kubectl("scale", "ui/sw", "--replicas=2")
    assert run_pods(space, page, OF_UI)["status"]["replicas"] == 2
    space.delete(page)
    eventually(lambda: not any(space.find(child(each)) for each in (DEPLOYMENTS, SERVICES, INGRESSES)))


def test_horizon_rolls_when_its_file_changes_and_can_give_way_to_booster(space, audit):
    page = space.create(ui(version="0.7.0", instances=0, OAPServerAddress="http://oap:1/#a"))
    space.settled(page)
    (settings,) = manifests.load_all(space.get(child(CONFIG_MAPS))["data"]["horizon.yaml"])
    admin = f"http://sw-oap.{space.name}:17128"
    assert settings["oap"] == {"queryUrl": "http://oap:1/#a", "adminUrl": admin, "zipkinUrl": "http://oap:1/#a/zipkin"}
    assert space.get(child(SERVICES))["spec"]["ports"][0]["targetPort"] == 8081
    assert writes_on_a_new_pass(space, audit, page) == []

    own = "  # indented, and with {{ braces }}\nauth: {backend: local}"
    space.patch(page, {"spec": {"config": own}})
    space.settled(page)
    space.patch(child(CONFIG_MAPS), {"data": {"horizon.yaml": "edited"}})
    eventually(lambda: space.get(child(CONFIG_MAPS))["data"] == {"horizon.yaml": own})
    assert revisions(space, "sw-ui") == 2

    space.patch(page, {"spec": {"kind": "booster"}})
    space.settled(page)
    assert space.get(child(SERVICES))["spec"]["ports"][0]["targetPort"] == "page"
    assert "volumes" not in space.get(child())["spec"]["template"]["spec"]
    assert space.find(child(CONFIG_MAPS)) is None


@pytest.mark.parametrize("kind", ["horizon", "booster"])
def test_what_swck_made_is_taken_over_without_a_restart(space, operator, stopped, kind):
    """The objects are ours, without our record, and with another text for the same settings."""
    manifest, key = ui(kind=kind, image="saved/by-swck:1", instances=0), Key(space.name, "sw")
    spec = UI.parse(manifest)
    made = {each: obj for each, obj in desired.objects(key, spec, desired.pod_template(key, spec), {}).items() if obj}
    if kind == "horizon":
        made[CONFIG_MAPS]["data"]["horizon.yaml"] += "audit: {file: /data/audit}\n"
    with stopped(operator.controller):
        page = space.create(manifest)
        owned = {"metadata": {"ownerReferences": [owner_reference(page)]}}
        before = {each: space.create(merged(obj, owned)) for each, obj in made.items()}
    space.settled(page)
    for resource, obj in before.items():
        assert (space.get(obj)["metadata"]["uid"], space.get(obj).get("spec")) == (
            obj["metadata"]["uid"],
            obj.get("spec"),
        ), resource
