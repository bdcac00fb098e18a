import gzip
import threading
from datetime import timedelta

import pytest

from controller.runtime import downloads
from controller.runtime.downloads import Downloader, DownloadError, DownloadSettings
from crds.urls import address_refusal, redacted, url_refusal
from tests.support.web import serving


def read(url, limit=1000, settings=DownloadSettings(), **options):  # noqa: B008
    return Downloader(settings).read(url, limit=limit, **options)


@pytest.mark.parametrize(
    ("address", "refused"),
    [
        ("169.254.169.254", True),
        ("169.254.0.1", True),
        ("fe80::1%eth0", True),
        ("::ffff:169.254.169.254", True),
        ("64:ff9b::a9fe:a9fe", True),
        ("fd00:ec2::254", True),
        ("100.100.100.200", True),
        ("127.0.0.1", False),
        ("10.96.0.10", False),
        ("2001:db8::1", False),
    ],
)
def test_which_addresses_are_refused(address, refused):
    assert bool(address_refusal(address)) == refused


@pytest.mark.parametrize(
    ("url", "hosts", "refusal"),
    [
        ("https://charts.example/a.tgz", [], ""),
        ("https://A.charts.example./a.tgz", ["*.charts.example"], ""),
        ("https://charts.example.evil.example/", ["charts.example"], "not among the hosts"),
        ("https://charts.example@evil.example/", ["charts.example"], "not among the hosts"),
        ("file:///etc/passwd", [], "must start with http"),
        ("charts.example/a.tgz", [], "must start with http"),
        ("http://[", [], "not a valid URL"),
        ("http://a.example/" + "x" * 9000, [], "longer than"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_which_urls_are_refused(url, hosts, refusal):
    found = url_refusal(url, hosts)
    assert refusal in found
    assert bool(found) == bool(refusal)


@pytest.mark.parametrize(
    "url",
    ["https://me:hunter2@a.example/x", "https://a.example/x?token=hunter2", "me:hunter2@a", "http://me:1/hunter2@a"],
)
def test_credentials_are_redacted(url):
    assert "hunter2" not in redacted(url)


def test_headers_follow_a_redirect_only_within_the_origin(site):
    with serving() as other:
        site.put("/second", (302, {"Location": other.put("/last", "chart")}, ""))
        assert read(site.put("/first", (302, {"Location": "/second"}, "")), headers={"Authorization": "x"}) == b"chart"
    assert [headers.get("Authorization") for _, _, headers, _ in site.requests + other.requests] == ["x", "x", None]


def test_every_hop_has_its_address_checked(site, monkeypatch):
    verdicts = iter(["", "the second is refused"])
    monkeypatch.setattr(downloads, "address_refusal", lambda _: next(verdicts))
    with serving() as other, pytest.raises(DownloadError, match="the second is refused"):
        read(site.put("/", (302, {"Location": other.put("/", "chart")}, "")))
    assert other.requests == []


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ((404, {}, "a page"), "answered 404"),
        ("x" * 1001, "larger than the limit of 1000 bytes"),
        ((200, {"Content-Encoding": "gzip"}, gzip.compress(b"x" * 100_000)), "larger than the limit"),
        ((200, {"Content-Length": 500}, "short"), "cut short"),
        ((302, {"Location": "/file"}, ""), "redirects more than 10 times"),
        ((302, {"Location": "file:///etc/passwd"}, ""), "must start with http"),
    ],
    ids=["missing", "large", "compressed", "truncated", "loop", "scheme"],
)
def test_a_bad_answer_names_its_cause_and_no_credential(site, answer, cause):
    url = site.put("/file", answer).replace("//", "//me:hunter2@") + "?token=hunter2"
    with pytest.raises(DownloadError, match=cause) as failure:
        read(url)
    assert "hunter2" not in str(failure.value)


def test_a_closed_port_is_reported_without_the_query():
    with serving() as gone:
        pass
    with pytest.raises(DownloadError, match=r"/x: Connection refused$"):
        read(f"{gone.url}/x?token=hunter2")


@pytest.mark.parametrize("how", ["longer than", "cancelled"])
def test_a_server_that_drips_is_cut_off(site, how):
    begun, over = threading.Event(), threading.Event()

    def drip(handler):
        handler.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")
        begun.set()
        while not over.wait(0.05):
            handler.wfile.write(b".")

    settings = DownloadSettings(download_timeout=timedelta(seconds=0.3 if how == "longer than" else 100))
    with pytest.raises(DownloadError, match=how):
        read(site.put("/", drip), settings=settings, cancelled=lambda: how == "cancelled" and begun.is_set())
    over.set()


def test_a_socks_proxy_is_refused_with_the_cure(site, monkeypatch):
    for name in ("NO_PROXY", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("http_proxy", f"socks5://127.0.0.1:{site.port}")
    with pytest.raises(DownloadError, match="cannot use a SOCKS proxy"):
        read(site.put("/a", "text"))
