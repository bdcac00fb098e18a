"""A company's own CA, with a server and a client certificate of its making."""

import ssl
from datetime import timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec

from certs.issuing import KeyPair, issue_authority, issue_leaf
from kube.objects import utcnow

DAY = timedelta(days=1)


class PrivateCA:
    def __init__(self, folder):
        self._authority = issue_authority(utcnow(), DAY)
        server = issue_leaf(self._authority, ["127.0.0.1"], utcnow(), DAY)
        self.ca_file, self.certificate_file, self.key_file = (
            folder / name for name in ("ca.crt", "tls.crt", "tls.key")
        )
        self.ca_file.write_bytes(self._authority.certificate_pem)
        self.certificate_file.write_bytes(server.certificate_pem)
        self.key_file.write_bytes(server.key_pem)

    def server_context(self, *, client_certificate=False):
        """For `serving(tls=...)`."""
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=self.ca_file)
        context.load_cert_chain(self.certificate_file, self.key_file)
        context.verify_mode = ssl.CERT_REQUIRED if client_certificate else ssl.CERT_NONE
        return context

    def trust(self):
        """The stringData of a Secret."""
        return {"ca.crt": self.ca_file.read_text()}

    def client_certificate(self):
        """More of the same."""
        key = ec.generate_private_key(ec.SECP256R1())
        certificate = x509.CertificateBuilder(
            issuer_name=self._authority.certificate.subject,
            subject_name=x509.Name.from_rfc4514_string("CN=client"),
            public_key=key.public_key(),
            serial_number=x509.random_serial_number(),
            not_valid_before=utcnow() - DAY,
            not_valid_after=utcnow() + DAY,
        ).sign(self._authority.key, hashes.SHA256())
        pair = KeyPair(certificate, key)
        return {"tls.crt": pair.certificate_pem.decode(), "tls.key": pair.key_pem.decode()}
