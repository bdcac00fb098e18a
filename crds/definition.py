"""From models to a CustomResourceDefinition."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from crds.model import VALIDATIONS, FieldError, Model
from crds.status import Status
from kube.objects import Obj
from kube.resources import Resource

Spec = TypeVar("Spec", bound=Model, covariant=True)
StatusType = TypeVar("StatusType", bound=Status, covariant=True)


@dataclass(frozen=True)
class Column:
    name: str
    path: str
    type: str = "string"
    priority: int = 0
    """Above 0, the column shows only with `-o wide`."""

    @classmethod
    def of_condition(cls, name: str, condition: str, part: str, *, priority: int = 0) -> "Column":
        return cls(name, f'.status.conditions[?(@.type=="{condition}")].{part}', priority=priority)


AGE = Column("Age", ".metadata.creationTimestamp", "date")
READY = Column.of_condition("Ready", "Ready", "status")
REASON = Column.of_condition("Reason", "Ready", "reason")
MESSAGE = Column.of_condition("Message", "Ready", "message", priority=1)


@dataclass(frozen=True, kw_only=True)
class Definition(Generic[Spec, StatusType]):
    resource: Resource
    description: str
    spec: type[Spec]
    status: type[StatusType]
    spec_field: str = "spec"
    spec_required: bool = True
    short_names: tuple[str, ...] = ()
    columns: tuple[Column, ...] = ()
    subresources: Mapping[str, Obj] = field(default_factory=lambda: {"status": {}})
    max_name_length: int | None = None
    problems: Callable[[str, Spec], Iterable[FieldError]] = lambda _name, _spec: ()
    """Rules that need no cluster, but that the CRD leaves out so that upstream's manifests still apply.

    The controller does nothing for a resource that breaks one, and `validate` reports the same.
    """
    source_problems: Callable[[Spec], Iterable[FieldError]] = lambda _spec: ()
    """The same for what a resource points at. The controller meets these when it fetches."""

    def parse(self, obj: Obj) -> Spec:
        """The validated spec of a resource. Raises pydantic's ValidationError."""
        return self.spec.model_validate(obj.get(self.spec_field) or {})

    def read_status(self, obj: Obj) -> StatusType:
        return self.status.read(obj.get("status"))

    def schema(self) -> Obj:
        schema: Obj = {
            "type": "object",
            "description": self.description,
            "properties": {
                "apiVersion": {"type": "string"},
                "kind": {"type": "string"},
                "metadata": {"type": "object"},
                self.spec_field: structural_schema(self.spec),
                "status": structural_schema(self.status),
            },
        }
        if self.spec_required:
            schema["required"] = [self.spec_field]
        if limit := self.max_name_length:
            message = f"metadata.name must be at most {limit} characters, as other names are made from it"
            schema[VALIDATIONS] = [{"rule": f"size(self.metadata.name) <= {limit}", "message": message}]
        return schema

    def manifest(self) -> Obj:
        resource = self.resource
        version = {
            "name": resource.version,
            "served": True,
            "storage": True,
            "subresources": dict(self.subresources),
            "additionalPrinterColumns": [
                _filled({"name": each.name, "type": each.type, "jsonPath": each.path, "priority": each.priority})
                for each in self.columns
            ],
            "schema": {"openAPIV3Schema": self.schema()},
        }
        names = {
            "kind": resource.kind,
            "listKind": f"{resource.kind}List",
            "plural": resource.plural,
            "singular": resource.kind.lower(),
            "shortNames": list(self.short_names),
        }
        return {
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": str(resource), "labels": {"app.kubernetes.io/part-of": "kubegraft"}},
            "spec": {
                "group": resource.group,
                "scope": "Namespaced" if resource.namespaced else "Cluster",
                "names": _filled(names),
                "versions": [_filled(version)],
            },
        }


def _filled(fields: Obj) -> Obj:
    return {name: value for name, value in fields.items() if value}


def structural_schema(model: type[Model]) -> Obj:
    """A model's JSON Schema in the subset that Kubernetes accepts: no references, no nullable unions.

    Defaults are left out. The API server would write them into stored resources, where they can no
    longer be told from a user's choice, and where a later default could not reach them.
    """
    schema = model.model_json_schema(by_alias=True)
    return _inline(schema, schema.pop("$defs", {}))


def _inline(node: Obj, definitions: Obj) -> Obj:
    node = {key: value for key, value in node.items() if key not in ("title", "default")}
    if reference := node.pop("$ref", None):
        return _inline(definitions[reference.rpartition("/")[2]] | node, definitions)
    if choices := node.pop("anyOf", None):
        (only,) = (choice for choice in choices if choice != {"type": "null"})
        return _inline(only | node, definitions)
    if "const" in node:
        node["enum"] = [node.pop("const")]
    if node.get("additionalProperties") is True:
        del node["additionalProperties"]
        node["x-kubernetes-preserve-unknown-fields"] = True
    if "properties" in node:
        node["properties"] = {name: _inline(each, definitions) for name, each in node["properties"].items()}
    for child in {"items", "additionalProperties"} & node.keys():
        node[child] = _inline(node[child], definitions)
    if "description" in node:
        node["description"] = " ".join(node["description"].split())
    return dict(sorted(node.items()))


AnyDefinition = Definition[Any, Any]
