"""A cluster, as the command line addresses it."""

import shlex
from dataclasses import dataclass

from kube.client import Client

# Someone is waiting at a terminal, and the slowest thing asked for is one dry run.
TIMEOUT = 20.0


@dataclass(frozen=True)
class Connection:
    client: Client
    flags: tuple[str, ...] = ()
    """What makes a suggested command reach this same cluster."""

    @classmethod
    def connect(cls, kubeconfig: str, context: str) -> "Connection":
        flags = [f"--{name}={value}" for name, value in (("kubeconfig", kubeconfig), ("context", context)) if value]
        return cls(Client.connect(kubeconfig, context).with_timeout(TIMEOUT), tuple(flags))

    def kubectl(self, *words: str, namespace: str = "") -> str:
        return shlex.join(["kubectl", *self.flags, *(["-n", namespace] if namespace else []), *words])

    def kubegraft(self, *words: str) -> str:
        return shlex.join(["kubegraft", *words, *self.flags])
