"""Charts by name and version from a repository's index, played by a loopback server."""

import json

import pytest

from controller.armada.source.fetch import fetch
from controller.runtime.context import Context
from controller.runtime.downloads import Downloader, DownloadSettings
from controller.runtime.failures import Failure
from crds.armada.spec import Source
from kube import manifests
from tests.support.armada import chart
from tests.support.web import serving

SECRET = {"metadata": {"name": "login"}, "data": {"token": "aHVudGVyMg=="}}


def index(**urls):
    entries = [
        {"version": version, "urls": [url], "dependencies": [{"version": "9.0.0"}]} for version, url in urls.items()
    ]
    return {"entries": {"other": [{"version": "9.0.0", "urls": ["x"]}], "web": entries}, "apiVersion": "v1"}


ONE = index(**{"1.0.0": "web.tgz"})


def get(location, known=None, **fields):
    source = Source(location=location, secret_name="login", **({"chart": "web"} | fields))
    fetched = fetch(Downloader(DownloadSettings()), source, lambda _: SECRET, known, Context.unlimited())
    if fetched.archive:
        fetched.archive.close()
    return fetched


@pytest.mark.parametrize(
    "saved",
    [
        manifests.dump(ONE),
        json.dumps(ONE),
        "\ufeff" + manifests.dump(ONE).replace("\n", "\r\n"),
        manifests.dump(ONE).encode("utf-16"),
        manifests.dump(ONE) + "# large enough for a child process\n" * 5000,
    ],
    ids=["yaml", "json", "windows", "utf-16", "large"],
)
def test_an_index_is_read_however_it_was_saved(site, saved):
    site.put("/charts/index.yaml", saved)
    site.put("/charts/web.tgz", chart())
    assert get(f"{site.url}/charts/?key=1").resolved.version == "1.0.0"
    assert [path for _, path, _, _ in site.requests] == ["/charts/index.yaml?key=1", "/charts/web.tgz?key=1"]


def test_a_version_that_looks_like_a_number_is_text(site):
    site.put("/index.yaml", "{apiVersion: v1, entries: {web: [{version: 1.9, urls: [a]}, {version: 1.10, urls: [b]}]}}")
    site.put("/b", chart())
    assert get(site.url).resolved.version == "1.10"


@pytest.mark.parametrize("scheme", ["http:", ""])
def test_the_login_goes_to_the_repository_alone(site, scheme):
    with serving() as elsewhere:
        url = scheme + elsewhere.put("/web.tgz", chart()).removeprefix("http:")
        site.put("/index.yaml", json.dumps(index(**{"1.0.0": url})))
        get(f"{site.url}?token=hunter2")
    assert site.requests[0][2]["Authorization"] == "Bearer hunter2"
    assert "hunter2" not in str(elsewhere.requests)


def test_an_archive_is_asked_about_by_its_date(site):
    date = "Thu, 01 Jan 2026 00:00:00 GMT"
    site.put("/index.yaml", json.dumps(ONE))
    site.put("/web.tgz", (200, {"Last-Modified": date}, chart()))
    first = get(site.url)
    site.put("/web.tgz", lambda request: (304 if request.headers["If-Modified-Since"] == date else 500, {}, ""))
    assert get(site.url, first) == first._replace(archive=None)


@pytest.mark.parametrize(
    ("answer", "fields", "cause"),
    [
        ("<html>Sign in</html>", {}, "is not a Helm repository's"),
        ("a: [", {}, "is not a Helm repository's"),
        ("[" * 1000, {}, "is not a Helm repository's"),
        ((304, {}, ""), {}, "the server answered 304"),
        (json.dumps(ONE), {"chart": "wbe"}, "it has no chart named wbe"),
        (json.dumps(ONE), {"version": "2.x"}, "matches data.source.version 2.x; one that it has is 1.0.0"),
        (json.dumps(index(**{"1.0.0": "http://[x"})), {}, "an invalid URL for version 1.0.0"),
        (json.dumps(index(**{"1.0.0": "file:///web.tgz"})), {}, "must start with http"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_is_wrong_is_named(site, answer, fields, cause):
    site.put("/index.yaml", answer)
    with pytest.raises(Failure, match=cause):
        get(site.url, **fields)
