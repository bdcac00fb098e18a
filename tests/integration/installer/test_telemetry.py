"""Events go to a receiver on loopback, and nowhere else."""

import re
import threading

import orjson
import pytest

from controller.installer.identity import identify
from kube.objects import Key
from kube.resources import CONFIG_MAPS, Resource
from kubegraft.sandbox.processes import LOOPBACK
from tests.support.installer import config_map, reached, refusing, sync_when
from tests.support.space import Space
from tests.support.waiting import eventually
from tests.support.web import serving

EVENTS = "/i/v1/analytics/events"
NODES = Resource("", "v1", "Node", "nodes", namespaced=False)
UCID = config_map("devtron-ucid")


def received(site, ucid=None):
    events = [event for _, path, _, body in site.requests if path == EVENTS for event in orjson.loads(body)["batch"]]
    return [event for event in events if ucid in (None, event["distinct_id"])]


def accepting(site):
    def answer(_handler):
        return orjson.dumps({"results": {event["uuid"]: {"result": "ok"} for event in received(site)}})

    return answer


HOST, API_KEY = {"KUBEGRAFT_TELEMETRY_HOST": "https://posthog.invalid"}, {"KUBEGRAFT_TELEMETRY_API_KEY": "key"}


@pytest.mark.parametrize(
    ("settings", "called"),
    [({}, set()), (API_KEY, set()), (HOST, set()), (HOST | API_KEY, {"posthog.invalid:443"})],
    ids=["default", "key alone", "host alone", "both"],
)
def test_nothing_is_kept_or_sent_by_default(space, start, controller_with, settings, called):
    """Whatever would leave the machine ends at a proxy on loopback. The last case shows that it is seen there."""
    with serving() as proxy:
        proxies = dict.fromkeys(("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"), proxy.url)
        with controller_with(**settings, **proxies, no_proxy=LOOPBACK, NO_PROXY=LOOPBACK):
            reached(space, start(space, "setup", "log 1;"), "Applied")
            eventually(lambda: proxy.requests or not called)
        # Stopping has sent whatever was still queued.
        assert {path for _, path, _, _ in proxy.requests} == called
    assert bool(space.find(UCID)) == bool(called)


def test_each_step_is_reported_without_holding_up_the_run(space, site, start, controller_with):
    answering = threading.Event()
    site.put(EVENTS, lambda handler: answering.wait(120) and accepting(site)(handler))
    space.client.create(NODES, {"metadata": {"name": space.name}, "spec": {"providerID": "gce://p/z/n"}})
    try:
        with controller_with(KUBEGRAFT_TELEMETRY_HOST=site.url, KUBEGRAFT_TELEMETRY_API_KEY="key"):
            obj = start(space, "setup", "exit 1;")
            reached(space, obj, "Failed")
            answering.set()
            space.patch(obj, {"spec": {"url": site.put("/first", "log 1;")}})
            sync_when(space, obj, lambda sync: sync.get("history"))
            with refusing(space, "Downloaded"):
                space.patch(obj, {"spec": {"reSync": True}})
                eventually(lambda: received(site)[-1]["event"] == "UpgradeInterrupt")
            eventually(lambda: received(site)[-1]["event"] == "UpgradeSuccess")
    finally:
        space.client.delete(NODES, Key("", space.name))

    stored = space.get(UCID)["data"]
    assert re.fullmatch("[a-z0-9]{16}", stored["UCID"])
    assert stored["installEvent"] == "2"
    events = {event["uuid"]: event for event in received(site, stored["UCID"])}.values()
    assert [event["event"] for event in events] == [
        *("InstallationStart", "InstallationInProgress", "InstallationFailure"),
        *("InstallationStart", "InstallationInProgress", "InstallationSuccess"),
        *("UpgradeStart", "UpgradeInterrupt", "UpgradeInProgress", "UpgradeSuccess"),
    ]
    for event in events:
        assert event["properties"] == {
            "ucid": stored["UCID"],
            "timestamp": event["timestamp"][:19] + "Z",
            "eventType": event["event"],
            "devtronMode": "FULL",
            "cloudProvider": "google",
            "$geoip_disable": True,
        }
    assert {headers["Authorization"] for _, path, headers, _ in site.requests if path == EVENTS} == {"Bearer key"}


def test_only_a_clear_answer_counts_as_not_opted_out(cluster, site, start, controller_with):
    answers = {"out": '{"result": true}', "broken": (500, {}, ""), "odd": "{}", "in": '{"result": false}'}
    site.put(EVENTS, accepting(site))
    settings = {"HOST": site.url, "API_KEY": "key", "OPT_OUT_URL": f"{site.url}/opt-out/"}
    with controller_with(**{f"KUBEGRAFT_TELEMETRY_{name}": value for name, value in settings.items()}):
        for ucid, answer in answers.items():
            site.put(f"/opt-out/{ucid}", answer)
            space = Space(cluster)
            space.create(config_map("devtron-ucid", UCID=ucid, installEvent="2"))
            reached(space, start(space, "setup", "log 1;"), "Applied")
        eventually(lambda: len(received(site, "in")) == 3)

        # A ConfigMap that needs a change and cannot take it leaves the state unknown.
        space.patch(UCID, {"data": {"installEvent": None}, "immutable": True})
        reached(space, start(space, "again", "log 1;"), "Applied")
        eventually(lambda: received(site)[-1]["event"] == "InstallationInternalApplicationError")

    assert [event["event"] for event in received(site)][:3] == ["UpgradeStart", "UpgradeInProgress", "UpgradeSuccess"]
    assert {event["distinct_id"] for event in received(site)} == {"in"}
    asked = [path.rpartition("/")[2] for _, path, _, _ in site.requests if path.startswith("/opt-out/")]
    assert (asked.count("out"), asked.count("in"), asked.count("broken")) == (1, 1, 3)


def test_the_config_map_keeps_the_keys_of_others(space):
    space.create(config_map("devtron-ucid", UCID="theirs", installEvent="soon", uiEventKey="kept"))
    assert identify(space.client, ["absent", space.name], succeeded=True) == ("theirs", False)
    assert identify(space.client, [space.name], succeeded=False) == ("theirs", True)
    stored = space.client.get(CONFIG_MAPS, Key(space.name, "devtron-ucid"))
    assert stored["data"] == {"UCID": "theirs", "installEvent": "2", "uiEventKey": "kept"}
