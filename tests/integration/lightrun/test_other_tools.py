"""What other tools ordinarily do to an injected workload is no fault."""

import copy
from datetime import timedelta

import orjson
import pytest

from kube.objects import annotations_of, utcnow
from tests.support.audit import lease_renewals
from tests.support.fleet import complete, image, paced, pods, progress, service, set_image, start
from tests.support.injector import other_webhook
from tests.support.lightrun import (
    SECRET,
    agent,
    as_stored,
    container,
    image_of,
    installer_of,
    opt_in,
    pod_of,
    revisions,
    workload,
)
from tests.support.space import Space
from tests.support.waiting import eventually
from webhook.injection.target import template_of


def harden(obj):
    obj = copy.deepcopy(obj)
    for each in (*pod_of(obj).get("initContainers", ()), *pod_of(obj)["containers"]):
        each["image"] = "mirror.example/" + each["image"].removeprefix("mirror.example/")
        each.setdefault("securityContext", {})["privileged"] = False
    return obj


@pytest.fixture(params=["deployments", "pods"])
def later_webhook(request, live, tmp_path):
    with other_webhook(live, tmp_path, request.param, harden, is_later=True):
        probe = ["create", "deployment"] if request.param == "deployments" else ["run"]
        eventually(lambda: "mirror" in str(live.json(*probe, "probe", "--image=probe", "--dry-run=server")))
        yield


def test_a_later_webhook_causes_no_loop_and_no_rollout_out_of_turn(live, later_webhook, audit):
    live.create(paced(first := image("good")))
    (app,) = start(live, service())
    progress(live, "Complete")
    live.settled(agent(), "True")
    (pod,) = pods(live).values()
    assert (image_of(pod), installer_of(pod)["securityContext"]["privileged"]) == (f"mirror.example/{first}", False)
    mark = audit.mark()
    lease_renewals(live.client)
    assert [write for write in audit.writes(mark, live.name) if write[1] == "deployments"] == []

    second = set_image(live, image("good"), rollout={"paused": True})
    progress(live, "Paused")
    live.apply(app, verb="replace")
    live.apply(app)
    assert revisions(live) == 1

    live.patch(agent(), {"spec": {"rollout": {"paused": None}}})
    progress(live, "Complete")
    assert ([image_of(pod) for pod in pods(live).values()], revisions(live)) == ([f"mirror.example/{second}"], 2)

    live.apply(service(container(image="app:2")), verb="replace")
    template = template_of(complete(live, app))
    assert [image_of(pod) for pod in pods(live).values()] == [f"mirror.example/{second}"]
    set_image(live, image("crash"))
    progress(live, "Halted", withdrawn=1)
    assert template_of(live.get(app)) == template


def backup(space, manifest):
    stored = space.get(manifest)
    metadata = {field: stored["metadata"].get(field) for field in ("name", "labels", "annotations")}
    return manifest | {"metadata": metadata, "spec": stored["spec"]}


def is_stripped(space):
    eventually(lambda: template_of(space.get(workload())) == as_stored(space, workload()))
    assert "lightrun" not in str(annotations_of(space.get(workload())))


def test_a_restored_workload_keeps_its_injection_until_its_agent_follows(cluster, injected):
    injected.patch(SECRET, {"stringData": {"lightrun_key": "rotated"}})
    eventually(lambda: revisions(injected) == 2)
    saved, restored = backup(injected, workload()), Space(cluster)
    opt_in(restored)
    restored.create(SECRET, saved)
    lease_renewals(restored.client)
    assert template_of(restored.get(saved)) == template_of(saved)

    restored.create(agent())
    restored.settled(agent(), "True")
    assert (template_of(restored.get(saved)), revisions(restored)) == (template_of(saved), 1)
    eventually(lambda: "lightrun.com/rollout-step" not in annotations_of(restored.get(saved)))


def test_one_whose_pods_could_not_start_loses_it_at_once(cluster, injected):
    saved, restored = backup(injected, workload()), Space(cluster)
    opt_in(restored)
    restored.create(saved)
    is_stripped(restored)


def test_one_whose_agent_does_not_follow_loses_it_after_ten_minutes(cluster, injected, operator, stopped):
    saved, restored = backup(injected, workload()), Space(cluster)
    opt_in(restored)
    step = orjson.loads(annotations_of(restored.create(SECRET, saved))["lightrun.com/rollout-step"])
    step["startedAt"] = (utcnow() - timedelta(minutes=10)).isoformat()
    with stopped(operator.webhook):  # or it would put the record back
        restored.patch(saved, {"metadata": {"annotations": {"lightrun.com/rollout-step": orjson.dumps(step).decode()}}})
    is_stripped(restored)
