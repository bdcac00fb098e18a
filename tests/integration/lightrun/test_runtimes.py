"""Node.js and Python agents, alone and beside Java's. The pods are simulated."""

import pytest

from kube.objects import Key, version_of
from kube.resources import CONFIG_MAPS, DEPLOYMENTS
from kubegraft.sandbox.kubelet import SimulatedKubelet, crash_looping, running
from tests.support.audit import lease_renewals
from tests.support.fleet import RECREATE, by_image, complete, image, pods, progress, service, start
from tests.support.injector import other_webhook
from tests.support.lightrun import JAVA, KINDS, bare_pod, container, env_of, pod_of, restored, revisions, workload
from tests.support.pod_agents import next_pod
from tests.support.runtimes import OPTIONS, REQUIRE, VARIABLES, agent_for, declaring, installer_images, would_start
from tests.support.values import merged
from tests.support.waiting import eventually
from webhook.injection.target import template_of

SERVER_SIDE = ("--server-side",)
MIGRATION = {"initContainers": [{"name": "migrate", "image": "app:1"}]}
for_each_runtime = pytest.mark.parametrize("runtime", VARIABLES)


@for_each_runtime
def test_every_kind_of_workload_is_injected_and_restored(shop, runtime):
    apps = [workload(declaring(runtime, "own"), kind=kind, labels=JAVA) for kind in KINDS]
    manifest = agent_for(runtime)
    shop.apply(manifest, *apps)
    progress(shop, "Complete", manifest, injected=len(KINDS))
    expected = f"own {REQUIRE}" if runtime == "Node" else f"{OPTIONS[runtime]}:own"
    assert [env_of(shop.get(app)) for app in apps] == [{VARIABLES[runtime]: expected}] * len(KINDS)
    assert shop.client.get(CONFIG_MAPS, Key(shop.name, f"lightrunagent-{runtime.lower()}-cm-agent"))
    assert revisions(shop) == 1
    shop.delete(manifest)
    for app in apps:
        restored(shop, app)


@for_each_runtime
@pytest.mark.parametrize("flags", [(), SERVER_SIDE], ids=["client-side", "server-side"])
def test_applying_again_changes_nothing_and_a_newly_declared_value_is_kept(shop, runtime, flags):
    manifest, app = agent_for(runtime, imageEnvVarValue="image"), workload(container(), labels=JAVA)
    shop.apply(manifest, app, flags=flags)
    shop.settled(manifest)
    first = template_of(shop.get(app))
    assert "image" in env_of(shop.get(app))[VARIABLES[runtime]]
    shop.apply(app, flags=flags)
    assert template_of(shop.get(app)) == first

    shop.apply(own := workload(declaring(runtime, "own"), labels=JAVA), flags=flags)
    assert env_of(shop.get(app))[VARIABLES[runtime]].replace(OPTIONS[runtime], "").strip(" :") == "own"
    shop.apply(app, flags=flags)
    assert pod_of(shop.get(app)) == first["spec"]
    shop.apply(own, flags=flags)
    shop.delete(manifest)
    restored(shop, own)


def test_python_without_the_value_of_its_image_is_warned_about(shop):
    shop.create(manifest := agent_for("Python"))
    assert "spec.imageEnvVarValue" in shop.apply(workload(container(), labels=JAVA)).stderr
    eventually(lambda: [each["reason"] for each in shop.get(manifest)["status"]["workloads"]] == ["VariableCreated"])
    shop.settled(manifest)


@for_each_runtime
def test_a_pod_selector_reaches_a_bare_pod(shop, can_have_pods, runtime):
    shop.create(manifest := agent_for(runtime, podSelector={"matchLabels": JAVA}))
    eventually(lambda: installer_images(next_pod(shop)))
    assert env_of(shop.create(bare_pod())) == {VARIABLES[runtime]: OPTIONS[runtime]}
    eventually(lambda: shop.get(manifest)["status"]["injected"] == 1)
    shop.delete(manifest)
    eventually(lambda: not installer_images(next_pod(shop)))


