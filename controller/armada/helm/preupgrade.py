"""The steps that `upgrade.pre` asks for, done with the rights of the chart's ServiceAccount."""

import time
from collections.abc import Callable, Sequence

from controller.armada.helm.storage import objects_of
from controller.armada.wait.readiness import enumerated
from controller.runtime.failures import Cancelled, Failure
from crds.armada import DELETABLE, Deletion
from kube.client import Client, Selection
from kube.discovery import Discovery
from kube.errors import Conflict, KubeError
from kube.manifests import ManifestError
from kube.objects import Key, condition_holds
from kube.resources import CRDS
from kube.selectors import to_query

DELETE_SECONDS = 30
ESTABLISH_SECONDS = 60


def delete(client: Client, namespace: str, entries: Sequence[Deletion], cancelled: Callable[[], bool]) -> None:
    for index, entry in enumerate(entries):
        selection = Selection(DELETABLE[entry.type or "job"], namespace, to_query(entry.labels), metadata_only=True)
        try:
            left = _delete_all(client, selection, cancelled)
        except KubeError as error:
            raise Failure("DeleteFailed", f"data.upgrade.pre.delete[{index}]: {error}") from None
        if left:
            message = f"{enumerated(left)} still there {DELETE_SECONDS} s after being deleted; look for finalizers"
            raise Failure("PreUpdateFailed", f"data.upgrade.pre.delete[{index}]: {message}")


def _delete_all(client: Client, selection: Selection, cancelled: Callable[[], bool]) -> list[str]:
    def present() -> dict[str, Key]:
        return {obj["metadata"]["uid"]: Key.of(obj) for page in client.pages(selection) for obj in page["items"]}

    # Going by UID leaves out the replacements that a controller makes meanwhile.
    deleted = present()
    for uid, key in deleted.items():
        try:
            client.delete(selection.resource, key, propagation="Foreground", uid=uid)
        except Conflict:
            continue
    kind = selection.resource.kind.lower()
    return _until_none(
        lambda: [f"{kind}/{key.name}" for uid, key in present().items() if uid in deleted], DELETE_SECONDS, cancelled
    )


def update_crds(client: Client, namespace: str, rendered: str, cancelled: Callable[[], bool]) -> None:
    """Create or update. A CRD that the chart has dropped stays: its objects would go with it."""
    discovery = Discovery(client)
    applied: list[Key] = []

    def unestablished() -> list[str]:
        return [key.name for key in applied if not condition_holds(client.get(CRDS, key), "Established")]

    try:
        for obj in objects_of(rendered, strict=True):
            if (resource := discovery.resource(obj["apiVersion"], obj["kind"])) is None:
                raise Failure("CRDUpdateFailed", f"crds/ has a {obj['apiVersion']} {obj['kind']}, which is not served")
            obj["metadata"]["namespace"] = (
                (obj["metadata"].get("namespace") or namespace) if resource.namespaced else ""
            )
            client.apply(resource, obj)
            if resource == CRDS:
                applied.append(Key.of(obj))
        left = _until_none(unestablished, ESTABLISH_SECONDS, cancelled)
    except (KubeError, ManifestError) as error:
        raise Failure("CRDUpdateFailed", f"cannot apply the chart's crds/: {error}") from None
    if left:
        raise Failure("CRDUpdateFailed", f"{enumerated(left)} not established after {ESTABLISH_SECONDS} s")


def _until_none(look: Callable[[], list[str]], seconds: float, cancelled: Callable[[], bool]) -> list[str]:
    deadline, pause = time.monotonic() + seconds, 0.1
    while (left := look()) and time.monotonic() < deadline:
        if cancelled():
            raise Cancelled
        time.sleep(pause)
        pause = min(2 * pause, 1)
    return left
