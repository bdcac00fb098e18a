"""Objects that no longer are as the release made them, and their repair. Only paths are reported, never values."""

import base64
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

from controller.armada.helm.apis import locate
from controller.armada.helm.manifest import ObjectName, belongs_to, each_object, ownership
from controller.runtime.context import Context
from controller.runtime.failures import Cancelled
from crds.armada.spec import Drift
from kube.client import Client, Patch
from kube.discovery import Discovery
from kube.errors import ApiError, Forbidden, Invalid
from kube.objects import Key, Obj, annotations_of, dig, is_deleting, version_of, with_metadata
from kube.resources import Resource

MAX_PATHS = 3
# To make one of these again is to run it again.
_NEVER_REPAIRED = ("Job", "Pod")


@dataclass
class Report:
    changed: list[str] = field(default_factory=list)
    repaired: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class DriftCheck:
    client: Client
    release: Key
    settings: Drift
    is_current: Callable[[], bool]
    """Whether the manifest is still that of the newest revision."""

    def run(self, context: Context, manifest: str) -> Report:
        discovery, report = Discovery(self.client), Report()
        for obj in each_object(context, manifest):
            if context.cancelled():
                raise Cancelled
            name = ObjectName.of(obj)
            entries = [
                each for each in self.settings.ignore if each.kind in ("", name.kind) and each.name in ("", name.name)
            ]
            if not all(entry.paths for entry in entries):
                continue
            if resource := locate(discovery, obj, self.release.namespace):
                self._check(resource, obj, {path for entry in entries for path in entry.paths}, report)
            else:
                report.changed.append(f"{name} (no longer served)")
        return report

    def _check(self, resource: Resource, obj: Obj, ignored: Collection[str], report: Report) -> None:
        name = ObjectName.of(obj)
        try:
            live = self.client.find(resource, Key.of(obj))
        except Forbidden:
            report.changed.append(f"{name} (may not be read)")
            return
        wanted = _with_data(obj) if live is None else excepting(_with_data(obj), live, ignored)
        change, applied = self._change(resource, wanted, live)
        if not change:
            return
        if not self.settings.repair:
            report.changed.append(f"{name} ({change})")
        elif obstacle := self._repair(resource, _without_placeholders(wanted, applied), live):
            report.changed.append(f"{name} ({change}; not repaired: {obstacle})")
        else:
            report.repaired.append(f"{name} ({change})")

    def _change(self, resource: Resource, wanted: Obj, live: Obj | None) -> tuple[str, Obj]:
        """What differs, and the object as the server would store it, as far as that is known."""
        if live is None:
            is_meant_to_go = wanted["kind"] == "Job" and "ttlSecondsAfterFinished" in (wanted.get("spec") or {})
            return "" if is_meant_to_go else "missing", wanted
        if not (suspects := list(differences(_owned(wanted), live))):
            return "", live
        # It may only be spelt differently: 0.5 for 500m, or a webhook's edit. The server knows.
        try:
            applied = _write(self.client.dry_run(), resource, wanted)
        except (Forbidden, Invalid):
            return "perhaps " + ", ".join(suspects[:MAX_PATHS]), {}
        if version_of(applied) != version_of(live):
            live = self.client.find(resource, Key.of(wanted)) or live
        return ", ".join(list(differences(_owned(applied), live))[:MAX_PATHS]), applied

    def _repair(self, resource: Resource, wanted: Obj, live: Obj | None) -> str:
        """Gives what is in the way. The server's own words would quote values."""
        if wanted["kind"] in _NEVER_REPAIRED:
            return "it would run again"
        if live and is_deleting(live):
            return "it is being deleted"
        if live and ownership(self.release).keys() & annotations_of(live).keys() and not belongs_to(live, self.release):
            return "another release has it"
        if not self.is_current():
            raise Cancelled
        wanted = with_metadata(wanted, "annotations", ownership(self.release))
        wanted = with_metadata(wanted, "labels", {"app.kubernetes.io/managed-by": "Helm"})
        try:
            if live is None:
                self.client.create(resource, wanted)
            else:
                # The version keeps an ignored field from being set back to what it was a moment ago.
                _write(
                    self.client,
                    resource,
                    wanted | {"metadata": wanted["metadata"] | {"resourceVersion": version_of(live)}},
                )
        except ApiError as error:
            return f"the API server answered {error.reason or error.code}"
        return ""


