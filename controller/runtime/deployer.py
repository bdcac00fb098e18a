"""Acting as a ServiceAccount of a resource's own namespace.

Kinds that install arbitrary objects never do it with the operator's rights: whoever may create
one of their resources would get those rights too.
"""

from dataclasses import dataclass
from typing import Annotated

from controller.runtime.references import Reader
from controller.runtime.runtime import Runtime
from kube.client import Client
from kube.objects import Key, Reason
from kube.resources import SERVICE_ACCOUNTS


@dataclass(frozen=True)
class DeployerSettings:
    deployer_service_account: Annotated[
        str, "The ServiceAccount, in a resource's own namespace, that it acts as unless it names another."
    ] = "kubegraft-deployer"


class Deployers:
    def __init__(self, runtime: Runtime, settings: DeployerSettings) -> None:
        self._client, self._default = runtime.client, settings.deployer_service_account
        self._accounts = runtime.references(SERVICE_ACCOUNTS)

    def client_for(self, reader: Reader, name: str = "") -> Client | Reason:
        """A client that impersonates the account, or why there is none. Its creation wakes the reader."""
        account = Key(reader.key.namespace, name or self._default)
        if not self._accounts.read(reader, account, lambda _: True):
            return Reason(
                "ServiceAccountMissing",
                f"ServiceAccount {account} does not exist; create it with the rights that are needed, "
                "or add this namespace to the chart's deployer.namespaces",
            )
        return self.acting_as(account.namespace, account.name)

    def acting_as(self, namespace: str, name: str = "") -> Client:
        """Whether the account exists or not: its bindings outlive it. Whoever deletes one expects it to be unused."""
        return self._client.impersonating(f"system:serviceaccount:{namespace}:{name or self._default}")
