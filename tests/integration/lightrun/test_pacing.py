"""How a change reaches workloads that have ready pods. The pods are simulated."""

import signal
from contextlib import ExitStack
from datetime import datetime

import orjson
import pytest

from kube import manifests
from kube.objects import annotations_of, condition_of
from kubegraft.sandbox.kubelet import SimulatedKubelet, running
from tests.support.audit import lease_renewals
from tests.support.cli import ask, invoke, reasons
from tests.support.fleet import (
    RECREATE,
    by_image,
    complete,
    image,
    images,
    paced,
    pods,
    progress,
    service,
    set_image,
    start,
    watched,
)
from tests.support.lightrun import (
    ENABLED,
    SECRET,
    agent,
    as_stored,
    container,
    image_of,
    revisions,
    settings_of,
)
from tests.support.reviews import metric
from tests.support.space import Space, run
from tests.support.upstream import CONFIG, CONFIG_MAP, State
from tests.support.waiting import eventually
from webhook.injection.target import template_of

STEP = "lightrun.com/rollout-step"


def services(count):
    return [service(name=f"app-{number}") for number in range(count)]


def having(space, installer):
    return sorted(name for name, found in images(space).items() if found == installer)


def rollout(space, *arguments, **options):
    return invoke("rollout", *arguments, "-n", space.name, "--kubeconfig", space.env["KUBECONFIG"], **options).output


def holding(pod):
    """New pods of any agent stay pending."""
    return None if image_of(pod) else running(pod)


def test_one_healthy_workload_goes_first_and_the_rest_follow_once_it_has_stayed_ready(live, kubelet):
    recreated = service(name="a-recreated", spec=RECREATE)
    apps = start(live, recreated, service(name="b"), service(name="c", replicas=2), service(name="idle", replicas=0))
    kubelet.switch_to(holding)
    live.create(paced(installer := image("good"), rollout={"soak": "3s"}))
    progress(live, "Progressing", updated=1, waiting=3)
    assert having(live, installer) == ["c"], "the one with the least to lose"
    live.settled(agent(), "Unknown", "Updating")

    kubelet.switch_to(by_image)
    progress(live, "Complete", updated=4, waiting=0, withdrawn=0)
    live.settled(agent(), "True", "Injected")
    ready = max(condition_of(pod, "Ready")["lastTransitionTime"] for pod in pods(live, "c").values())
    followed = orjson.loads(annotations_of(live.get(apps[1]))[STEP])["startedAt"]
    assert (datetime.fromisoformat(followed) - datetime.fromisoformat(ready)).total_seconds() >= 3
    assert [revisions(live, app["metadata"]["name"]) for app in apps] == [2] * 4
    assert not any("kubegraft-" in entry["manager"] for entry in live.get(apps[1])["metadata"]["managedFields"])


def test_the_limit_holds_through_leader_kills_and_a_bad_revision_touches_one(live, kubelet, operator, stopped):
    apps = start(live, *services(50))
    good = image("good")
    with stopped(operator.controller), watched(live.client, live.name) as history, ExitStack() as stack:
        replica = operator.launch("controller", "killed-controller", KUBEGRAFT_LEASE_SECONDS="3")
        stack.callback(replica.process.stop)
        live.create(paced(good))
        for count in (1, 8, 20, 35):
            eventually(lambda count=count: len(history.touched.get(good, ())) >= count)
            replica.process.stop(signal.SIGKILL)
            replica.process.start()
        progress(live, "Complete", updated=50)
        assert 1 < history.peak <= 5
        assert {live.get(app)["metadata"]["annotations"]["deployment.kubernetes.io/revision"] for app in apps} == {"2"}

        bad = set_image(live, image("crash"))
        eventually(lambda: history.touched.get(bad))
        replica.process.stop(signal.SIGKILL)
        replica.process.start()
        progress(live, "Halted", updated=0, waiting=49, withdrawn=1)
        lease_renewals(live.client)
        assert len(history.touched[bad]) == 1
        assert len(having(live, good)) == 50
        assert "Traceback" not in replica.process.log.read_text()


