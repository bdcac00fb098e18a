import re
import signal
from contextlib import ExitStack, closing

import pytest
from prometheus_client import REGISTRY

from kube import client as client_module
from kube.client import Client, Selection
from kube.informer import Informer
from kube.objects import Key, labels_of
from kube.reflector import Reflectors
from kube.resources import CONFIG_MAPS, CRDS, SERVICE_ACCOUNTS, Resource
from kubegraft.sandbox.sandbox import bare_cluster
from tests.support.etcd import compact
from tests.support.relay import Relay
from tests.support.space import Space
from tests.support.waiting import eventually


def note(name, text="first"):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"text": text}}


def text_of(obj):
    return obj["data"]["text"]


@pytest.fixture(scope="module")
def own_cluster(binaries):
    """Without its watch cache, the server has only etcd's history to resume a watch from."""
    with bare_cluster(binaries, api_flags=["--watch-cache=false"]) as cluster:
        yield cluster


@pytest.fixture
def watched(own_cluster):
    space, changes = Space(own_cluster), []
    space.create(note("kept"), note("doomed"))
    with ExitStack() as stack:
        relay = stack.enter_context(closing(Relay(own_cluster.plane.port)))
        client = Client.connect(relay.kubeconfig(own_cluster.plane.kubeconfig)).with_timeout(2)
        reflectors = Reflectors(client, watch_seconds=1)
        informer = Informer(reflectors, [Selection(CONFIG_MAPS, space.name)], text_of)
        informer.on_change(lambda key, before, after: changes.append((key.name, before, after)))
        informer.start()
        stack.callback(informer.stop)
        assert informer.synced.wait(60)
        changes.clear()
        yield space, relay, informer, changes


def change_things(space):
    space.patch(note("kept"), {"metadata": {"labels": {"not": "kept"}}})
    space.patch(note("kept"), {"data": {"text": "second"}})
    space.delete(note("doomed"))
    space.create(note("new"))
    return [("doomed", "first", None), ("kept", "first", "second"), ("new", None, "first")]


def test_a_compacted_history_is_listed_again_and_deletions_are_made_up_for(own_cluster, watched, monkeypatch):
    space, relay, informer, changes = watched
    monkeypatch.setattr(client_module, "PAGE_SIZE", 1)
    relay.cut()
    eventually(lambda: informer.error)
    expected = change_things(space)
    space.patch(note("new"), {"metadata": {"labels": {"after": "that"}}})
    compact(own_cluster)
    relay.refusing = False
    eventually(lambda: sorted(changes) == expected)
    assert changes[-1] == ("doomed", "first", None), "a list reports deletions last; a watch would not have"


def test_a_connection_that_goes_silent_is_replaced(watched):
    space, relay, _, changes = watched
    relay.mute()
    expected = change_things(space)
    eventually(lambda: sorted(changes) == expected)


def test_a_restart_of_the_api_server_loses_nothing(own_cluster, watched):
    space, _, informer, changes = watched
    own_cluster.plane.api_server.stop(signal.SIGKILL)
    eventually(lambda: informer.error)
    own_cluster.plane.api_server.start()
    own_cluster.plane.wait_for_api_server()
    expected = change_things(space)
    eventually(lambda: sorted(changes) == expected and informer.error is None)


def test_an_absorbed_write_is_not_undone_by_an_older_event(watched):
    space, relay, informer, changes = watched
    relay.cut()
    eventually(lambda: informer.error)
    space.patch(note("kept"), {"data": {"text": "second"}})
    informer.absorb(space.patch(note("kept"), {"data": {"text": "third"}}))
    space.create(note("new"))
    relay.refusing = False
    eventually(lambda: informer.get(Key(space.name, "new")))
    assert changes == [("kept", "first", "third"), ("new", None, "first")]


def gauge(name, resource=CONFIG_MAPS):
    return REGISTRY.get_sample_value(f"kubegraft_cache_{name}", {"resource": str(resource)})


def test_an_unreadable_object_is_set_aside_and_keeps_its_last_value(watched):
    space, _, informer, changes = watched
    space.create(note("bad") | {"data": None})
    space.patch(note("kept"), {"data": None})
    space.create(note("new"))
    eventually(lambda: changes == [("new", None, "first")])
    assert (informer.get(Key(space.name, "kept")), gauge("unreadable_objects")) == ("first", 2)

    space.patch(note("kept"), note("kept", "second"))
    space.delete(note("bad"))
    eventually(lambda: gauge("unreadable_objects") == 0)
    assert changes[1:] == [("kept", "first", "second")]


