"""Selected pods that fail with the agent, or are refused because of it. Their status is simulated."""

import pytest

from controller.agents.owners.findings import MAX_HELD_BACK
from kube.objects import condition_of, timestamp, utcnow
from kube.resources import PODS
from kubegraft.sandbox.kubelet import crash_looping, status_of
from tests.support.audit import lease_renewals
from tests.support.fleet import by_image, complete, image, pods, progress, set_image, start
from tests.support.injector import other_webhook
from tests.support.lightrun import (
    ARGUMENT,
    JAVA,
    agent,
    bare_pod,
    container,
    env_of,
    image_of,
    policy,
    revisions,
)
from tests.support.owners import job, with_java_pods
from tests.support.pod_agents import RESTARTING, for_pods, installers, next_pod, reasons, switch_on
from tests.support.policies import pods_must
from tests.support.values import merged
from tests.support.waiting import eventually

pytestmark = pytest.mark.usefixtures("can_have_pods")


@pytest.mark.parametrize(
    ("fate", "reason"),
    [
        ("crash", "PodsCrashing"),
        ("absent", "InstallerImagePullFailed"),
        ("unready", "PodsNotReady"),
        ("pending", "PodsNotReady"),
    ],
)
def test_a_bad_revision_reaches_one_owner_whose_next_pods_come_without_it(live, fate, reason):
    apps = start(live, *(with_java_pods(name=f"app-{number}") for number in range(3)))
    live.create(for_pods(image(fate), rollout=RESTARTING | {"timeout": "4s" if reason == "PodsNotReady" else "10m"}))
    live.settled(agent(), "False", reason)
    for app in apps:
        eventually(lambda app=app: complete(live, app) and installers(live, app["metadata"]["name"]) == [None])
    assert sorted(revisions(live, f"app-{number}") for number in range(3)) == [1, 1, 2]
    set_image(live, image("good"), rollout={"timeout": None})
    progress(live, "Complete", updated=3)


def test_an_owner_whose_injected_pods_crash_goes_without_and_the_others_keep_it(live, kubelet):
    installer = switch_on(live, for_pods())["spec"]["initContainer"]["image"]
    kubelet.switch_to(
        lambda pod: (crash_looping if image_of(pod) and "fragile" in pod["metadata"]["name"] else by_image)(pod)
    )
    start(live, with_java_pods(name="fragile"), with_java_pods())
    live.settled(agent(), "False", "HeldBack")
    assert (installers(live, "fragile"), installers(live), image_of(next_pod(live))) == ([None], [installer], installer)
    assert revisions(live, "fragile") == 1

    live.patch(agent(), {"metadata": {"annotations": {"lightrun.com/retry": "1"}}})
    live.settled(agent(), "True")


def test_one_kill_for_memory_costs_no_pod_and_no_agent(live):
    switch_on(live, for_pods())
    start(live, with_java_pods(kind="StatefulSet"))
    ((uid, pod),), now = pods(live).items(), timestamp(utcnow())
    killed = {"terminated": {"exitCode": 137, "reason": "OOMKilled", "finishedAt": now}}
    starting = status_of(pod, {"restartCount": 1, "state": {"running": {"startedAt": now}}, "lastState": killed})
    live.patch(bare_pod(name="app-0"), {"status": starting}, subresource="status")
    assert "heldBack" not in live.settled(agent(), "False", "ApplicationFailing")["status"]["rollout"]
    lease_renewals(live.client)
    live.patch(bare_pod(name="app-0"), {"status": by_image(pod)}, subresource="status")
    live.settled(agent(), "True")
    assert uid in pods(live)


def test_a_crashing_pod_whose_argument_another_injector_removes_is_replaced_once(live, kubelet, tmp_path):
    def overwrite(pod):
        first = pod["spec"]["containers"][0] | {"env": [{"name": "_JAVA_OPTIONS", "value": "-javaagent:/other.jar"}]}
        return merged(pod, {"spec": {"containers": [first]}})

    switch_on(live, for_pods())
    started = set()
    kubelet.switch_to(lambda pod: started.add(pod["metadata"]["uid"]) or crash_looping(pod))
    with other_webhook(live, tmp_path, "pods", overwrite, is_later=True, reinvocationPolicy="IfNeeded"):
        eventually(lambda: ARGUMENT not in str(env_of(next_pod(live))))
        live.create(with_java_pods())
        eventually(lambda: installers(live) == [None])
        lease_renewals(live.client)
    assert len(started) == 2


