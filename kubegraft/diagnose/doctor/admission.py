"""Whether the webhook is registered, and whether the API server gets an answer from it."""

from collections.abc import Iterator, Sequence

from kube.errors import ApiError
from kube.objects import Key, Obj, dig, is_deleting, labels_of
from kube.resources import NAMESPACES, PODS
from kubegraft.diagnose.checks import Check, failed, passed, skipped, warning
from kubegraft.diagnose.connection import Connection
from kubegraft.diagnose.doctor.installation import Installation
from kubegraft.diagnose.doctor.processes import logs_of, reinstall
from kubegraft.diagnose.registration import POD_ROUTE, ROUTES, SKYWALKING_ROUTE, covers, entry_for
from webhook.dry_run import InjectedBySwck, skywalking_answers, webhook_answers
from webhook.injection.target import WORKLOADS

# A quota or a policy may refuse the probe in one namespace, which says nothing about the webhook.
MAX_TRIES = 5


def check_registration(connection: Connection, installation: Installation) -> Iterator[Check]:
    registration, cure = installation.registration, reinstall(connection, installation)
    if registration is None:
        yield failed("Registration", "WebhookNotRegistered", "it has no MutatingWebhookConfiguration", cure)
        return
    name = Key.of(registration).name
    if "lightrun" in installation.kinds:
        yield (check := _check_workload_entries(name, registration, cure))
        if check.result == "passed" and installation.injects_pods:
            yield _check_pod_entry(name, entry_for(registration, POD_ROUTE), "new pods", cure)
    if "skywalking" in installation.kinds:
        yield _check_pod_entry(name, entry_for(registration, SKYWALKING_ROUTE), "pods for SkyWalking's agent", cure)


def _check_workload_entries(name: str, registration: Obj, cure: str) -> Check:
    entries = [entry_for(registration, route) for route in ROUTES]
    for route, entry in zip(ROUTES, entries, strict=True):
        if unseen := [kind for kind, resource in WORKLOADS.items() if not _intercepts(entry, resource.plural)]:
            message = f"{name} does not send {', '.join(unseen)} to the webhook's {route} route"
            return failed("Registration", "RegistrationIncomplete", message, cure)
    policy = dig(entries[0], "failurePolicy")
    return passed("Registration", f"{name} intercepts every kind of workload; failurePolicy {policy}")


def _check_pod_entry(name: str, entry: Obj | None, pods: str, cure: str) -> Check:
    if not _intercepts(entry, PODS.plural, ["CREATE"]):
        return failed("Registration", "RegistrationIncomplete", f"{name} does not send {pods} to the webhook", cure)
    if dig(entry, "failurePolicy") != "Ignore":
        message = f"the entry of {name} for {pods} has failurePolicy Fail, so none can start while the webhook is down"
        return warning("Registration", "RegistrationIncomplete", message, cure)
    return passed("Registration", f"{name} intercepts {pods}; failurePolicy Ignore")


def _intercepts(entry: Obj | None, plural: str, operations: Sequence[str] = ("CREATE", "UPDATE")) -> bool:
    return any(
        {plural, "*"} & set(rule["resources"])
        and ("*" in rule["operations"] or set(operations) <= set(rule["operations"]))
        for rule in dig(entry, "rules") or ()
    )


def check_admission(connection: Connection, installation: Installation) -> Iterator[Check]:
    if installation.registration is None:
        return
    namespaces = [each for each in connection.client.items(NAMESPACES) if not is_deleting(each)]
    routes = [*ROUTES] if "lightrun" in installation.kinds else []
    routes += [SKYWALKING_ROUTE] if "skywalking" in installation.kinds else []
    for route in routes:
        entry = entry_for(installation.registration, route)
        covered = [Key.of(each).name for each in namespaces if covers(entry, labels_of(each))]
        if entry and covered:
            for namespace in covered[:MAX_TRIES]:
                if (check := _check_route(connection, installation, entry, namespace)).result != "unknown":
                    break
            yield check
        else:
            yield skipped("Admission", f"no namespace is sent to the {route} route at present")


def _check_route(connection: Connection, installation: Installation, entry: Obj, namespace: str) -> Check:
    route, cure = entry["name"].partition(".")[0], logs_of(connection, installation.webhook)
    try:
        answered = (skywalking_answers if route == SKYWALKING_ROUTE else webhook_answers)(connection.client, namespace)
    except ApiError as error:
        # The API server has no code for "a webhook could not be called". It names the one in a 500.
        if error.code == 500 and entry["name"] in str(error):
            return failed("Admission", "WebhookUnreachable", f"deploys in {namespace} are refused: {error}", cure)
        return Check("Admission", "unknown", f"not checked: the dry run in {namespace} was refused: {error}")
    except InjectedBySwck:
        return Check("Admission", "unknown", f"not checked: SWCK's webhook injected the dry run in {namespace} first")
    if not answered:
        message = (
            f"a dry run in {namespace} was not changed by the {route} route; check that the webhook is ready, "
            "and that no firewall or NetworkPolicy keeps the API server from its port"
        )
        return failed("Admission", "WebhookUnreachable", message, cure)
    return passed("Admission", f"the {route} route answered a dry run in {namespace}")
