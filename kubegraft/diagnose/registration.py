"""The webhook's registration, and the namespaces that it covers."""

from collections.abc import Sequence

from kube import selectors
from kube.client import Client
from kube.errors import Forbidden
from kube.objects import Obj, Reason, dig
from kube.resources import MUTATING_WEBHOOKS

PART_OF = "app.kubernetes.io/part-of=kubegraft"
ROUTES = ("mutate", "restore")
POD_ROUTE = "pods"
SKYWALKING_ROUTE = "skywalking"
NO_POD_ENTRY = Reason(
    "PodInjectionOff", "the webhook is not asked about pods, which spec.podSelector needs; set webhook.pods.enabled"
)


def registrations(client: Client) -> list[Obj]:
    return list(client.items(MUTATING_WEBHOOKS, labels=PART_OF))


def injects_skywalking(client: Client) -> bool:
    """Whether kinds.skywalking is known to be on. Where it is off, its kinds may be SWCK's."""
    try:
        return any(entry_for(each, SKYWALKING_ROUTE) for each in registrations(client))
    except Forbidden:
        return False


def entry_for(registration: Obj, route: str) -> Obj | None:
    return next((each for each in registration.get("webhooks") or () if each["name"].startswith(f"{route}.")), None)


def home_of(registered: Sequence[Obj]) -> str:
    """kubegraft's own namespace, unless there is none or more than one to choose from."""
    entries = (entry for each in registered for entry in each.get("webhooks") or ())
    homes = {dig(entry, "clientConfig", "service", "namespace") or "" for entry in entries}
    return homes.pop() if len(homes) == 1 else ""


def covers(entry: Obj | None, namespace_labels: dict[str, str]) -> bool:
    return entry is not None and selectors.matches(entry.get("namespaceSelector") or {}, namespace_labels)


def why_unseen(registered: Sequence[Obj], namespace: str, route: str) -> Reason:
    """For a namespace that none of these sends to a route."""
    switch, needed = ("skywalking", route) if route == SKYWALKING_ROUTE else ("lightrun", ROUTES[0])
    if not any(entry_for(each, needed) for each in registered):
        message = f"no kubegraft webhook is registered for this; install the chart with kinds.{switch}.enabled"
        return Reason("WebhookNotRegistered", message)
    if route == POD_ROUTE and not any(entry_for(each, route) for each in registered):
        return NO_POD_ENTRY
    cure = "move the workload, or change the chart's namespaces or webhook.excludedNamespaces"
    return Reason("NamespaceExcluded", f"the webhook never sees namespace {namespace}; {cure}")
