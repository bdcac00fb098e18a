"""The ConfigMap that an agent's pods mount."""

from controller.runtime.references import Reader, References
from controller.runtime.request import Request
from crds.lightrun import AgentSpec
from kube.client import Client
from kube.errors import Forbidden, Invalid
from kube.informer import without_managed_fields
from kube.objects import Key, Obj, controller_of, owner_reference
from kube.resources import CONFIG_MAPS
from webhook.injection.config import config_map
from webhook.injection.names import CONFIG_MAP_PREFIX


def key_for(agent: Key) -> Key:
    return Key(agent.namespace, CONFIG_MAP_PREFIX + agent.name)


def ensure(
    client: Client, references: References, reader: Reader, request: Request[AgentSpec], existing: Obj | None
) -> str:
    """Create or repair it. Returns why pods cannot have it, or an empty string."""
    wanted, owner = config_map(*request.key, request.spec), owner_reference(request.obj)
    name, current = wanted["metadata"]["name"], controller_of(existing or {})
    # An earlier agent of the same name is no stranger.
    if current and current["kind"] != owner["kind"]:
        return f"ConfigMap {name} belongs to {current['kind']}/{current['name']}; rename that or this agent"
    if existing is None:
        wanted["metadata"]["ownerReferences"] = [owner]
        try:
            written = client.create(CONFIG_MAPS, wanted)
        except (Forbidden, Invalid) as refusal:
            return f"ConfigMap {name} cannot be created: {refusal}"
    elif existing.get("data") != wanted["data"] or current != owner:
        others = [each for each in existing["metadata"].get("ownerReferences", ()) if each["kind"] != owner["kind"]]
        metadata = existing["metadata"] | {"ownerReferences": [*others, owner]}
        written = client.replace(CONFIG_MAPS, existing | {"metadata": metadata, "data": wanted["data"]})
    else:
        return ""
    references.remember(reader, written, without_managed_fields)
    if request.status.get("observedGeneration") == request.generation and "credentials" in request.status:
        request.event("ConfigMapRepaired", f"ConfigMap {name} had been changed or deleted")
    return ""
