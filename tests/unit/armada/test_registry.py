"""Token services and misbehaving registries, played by a loopback server."""

import hashlib

import orjson
import pytest

from controller.armada.source.fetch import fetch
from controller.runtime.context import Context
from controller.runtime.downloads import Downloader, DownloadSettings
from controller.runtime.failures import Failure
from crds.armada.spec import Source
from tests.support.armada import chart
from tests.support.web import serving

ARCHIVE = chart()
DIGEST = "sha256:" + hashlib.sha256(ARCHIVE).hexdigest()
BLOB = f"/v2/team/web/blobs/{DIGEST}"
MANIFEST = orjson.dumps(
    {"layers": [{"mediaType": "application/vnd.cncf.helm.chart.content.v1.tar+gzip", "digest": DIGEST}]}
)
SECRET = {"metadata": {"name": "login"}, "data": {"username": "cm9ib3Q=", "password": "aHVudGVyMgo="}}


@pytest.fixture
def registry(site):
    challenge = {"WWW-Authenticate": f'Bearer realm="{site.url}/token",service="a,b"'}

    def guarded(body):
        return lambda request: body if request.headers["Authorization"] == "Bearer pass" else (401, challenge, "")

    site.put("/token", '{"access_token": "pass"}')
    site.put("/v2/team/web/manifests/1.0.0", guarded(MANIFEST))
    site.put(BLOB, guarded(ARCHIVE))
    return site


def pull(site, version=":1.0.0", secret=SECRET):
    source = Source(location=f"oci://127.0.0.1:{site.port}/team/web{version}", plain_http=True, secret_name="login")
    downloader = Downloader(DownloadSettings(download_hosts=("127.0.0.1",)))
    _, found, archive = fetch(downloader, source, lambda _: secret, None, Context.unlimited())
    archive.close()
    return found


def test_credentials_buy_a_token_which_does_not_follow_a_redirect(registry):
    with serving() as store:
        registry.put(BLOB, (307, {"Location": store.put("/blob", ARCHIVE)}, ""))
        assert pull(registry).title == "web-1.0.0"
    (_, path, headers, _) = registry.requests[1]
    assert path == "/token?service=a%2Cb&scope=repository%3Ateam%2Fweb%3Apull"
    assert headers["Authorization"] == "Basic cm9ib3Q6aHVudGVyMg=="
    assert "Authorization" not in store.requests[0][2]


@pytest.mark.parametrize(
    ("path", "answer", "cause"),
    [
        (BLOB, chart(name="other"), "does not match its manifest"),
        ("/v2/team/web/manifests/1.0.0", '{"layers": [{"mediaType": "image"}, 3]}', "no Helm chart layer"),
        ("/v2/team/web/manifests/1.0.0", " " * 2_000_000, "larger than the limit"),
        ("/token", "<html>", "sent no token"),
    ],
    ids=["other bytes", "an image", "oversized", "no token"],
)
def test_a_wrong_answer_is_refused(registry, path, answer, cause):
    registry.put(path, answer)
    with pytest.raises(Failure, match=cause):
        pull(registry)


def test_a_manifest_must_have_the_digest_asked_for(registry):
    registry.put(f"/v2/team/web/manifests/{DIGEST}", MANIFEST)
    with pytest.raises(Failure, match="another digest"):
        pull(registry, f"@{DIGEST}")


def test_the_token_service_must_be_an_allowed_host(registry):
    challenge = {"WWW-Authenticate": f'Bearer realm="http://localhost:{registry.port}/token"'}
    registry.put("/v2/team/web/manifests/1.0.0", (401, challenge, ""))
    with pytest.raises(Failure, match="localhost is not among the hosts"):
        pull(registry)
    assert len(registry.requests) == 1


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ({}, "needs the keys"),
        ({"token": "YQpi"}, "one line"),
        ({".dockerconfigjson": "W10="}, "not a Docker config"),
        ({".dockerconfigjson": "eyJhdXRocyI6IHt9fQ=="}, "no entry for 127.0.0.1"),
    ],
)
def test_an_unusable_secret_is_explained(registry, data, cause):
    with pytest.raises(Failure, match=cause):
        pull(registry, secret=SECRET | {"data": data})


def index_of(registry, *manifests):
    digests = ["sha256:" + hashlib.sha256(each).hexdigest() for each in manifests]
    for digest, manifest in zip(digests, manifests, strict=True):
        registry.put(f"/v2/team/web/manifests/{digest}", manifest)
    registry.put("/v2/team/web/manifests/1.0.0", orjson.dumps({"manifests": [{"digest": each} for each in digests]}))
    registry.put(BLOB, ARCHIVE)


def test_an_index_may_hold_other_things_but_only_one_chart(registry):
    index_of(registry, b'{"layers": []}', MANIFEST)
    assert pull(registry).title == "web-1.0.0"
    index_of(registry, MANIFEST, MANIFEST.replace(DIGEST.encode(), b"sha256:" + b"0" * 64))
    with pytest.raises(Failure, match="several charts"):
        pull(registry)


def test_tags_are_read_page_by_page_from_the_registry_itself(registry):
    def tags(request):
        if request.headers["Authorization"] != "Bearer pass":
            return registry.routes[BLOB](request)
        if "last=" in request.path:
            return '{"tags": ["1.0.0", "latest"]}'
        return 200, {"Link": '<http://elsewhere.invalid/list?last=0.9.0>; rel="next"'}, '{"tags": ["0.9.0"]}'

    registry.put("/v2/team/web/tags/list", tags)
    source = Source(location=f"oci://127.0.0.1:{registry.port}/team/", chart="web", plain_http=True)
    downloader = Downloader(DownloadSettings(download_hosts=("127.0.0.1",)))
    resolved, _, archive = fetch(downloader, source, lambda _: None, None, Context.unlimited())
    archive.close()
    assert resolved.version == "1.0.0"


def test_a_host_that_is_redirected_to_cannot_ask_for_the_login(registry):
    with serving() as other:
        challenge = {"WWW-Authenticate": f'Bearer realm="{other.put("/token", "{}")}"'}
        registry.put("/v2/team/web/manifests/1.0.0", (307, {"Location": other.put("/a", (401, challenge, ""))}, ""))
        with pytest.raises(Failure, match="401"):
            pull(registry)
    assert not any("Authorization" in headers for _, _, headers, _ in other.requests)
