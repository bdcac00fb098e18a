"""The webhook's registration, and the namespaces that it covers."""

from kube import selectors
from kube.client import Client
from kube.objects import Obj
from kube.resources import MUTATING_WEBHOOKS

PART_OF = "app.kubernetes.io/part-of=kubegraft"
ROUTES = ("mutate", "restore")


def registrations(client: Client) -> list[Obj]:
    return list(client.items(MUTATING_WEBHOOKS, labels=PART_OF))


def entry_for(registration: Obj, route: str) -> Obj | None:
    return next((each for each in registration.get("webhooks") or () if each["name"].startswith(f"{route}.")), None)


def covers(entry: Obj | None, namespace_labels: dict[str, str]) -> bool:
    return entry is not None and selectors.matches(entry.get("namespaceSelector") or {}, namespace_labels)
