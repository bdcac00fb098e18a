"""Finding objects that no longer are as the release made them. Only paths are reported, never values."""

import base64
from collections.abc import Callable, Iterator
from typing import Any

from controller.armada.helm.storage import objects_of
from kube.client import Client
from kube.discovery import Discovery
from kube.errors import ApiError, Forbidden
from kube.objects import Key, Obj, version_of
from kube.resources import Resource

MAX_PATHS = 3


def drifted(client: Client, namespace: str, manifest: str, cancelled: Callable[[], bool]) -> list[str]:
    discovery, found = Discovery(client), []
    for obj in objects_of(manifest):
        if cancelled():
            break
        resource = discovery.resource(obj["apiVersion"], obj["kind"])
        if change := _change(client, resource, obj, namespace) if resource else "no longer served":
            found.append(f"{obj['kind'].lower()}/{obj['metadata']['name']} ({change})")
    return found


def _change(client: Client, resource: Resource, obj: Obj, namespace: str) -> str:
    obj["metadata"]["namespace"] = (obj["metadata"].get("namespace") or namespace) if resource.namespaced else ""
    try:
        live = client.find(resource, Key.of(obj))
    except Forbidden:
        return "may not be read"
    if live is None:
        # Such a Job is meant to go.
        return "" if obj["kind"] == "Job" and "ttlSecondsAfterFinished" in (obj.get("spec") or {}) else "missing"
    if not any(differences(_owned(obj), live)):
        return ""
    # It may only be spelt differently: 0.5 for 500m, or a webhook's edit. The server knows.
    try:
        applied = client.dry_run().apply(resource, obj)
    except ApiError:
        return ""  # such as for an unknown field, which Helm lets the server drop
    if version_of(applied) != version_of(live):
        live = client.find(resource, Key.of(obj)) or live
    return ", ".join(list(differences(_owned(applied), live))[:MAX_PATHS])


def _owned(obj: Obj) -> Obj:
    metadata = {field: obj["metadata"].get(field) for field in ("labels", "annotations")}
    owned = {**obj, "metadata": metadata, "status": None}
    if obj["kind"] == "Secret" and isinstance(texts := owned.pop("stringData", None), dict):
        encoded = {key: base64.b64encode(str(text).encode()).decode() for key, text in texts.items()}
        owned["data"] = (owned.get("data") or {}) | encoded
    return owned


def differences(wanted: Any, live: Any, path: str = "") -> Iterator[str]:
    """The paths at which `live` does not say what `wanted` says. It may say more."""
    if isinstance(wanted, dict) and isinstance(live, dict | None):
        for key, value in wanted.items():
            yield from differences(value, (live or {}).get(key), f"{path}.{key}".removeprefix("."))
    elif isinstance(wanted, list) and isinstance(live, list) and len(wanted) == len(live):
        for index, pair in enumerate(zip(wanted, live, strict=True)):
            yield from differences(*pair, f"{path}[{index}]")
    elif wanted is not None and wanted != live and (wanted or live):
        yield path
