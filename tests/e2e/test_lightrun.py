"""A real JVM, with stand-ins for Lightrun's init image and agent."""

from contextlib import contextmanager
from itertools import count

from kube.objects import Key
from kube.resources import CRDS, DEPLOYMENTS, MUTATING_WEBHOOKS, PODS
from tests.e2e.images import BUSYBOX, INSTALLER, JAVA, JAVA_WITH_OPTIONS
from tests.e2e.release import PATIENCE, ready_pods
from tests.support.lightrun import (
    BY_LABEL,
    SECRET,
    agent,
    as_stored,
    bare_pod,
    cluster_agent,
    container,
    installer_of,
    opt_in,
    revisions,
    short_agent,
    workload,
)
from tests.support.values import merged
from tests.support.waiting import eventually, repeating
from webhook.injection.target import template_of

JAVA_LABEL = {"runtime": "java"}
AGENT = agent(**BY_LABEL, agentCliFlags="--flag", agentConfig={"colour": "green"}, initContainer={"image": INSTALLER})
RESTRICTED = {
    "runAsNonRoot": True,
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "seccompProfile": {"type": "RuntimeDefault"},
}


def java(name, pod=None, **fields):
    app = container(**{"image": JAVA} | fields)
    return workload(app, name=name, labels=JAVA_LABEL, replicas=1, terminationGracePeriodSeconds=0, **(pod or {}))


def started(space, name, *, injected=True):
    """The log of an application's only pod, once its JVM is up."""

    def log():
        pods = ready_pods(space, f"app={name}")
        assert [bool(pod["spec"].get("initContainers")) for pod in pods] == [injected]
        text = space.kubectl("logs", pods[0]["metadata"]["name"], "-c", "app").stdout
        return "started with" in text and text

    return eventually(log, PATIENCE)


def test_helm_test_passes(release):
    release.helm("test", "kubegraft")
    assert "ok: the webhook is ready" in release.space.kubectl("logs", "kubegraft-selftest").stdout
    assert len(release.pods("webhook")) == 2
    assert release.pods("webhook")[0]["spec"]["containers"][0]["ports"][1] == {
        "name": "https",
        "containerPort": 10250,
        "protocol": "TCP",
    }


def test_the_jvm_loads_the_agent_beside_the_users_own_options(space):
    options = {"options": "-Dflavour=value-from", "JAVA_TOOL_OPTIONS": "-Dflavour=env-from"}
    reference = {"configMapKeyRef": {"name": "jvm", "key": "options"}}
    opt_in(space)
    space.apply(
        SECRET,
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "jvm"}, "data": options},
        AGENT,
        java("literal", options="-Dflavour=literal"),
        java("value-from", env=[{"name": "JAVA_TOOL_OPTIONS", "valueFrom": reference}]),
        java("env-from", envFrom=[{"configMapRef": {"name": "jvm"}}]),
        java("root", {"securityContext": {"runAsUser": 0}}, options="-Dflavour=root"),
        java("group", {"securityContext": {"runAsUser": 1000680000, "runAsGroup": 5}}, options="-Dflavour=group"),
    )
    for name in ("literal", "value-from", "env-from", "root", "group"):
        log = started(space, name)
        assert "stand-in agent loaded with [--flag]" in log
        assert f"started with flavour {name}" in log
        assert "colour=green\ncom.lightrun.server=https://lightrun.example\ncom.lightrun.secret=key-one" in log
        assert revisions(space, name) == 1


def test_a_short_spec_leaves_the_options_that_an_image_sets(space):
    opt_in(space)
    space.apply(SECRET, short_agent(initContainer={"image": INSTALLER}), java("app", image=JAVA_WITH_OPTIONS))
    log = started(space, "app")
    assert "stand-in agent loaded" in log
    assert "started with flavour image" in log


