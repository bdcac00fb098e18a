"""Agents for Node.js and Python, and ways to see what they have done to a container."""

from tests.support.lightrun import container, pod_of, short_agent

REQUIRE = "--require=/lightrun-node/agent/lightrun-loader.cjs"
LOADER = "/lightrun-python/agent/lightrun-loader"
VARIABLES = {"Node": "NODE_OPTIONS", "Python": "PYTHONPATH"}
OPTIONS = {"Node": REQUIRE, "Python": LOADER}
ENV_FROM = [{"configMapRef": {"name": "settings"}}]


def agent_for(runtime, name="agent", **spec):
    return short_agent(name, **spec) | {"kind": f"Lightrun{runtime}Agent"}


def declaring(runtime, value, name="app", **fields):
    """A container with the runtime's variable."""
    return container(name, env=[{"name": VARIABLES[runtime], **({"value": value} if value else {})}], **fields)


def installer_images(obj):
    """By runtime."""
    runtimes = {"lightrun-installer": "Java", "lightrun-installer-node": "Node", "lightrun-installer-python": "Python"}
    installers = pod_of(obj).get("initContainers") or ()
    return {runtimes[each["name"]]: each["image"] for each in installers if each["name"] in runtimes}


def would_start(obj):
    """Whether Node.js would find the file that --require names, in each container and the init container `migrate`."""
    pod = pod_of(obj)
    volumes = {each["name"] for each in pod.get("volumes") or ()}
    filled = {mount["name"] for each in pod.get("initContainers") or () for mount in each.get("volumeMounts") or ()}
    for each in (*pod["containers"], *(each for each in pod.get("initContainers") or () if each["name"] == "migrate")):
        folders = {mount["mountPath"] for mount in each.get("volumeMounts") or () if mount["name"] in volumes & filled}
        value = {entry["name"]: entry.get("value", "") for entry in each.get("env") or ()}.get("NODE_OPTIONS", "")
        required = {word.removeprefix("--require=") for word in value.split() if word.endswith("lightrun-loader.cjs")}
        if not required <= {f"{folder}/agent/lightrun-loader.cjs" for folder in folders}:
            return False
    return True
