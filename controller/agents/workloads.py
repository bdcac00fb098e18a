"""What is cached of every workload in the cluster: its labels, its pod template, and our annotations."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from sys import intern

import orjson

from controller.agents import ownership
from kube.objects import Key, Obj, is_deleting
from kube.resources import Resource
from webhook.injection.agents import AGENT_KINDS
from webhook.injection.agents.lightrun.agent import LightrunAgent
from webhook.injection.labels import MARKER_LABEL
from webhook.injection.target import WORKLOADS, Target, with_template

_OUR_ANNOTATIONS = frozenset(key for kind in AGENT_KINDS for key in kind.annotation_keys)


@dataclass(frozen=True, slots=True)
class CachedWorkload:
    """Holds nothing that changes during a rollout, so a rollout wakes nobody."""

    kind: str
    key: Key
    agent: str
    """The agent of which it has any trace, even if that is only a stale annotation."""
    has_claims: bool
    """Whether some field manager still owns part of an injection."""
    labels_json: bytes
    object_json: bytes = field(repr=False)
    """What the decision reads. As JSON, it takes a sixth of the memory."""

    @classmethod
    def of(cls, agent_kind: type[LightrunAgent], obj: Obj) -> "CachedWorkload | None":
        if is_deleting(obj):
            return None
        target, (namespace, name) = Target.of(obj), Key.of(obj)
        annotations = {key: value for key, value in target.annotations.items() if key in _OUR_ANNOTATIONS}
        outline = {
            "kind": target.kind,
            "metadata": {"namespace": namespace, "name": name, "annotations": annotations},
            "spec": {"volumeClaimTemplates": [{"metadata": {"name": claim}} for claim in sorted(target.claim_names)]},
        }
        return cls(
            kind=target.kind,
            key=Key(intern(namespace), name),
            agent=agent_kind.agent_in(target) or annotations.get(agent_kind.names.agent_annotation, ""),
            has_claims=ownership.has_claims(obj),
            labels_json=_packed(target.labels),
            object_json=_packed(with_template(outline, target.template)),
        )

    @property
    def resource(self) -> Resource:
        return WORKLOADS[self.kind]

    @property
    def is_marked(self) -> bool:
        return MARKER_LABEL in self.labels()

    def labels(self) -> dict[str, str]:
        labels: dict[str, str] = orjson.loads(self.labels_json)
        return labels

    def target(self) -> Target:
        obj: Obj = orjson.loads(self.object_json)
        obj["metadata"]["labels"] = self.labels()
        return Target.of(obj)

    def index_terms(self) -> list[Hashable]:
        return [self.key.namespace, *([Key(self.key.namespace, self.agent)] if self.agent else [])]

    def __str__(self) -> str:
        return f"{self.kind}/{self.key.name}"


def _packed(value: Obj) -> bytes:
    # Copied, because orjson returns its whole buffer, which is never smaller than 1 KiB.
    return bytes(memoryview(orjson.dumps(value)))
