"""Reading across the cluster, for servers in the namespaces that the administrator has chosen.

A namespaced resource cannot own a ClusterRoleBinding. Rather than hold servers with a finalizer,
we watch the bindings, and delete any whose server is gone. They are owned by the ClusterRole, so
they also go when the chart takes that away.
"""

from controller.skywalking.parts.names import READER_LABEL
from controller.skywalking.server.desired import binding
from controller.skywalking.settings import OapServerSettings
from kube.client import Client, Selection
from kube.informer import Informer
from kube.objects import Key, Obj, labels_of, owner_reference
from kube.resources import CLUSTER_ROLE_BINDINGS, CLUSTER_ROLES


def selection(settings: OapServerSettings) -> Selection:
    return Selection(CLUSTER_ROLE_BINDINGS, labels=f"{READER_LABEL}={settings.oapserver_cluster_role}")


def servers_of(grant: Obj) -> list[Key]:
    parts = grant["metadata"]["name"].rsplit(":", 2)
    return [Key(*parts[1:])] if len(parts) == 3 else []


class Grants:
    def __init__(self, client: Client, settings: OapServerSettings, cache: Informer[Obj]) -> None:
        self._client, self._cache = client, cache
        self._role, self._namespaces = settings.oapserver_cluster_role, settings.oapserver_cluster_read_namespaces

    def allows(self, server: Key) -> bool:
        return server.namespace in self._namespaces

    def grant(self, server: Key) -> None:
        key, wanted, labels = self._key(server), binding(server, CLUSTER_ROLES, self._role), {READER_LABEL: self._role}
        if live := self._cache.get(key) or self._client.find(CLUSTER_ROLE_BINDINGS, key):
            if live | wanted == live and labels.items() <= labels_of(live).items():
                return
            self._delete(live)  # a binding's role cannot be changed
        owner = owner_reference(self._client.get(CLUSTER_ROLES, Key("", self._role))) | {"blockOwnerDeletion": False}
        metadata = {"name": key.name, "labels": labels, "ownerReferences": [owner]}
        self._client.create(CLUSTER_ROLE_BINDINGS, {"metadata": metadata} | wanted)

    def revoke(self, server: Key) -> None:
        if live := self._cache.get(self._key(server)):
            self._delete(live)

    def _delete(self, live: Obj) -> None:
        self._client.delete(CLUSTER_ROLE_BINDINGS, Key.of(live), uid=live["metadata"]["uid"])

    def _key(self, server: Key) -> Key:
        return Key("", f"{self._role}:{server.namespace}:{server.name}")
