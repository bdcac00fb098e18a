"""Names on the objects of a server. All are a stored format: changing one would restart pods or strand objects."""

from crds.oapserver import GROUP
from crds.oapserver.rules import SUFFIX
from kube.objects import Key
from kube.resources import Resource

CONTAINER = "oap"

SERVER_LABEL = f"{GROUP}/oap-server-name"
APPLICATION_LABEL = f"{GROUP}/application"
COMPONENT_LABEL = f"{GROUP}/component"
READER_LABEL = f"{GROUP}/cluster-reader"
APPLICATION = "oapserver"
ANY_SERVER = f"{APPLICATION_LABEL}={APPLICATION}"

OWNED_ANNOTATION = f"{GROUP}/owned-fields"
SOURCES_ANNOTATION = f"{GROUP}/sources"
ROTATION_ANNOTATION = f"{GROUP}/rotation"

_RBAC = "rbac.authorization.k8s.io"
ROLES = Resource(_RBAC, "v1", "Role", "roles")
ROLE_BINDINGS = Resource(_RBAC, "v1", "RoleBinding", "rolebindings")
CLUSTER_ROLES = Resource(_RBAC, "v1", "ClusterRole", "clusterroles", namespaced=False)
CLUSTER_ROLE_BINDINGS = Resource(_RBAC, "v1", "ClusterRoleBinding", "clusterrolebindings", namespaced=False)
BUDGETS = Resource("policy", "v1", "PodDisruptionBudget", "poddisruptionbudgets")
INGRESSES = Resource("networking.k8s.io", "v1", "Ingress", "ingresses")
STORAGES = Resource(GROUP, "v1alpha1", "Storage", "storages")


def child_key(server: Key) -> Key:
    return Key(server.namespace, server.name + SUFFIX)


def address(server: Key) -> str:
    return f"{server.name}{SUFFIX}.{server.namespace}"


def selector(server: Key) -> dict[str, str]:
    return {"app": "oap", SERVER_LABEL: server.name}


def labels(server: Key, component: str) -> dict[str, str]:
    identity = {SERVER_LABEL: server.name} if component == "rbac" else selector(server)
    return identity | {APPLICATION_LABEL: APPLICATION, COMPONENT_LABEL: component}
