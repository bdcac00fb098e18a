"""Trusting the servers that kubectl and Helm trust."""

import ssl

from urllib3.util.ssl_ import create_urllib3_context


def client_context(*, verify: bool = True) -> ssl.SSLContext:
    """It checks the chain and the name as Go does, and trusts no CA yet.

    Any certificate of a bundle may end the chain, be it a root or not. And a CA need not state its
    key usage, which Python demands from 3.13 on, and which those of MicroK8s and early EKS lack.
    """
    context = create_urllib3_context(cert_reqs=ssl.CERT_REQUIRED if verify else ssl.CERT_NONE)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context
