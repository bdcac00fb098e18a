"""The injection that an agent calls for in one target, or the reason why there can be none.

The API server refuses a workload that our patch makes invalid, whatever the failure policy. So
everything that could do that is checked here, before anything is changed.
"""

import posixpath
from collections.abc import Iterator
from functools import lru_cache

from kube.objects import Obj, Reason, dig
from kube.podspec import is_guaranteed, request_of, runs_on_windows
from kube.quantity import millis
from webhook.injection.agents.base import Additions, Agent
from webhook.injection.apply import Injection
from webhook.injection.reasons import CannotInject, Code
from webhook.injection.runtimes.base import Option, effective_entry, expanded_variables
from webhook.injection.target import Target, mounts_of, named


def plan(agent: Agent, additions: Additions, target: Target) -> Injection:
    """Raises CannotInject. The target must not have an injection of this agent's kind."""
    containers = target.containers_matching(additions.containers)
    if not containers:
        present = ", ".join(each.get("name", "") for each in target.containers)
        message = f"{agent.spec_fields.containers} names none of its containers: {present}"
        raise CannotInject(Code.NO_MATCHING_CONTAINER, message)
    if runs_on_windows(target.pod):
        raise CannotInject(Code.UNSUPPORTED_POD, "its pods run on Windows, and the installer needs Linux")
    _check_pod_resources(agent, additions.installer, target)
    _check_names(agent, additions, target)

    text = additions.option or agent.runtime.option(additions.mount_path + agent.library, additions.flags)
    options = {}
    for container in containers:
        _check_mount_path(agent, additions.mount_path, container)
        _check_not_loaded(agent, container)
        options[container["name"]] = [_option(agent, additions, container, text)]

    mount = {"name": additions.shared_volume, "mountPath": additions.mount_path}
    annotations = additions.annotations
    if pull_secrets := tuple(name for name in dict.fromkeys(additions.pull_secrets) if name not in target.pull_secrets):
        annotations = annotations | {agent.pull_secrets_annotation: ",".join(pull_secrets)}
    if kept := {agent.runtime.kept_in(option.text) for (option,) in options.values()} - {""}:
        annotations = annotations | {agent.kept_values_annotation: "\n".join(sorted(kept))}
    return Injection(
        agent=agent.name,
        runtime=agent.runtime,
        installer=additions.installer,
        shared_volume=additions.shared_volume,
        volumes={volume["name"]: volume for volume in additions.volumes},
        annotations=annotations,
        pull_secrets=pull_secrets,
        mounts={name: [mount] for name in options},
        options=options,
        env={
            name: [entry for entry in entries if entry["name"] != options[name][0].variable]
            for name, entries in additions.env.items()
        },
        evictable=additions.evictable,
        is_stamped=additions.is_stamped,
    )


def additions_of(agent: Agent, found: Injection) -> Additions:
    """What a whole injection was planned from, so that it can be planned again for another template."""
    assert found.installer
    mount_path = next(iter(found.mounts.values()))[0]["mountPath"]
    options = [options[-1] for options in found.options.values()]
    option = min(options, key=lambda each: each.variable in agent.runtime.variables)
    kept = {agent.runtime.kept_in(each.text) for each in options} - {""}
    records = agent.pull_secrets_annotation, agent.kept_values_annotation
    return Additions(
        containers=list(found.mounts),
        installer=found.installer,
        volumes=list(found.volumes.values()),
        shared_volume=found.shared_volume,
        mount_path=mount_path,
        variable=option.variable,
        inherited=agent.runtime.inherited_in(kept, agent.inherited),
        flags=agent.runtime.flags_in(option.text, mount_path + agent.library),
        annotations={key: value for key, value in found.annotations.items() if key not in records},
        pull_secrets=found.pull_secrets,
        evictable=found.evictable,
    )


def check_new(agent: Agent, planned: Injection, target: Target) -> None:
    """Raises CannotInject. Apart from `plan`, because none of this is a reason to restart pods that are running."""
    for container in target.containers:
        name = container.get("name", "")
        for option in planned.options.get(name, ()):
            if agent.runtime.is_on_command_line(container, agent.library):
                raise _already_loaded(agent, container, "its command and args")
            other = f"name another variable in {agent.spec_fields.variable}"
            if not _has_choice(agent):
                other = "write its value out there"
            if option.variable in expanded_variables(container):
                message = f"container {name} has $({option.variable}) in its command or args, where it is one argument"
                raise CannotInject(Code.VARIABLE_NOT_LITERAL, f"{message}; {other}")
            if problem := agent.runtime.length_problem(option.variable, agent.runtime.value_with(container, option)):
                message = f"{option.variable} in container {name} {problem}; shorten it, or {other}"
                raise CannotInject(Code.VALUE_TOO_LONG, message)


