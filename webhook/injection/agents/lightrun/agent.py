"""What every kind of Lightrun agent does. A kind adds its definition, its runtime and its names."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import ClassVar, Self

import orjson
from pydantic import ValidationError

from crds.cluster_agent import CLUSTER_AGENT, COPY_PREFIX, ClusterAgentSpec, ClusterAgentStatus
from crds.core import LabelSelector
from crds.lightrun import MAX_INLINE_BYTES, AgentSpec, AgentStatus, Credentials, CredentialsMode, WorkloadSelection
from crds.model import describe
from crds.rollout import Failure, RolloutSpec, RolloutStatus
from kube.objects import Key, Obj, Reason, dig, digest, is_deleting
from webhook.injection.agents.base import Additions, Agent, Annotations, SpecFields
from webhook.injection.agents.lightrun import find
from webhook.injection.agents.lightrun.config import config_data, config_hash, hash_of
from webhook.injection.agents.lightrun.installer import (
    annotation_volume,
    config_map_volume,
    credentials_mode,
    installer_for,
    mode_of,
    mounted_secret,
    relevant_part,
    secret_of,
    volumes_for,
)
from webhook.injection.agents.lightrun.names import SECRET_KEYS, Names
from webhook.injection.agents.lightrun.registration import Registration
from webhook.injection.apply import Injection
from webhook.injection.compare import is_current, stamp
from webhook.injection.reasons import Code
from webhook.injection.select import Selector, agent_name
from webhook.injection.size import annotation_bytes
from webhook.injection.target import WORKLOADS, Target


@dataclass(frozen=True, kw_only=True)
class LightrunAgent(Agent):
    names: ClassVar[Names]
    runtime_name: ClassVar[str]
    """As a cluster agent's `spec.runtime` has it."""
    cluster_definition = CLUSTER_AGENT
    spec_fields = SpecFields(
        containers="spec.containerSelector",
        resources="spec.initContainer.resources",
        shared_volume="spec.initContainer.sharedVolumeName",
        mount_path="spec.initContainer.sharedVolumeMountPath",
        variable="spec.agentEnvVarName",
        fallback="spec.agentEnvVarFallback",
        image_value="spec.imageEnvVarValue",
        ignore_env_from="spec.ignoreEnvFrom",
        pull_secrets="spec.initContainer.imagePullSecrets",
    )

    spec: AgentSpec | None
    """None for one that was stored under a looser CRD and breaks our rules; `spec_problem` says how."""
    spec_problem: str
    spec_hash: str
    """Of the configuration that the spec asks for."""
    status: AgentStatus
    """Only the fields that injection goes by."""

    def __init_subclass__(cls) -> None:
        if hasattr(cls, "names"):
            cls.pull_secrets_annotation = cls.names.pull_secrets_annotation
            cls.kept_values_annotation = cls.names.kept_values_annotation
            cls.pod_annotation = cls.names.pod_annotation
            cls.annotation_keys = cls.annotation_keys or cls.names.workload_annotations

    def __hash__(self) -> int:
        return hash(self.key)

    @classmethod
    def is_meant_by(cls, cluster_agent: Obj) -> bool:
        spec = cluster_agent.get("spec")
        return isinstance(spec, dict) and ClusterAgentSpec.runtime_of(spec) == cls.runtime_name

    @classmethod
    def of(cls, obj: Obj) -> Self:
        """From a resource of either definition."""
        is_cluster = obj.get("kind") == CLUSTER_AGENT.resource.kind
        definition = CLUSTER_AGENT if is_cluster else cls.definition
        key = Key("", Key.of(obj).name) if is_cluster else Key.of(obj)
        try:
            spec, problem = definition.parse(obj), ""
        except ValidationError as error:
            spec, problem = None, describe(error, "spec")
        status = definition.status.read(obj.get("status"), only=_STATUS_FIELDS)
        revision = _revision(spec, status.credentials) if spec else ""
        rollout = status.rollout if status.rollout.revision == revision else RolloutStatus()
        return cls(
            key=key,
            is_cluster=is_cluster,
            created=obj["metadata"].get("creationTimestamp") or "",
            deleting=is_deleting(obj),
            selector=_selector(spec or WorkloadSelection.if_valid(obj.get("spec")), obj, is_cluster=is_cluster),
            enabled=dig(obj, "spec", "enabled") is not False,
            priority=spec.priority if spec else 0,
            revision=revision,
            pod_revision=_revision(spec, status.credentials, _TARGETING) if spec and spec.pod_selector else "",
            hold=_halt(rollout.failures[0], cls.retry_command(key, is_cluster=is_cluster))
            if rollout.failures
            else None,
            refused=frozenset(rollout.refused),
            held_back=frozenset(each.workload for each in rollout.held_back),
            blocked=_blocked(status),
            spec=spec,
            spec_problem=problem,
            spec_hash=config_hash(spec) if spec else "",
            status=status,
        )

    @classmethod
    def retry_command(cls, agent: Key, *, is_cluster: bool) -> str:
        """A name without a kind is a Java agent's."""
        kind = f"{cls.definition.short_names[0]}/" if cls.suffix else ""
        subject = agent_name(agent) if is_cluster else f"{kind}{agent.name} -n {agent.namespace}"
        return f"kubegraft rollout retry {subject}"

    @classmethod
    def config_map_key(cls, agent: Key) -> Key:
        return Key(agent.namespace, cls.names.config_map_prefix + agent.name)

    @property
    def credentials(self) -> Credentials | None:
        """What the controller found in the Secret that the spec names, once it has looked at that one."""
        found = self.status.credentials
        return found if found and self.spec and found.secret_name == self.spec.secret_name else None

    @property
    def image(self) -> str:
        return self.spec.init_container.image if self.spec else ""

    @property
    def rollout_spec(self) -> RolloutSpec:
        return self.spec.rollout if self.spec else RolloutSpec()

    @cached_property
    def inline_settings(self) -> dict[str, str]:
        """The annotations that carry the settings files. Empty if those are too large, and come from the ConfigMap."""
        annotations = self._as_annotations(config_data(self.valid_spec))
        is_too_large = self.valid_spec.may_use_config_map and annotation_bytes(annotations) > MAX_INLINE_BYTES
        return {} if is_too_large else annotations

    def _as_annotations(self, data: dict[str, str]) -> dict[str, str]:
        return {self.names.config_annotation: data["config"], self.names.metadata_annotation: data["metadata"]}

    @property
    def published_hash(self) -> str:
        """Of the settings that are in the ConfigMap, which may trail the spec."""
        return self.status.config_hash or self.spec_hash

    @property
    def has_published_settings(self) -> bool:
        return self.published_hash == self.spec_hash

    @property
    def is_unchecked(self) -> bool:
        if self.spec is None:
            return False
        return self.credentials is None or not (self.inline_settings or self.has_published_settings)

    @property
    def is_pending(self) -> bool:
        return self.is_unchecked and not self.status.config_map_problem

    @property
    def problem(self) -> Reason | None:
        if self.spec is None:
            return Code.INVALID_SPEC.because(self.spec_problem)
        if self.status.config_map_problem:
            return Code.CONFIG_MAP_UNAVAILABLE.because(self.status.config_map_problem)
        return self.secret_problem

    @property
    def secret_problem(self) -> Reason | None:
        if self.credentials is None or self.credentials.state == "Valid":
            return None
        name, keys = self.credentials.secret_name, " and ".join(SECRET_KEYS)
        if self.credentials.state == "Missing":
            place = " in kubegraft's own namespace" if self.is_cluster else ""
            return Code.SECRET_MISSING.because(f"Secret {name} does not exist{place}; create it with {keys}")
        if self.credentials.state == "Invalid":
            message = (
                f"a value in Secret {name} has a line break, '&', '|' or a backslash, which the installer cannot take"
            )
            return Code.SECRET_INVALID.because(f"{message}; correct it")
        return Code.SECRET_INCOMPLETE.because(f"Secret {name} needs non-empty values for both {keys}")

    @property
    def lost_secret(self) -> Reason | None:
        """The problem with the Secret, if that is the one that injected pods read. A cluster agent's read copies."""
        found = None if self.is_cluster else self.credentials
        return self.secret_problem if found and found.last_valid_secret_name == found.secret_name else None

    def can_keep(self, running: Injection) -> bool:
        """Only pods that once had their ConfigMap and their Secret can be running."""
        if self.spec is None:
            return True
        if (checked := self.status.credentials) is None:  # the Secret is checked once the ConfigMap is in place
            return False
        last_valid = (COPY_PREFIX if self.is_cluster else "") + checked.last_valid_secret_name
        return bool(self.status.config_map_problem) or secret_of(self.names, running) == last_valid

    def is_spared_by_block(self, running: Injection) -> bool:
        return secret_of(self.names, running) != mounted_secret(self.valid_spec) if self.spec else False

    def can_take_over(self, running: Injection, planned: Injection) -> bool:
        named = {self.names.agent_annotation: running.author or running.agent}
        return bool(running.agent) and is_current(running, replace(planned, annotations=planned.annotations | named))

    def additions(self, target: Target, in_use: Injection | None) -> Additions:
        spec, checked = self.valid_spec, self.status.credentials
        mode = credentials_mode(spec, mode_of(self.names, in_use) or (checked.mode if checked else None))
        additions = _recent_additions(self, mode, orjson.dumps(relevant_part(spec, target), default=str))
        if not spec.has_templates:
            return additions
        data = config_data(spec, Registration.of(spec, target))
        own = {self.names.hash_annotation: hash_of(data), **self._as_annotations(data)}
        return replace(additions, annotations=additions.annotations | own)

    def installer(self, mode: CredentialsMode, pod: Obj) -> Obj:
        return installer_for(self.names, self.valid_spec, mode, pod)

    def additions_for(self, mode: CredentialsMode, pod: Obj) -> Additions:
        spec, names, checked = self.valid_spec, self.names, self.status.credentials
        settings = annotation_volume(names) if self.inline_settings else config_map_volume(names, self.name)
        installer = self.installer(mode, pod)
        volumes = volumes_for(names, spec, mode, settings)
        annotations = {
            names.agent_annotation: self.name,
            names.hash_annotation: self.spec_hash if self.inline_settings else self.published_hash,
            names.stamp_annotation: stamp(installer, volumes),
            **self.inline_settings,
        }
        if checked and checked.rotation:
            annotations[names.rotation_annotation] = checked.rotation
        return Additions(
            containers=spec.container_selector,
            installer=installer,
            volumes=volumes,
            shared_volume=spec.init_container.shared_volume_name,
            mount_path=spec.init_container.shared_volume_mount_path,
            variable=spec.agent_env_var_name,
            fallback=spec.agent_env_var_fallback,
            inherited=self.inherited,
            flags=spec.agent_cli_flags,
            annotations=annotations,
            pull_secrets=[each.name for each in spec.init_container.image_pull_secrets],
            evictable=names.evictable(spec.init_container.shared_volume_name),
            is_stamped=True,
        )

    def annotations(self, injection: Injection, kept_from: Target | None, *, adopted: bool) -> Annotations:
        spec = self.valid_spec
        used = {option.variable for options in injection.options.values() for option in options}
        file = spec.init_container.shared_volume_mount_path + self.library
        author = injection.author or injection.agent
        return {
            self.names.agent_annotation: self.name,
            self.names.handover_annotation: None if author == self.name else author,
            self.names.variable_annotation: spec.agent_env_var_name if spec.agent_env_var_name in used else max(used),
            self.names.option_annotation: self.runtime.option(file, spec.agent_cli_flags),
        }

    @classmethod
    def recorded_option(cls, target: Target) -> str:
        return target.annotations.get(cls.names.option_annotation, "")

    @classmethod
    def agent_in(cls, target: Target) -> str:
        return find.agent_in(cls.names, target)

    @classmethod
    def find(cls, target: Target, previous: Injection | None) -> Injection | None:
        return find.find(cls.names, cls.runtime, cls.library, target, previous)

    @property
    def valid_spec(self) -> AgentSpec:
        assert self.spec, "an invalid spec is a problem, so nothing is planned from it"
        return self.spec


