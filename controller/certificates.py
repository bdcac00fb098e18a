"""Keeps the webhook's certificate Secret fresh, and the registration's `caBundle` in step with it."""

import base64
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Annotated, Literal

from certs.issuing import read_certificates
from certs.rotation import Bundle, Policy, next_step
from controller.runtime import events
from controller.runtime.runtime import Runtime
from crds.outcome import Outcome, Ready, Retrying
from kube.client import Client, Patch, Selection
from kube.objects import Key, Obj, dig, utcnow, version_of
from kube.resources import MUTATING_WEBHOOKS, SECRETS

# The queue's timers do not count time that a machine spends suspended.
LONGEST_SLEEP = 3600


@dataclass(frozen=True)
class CertificateSettings:
    cert_mode: Annotated[
        Literal["off", "self-managed", "existing-secret"],
        "self-managed issues and rotates the webhook's certificate; existing-secret only copies the Secret's "
        "ca.crt into caBundle; off leaves both to something else, such as cert-manager.",
    ] = "off"
    cert_secret: Annotated[str, "The kubernetes.io/tls Secret that the webhook mounts."] = "kubegraft-webhook-tls"
    cert_hosts: Annotated[tuple[str, ...], "The names by which the API server calls the webhook."] = ()
    webhook_configuration: Annotated[str, "The MutatingWebhookConfiguration whose caBundle is kept."] = "kubegraft"
    cert_lifetime: Annotated[timedelta, "How long a serving certificate is valid."] = timedelta(days=90)
    ca_lifetime: Annotated[timedelta, "How long a CA is valid."] = timedelta(days=3650)
    cert_settling: Annotated[
        timedelta, "How long a change takes, at worst, to reach every API server and webhook pod."
    ] = timedelta(hours=1)

    def __post_init__(self) -> None:
        if self.cert_mode == "self-managed" and not self.cert_hosts:
            raise ValueError("--cert-mode self-managed needs --cert-hosts, such as kubegraft-webhook.NAMESPACE.svc")
        # The last third of a lifetime must hold the steps of a rotation.
        if not self.cert_settling * 6 <= self.cert_lifetime <= self.ca_lifetime:
            raise ValueError("--cert-lifetime must be at least six times --cert-settling, and at most --ca-lifetime")


class CertificateKeeper:
    def __init__(self, runtime: Runtime, settings: CertificateSettings) -> None:
        self._client, self._settings = runtime.client, settings
        self._secret = Key(runtime.own_namespace, settings.cert_secret)
        self._registration = Key("", settings.webhook_configuration)
        loop = runtime.loop("Certificate", self._reconcile, workers=1, longest_retry=10)
        loop.queue.add(self._secret)
        for resource, key in ((SECRETS, self._secret), (MUTATING_WEBHOOKS, self._registration)):
            selection = Selection(resource, key.namespace, fields=f"metadata.name={key.name}", metadata_only=True)
            versions = runtime.informer(selection, version_of)
            versions.on_change(lambda *_: loop.queue.add(self._secret))

    def _reconcile(self, _key: Key) -> Outcome:
        secret = self._client.find(SECRETS, self._secret)
        registration = self._client.find(MUTATING_WEBHOOKS, self._registration)
        recheck = None
        if self._settings.cert_mode == "self-managed":
            secret, recheck = self._rotate(secret, registration)
        if secret is None or not read_certificates(_decoded(secret).get("ca.crt", b"")):
            return Retrying("NoAuthority", f"Secret {self._secret} needs a ca.crt with the CA that signed its tls.crt")
        if registration and self._publish(self._client, registration, secret["data"]["ca.crt"]):
            events.record(
                self._client, secret, "BundleUpdated", f"its ca.crt is now the caBundle of {self._registration}"
            )
        return Ready("Current", recheck=recheck)

    def _rotate(self, secret: Obj | None, registration: Obj | None) -> tuple[Obj | None, float]:
        """The Secret as it now is, and the seconds until it needs another look."""
        data = _decoded(secret)
        settings, now = self._settings, utcnow()
        policy = Policy(
            frozenset(settings.cert_hosts),
            settings.cert_lifetime,
            settings.ca_lifetime,
            settings.cert_settling,
        )
        published = self._published(registration)
        step = next_step(data, published, policy, now)
        leaf = step.data["tls.crt"]
        if registration and leaf != data.get("tls.crt") and published.lacks_authority_of(read_certificates(leaf)[0]):
            # The Secret was lost, so both change at once. Pods keep the old pair for as long as this fails.
            self._publish(self._client.dry_run(), registration, _encoded(step.data["ca.crt"]))
        if data | step.data != data:
            # Both writes fail if another replica got there first, and the retry then adopts its work.
            secret = self._store(secret, {name: _encoded(value) for name, value in step.data.items()})
            for reason in step.reasons:
                events.record(self._client, secret, *reason)
        return secret, min((step.due - now).total_seconds(), LONGEST_SLEEP)

    def _published(self, registration: Obj | None) -> Bundle:
        """We write nothing else there, so the API server's note of our last write dates the bundle."""
        pem = base64.b64decode(next(filter(None, _bundles(registration)), ""))
        for entry in dig(registration, "metadata", "managedFields") or ():
            if (entry.get("manager"), entry.get("operation")) == (self._client.field_manager, "Update"):
                return Bundle(pem, datetime.fromisoformat(entry["time"]))
        return Bundle(pem)

    def _store(self, secret: Obj | None, data: dict[str, str]) -> Obj:
        if secret:
            return self._client.replace(SECRETS, {**secret, "data": (secret.get("data") or {}) | data})
        metadata = self._secret._asdict() | {"labels": {"app.kubernetes.io/managed-by": "kubegraft"}}
        return self._client.create(SECRETS, {"metadata": metadata, "type": "kubernetes.io/tls", "data": data})

    def _publish(self, client: Client, registration: Obj, bundle: str) -> bool:
        """Touches nothing else: some platforms rewrite the selectors, and would fight back."""
        if all(each == bundle for each in _bundles(registration)):
            return False
        entries = [{"name": each["name"], "clientConfig": {"caBundle": bundle}} for each in registration["webhooks"]]
        patch = {"metadata": {"resourceVersion": version_of(registration)}, "webhooks": entries}
        client.patch(MUTATING_WEBHOOKS, self._registration, patch, Patch.STRATEGIC)
        return True


def _decoded(secret: Obj | None) -> dict[str, bytes]:
    return {name: base64.b64decode(value) for name, value in (dig(secret, "data") or {}).items()}


def _bundles(registration: Obj | None) -> list[str]:
    return [entry["clientConfig"].get("caBundle", "") for entry in dig(registration, "webhooks") or ()]


def _encoded(value: bytes) -> str:
    return base64.b64encode(value).decode()
