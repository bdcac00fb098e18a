"""A chart's crds/, applied with the rights of its ServiceAccount before helm runs.

Helm never updates them, and Helm 4 does not wait for those that it creates. It then fails on the
chart's own kinds, or renders the chart as if they did not exist.
"""

from contextlib import suppress

from controller.armada.helm.apis import locate
from controller.armada.helm.manifest import each_object
from controller.armada.helm.polling import until_none
from controller.armada.wait.readiness import enumerated
from controller.runtime.context import Context
from controller.runtime.failures import Failure
from kube.client import Client
from kube.discovery import Discovery
from kube.errors import Conflict, KubeError
from kube.manifests import ManifestError
from kube.objects import Obj, dig
from kube.resources import CRDS

ESTABLISH_SECONDS = 60


def apply_crds(client: Client, context: Context, namespace: str, rendered: str, code: str, *, update: bool) -> None:
    """Create, and perhaps update. A CRD that the chart has dropped stays: its objects would go with it."""
    discovery = Discovery(client)
    awaited: list[tuple[str, str]] = []

    def unserved() -> list[str]:
        # This is what helm will ask, and it comes a moment after Established.
        return [f"{api_version} {kind}" for api_version, kind in awaited if not discovery.resource(api_version, kind)]

    try:
        for obj in each_object(context, rendered, strict=update):
            if (resource := locate(discovery, obj, namespace)) is None:
                raise Failure(code, f"crds/ has a {obj['apiVersion']} {obj['kind']}, which is not served")
            with suppress(Conflict):  # it exists, and may have other versions than the chart's
                stored = client.apply(resource, obj) if update else client.create(resource, obj)
                awaited += _served_by(stored) if resource == CRDS else ()
        left = until_none(unserved, ESTABLISH_SECONDS, context.cancelled)
    except (KubeError, ManifestError) as error:
        cure = "" if update else "; if others install them, set data.skip_crds"
        raise Failure(code, f"cannot apply the chart's crds/: {error}{cure}") from None
    if left:
        raise Failure(code, f"{enumerated(left)} not established after {ESTABLISH_SECONDS} s")


def _served_by(crd: Obj) -> list[tuple[str, str]]:
    spec = crd["spec"]
    return [
        (f"{spec['group']}/{each['name']}", dig(spec, "names", "kind")) for each in spec["versions"] if each["served"]
    ]