def test_the_limit_is_shared_by_all_agents_and_namespaces(cluster, live, kubelet, operator):
    other = Space(cluster, ENABLED)
    other.create(SECRET)
    with SimulatedKubelet(live.client, other.name, holding) as second, watched(live.client) as history:
        kubelet.switch_to(holding)
        wanted = [(space, app) for space in (live, other) for app in start(space, *services(4))]
        installer = image("good")
        for space, app in wanted:
            name = app["metadata"]["name"]
            space.create(agent(name, workloadName=name, initContainer={"image": installer}))
        eventually(lambda: metric(operator.controller, "kubegraft_rollout_slots_in_use") == 5)

        live.create(idle := service(name="idle", replicas=0), agent("idle", workloadName="idle"))
        live.settled(agent("idle"))
        assert image_of(live.get(idle)), "it needs no slot"
        eventually(lambda: len(history.touched[installer]) >= 5)
        assert len(history.touched[installer]) == 5

        kubelet.switch_to(by_image)
        second.switch_to(by_image)
        eventually(lambda: len(history.touched[installer]) == 8)
        for space, app in wanted:
            complete(space, app)
        assert history.peak == 5


@pytest.mark.parametrize("change", ["spec", "rotation", "switch-off", "unlabel", "deletion"])
def test_every_kind_of_change_keeps_to_the_agents_own_limit(live, change):
    live.create(paced(rollout={"maxConcurrent": 2}))
    apps = start(live, *services(6))
    progress(live, "Complete")
    with watched(live.client, live.name) as history:
        {
            "spec": lambda: live.patch(agent(), {"spec": {"agentTags": ["new"]}}),
            "rotation": lambda: live.patch(SECRET, {"stringData": {"lightrun_key": "key-two"}}),
            "switch-off": lambda: live.patch(agent(), {"spec": {"enabled": False}}),
            "unlabel": lambda: live.label(dict.fromkeys(ENABLED)),
            "deletion": lambda: live.delete(agent()),
        }[change]()
        for app in apps:
            eventually(lambda app=app: revisions(live, app["metadata"]["name"]) == 2)
            complete(live, app)
        assert 1 <= history.peak <= 2
    if change not in ("spec", "rotation"):
        eventually(lambda: "lightrun" not in str([live.get(app) for app in apps]))


def test_a_waiting_workload_keeps_what_it_has_and_leaves_the_agent_ready(live):
    live.create(paced(old := image("good"), agentConfig={"v": "1"}))
    (app,) = start(live, service())
    progress(live, "Complete")
    assert "paused" in rollout(live, "pause", "lrja/agent")
    new = set_image(live, image("good"), agentConfig={"v": "2"})
    progress(live, "Paused", injected=1, updated=0, waiting=1)
    live.settled(agent(), "True")

    live.apply(app)
    live.apply(app, flags=["--server-side", "--force-conflicts"])
    live.apply(app, verb="replace")
    live.kubectl("label", "deployment/app", "team=blue")
    live.kubectl("scale", "deployment/app", "--replicas=2")
    live.patch(app, {})
    live.kubectl("delete", "pods", "--all")
    stored = complete(live, app)
    assert (image_of(stored), settings_of(live, stored)["agent.config"], revisions(live)) == (old, "v=1\n", 1)
    assert reasons(ask(live.cluster, "explain", "deploy/app", "-n", live.name), "warning") == ["Waiting"]
    assert "timed out" in rollout(live, "status", "-w", "agent", "--timeout=1s", status=1)
    assert rollout(live, "status", "agent", "--watch=false").startswith(
        "0 of 1 updated, 1 waiting, 0 withdrawn. Paused"
    )

    assert "resumed" in rollout(live, "resume", "agent")
    lines = rollout(live, "status", "agent", "--timeout=2m").splitlines()
    assert lines[-1] == "Rolled out: every pod has the current revision (1 of 1 updated, 0 waiting, 0 withdrawn)."
    assert {image_of(pod) for pod in pods(live).values()} == {new}


