"""The ports of a server's Service. The pods do not declare the later ones, since that would restart them."""

from typing import NamedTuple

from controller.skywalking.parts.objects import service_port
from crds.skywalking.images import Release
from crds.skywalking.server import ADMIN, GRPC, MONITORING, REST, releases
from crds.skywalking.server.spec import OapServerSpec
from kube.objects import Obj, dig


class _Module(NamedTuple):
    """A part of OAP that listens on a port of its own."""

    name: str
    port: int
    variable: str
    """Chooses its provider; `-` switches it off."""
    first: Release
    is_on_by_default: bool


_MODULES = (
    _Module("promql", 9090, "SW_PROMQL", (9, 4, 0), is_on_by_default=True),
    _Module("logql", 3100, "SW_LOGQL", (9, 6, 0), is_on_by_default=True),
    _Module("zipkin", 9411, "SW_RECEIVER_ZIPKIN", (7, 0, 0), is_on_by_default=False),
    _Module("zipkin-query", 9412, "SW_QUERY_ZIPKIN", (9, 1, 0), is_on_by_default=False),
)


def service_ports(spec: OapServerSpec, live: Obj | None) -> list[Obj]:
    given = spec.service.template
    is_internal = given.type in ("", "ClusterIP") and not given.external_ips
    numbers = {"rest": REST, "grpc": GRPC, "http-monitoring": MONITORING}
    # The admin API can change the server and asks for no credentials, so nothing puts it on the outside.
    if releases.at_least(spec, releases.FIRST_WITH_ADMIN_API) and is_internal:
        numbers["admin"] = ADMIN
    ports = [service_port(name, number, number) for name, number in numbers.items()]
    for module in _MODULES:
        may_offer = is_internal or module.name in spec.service.external_ports
        if may_offer and _is_on(module, spec) and not _is_added_by_hand(module, live):
            ports.append(service_port(module.name, module.port, _listening_port(module, spec)))
    return ports


def _is_on(module: _Module, spec: OapServerSpec) -> bool:
    if releases.is_before(spec, module.first):
        return False
    entry = releases.setting(spec, module.variable)
    if entry is None:
        return module.is_on_by_default or module.name in spec.service.external_ports
    return entry.value != "-"


def _listening_port(module: _Module, spec: OapServerSpec) -> int:
    entry = releases.setting(spec, f"{module.variable}_REST_PORT")
    is_port = entry and entry.value.isdecimal() and len(entry.value) <= 5 and 0 < int(entry.value) < 2**16
    return int(entry.value) if entry and is_port else module.port


def _is_added_by_hand(module: _Module, live: Obj | None) -> bool:
    """With its name or its number, but not both. Whoever did that may refer to the port by either."""
    ports = dig(live, "spec", "ports") or ()
    return any((each.get("name") == module.name) != (each["port"] == module.port) for each in ports)