_STATUS_FIELDS = ("credentials", "configHash", "configMapProblem", "adoptedConfigHash", "rollout", "blockedNamespaces")
_UNEXPLAINED = "its Secret cannot be copied to this namespace, nor to many others; the agent's status says why"
_TARGETING = frozenset({*WorkloadSelection.model_fields, "namespace_selector"})


@lru_cache(maxsize=32)
def _recent_additions(agent: LightrunAgent, mode: CredentialsMode, pod_json: bytes) -> Additions:
    """An agent's workloads tend to be alike in what the installer goes by, and one write may be reviewed twice."""
    return agent.additions_for(mode, orjson.loads(pod_json))


def _revision(spec: AgentSpec, credentials: Credentials | None, without: frozenset[str] = frozenset()) -> str:
    """Defaults are left out, so that a field which a later release adds changes no revision."""
    fields = spec.model_dump(mode="json", exclude_defaults=True, exclude={"enabled", "rollout", "priority", *without})
    # These were once required, and are in revisions that have been stored.
    fields["agent_tags"] = spec.agent_tags
    fields["init_container"] |= spec.init_container.model_dump(
        include={"shared_volume_name", "shared_volume_mount_path"}
    )
    fields["secret_name"] = mounted_secret(spec)
    return digest([fields, credentials.rotation if credentials else ""])


def _halt(failure: Failure, retry_command: str) -> Reason:
    return Code.HALTED.because(
        f"this revision has failed ({failure.reason}); correct the spec, or run: {retry_command}"
    )


def _blocked(status: AgentStatus) -> dict[str, Reason]:
    blocked = status.blocked_namespaces if isinstance(status, ClusterAgentStatus) else ()
    return {each.name: Code.SECRET_NOT_COPIED.because(each.message or _UNEXPLAINED) for each in blocked}


def _selector(selection: WorkloadSelection | None, obj: Obj, *, is_cluster: bool) -> Selector | None:
    chosen = LabelSelector.if_valid(dig(obj, "spec", "namespaceSelector")) if is_cluster else None
    if selection is None or (is_cluster and chosen is None):
        return None
    namespaces = chosen.as_given() if chosen else None
    if selection.pod_selector:
        return Selector(("Pod",), labels=selection.pod_selector.as_given(), namespaces=namespaces)
    if selection.workload_selector:
        kinds = (selection.workload_type,) if selection.workload_type else tuple(WORKLOADS)
        return Selector(kinds, labels=selection.workload_selector.as_given(), namespaces=namespaces)
    assert selection.named
    kind, name = selection.named
    return Selector((kind,), name, namespaces=namespaces)