def test_a_template_that_mounts_the_config_map_keeps_its_settings_until_its_turn(space):
    state = State(spec={"useSecretsAsMountedFiles": False, "rollout": {"paused": True}})
    space.create(SECRET)
    before = state.leave_in(space, "app")
    space.label(ENABLED)
    space.settled(agent("app"), reason="Injected")
    space.patch(agent("app"), {"spec": {"agentConfig": dict.fromkeys(CONFIG["agentConfig"]) | {"new": "1"}}})
    progress(space, "Paused", agent("app"))
    assert template_of(space.get(before)) == template_of(before)
    assert settings_of(space, before)["agent.config"] == CONFIG_MAP["config"]

    space.patch(agent("app"), {"spec": {"rollout": None}})
    progress(space, "Complete", agent("app"))
    assert settings_of(space, space.get(before))["agent.config"] == "new=1\n"
    eventually(lambda: settings_of(space, before)["agent.config"] == "new=1\n")
    assert "ConfigMapRepaired" not in space.events(agent("app"))


def test_on_next_deploy_restarts_nothing_and_can_be_the_default(live, controller_with):
    (app,) = start(live, service())
    with controller_with(KUBEGRAFT_KINDS="lightrun", KUBEGRAFT_ROLLOUT_STRATEGY="OnNextDeploy"):
        live.create(paced(installer := image("good")))
        progress(live, "AwaitingDeploy", waiting=1)
        live.settled(agent(), "True", "AwaitingDeploy")
        live.apply(app, verb="replace")
        assert (image_of(live.get(app)), revisions(live)) == (None, 1)
        live.kubectl("rollout", "restart", "deployment/app")
        progress(live, "Complete")
        assert (image_of(live.get(app)), revisions(live)) == (installer, 2)


def test_the_clusters_limit_is_a_setting_that_an_agent_cannot_raise(live, controller_with):
    start(live, *services(5))
    settings = {"KUBEGRAFT_KINDS": "lightrun", "KUBEGRAFT_ROLLOUT_MAX_CONCURRENT": "2"}
    with controller_with(**settings), watched(live.client, live.name) as history:
        live.create(paced(rollout={"maxConcurrent": 4}))
        progress(live, "Complete", updated=5)
    assert 1 <= history.peak <= 2


def test_immediate_waits_for_nothing(live, kubelet):
    start(live, *services(7))
    kubelet.switch_to(holding)
    live.create(paced(rollout={"strategy": "Immediate"}))
    progress(live, "Progressing", updated=7)


def test_the_record_of_a_step_goes_after_the_timeout_and_restarts_nothing(live):
    (app,) = start(live, service())
    live.create(paced(rollout={"timeout": "4s"}))
    eventually(lambda: image_of(live.get(app)))
    eventually(lambda: STEP not in annotations_of(live.get(app)))
    progress(live, "Complete")
    assert revisions(live) == 2


def test_pods_are_counted_by_revision(live):
    live.create(paced())
    (members,) = start(live, service(kind="StatefulSet", replicas=2, spec={"updateStrategy": {"type": "OnDelete"}}))
    progress(live, "Complete")
    set_image(live, image("good"))
    assert "app-0, app-1" in condition_of(progress(live, "RolloutPending", updated=1), "RolledOut")["message"]
    live.settled(agent(), "True")
    live.kubectl("delete", "pod/app-0")
    eventually(
        lambda: "1 of 2 pods lack the current revision" in str(ask(live.cluster, "explain", "sts/app", "-n", live.name))
    )
    live.kubectl("delete", "pod/app-1")
    progress(live, "Complete")
    complete(live, members)


