"""The webhook as an HTTPS server."""

import base64
import socket
from contextlib import ExitStack, closing

import jsonpatch
import orjson
import pytest

from kube.objects import Key
from kubegraft.sandbox.installation import NAMESPACE
from kubegraft.sandbox.processes import LOOPBACK
from tests.support.lightrun import SECRET, agent, installer_of, pod_of, workload
from tests.support.relay import Relay
from tests.support.reviews import connect, metric, post, review, trust
from tests.support.waiting import eventually
from webhook.connection import MAX_BODY_BYTES


@pytest.fixture
def connection(cluster, installation):
    with closing(connect(cluster.plane.client, installation.webhook_port)) as connection:
        yield connection


def admitted(connection, obj, namespace, **fields):
    status, body = post(connection, review(obj, namespace, **fields))
    response = orjson.loads(body)["response"]
    assert (status, response["uid"], response["allowed"]) == (200, "1234", True)
    patch = orjson.loads(base64.b64decode(response["patch"])) if "patch" in response else []
    return jsonpatch.apply_patch(obj, patch), response


def test_called_again_on_its_own_output_it_patches_nothing(injected, connection, operator):
    counted = metric(operator.webhook, 'kubegraft_admission_reviews_total{reason="Injected"}')
    once, _ = admitted(connection, workload(), injected.name)
    assert installer_of(once)
    assert admitted(connection, once, injected.name)[1] == {"uid": "1234", "allowed": True}
    assert metric(operator.webhook, 'kubegraft_admission_reviews_total{reason="Injected"}') >= counted + 2


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"{",
        b"[]",
        b"\xff",
        b"[" * 100_000,
        b'{"apiVersion": "admission.k8s.io/v1beta1", "kind": "AdmissionReview"}',
        b'{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": []}',
        review(workload(), "default", uid=7),
        review(None, "default"),
        review(workload(), "default", oldObject="text"),
    ],
    ids=range(10),
)
def test_a_malformed_review_gets_a_400(connection, body):
    status, answer = post(connection, body)
    assert status == 400
    assert answer.startswith(b"not an AdmissionReview: ")


def test_a_body_past_the_limit_gets_a_413_without_being_sent(connection):
    status, answer = post(connection, None, **{"Content-Length": str(MAX_BODY_BYTES + 1)})
    assert status == 413
    assert str(MAX_BODY_BYTES).encode() in answer


@pytest.mark.parametrize("chunked", [False, True])
def test_a_client_that_sends_such_a_body_anyway_hears_the_413(connection, chunked):
    pieces = [b" " * 2**20] * 33
    assert post(connection, iter(pieces) if chunked else b"".join(pieces))[0] == 413


def test_the_largest_object_that_the_api_server_stores_is_injected(injected):
    big = workload(name="big")
    pod_of(big)["containers"][0]["args"] = ["x" * 1_400_000]
    injected.create(agent("big", workloadName="big"))
    big["metadata"]["namespace"] = injected.name
    assert installer_of(injected.client.dry_run().create(injected.locate(big)[0], big))


def test_an_internal_error_admits_the_object_unchanged_with_a_warning(cluster, installation, connection):
    nonsense = workload(volumes="not a list")
    unchanged, response = admitted(connection, nonsense, "default")
    assert unchanged == nonsense
    assert "internal error" in response["warnings"][0]


@pytest.mark.parametrize("fields", [{"operation": "DELETE"}, {"subResource": "status"}, {"object": SECRET}], ids=str)
def test_other_requests_are_allowed_untouched(injected, connection, fields):
    assert admitted(connection, workload(), injected.name, **fields)[1] == {"uid": "1234", "allowed": True}


def test_silent_clients_hold_no_thread(cluster, operator):
    """Far more of them than threads, each of which would be held for longer than this request waits."""
    address, context = (LOOPBACK, operator.webhook_port), trust(cluster.plane.client)
    with ExitStack() as stack:
        for first_words in (None, b"", b"POST /mutate HTTP/1.1\r\nHo", b"GET /healthz HTTP/1.0\r\n\r\n") * 30:
            client = stack.enter_context(socket.create_connection(address, timeout=9))
            if first_words is not None:
                stack.enter_context(context.wrap_socket(client, server_hostname=LOOPBACK)).sendall(first_words)
        connection = stack.enter_context(closing(connect(cluster.plane.client, operator.webhook_port, timeout=9)))
        connection.request("GET", "/readyz")
        assert connection.getresponse().read() == b"ok\n"


@pytest.fixture
def behind_relay(cluster, operator):
    """A second webhook, whose link to the API server starts out cut."""
    with closing(Relay(cluster.plane.port)) as relay:
        relay.cut()
        port = cluster.supervisor.free_port()
        kubeconfig = relay.kubeconfig(cluster.plane.kubeconfig_for(Key(NAMESPACE, "kubegraft-webhook")))
        replica = operator.launch(
            "webhook", "second-webhook", KUBEGRAFT_KUBECONFIG=kubeconfig, KUBEGRAFT_PORT=str(port)
        )
        eventually(lambda: replica.get("/healthz")[0] == 200)
        with closing(connect(cluster.plane.client, port)) as connection:
            yield relay, replica, connection
        assert replica.process.stop() == 0


def test_a_cold_cache_is_not_ready_and_strips_nothing(injected, behind_relay):
    relay, replica, connection = behind_relay
    live = injected.get(workload())
    assert replica.get("/readyz") == (503, "the agents have not been loaded yet\n")
    unchanged, response = admitted(connection, live, injected.name, operation="UPDATE", oldObject=live)
    assert unchanged == live
    assert "not loaded" in response["warnings"][0]
    relay.refusing = False
    eventually(lambda: replica.get("/readyz")[0] == 200)


def test_a_cache_that_is_behind_neither_misses_a_new_agent_nor_undoes_a_change(injected, behind_relay):
    relay, replica, connection = behind_relay
    relay.refusing = False
    replica.start()
    eventually(lambda: installer_of(admitted(connection, workload(), injected.name)[0]))
    relay.mute()

    injected.create(agent("new", workloadName="new"))
    injected.patch(agent(), {"spec": {"initContainer": {"image": "installer:2"}}})
    injected.settled(agent())
    live = injected.get(workload())
    # The first lookup meets a muted connection.
    eventually(lambda: installer_of(admitted(connection, workload(name="new"), injected.name)[0]))
    assert admitted(connection, live, injected.name, operation="UPDATE", oldObject=live)[0] == live
    nudge = {"fieldManager": "kubegraft-update"}
    assert admitted(connection, live, injected.name, operation="UPDATE", oldObject=live, options=nudge)[0] == live
    assert metric(replica, 'kubegraft_admission_lookups_total{result="behind"}') >= 2
