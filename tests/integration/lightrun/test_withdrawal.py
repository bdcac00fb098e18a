"""What happens when an agent harms a workload, or only seems to. The pods are simulated."""

import pytest

from kube.objects import timestamp, utcnow
from kube.resources import EVENTS, PODS
from kubegraft.sandbox.kubelet import crash_looping, running
from tests.support.audit import lease_renewals
from tests.support.cli import ask, invoke, reasons
from tests.support.fleet import (
    FATES,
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
    stuck_in_installer,
    watched,
)
from tests.support.lightrun import (
    SECRET,
    agent,
    as_stored,
    container,
    env_of,
    image_of,
    revisions,
    settings_of,
)
from tests.support.reviews import metric
from tests.support.waiting import eventually
from webhook.injection.target import template_of


def kubegraft(space, *arguments, **options):
    return invoke(*arguments, "-n", space.name, "--kubeconfig", space.env["KUBECONFIG"], **options).output


def set_status(space, pod, status):
    space.patch(pod, {"status": status}, subresource="status")


@pytest.mark.parametrize(
    ("fate", "reason", "evidence"),
    [
        ("crash", "PodsCrashing", {"container": "app", "exitCode": 1, "lastState": "Error"}),
        ("oom", "PodsOutOfMemory", {"container": "app", "exitCode": 137, "lastState": "OOMKilled"}),
        ("absent", "InstallerImagePullFailed", {"container": "lightrun-installer", "lastState": "ImagePullBackOff"}),
        ("exit", "InstallerFailed", {"container": "lightrun-installer", "exitCode": 3}),
        ("hang", "InstallerTimedOut", {"container": "lightrun-installer", "lastState": "Running"}),
        ("unready", "PodsNotReady", {}),
        ("pending", "PodsNotReady", {}),
    ],
)
def test_a_bad_revision_is_withdrawn_to_the_last_good_one_and_its_pods_stay(live, operator, fate, reason, evidence):
    live.create(paced(rollout={"timeout": "10m" if evidence else "3s"}))
    app, _ = start(live, service(container()), service(name="other", replicas=1, spec=RECREATE))
    # Now the injected entries are not the last of their lists, as those of a fresh injection would be.
    live.kubectl("set", "env", "deployment/app", "-c", "app", "LATER=1")
    template, running_pods = template_of(complete(live, app)), pods(live).keys()
    progress(live, "Complete")

    with watched(live.client, live.name) as history:
        bad = set_image(live, image(fate), agentTags=["new"], useSecretsAsMountedFiles=False)
        (failure,) = progress(live, "Halted", withdrawn=1, waiting=1)["status"]["rollout"]["failures"]
        eventually(lambda: history.touched[bad])
    assert [key.name for key in history.touched[bad]] == ["app"]
    assert template_of(complete(live, app)) == template
    eventually(lambda: pods(live).keys() == running_pods)
    assert (evidence | {"reason": reason, "workload": "Deployment/app"}).items() <= failure.items()
    assert failure["pod"].startswith("app-")
    live.settled(agent(), "False", reason)
    (event,) = live.items(EVENTS, fields="reason=Withdrawn")
    assert (event["type"], failure["pod"] in event["message"]) == ("Warning", True)

    labels = f'name="agent",reason="{reason}",resource_namespace="{live.name}"'
    assert metric(operator.controller, f"kubegraft_rollout_halted{{{labels}}}") == 1
    not_ready = f'kubegraft_resource_not_ready{{kind="LightrunJavaAgent",{labels}}}'
    eventually(lambda: metric(operator.controller, not_ready) == 1)
    assert metric(operator.controller, f'kubegraft_withdrawals_total{{reason="{reason}"}}') >= 1


