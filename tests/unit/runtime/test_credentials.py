import base64

import pytest

from controller.runtime.credentials import BadCredentials, Credentials
from controller.runtime.downloads import Downloader, DownloadError, DownloadSettings
from tests.support.tls import PrivateCA
from tests.support.web import serving


def credentials(keys):
    data = {key: base64.b64encode(text.encode()).decode() for key, text in keys.items()}
    return Credentials.of({"metadata": {"name": "login"}, "data": data})


def read(url, keys):
    return Downloader(DownloadSettings()).with_tls(credentials(keys).tls()).read(url, limit=100)


@pytest.fixture
def authority(tmp_path):
    return PrivateCA(tmp_path)


def test_a_private_ca_is_trusted_only_when_it_is_given(authority, tmp_path_factory):
    with serving(tls=authority.server_context()) as site:
        url = site.put("/file", "hello")
        assert read(url, authority.trust()) == b"hello"
        for keys in ({"token": "x"}, PrivateCA(tmp_path_factory.mktemp("other")).trust()):
            with pytest.raises(DownloadError, match="its certificate is not trusted") as raised:
                read(url, keys)
            assert raised.value.concerns_credentials


def test_a_client_certificate_is_presented(authority):
    with serving(tls=authority.server_context(client_certificate=True)) as site:
        url = site.put("/file", "hello")
        assert read(url, authority.trust() | authority.client_certificate()) == b"hello"
        with pytest.raises(DownloadError):
            read(url, authority.trust())
        assert len(site.requests) == 1


@pytest.mark.parametrize(
    "saved",
    [
        lambda pem: "\ufeff" + pem,
        lambda pem: pem.replace("\n", "\r\n"),
        lambda pem: pem.rstrip(),
        lambda pem: f"# Soci\u00e9t\u00e9\n{pem}\n",
    ],
)
def test_certificates_work_as_people_save_them(authority, saved):
    keys = {key: saved(pem) for key, pem in (authority.trust() | authority.client_certificate()).items()}
    with serving(tls=authority.server_context(client_certificate=True)) as site:
        assert read(site.put("/file", "hello"), keys) == b"hello"


def test_certificates_alone_give_no_login(authority):
    assert credentials(authority.trust()).authorization("charts.example") == ""


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ({"ca.crt": "hunter2"}, "ca.crt holds no PEM certificate"),
        ({"tls.crt": "hunter2"}, "it has tls.crt, so it needs tls.key too"),
        ({"tls.key": "hunter2"}, "it has tls.key, so it needs tls.crt too"),
        ({"tls.crt": "hunter2", "tls.key": "hunter2"}, "are not a PEM certificate and its unencrypted key"),
        ({"password": "hunter2", "ca.crt": "x"}, "it needs the keys username and password"),
        ({"caFile": "hunter2"}, "ca.crt, or tls.crt and tls.key"),
    ],
)
def test_a_bad_secret_is_named_and_never_quoted(keys, problem):
    with pytest.raises(BadCredentials, match=f"Secret login: .*{problem}") as raised:
        credentials(keys).tls()
    assert "hunter2" not in str(raised.value)
