"""Whether the API server can trust the certificate that the webhook is given."""

import base64
from collections.abc import Iterator
from datetime import datetime
from urllib.parse import urlsplit

from cryptography import x509

from certs.issuing import hosts_of, is_signed_by, read_certificates, service_hosts
from kube.objects import Key, Obj, dig, utcnow
from kube.resources import SECRETS
from kubegraft.diagnose.checks import Check, failed, passed, skipped, warning
from kubegraft.diagnose.connection import Connection
from kubegraft.diagnose.doctor.installation import Installation
from kubegraft.diagnose.doctor.processes import logs_of


def check_certificate(connection: Connection, installation: Installation) -> Iterator[Check]:
    entries = dig(installation.registration, "webhooks") or []
    pod = dig(installation.webhook and installation.webhook.deployment, "spec", "template", "spec")
    mounted = (dig(volume, "secret", "secretName") for volume in dig(pod, "volumes") or ())
    name = next(filter(None, mounted), "") or installation.controller.granted_name("", "secrets")
    if not name:
        yield skipped("Certificate", "no Deployment or Role names its Secret")
        return
    secret = connection.client.find(SECRETS, Key(installation.namespace, name))
    chain = read_certificates(base64.b64decode(dig(secret, "data", "tls.crt") or ""))
    cure = logs_of(connection, installation.controller)
    if installation.controller.setting("CERT_MODE") in ("off", "existing-secret"):
        cure = connection.kubectl("describe", f"secret/{name}", namespace=installation.namespace)
    if not chain or not dig(secret, "data", "tls.key"):
        state = "has no usable tls.crt and tls.key" if secret else "does not exist"
        yield failed("Certificate", "CertificateMissing", f"Secret {name} {state}", cure)
        return
    now = utcnow()
    yield check_leaf(chain[0], {host for entry in entries for host in _hosts(entry)}, now, cure)
    if entries:
        yield check_bundles(chain, entries, now, logs_of(connection, installation.controller))


def check_leaf(leaf: x509.Certificate, hosts: set[str], now: datetime, cure: str) -> Check:
    begins, ends, names = leaf.not_valid_before_utc, leaf.not_valid_after_utc, hosts_of(leaf)
    if not begins <= now < ends:
        return failed("Certificate", "CertificateExpired", f"it is valid from {begins:%F %R} to {ends:%F %R} UTC", cure)
    if uncovered := sorted(host for host in hosts if not {host, f"*.{host.partition('.')[2]}"} & names):
        return failed("Certificate", "CertificateWrongHost", f"it does not cover {', '.join(uncovered)}", cure)
    # Renewal is due with a third left, so by a sixth it has been failing for a while.
    if ends - now < (ends - begins) / 6:
        return warning("Certificate", "CertificateExpiring", f"it expires on {ends:%F} and has not been renewed", cure)
    return passed("Certificate", f"it covers {', '.join(sorted(hosts or names))} until {ends:%F}")


def check_bundles(chain: list[x509.Certificate], entries: list[Obj], now: datetime, cure: str) -> Check:
    for entry in entries:
        bundle = read_certificates(base64.b64decode(entry["clientConfig"].get("caBundle", "")))
        if not bundle:
            return failed("caBundle", "CaBundleMissing", f"{entry['name']} has none", cure)
        if not _is_trusted(chain, [each for each in bundle if now < each.not_valid_after_utc]):
            message = f"that of {entry['name']} has no current CA that signed the certificate"
            return failed("caBundle", "CaBundleMismatch", message, cure)
    return passed("caBundle", "it holds the CA that signed the certificate")


def _is_trusted(chain: list[x509.Certificate], authorities: list[x509.Certificate]) -> bool:
    first, *rest = chain
    if any(first == each or is_signed_by(first, each) for each in authorities):
        return True
    return bool(rest) and is_signed_by(first, rest[0]) and _is_trusted(rest, authorities)


def _hosts(entry: Obj) -> frozenset[str]:
    if service := entry["clientConfig"].get("service"):
        return service_hosts(service["name"], service["namespace"])
    return frozenset({urlsplit(entry["clientConfig"]["url"]).hostname or ""})
