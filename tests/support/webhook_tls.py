"""The webhook's certificate as it is stored, trusted and served."""

import base64
import socket
import ssl
from contextlib import contextmanager

from kube.objects import Key
from kube.resources import DEPLOYMENTS, MUTATING_WEBHOOKS, SECRETS
from kubegraft.sandbox.installation import CERTIFICATE_SECRET
from kubegraft.sandbox.processes import LOOPBACK
from tests.support.lightrun import installer_of, workload
from tests.support.waiting import eventually, repeating

REGISTRATION = Key("", "kubegraft")


class Tls:
    def __init__(self, space, operator, host=LOOPBACK):
        self.space, self.client, self.operator, self._host = space, space.client, operator, host

    def stored(self):
        return {
            name: base64.b64decode(value)
            for name, value in self.client.get(SECRETS, CERTIFICATE_SECRET)["data"].items()
        }

    def store(self, data):
        encoded = {name: value and base64.b64encode(value).decode() for name, value in data.items()}
        self.client.patch(SECRETS, CERTIFICATE_SECRET, {"data": encoded})

    def bundles(self):
        entries = self.client.get(MUTATING_WEBHOOKS, REGISTRATION)["webhooks"]
        return {base64.b64decode(entry["clientConfig"].get("caBundle", "")) for entry in entries}

    def served(self, port=None):
        return ssl.get_server_certificate((LOOPBACK, port or self.operator.webhook_port), timeout=30).encode()

    def admits(self):
        app = workload()
        app["metadata"]["namespace"] = self.space.name
        return installer_of(self.client.dry_run().create(DEPLOYMENTS, app)) is not None

    def wait_until_consistent(self):
        eventually(lambda: self.bundles() == {self.stored()["ca.crt"]} and self.served() == self.stored()["tls.crt"])
        eventually(self.admits)

    @contextmanager
    def traffic(self, *ports):
        """Admissions throughout a block. The API server keeps its connection, so new ones are tried too."""

        def call():
            assert self.admits()
            context = ssl.create_default_context(cadata=self.bundles().pop().decode())
            for port in (self.operator.webhook_port, *ports):
                context.wrap_socket(socket.create_connection((LOOPBACK, port), 30), server_hostname=self._host).close()

        with repeating(call, 0.02) as calls:
            yield
        assert len(calls) > 1
