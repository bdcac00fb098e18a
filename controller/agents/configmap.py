"""The ConfigMap that an agent's pods mount."""

from kube.client import Client
from kube.errors import Forbidden, Invalid
from kube.objects import Key, Obj, controller_of, owner_reference
from kube.resources import CONFIG_MAPS


class Unavailable(Exception):
    """Pods cannot have the ConfigMap. The text says why."""


def ensure(client: Client, agent: Obj, wanted: Obj, existing: Obj | None) -> Obj | None:
    """Create or repair it. Returns what was written, or None if all was well."""
    name, owner, current_owner = Key.of(wanted).name, owner_reference(agent), controller_of(existing or {})
    # An earlier agent of the same name is no stranger.
    if current_owner and current_owner["kind"] != owner["kind"]:
        stranger = f"{current_owner['kind']}/{current_owner['name']}"
        raise Unavailable(f"ConfigMap {name} belongs to {stranger}; rename that or this agent")
    if existing is None:
        try:
            return client.create(CONFIG_MAPS, wanted | {"metadata": wanted["metadata"] | {"ownerReferences": [owner]}})
        except (Forbidden, Invalid) as refusal:
            raise Unavailable(f"ConfigMap {name} cannot be created: {refusal}") from None
    if existing.get("data") == wanted["data"] and current_owner == owner:
        return None
    others = [each for each in existing["metadata"].get("ownerReferences", ()) if each["kind"] != owner["kind"]]
    metadata = existing["metadata"] | {"ownerReferences": [*others, owner]}
    return client.replace(CONFIG_MAPS, existing | {"metadata": metadata, "data": wanted["data"]})