def remarks(
    agent: Agent, additions: Additions, target: Target, planned: Injection, used: Injection
) -> Iterator[Reason]:
    """What the user should know about an injection that did go ahead."""
    may_hide = agent.runtime.common_variables if additions.inherited.image_value is None else ()
    for container in target.containers:
        name = container.get("name", "")
        if name not in planned.options:
            continue
        wanted, chosen = additions.variable or agent.runtime.variables[0], planned.options[name][0].variable
        expanded = chosen != wanted and wanted in expanded_variables(container)
        if chosen != wanted and any(option.variable == chosen for option in used.options[name]):
            cause = f"has $({wanted}) in its command or args" if expanded else f"may get {wanted} by reference"
            yield Code.FALLBACK_VARIABLE.because(f"container {name} {cause}, so the agent's argument is in {chosen}")
        elif chosen != wanted and not expanded:
            message = f"{wanted} in container {name} hides any value from envFrom; the next rollout moves to {chosen}"
            yield Code.VARIABLE_MAY_SHADOW.because(message)
        elif chosen in may_hide and effective_entry(container, chosen) is None:
            yield _variable_created(agent, chosen, name)
        yield from agent.runtime.remarks(container)

    # A pod has been given those of its ServiceAccount by the time that a webhook sees it.
    if planned.pull_secrets and not target.pull_secrets and target.kind != "Pod":
        message = "the installer's pull secrets hide any of its ServiceAccount; list those too"
        yield Code.PULL_SECRETS_MAY_SHADOW.because(f"{message} in {agent.spec_fields.pull_secrets}")

    if not is_guaranteed([additions.installer]) and is_guaranteed([*target.containers, *target.init_containers]):
        cure = f"leave out {agent.spec_fields.resources}, or make its requests equal to its limits"
        yield Code.QOS_CLASS_LOWERED.because(f"the installer makes its Guaranteed pods Burstable; {cure}")

    # Across many workloads, names that only some of them have are the point of a list.
    patterns = additions.containers if agent.selector and agent.selector.named else ()
    if unmatched := [pattern for pattern in patterns if not target.containers_matching([pattern])]:
        message = f"{agent.spec_fields.containers} names containers that it does not have: {', '.join(unmatched)}"
        yield Code.UNMATCHED_CONTAINERS.because(message)


def _variable_created(agent: Agent, variable: str, container: str) -> Reason:
    other = agent.spec_fields.safe_variable or f"leave out {agent.spec_fields.variable}"
    cure = f"{other}, or declare it with the image's value"
    if not _has_choice(agent):
        cure = f'set {agent.spec_fields.image_value} to the value of the image, or to "" if it has none'
    return Code.VARIABLE_CREATED.because(f"{variable} in container {container} hides any that its image sets; {cure}")


def _has_choice(agent: Agent) -> bool:
    """Of a variable."""
    return len(agent.runtime.variables) > 1


def _check_pod_resources(agent: Agent, installer: Obj, target: Target) -> None:
    """A pod may set a budget for all its containers together."""
    budget = target.pod.get("resources")
    if not budget:
        return
    # Sidecars are running by the time that the installer, which comes last, starts.
    sidecars = [each for each in target.init_containers if each.get("restartPolicy") == "Always"]
    for resource in ("cpu", "memory"):
        requested = sum(request_of(each, resource) for each in (installer, *sidecars))
        limit = millis(dig(installer, "resources", "limits", resource) or 0)
        for side, needed in (("limits", max(limit, requested)), ("requests", requested)):
            allowed = dig(budget, side, resource)
            if allowed is not None and needed > millis(allowed):
                message = f"the installer needs more than the pod's resources.{side}.{resource} of {allowed}"
                raise CannotInject(Code.UNSUPPORTED_POD, f"{message}; lower {agent.spec_fields.resources}")


def _check_names(agent: Agent, additions: Additions, target: Target) -> None:
    in_use = {*target.claim_names, *(volume.get("name") for volume in target.volumes)}
    if taken := sorted(volume["name"] for volume in additions.volumes if volume["name"] in in_use):
        message = f"it has a volume named {taken[0]} of its own; rename that, or {agent.spec_fields.shared_volume}"
        raise CannotInject(Code.NAME_CLASH, message)
    if [volume["name"] for volume in additions.volumes].count(additions.shared_volume) > 1:
        message = f"the installer has another volume named {additions.shared_volume}"
        raise CannotInject(Code.NAME_CLASH, f"{message}; change {agent.spec_fields.shared_volume}")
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
        raise _already_loaded(agent, container, container["env"][own[0].entry]["name"])


def _already_loaded(agent: Agent, container: Obj, place: str) -> CannotInject:
    cure = f"remove its {agent.runtime.option_name(agent.library)} from {place}"
    return CannotInject(
        Code.AGENT_ALREADY_LOADED, f"container {container['name']} loads a {agent.title} itself; {cure}"
    )


def _option(agent: Agent, additions: Additions, container: Obj, text: str) -> Option:
    if additions.inherited.ignores_env_from:
        container = container | {"envFrom": None}
    variable = agent.runtime.choose_variable(container, additions.variable, fallback=additions.fallback)
    if variable is None:
        raise CannotInject(Code.VARIABLE_NOT_LITERAL, _by_reference(agent, additions, container))
    return Option(variable, agent.runtime.option_for(container, text, additions.inherited.image_value))


def _by_reference(agent: Agent, additions: Additions, container: Obj) -> str:
    name, wanted, fields = container["name"], additions.variable or agent.runtime.variables[0], agent.spec_fields
    if _has_choice(agent):
        has_others = additions.fallback or not additions.variable
        cause = "so do the variables to fall back on" if has_others else f"{fields.fallback} is false"
        return f"container {name} may get {wanted} by reference, and {cause}; give it a literal value"
    if effective_entry(container, wanted):
        cure = f"rename that entry to OWN_{wanted}, and declare {wanted} after it with the value $(OWN_{wanted})"
        return f"container {name} gets {wanted} through valueFrom; {cure}"
    cure = (
        f"if it does, declare it with the value $({wanted}); if not, declare it empty or set {fields.ignore_env_from}"
    )
    return f"container {name} may get {wanted} through envFrom; {cure}"


@lru_cache(maxsize=256)
def _absolute(path: str) -> str:
    return posixpath.normpath("/" + path.lstrip("/"))
