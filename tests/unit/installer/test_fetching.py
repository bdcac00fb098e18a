import pytest

from controller.installer.fetching import InstallerFetcher
from controller.runtime.credentials import Credentials
from crds.installer import InstallerSpec


class Recorder:
    """A downloader that connects to nothing."""

    def with_tls(self, _context):
        return self

    def save(self, *_, headers, **__):
        self.headers = headers


@pytest.mark.parametrize(
    ("url", "logs_in"),
    [
        ("https://scripts.example.com/other.yaml", True),
        ("https://SCRIPTS.example.com:443/", True),
        ("https://files.example.com/a", True),
        ("http://plain.example.com:8080/a", True),
        ("http://scripts.example.com/a", False),
        ("http://files.example.com/a", False),
        ("https://files.example.com:8443/a", False),
        ("https://a.files.example.com/a", False),
        ("https://files.example.com.example.org/a", False),
        ("https://files.example.com@example.org/a", False),
        ("http://plain.example.com/a", False),
        ("https://[", False),
        ("", False),
    ],
)
def test_a_login_goes_only_to_the_origins_that_the_spec_names(url, logs_in):
    hosts = ["Files.example.com", "http://plain.example.com:8080"]
    spec, downloader = InstallerSpec(url="https://scripts.example.com/s", credentialHosts=hosts), Recorder()
    InstallerFetcher(downloader, spec, Credentials("login", {"token": b"t"})).save(url, None, 1, bool)
    assert downloader.headers == ({"Authorization": "Bearer t"} if logs_in else {})


@pytest.mark.parametrize("host", ["*.example.com", "example.com/path", "ftp://example.com", ""])
def test_a_host_is_only_a_host(host):
    with pytest.raises(ValueError, match="without a path or a wildcard"):
        InstallerSpec(credentialHosts=[host])
