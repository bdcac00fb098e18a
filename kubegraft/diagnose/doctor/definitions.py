"""Whether the cluster's CRDs are those that this release needs."""

from collections.abc import Iterator

from controller.kinds import KINDS
from crds.definition import AnyDefinition
from crds.loader_agents import NODE_AGENT, PYTHON_AGENT
from kube.objects import Key, Obj, condition_holds, dig, is_deleting
from kube.resources import CRDS
from kubegraft.bundle import CHART
from kubegraft.diagnose.checks import Check, failed, passed, some, warning
from kubegraft.diagnose.connection import Connection
from kubegraft.diagnose.doctor.installation import Installation

# All else works without these, so a cluster whose CRDs are installed by hand need not have them.
_OPTIONAL = (NODE_AGENT.resource, PYTHON_AGENT.resource)


def check_crds(connection: Connection, installation: Installation) -> Iterator[Check]:
    for switch in installation.kinds:
        for definition in installation.definitions(switch):
            file = CHART / "files" / "crds" / switch / f"{definition.resource.plural}.yaml"
            cure = connection.kubectl("apply", "--server-side", "--force-conflicts", "-f", str(file))
            crd = connection.client.find(CRDS, Key("", str(definition.resource)))
            yield check_crd(definition, crd, cure, must_be_ours=KINDS[switch].needs_own_crd)


def check_crd(definition: AnyDefinition, crd: Obj | None, cure: str, *, must_be_ours: bool) -> Check:
    resource = definition.resource
    if crd is None and resource in _OPTIONAL:
        return warning("CRD", "CrdMissing", f"{resource} is not installed, so there can be no {resource.kind}", cure)
    if crd is None or is_deleting(crd):
        return failed("CRD", "CrdMissing", f"{resource} is {'being deleted' if crd else 'not installed'}", cure)
    version: Obj = next((each for each in crd["spec"]["versions"] if each["name"] == resource.version), {})
    if not version.get("served") or not condition_holds(crd, "Established"):
        return failed("CRD", "CrdNotServed", f"{resource} is not served in version {resource.version}", cure)
    if lacking := list(_lacking(definition.schema(), dig(version, "schema", "openAPIV3Schema") or {})):
        message = f"{resource} is another release's or operator's, and drops {some(lacking)}"
        return (failed if must_be_ours else warning)("CRD", "CrdOutdated", message, cure)
    return passed("CRD", f"{resource} is served, with every field")


def _lacking(ours: Obj, theirs: Obj, path: str = "") -> Iterator[str]:
    if "items" in ours:
        yield from _lacking(ours["items"], theirs.get("items") or {}, path)
    for name, child in ours.get("properties", {}).items():
        if (other := dig(theirs, "properties", name)) is not None:
            yield from _lacking(child, other, f"{path}{name}.")
        elif not theirs.get("x-kubernetes-preserve-unknown-fields") and (path or child.get("properties")):
            yield path + name