def test_a_first_injection_is_withdrawn_to_none_and_stays_out_until_a_retry(live, kubelet):
    (app,) = start(live, service(spec=RECREATE))
    live.create(paced(bad := image("crash")))
    progress(live, "Halted", withdrawn=1)
    assert template_of(complete(live, app)) == as_stored(live, app)
    assert "keeps exiting with status 1" in kubegraft(live, "rollout", "status", "agent", status=1)
    assert reasons(ask(live.cluster, "explain", "deploy/app", "-n", live.name)) == ["Halted"]

    live.apply(app, verb="replace")
    live.kubectl("rollout", "undo", "deployment/app")
    assert "not injected (Halted)" in live.apply(service(container(image="app:2"), spec=RECREATE)).stderr
    live.create(service(name="newcomer"))
    live.patch(agent(), {"spec": {"rollout": {"maxConcurrent": 1}}})
    progress(live, "Halted", withdrawn=1, waiting=1)
    assert images(live) == {"app": None, "newcomer": None}

    kubelet.switch_to(running)
    kubegraft(live, "rollout", "retry", "agent")
    assert "2 of 2 updated" in kubegraft(live, "rollout", "status", "agent", "--timeout=2m")
    assert images(live) == {"app": bad, "newcomer": bad}
    assert "failures" not in live.settled(agent())["status"]["rollout"]


def test_a_deploy_during_a_halt_takes_the_last_good_injection_along_and_a_new_spec_ends_the_halt(live):
    live.create(paced(good := image("good"), agentConfig={"v": "1"}, agentCliFlags="--good"))
    (app,) = start(live, service())
    set_image(live, image("crash"), agentConfig={"v": "2"}, agentCliFlags="--bad")
    progress(live, "Halted", withdrawn=1)
    live.apply(service(container(image="app:2", options="-Dv=2")), verb="replace")
    stored = complete(live, app)
    assert (image_of(stored), settings_of(live, stored)["agent.config"]) == (good, "v=1\n")
    assert env_of(stored) == {"JAVA_TOOL_OPTIONS": "-Dv=2 -agentpath:/lightrun/agent/lightrun_agent.so=--good"}

    better = set_image(live, image("good"))
    progress(live, "Complete", withdrawn=0)
    assert image_of(live.get(app)) == better


def test_a_second_change_during_a_step_still_goes_back_to_the_one_that_worked(live):
    live.create(paced())
    app, other = start(live, service(spec=RECREATE), service(name="other", spec=RECREATE))
    template = template_of(live.get(app))
    slow = set_image(live, image("pending"))
    eventually(lambda: [image_of(pod) for pod in pods(live).values()] == [slow])
    set_image(live, image("crash"))
    progress(live, "Halted", withdrawn=1)
    assert template_of(complete(live, app)) == template
    assert live.get(other)["metadata"]["generation"] == 1


def test_a_key_that_breaks_the_last_good_injection_too_leaves_none(live, kubelet):
    live.create(paced())
    (app,) = start(live, service(spec=RECREATE))
    progress(live, "Complete")
    kubelet.switch_to(lambda pod: FATES["exit"](pod) if image_of(pod) else running(pod))
    live.patch(SECRET, {"stringData": {"lightrun_key": "wrong"}})
    progress(live, "Halted", withdrawn=1, injected=0)
    assert template_of(complete(live, app)) == as_stored(live, app)


@pytest.mark.parametrize("fate", ["crash", "absent", "unready"])
@pytest.mark.parametrize("first", [True, False], ids=["first-injection", "upgrade"])
def test_a_stateful_set_really_recovers(live, fate, first):
    if not first:
        live.create(paced(rollout={"timeout": "3s"}))
    (members,) = start(live, service(kind="StatefulSet", replicas=2))
    template = template_of(live.get(members))
    (untouched,) = (uid for uid, pod in pods(live).items() if pod["metadata"]["name"] == "app-0")
    live.apply(paced(image(fate), rollout={"timeout": "3s"}))
    progress(live, "Halted", withdrawn=1)
    assert template_of(complete(live, members)) == template
    assert untouched in pods(live)
    eventually(lambda: "PodDeleted" in live.events(agent()))