def _write(client: Client, resource: Resource, obj: Obj) -> Obj:
    try:
        return client.apply(resource, obj)
    except ApiError as error:
        if "typed patch object" not in str(error):
            raise
    # Server-side apply refuses an unknown field, which Helm lets the server drop. So does a patch.
    try:
        return client.patch(resource, Key.of(obj), _without_nulls(obj), Patch.STRATEGIC)
    except ApiError as error:
        if error.code != 415:
            raise
    return client.patch(resource, Key.of(obj), _without_nulls(obj))


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nulls(each) for key, each in value.items() if each is not None}
    return list(map(_without_nulls, value)) if isinstance(value, list) else value


def _without_placeholders(wanted: Any, stored: Any) -> Any:
    """Less the empty values that the server drops, such as a caBundle. Others fill those in, and that is no drift."""
    if isinstance(wanted, list):
        return [_without_placeholders(*pair) for pair in _paired(wanted, stored)]
    if not isinstance(wanted, dict):
        return wanted
    stored = stored if isinstance(stored, dict) else {}
    kept = (key for key, value in wanted.items() if value is not None and (value != "" or key in stored))
    return {key: _without_placeholders(wanted[key], stored.get(key)) for key in kept}


def _paired(items: list[Any], others: Any) -> list[tuple[Any, Any]]:
    """Each item with its counterpart, or with None: by name, or else by position if nothing was added or removed."""
    others = others if isinstance(others, list) else []
    names = [name for each in items if isinstance(name := dig(each, "name"), str)]
    if len(set(names)) == len(items):
        return [(each, next((other for other in others if dig(other, "name") == each["name"]), None)) for each in items]
    return list(zip(items, others if len(others) == len(items) else [None] * len(items), strict=True))


def _with_data(obj: Obj) -> Obj:
    """A Secret as the server stores it."""
    if obj["kind"] == "Secret" and isinstance(texts := obj.pop("stringData", None), dict):
        encoded = {key: base64.b64encode(str(text).encode()).decode() for key, text in texts.items()}
        obj["data"] = (obj.get("data") or {}) | encoded
    return obj


def _owned(obj: Obj) -> Obj:
    metadata = {field: obj["metadata"].get(field) for field in ("labels", "annotations")}
    return {**obj, "metadata": metadata, "status": None}


def excepting(wanted: Any, live: Any, ignored: Collection[str], path: str = "") -> Any:
    """`wanted`, but with what `live` says at the ignored paths."""
    if path in ignored:
        return live
    if not any(each.startswith(path) for each in ignored):
        return wanted
    if isinstance(wanted, dict):
        live = live if isinstance(live, dict) else {}
        return {key: excepting(value, live.get(key), ignored, _below(path, key)) for key, value in wanted.items()}
    if isinstance(wanted, list):
        pairs = enumerate(_paired(wanted, live))
        return [
            item if other is None else excepting(item, other, ignored, f"{path}[{index}]")
            for index, (item, other) in pairs
        ]
    return wanted


def differences(wanted: Any, live: Any, path: str = "") -> Iterator[str]:
    """The paths at which `live` does not say what `wanted` says. It may say more."""
    if isinstance(wanted, dict) and isinstance(live, dict | None):
        for key, value in wanted.items():
            yield from differences(value, (live or {}).get(key), _below(path, key))
    elif isinstance(wanted, list) and isinstance(live, list) and len(wanted) == len(live):
        for index, pair in enumerate(zip(wanted, live, strict=True)):
            yield from differences(*pair, f"{path}[{index}]")
    elif wanted is not None and wanted != live and (wanted or live):
        yield path


def _below(path: str, key: str) -> str:
    return f"{path}.{key}" if path else key
