"""The deletes that `upgrade.pre` asks for, done with the rights of the chart's ServiceAccount."""

from collections.abc import Callable, Sequence
from contextlib import suppress

from controller.armada.helm.polling import until_none
from controller.armada.wait.readiness import enumerated
from controller.runtime.context import IsCancelled
from controller.runtime.failures import Cancelled, Failure
from crds.armada.spec import DELETABLE, Deletion
from kube.client import Client, Selection
from kube.errors import Conflict, KubeError
from kube.objects import Key, Obj, is_deleting
from kube.selectors import to_query

DELETE_SECONDS = 30


def delete(
    client: Client, namespace: str, entries: Sequence[Deletion], cancelled: IsCancelled, on_delete: Callable[[], None]
) -> None:
    for index, entry in enumerate(entries):
        if cancelled():
            raise Cancelled
        selection = Selection(DELETABLE[entry.type or "job"], namespace, to_query(entry.labels), metadata_only=True)
        try:
            left = _delete_all(client, selection, cancelled, on_delete)
        except KubeError as error:
            raise Failure("DeleteFailed", f"data.upgrade.pre.delete[{index}]: {error}") from None
        if left:
            message = f"{enumerated(left)} still there {DELETE_SECONDS} s after being deleted; look for finalizers"
            raise Failure("PreUpdateFailed", f"data.upgrade.pre.delete[{index}]: {message}")


def _delete_all(
    client: Client, selection: Selection, cancelled: IsCancelled, on_delete: Callable[[], None]
) -> list[str]:
    def present() -> dict[str, Obj]:
        return {obj["metadata"]["uid"]: obj for page in client.pages(selection) for obj in page["items"]}

    def lingering() -> list[str]:
        return [
            f"{selection.resource.kind.lower()}/{Key.of(obj).name}" for uid, obj in present().items() if uid in deleted
        ]

    # Going by UID leaves out the replacements that a controller makes meanwhile.
    deleted = present()
    for uid, obj in deleted.items():
        with suppress(Conflict):
            if not is_deleting(obj) and client.delete(
                selection.resource, Key.of(obj), propagation="Foreground", uid=uid
            ):
                on_delete()
    return until_none(lingering, DELETE_SECONDS, cancelled)
