"""The credentials of a chart's source."""

import base64

import orjson

from controller.runtime.failures import Failure
from kube.objects import Obj, dig

_DOCKER_HUB = ("docker.io", "index.docker.io", "registry-1.docker.io")


def authorization(secret: Obj, host: str) -> str:
    """The Authorization header that a Secret gives for a host, with its port if it has one."""
    data = {key: base64.b64decode(value) for key, value in (secret.get("data") or {}).items()}
    place = f"data.source.secret_name: Secret {secret['metadata']['name']}"
    if "username" in data and "password" in data:
        return _basic(data["username"].strip(), data["password"].rstrip(b"\r\n"))
    if "token" in data:
        token = data["token"].strip()
        if not token or not all(32 < byte < 127 for byte in token):
            raise Failure("ArtifactFailed", f"{place}: token must be one line of ASCII without spaces")
        return f"Bearer {token.decode()}"
    if ".dockerconfigjson" in data:
        try:
            for server, entry in dig(orjson.loads(data[".dockerconfigjson"]), "auths").items():
                named = server.split("://")[-1].partition("/")[0]
                if named == host or (named in _DOCKER_HUB and host in _DOCKER_HUB):
                    if entry.get("auth"):
                        return _basic(*base64.b64decode(entry["auth"]).split(b":", 1))
                    return _basic(entry["username"].encode(), entry["password"].encode())
        except (ValueError, AttributeError, KeyError, TypeError):
            raise Failure("ArtifactFailed", f"{place}: .dockerconfigjson is not a Docker config.json") from None
        raise Failure("ArtifactFailed", f"{place}: .dockerconfigjson has no entry for {host}")
    raise Failure("ArtifactFailed", f"{place} needs the keys username and password, token, or .dockerconfigjson")


def _basic(user: bytes, password: bytes) -> str:
    return "Basic " + base64.b64encode(user + b":" + password).decode()
