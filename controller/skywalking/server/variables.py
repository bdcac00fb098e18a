"""Storage variables that only some releases of OAP read."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from controller.skywalking.parts.names import OF_SERVER
from controller.skywalking.server.storage import StorageConnection
from crds.skywalking.images import Release
from crds.skywalking.server import releases
from crds.skywalking.server.spec import OapServerSpec
from kube.objects import Obj, Reason, dig
from webhook.injection.target import named

_TARGETS, _HOST, _PORT = (f"SW_STORAGE_BANYANDB_{each}" for each in ("TARGETS", "HOST", "PORT"))


class _History(NamedTuple):
    first: Release
    earlier_names: tuple[str, ...] = ()


_HISTORIES = {
    "SW_STORAGE_ES_SSL_JKS_PATH": _History((8, 0, 0), ("SW_SW_STORAGE_ES_SSL_JKS_PATH",)),
    "SW_STORAGE_ES_SSL_JKS_PASS": _History((8, 0, 0), ("SW_SW_STORAGE_ES_SSL_JKS_PASS",)),
    _TARGETS: _History((9, 7, 0), (_HOST, _PORT)),
    "SW_STORAGE_BANYANDB_SSL_TRUST_CA_PATH": _History((10, 1, 0)),
    "SW_STORAGE_BANYANDB_USER": _History((10, 3, 0)),
    "SW_STORAGE_BANYANDB_PASSWORD": _History((10, 3, 0)),
}


def for_release(connection: StorageConnection, spec: OapServerSpec, running: Obj | None) -> StorageConnection:
    """With the earlier names as well, for a release that needs those. Names in `config` are left to it."""
    given, added = {each.name for each in spec.config}, []
    for entry in connection.env:
        history = _HISTORIES.get(entry["name"])
        if history and releases.is_before(spec, history.first) and not given & set(history.earlier_names):
            pairs = zip(history.earlier_names, _earlier_values(entry), strict=False)
            earlier = [{"name": name, "value": value} for name, value in pairs]
            added += [] if _runs_without(earlier, entry, spec, running) else earlier
    return replace(connection, env=[*connection.env, *added])


def warnings(spec: OapServerSpec, connection: StorageConnection) -> Iterator[Reason]:
    names = {*(each.name for each in spec.config), *(each["name"] for each in connection.env)}
    for name, (first, earlier) in _HISTORIES.items():
        if name in names and releases.is_before(spec, first) and not names & set(earlier):
            cure = f"set {' and '.join(earlier)} in spec.config, or upgrade" if earlier else "upgrade"
            yield Reason("VariableIgnored", f"OAP before {first[0]}.{first[1]} does not read {name}; {cure}")


def _earlier_values(entry: Obj) -> tuple[str, ...]:
    """Before there were targets, there was one host."""
    if entry["name"] != _TARGETS:
        return (entry.get("value", ""),)
    host, _, port = entry["value"].partition(",")[0].rpartition(":")
    return host, port


def _runs_without(earlier: list[Obj], entry: Obj, spec: OapServerSpec, running: Obj | None) -> bool:
    """Whether the pods have this image and this entry, but not those. SWCK and kubegraft 0.1.0 left them out."""
    container = named(dig(running, "spec", "template", "spec", "containers") or [], OF_SERVER.app) or {}
    env = container.get("env") or []
    return (
        container.get("image") == releases.image_of(spec) and entry in env and not all(each in env for each in earlier)
    )
