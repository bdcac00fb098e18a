"""Whether the ServiceAccounts may do what they have to. The API server is asked about each right."""

from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product
from typing import NamedTuple

from controller.agents.kind import CLUSTER_AGENT_PERMISSIONS, CLUSTER_AGENT_WEBHOOK_PERMISSIONS, POD_PERMISSIONS
from controller.kinds import KINDS
from kube.client import Client
from kube.objects import Key
from kube.resources import LEASES, Resource
from kubegraft.diagnose.checks import Check, failed, passed, some
from kubegraft.diagnose.connection import Connection
from kubegraft.diagnose.doctor.installation import Component, Installation
from kubegraft.diagnose.doctor.processes import reinstall

_REVIEWS = Resource("authorization.k8s.io", "v1", "SubjectAccessReview", "subjectaccessreviews", namespaced=False)
_AT_ONCE = 8


class Right(NamedTuple):
    group: str
    resource: str
    verb: str
    namespace: str = ""
    name: str = ""

    def __str__(self) -> str:
        what = "/".join(filter(None, [self.resource, self.name]))
        return f"{self.verb} {what}" + (f" in {self.namespace}" if self.namespace else "")


def check_permissions(connection: Connection, installation: Installation) -> Iterator[Check]:
    for process in installation.processes:
        rights = sorted({*_declared(process), *_essential(installation, process)})
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            answers = list(pool.map(partial(_may, connection.client, process.account), rights))
        if lacking := [str(right) for right, allowed in zip(rights, answers, strict=True) if not allowed]:
            message = f"{process.account.name} may not {some(lacking)}"
            yield failed("Permissions", "PermissionMissing", message, reinstall(connection, installation))
        else:
            yield passed("Permissions", f"{process.account.name} has all {len(rights)} rights that were asked about")


def _declared(process: Component) -> Iterator[Right]:
    """What its roles say, which it lacks if a binding is gone."""
    for role in process.roles:
        for rule in role.get("rules") or ():
            parts = rule.get("apiGroups", ()), rule.get("resources", ()), rule["verbs"], [Key.of(role).namespace]
            yield from map(Right._make, product(*parts, rule.get("resourceNames") or [""]))


def _essential(installation: Installation, process: Component) -> Iterator[Right]:
    """What it needs whatever its roles say, which it lacks if one of them was cut down or deleted."""
    needs: list[Mapping[Resource, str]] = []
    if process is not installation.webhook:
        yield Right(LEASES.group, LEASES.plural, "create", installation.namespace)
        if process is installation.release_controller:
            yield Right(LEASES.group, LEASES.plural, "get", *installation.controller.lease)
        for switch in installation.kinds_of(process):
            needs.append({each.resource: "list watch" for each in installation.definitions(switch)})
            needs.append(KINDS[switch].permissions)
        if process is installation.controller:
            needs += [CLUSTER_AGENT_PERMISSIONS] if installation.has_cluster_agents else []
            needs += [POD_PERMISSIONS] if installation.injects_pods else []
    else:
        needs += [KINDS[switch].webhook_permissions for switch in installation.kinds]
        needs += [CLUSTER_AGENT_WEBHOOK_PERMISSIONS] if installation.has_cluster_agents else []
    for resource, verbs in (each for table in needs for each in table.items()):
        for verb, namespace in product(verbs.split(), process.namespaces if resource.namespaced else [""]):
            yield Right(resource.group, resource.plural, verb, namespace)


def _may(client: Client, account: Key, right: Right) -> bool:
    resource, _, subresource = right.resource.partition("/")
    spec = {
        "user": f"system:serviceaccount:{account.namespace}:{account.name}",
        "groups": ["system:authenticated", "system:serviceaccounts", f"system:serviceaccounts:{account.namespace}"],
        "resourceAttributes": right._asdict() | {"resource": resource, "subresource": subresource},
    }
    return bool(client.create(_REVIEWS, {"metadata": {}, "spec": spec})["status"]["allowed"])