# Two runtimes in one pod


def paced_for(runtime, containers, installer=None):
    spec = {"initContainer": {"image": installer or image("good")}, "rollout": {"soak": "0s"}}
    return agent_for(runtime, containerSelector=containers, **spec)


@pytest.fixture
def mixed(live):
    """A running Deployment that has been given a Java agent and a Node.js agent of the same name."""
    (app,) = start(live, service(container("api"), container("web")))
    java, node = paced_for("Java", ["api"]), paced_for("Node", ["web"])
    live.create(java, node)
    for manifest in (java, node):
        progress(live, "Complete", manifest, updated=1)
    complete(live, app)
    return app, java, node


def image_in(manifest):
    return manifest["spec"]["initContainer"]["image"]


def test_each_agent_of_a_pod_is_removed_by_itself(live, mixed):
    app, java, node = mixed
    assert installer_images(live.get(app)) == {"Java": image_in(java), "Node": image_in(node)}
    live.delete(java)
    assert installer_images(live.get(app)) == {"Node": image_in(node)}
    assert (env_of(live.get(app), "api"), env_of(live.get(app), "web")) == ({}, {"NODE_OPTIONS": REQUIRE})
    live.settled(node)
    live.delete(node)
    restored(live, app)


def test_a_bad_revision_of_one_is_withdrawn_and_the_other_is_not_blamed(live, mixed):
    app, java, node = mixed
    good, serving = template_of(live.get(app)), eventually(lambda: len(found := pods(live)) == 1 and found.keys())
    live.patch(node, {"spec": {"initContainer": {"image": image("exit")}}})
    progress(live, "Halted", node, withdrawn=1)
    eventually(lambda: template_of(live.get(app)) == good)
    assert serving <= pods(live).keys()
    assert not progress(live, "Complete", java)["status"]["rollout"].get("failures")
    live.settled(java)


def test_the_removal_of_one_waits_for_the_trial_of_the_other(shop):
    app, java, node = (
        service(container(), spec=RECREATE),
        paced_for("Java", None),
        paced_for("Node", None, image("crash")),
    )
    with SimulatedKubelet(shop.client, shop.name, by_image):
        shop.apply(java, app)
        complete(shop, app)
        progress(shop, "Complete", java, updated=1)
    # With no kubelet, the trial stays undecided.
    shop.create(node)
    eventually(lambda: "Node" in installer_images(shop.get(app)))
    eventually(lambda: not shop.get(app)["status"].get("readyReplicas"))
    shop.patch(java, {"spec": {"enabled": False}})
    progress(shop, "Progressing", java, waiting=1)
    assert "Java" in installer_images(shop.get(app))
    with SimulatedKubelet(shop.client, shop.name, by_image):
        progress(shop, "Halted", node)
        restored(shop, app)
    shop.delete(app)


# Node.js exits if the file that --require names is missing


def test_a_merge_that_drops_all_that_it_can_leaves_the_injection_whole(shop):
    full = workload(
        container("app"),
        container("other", volumeMounts=[{"name": "data", "mountPath": "/data"}]),
        labels=JAVA,
        volumes=[{"name": "data", "emptyDir": {}}],
        **MIGRATION,
    )
    shop.apply(manifest := agent_for("Node"), merged(full, {"spec": {"template": {"metadata": {"annotations": JAVA}}}}))
    shop.settled(manifest)
    shop.apply(bare := workload(container("app"), container("other"), labels=JAVA))
    assert env_of(shop.get(bare)) == {"NODE_OPTIONS": REQUIRE}
    assert would_start(shop.get(bare))
    shop.delete(manifest)
    restored(shop, bare)