def test_a_jobs_jvm_loads_a_cluster_agent_with_the_copied_key(space, release):
    space.label(selected := {"fleet": space.name})
    opt_in(space)
    fleet = cluster_agent(
        namespaces=selected, podSelector={"matchLabels": JAVA_LABEL}, initContainer={"image": INSTALLER}
    )
    release.space.apply(SECRET, fleet)
    release.space.settled(fleet, "True", "AwaitingPods")
    pod = bare_pod(container(image=JAVA, options="-Dflavour=job"), restartPolicy="Never")
    probe = merged(pod, {"metadata": {"namespace": space.name}})
    eventually(lambda: all(installer_of(space.client.dry_run().create(PODS, probe)) for _ in range(10)))

    template = {"metadata": {"labels": JAVA_LABEL | {"app": "report"}}, "spec": pod["spec"]}
    job = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "report"}, "spec": {"template": template}}
    space.create(job)
    space.kubectl("wait", "--for=condition=Complete", "job/report", "--timeout=100s")
    log = space.kubectl("logs", "job/report", "-c", "app").stdout
    assert "stand-in agent loaded" in log
    assert "com.lightrun.secret=key-one" in log
    assert installer_of(space.get(job)) is None
    release.space.delete(fleet)


def test_a_rotated_secret_reaches_the_jvm_and_a_broken_installer_is_reported(space):
    opt_in(space)
    space.label({"pod-security.kubernetes.io/enforce": "restricted"})
    space.apply(SECRET, AGENT, java("app", securityContext=RESTRICTED))
    assert "secret=key-one" in started(space, "app")
    space.settled(AGENT)  # only a key that the controller has seen can be rotated
    space.patch(SECRET, {"stringData": {"lightrun_key": "key-two"}})
    eventually(lambda: "secret=key-two" in started(space, "app"), PATIENCE)

    for installer, reason in [
        ({"image": "localhost/absent:1", "imagePullPolicy": "Never"}, "InstallerImagePullFailed"),
        ({"image": INSTALLER, "securityContext": {"runAsGroup": 5}}, "InstallerFailed"),
    ]:
        space.patch(AGENT, {"spec": {"initContainer": installer}})
        space.settled(AGENT, "False", reason)
    assert "secret=key-two" in started(space, "app"), "the rollout is stuck, and the running pod stays"


@contextmanager
def stream_of_applies(space):
    """Create Deployments throughout a block, and require that each came back injected."""
    numbers = count()

    def apply():
        app = workload(container(image=BUSYBOX), name=f"stream-{next(numbers)}", labels=JAVA_LABEL)
        installer = installer_of(space.create(app))
        space.delete(app, wait=False)
        return installer

    with repeating(apply, 0.1) as installers:
        yield
    print(f"{len(installers)} applies")
    assert len(installers) > 20
    assert [number for number, installer in enumerate(installers) if not installer] == []


def test_no_apply_is_missed_while_a_webhook_pod_is_deleted_and_the_chart_upgraded(space, release):
    def names():
        return {pod["metadata"]["name"] for pod in release.pods("webhook")}

    opt_in(space)
    space.apply(SECRET, AGENT, java("app"))
    started(space, "app")
    (running,) = ready_pods(space, "app=app")
    with stream_of_applies(space):
        release.space.kubectl("delete", "pod", min(names()))
        first = eventually(lambda: len(names()) == 2 and names(), PATIENCE)
        release.upgrade({"logLevel": "debug"})
        for name in first:
            release.space.kubectl("wait", "--for=delete", f"pod/{name}", "--timeout=100s")
    assert not names() & first
    space.settled(AGENT)
    assert [pod["metadata"]["uid"] for pod in ready_pods(space, "app=app")] == [running["metadata"]["uid"]]


def test_uninstall_restores_workloads_and_nothing_hangs(space, release):
    app = java("app", options="-Dflavour=literal")
    opt_in(space)
    space.apply(SECRET, AGENT, app, flags=["--server-side"])
    assert "stand-in agent loaded" in started(space, "app")

    release.helm("uninstall", "kubegraft", "--wait")
    stored = space.get(app)
    assert template_of(stored) == as_stored(space, app)
    assert {entry["manager"] for entry in stored["metadata"]["managedFields"]} <= {"kubectl", "kube-controller-manager"}
    log = started(space, "app", injected=False)
    assert "agent loaded" not in log
    assert "flavour literal" in log
    assert release.space.items(DEPLOYMENTS) == []
    assert space.client.find(MUTATING_WEBHOOKS, Key("", "kubegraft")) is None
    assert space.client.find(CRDS, Key("", "lightrunjavaagents.agents.lightrun.com"))
    assert "finalizers" not in space.get(AGENT)["metadata"]
    space.delete(AGENT)
