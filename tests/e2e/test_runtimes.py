"""Lightrun's real Node.js and Python agents in real pods. The server is a stand-in."""

from concurrent.futures import ThreadPoolExecutor

import orjson
import pytest
import urllib3

from kube.resources import PODS
from tests.e2e import images
from tests.e2e.release import HOST, PATIENCE, ready_pods
from tests.support.lightrun import SECRET, bare_pod, cluster_agent, container, opt_in, revisions, workload
from tests.support.lightrun_server import KEY, LightrunServer
from tests.support.pod_agents import next_pod
from tests.support.runtimes import ENV_FROM, agent_for, installer_images
from tests.support.waiting import eventually

INSTALLERS = {"Node": images.NODE_INSTALLER, "Python": images.PYTHON_INSTALLER}
IMAGE_VALUES = {"Node": "--title=from-image", "Python": ""}
PORT = 8000  # The JVM in the same pod has 8080.
VARIABLES = {"quantity": "6", "total": "42"}
LOCKED_DOWN = {
    "runAsNonRoot": True,
    "readOnlyRootFilesystem": True,
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "seccompProfile": {"type": "RuntimeDefault"},
}
# Long enough for an agent to start and open its poll, which the stand-in holds for far longer than a test waits.
JOB_SECONDS = "10"


@pytest.fixture
def server():
    with LightrunServer(HOST) as server:
        yield server


@pytest.fixture
def shop(space):
    opt_in(space)
    space.label({"pod-security.kubernetes.io/enforce": "restricted"})
    return space


def secret_for(server):
    return SECRET | {"stringData": {"lightrun_key": KEY, "pinned_cert_hash": server.pin}}


def spec_for(runtime, server):
    return {
        "serverHostname": server.address,
        "caCertificates": server.ca_pem,
        "imageEnvVarValue": IMAGE_VALUES[runtime],
        "agentTags": ["shop"],
        "agentTagTemplates": ["{name}"],
        "agentNameTemplate": "{kind}-{name}",
        "initContainer": {"image": INSTALLERS[runtime], "securityContext": {"readOnlyRootFilesystem": True}},
    }


def locked_down(name, image, **fields):
    return container(name, image=image, securityContext=LOCKED_DOWN, **fields)


def deployment(*containers):
    return workload(*containers, labels={"runtime": "java"}, replicas=1, terminationGracePeriodSeconds=1)


def answers(space):
    """Of the application's pod, to requests at once, so that each of its workers gets some."""
    (pod,) = eventually(lambda: ready_pods(space, "app=app"), PATIENCE)
    url = f"http://{pod['status']['podIP']}:{PORT}/"
    with urllib3.PoolManager(timeout=30, maxsize=8) as http, ThreadPoolExecutor(8) as pool:
        return list(pool.map(lambda _: http.request("GET", url).json(), range(16)))


def serving(name, image):
    return locked_down(
        name, image, readinessProbe={"httpGet": {"port": PORT}, "periodSeconds": 1, "timeoutSeconds": 10}
    )


def registered(server, count):
    agents = eventually(lambda: len(server.polling()) == count and server.polling(), PATIENCE)
    assert [(agent.name, sorted(agent.tags)) for agent in agents] == [("Deployment-app", ["app", "shop"])] * count
    return agents


def assert_snapshots(space, server, agents, place):
    for agent in agents:
        server.set_breakpoint(agent, *place)
    eventually(lambda: answers(space) and all(agent.snapshots for agent in agents), PATIENCE)
    for agent in agents:
        assert VARIABLES.items() <= agent.variables().items()


def assert_key_is_unseen(space, name):
    (pod,) = ready_pods(space, "app=app")
    containers = (*pod["spec"]["initContainers"], *pod["spec"]["containers"])
    # The stand-in for the Java agent prints its settings, key and all, for other tests to read.
    names = [each["name"] for each in containers if each["image"] != images.JAVA]
    logs = "".join(space.kubectl("logs", pod["metadata"]["name"], "-c", each).stdout for each in names)
    environment = space.kubectl("exec", pod["metadata"]["name"], "-c", name, "--", "cat", "/proc/1/environ").stdout
    assert "installed" in logs
    assert "lightrun-loader" in environment
    assert KEY not in orjson.dumps(pod).decode() + logs + environment


def test_a_node_service_returns_a_snapshot_beside_a_jvm_with_its_own_agent(shop, server):
    node = agent_for("Node", containerSelector=["web"], **spec_for("Node", server))
    java = agent_for("Java", containerSelector=["api"], initContainer={"image": images.INSTALLER})
    app = deployment(locked_down("api", images.JAVA), serving("web", images.NODE_APP))
    shop.apply(secret_for(server), node, java, app)

    assert_snapshots(shop, server, registered(server, 1), images.NODE_BREAKPOINT)
    assert answers(shop)[0] == {"total": 42, "title": "from-image"}
    eventually(lambda: "stand-in agent loaded" in shop.kubectl("logs", "deployment/app", "-c", "api").stdout)
    assert_key_is_unseen(shop, "web")
    assert revisions(shop) == 1
    for manifest in (node, java):
        shop.settled(manifest)


def test_each_worker_of_a_flask_service_returns_a_snapshot(shop, server):
    manifest = agent_for("Python", **spec_for("Python", server))
    shop.apply(secret_for(server), manifest, deployment(serving("app", images.PYTHON_APP)))

    workers = [agent for agent in registered(server, 3) if agent.debuggee["pid"] != 1]
    assert len(workers) == 2
    assert_snapshots(shop, server, workers, images.PYTHON_BREAKPOINT)
    assert {answer["total"] for answer in answers(shop)} == {42}
    assert_key_is_unseen(shop, "app")
    shop.settled(manifest)


def job(name, app):
    pod = bare_pod(app, labels={"job": name}, restartPolicy="Never")
    spec = {"backoffLimit": 0, "template": {"metadata": {"labels": {"job": name}}, "spec": pod["spec"]}}
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": spec}


def test_a_job_in_each_language_registers_and_completes(shop, release, server):
    shop.label(selected := {"fleet": shop.name})
    shop.create(
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}, "data": {"PYTHONPATH": "/app"}}
    )
    apps = {
        "Node": locked_down("app", images.NODE_APP, command=["node", "job.js", JOB_SECONDS]),
        # It finds its module only through the PYTHONPATH that envFrom brings.
        "Python": locked_down(
            "app", images.PYTHON_APP, command=["python", "-m", "job", JOB_SECONDS], workingDir="/opt", envFrom=ENV_FROM
        ),
    }
    release.space.apply(secret_for(server))
    fleet = []
    for runtime, app in apps.items():
        name, spec = runtime.lower(), spec_for(runtime, server)
        fleet.append(cluster_agent(name, selected, runtime=runtime, podSelector={"matchLabels": {"job": name}}, **spec))
        release.space.apply(fleet[-1])
        probe = bare_pod(app, labels={"job": name})
        # Ten times, since either replica of the webhook may answer.
        eventually(lambda probe=probe: all(installer_images(next_pod(shop, probe)) for _ in range(10)))
        shop.create(job(name, app))

    shop.kubectl("wait", "--for=condition=Complete", "job/node", "job/python", "--timeout=100s")
    assert sorted((agent.name, sorted(agent.tags)) for agent in server.polling()) == [
        ("Job-node", ["node", "shop"]),
        ("Job-python", ["python", "shop"]),
    ]
    for pod in shop.items(PODS):
        assert shop.kubectl("logs", pod["metadata"]["name"], "-c", "app").stdout == "total 42\n"
    for manifest in fleet:
        release.space.delete(manifest)
