"""Writing an Installer's status, which has no subresource.

Each write moves the generation, so the Ready condition names the generation that its own write
makes. The write is refused if the Installer has changed since it was read. That keeps the number
right, and keeps a stale copy from taking a finished Installer back to a state that runs its script.
"""

from controller.installer import status
from controller.installer.merging import three_way
from controller.runtime.request import Request
from crds.installer import INSTALLER, InstallerSpec, InstallerStatus
from kube.errors import KubeError
from kube.objects import Key, condition_of

InstallerRequest = Request[InstallerSpec, InstallerStatus]


class StatusWriter:
    def __init__(self) -> None:
        self._pruned: dict[Key, str] = {}
        """The UIDs of Installers whose CRD dropped the Ready condition of our last write, as Devtron's does."""

    def write(self, request: InstallerRequest, reason: str = "", *, clear_re_sync: bool = False) -> None:
        """Once a pass, and only if the draft differs. If it fails, the draft is discarded."""
        draft, old = request.status, request.old_status
        superseded = not clear_re_sync and status.is_superseded(draft, request.obj)
        draft.set_ready(request.generation, reason, superseded=superseded)
        if self._pruned.get(request.key) == request.uid:
            same = (draft.current_spec_hash, draft.sync.as_stored()) == (old.current_spec_hash, old.sync.as_stored())
        else:
            same = draft.as_stored() == old.as_stored()
        if same and not clear_re_sync:
            return

        draft.set_ready(request.generation + 1, reason, superseded=superseded)
        stored = request.obj.get("status") or {}
        changes = {"status": three_way(stored, draft.as_stored(), stored)}
        try:
            written = request.patch(changes | {"spec": {"reSync": None}} if clear_re_sync else changes)
        except KubeError:
            request.status = INSTALLER.read_status(request.obj)
            raise
        if condition_of(written, "Ready"):
            self.forget(request.key)
        else:
            self._pruned[request.key] = request.uid

    def forget(self, key: Key) -> None:
        self._pruned.pop(key, None)
