"""One kubeconfig must lead kubectl and kubegraft to the same server, by the same route, as the same user."""

import base64
import json
import os

import pytest

from controller.armada.helm.process import kubeconfig as kubeconfig_for_helm
from kube import manifests
from kube.client import Client
from kube.errors import NoConfiguration
from tests.support.connect_proxy import ConnectProxy
from tests.support.socks_proxy import socks_proxy
from tests.support.space import run

ONLY_THE_PROXY_KNOWS = {"server": "https://api.cluster.invalid:6443", "tls-server-name": "127.0.0.1"}


@pytest.fixture
def edited(cluster, tmp_path):
    """A copy of the administrator's kubeconfig, with more fields."""

    def write(name="config", **changes):
        (config,) = manifests.load_all(cluster.plane.kubeconfig.read_text())
        for kind in ("cluster", "user", "context"):
            config[f"{kind}s"][0][kind] |= changes.get(kind, {})
        config["current-context"] = config["contexts"][0]["name"] = name
        (tmp_path / name).write_text(manifests.dump(config))
        return str(tmp_path / name)

    return write


def who_we_are(client):
    review = client.request("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", body={})
    return review["status"]["userInfo"]


def who_kubectl_is(cluster, paths):
    answer = run(cluster.env | {"KUBECONFIG": paths}, "kubectl", "auth", "whoami", "-ojson").stdout
    return json.loads(answer)["status"]["userInfo"]


@pytest.mark.parametrize(
    "user",
    [
        {"as": "reader"},
        {"as": "读者", "as-uid": "7", "as-groups": ["a", "b, c"], "as-user-extra": {"example.com/why": ["x", "y"]}},
    ],
    ids=["user", "everything"],
)
def test_impersonation_is_honoured(cluster, edited, user):
    client = Client.connect(path := edited(user=user))
    assert who_we_are(client) == who_kubectl_is(cluster, path)
    assert who_we_are(client)["username"] == user["as"]
    assert who_we_are(client.impersonating("other")) == {"username": "other", "groups": ["system:authenticated"]}


def test_the_first_file_to_name_a_context_wins(cluster, edited, tmp_path):
    (tmp_path / "empty").touch()
    files = [tmp_path / "absent", tmp_path / "empty", *(edited(name, context={"namespace": name}) for name in "ab")]
    paths = os.pathsep.join(map(str, files))
    assert run(cluster.env | {"KUBECONFIG": paths}, "kubectl", "config", "current-context").stdout == "a\n"
    assert (Client.connect(paths).namespace, Client.connect(paths, "b").namespace) == ("a", "b")


def test_in_a_pod_a_context_that_is_asked_for_never_means_the_pods_own_cluster(monkeypatch, tmp_path):
    monkeypatch.delenv("KUBECONFIG", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    with pytest.raises(NoConfiguration, match=r"\.kube/config: there is no such file"):
        Client.connect(context="staging")


def test_a_socks_proxy_is_given_the_servers_name(cluster, edited, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "*")
    with socks_proxy(cluster.plane.port) as (url, hosts):
        client = Client.connect(path := edited(cluster=ONLY_THE_PROXY_KNOWS | {"proxy-url": url}))
        assert who_we_are(client) == who_kubectl_is(cluster, path)
    assert set(hosts) == {b"api.cluster.invalid"}
    assert kubeconfig_for_helm(client, None)["clusters"][0]["cluster"]["proxy-url"] == url


def test_an_http_proxy_is_given_the_login_in_its_url(cluster, edited):
    with ConnectProxy(f"127.0.0.1:{cluster.plane.port}") as proxy:
        path = edited(cluster=ONLY_THE_PROXY_KNOWS | {"proxy-url": proxy.url.replace("//", "//me:p%40ss@")})
        assert who_we_are(Client.connect(path)) == who_kubectl_is(cluster, path)
    logins = {
        {name.lower(): value for name, value in each.items()}["proxy-authorization"] for *_, each in proxy.requests
    }
    assert logins == {f"Basic {base64.b64encode(b'me:p@ss').decode()}"}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"user": {"as-groups": ["readers"]}}, "need a user in `as`"),
        ({"cluster": {"proxy-url": "ftp://me:hunter2@127.0.0.1:1"}}, "the proxy must be a URL that starts with"),
        ({"cluster": {"proxy-url": "http://me:hunter2@127.0.0.1:port"}}, "the proxy must be a URL that starts with"),
    ],
)
def test_what_kubectl_refuses_is_refused_in_one_line(cluster, edited, changes, message):
    path = edited(**changes)
    assert run(cluster.env | {"KUBECONFIG": path}, "kubectl", "auth", "whoami", check=False).returncode
    with pytest.raises(NoConfiguration, match=message) as raised:
        Client.connect(path)
    assert "hunter2" not in str(raised.value)
