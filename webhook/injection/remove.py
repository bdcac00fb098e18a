"""Taking injections out of a pod template, which gives the user's bytes back.

Each agent has already said what is its own, in `Agent.find`. This only subtracts it.
"""

from collections.abc import Sequence

from kube.objects import Obj, annotations_of, dig, with_field, with_metadata
from webhook.injection.apply import SAFE_TO_EVICT, Injection
from webhook.injection.runtimes.base import LanguageRuntime, Option
from webhook.injection.target import Target, mounts_of


def remove(target: Target, injections: Sequence[Injection], staying: Sequence[Injection] = ()) -> Obj:
    """The target's template without these injections. They and those `staying` were found in that very template."""
    if not injections:
        return target.template
    installers = [injection.installer for injection in injections]
    init_containers = [
        _container_without(each, injections) for each in target.init_containers if each not in installers
    ]
    containers = [_container_without(container, injections) for container in target.containers]

    still_mounted = {mount.get("name") for each in (*containers, *init_containers) for mount in mounts_of(each)}
    volumes = [_users_part_of(volume, injections, still_mounted) for volume in target.volumes]

    pod = with_field(target.pod, "initContainers", init_containers)
    pod = with_field(pod, "volumes", [volume for volume in volumes if volume])
    if added := _pull_secrets(injections) - _pull_secrets(staying):
        pod = with_field(
            pod, "imagePullSecrets", [each for each in pod["imagePullSecrets"] if dig(each, "name") not in added]
        )
    template = {**target.template, "spec": {**pod, "containers": containers}}
    annotations: dict[str, str | None] = {key: None for injection in injections for key in injection.annotations}
    annotations[SAFE_TO_EVICT] = _evictable_without(annotations_of(template).get(SAFE_TO_EVICT), injections)
    return with_metadata(template, "annotations", annotations)


def _pull_secrets(injections: Sequence[Injection]) -> set[str]:
    return {name for injection in injections for name in injection.pull_secrets}


def _evictable_without(listed: str | None, injections: Sequence[Injection]) -> str | None:
    if listed is None:
        return None
    entries = f",{listed},"
    for injection in injections:
        if injection.evictable:
            entries = entries.replace(f",{injection.evictable},", ",", 1)
    return None if entries == "," else entries[1:-1]


def _container_without(container: Obj, injections: Sequence[Injection]) -> Obj:
    name = container.get("name", "")
    mounts = [mount for injection in injections for mount in injection.mounts.get(name, ())]
    if mounts:
        container = with_field(container, "volumeMounts", [each for each in mounts_of(container) if each not in mounts])
    options = [(option, injection.runtime) for injection in injections for option in injection.options.get(name, ())]
    if options:
        container = with_field(container, "env", _env_without(container.get("env") or [], options))
    return container


def _env_without(env: list[Obj], options: list[tuple[Option, LanguageRuntime]]) -> list[Obj]:
    entries: dict[int, Obj] = dict(enumerate(env))
    # From the end of a value to its start, so that a cut does not move the options still to be cut.
    for option, runtime in sorted(options, key=lambda pair: pair[0].span, reverse=True):
        entry = entries.get(option.entry)
        if entry is None or not entry.get("value"):
            continue
        value = runtime.cut(entry["value"], *option.span)
        if value is None and not entry.get("valueFrom"):
            del entries[option.entry]  # the variable was ours
        else:
            entries[option.entry] = with_field(entry, "value", value)
    return list(entries.values())


def _users_part_of(volume: Obj, injections: Sequence[Injection], still_mounted: set[str | None]) -> Obj | None:
    name = volume.get("name", "")
    owner = next((injection for injection in injections if name in injection.volumes), None)
    if owner is None:
        return volume
    # The user has added a volume of this name, and the apply has merged its source with our emptyDir.
    if name == owner.shared_volume and volume.keys() - {"name", "emptyDir"}:
        return with_field(volume, "emptyDir", None)
    return volume if name in still_mounted else None
