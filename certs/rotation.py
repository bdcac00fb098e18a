"""What the certificate Secret should hold next, as a pure function of what it holds and the time.

Two parties learn of a change late: API servers read `caBundle` through a cache, and the kubelet
takes a minute or so to put a changed Secret into the webhook's pods. So a CA is replaced in three
steps, each a settling time after the last is seen to have been made:

1. The new CA is made, and published in `caBundle` beside the old one.
2. The serving certificate is reissued by the new CA.
3. The old CA is no longer trusted.

No progress is recorded: each step is due by the dates of the certificates and of `caBundle`.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from cryptography import x509

from certs.issuing import (
    KeyPair,
    hosts_of,
    is_signed_by,
    issue_authority,
    issue_leaf,
    issued_at,
    read_certificates,
    to_pem,
)
from kube.objects import Reason

_LONG_AGO = datetime(1970, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Policy:
    hosts: frozenset[str]
    leaf_lifetime: timedelta
    authority_lifetime: timedelta
    settling: timedelta


@dataclass(frozen=True)
class Bundle:
    """`caBundle`, which is all that is known of the pods' CA if the Secret is lost."""

    pem: bytes = b""
    written_at: datetime = _LONG_AGO

    def lacks_authority_of(self, certificate: x509.Certificate) -> bool:
        """An empty bundle lacks nothing: no call succeeds with it, so no change can make one fail."""
        trusted = read_certificates(self.pem)
        return bool(trusted) and not any(is_signed_by(certificate, each) for each in trusted)


@dataclass(frozen=True)
class Step:
    data: dict[str, bytes]
    """`tls.crt` and `tls.key`; `ca.crt` with every trusted CA, the newest first; `ca.key` for that one."""
    reasons: tuple[Reason, ...]
    """Why it differs from what was there. Empty if it does not."""
    due: datetime
    """When the next change will be needed."""


def next_step(data: Mapping[str, bytes], published: Bundle, policy: Policy, now: datetime) -> Step:
    reasons = []
    leaf = KeyPair.load(data.get("tls.crt", b""), data.get("tls.key", b""))
    authority = KeyPair.load(data.get("ca.crt", b""), data.get("ca.key", b""))
    trusted = read_certificates(data.get("ca.crt", b""))
    if authority is None:
        trusted += [each for each in read_certificates(published.pem) if each not in trusted]
    trusted = [each for each in trusted if each.not_valid_after_utc > now]

    if authority is None or now >= _renewal_time(authority.certificate):
        reasons.append(
            Reason("AuthorityRenewed", "the CA was two thirds through its life")
            if authority
            else Reason("AuthorityIssued", "there was no usable CA")
        )
        authority = issue_authority(now, policy.authority_lifetime)
        trusted.insert(0, authority.certificate)

    trusted_since = now if published.lacks_authority_of(authority.certificate) else published.written_at
    authority_settled = max(issued_at(authority.certificate), trusted_since) + policy.settling
    reason = _leaf_problem(leaf, trusted, policy, now, authority_settled)
    if leaf is None or reason:
        reasons += filter(None, [reason])
        leaf = issue_leaf(authority, policy.hosts, now, policy.leaf_lifetime)

    due = [_renewal_time(authority.certificate)]
    leaf_settled = issued_at(leaf.certificate) + policy.settling
    if not is_signed_by(leaf.certificate, authority.certificate):
        due.append(min(authority_settled, leaf.certificate.not_valid_after_utc))
    elif len(trusted) > 1 and now < leaf_settled:
        due += [leaf_settled, _renewal_time(leaf.certificate)]
    else:
        if len(trusted) > 1:
            reasons.append(Reason("AuthorityRetired", "no pod serves a certificate of the earlier CA any more"))
        trusted = [authority.certificate]
        due.append(_renewal_time(leaf.certificate))
    return Step(secret_data(leaf, trusted) | {"ca.key": authority.key_pem}, tuple(reasons), min(due))


def secret_data(leaf: KeyPair, trusted: list[x509.Certificate]) -> dict[str, bytes]:
    return {"tls.crt": leaf.certificate_pem, "tls.key": leaf.key_pem, "ca.crt": to_pem(trusted)}


def _leaf_problem(
    leaf: KeyPair | None,
    trusted: list[x509.Certificate],
    policy: Policy,
    now: datetime,
    authority_settled: datetime,
) -> Reason | None:
    if leaf is None:
        return Reason("CertificateIssued", "there was no usable serving certificate")
    certificate = leaf.certificate
    if uncovered := policy.hosts - hosts_of(certificate):
        return Reason("CertificateIssued", f"the serving certificate did not cover {', '.join(sorted(uncovered))}")
    if now >= certificate.not_valid_after_utc or not any(is_signed_by(certificate, each) for each in trusted):
        return Reason("CertificateIssued", "the serving certificate had expired or had no trusted CA")
    if not is_signed_by(certificate, trusted[0]):
        settled = now >= authority_settled
        return Reason("CertificateRenewed", "the new CA is trusted everywhere by now") if settled else None
    if now >= _renewal_time(certificate):
        return Reason("CertificateRenewed", "the serving certificate was two thirds through its life")
    return None


def _renewal_time(certificate: x509.Certificate) -> datetime:
    """A third of the lifetime is left, which rides out a long outage of the controller."""
    expires = certificate.not_valid_after_utc
    return expires - (expires - issued_at(certificate)) / 3
