"""The init container that copies the agent into a pod.

Of what users write, only a checked path and checked names become part of its script. Patterns reach it as variables.
"""

from kube.objects import Obj, dig
from webhook.injection.agents.skywalking.settings import DEFAULT_MOUNT_PATH, Settings
from webhook.injection.agents.skywalking.variables import STOCK_VALUES
from webhook.injection.installers import DEFAULT_SECURITY, resources_like
from webhook.injection.target import Target

_SOURCE = "/skywalking/agent"
# The official image names no user, so it would run as root.
_USER = 1000

_ADD_PLUGINS = """add_plugins() {
  for jar in "$1"/*.jar; do
    if [ -f "$jar" ] && echo "${jar##*/}" | grep -Eq -e "$2"; then cp -f "$jar" plugins/; fi
  done
}
mkdir -p plugins"""


def installer_for(settings: Settings, target: Target, app: Obj, fallbacks: dict[str, str]) -> Obj:
    """`app` is the first container to get the agent. `fallbacks`, by variable, go into agent.config."""
    folder = settings.mount_path
    if not settings.command and (f"{_SOURCE}/".startswith(f"{folder}/") or folder.startswith(f"{_SOURCE}/")):
        folder = DEFAULT_MOUNT_PATH  # it would hide what is to be copied
    # To Kubernetes, $$ is a dollar sign that starts no reference.
    env = [{"name": _variable(name), "value": each.replace("$", "$$")} for name, each in settings.plugins.items()]
    command, args = _command_line(settings, folder, fallbacks if settings.has_shell else {})
    fields = {
        "name": settings.installer,
        "image": settings.image,
        "command": command,
        "args": args,
        "env": env,
        "resources": settings.resources or resources_like(app),
        "securityContext": _security_context(target, app),
        "volumeMounts": [{"name": settings.volume, "mountPath": folder}],
    }
    return {name: value for name, value in fields.items() if value}


def _command_line(settings: Settings, folder: str, fallbacks: dict[str, str]) -> tuple[list[str], list[str]]:
    steps = [_ADD_PLUGINS] if settings.plugins else []
    steps += [f'add_plugins {name} "${_variable(name)}"' for name in settings.plugins]
    for variable, value in fallbacks.items():
        steps.append(f"sed -i 's/{variable}:{STOCK_VALUES[variable]}/{variable}:{value}/' config/agent.config || true")
    if not settings.command:
        # The application may run as any user, and the agent writes its log beside itself.
        copy = [f"cp -Rf {_SOURCE}/* {folder}", f"cd {folder}", "mkdir -p logs", "chmod 777 logs"]
        return ["sh"], ["-c", "\n".join(["set -e", *copy, *steps])]
    if not steps:
        return settings.command, settings.args
    script = "\n".join(["set -e", '"$@"', f"cd {folder}", *steps])
    return ["sh"], ["-c", script, "install", *settings.command, *settings.args]


def _variable(plugin_folder: str) -> str:
    return plugin_folder.upper().replace("-", "_")


def _security_context(target: Target, app: Obj) -> Obj:
    """The application's user is one that the namespace admits, also where a platform assigns them."""
    user = dig(app, "securityContext", "runAsUser") or dig(target.pod, "securityContext", "runAsUser")
    return DEFAULT_SECURITY | {"runAsUser": user or _USER}
