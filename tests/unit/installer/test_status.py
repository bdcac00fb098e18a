import orjson
import pytest

from controller.installer import status
from controller.installer.klang.host import ObjectOutcome
from controller.installer.provider import cloud_provider
from controller.installer.settings import InstallerSettings
from crds.installer import InstallerSpec, InstallerStatus
from kube.objects import Key
from kube.resources import CONFIG_MAPS

URL = "https://example.com/app@v1/script"
SIGNED = "https://me:hunter2@example.com/script?token=hunter2"


def taken_up(**spec):
    status.begin(current := InstallerStatus.read({}), InstallerSpec(**spec), "")
    return current


def finished(current, run, failure=""):
    status.set_finished(current.sync, run, failure)
    return current.as_stored()


@pytest.mark.parametrize("url", [URL, SIGNED])
def test_a_status_left_by_upstream_is_current(url):
    left = InstallerStatus.read({"current_spec_hash": "", "sync": {"status": "Applied", "url": url}})
    assert status.is_about(left, InstallerSpec(url=url))


@pytest.mark.parametrize(
    "change", [{"url": SIGNED + "3"}, {"url": URL}, {"sha256": "a" * 64}, {"serviceAccountName": "other"}]
)
def test_any_change_to_the_spec_is_noticed(change):
    current = taken_up(url=SIGNED)
    assert status.is_about(current, InstallerSpec(url=SIGNED, reSync=True))
    assert not status.is_about(current, InstallerSpec(**{"url": SIGNED} | change))


def test_only_credentials_are_left_out_of_the_url():
    assert taken_up(url=URL).sync.url == URL
    assert b"hunter2" not in orjson.dumps(finished(taken_up(url=SIGNED), status.RunLog()))


def test_history_keeps_the_latest_successes():
    current = taken_up(url=URL)
    for failure in [""] * 12 + ["line 1: no"]:
        stored = finished(current, status.RunLog(), failure)
    assert [entry["id"] for entry in stored["sync"]["history"]] == list(range(3, 13))
    InstallerStatus.model_validate(stored)


def test_the_results_of_a_huge_run_fit_the_object():
    run = status.RunLog()
    for number in range(5000):
        run.add(ObjectOutcome("APPLY", CONFIG_MAPS, Key("shop", f"c{number}"), False, "x" * 400))
    stored = finished(taken_up(url=URL), run)
    assert len(orjson.dumps(stored)) < 600_000
    assert "5000 objects done, of which 5000 failed; only the first" in stored["sync"]["health"]["message"]


def node(provider_id="", label="kubernetes.io/os"):
    return {"metadata": {"labels": {label: "x"}}, "spec": {"providerID": provider_id}}


@pytest.mark.parametrize(
    ("nodes", "version", "provider"),
    [
        ([node("aws:///eu-west-1a/i-0a")], "", "amazon"),
        ([node(), node("gce://p/z/n")], "", "google"),
        ([node("azure:///subscriptions/x")], "", "azure"),
        ([node("digitalocean://1")], "", "digitalocean"),
        ([node("ocid1.instance.oc1.x")], "", "oracle"),
        ([node("cn-hangzhou.i-bp1x")], "", "alibaba"),
        ([node(label="doks.digitalocean.com/node-id")], "v1.31.0-gke.1", "digitalocean"),
        ([node("oci://x", "eks.amazonaws.com/nodegroup")], "", "oracle"),
        ([], "v1.31.0-eks-a1", "amazon"),
        ([], "v1.31.0-aliyun.1", "alibaba"),
        ([node("kind://docker/kind/control-plane")], "v1.34.0", "unknown"),
    ],
)
def test_the_provider_is_told_from_nodes_then_the_version(nodes, version, provider):
    assert cloud_provider(nodes, version) == provider


@pytest.mark.parametrize(
    ("host", "key", "on"),
    [
        ("", "", False),
        ("", "k", False),
        (" ", "k", False),
        ("http://127.0.0.1", " ", False),
        ("http://127.0.0.1", "k", True),
    ],
)
def test_telemetry_needs_a_host_and_a_key(host, key, on):
    assert InstallerSettings(telemetry_host=host, telemetry_api_key=key).telemetry_is_on == on


def test_a_telemetry_host_must_be_a_url():
    with pytest.raises(ValueError, match="--telemetry-host: the URL must start with"):
        InstallerSettings(telemetry_host="posthog.internal")
