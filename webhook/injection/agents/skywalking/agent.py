"""An SwAgent, or the defaults that stand in for one, as injection sees it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from pydantic import ValidationError

from crds.core import is_object_name
from crds.model import describe
from crds.skywalking.agent import SW_AGENT, SwAgentSpec
from crds.skywalking.patterns import matcher
from crds.skywalking.server import GRPC, host_of
from crds.skywalking.stored import stored_variable
from kube.objects import Key, Obj, Reason, dig, digest, is_deleting
from webhook.injection.agents.base import Additions, Agent, Annotations, SpecFields
from webhook.injection.agents.skywalking import names
from webhook.injection.agents.skywalking.installer import installer_for
from webhook.injection.agents.skywalking.option import LIBRARY, QuotingJvm, option_for
from webhook.injection.agents.skywalking.settings import DEFAULT_VARIABLE, Settings
from webhook.injection.agents.skywalking.variables import variables_for
from webhook.injection.apply import Injection
from webhook.injection.reasons import CannotInject, Code
from webhook.injection.runtimes.base import effective_entry
from webhook.injection.select import Selector
from webhook.injection.target import Target, mounts_of, named

# SWCK's selectors ignore letter case, so `selects` has the say before an agent is offered for a pod.
_ANY_POD = Selector(("Pod",), labels={})
_VARIABLE = f"annotation {names.SIDECAR_PREFIX}env.Name"


@dataclass(frozen=True, kw_only=True)
class SkyWalkingAgent(Agent):
    definition = SW_AGENT
    title, suffix, runtime, library = "SkyWalking agent", "-skywalking", QuotingJvm(), LIBRARY
    uses_our_labels = False
    pod_annotation = names.REVISION_ANNOTATION
    spec_fields = SpecFields(
        resources="spec.javaSidecar.resources",
        shared_volume="spec.sharedVolumeName",
        mount_path=f"annotation {names.SIDECAR_PREFIX}sidecarVolumeMount.MountPath",
        variable=_VARIABLE,
        safe_variable=f"set {_VARIABLE} to _JAVA_OPTIONS",
    )

    spec: SwAgentSpec
    invalidity: str = ""
    labels: dict[str, str] = field(default_factory=dict)
    """Its selector, which is known even if the rest is invalid."""
    failed: frozenset[tuple[str, str]] = frozenset()
    """Workloads, each with the revision at which its installer has failed."""
    backend: str = ""
    """The address to fill in. `for_pod` works it out."""

    @classmethod
    def of(cls, obj: Obj) -> Self:
        key, spec = Key.of(obj), SwAgentSpec.model_construct()
        try:
            spec = SW_AGENT.parse(obj)
            invalidity = "; ".join(map(str, SW_AGENT.problems(key.name, spec)))
        except ValidationError as error:
            invalidity = describe(error, "spec")
        return cls(
            key=key,
            created="",
            deleting=is_deleting(obj),
            selector=_ANY_POD,
            revision=digest(spec.model_dump(mode="json", exclude={"selector"}, exclude_defaults=True)),
            spec=spec,
            invalidity=invalidity,
            labels=dig(obj, "spec", "selector") or {},
            failed=frozenset((each.workload, each.revision) for each in SW_AGENT.read_status(obj).held_back),
        )

    @classmethod
    def defaults(cls, namespace: str) -> Self:
        key = Key(namespace, names.NO_RESOURCE)
        return cls(key=key, created="", deleting=False, selector=_ANY_POD, spec=SwAgentSpec.model_construct())

    @property
    def adds_references(self) -> bool:
        """Whether a container that gets its variables needs a Secret or a ConfigMap to start."""
        sources = filter(None, (each.value_from for each in self.spec.java_sidecar.env))
        return any((key := each.secret_key_ref or each.config_map_key_ref) and not key.optional for each in sources)

    def selects(self, pod_labels: dict[str, str]) -> bool:
        return all(pod_labels.get(key, "").lower() == str(value).lower() for key, value in self.labels.items())

    @property
    def takes_only_server(self) -> bool:
        """Whether it leaves the backend to be its namespace's only OAPServer."""
        return self.spec.oap_server is None and not self._gives_address

    @property
    def _gives_address(self) -> bool:
        return any(
            each.name == names.BACKEND_VARIABLE and (each.value.strip() or each.value_from)
            for each in self.spec.java_sidecar.env
        )

    def server(self, servers: Sequence[Key]) -> Key | None:
        """The OAPServer that it fills in, given those of its namespace."""
        if (chosen := self.spec.oap_server) and not self._gives_address:
            return Key(chosen.namespace or self.key.namespace, chosen.name)
        return servers[0] if self.takes_only_server and len(servers) == 1 else None

    def backend_among(self, servers: Sequence[Key]) -> str:
        server = self.server(servers)
        return f"{host_of(server)}:{GRPC}" if server else ""

    def for_pod(self, annotations: dict[str, str], servers: Sequence[Key]) -> Self:
        """`annotations` are the pod's settings."""
        backend = "" if names.AGENT_PREFIX + names.BACKEND_OPTION in annotations else self.backend_among(servers)
        revision = digest([self.revision, annotations, backend])
        held_back = frozenset(workload for workload, failed in self.failed if failed == revision)
        return replace(self, backend=backend, pod_revision=revision, held_back=held_back)

    @property
    def problem(self) -> Reason | None:
        return Code.INVALID_SPEC.because(self.invalidity) if self.invalidity else None

    def additions(self, target: Target, in_use: Injection | None) -> Additions:
        annotations = names.settings_of(target.obj)
        settings = Settings.of(self.spec, annotations)
        containers, defaults = _containers(settings, target), self._defaults(target, annotations)
        # A variable would hide one of the same name from envFrom, which nobody can look into here.
        fallbacks = defaults if any(each.get("envFrom") for each in containers) else {}
        given, option = list(map(stored_variable, self.spec.java_sidecar.env)), option_for(settings, annotations)
        return Additions(
            containers=[each["name"] for each in containers],
            installer=installer_for(settings, target, containers[0], fallbacks),
            volumes=[{"name": settings.volume, "emptyDir": {}}],
            shared_volume=settings.volume,
            mount_path=settings.mount_path,
            variable=_variable_for(option, settings, containers),
            option=option,
            env={
                each["name"]: variables_for(each, target, settings.mount_path, given, defaults) for each in containers
            },
            evictable=settings.volume,
        )

    def _defaults(self, target: Target, annotations: dict[str, str]) -> dict[str, str]:
        """By variable, what we would fill in."""
        workload, is_named = target.workload.name, names.AGENT_PREFIX + names.SERVICE_OPTION in annotations
        values = {
            names.SERVICE_VARIABLE: workload if is_object_name(workload) and not is_named else "",
            names.BACKEND_VARIABLE: self.backend,
        }
        return {name: value for name, value in values.items() if value}

    def annotations(self, injection: Injection, kept_from: Target | None, *, adopted: bool) -> Annotations:
        assert injection.installer
        return {
            names.SUCCEEDED_ANNOTATION: "true",
            names.ERROR_ANNOTATION: None,
            names.AGENT_ANNOTATION: self.name,
            names.INSTALLER_ANNOTATION: injection.installer["name"],
            names.OPTION_ANNOTATION: next(iter(injection.options.values()))[0].text,
        }

    @classmethod
    def recorded_option(cls, target: Target) -> str:
        """Only the part that we would recognise again, so that it is never added twice."""
        found = cls.runtime.pattern(LIBRARY).search(target.annotations.get(names.OPTION_ANNOTATION, ""))
        return found[0] if found else ""

    @classmethod
    def agent_in(cls, target: Target) -> str:
        return target.annotations.get(names.AGENT_ANNOTATION, "")

    @classmethod
    def find(cls, target: Target, previous: Injection | None) -> Injection | None:
        if not (agent := cls.agent_in(target)):
            return None
        installer = named(target.init_containers, target.annotations.get(names.INSTALLER_ANNOTATION, ""))
        volume = next((mount.get("name", "") for mount in mounts_of(installer or {})), "")
        recorded, mounts, options = cls.recorded_option(target), {}, {}
        for container in target.containers:
            if mount := named(mounts_of(container), volume):
                mounts[container["name"]] = [mount]
            if found := [each for each in cls.runtime.options_in(container, LIBRARY) if each.text == recorded]:
                options[container["name"]] = found
        if not (installer or options):
            return None  # only the annotations of another pod
        return Injection(
            agent=agent,
            runtime=cls.runtime,
            installer=installer,
            shared_volume=volume,
            volumes={volume: shared} if (shared := named(target.volumes, volume)) else {},
            annotations={},
            mounts=mounts,
            options=options,
        )


def _variable_for(option: str, settings: Settings, containers: list[Obj]) -> str:
    """Kubernetes expands $(NAME) only from earlier entries. So an option with one leaves the choice to the runtime."""
    is_declared = any(effective_entry(each, settings.variable) for each in containers)
    return "" if "$(" in option and is_declared and settings.variable == DEFAULT_VARIABLE else settings.variable


def _containers(settings: Settings, target: Target) -> list[Obj]:
    matches = matcher(settings.containers)
    assert matches, "the settings have been checked"
    if chosen := [each for each in target.containers if each.get("name") and matches(each["name"])]:
        return chosen
    present = ", ".join(each.get("name", "") for each in target.containers)
    sources = f"annotation {names.CONTAINERS_ANNOTATION} or spec.containerMatcher"
    raise CannotInject(
        Code.NO_MATCHING_CONTAINER, f"the pattern in {sources} matches none of its containers: {present}"
    )
