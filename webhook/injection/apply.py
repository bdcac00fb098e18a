"""One agent's injection as a value, and adding it to a pod template."""

from dataclasses import dataclass, field

from kube.objects import Obj, annotations_of, with_metadata
from webhook.injection.runtimes.base import LanguageRuntime, Option, effective_entry, effective_index
from webhook.injection.target import mounts_of

# Cluster autoscalers leave a node alone while a pod on it has an emptyDir that this does not list.
SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes"


@dataclass(frozen=True, slots=True, kw_only=True)
class Injection:
    """Either what an agent calls for, or what was found in a template, of which any part may be missing."""

    agent: str
    author: str = ""
    """The agent that the template names, if that has handed it over to `agent` since."""
    runtime: LanguageRuntime
    installer: Obj | None
    """The init container that copies the agent into the shared volume."""
    shared_volume: str
    volumes: dict[str, Obj]
    annotations: dict[str, str]
    """Those of the template."""
    mounts: dict[str, list[Obj]]
    """By container name, like `options`."""
    options: dict[str, list[Option]]
    env: dict[str, list[Obj]] = field(default_factory=dict)
    """By container name, further variables. Nothing takes them out again, so they are only for pods."""
    pull_secrets: tuple[str, ...] = ()
    """Those that the user's template does not have."""
    evictable: str = ""
    """Its entries in the SAFE_TO_EVICT annotation, which it shares with the user."""
    is_stamped: bool = False
    """Whether the annotations hold a digest of the installer and the volumes, as they were planned."""

    @classmethod
    def of_options(cls, runtime: LanguageRuntime, options: dict[str, list[Option]]) -> "Injection":
        """One of which nothing else is left."""
        return cls(
            agent="",
            runtime=runtime,
            installer=None,
            shared_volume="",
            volumes={},
            annotations={},
            mounts={},
            options=options,
        )

    @property
    def dangling_options(self) -> dict[str, list[Option]]:
        """Those of the containers to which nothing delivers the agent."""
        is_delivered = self.installer is not None and self.shared_volume in self.volumes
        return {name: each for name, each in self.options.items() if not (is_delivered and name in self.mounts)}

    @property
    def is_whole(self) -> bool:
        """Whether its pods would load the agent."""
        return bool(self.options) and not self.dangling_options

    @property
    def breaks_pods(self) -> bool:
        """Whether a process is told to load an agent that nothing delivers. An apply in an outage can do that."""
        return bool(self.dangling_options)


def apply(template: Obj, injection: Injection) -> Obj:
    pod = dict(template["spec"])
    if injection.installer:
        pod["initContainers"] = [*(pod.get("initContainers") or ()), injection.installer]
    pod["containers"] = [_apply_to_container(container, injection) for container in pod["containers"]]
    pod["volumes"] = [*(pod.get("volumes") or ()), *injection.volumes.values()]
    if injection.pull_secrets:
        present = pod.get("imagePullSecrets") or ()  # another kind of agent may have brought the same
        added = [each for name in injection.pull_secrets if (each := {"name": name}) not in present]
        pod["imagePullSecrets"] = [*present, *added]
    annotations = injection.annotations
    if injection.evictable:
        listed = annotations_of(template).get(SAFE_TO_EVICT)
        volumes = injection.evictable if listed is None else f"{listed},{injection.evictable}"
        annotations = {**annotations, SAFE_TO_EVICT: volumes}
    return with_metadata({**template, "spec": pod}, "annotations", annotations)


def _apply_to_container(container: Obj, injection: Injection) -> Obj:
    name = container.get("name", "")
    if name not in injection.mounts:
        return container
    for entry in injection.env.get(name, ()):
        container = _with_entry(container, entry)
    for option in injection.options.get(name, ()):
        container = with_option(container, injection.runtime, option)
    return {**container, "volumeMounts": [*mounts_of(container), *injection.mounts[name]]}


def with_option(container: Obj, runtime: LanguageRuntime, option: Option) -> Obj:
    entry = effective_entry(container, option.variable) or {"name": option.variable}
    return _with_entry(container, entry | {"value": runtime.value_with(container, option)})


def _with_entry(container: Obj, entry: Obj) -> Obj:
    env = list(container.get("env") or ())
    if (index := effective_index(env, entry["name"])) is None:
        env.append(entry)
    else:
        env[index] = entry
    return {**container, "env": env}