def test_the_controller_takes_out_what_a_merge_has_broken_while_the_webhook_is_down(shop, operator, stopped):
    app, manifest = workload(container(), labels=JAVA), agent_for("Node")
    shop.apply(manifest, workload(container(), labels=JAVA, **MIGRATION))
    shop.settled(manifest)
    with stopped(operator.webhook):
        with stopped(operator.controller):
            shop.apply(app)
            assert not would_start(shop.get(app))
        restored(shop, app)
        shop.settled(manifest, "False", "WebhookNotApplied")
        eventually(lambda: "Restored" in shop.events(manifest))
    shop.settled(manifest)
    assert env_of(shop.get(app)) == {"NODE_OPTIONS": REQUIRE}
    assert would_start(shop.get(app))


def test_a_stateful_set_whose_pod_was_made_in_such_an_outage_recovers(shop, operator, stopped):
    app, manifest = service(container(), kind="StatefulSet"), agent_for("Node")
    with SimulatedKubelet(shop.client, shop.name, lambda pod: (running if would_start(pod) else crash_looping)(pod)):
        shop.apply(manifest, service(container(), kind="StatefulSet", **MIGRATION))
        complete(shop, app)
        shop.settled(manifest)
        with stopped(operator.controller), stopped(operator.webhook):
            shop.apply(app)
            eventually(lambda: not all(map(would_start, pods(shop).values())))
        eventually(
            lambda: [would_start(pod) and env_of(pod) for pod in pods(shop).values()] == [{"NODE_OPTIONS": REQUIRE}]
        )
        complete(shop, app)
    shop.delete(app)


def test_a_later_webhook_that_drops_the_installer_causes_no_write_loop(shop, tmp_path):
    app, manifest = workload(container(), labels=JAVA), agent_for("Node")

    def without_init_containers(obj):
        return merged(obj, {"spec": {"template": {"spec": {"initContainers": None}}}})

    with other_webhook(
        shop, tmp_path, "deployments", without_init_containers, is_later=True, reinvocationPolicy="IfNeeded"
    ):
        probe = merged(workload(**MIGRATION), {"metadata": {"namespace": shop.name}})
        eventually(lambda: "initContainers" not in pod_of(shop.client.dry_run().create(DEPLOYMENTS, probe)))
        shop.apply(manifest, app)
        shop.settled(manifest, "False", "WebhookNotApplied")
        revisions(shop)
        before = version_of(shop.get(app))
        lease_renewals(shop.client)
        assert version_of(shop.get(app)) == before
    shop.delete(manifest)


def test_set_env_leaves_the_option_in_no_container_that_lacks_the_file(shop):
    app, manifest = workload(container(), container("other"), labels=JAVA, **MIGRATION), agent_for("Node")
    shop.apply(manifest, app)
    shop.kubectl("set", "env", "deployment/app", f"NODE_OPTIONS={REQUIRE} --inspect")
    stored = shop.get(app)
    assert would_start(stored)
    assert env_of(stored) == {"NODE_OPTIONS": f"--inspect {REQUIRE}"}
    assert pod_of(stored)["initContainers"][0]["env"] == [{"name": "NODE_OPTIONS", "value": "--inspect"}]


def test_a_pod_of_such_a_template_loses_the_option(shop, can_have_pods):
    shop.apply(agent_for("Node"), app := workload(container(), labels=JAVA))
    broken = merged(bare_pod() | template_of(shop.get(app)), {"metadata": {"name": "pod"}})
    del broken["spec"]["initContainers"]
    assert not would_start(broken)
    assert env_of(next_pod(shop, broken)) == {}


def test_a_rollback_during_an_outage_to_an_agent_that_has_gone_can_start(shop, operator, stopped):
    app, manifest = workload(container(), labels=JAVA), agent_for("Node")
    shop.apply(manifest, app)
    shop.settled(manifest)
    assert revisions(shop) == 1
    shop.delete(manifest)
    assert revisions(shop) == 2
    with stopped(operator.webhook):
        shop.kubectl("rollout", "undo", "deployment/app")
        assert env_of(shop.get(app)) == {"NODE_OPTIONS": REQUIRE}
        assert would_start(shop.get(app))
    restored(shop, app)
