"""The files that the installer left, as settings for the agent and for its requests."""

import json
import os
from typing import NamedTuple
from urllib.parse import urlsplit

from .log import HOME

# What agentConfig cannot change. These also outrank the variables that the agent reads, such as LIGHTRUN_TAGS.
FIXED = {
    # The agent never has the key. Only `transport` does, which sends it over pinned connections alone.
    "com_lightrun_secret": "withheld",
    "default_certificate_pinning_enabled": True,
    "proxy_host": None,
    "agent_config": None,
    "agent_regmetadata_file": None,
    "is_serverless": True,  # its only effect is that the agent sets no signal handlers
    "lightrun_wait_for_init": False,  # the application never waits for the agent
    "agent_log_level": "none",  # see `log`
    "agent_log_target_dir": f"{HOME}/logs/",  # it tries a file there even so, and adds no slash to the name
}


class Proxy(NamedTuple):
    host: str
    port: int
    credentials: str = ""


class Route(NamedTuple):
    server: str
    pins: list[str]
    proxy: Proxy | None


def read(name: str) -> str:
    try:
        with open(os.path.join(HOME, "settings", name), encoding="utf-8") as file:
            return file.read().strip()
    except FileNotFoundError:
        return ""


def agent_config() -> dict[str, str]:
    pairs = (line.partition("=") for line in read("agent.config").split("\n") if not line.lstrip().startswith("#"))
    return {key.strip(): value.strip() for key, equals, value in pairs if equals}


def route(config: dict[str, str]) -> Route:
    for name in ("server", "key", "pin"):
        if not read(name):
            raise RuntimeError(f"the installer left no {name}")
    key = read("key")
    if not (key.isascii() and key.isprintable()):  # http.client would quote it in its error
        raise RuntimeError("the key holds a character that a header cannot carry")
    server = read("server").partition("/")[0]  # the agent ignores a path too
    return Route(server, [pin.strip().lower() for pin in read("pin").split(",")], _proxy(config))


def for_agent(config: dict[str, str], route: Route) -> dict[str, object]:
    registration = json.loads(read("agent.metadata.json") or "{}").get("registration") or {}
    ours = {
        "com_lightrun_server": f"https://{route.server}",
        "pinned_certs": ",".join(route.pins),
        # Unless the pod's spec says otherwise, its host name is its name.
        "metadata_registration_displayName": registration.get("displayName") or os.uname().nodename,
        "metadata_registration_tags": json.dumps(registration.get("tags") or []),
    }
    return {**config, **FIXED, **ours}


def _proxy(config: dict[str, str]) -> Proxy | None:
    user = config.get("proxy_username")
    credentials = f"{user}:{config.get('proxy_password', '')}" if user else ""
    if read("proxy"):
        if (url := urlsplit(read("proxy"))).scheme != "http" or not url.hostname:
            raise RuntimeError("the proxy's URL must be http://HOST:PORT")
        return Proxy(url.hostname, url.port or 80, credentials)
    if host := config.get("proxy_host"):
        return Proxy(host, int(config.get("proxy_port", 80)), credentials)
    return None
