"""The short spec on a real API server: handovers, pull secrets, and what a selector passes over."""

from kube.objects import Key, annotations_of, condition_of
from kube.resources import SERVICE_ACCOUNTS
from tests.support.fleet import by_image, complete, image, pods, progress, service, start
from tests.support.lightrun import (
    JAVA,
    SECRET,
    agent,
    agent_of,
    container,
    image_of,
    pod_of,
    restored,
    revisions,
    short_agent,
    workload,
)
from tests.support.waiting import eventually
from webhook.injection.target import template_of


def test_a_canary_agent_takes_a_workload_and_gives_it_back_without_a_restart(live):
    common = {"initContainer": {"image": image("good")}, "rollout": {"soak": "0s"}}
    broad, canary = (
        short_agent(**common),
        short_agent("canary", priority=1, workloadSelector={"matchLabels": {"ring": "0"}}, **common),
    )
    live.create(broad)
    app, other = start(live, service(), service(name="other"))
    progress(live, "Complete", injected=2)
    live.create(canary)
    live.settled(canary, "False", "WorkloadNotFound")
    live.patch(SECRET, {"stringData": {"lightrun_key": "key-two"}})
    eventually(lambda: "lightrun.com/secret-rotation" in annotations_of(template_of(live.get(app))))
    complete(live, app)
    progress(live, "Complete", updated=2)
    eventually(lambda: len(pods(live)) == 1)
    running = pods(live).keys()

    live.patch(app, {"metadata": {"labels": {"ring": "0"}}})
    progress(live, "Complete", canary, injected=1)
    progress(live, "Complete", broad, injected=1)
    assert (agent_of(live.get(app)), agent_of(live.get(other))) == ("canary", "agent")
    live.delete(canary)
    progress(live, "Complete", broad, injected=2)
    assert (agent_of(live.get(app)), revisions(live), pods(live).keys()) == ("agent", 2, running)
    assert "PodsRemain" not in live.events(canary)


def test_an_heir_outlives_the_agent_that_wrote_the_template(injected):
    before = template_of(injected.get(workload()))
    injected.create(agent("heir"))
    injected.settled(agent("heir"), "False", "ClaimedByOtherAgent")
    injected.delete(agent())
    injected.settled(agent("heir"))
    injected.apply(workload(), verb="replace")
    assert (agent_of(injected.get(workload())), template_of(injected.get(workload()))) == ("heir", before)
    injected.delete(agent("heir"))
    restored(injected, workload())


def test_a_selected_workload_without_the_container_is_listed_and_the_agent_is_ready(shop):
    shop.create(
        short_agent(containerSelector=["app*"]),
        workload(labels=JAVA),
        workload(container("redis"), name="cache", labels=JAVA),
    )
    status = progress(shop, "Complete", matched=2, injected=1)["status"]
    assert [(each["name"], each["reason"]) for each in status["workloads"]] == [("cache", "NoMatchingContainer")]
    shop.settled(agent(), "True", "Injected")


def test_a_variable_that_may_hide_the_images_gives_a_warning(shop):
    shop.create(agent())
    assert "hides any that its image sets" in shop.apply(workload(container())).stderr


def with_pull_secrets(*names):
    secrets = [{"name": name} for name in names]
    return short_agent(initContainer={"image": image("good"), "imagePullSecrets": secrets}, rollout={"soak": "0s"})


def test_pull_secrets_survive_an_apply_and_go_with_the_agent(shop):
    app = workload(labels=JAVA, imagePullSecrets=[{"name": "theirs"}])
    shop.create(with_pull_secrets("ours"))
    for _ in range(2):
        shop.apply(app, flags=["--server-side"])
    assert (pod_of(shop.get(app))["imagePullSecrets"], revisions(shop)) == ([{"name": "theirs"}, {"name": "ours"}], 1)
    shop.settled(agent())
    shop.delete(agent())
    restored(shop, app)


def test_no_workload_loses_the_pull_secrets_of_its_service_account(live, kubelet):
    account = Key(live.name, "default")
    eventually(lambda: live.client.patch(SERVICE_ACCOUNTS, account, {"imagePullSecrets": [{"name": "theirs"}]}))
    eventually(lambda: "theirs" in str(live.json("run", "probe", "--image=probe", "--dry-run=server")))
    (running,) = start(live, service())
    live.create(with_pull_secrets("ours"))
    refused = live.settled(agent(), "False", "PodsRefused")
    assert "ServiceAccount (theirs)" in condition_of(refused, "Ready")["message"]
    assert revisions(live) == 1

    kubelet.switch_to(lambda pod: None if image_of(pod) and "theirs" not in str(pod["spec"]) else by_image(pod))
    deployed = service(name="new")
    assert image_of(live.create(deployed))
    eventually(lambda: image_of(complete(live, deployed)) is None)

    live.patch(agent(), {"spec": with_pull_secrets("ours", "theirs")["spec"]})
    progress(live, "Complete", injected=2)
    assert image_of(live.get(running))
