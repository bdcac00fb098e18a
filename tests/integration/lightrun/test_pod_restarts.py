"""Restarting the owners of selected pods. The pods are simulated, and no Argo Rollouts controller runs."""

import pytest

from tests.support.audit import lease_renewals
from tests.support.fleet import image, pods, progress, start, watched
from tests.support.lightrun import (
    OTHER_SECRET,
    agent,
    bare_pod,
    container,
    revisions,
    workload,
)
from tests.support.owners import job, with_java_pods
from tests.support.pod_agents import RESTARTING, for_pods, installers, reasons, reports, start_rollout, switch_on
from tests.support.values import merged
from tests.support.waiting import eventually

pytestmark = pytest.mark.usefixtures("can_have_pods")


def test_restarts_are_paced_and_spare_jobs_and_unknown_owners(live):
    apps = start(
        live,
        *(with_java_pods(name=f"app-{number}") for number in range(5)),
        with_java_pods(name="db", kind="StatefulSet"),
    )
    live.create(job(), bare_pod())
    spared = eventually(lambda: pods(live, "job").keys()), live.get(bare_pod())["metadata"]["uid"]
    with watched(live.client, live.name) as history:
        live.create(for_pods(first := image("good"), rollout=RESTARTING | {"maxConcurrent": 2}))
        progress(live, "AwaitingRestart", updated=6, waiting=2)
        assert 1 <= history.peak <= 2
    assert [installers(live, app["metadata"]["name"]) for app in apps] == [[first]] * 6
    assert [revisions(live, f"app-{number}") for number in range(5)] == [2] * 5
    assert (pods(live, "job").keys(), live.get(bare_pod())["metadata"]["uid"]) == spared

    live.delete(agent())
    assert [installers(live, app["metadata"]["name"]) for app in apps] == [[None]] * 6


def test_a_daemon_set_is_restarted_too(live):
    node = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": live.name}}
    daemon = merged(
        with_java_pods(kind="DaemonSet"), {"spec": {"template": {"spec": {"tolerations": [{"operator": "Exists"}]}}}}
    )
    live.create(node, daemon)
    try:
        eventually(lambda: live.get(daemon)["status"]["numberReady"] == 1)
        live.create(for_pods(installer := image("good"), rollout=RESTARTING))
        progress(live, "Complete", updated=1)
        assert installers(live) == [installer]
    finally:
        live.delete(daemon)
        live.delete(node)


def test_an_equal_agent_takes_pods_over_without_a_restart(live):
    first = switch_on(live, for_pods(installer := image("good"), rollout=RESTARTING))
    start(live, with_java_pods())
    progress(live, "Complete", updated=1)
    live.create(heir := for_pods(installer, "heir", RESTARTING, priority=1))
    progress(live, "Complete", heir, updated=1)
    live.delete(first)
    assert revisions(live) == 1


def test_a_rollout_is_asked_to_restart_unless_that_would_evict_its_only_pod(live):
    several, single = start_rollout(live, "several", 2), start_rollout(live, "single", 1)
    live.create(for_pods(installer := image("good"), rollout=RESTARTING))
    eventually(lambda: live.get(several)["spec"]["restartAt"])
    progress(live, "Progressing")
    live.kubectl("delete", "pods", "-l", "app=several")
    progress(live, "AwaitingRestart", updated=1)
    assert installers(live, "several") == [installer] * 2
    assert "would evict all its pods" in reports(live)["Rollout/single"]["message"]
    assert live.get(single)["spec"] == single["spec"]


def test_a_restart_that_does_not_help_is_not_repeated(live):
    rollout = start_rollout(live, "deaf", 2)
    live.create(for_pods(rollout=RESTARTING | {"timeout": "2s"}))
    eventually(lambda: reasons(live) == {"Rollout/deaf": "NotRestarted"})
    lease_renewals(live.client)
    assert live.get(rollout)["metadata"]["generation"] == 2


def test_an_owner_whose_pods_are_labelled_later_is_not_restarted(live):
    start(live, workload(replicas=1))
    live.kubectl("label", "pods", "--all", "runtime=java")
    live.create(for_pods(rollout=RESTARTING))
    eventually(lambda: reasons(live) == {"Deployment/app": "NotRestarted"})
    assert revisions(live) == 1
    live.settled(agent(), "True")


def test_a_rival_leaves_the_pods_of_an_agent_that_has_lost_its_secret(live):
    live.create(OTHER_SECRET)
    first = switch_on(live, for_pods(name="first", priority=1, secretName="other"))
    start(live, with_java_pods())
    live.create(for_pods(rollout=RESTARTING))
    eventually(lambda: reasons(live) == {"Deployment/app": "ClaimedByOtherAgent"})
    live.delete(OTHER_SECRET)
    live.settled(first, "False", "SecretMissing")
    eventually(lambda: reasons(live) == {})
    progress(live, "Removed", waiting=0, updated=0)
    lease_renewals(live.client)
    assert revisions(live) == 1


def test_two_agents_can_share_the_pods_of_one_owner(live):
    only_one = {"matchLabels": {"statefulset.kubernetes.io/pod-name": "app-0"}}
    canary = for_pods(special := image("good"), "canary", RESTARTING, priority=1, podSelector=only_one)
    live.create(canary)
    live.settled(canary)
    broad = switch_on(live, for_pods(usual := image("good"), rollout=RESTARTING))
    (app,) = start(live, with_java_pods(kind="StatefulSet", replicas=2))
    for each in (canary, broad):
        progress(live, "Complete", each, updated=1)
        live.settled(each)
    assert (installers(live), live.get(app)["metadata"]["generation"]) == ([special, usual], 1)


def test_a_deleted_agent_does_not_wait_for_ever_for_an_owner_that_is_never_ready(live):
    switch_on(live, for_pods(rollout=RESTARTING | {"timeout": "2s"}))
    live.create(with_java_pods(container(image="unready:1")))
    eventually(lambda: live.get(agent())["status"]["injected"] == 1)
    live.delete(agent())
    assert revisions(live) == 1


def test_nothing_is_restarted_while_the_webhook_is_down(live, stopped, operator):
    start(live, with_java_pods())
    with stopped(operator.webhook):
        live.create(for_pods(rollout=RESTARTING))
        live.settled(agent(), "False", "WebhookNotApplied")
        assert revisions(live) == 1
    progress(live, "Complete", updated=1)
