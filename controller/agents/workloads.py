"""The little that is cached of every workload in the cluster."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from sys import intern

import orjson

from controller.agents.ownership import has_leftovers
from kube.objects import Key, Obj, annotations_of, is_deleting, labels_of
from kube.resources import Resource
from webhook.injection.names import AGENT_ANNOTATION, MARKER_LABEL, WORKLOAD_ANNOTATIONS
from webhook.injection.removal import carried_agent
from webhook.injection.workloads import WORKLOADS, claim_names, template_of, with_template


@dataclass(frozen=True, slots=True)
class Workload:
    """Holds nothing that changes during a rollout, so a rollout wakes nobody."""

    kind: str
    key: Key
    agent: str
    """The agent of which it carries any trace, even if that is only a stale annotation."""
    has_leftovers: bool
    """Whether some field manager still owns part of an injection."""
    labels: bytes
    essentials: bytes = field(repr=False)
    """What the decision reads. As JSON, it takes a sixth of the memory."""

    @classmethod
    def of(cls, obj: Obj) -> "Workload | None":
        if is_deleting(obj):
            return None
        namespace, name = Key.of(obj)
        annotations = {key: value for key, value in annotations_of(obj).items() if key in WORKLOAD_ANNOTATIONS}
        essentials = {
            "kind": obj["kind"],
            "metadata": {"namespace": namespace, "name": name, "annotations": annotations},
            "spec": {"volumeClaimTemplates": [{"metadata": {"name": claim}} for claim in sorted(claim_names(obj))]},
        }
        return cls(
            kind=obj["kind"],
            key=Key(intern(namespace), name),
            agent=carried_agent(obj) or annotations.get(AGENT_ANNOTATION, ""),
            has_leftovers=has_leftovers(obj),
            labels=_packed(labels_of(obj)),
            essentials=_packed(with_template(essentials, template_of(obj))),
        )

    @property
    def resource(self) -> Resource:
        return WORKLOADS[self.kind]

    @property
    def is_marked(self) -> bool:
        return MARKER_LABEL in self.label_values()

    def label_values(self) -> dict[str, str]:
        labels: dict[str, str] = orjson.loads(self.labels)
        return labels

    def as_object(self) -> Obj:
        obj: Obj = orjson.loads(self.essentials)
        obj["metadata"]["labels"] = self.label_values()
        return obj

    def index_terms(self) -> list[Hashable]:
        return [self.key.namespace, *([Key(self.key.namespace, self.agent)] if self.agent else [])]

    def __str__(self) -> str:
        return f"{self.kind}/{self.key.name}"


def _packed(value: Obj) -> bytes:
    # Copied, because orjson returns its whole buffer, which is never smaller than 1 KiB.
    return bytes(memoryview(orjson.dumps(value)))
