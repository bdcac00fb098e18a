"""The injection that an agent calls for in one target, or the reason why there can be none.

The API server refuses a workload that our patch makes invalid, whatever the failure policy. So
everything that could do that is checked here, before anything is changed.
"""

import posixpath
from collections.abc import Iterator
from functools import lru_cache

from kube.objects import Obj, Reason, dig
from kube.quantity import millis
from webhook.injection.agents.base import Additions, Agent
from webhook.injection.apply import Injection
from webhook.injection.reasons import CannotInject, Code
from webhook.injection.runtimes.base import Option
from webhook.injection.target import Target, mounts_of, named


def plan(agent: Agent, additions: Additions, target: Target) -> Injection:
    """Raises CannotInject. The target must not have an injection of this agent's kind."""
    containers = [each for each in target.containers if each.get("name") in additions.containers]
    if not containers:
        present = ", ".join(each.get("name", "") for each in target.containers)
        message = f"{agent.spec_fields.containers} names none of its containers: {present}"
        raise CannotInject(Code.NO_MATCHING_CONTAINER, message)
    if dig(target.pod, "os", "name") == "windows":
        raise CannotInject(Code.UNSUPPORTED_POD, "its pods run on Windows, and the installer needs Linux")
    _check_pod_resources(agent, additions.installer, target)
    _check_names(agent, additions, target)

    text = agent.runtime.option(additions.mount_path + agent.library, additions.flags)
    options = {}
    for container in containers:
        _check_mount_path(agent, additions.mount_path, container)
        _check_not_loaded(agent, container)
        options[container["name"]] = [Option(_variable(agent, additions, container), text)]

    mount = {"name": additions.shared_volume, "mountPath": additions.mount_path}
    return Injection(
        agent=agent.name,
        runtime=agent.runtime,
        installer=additions.installer,
        shared_volume=additions.shared_volume,
        volumes={volume["name"]: volume for volume in additions.volumes},
        annotations=additions.annotations,
        mounts={name: [mount] for name in options},
        options=options,
    )


def check_length(agent: Agent, planned: Injection, target: Target) -> None:
    """Apart from `plan`, because a longer value that is already running is no reason to restart it."""
    for container in target.containers:
        for option in planned.options.get(container.get("name", ""), ()):
            value = agent.runtime.value_with(container, option)
            if problem := agent.runtime.length_problem(option.variable, value):
                cure = f"shorten it, or name another variable in {agent.spec_fields.variable}"
                message = f"{option.variable} in container {container['name']} {problem}; {cure}"
                raise CannotInject(Code.VALUE_TOO_LONG, message)


def remarks(
    agent: Agent, additions: Additions, target: Target, planned: Injection, used: Injection
) -> Iterator[Reason]:
    """What the user should know about an injection that did go ahead."""
    for container in target.containers:
        name = container.get("name", "")
        if name not in planned.options:
            continue
        wanted, chosen = additions.variable, planned.options[name][0].variable
        if chosen != wanted and any(option.variable == chosen for option in used.options[name]):
            message = f"container {name} may get {wanted} by reference, so the agent's argument is in {chosen}"
            yield Code.FALLBACK_VARIABLE.because(message)
        elif chosen != wanted:
            message = f"{wanted} in container {name} hides any value from envFrom; the next rollout moves to {chosen}"
            yield Code.VARIABLE_MAY_SHADOW.because(message)
        yield from agent.runtime.remarks(container)

    unmatched = [name for name in additions.containers if name not in planned.mounts]
    # Across many workloads, names that only some of them have are the point of a list.
    if unmatched and agent.selector and agent.selector.named:
        message = f"{agent.spec_fields.containers} names containers that it does not have: {', '.join(unmatched)}"
        yield Code.UNMATCHED_CONTAINERS.because(message)


def _check_pod_resources(agent: Agent, installer: Obj, target: Target) -> None:
    """A pod may set a budget for all its containers together."""
    budget = target.pod.get("resources")
    if not budget:
        return
    # Sidecars are running by the time that the installer, which comes last, starts.
    sidecars = [each for each in target.init_containers if each.get("restartPolicy") == "Always"]
    for resource in ("cpu", "memory"):
        requested = sum(_request(each, resource) for each in (installer, *sidecars))
        limit = millis(dig(installer, "resources", "limits", resource) or 0)
        for side, needed in (("limits", max(limit, requested)), ("requests", requested)):
            allowed = dig(budget, side, resource)
            if allowed is not None and needed > millis(allowed):
                message = f"the installer needs more than the pod's resources.{side}.{resource} of {allowed}"
                raise CannotInject(Code.UNSUPPORTED_POD, f"{message}; lower {agent.spec_fields.resources}")


def _request(container: Obj, resource: str) -> int:
    """A request that is left out is as high as the limit."""
    resources = container.get("resources")
    return millis(dig(resources, "requests", resource) or dig(resources, "limits", resource) or 0)


def _check_names(agent: Agent, additions: Additions, target: Target) -> None:
    in_use = {*target.claim_names, *(volume.get("name") for volume in target.volumes)}
    if taken := sorted(volume["name"] for volume in additions.volumes if volume["name"] in in_use):
        message = f"it has a volume named {taken[0]} of its own; rename that, or {agent.spec_fields.shared_volume}"
        raise CannotInject(Code.NAME_CLASH, message)
    name = additions.installer["name"]
    if named([*target.containers, *target.init_containers], name):
        raise CannotInject(Code.NAME_CLASH, f"it has a container named {name} of its own; rename it")


def _check_mount_path(agent: Agent, mount_path: str, container: Obj) -> None:
    """Nothing else may be mounted there, nor over the folder that holds the library."""
    needed = _absolute(mount_path), _absolute(posixpath.dirname(mount_path + agent.library))
    paths = [mount.get("mountPath") for mount in mounts_of(container)]
    paths += [device.get("devicePath") for device in container.get("volumeDevices") or ()]
    for path in map(_absolute, filter(None, paths)):
        if path in needed:
            message = f"container {container['name']} already mounts {path}; change {agent.spec_fields.mount_path}"
            raise CannotInject(Code.NAME_CLASH, message)


def _check_not_loaded(agent: Agent, container: Obj) -> None:
    if own := agent.runtime.options_in(container, agent.library):
        variable = container["env"][own[0].entry]["name"]
        cure = f"remove its {agent.runtime.option_name(agent.library)} from {variable}"
        message = f"container {container['name']} loads a {agent.title} itself; {cure}"
        raise CannotInject(Code.AGENT_ALREADY_LOADED, message)


def _variable(agent: Agent, additions: Additions, container: Obj) -> str:
    if variable := agent.runtime.choose_variable(container, additions.variable, fallback=additions.fallback):
        return variable
    cause = "so do the variables to fall back on" if additions.fallback else f"{agent.spec_fields.fallback} is false"
    message = f"container {container['name']} may get {additions.variable} by reference, and {cause}"
    raise CannotInject(Code.VARIABLE_NOT_LITERAL, f"{message}; give it a literal value")


@lru_cache(maxsize=256)
def _absolute(path: str) -> str:
    return posixpath.normpath("/" + path.lstrip("/"))
