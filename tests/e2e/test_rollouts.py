"""Bad agents in real pods."""

import socket
from contextlib import contextmanager

from tests.e2e.images import BUSYBOX, INSTALLER, JAVA, UNLOADABLE
from tests.e2e.release import PATIENCE, ready_pods
from tests.support.fleet import is_complete, pods, service
from tests.support.lightrun import SECRET, agent, container, image_of, opt_in
from tests.support.waiting import eventually, repeating

SERVICE = {
    "apiVersion": "v1",
    "kind": "Service",
    "metadata": {"name": "app"},
    "spec": {"selector": {"app": "app"}, "ports": [{"port": 8080}]},
}


def server(**fields):
    """It has what any service needs for a rollout that drops nothing: a probe, and time to leave the Service."""
    probe, drain = {"tcpSocket": {"port": 8080}, "periodSeconds": 1}, {"exec": {"command": ["sleep", "4"]}}
    app = container(image=JAVA, readinessProbe=probe, lifecycle={"preStop": drain})
    return service(app, terminationGracePeriodSeconds=6, **fields)


def request(address):
    with socket.create_connection((address, 8080), timeout=10) as connection:
        return connection.recv(2)


@contextmanager
def stream_of_requests(address):
    def send():
        try:
            return request(address)
        except OSError as error:
            return error

    with repeating(send, 0.02) as answers:
        yield
    print(f"{len(answers)} requests")
    assert len(answers) > 500
    assert [answer for answer in answers if answer != b"ok"] == []


def rolled_out(space, app, installer):
    return eventually(lambda: is_complete(stored := space.get(app)) and image_of(stored) == installer, PATIENCE)


def withdrawn(space, manifest):
    """The evidence, once the agent's current spec has been taken back."""

    def failure():
        stored = space.get(manifest)
        status = stored["status"]
        assert (status["observedGeneration"], status["withdrawn"]) == (stored["metadata"]["generation"], 1), status
        return status["rollout"]["failures"][0]

    return eventually(failure, PATIENCE)


def test_bad_agents_are_withdrawn_and_a_rolling_deployment_drops_no_request(space):
    opt_in(space)
    address = space.create(SECRET, app := server(replicas=2), SERVICE)["spec"]["clusterIP"]
    rolled_out(space, app, None)
    eventually(lambda: request(address))

    with stream_of_requests(address):
        space.create(agent(initContainer={"image": INSTALLER}))
        space.kubectl("wait", "--for=condition=RolledOut", "lrja/agent", "--timeout=100s")
        serving = {pod["metadata"]["uid"] for pod in ready_pods(space, "app=app")}
        for installer, expected in [
            (UNLOADABLE, {"reason": "PodsCrashing", "container": "app", "exitCode": 1}),
            (f"{INSTALLER}-mistyped", {"reason": "InstallerImagePullFailed", "container": "lightrun-installer"}),
        ]:
            space.patch(agent(), {"spec": {"initContainer": {"image": installer}}})
            assert expected.items() <= withdrawn(space, agent()).items()
            rolled_out(space, app, INSTALLER)
            eventually(lambda: pods(space).keys() == serving, PATIENCE)


def test_workloads_that_have_lost_their_only_pod_get_it_back(space):
    opt_in(space)
    recreated = server(name="recreated", spec={"strategy": {"type": "Recreate"}})
    members = server(name="members", kind="StatefulSet")
    space.create(SECRET, recreated, members)
    rolled_out(space, recreated, None)
    rolled_out(space, members, None)

    never_ends = {"image": BUSYBOX, "securityContext": {"runAsUser": 1000}}
    hanging = agent("hanging", workloadName="recreated", initContainer=never_ends)
    crashing = agent(
        "crashing", workloadName="members", workloadType="StatefulSet", initContainer={"image": UNLOADABLE}
    )
    space.create(hanging, crashing)
    assert withdrawn(space, crashing)["reason"] == "PodsCrashing"
    assert withdrawn(space, hanging)["reason"] == "InstallerTimedOut"
    rolled_out(space, members, None)
    rolled_out(space, recreated, None)