@pytest.mark.parametrize(
    ("switch", "reason"), [("spec", "Disabled"), ("workload", "OptedOut"), ("namespace", "NamespaceDisabled")]
)
def test_switching_off_removes_the_agent_and_is_healthy(live, switch, reason):
    live.create(paced())
    (app,) = start(live, service())
    progress(live, "Complete")
    live.delete(SECRET)
    off = {"lightrun.com/injection": "disabled"}
    {
        "spec": lambda: live.patch(agent(), {"spec": {"enabled": False}}),
        "workload": lambda: live.patch(app, {"metadata": {"labels": off}}),
        "namespace": lambda: live.label(off),
    }[switch]()
    live.settled(agent(), "True", reason)
    progress(live, "Removed", injected=0)
    assert template_of(live.get(app)) == as_stored(live, app)
    assert [image_of(pod) for pod in pods(live).values()] == [None]


def test_the_pods_of_a_paused_deployment_are_named_and_need_nothing_that_is_gone(live):
    live.create(paced())
    (app,) = start(live, service())
    (pod,) = pods(live).values()
    live.kubectl("rollout", "pause", "deployment/app")
    live.patch(agent(), {"spec": {"enabled": False}})
    assert pod["metadata"]["name"] in condition_of(progress(live, "RolloutPending"), "RolledOut")["message"]
    live.delete(agent())
    assert "PodsRemain" in live.events(agent())
    (check,) = (
        each for each in ask(live.cluster, "explain", "deploy/app", "-n", live.name)["checks"] if each["name"] == "Pods"
    )
    assert (pod["metadata"]["name"] in check["message"], check["cure"].split()[-2:]) == (
        True,
        ["resume", "deployment/app"],
    )
    assert not any("configMap" in volume for volume in pod["spec"]["volumes"])
    assert template_of(live.get(app)) == as_stored(live, app)


def test_an_agent_outlasts_the_pods_that_mount_its_config_map(live):
    live.create(paced(agentConfig={f"key{n}": "x" * 16384 for n in range(3)}))
    live.settled(agent(), "False", "WorkloadNotFound")
    start(live, service())
    (pod,) = pods(live).values()
    live.kubectl("rollout", "pause", "deployment/app")
    live.delete(agent(), wait=False)
    assert pod["metadata"]["name"] in condition_of(live.settled(agent(), "Unknown", "Removing"), "Ready")["message"]
    assert settings_of(live, pod)
    live.kubectl("rollout", "resume", "deployment/app")
    eventually(lambda: live.find(agent()) is None)


def test_a_hotfix_that_opts_out_ships_with_helm_wait(live, helms, tmp_path):
    def upgrade(*objects, flags=()):
        (tmp_path / "templates/all.yaml").write_text(manifests.dump_all(objects))
        run(live.env, helms[4], "-n", live.name, "upgrade", "--install", "app", tmp_path, *flags)

    (tmp_path / "templates").mkdir()
    (tmp_path / "Chart.yaml").write_text("{apiVersion: v2, name: app, version: 1.0.0}")
    apps, waiting = [service(), service(name="sibling")], ["--wait", "--rollback-on-failure", "--timeout=60s"]
    upgrade(paced(), *apps, flags=waiting)
    progress(live, "Complete")
    upgrade(bad := paced(image("crash")), *apps)
    (failure,) = progress(live, "Halted", withdrawn=1)["status"]["rollout"]["failures"]

    name = failure["workload"].partition("/")[2]
    hotfix = service(container(image="app:2"), name=name)
    hotfix["metadata"]["labels"] = hotfix["metadata"]["labels"] | {"lightrun.com/injection": "disabled"}
    upgrade(bad, hotfix, *(each for each in apps if each["metadata"]["name"] != name), flags=waiting)
    assert template_of(live.get(hotfix)) == as_stored(live, hotfix)
    live.settled(agent(), "True")