def test_so_does_one_that_would_make_its_lost_pod_from_the_bad_template_again(live, kubelet):
    strategy = {"type": "RollingUpdate"}
    (members,) = start(live, service(kind="StatefulSet", replicas=3, spec={"updateStrategy": strategy}))
    live.create(paced())
    progress(live, "Complete")
    complete(live, members)
    kubelet.switch_to(lambda pod: None if image_of(pod) else running(pod))
    (first,) = (pod for pod in pods(live).values() if pod["metadata"]["name"] == "app-0")
    set_status(live, first, crash_looping(first))
    progress(live, "Halted", withdrawn=1)
    eventually(
        lambda: image_of(stored := complete(live, members)) is None and stored["spec"]["updateStrategy"] == strategy
    )
    eventually(lambda: "PodDeleted" in live.events(agent()))
    assert live.events(agent()).count("PodDeleted") == 1


def test_a_pod_that_never_had_the_bad_revision_is_not_deleted(live):
    live.create(paced(good := image("good")))
    start(live, service(kind="StatefulSet", replicas=2, spec={"updateStrategy": {"type": "OnDelete"}}))
    set_image(live, image("absent"), rollout={"strategy": "OnNextDeploy"})
    progress(live, "AwaitingDeploy")
    live.kubectl("rollout", "restart", "statefulset/app")
    live.kubectl("delete", "pod/app-1")
    progress(live, "Halted", withdrawn=1)
    eventually(lambda: {image_of(pod) for pod in pods(live).values()} == {good, None})
    (innocent,) = (pod for pod in pods(live).values() if image_of(pod))
    set_status(live, innocent, FATES["unready"](innocent))
    lease_renewals(live.client)
    assert innocent["metadata"]["uid"] in pods(live)


@pytest.mark.parametrize("cure", ["switch-off", "correction"])
def test_a_step_that_is_stuck_in_the_only_slot_gets_the_cure_first(live, cure):
    live.create(paced(rollout={"maxConcurrent": 1}))
    apps = start(live, service(spec=RECREATE), service(name="other", spec=RECREATE))
    slow = set_image(live, image("unready"))
    eventually(lambda: [image_of(pod) for pod in pods(live).values()] == [slow])
    wanted = set_image(live, image("good")) if cure == "correction" else None
    live.patch(agent(), {"spec": {"enabled": cure == "correction"}})
    eventually(lambda: [image_of(complete(live, app)) for app in apps] == [wanted] * 2)


def test_a_job_that_failed_before_a_retry_no_longer_counts(live, kubelet):
    kubelet.switch_to(lambda pod: FATES["exit"](pod) | {"phase": "Failed"})
    app = service(kind="CronJob", spec={"jobTemplate": {"spec": {"backoffLimit": 0}}})
    live.create(paced(), app)
    live.kubectl("create", "job", "app-1", "--from=cronjob/app")
    progress(live, "Halted", withdrawn=1)
    (pod,) = live.items(PODS)
    eventually(lambda: timestamp(utcnow()) > pod["metadata"]["creationTimestamp"])
    kubegraft(live, "rollout", "retry", "agent")
    progress(live, "Complete", injected=1)
    live.settled(agent(), "True")


def test_a_new_workload_whose_installer_fails_goes_on_without_it(live):
    live.create(paced(image("absent")), idle := service(name="idle", replicas=0), app := service(kind="StatefulSet"))
    progress(live, "Halted", injected=0)
    assert image_of(complete(live, app)) is None
    assert image_of(live.get(idle)) is None, "or it would fail as soon as it is scaled up"


def test_a_crash_after_the_rollout_is_done_is_still_caught(live):
    (app,) = start(live, service())
    live.create(paced())
    progress(live, "Complete")
    (pod,) = pods(live).values()
    set_status(live, pod, crash_looping(pod))
    progress(live, "Halted", withdrawn=1)
    assert image_of(complete(live, app)) is None


def unblamed(space, app):
    report = space.settled(agent(), "False", "ApplicationFailing")["status"]
    assert [each["reason"] for each in report["workloads"]] == ["ApplicationFailing"]
    lease_renewals(space.client)
    assert "failures" not in space.get(agent())["status"]["rollout"]
    assert image_of(space.get(app))
    assert "PodsCrashing" in reasons(ask(space.cluster, "explain", "deploy/app", "-n", space.name))


