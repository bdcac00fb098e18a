"""What `helm test` checks, from inside the cluster."""

import base64
import ssl
import time
from collections.abc import Callable

import click
import urllib3

from kube.client import Client
from kube.errors import KubeError
from kube.objects import Key, dig
from kube.resources import LEASES, MUTATING_WEBHOOKS, SERVICES

PATIENCE_SECONDS = 60


class _Fault(Exception):
    pass


def run(fullname: str, *, webhook: bool, release_controller: bool) -> None:
    client = Client.connect()
    _check("a controller is renewing its Lease", _lease_check(client, Key(client.namespace, f"{fullname}-controller")))
    if release_controller:
        lease = Key(client.namespace, f"{fullname}-release-controller")
        _check("a release controller is renewing its Lease", _lease_check(client, lease))
    if webhook:
        _check("the webhook is ready, with a certificate that caBundle vouches for", lambda: _call(client, fullname))


def _check(claim: str, test: Callable[[], None]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        try:
            test()
        except (_Fault, KubeError, OSError, urllib3.exceptions.HTTPError) as error:
            if time.monotonic() > deadline:
                raise click.ClickException(f"not true that {claim}: {error}") from None
            time.sleep(1)
        else:
            click.echo(f"ok: {claim}")
            return


def _lease_check(client: Client, lease: Key) -> Callable[[], None]:
    seen = set()

    def test() -> None:
        seen.add(dig(client.get(LEASES, lease), "spec", "renewTime"))
        if len(seen) < 2:
            raise _Fault(f"Lease {lease} does not change")

    return test


def _call(client: Client, name: str) -> None:
    """Connect as the API server does: to the Service's address, trusting only caBundle."""
    config = client.get(MUTATING_WEBHOOKS, Key("", name))["webhooks"][0]["clientConfig"]
    if not config.get("caBundle"):
        raise _Fault("the registration has no caBundle")
    service = Key(config["service"]["namespace"], config["service"]["name"])
    with urllib3.HTTPSConnectionPool(
        client.get(SERVICES, service)["spec"]["clusterIP"],
        ssl_context=ssl.create_default_context(cadata=base64.b64decode(config["caBundle"]).decode(errors="replace")),
        server_hostname=f"{service.name}.{service.namespace}.svc",
    ) as pool:
        answer = pool.request("GET", "/readyz", timeout=5, retries=False)
    if answer.status != 200:
        raise _Fault(answer.data.decode(errors="replace").strip())
