"""All the checks, in the order in which one fault explains the next."""

from collections.abc import Iterator
from functools import partial

from controller.kinds import KINDS
from kube.objects import Key
from kubegraft.diagnose.checks import Check, failed, passed, skipped, unless_forbidden
from kubegraft.diagnose.connection import Connection
from kubegraft.diagnose.doctor.admission import check_admission, check_registration
from kubegraft.diagnose.doctor.agents import check_agents
from kubegraft.diagnose.doctor.certificates import check_certificate
from kubegraft.diagnose.doctor.definitions import check_crds
from kubegraft.diagnose.doctor.installation import Installation, discover
from kubegraft.diagnose.doctor.permissions import check_permissions
from kubegraft.diagnose.doctor.processes import check_deployments, check_leader
from kubegraft.diagnose.doctor.upstream import check_upstream
from kubegraft.diagnose.registration import PART_OF, registrations

_OF_THE_CONTROLLER = {
    "CRD": check_crds,
    "Permissions": check_permissions,
    "Pods": check_deployments,
    "Leader": check_leader,
    "Upstream": check_upstream,
}
_OF_THE_WEBHOOK = {
    "Registration": check_registration,
    "Certificate": check_certificate,
    "Admission": check_admission,
    "Agents": check_agents,
}


def run_checks(connection: Connection, namespace: str) -> Iterator[Check]:
    installations = discover(connection.client, namespace)
    for installation in installations:
        yield from _check_installation(connection, installation)
    if not installations:
        where = f"namespace {namespace}" if namespace else "this cluster"
        cure = connection.kubectl("get", "serviceaccounts", "-A", "-l", PART_OF)
        yield failed("Release", "NotInstalled", f"kubegraft is not installed in {where}; see docs/install.md", cure)
    if not namespace:
        accounted_for = {Key.of(each.registration) for each in installations if each.registration}
        for key in sorted({Key.of(each) for each in registrations(connection.client)} - accounted_for):
            cure = connection.kubectl("delete", f"mutatingwebhookconfiguration/{key}")
            yield failed("Registration", "RegistrationOrphaned", f"{key} belongs to no installation", cure)


def _check_installation(connection: Connection, installation: Installation) -> Iterator[Check]:
    kinds = installation.kinds
    yield passed("Release", f"{installation.release} in {installation.namespace}, with {', '.join(kinds) or 'no kind'}")
    injecting = [name for name, kind in KINDS.items() if kind.webhook_permissions]
    has_webhook = any(name in kinds for name in injecting) or installation.registration is not None
    for name, check in (_OF_THE_CONTROLLER | (_OF_THE_WEBHOOK if has_webhook else {})).items():
        yield from unless_forbidden(name, partial(check, connection, installation))
    if not has_webhook:
        yield skipped(
            "Webhook", f"{' and '.join(injecting)} are switched off, so there is no webhook and no certificate"
        )