def test_an_owner_that_has_gone_is_no_longer_held_back(live, kubelet):
    switch_on(live, for_pods(rollout={"timeout": "2s"}))
    kubelet.switch_to(crash_looping)
    live.create(bare_pod())
    live.settled(agent(), "False", "HeldBack")
    live.delete(bare_pod())
    eventually(lambda: "heldBack" not in live.settled(agent(), "True")["status"]["rollout"])


@pytest.mark.slow
def test_many_failed_runs_do_not_halt_the_agent(live, kubelet):
    failed = {"state": {"terminated": {"exitCode": 1, "reason": "Error"}}}
    switch_on(live, for_pods())
    kubelet.switch_to(lambda pod: status_of(pod, failed) | {"phase": "Failed"})

    def fail(*numbers):
        for number in numbers * 2:
            metadata = {"namespace": live.name, "generateName": f"run-{number}-", "labels": JAVA}
            live.client.create(PODS, bare_pod() | {"metadata": metadata})
        eventually(lambda: {f"Pod/run-{number}" for number in numbers} <= {each["workload"] for each in held_back()})

    def held_back():
        return live.get(agent())["status"]["rollout"]["heldBack"]

    fail(*range(MAX_HELD_BACK))
    eventually(lambda: timestamp(utcnow()) > held_back()[0]["time"])
    fail(MAX_HELD_BACK)
    lease_renewals(live.client)
    rollout = live.settled(agent(), "True")["status"]["rollout"]
    assert (len(rollout["heldBack"]), "failures" in rollout) == (MAX_HELD_BACK, False)
    version = live.get(agent())["metadata"]["resourceVersion"]
    lease_renewals(live.client)
    assert live.get(agent())["metadata"]["resourceVersion"] == version


def test_a_jobs_retries_come_without_the_agent_and_its_pods_are_never_deleted(live, kubelet):
    def fail_with_the_agent(pod):
        failed = status_of(pod, {"state": {"terminated": {"exitCode": 1, "reason": "Error"}}}) | {"phase": "Failed"}
        return failed if image_of(pod) else by_image(pod)

    switch_on(live, for_pods())
    kubelet.switch_to(fail_with_the_agent)
    live.create(merged(job(), {"spec": {"parallelism": 2, "completions": 2}}))
    eventually(lambda: sorted(map(bool, installers(live, "job"))) == [False, False, True, True])
    eventually(lambda: reasons(live) == {"Job/job": "HeldBack"})


def test_no_pod_is_refused_for_the_agents_sake(live):
    live.label({"pod-security.kubernetes.io/enforce": "baseline"})
    live.create(for_pods(initContainer={"securityContext": {"capabilities": {"add": ["NET_ADMIN"]}}}))
    assert "violates PodSecurity" in condition_of(live.settled(agent(), "False", "PodsRefused"), "Ready")["message"]
    start(live, with_java_pods())
    assert installers(live) == [None]
    live.label({"pod-security.kubernetes.io/enforce": None})
    eventually(lambda: image_of(next_pod(live)))


def test_a_policy_that_comes_later_does_not_keep_a_deployment_down(live):
    switch_on(live, for_pods(initContainer={"resources": {"limits": {"cpu": "50m"}}}))
    live.settled(agent(), "True")
    live.create(policy("LimitRange", limits=[{"type": "Container", "min": {"cpu": "100m"}}]))
    start(live, with_java_pods(container(resources={"limits": {"cpu": "200m"}})))
    assert installers(live) == [None]


@pytest.mark.parametrize("make", [with_java_pods, job])
def test_the_first_pod_of_a_namespace_gets_past_a_policy_on_registries(live, make):
    everything = "(object.spec.containers + (has(object.spec.initContainers) ? object.spec.initContainers : []))"
    with pods_must(live, f"{everything}.all(each, each.image.startsWith('company/'))"):
        eventually(lambda: live.kubectl("run", "probe", "--image=probe", "--dry-run=server", check=False).returncode)
        live.create(for_pods())
        live.settled(agent(), "True", "AwaitingPods")
        live.create(make(container(image="company/app:1"), name="app"))
        live.settled(agent(), "False", "PodsRefused")
        eventually(lambda: installers(live) == [None])
