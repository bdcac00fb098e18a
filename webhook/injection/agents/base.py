"""What injection needs to know about an agent: what it adds, and how it recognises its own work."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple, Self, TypeVar

from crds.definition import AnyDefinition
from kube.objects import Key, Obj, Reason
from webhook.injection.apply import Injection
from webhook.injection.runtimes.base import Inherited, LanguageRuntime
from webhook.injection.select import Selector, agent_name, subject
from webhook.injection.target import Target

Annotations = Mapping[str, str | None]
"""None removes one."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Additions:
    """What an agent asks for. `plan` checks that it fits a template, and has the runtime write the option."""

    containers: Sequence[str]
    """Shell patterns. Without any, the default container is meant."""
    installer: Obj
    volumes: Sequence[Obj]
    shared_volume: str
    """Which of the volumes those containers mount, at `mount_path`."""
    mount_path: str
    variable: str
    """Empty leaves the choice to the runtime."""
    fallback: bool = True
    """Whether another variable may be used where this one comes by reference."""
    inherited: Inherited = field(default_factory=Inherited)
    flags: str = ""
    option: str = ""
    """The whole option, flags and all, for an agent that writes its own."""
    env: Mapping[str, list[Obj]] = field(default_factory=dict)
    """As in `Injection`."""
    annotations: dict[str, str] = field(default_factory=dict)
    """For the template. A change to one restarts the pods."""
    pull_secrets: Sequence[str] = ()
    evictable: str = ""
    is_stamped: bool = False
    """Both as in `Injection`."""


class SpecFields(NamedTuple):
    """What messages call the settings that cure a problem."""

    containers: str = "the agent"
    resources: str = "the installer's resources"
    shared_volume: str = "the agent's volume"
    mount_path: str = "the agent's mount path"
    variable: str = "the agent"
    safe_variable: str = ""
    """How to get a variable that hides nothing, if leaving `variable` out does not."""
    fallback: str = "the agent's fallback"
    image_value: str = "the agent"
    ignore_env_from: str = "the agent's switch for envFrom"
    pull_secrets: str = "the agent"


