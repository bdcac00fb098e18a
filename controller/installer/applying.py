"""Client-side apply. It shares its annotation with kubectl, so either can take over from the other."""

import orjson

from controller.installer.klang.limits import Budget
from controller.installer.klang.masking import LAST_APPLIED
from controller.installer.merging import PLAIN, Schema, schema_from_openapi, three_way
from kube.client import Client, Patch
from kube.errors import NotFound
from kube.objects import Key, Obj, annotations_of, dig, record_in
from kube.resources import Resource

# The server allows 256 KiB for all annotations. kubectl fails beyond that; we do without the record.
MAX_RECORD_BYTES = 250 * 1024

# Scripts edit what they have read and apply it again. These would make that conflict.
_SERVER_SET = ("creationTimestamp", "generation", "managedFields", "resourceVersion", "selfLink", "uid")
_BINDINGS = {("rbac.authorization.k8s.io", kind) for kind in ("RoleBinding", "ClusterRoleBinding")}


class Applier:
    def __init__(self, client: Client, budget: Budget) -> None:
        self._client, self._budget = client, budget
        self._schemas: dict[str, dict[str, Schema]] = {}

    def apply(self, resource: Resource, obj: Obj, live: Obj | None) -> str:
        wanted = _recorded(_as_written(obj))
        if live is None:
            self._client.create(resource, wanted)
            return "created"
        if (resource.group, resource.kind) in _BINDINGS and _role(wanted) != _role(live):
            return self._recreate(resource, wanted, live)
        schema = self._schema(resource)
        with self._budget.cpu.turn():
            patch = three_way(_last_applied(live), wanted, live, schema or PLAIN)
        if not patch:
            return "unchanged"
        patched = self._client.patch(resource, Key.of(live), patch, Patch.STRATEGIC if schema else Patch.MERGE)
        return "unchanged" if patched == live else "configured"

    def _recreate(self, resource: Resource, wanted: Obj, live: Obj) -> str:
        """A binding's role cannot be changed. Try it dry first, so that a refusal does not cost the old one."""
        metadata = {name: value for name, value in wanted["metadata"].items() if name != "name"}
        self._client.dry_run().create(resource, wanted | {"metadata": metadata | {"generateName": "dry-run-"}})
        self._client.delete(resource, Key.of(live), uid=live["metadata"]["uid"])
        if not self._client.is_dry_run:
            self._client.create(resource, wanted)
        return "replaced"

    def _schema(self, resource: Resource) -> Schema | None:
        """None for a resource that takes no strategic merge patch, as no custom resource does."""
        if resource.api_version not in self._schemas:
            with self._budget.memory.scope():
                self._schemas[resource.api_version] = self._schemas_beside(resource)
        return self._schemas[resource.api_version].get(resource.kind)

    def _schemas_beside(self, resource: Resource) -> dict[str, Schema]:
        try:
            document = self._client.request("GET", "/openapi/v3" + resource.path().rpartition("/")[0])
        except NotFound:
            return {}
        with self._budget.cpu.turn():
            return _strategic_kinds(document)


def _strategic_kinds(document: Obj) -> dict[str, Schema]:
    definitions, schemas = dig(document, "components", "schemas") or {}, {}
    for path, operations in (document.get("paths") or {}).items():
        if path.endswith("/{name}") and dig(operations, "patch", "requestBody", "content", Patch.STRATEGIC):
            kind = dig(operations, "patch", "x-kubernetes-group-version-kind", "kind")
            answer = dig(operations, "patch", "responses", "200", "content", "application/json", "schema")
            schemas[kind] = schema_from_openapi(answer or {}, definitions)
    return schemas


def _as_written(obj: Obj) -> Obj:
    metadata = {name: value for name, value in obj["metadata"].items() if name not in _SERVER_SET}
    if isinstance(annotations := metadata.get("annotations") or {}, dict):
        metadata["annotations"] = {name: value for name, value in annotations.items() if name != LAST_APPLIED}
    return obj | {"metadata": metadata}


def _recorded(obj: Obj) -> Obj:
    record = orjson.dumps(obj, option=orjson.OPT_SORT_KEYS | orjson.OPT_APPEND_NEWLINE)
    if len(record) > MAX_RECORD_BYTES or not isinstance(annotations := annotations_of(obj), dict):
        return obj
    return obj | {"metadata": obj["metadata"] | {"annotations": annotations | {LAST_APPLIED: record.decode()}}}


def _last_applied(live: Obj) -> Obj:
    last = record_in(live, LAST_APPLIED)
    if not last or not isinstance(last.get("metadata"), dict):
        return {}
    last = _as_written(last)
    # With the record among its own fields, a stale one is removed when no new one fits.
    return last | {"metadata": last["metadata"] | {"annotations": {**annotations_of(last), LAST_APPLIED: ""}}}


def _role(binding: Obj) -> tuple[object, object]:
    return dig(binding, "roleRef", "kind"), dig(binding, "roleRef", "name")
