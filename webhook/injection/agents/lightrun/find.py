"""Telling what a Lightrun agent has added to a template from what the user wrote.

Any part of an injection may be missing: an apply during an outage resets the variable, and a
manifest that drops its last volume, init container or annotation makes kubectl delete them all.
"""

import posixpath
from dataclasses import dataclass

from kube.objects import Obj, annotations_of, dig
from webhook.injection.agents.lightrun.names import INSTALLER_OUTPUT, Names
from webhook.injection.apply import SAFE_TO_EVICT, Injection
from webhook.injection.runtimes.base import LanguageRuntime, Option
from webhook.injection.target import Target, mounts_of, named


def agent_in(names: Names, target: Target) -> str:
    """The name of the agent that looks after the target, or an empty string."""
    author, annotations = _author(names, target), target.annotations
    if author and annotations.get(names.handover_annotation) == author:
        return annotations.get(names.agent_annotation) or author
    return author


def _author(names: Names, target: Target) -> str:
    """The agent whose settings the pods mount."""
    if agent := config_map_owner(names, target):
        return agent
    volume = named(target.volumes, names.config_volume)
    on_template = annotations_of(target.template).get(names.agent_annotation, "")
    if volume is None:
        return on_template
    if _has_annotation_volume(names, target):
        return on_template or target.annotations.get(names.agent_annotation, "")
    return ""


def _has_annotation_volume(names: Names, target: Target) -> bool:
    """Nobody else makes one, so it is ours even where an apply has dropped the annotations that name the agent."""
    return names.config_annotation in str(dig(named(target.volumes, names.config_volume), "downwardAPI"))


def _has_our_settings(names: Names, target: Target) -> bool:
    return bool(agent_in(names, target)) or _has_annotation_volume(names, target)


def config_map_owner(names: Names, target: Target) -> str:
    """The name of the agent whose ConfigMap the pods mount, or an empty string."""
    config_map = dig(named(target.volumes, names.config_volume), "configMap", "name") or ""
    return config_map.removeprefix(names.config_map_prefix) if config_map.startswith(names.config_map_prefix) else ""


def find(
    names: Names, runtime: LanguageRuntime, library: str, target: Target, previous: Injection | None
) -> Injection | None:
    agent, installer = agent_in(names, target), _installer(names, target)
    template_annotations = annotations_of(target.template)
    annotations = {key: template_annotations[key] for key in names.template_annotations if key in template_annotations}
    has_trace = agent or installer or annotations or _has_annotation_volume(names, target)
    if not (has_trace or (previous and _mounts_without_volume(target, previous.shared_volume))):
        return None

    kept = _kept_values(names, target, previous)
    all_options = {each.get("name", ""): runtime.options_in(each, library, kept) for each in target.containers}
    loaded_from = {option.folder for options in all_options.values() for option in options}
    recorded = target.annotations.get(names.option_annotation) or ""
    recorded_folders = {match["folder"] for match in runtime.pattern(library).finditer(recorded)}
    # When an update has dropped the installer, that of the stored version still names the shared volume.
    last_installer = installer or (previous.installer if previous else None)
    shared = _shared_volume(target, last_installer, loaded_from, recorded_folders)

    mounts = {each.get("name", ""): list(filter(shared.is_mounted_by, mounts_of(each))) for each in target.containers}
    # An option that points elsewhere loads the user's own copy of the agent.
    options = {name: [each for each in found if each.folder in shared.folders] for name, found in all_options.items()}
    evictable, author = names.evictable(shared.name or ""), _author(names, target)
    listed = annotations.get(names.pull_secrets_annotation)
    return Injection(
        agent=agent,
        author="" if author == agent else author,
        runtime=runtime,
        installer=installer,
        shared_volume=shared.name or "",
        volumes=_volumes(names, target, installer, shared.name),
        annotations=annotations,
        mounts={name: found for name, found in mounts.items() if found},
        options={name: found for name, found in options.items() if found},
        pull_secrets=tuple(name for name in listed.split(",") if name in target.pull_secrets) if listed else (),
        evictable=evictable if f",{evictable}," in f",{template_annotations.get(SAFE_TO_EVICT)}," else "",
        is_stamped=names.stamp_annotation in annotations,
    )


def _mounts_without_volume(target: Target, volume: str) -> bool:
    """The API server would refuse that, and with it the deploy."""
    return not named(target.volumes, volume) and any(named(mounts_of(each), volume) for each in target.containers)


def _kept_values(names: Names, target: Target, previous: Injection | None) -> list[str]:
    key = names.kept_values_annotation
    listed = annotations_of(target.template).get(key) or (previous and previous.annotations.get(key))
    return listed.split("\n") if listed else []


def dangling_options(
    names: Names, runtime: LanguageRuntime, library: str, target: Target, previous: Injection | None
) -> dict[str, list[Option]]:
    """By container, the options that load the library from a folder where nothing is mounted.

    Init containers count, since `kubectl set env` gives a variable to those too.
    """
    dangling, kept = {}, _kept_values(names, target, previous)
    for container in (*target.containers, *target.init_containers):
        if container.get("name") != names.installer and (options := runtime.options_in(container, library, kept)):
            mounted = [posixpath.join(mount.get("mountPath") or "/", "") for mount in mounts_of(container)]
            if found := [each for each in options if not (each.folder + library).startswith(tuple(mounted))]:
                dangling[container.get("name", "")] = found
    return dangling


@dataclass(frozen=True, slots=True)
class _SharedVolume:
    """The user chooses its name and mount path, so both have to be worked out from the template."""

    name: str | None
    folders: set[str | None]

    def is_mounted_by(self, mount: Obj) -> bool:
        return mount.get("name") == self.name and mount.get("mountPath") in self.folders


def _shared_volume(target: Target, installer: Obj | None, loaded_from: set[str], recorded: set[str]) -> _SharedVolume:
    """`recorded` comes from the workload's annotation. It is only a hint, since a rollback can leave it stale."""
    mounts = [mount for container in target.containers for mount in mounts_of(container)]
    if installer:
        evidence = [mount for mount in mounts_of(installer) if mount.get("mountPath") == INSTALLER_OUTPUT]
    else:
        evidence = [mount for mount in mounts if mount.get("mountPath") in (recorded or loaded_from)]
    name = evidence[0].get("name") if evidence else None

    mounted_at = {mount.get("mountPath") for mount in mounts if mount.get("name") == name}
    # The user may have come to mount a volume of the same name elsewhere.
    with_an_agent = mounted_at & (loaded_from | recorded)
    return _SharedVolume(name, (with_an_agent or mounted_at) | recorded)


def _installer(names: Names, target: Target) -> Obj | None:
    if named(target.volumes, names.config_volume) and not _has_our_settings(names, target):
        return None  # written by hand, around a ConfigMap of the user's own
    installer = named(target.init_containers, names.installer)
    return installer if installer and named(mounts_of(installer), names.config_volume) else None


def _volumes(names: Names, target: Target, installer: Obj | None, shared: str | None) -> dict[str, Obj]:
    sources = {shared: "emptyDir"}
    if _has_our_settings(names, target):
        sources[names.config_volume] = "configMap" if config_map_owner(names, target) else "downwardAPI"
    if installer is None or named(mounts_of(installer), names.secret_volume):
        sources[names.secret_volume] = "secret"
    return {volume["name"]: volume for volume in target.volumes if sources.get(volume.get("name", "")) in volume}
