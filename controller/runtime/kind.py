"""All that the rest of kubegraft knows about a kind. Each kind's package describes itself with one of these."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from controller.runtime.cleanup import Cleanup
from controller.runtime.reconciler import Reconciler
from kube.resources import Resource


class Upstream(NamedTuple):
    """How `doctor` recognises the operator that a kind replaces."""

    image: str
    """The last part of its repository, which a mirror keeps."""
    lease: str = ""
    does_more: bool = False
    """Whether it has other jobs, for which it may be kept on purpose."""


@dataclass(frozen=True, kw_only=True)
class Kind:
    reconcilers: tuple[type[Reconciler[Any, Any]], ...]
    """Each is called with the runtime, then with an instance of each class in `settings`."""
    settings: tuple[type, ...] = ()
    cleanup: type[Cleanup] = Cleanup
    upstream: Upstream
    needs_own_crd: bool = False
    """Whether it fails under upstream's CRD, where most kinds only lose some fields."""
    permissions: Mapping[Resource, str] = field(default_factory=dict)
    """The verbs that the controller cannot do without, beyond watching the kind's own resources."""
    webhook_permissions: Mapping[Resource, str] = field(default_factory=dict)
    """The same for the webhook. Empty for a kind that has no use for it."""

    @property
    def finalizers(self) -> dict[Resource, str]:
        return {each.definition.resource: each.finalizer for each in self.reconcilers if each.finalizer}
