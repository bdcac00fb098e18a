"""An agent's two settings files and their hash, all of which are a stored format."""

import json

from crds.lightrun import AgentSpec
from kube.objects import Key, Obj
from webhook.injection.agents.lightrun.registration import Registration

# Go's JSON encoder escapes these, and the hash is taken over its output.
_GO_ESCAPES = {ord(character): f"\\u{ord(character):04x}" for character in "<>&\u2028\u2029"}


def config_data(spec: AgentSpec, registration: Registration | None = None) -> dict[str, str]:
    name, tags = registration or Registration.of(spec)
    fields = {"displayName": name, "tags": [{"name": tag} for tag in tags]}
    metadata = json.dumps({"registration": fields}, ensure_ascii=False, separators=(",", ":"))
    return {
        "config": "".join(f"{key}={value}\n" for key, value in sorted(spec.agent_config.items())),
        "metadata": metadata.translate(_GO_ESCAPES),
    }


def config_map(key: Key, spec: AgentSpec) -> Obj:
    metadata = {"name": key.name} | ({"namespace": key.namespace} if key.namespace else {})
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": config_data(spec)}


def config_hash(spec: AgentSpec) -> str:
    return hash_of(config_data(spec))


def hash_of(data: dict[str, str]) -> str:
    return fnv1a(data.get("config", "") + data.get("metadata", ""))


def fnv1a(text: str) -> str:
    digest = 0xCBF29CE484222325
    for byte in text.encode():
        digest = (digest ^ byte) * 0x100000001B3 & 0xFFFFFFFFFFFFFFFF
    return str(digest)
