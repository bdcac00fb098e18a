"""CAs that kubectl and Helm trust, and that Python by itself does not."""

import base64
import ssl
from datetime import timedelta

import pytest
import urllib3.connection
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec

from certs.issuing import KeyPair, issue_authority, issue_leaf
from controller.runtime.downloads import Downloader, DownloadSettings, TlsFailed
from kube import manifests, tls
from kube.client import Client
from kube.errors import Unreachable
from kube.objects import utcnow
from tests.support.web import serving

DAY = timedelta(days=1)


@pytest.fixture(autouse=True)
def as_strict_as_python_3_13(monkeypatch):
    create = urllib3.connection.create_urllib3_context

    def strict(**options):
        context = create(**options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    for module in (urllib3.connection, tls):
        monkeypatch.setattr(module, "create_urllib3_context", strict)


def authority_without_key_usage(parent=None):
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=cluster")
    issuer = parent.certificate.subject if parent else name
    builder = x509.CertificateBuilder(issuer, name, key.public_key(), 1, utcnow() - DAY, utcnow() + DAY)
    builder = builder.add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True)
    return KeyPair(builder.sign(parent.key if parent else key, hashes.SHA256()), key)


def through_a_kubeconfig(url, ca_file, monkeypatch):
    cluster = {"server": url, "certificate-authority-data": base64.b64encode(ca_file.read_bytes()).decode()}
    config = {
        "current-context": "a",
        "contexts": [{"name": "a", "context": {"cluster": "a"}}],
        "clusters": [{"name": "a", "cluster": cluster}],
    }
    (path := ca_file.with_name("config")).write_text(manifests.dump(config))
    return Client.connect(str(path)).text("/readyz")


def as_a_download(url, ca_file, monkeypatch):
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(ca_file))
    return Downloader(DownloadSettings()).read(f"{url}/readyz", limit=10).decode()


@pytest.fixture(params=[through_a_kubeconfig, as_a_download])
def call(request, tmp_path, monkeypatch):
    def call(*, signer, trusted, host="127.0.0.1"):
        leaf = issue_leaf(signer, [host], utcnow(), DAY)
        (tmp_path / "server.pem").write_bytes(leaf.certificate_pem + leaf.key_pem)
        (tmp_path / "ca.crt").write_bytes(trusted.certificate_pem)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(tmp_path / "server.pem")
        with serving(tls=context) as site:
            site.put("/readyz", "ok")
            return request.param(site.url, tmp_path / "ca.crt", monkeypatch)

    return call


@pytest.mark.parametrize("parent", [None, issue_authority(utcnow(), DAY)], ids=["root", "intermediate"])
def test_an_authority_that_states_no_key_usage_is_trusted(call, parent):
    authority = authority_without_key_usage(parent)
    assert call(signer=authority, trusted=authority) == "ok"


def test_the_chain_and_the_name_are_still_verified(call):
    authority = authority_without_key_usage()
    with pytest.raises((Unreachable, TlsFailed), match="certificate"):
        call(signer=authority_without_key_usage(), trusted=authority)
    with pytest.raises((Unreachable, TlsFailed), match="mismatch"):
        call(signer=authority, trusted=authority, host="other.example")