@pytest.mark.parametrize("broken", ["keep", "index", "handler"])
def test_a_function_that_raises_does_not_stop_the_first_list(own_cluster, broken):
    def text_unless_broken(role):
        return lambda value: text_of(value) if role == broken else value

    space = Space(own_cluster)
    space.create(note("bad") | {"data": None}, note("good"))
    selections = [Selection(CONFIG_MAPS, space.name)]
    informer = Informer(space.client, selections, text_unless_broken("keep"), index=text_unless_broken("index"))
    informer.on_change(lambda _key, _before, after: text_unless_broken("handler")(after))
    informer.start()
    assert informer.synced.wait(60)
    informer.stop()
    assert informer.get(Key(space.name, "good"))


def test_a_cache_that_has_not_synced_shows_in_a_metric(own_cluster):
    client, socks = own_cluster.plane.client, Resource("example.com", "v1", "Sock", "socks", namespaced=False)
    informer = Informer(client, [Selection(socks)], Key.of)
    informer.start()
    eventually(lambda: informer.error)
    assert gauge("synced", socks) == 0
    define(client, socks)
    eventually(lambda: gauge("synced", socks) == 1)
    informer.stop()
    assert gauge("synced", socks) is None


def test_informers_of_one_selection_share_a_watch_whenever_they_join(own_cluster):
    def watches():
        series = r'apiserver_longrunning_requests{.*"serviceaccounts".*"namespace".*"WATCH".*} (\d+)'
        return sum(map(int, re.findall(series, space.client.text("/metrics"))))

    space = Space(own_cluster)
    account, key = instance(SERVICE_ACCOUNTS, "a"), Key(space.name, "a")
    space.create(account)
    reflectors, selections = Reflectors(space.client), [Selection(SERVICE_ACCOUNTS, space.name)]
    early, late = Informer(reflectors, selections, Key.of), Informer(reflectors, selections, labels_of)
    for informer in (early, late):
        informer.start()
        assert informer.synced.wait(60)
        eventually(lambda: watches() == 1)
    assert (early.get(key), late.get(key), early.error) == (key, {}, None)

    early.stop()
    space.patch(account, {"metadata": {"labels": {"a": "b"}}})
    eventually(lambda: late.get(key) == {"a": "b"})
    late.stop()
    eventually(lambda: watches() == 0)


def define(client, resource, *fields):
    schema = {"type": "object", "properties": {field: {"type": "string"} for field in fields}}
    spec = {
        "group": resource.group,
        "scope": "Cluster",
        "names": {"kind": resource.kind, "plural": resource.plural},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}],
    }
    client.apply(CRDS, instance(CRDS, str(resource)) | {"spec": spec})


def instance(resource, name):
    return {"apiVersion": resource.api_version, "kind": resource.kind, "metadata": {"name": name}}


def test_an_optional_api_is_empty_until_it_appears(own_cluster):
    client, things = own_cluster.plane.client, Resource("example.com", "v1", "Thing", "things", namespaced=False)
    informer = Informer(client, [Selection(things)], lambda obj: obj["kind"], optional=True)
    informer.start()
    assert informer.synced.wait(60)
    define(client, things)
    eventually(lambda: client.create(things, instance(things, "a")))
    eventually(lambda: informer.values() == ["Thing"])
    informer.stop()


def test_an_absorbed_write_is_not_pruned_by_a_watch_under_another_schema(own_cluster, watched):
    client, hats = own_cluster.plane.client, Resource("example.com", "v1", "Hat", "hats", namespaced=False)
    relay, key = watched[1], Key("", "a")
    define(client, hats, "colour")
    eventually(lambda: client.create(hats, instance(hats, "a")))
    relayed = Client.connect(relay.kubeconfig(own_cluster.plane.kubeconfig))
    informer = Informer(relayed, [Selection(hats)], lambda obj: obj.get("colour", "none"))
    informer.start()
    assert informer.synced.wait(60)

    relay.cut()
    eventually(lambda: informer.error)
    informer.absorb(client.patch(hats, key, {"colour": "green"}))
    define(client, hats)
    eventually(lambda: "colour" not in client.get(hats, key))
    client.create(hats, instance(hats, "b"))
    relay.refusing = False
    eventually(lambda: informer.get(Key("", "b")))
    informer.stop()
    assert informer.get(key) == "green"
