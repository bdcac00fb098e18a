"""Reviews as the API server sends them, and the webhook's own questions to the API server."""

import base64
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import jsonpatch
import orjson
import pytest

from crds.catalog import DEFINITIONS
from kube.objects import Key
from kubegraft.sandbox.installation import NAMESPACE
from tests.support.lightrun import (
    ENABLED,
    JAVA,
    SECRET,
    agent,
    cluster_agent,
    container,
    image_of,
    installer_of,
    pod_of,
    workload,
)
from tests.support.relay import Relay
from tests.support.reviews import connect, metric, post, review
from tests.support.runtimes import agent_for, installer_images
from tests.support.space import Space
from tests.support.waiting import eventually
from webhook.cache import CHECKED_VERSIONS
from webhook.deciding import AGENT_IS_NEW


@pytest.fixture
def connection(cluster, installation):
    with closing(connect(cluster.plane.client, installation.webhook_port)) as connection:
        yield connection


def admitted(connection, obj, namespace, path="/mutate", **fields):
    status, body = post(connection, review(obj, namespace, **fields), path)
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


def test_a_cache_that_is_behind_misses_neither_a_new_namespace_nor_a_new_cluster_agent(cluster, behind_relay):
    relay, replica, connection = behind_relay
    relay.refusing = False
    replica.start()
    relay.mute()

    home, selected = Space(cluster, name=NAMESPACE), {"fleet": "behind"}
    inside, outside = Space(cluster, selected | ENABLED), Space(cluster, ENABLED)
    home.create(
        SECRET | {"metadata": {"name": "behind"}}, fleet := cluster_agent("behind", selected, secretName="behind")
    )
    try:
        # The first lookup meets a muted connection.
        eventually(lambda: installer_of(admitted(connection, workload(labels=JAVA), inside.name)[0]))
        assert not installer_of(admitted(connection, workload(labels=JAVA), outside.name)[0])
    finally:
        home.delete(fleet)


def test_a_cache_that_has_one_new_agent_does_not_miss_another_runtimes_from_the_same_apply(shop, behind_relay):
    relay, replica, connection = behind_relay
    relay.refusing = False
    replica.start()
    app = workload(container("api"), container("web"), labels=JAVA)

    def runtimes():
        return set(installer_images(admitted(connection, app, shop.name)[0]))

    shop.create(agent_for("Java", containerSelector=["api"]))
    shop.settled(agent_for("Java"), "False", "WorkloadNotFound")
    assert runtimes() == {"Java"}
    relay.mute()
    shop.create(agent_for("Node", containerSelector=["web"]))
    # The first lookup meets a muted connection. The muted watch is not replaced this soon.
    eventually(lambda: runtimes() == {"Java", "Node"}, AGENT_IS_NEW.total_seconds())


@pytest.fixture
def crowded(shop, behind_relay):
    """A namespace with more agents than one check fetches, all of which that webhook has."""
    relay, replica, connection = behind_relay
    names = [f"other-{number}" for number in range(3 * CHECKED_VERSIONS)]
    shop.create(*(agent(name, workloadName=name) for name in names), agent(enabled=False))
    for name in names:
        shop.settled(agent(name), "False", "WorkloadNotFound")
    shop.settled(agent())
    relay.refusing = False
    replica.start()
    admitted(connection, workload(name="unwanted"), shop.name)  # opens a connection beside the watch's
    yield shop
    shop.kubectl("delete", "lightrunjavaagents", "--all", "--wait=false")  # or they would slow every later restart


def test_checking_a_crowded_namespace_takes_one_short_list_for_each_kind(crowded, behind_relay, audit):
    mark = audit.mark()
    admitted(behind_relay[2], workload(name="unwanted"), crowded.name)

    def lists():
        ours = [each for each in audit.requests(mark) if each["user"]["username"].endswith("kubegraft-webhook")]
        return [each["requestURI"].rpartition("/")[2] for each in ours if each["verb"] != "watch"]

    expected = sorted(f"{each.resource.plural}?limit={CHECKED_VERSIONS}" for each in DEFINITIONS["lightrun"])
    eventually(lambda: sorted(lists()) == expected)


def test_in_a_crowded_namespace_a_dead_watch_hides_no_new_agent_and_no_edit_to_a_known_one(crowded, behind_relay):
    relay, _, connection = behind_relay
    relay.mute()
    crowded.patch(agent(), {"spec": {"enabled": True, "initContainer": {"image": "installer:2"}}})
    # The first lookup meets a muted connection.
    eventually(lambda: image_of(admitted(connection, workload(), crowded.name)[0]) == "installer:2")
    crowded.create(agent("recent", workloadName="recent"))
    assert installer_of(admitted(connection, workload(name="recent"), crowded.name)[0])


def test_while_the_api_server_is_silent_the_cache_answers_every_review_and_counts_it(injected, behind_relay, cluster):
    relay, replica, connection = behind_relay
    relay.refusing = False
    replica.start()
    relay.delay = 60

    def unwanted(number):
        with closing(connect(cluster.plane.client, connection.port)) as own:
            return admitted(own, workload(name="unwanted"), f"team-{number}", "/mutate?timeout=2s")[1]

    with ThreadPoolExecutor(48) as pool:
        responses = pool.map(unwanted, range(48))
        assert installer_of(admitted(connection, workload(), injected.name)[0])
        assert list(responses) == [{"uid": "1234", "allowed": True}] * 48
    live = injected.get(workload())
    deployed, _ = admitted(
        connection, workload(container(image="app:2")), injected.name, operation="UPDATE", oldObject=live
    )
    assert installer_of(deployed)
    counted = [
        metric(replica, f'kubegraft_admission_lookups_total{{result="{each}"}}') for each in ("timed_out", "failed")
    ]
    assert sum(counted) == 49