@dataclass(frozen=True, kw_only=True)
class Agent(ABC):
    """A custom resource that asks for injection, validated once. A subclass is one kind of them."""

    definition: ClassVar[AnyDefinition]
    cluster_definition: ClassVar[AnyDefinition | None] = None
    """Of the resource that does the same for many namespaces. Kinds may share it."""
    title: ClassVar[str]
    suffix: ClassVar[str]
    """Tells its steps and nudges from those of the other kinds."""
    runtime: ClassVar[LanguageRuntime]
    library: ClassVar[str]
    """The file that the process loads, below the mount path."""
    spec_fields: ClassVar[SpecFields] = SpecFields()
    uses_our_labels: ClassVar[bool] = True
    """Whether the opt-out in `labels` holds for its pods, and whether they get the marker."""
    annotation_keys: ClassVar[tuple[str, ...]] = ()
    """Those that it writes on the object itself, which restart nothing."""
    pull_secrets_annotation: ClassVar[str] = ""
    """Where a template lists the pull secrets that are not the user's."""
    kept_values_annotation: ClassVar[str] = ""
    """Where a template lists, one to a line, the values that were written out so that a new variable hides none."""
    pod_annotation: ClassVar[str] = ""
    """Where a pod that was injected as it was created has its agent's `pod_revision`."""

    key: Key
    is_cluster: bool = False
    created: str
    deleting: bool
    selector: Selector | None
    """None if even that part of the spec is invalid."""
    enabled: bool = True
    priority: int = 0
    revision: str = ""
    """Changes whenever what it would inject, or where, may have."""
    pod_revision: str = ""
    """The same for agents that would inject the same, whatever they select."""
    hold: Reason | None = None
    """Why workloads must keep what they have, even through a deploy."""
    refused: frozenset[str] = frozenset()
    """Workloads and namespaces whose pods are not admitted with this revision, as `subject_of` gives them."""
    held_back: frozenset[str] = frozenset()
    """In the same form, owners whose pods have kept failing with it."""
    blocked: Mapping[str, Reason] = field(default_factory=dict)
    """Namespaces in which its pods could not start."""

    @classmethod
    @abstractmethod
    def of(cls, obj: Obj) -> Self: ...

    @classmethod
    def is_meant_by(cls, cluster_agent: Obj) -> bool:
        """Whether a resource of its `cluster_definition` asks for this kind."""
        return True

    @abstractmethod
    def additions(self, target: Target, in_use: Injection | None) -> Additions:
        """Asked only while there is no `problem`. `in_use` is this agent's injection in the stored version."""

    @classmethod
    @abstractmethod
    def agent_in(cls, target: Target) -> str:
        """The name of the agent of this kind that a target has, or an empty string. It must be quick."""

    @classmethod
    @abstractmethod
    def find(cls, target: Target, previous: Injection | None) -> Injection | None:
        """Whatever an agent of this kind has added to a target. `previous` is what its stored version holds."""

    @property
    def name(self) -> str:
        return agent_name(self.key) if self.is_cluster else self.key.name

    def subject_of(self, target: Target) -> str:
        return subject(target.namespace, target.workload, is_cluster=self.is_cluster)

    @property
    def selects_pods(self) -> bool:
        return self.selector is not None and self.selector.selects_pods

    def matches(self, kind: str, name: str, labels: dict[str, str]) -> bool:
        """Whether its selector does, whatever state the agent is in. An invalid one matches nothing."""
        return self.selector is not None and self.selector.matches(kind, name, labels)

    def matches_pod(self, labels: dict[str, str]) -> bool:
        return self.matches("Pod", "", labels)

    def reaches(self, namespace_labels: dict[str, str]) -> bool:
        """Callers leave out the cluster agents that do not. One whose selectors are invalid keeps what it has."""
        return self.selector is None or self.selector.reaches(namespace_labels)

    @property
    def inherited(self) -> Inherited:
        return Inherited()

    @property
    def problem(self) -> Reason | None:
        """Why it cannot be injected anywhere at present."""
        return None

    @property
    def is_pending(self) -> bool:
        """Whether the controller has yet to say what has changed, and whether that can work."""
        return False

    @property
    def is_unchecked(self) -> bool:
        """Whether the controller has yet to look at what its pods would mount."""
        return False

    def can_take_over(self, running: Injection, planned: Injection) -> bool:
        """Whether an injection that was written for another agent is, but for that name, the planned one."""
        return False

    def can_keep(self, running: Injection) -> bool:
        """Whether pods of this injection work in spite of the `problem`."""
        return True

    def is_spared_by_block(self, running: Injection) -> bool:
        """Whether pods of this injection work in a namespace that is `blocked`, as they read an earlier Secret."""
        return False

    def is_earlier_form(self, running: Injection, planned: Injection, stored: Target) -> bool:
        """Whether an injection that differs from the plan is an earlier release's way of writing the same."""
        return False

    def can_adopt(self, running: Injection, planned: Injection, stored: Target) -> bool:
        """Whether an injection that differs from the plan is another operator's way of writing the same."""
        return False

    def annotations(self, injection: Injection, kept_from: Target | None, *, adopted: bool) -> Annotations:
        """For an object that has this injection. `kept_from` is the stored version, if it comes from there."""
        return {}

    @classmethod
    def recorded_option(cls, target: Target) -> str:
        """The option that `annotations` has noted on an object, if it notes one."""
        return ""

    @classmethod
    def kept_annotations(cls, stored: Target) -> Annotations:
        """For an object that keeps its injection without a plan to compare it with."""
        return {key: value for key, value in stored.annotations.items() if key in cls.annotation_keys}


AgentKind = type[Agent]
K = TypeVar("K", bound=AgentKind)


def kind_meant_by(cluster_agent: Obj, kinds: Sequence[K]) -> K:
    """One that asks for none of the kinds which share its definition is left to the first, as an invalid agent."""
    return next((kind for kind in kinds if kind.is_meant_by(cluster_agent)), kinds[0])
