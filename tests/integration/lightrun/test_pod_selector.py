"""Pods that are injected as they are created. Their status is simulated, and no Argo Rollouts controller runs."""

import copy

import pytest

from controller.agents.owners.findings import MAX_HELD_BACK
from kube.objects import Key, annotations_of, condition_of, timestamp, utcnow
from kube.resources import MUTATING_WEBHOOKS, PODS, SERVICE_ACCOUNTS
from kubegraft.sandbox.kubelet import crash_looping, status_of
from tests.support import owners
from tests.support.audit import lease_renewals
from tests.support.fleet import by_image, complete, image, pods, progress, set_image, start, watched
from tests.support.injector import other_webhook
from tests.support.lightrun import (
    ARGUMENT,
    JAVA,
    OTHER_SECRET,
    SECRET,
    agent,
    agent_of,
    as_stored,
    bare_pod,
    container,
    env_of,
    image_of,
    policy,
    revisions,
    short_agent,
    workload,
)
from tests.support.owners import argo_rollout, job, with_java_pods
from tests.support.policies import pods_must
from tests.support.values import merged
from tests.support.waiting import eventually
from webhook.injection.target import template_of

RESTARTING = {"restartPods": True}


@pytest.fixture(autouse=True)
def _can_have_pods(shop):
    eventually(lambda: shop.client.find(SERVICE_ACCOUNTS, Key(shop.name, "default")))
    yield
    shop.kubectl("delete", "lrja", "--all", "--wait=false")


def for_pods(installer=None, name="agent", rollout=None, **spec):
    base = {"initContainer": {"image": installer or image("good")}, "rollout": {"soak": "0s", **(rollout or {})}}
    return short_agent(name, **merged(base | {"podSelector": {"matchLabels": JAVA}}, spec))


def next_pod(space, pod=None):
    return space.client.dry_run().create(
        PODS, merged(pod or bare_pod(name="probe"), {"metadata": {"namespace": space.name}})
    )


def switch_on(space, manifest):
    space.create(manifest)
    eventually(lambda: image_of(next_pod(space)) == manifest["spec"]["initContainer"]["image"])
    return manifest


def start_rollout(space, name, replicas, template=None):
    rollout = merged(argo_rollout(name=name), {"spec": {"replicas": replicas, "template": template or {}}})
    owners.start_rollout(space, rollout)
    space.patch(rollout, {"status": {"phase": "Healthy", "observedGeneration": "1"}}, subresource="status")
    eventually(lambda: sum("startTime" in pod["status"] for pod in pods(space, name).values()) == replicas)
    return rollout


def installers(space, name="app"):
    return [image_of(pod) for pod in pods(space, name).values()]


def reports(space):
    return {f"{each['kind']}/{each['name']}": each for each in space.get(agent())["status"].get("workloads", ())}


def reasons(space):
    return {name: report["reason"] for name, report in reports(space).items()}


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
    assert reasons(live) == {"Job/job": "HeldBack"}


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
