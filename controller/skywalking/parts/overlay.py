"""Laying the fields that we own over a live object, and leaving the rest as others wrote it.

Server-side apply cannot do this. It would keep whatever SWCK's field manager also owns, and it
merges where it must replace: a probe or a variable edited to another kind of source would end up
with both, which the API server refuses. So each object records which fields we set last time.
"""

from collections.abc import Callable
from typing import Any

import orjson

from controller.skywalking.parts.names import OWNED_ANNOTATION
from kube.objects import Obj, annotations_of, controller_of, dig, labels_of, record_in, with_field
from kube.quantity import millis
from webhook.injection.decision import restore

# Maps and lists of named entries that others may add to. Any other field is ours as a whole.
_SHARED_MAPS = ("metadata", "labels", "annotations", "spec", "template")
_SHARED_LISTS = ("containers", "ports", "env", "volumes", "volumeMounts")
# The lists whose entries are shared in turn: a port is given a node port, for one.
_SHARED_ENTRIES = ("containers", "ports")
# Besides their names, no two entries of a list may have one of these in common.
_UNIQUE = ("port", "containerPort", "mountPath")

# What SWCK sets that we may not, on an object without a record.
_INHERITED: dict[str, Obj] = {"Service": {"spec": {"ports": {"admin": {}}}}}


Normaliser = Callable[[Obj], Obj]
"""Gives the same for pod templates whose differences are not worth a restart."""


def unchanged(template: Obj) -> Obj:
    return template


def rival(live: Obj, owner: Obj, owner_label: str) -> str:
    """Why an object is not ours to take, if it is not. An earlier owner of the same name is no rival."""
    references = live["metadata"].get("ownerReferences") or ()
    if holder := controller_of(live) or next(iter(references), None):
        return "" if _is_namesake(holder, owner) else f"belongs to {holder['kind']}/{holder['name']}"
    if labels_of(live).get(owner_label) == owner["name"] or OWNED_ANNOTATION in annotations_of(live):
        return ""
    return f"exists without the label {owner_label}={owner['name']}"


def overlay(live: Obj | None, wanted: Obj, owner: Obj, normalise: Normaliser = unchanged) -> Obj:
    """The object as it should be. It equals `live` when there is nothing to write."""
    if live is None:
        return _claimed(wanted, _without_cluster_ip(wanted), owner)
    wanted, previous = _without_cluster_ip(wanted), _record_of(live)
    merged = _merge(live, wanted, previous)
    if wanted["kind"] == "Deployment":
        # A Lightrun injection is judged as if absent. If the template changes, the webhook adds it again.
        clean = restore(live)
        merged_clean = _merge(clean, wanted, previous)
        if normalise(merged_clean["spec"]["template"]) == normalise(clean["spec"]["template"]):
            merged["spec"]["template"] = live["spec"]["template"]
        else:
            merged = merged_clean
    return _claimed(merged, wanted, owner)


def _without_cluster_ip(wanted: Obj) -> Obj:
    """It can be chosen only at creation."""
    return wanted | {"spec": with_field(wanted["spec"], "clusterIP", None)} if "spec" in wanted else wanted


def _claimed(obj: Obj, wanted: Obj, owner: Obj) -> Obj:
    references = obj["metadata"].get("ownerReferences") or []
    if owner not in references:
        references = [*(each for each in references if not _is_namesake(each, owner)), owner]
    record = orjson.dumps(_shape(wanted), option=orjson.OPT_SORT_KEYS).decode()
    annotations = annotations_of(obj) | {OWNED_ANNOTATION: record}
    return obj | {"metadata": obj["metadata"] | {"ownerReferences": references, "annotations": annotations}}


def _is_namesake(reference: Obj, owner: Obj) -> bool:
    return all(reference[field] == owner[field] for field in ("apiVersion", "kind", "name"))


def _record_of(live: Obj) -> Obj:
    record = record_in(live, OWNED_ANNOTATION)
    return _INHERITED.get(live["kind"], {}) if record is None else record


def _shape(fields: Obj) -> Obj:
    """The names of the fields, nested as far as they are shared."""
    shape: Obj = {}
    for name, value in fields.items():
        if name in _SHARED_LISTS and isinstance(value, list):
            shape[name] = {each["name"]: _shape(each) if name in _SHARED_ENTRIES else {} for each in value}
        else:
            shape[name] = _shape(value) if name in _SHARED_MAPS and isinstance(value, dict) else {}
    return shape


def _merge(live: Obj, wanted: Obj, previous: Obj) -> Obj:
    merged = dict(live)
    for name in {*wanted, *(previous.keys() & live.keys())}:
        found, value, before = live.get(name), wanted.get(name), _as_map(previous.get(name))
        if name in _SHARED_MAPS and isinstance(value or found, dict):
            merged = with_field(merged, name, _merge(found or {}, value or {}, before))
        elif name in _SHARED_LISTS and isinstance(value or found, list):
            merged = with_field(merged, name, _merge_list(name, found or [], value or [], before))
        elif name not in wanted:
            del merged[name]
        elif not (name == "resources" and _amounts(found) == _amounts(value)):
            merged[name] = value
    return merged


def _merge_list(field: str, live: list[Obj], wanted: list[Obj], previous: Obj) -> list[Obj]:
    by_name = {each.get("name"): each for each in live}
    ours = [
        _merge(by_name.get(each["name"], {}), each, _as_map(previous.get(each["name"])))
        if field in _SHARED_ENTRIES
        else each
        for each in wanted
    ]
    taken = {(key, each[key]) for each in wanted for key in ("name", *_UNIQUE) if key in each}
    taken |= {("name", name) for name in previous}
    theirs = [each for each in live if not any((key, each.get(key)) in taken for key in ("name", *_UNIQUE))]
    # Moving an entry would restart the pods.
    return live if [each for each in live if each not in theirs] == ours else [*ours, *theirs]


def _amounts(resources: Any) -> dict[tuple[str, str], int]:
    """The API server respells quantities: 0.5 becomes 500m."""
    sides = ("requests", "limits")
    return {(side, name): millis(value) for side in sides for name, value in (dig(resources, side) or {}).items()}


def _as_map(value: Any) -> Obj:
    """Anyone may have edited the record."""
    return value if isinstance(value, dict) else {}
