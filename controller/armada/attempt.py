"""One go at an action, and what it has done so far."""

from dataclasses import dataclass

from controller.armada.helm import record
from controller.armada.helm.apis import replacements_for
from controller.armada.helm.commands import Helm
from controller.armada.helm.storage import UNINSTALL, ReleaseStore
from controller.runtime.context import Context
from controller.runtime.failures import Failure
from kube.client import Client
from kube.discovery import Discovery
from kube.errors import KubeError
from kube.objects import Key


@dataclass
class Attempt:
    helm: Helm
    client: Client
    key: Key
    context: Context
    operation: str
    """As the names of hooks have it: install, upgrade, rollback, test or delete."""
    has_deleted: bool = False
    will_be_undone: bool = False

    @property
    def storage(self) -> ReleaseStore:
        return ReleaseStore(self.client, self.key)

    def note_deletion(self) -> None:
        self.has_deleted = True

    def uninstall(self, code: str) -> None:
        storage = self.storage
        try:
            if not (history := storage.history()):
                return
            newest, data = history[-1], ""
            contents = storage.read(self.context, newest.number, record.contents_of)
            # Helm deletes nothing at all if one kind is gone.
            if replacements := replacements_for(Discovery(self.client), (*contents.objects, *contents.hooks)):
                data = storage.read(self.context, newest.number, record.with_apis_replaced, replacements)
            # So that an uninstall that is cut off is known to be ours, and need not be waited for.
            storage.note(newest, {UNINSTALL: str(newest.number)}, data)
        except KubeError as error:
            raise Failure(code, str(error)) from None
        self.helm.uninstall(code)
