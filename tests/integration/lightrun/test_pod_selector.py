"""Pods that are injected as they are created, or that cannot be reached. Their status is simulated."""

import copy

import pytest

from kube.objects import Key, annotations_of, condition_of
from kube.resources import MUTATING_WEBHOOKS, PODS
from tests.support.audit import lease_renewals
from tests.support.fleet import image, pods, progress, set_image, start
from tests.support.injector import other_webhook
from tests.support.lightrun import (
    ARGUMENT,
    JAVA,
    SECRET,
    agent,
    agent_of,
    as_stored,
    bare_pod,
    container,
    env_of,
    image_of,
    revisions,
    short_agent,
    workload,
)
from tests.support.owners import job, with_java_pods
from tests.support.pod_agents import (
    RESTARTING,
    for_pods,
    next_pod,
    reasons,
    reports,
    start_rollout,
    switch_on,
)
from tests.support.waiting import eventually
from webhook.injection.target import template_of

pytestmark = pytest.mark.usefixtures("can_have_pods")


def test_any_owners_pods_get_the_agent_and_no_owner_is_touched(live, audit):
    mark = audit.mark()
    switch_on(live, for_pods(agentTagTemplates=["{kind}/{name}"]))
    (app,) = start(live, with_java_pods())
    live.create(job(), bare_pod())
    start_rollout(live, "canary", 1)
    progress(live, "Complete", matched=4, injected=4, updated=4)
    found = live.items(PODS, labels="lightrun.com/injected=true")
    assert [env_of(pod)["_JAVA_OPTIONS"] for pod in found] == [ARGUMENT] * 4
    tags = [annotations_of(pod)["lightrun.com/agent-metadata"].split('"')[-2] for pod in found]
    assert tags == ["Deployment/app", "Rollout/canary", "Job/job", "Pod/pod"]
    assert template_of(live.get(app)) == as_stored(live, app)
    written = {write[1] for write in audit.writes(mark, live.name)}
    assert written <= {"lightrunjavaagents", "configmaps", "events", "pods"}


def test_a_pod_of_an_injected_template_is_not_injected_again(live):
    live.create(agent("templates", workloadName="app"))
    switch_on(live, for_pods(rollout=RESTARTING))
    start(live, with_java_pods())
    (pod,) = pods(live).values()
    assert (agent_of(pod), str(pod["spec"]).count(ARGUMENT)) == ("templates", 1)
    eventually(lambda: reasons(live) == {"Deployment/app": "ClaimedByOtherAgent"})
    progress(live, "Removed", waiting=0)


def test_pods_are_admitted_while_the_webhook_is_down_and_then_listed(live, stopped, operator):
    switch_on(live, for_pods())
    entries = live.client.get(MUTATING_WEBHOOKS, Key("", "kubegraft"))["webhooks"]
    assert [(each["failurePolicy"], each["rules"][0]["operations"]) for each in entries if "pods" in each["name"]] == [
        ("Ignore", ["CREATE"])
    ]
    with stopped(operator.webhook):
        assert image_of(live.create(bare_pod())) is None
    progress(live, "AwaitingRestart", matched=1, injected=0)


def test_the_webhook_answers_about_pods_from_memory(shop, audit):
    switch_on(shop, for_pods())
    mark = audit.mark()
    for labels in (JAVA, {"runtime": "go"}):
        next_pod(shop, bare_pod(labels=labels))
    lease_renewals(shop.client, 1)
    assert [
        each
        for each in audit.requests(mark)
        if each["user"]["username"].endswith("webhook") and each["verb"] != "watch"
    ] == []


def overwrite_and_add_a_sidecar(pod):
    pod = copy.deepcopy(pod)
    pod["spec"]["containers"][0]["env"] = [{"name": "_JAVA_OPTIONS", "value": "-javaagent:/other.jar"}]
    pod["spec"]["containers"].append(container("proxy"))
    return pod


@pytest.mark.parametrize("is_later", [False, True], ids=["before", "after"])
def test_it_lives_beside_another_injector(live, tmp_path, is_later):
    switch_on(live, for_pods(rollout=RESTARTING))
    with other_webhook(
        live,
        tmp_path,
        "pods",
        lambda pod: overwrite_and_add_a_sidecar(pod) if len(pod["spec"]["containers"]) == 1 else pod,
        is_later=is_later,
    ):
        eventually(lambda: len(next_pod(live)["spec"]["containers"]) == 2)
        start(live, with_java_pods())
        (pod,) = pods(live).values()
        assert (env_of(pod), env_of(pod, "proxy")) == ({"_JAVA_OPTIONS": f"-javaagent:/other.jar {ARGUMENT}"}, {})
        assert len(pod["spec"]["initContainers"]) == 1
        progress(live, "Complete", updated=1)
        assert revisions(live) == 1


def test_old_pods_are_listed_by_owner_and_left_running(live):
    start(live, with_java_pods(replicas=2))
    switch_on(live, for_pods())
    start(live, with_java_pods(name="newer"))
    live.create(bare_pod(container("redis"), name="cache"))
    running = {pod["metadata"]["uid"] for pod in live.items(PODS)}
    set_image(live, image("good"), containerSelector=["app"])
    progress(live, "AwaitingRestart", matched=3, updated=0)
    live.settled(agent(), "True")
    eventually(lambda: reasons(live)["Pod/cache"] == "NoMatchingContainer")
    assert reports(live)["Deployment/app"]["message"].startswith("2 of 2 pods lack the agent")
    assert reports(live)["Deployment/newer"]["message"].startswith("1 of 1 pods have an old one")
    lease_renewals(live.client)
    assert {pod["metadata"]["uid"] for pod in live.items(PODS)} == running


def test_without_its_secret_new_pods_come_without_the_agent(shop):
    switch_on(shop, for_pods())
    shop.delete(SECRET)
    shop.settled(agent(), "False", "SecretMissing")
    eventually(lambda: image_of(next_pod(shop)) is None)


def test_status_says_when_the_entry_for_pods_is_left_out(shop, controller_with):
    with controller_with(KUBEGRAFT_POD_INJECTION="false"):
        shop.create(for_pods())
        shop.settled(agent(), "False", "PodInjectionOff")


def test_a_workload_selector_reports_the_pods_that_it_cannot_reach(live):
    live.create(short_agent(), job(), bare_pod(), bare_pod(name="other", labels={"runtime": "go"}))
    start_rollout(live, "canary", 1)
    eventually(lambda: reasons(live) == dict.fromkeys(["Job/job", "Pod/pod", "Rollout/canary"], "Unreachable"))
    assert "podSelector" in condition_of(live.settled(agent(), "False", "WorkloadNotFound"), "Ready")["message"]
    live.create(workload(labels=JAVA))
    ready = live.settled(agent(), "True")
    assert (ready["status"]["unreachable"], "Job/job" in condition_of(ready, "Ready")["message"]) == (3, True)
    live.create(for_pods(name="pods"))
    eventually(lambda: reasons(live) == {})


def test_an_agent_is_not_ready_while_a_rollout_fails_with_a_deployments_template(live):
    live.create(short_agent(initContainer={"image": image("crash")}))
    borrowed = template_of(live.create(workload(name="ref", labels=JAVA)))
    live.settled(agent(), "True")
    start_rollout(live, "ref", 1, borrowed)
    assert "Rollout/ref" in condition_of(live.settled(agent(), "False", "ApplicationFailing"), "Ready")["message"]
    live.kubectl("delete", "replicaset", "ref-5c")
    live.settled(agent(), "True")