def test_an_application_that_was_failing_already_is_reported_and_not_blamed(live):
    app = live.create(service(container(image="crash:1")))
    eventually(lambda: live.items(PODS, fields="status.phase=Running"))
    live.create(paced())
    unblamed(live, app)


def test_nor_is_one_that_is_only_ready_between_its_crashes(live, kubelet):
    (app,) = start(live, service())
    (pod,) = pods(live).values()
    (crashed,), (ready,) = (fate(pod)["containerStatuses"] for fate in (crash_looping, running))
    set_status(live, pod, {"containerStatuses": [crashed | ready | {"restartCount": 4}]})
    kubelet.switch_to(crash_looping)
    live.create(paced())
    unblamed(live, app)


def test_nor_is_one_whose_own_template_changed_during_the_step(live, kubelet):
    (app,) = start(live, service())
    kubelet.switch_to(FATES["pending"])
    live.create(paced())
    progress(live, "Progressing", updated=1)
    live.apply(service(container(image="crash:2")), verb="replace")
    eventually(lambda: any(pod["spec"]["containers"][0]["image"] == "crash:2" for pod in pods(live).values()))
    kubelet.switch_to(by_image)
    unblamed(live, app)


def test_withdrawal_goes_on_under_immediate_and_during_a_pause(live, kubelet):
    apps = start(live, service(), service(name="other"))
    kubelet.switch_to(FATES["pending"])
    live.create(paced(image("crash"), rollout={"strategy": "Immediate"}))
    progress(live, "Progressing", updated=2)
    live.patch(agent(), {"spec": {"rollout": {"paused": True}}})
    progress(live, "Progressing")
    kubelet.switch_to(by_image)
    progress(live, "Halted", withdrawn=2)
    assert [image_of(complete(live, app)) for app in apps] == [None, None]


def test_with_withdrawal_off_the_agent_halts_and_the_workload_stays(live):
    start(live, service(), service(name="other"))
    live.create(paced(bad := image("crash"), rollout={"withdraw": False}))
    progress(live, "Halted", withdrawn=0, updated=1, waiting=1)
    live.settled(agent(), "False", "PodsCrashing")
    lease_renewals(live.client)
    assert images(live) == {"app": bad, "other": None}
    good = set_image(live, image("good"))
    progress(live, "Complete")
    assert images(live) == {"app": good, "other": good}


def test_an_image_that_has_failed_three_times_is_tried_nowhere_else_until_it_has_worked(live, kubelet):
    apps, bad = start(live, *(service(name=f"app-{number}") for number in range(5))), image("absent")
    agents = [
        agent(f"app-{n}", workloadName=f"app-{n}", initContainer={"image": bad}, rollout={"soak": "0s"})
        for n in range(5)
    ]
    live.create(*agents[:3])
    for each in agents[:3]:
        progress(live, "Halted", each, withdrawn=1)
    live.create(*agents[3:])
    for each, app in zip(agents[3:], apps[3:], strict=True):
        live.settled(each, "False", "InstallerImageFailed")
        assert live.get(app)["metadata"]["generation"] == 1

    kubelet.switch_to(running)
    kubegraft(live, "rollout", "retry", "app-3")
    for each in agents[3:]:
        progress(live, "Complete", each)


def test_a_workload_with_no_pod_left_does_not_wait_for_a_secret_that_has_gone(live, kubelet):
    live.create(paced())
    (app,) = start(live, service(replicas=2))
    live.settled(agent())  # or the controller may never see the Secret, and take the agent out at once
    live.delete(SECRET)
    live.settled(agent(), "False", "SecretMissing")
    unmountable = {"waiting": {"reason": "CreateContainerConfigError"}}
    kubelet.switch_to(lambda pod: stuck_in_installer(pod, unmountable) if image_of(pod) else running(pod))
    first, second = pods(live).values()
    live.delete(first)
    eventually(lambda: "CreateContainerConfigError" in str(pods(live)))
    lease_renewals(live.client)
    assert revisions(live) == 1, "one pod still serves"
    live.delete(second)
    eventually(lambda: image_of(complete(live, app)) is None)
    live.create(SECRET)
    kubelet.switch_to(running)
    progress(live, "Complete", injected=1)
