"""LightrunJavaAgent: every form that upstream has released, and a few fields of our own. Other kinds extend it."""

from collections.abc import Callable
from functools import cache
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from crds.core import DnsLabel, LabelSelector, ObjectName, Resources, SecurityContext
from crds.definition import AGE, MESSAGE, REASON, Column, Definition
from crds.model import Matches, Model, Rule, Timestamp, given
from crds.outcome import Outcome, Ready, Waiting
from crds.rollout import RolloutSpec, RolloutStatus
from crds.status import Condition, ReadyStatus, StatusPart
from kube.resources import Resource

WorkloadKind = Literal["Deployment", "StatefulSet", "DaemonSet", "CronJob"]
CredentialsMode = Literal["Files", "Environment"]

# A ConfigMap holds 1 MiB. The rest is for the display name and the punctuation.
MAX_SETTINGS_BYTES = 1_040_000
# Every pod carries a copy of settings that come without a ConfigMap, out of the 256 KiB that it has for annotations.
MAX_INLINE_BYTES = 32 * 1024
PLACEHOLDER = r"\{(name|namespace|kind|labels\.[-./\w]+)\}"


_LEGACY = given("deploymentName")
_NAMED = f"({given('workloadName')} && has(self.workloadType))"


class WorkloadSelection(Model):
    """The part of the spec that says which workloads or pods are meant."""

    workload_name: str = Field("", max_length=253, description="The workload to inject. Needs workloadType.")
    workload_type: WorkloadKind | None = Field(
        None, description="The kind of workloadName. Beside workloadSelector, the only kind to select."
    )
    deployment_name: str = Field(
        "", max_length=253, description="The older way to name a Deployment. Prefer workloadName."
    )
    workload_selector: LabelSelector | None = Field(
        None,
        description="Injects every workload of this namespace whose own labels match; {} matches them all. "
        "An agent that names a workload comes before one that selects it.",
    )
    pod_selector: LabelSelector | None = Field(
        None,
        description="Injects every pod whose labels match as it is created, whoever owns it; {} matches them all. "
        "No owner is changed, and running pods stay as they are unless rollout.restartPods is set.",
    )

    rules: ClassVar[tuple[Rule, ...]] = (
        Rule(
            "workloadName",
            "set workloadName and workloadType, or deploymentName, or workloadSelector, or podSelector",
            f"{_NAMED} || {_LEGACY} || has(self.workloadSelector) || has(self.podSelector)",
            lambda self: self.named or self.workload_selector or self.pod_selector,
        ),
        Rule(
            "podSelector",
            "cannot be combined with workloadName, workloadType, deploymentName or workloadSelector; remove one",
            f"!has(self.podSelector) || !({given('workloadName')} || {_LEGACY}"
            " || has(self.workloadType) || has(self.workloadSelector))",
            lambda self: (
                not self.pod_selector
                or not (self.workload_name or self.deployment_name or self.workload_type or self.workload_selector)
            ),
        ),
        Rule(
            "workloadSelector",
            "cannot be combined with workloadName or deploymentName; remove one",
            f"!has(self.workloadSelector) || !({given('workloadName')} || {_LEGACY})",
            lambda self: not self.workload_selector or not (self.workload_name or self.deployment_name),
        ),
        Rule(
            "deploymentName",
            "names another workload than workloadName and workloadType do; remove it",
            f"!{_LEGACY} || !{_NAMED}"
            " || (self.workloadType == 'Deployment' && self.workloadName == self.deploymentName)",
            lambda self: not self.deployment_name or self.named == ("Deployment", self.deployment_name),
        ),
    )

    @property
    def named(self) -> tuple[str, str] | None:
        """The kind and name of the one workload meant, in whichever form it was given."""
        if self.workload_name and self.workload_type:
            return self.workload_type, self.workload_name
        return ("Deployment", self.deployment_name) if self.deployment_name else None


class PullSecret(Model):
    name: ObjectName = Field(description="A Secret of the pod's namespace.")


class InitContainer(Model):
    image: Annotated[str, Field(max_length=1024), Matches(r"\S+", "must be an image reference, without spaces")] = (
        Field(description="The image that holds the agent. It must suit the application's libc and processor.")
    )
    image_pull_policy: Literal["", "Always", "IfNotPresent", "Never"] = Field(
        "", description="When the image is pulled. Left out, Kubernetes decides from the tag."
    )
    image_pull_secrets: list[PullSecret] = Field(
        [],
        max_length=16,
        description="Added to the pod's own, and removed again with the agent. In a template that has none they "
        "hide those of its ServiceAccount, so list these too.",
    )
    shared_volume_name: DnsLabel = Field(
        "lightrun-agent",
        description="A name for the emptyDir that carries the agent. The pod must not use it already. "
        "Default: lightrun-agent for Java, lightrun-agent-node for Node.js and lightrun-agent-python for Python.",
    )
    shared_volume_mount_path: Annotated[
        str,
        Field(max_length=1024),
        Matches(
            r"""[^\s=\x22\x27]*[^\s=\x22\x27/]/*""",
            "must be a folder such as /lightrun, without spaces, quotes or '='",
        ),
    ] = Field(
        "/lightrun",
        description="Where the selected containers see that volume. "
        "Default: /lightrun for Java, /lightrun-node for Node.js and /lightrun-python for Python.",
    )
    resources: Resources | None = Field(
        None,
        description="Left out, the installer asks for the same as the first selected container.",
    )
    security_context: SecurityContext | None = Field(
        None,
        description="Set field by field over the installer's default, which meets Pod Security 'restricted'.",
    )

    rules = (
        Rule(
            "sharedVolumeName",
            "lightrunagent-config and lightrun-secret are the installer's other volumes; choose another name",
            "!has(self.sharedVolumeName) || !(self.sharedVolumeName in ['lightrunagent-config', 'lightrun-secret'])",
            lambda self: self.shared_volume_name not in ("lightrunagent-config", "lightrun-secret"),
        ),
    )


# A YAML block scalar ends in a newline, which does no harm in the agent's file.
ConfigValue = Annotated[
    str,
    Field(max_length=16384),
    Matches(r"[^\r\n]*[\r\n]*", "must be one line; a line break would start a new setting"),
]


Template = Annotated[
    str,
    Field(max_length=256),
    Matches(
        rf"([^{{}}]|{PLACEHOLDER})*",
        "may have braces only around name, namespace, kind or labels.KEY, as in team-{labels.team}",
    ),
]


def settings_fit(
    limit: int, message: str, unless_cel: str = "false", unless: Callable[[Any], object] = lambda _: False
) -> Rule:
    def holds(spec: "AgentSpec") -> object:
        texts = *spec.agent_config, *spec.agent_config.values(), *spec.agent_tags
        return unless(spec) or len("".join(texts).encode()) <= limit

    of_config = "self.agentConfig.map(key, size(bytes(key)) + size(bytes(self.agentConfig[key])))"
    of_tags = "(has(self.agentTags) ? self.agentTags.map(tag, size(bytes(tag))) : [])"
    # Kubernetes 1.29 takes the result of map() to be endless, and refuses a CRD that sums it directly.
    return Rule(
        "agentConfig",
        f"must be at most {limit} bytes together with agentTags, {message}; shorten it",
        f"{unless_cel} || !has(self.agentConfig) || [{of_config} + {of_tags}].all(sizes, sizes.sum() <= {limit})",
        holds,
    )


class AgentSpec(WorkloadSelection):
    """Which workloads get the agent, and how it is set up."""

    container_selector: list[Annotated[str, Field(max_length=253)]] = Field(
        [],
        min_length=1,
        max_length=256,
        description="Names of the containers to inject, or shell patterns such as *-service. One match is enough. "
        "Left out, the pod's default container, as kubectl picks it.",
    )
    priority: int = Field(
        0, ge=-1_000_000, le=1_000_000, description="Of rivals for a workload, the highest gets it. Default: 0."
    )
    init_container: InitContainer = Field(description="The installer, which copies the agent into each pod.")
    secret_name: ObjectName = Field(
        description="A Secret of this namespace with the keys lightrun_key and pinned_cert_hash. "
        "Changing their values rolls the pods."
    )
    server_hostname: Annotated[
        str,
        Field(max_length=1024),
        Matches(
            r"[^\s&|\\/]+(/[^\s&|\\/]+)*/?",
            "must be a host and optional port, such as app.lightrun.com: no scheme, spaces, '&', '|' or backslash",
        ),
    ] = Field(description="The Lightrun server's host, with a port if needed, and without https://.")
    agent_env_var_name: Annotated[
        str,
        Field(max_length=253),
        Matches(r"[-_A-Za-z][-._A-Za-z0-9]*", "must be a variable's name, such as JAVA_TOOL_OPTIONS"),
    ] = Field(
        "",
        description="The variable that loads the agent. A literal value is kept. For Java the default is "
        "_JAVA_OPTIONS, which does not hide the JAVA_TOOL_OPTIONS that an image sets. Node.js has only NODE_OPTIONS, "
        "and Python only PYTHONPATH.",
    )
    agent_env_var_fallback: bool = Field(
        True,
        description="Where that variable comes through valueFrom, or may come through envFrom, Java's argument goes "
        "into _JAVA_OPTIONS or JDK_JAVA_OPTIONS. PYTHONPATH refers to the value from envFrom. "
        "Set false to leave such workloads uninjected. Default: true.",
    )
    agent_tags: list[Annotated[str, Field(max_length=1024)]] = Field(
        [], max_length=256, description="Tags under which the agent registers."
    )
    agent_tag_templates: list[Template] = Field(
        [],
        max_length=16,
        description="More tags, in which {name}, {namespace}, {kind} and {labels.KEY} stand for each workload's. "
        "A tag whose label a workload lacks is left out.",
    )
    agent_name: str = Field("", max_length=1024, description="The name Lightrun shows. Left out, the pod's name.")
    agent_name_template: Template = Field(
        "", description="The name Lightrun shows, with the same placeholders. Where a label is lacking, agentName is."
    )
    agent_config: dict[str, ConfigValue] = Field(
        {}, max_length=200, description="The agent's own settings, which override its defaults."
    )
    agent_cli_flags: Annotated[
        str,
        Field(max_length=1024),
        Matches(
            r"([^\s\x22\x27]|\x22[^\s\x22]*\x22|\x27[^\s\x27]*\x27)*",
            "must hold no spaces or unpaired quotes, which would split the JVM argument; separate flags with commas",
        ),
    ] = Field("", description="Options for the Java agent, placed after '=' in the -agentpath argument.")
    use_secrets_as_mounted_files: bool | None = Field(
        None,
        description="True hands the installer the credentials as files, false as variables, which images built "
        "before July 2025 need. Left out, the mode in use is kept; a new agent starts with files, or with "
        "variables if it uses deploymentName.",
    )
    enabled: bool = Field(True, description="Set false to remove the agent from its workloads. Default: true.")
    rollout: RolloutSpec = Field(
        default_factory=cache(RolloutSpec), description="How a change reaches running workloads."
    )

    rules = (
        *WorkloadSelection.rules,
        Rule(
            "agentConfig",
            "a key must be one line; a line break would start a new setting",
            r"!has(self.agentConfig) || self.agentConfig.all(key, !key.contains('\n') && !key.contains('\r'))",
            lambda self: not any("\n" in key or "\r" in key for key in self.agent_config),
        ),
        settings_fit(MAX_SETTINGS_BYTES, "to fit a ConfigMap"),
        settings_fit(
            MAX_INLINE_BYTES,
            "since with podSelector or a template every pod carries it",
            f"!(has(self.podSelector) || {given('agentTagTemplates')} || {given('agentNameTemplate')})",
            lambda self: not (self.pod_selector or self.has_templates),
        ),
    )

    @property
    def has_templates(self) -> bool:
        return bool(self.agent_tag_templates or self.agent_name_template)

    @property
    def may_use_config_map(self) -> bool:
        """Whether settings that are too large for a pod's annotations can come from the agent's ConfigMap."""
        return not (self.pod_selector or self.has_templates)


class Credentials(StatusPart):
    """What the controller found in the Secret. The webhook, which reads no Secrets, goes by this."""

    secret_name: str = Field(default="", description="The Secret that was checked.")
    state: Literal["Valid", "Missing", "Incomplete", "Invalid"] | None = Field(
        default=None, description="What was found."
    )
    last_valid_secret_name: str = Field(default="", description="The Secret that most recently had both keys.")
    fingerprint: str = Field(default="", description="A salted, shortened digest of its values.")
    rotation: str = Field(
        default="", description="Changes whenever the values do, and is then stamped on pod templates."
    )
    mode: CredentialsMode | None = Field(default=None, description="How the installer gets the values.")
    latest: str = Field(default="", description="The digest of newer values that are not being rolled out yet.")
    changed_at: Timestamp | None = Field(default=None, description="When the values last changed.")
    recent_rotations: int = Field(default=0, description="Rotations in a row. Each makes the next wait longer.")


class AdoptedHash(StatusPart):
    """A configuration hash that an earlier operator left on a template, and the one it stands for."""

    found: str = Field(description="The number on the template.")
    equals: str = Field(description="Our number for the same configuration.")


class WorkloadReport(StatusPart):
    namespace: str = Field(default="", description="The workload's namespace, for a cluster agent.")
    kind: str = Field(description="The workload's kind. Under podSelector, the workloads are the pods' owners.")
    name: str = Field(description="The workload's name.")
    injected: bool = Field(description="Whether its template, or under podSelector a pod, carries this agent.")
    reason: str = Field(description="A stable code for what is to be said.")
    message: str = Field(description="The cause and its cure, for people.")


class AgentStatus(ReadyStatus):
    """What the controller last observed."""

    conditions: list[Condition] = Field(
        default=[], description="Ready, RolledOut, ReconcileFailed and ReconcileProgressing."
    )
    matched: int | None = Field(default=None, description="How many workloads the agent names or selects.")
    injected: int | None = Field(default=None, description="How many of them carry it, in any revision.")
    updated: int | None = Field(default=None, description="How many have the current revision in their template.")
    waiting: int | None = Field(default=None, description="How many have yet to get a change, or to lose the agent.")
    withdrawn: int | None = Field(default=None, description="How many had it taken back, because their pods failed.")
    unreachable: int | None = Field(
        default=None, description="How many owners have matching pods, but no template that kubegraft can inject."
    )
    rollout: RolloutStatus = Field(
        default_factory=RolloutStatus, description="Failures and refusals of the current revision."
    )
    workloads: list[WorkloadReport] = Field(
        default=[], description="Workloads that were skipped or need a remark, the skipped first. At most 50."
    )
    credentials: Credentials | None = None
    config_hash: str = Field(
        default="", description="The hash of what the ConfigMap holds, which templates are stamped with."
    )
    config_map_problem: str = Field(
        default="", description="Why the ConfigMap that pods would mount cannot be provided."
    )
    adopted_config_hash: AdoptedHash | None = None
    workload_status: str = Field(default="", description="The type of the condition that is True.")
    deployment_status: str = Field(default="", description="The same, under its older name.")
    last_schedule_time: Timestamp | None = Field(default=None, description="Accepted for compatibility; never written.")

    def report(self, outcome: Outcome, generation: int, *, deleting: bool) -> None:
        """Upstream's other two conditions and its summary fields follow from the outcome too."""
        super().report(outcome, generation, deleting=deleting)
        waiting = isinstance(outcome, Waiting)
        failed = not waiting and not isinstance(outcome, Ready)
        for kind, holds in (("ReconcileFailed", failed), ("ReconcileProgressing", waiting or deleting)):
            self.set_condition(kind, str(holds), outcome.code, outcome.message if holds else "", generation)
        summary = "ReconcileFailed" if failed else "ReconcileProgressing" if waiting else "Ready"
        self.workload_status = self.deployment_status = summary


PROGRESS_COLUMNS = (
    Column("Status", ".status.workloadStatus"),
    Column("Matched", ".status.matched", "integer"),
    Column("Injected", ".status.injected", "integer"),
    REASON,
    AGE,
    Column.of_condition("Rolled out", "RolledOut", "status", priority=1),
)

GROUP, VERSION = "agents.lightrun.com", "v1beta"

AGENT = Definition(
    resource=Resource(GROUP, VERSION, "LightrunJavaAgent", "lightrunjavaagents"),
    description="Adds the Lightrun Java agent to workloads of its namespace as they are admitted. "
    "The namespace needs the label lightrun.com/injection=enabled.",
    spec=AgentSpec,
    status=AgentStatus,
    short_names=("lrja",),
    columns=(
        Column("Workload", ".spec.workloadName"),
        Column("Type", ".spec.workloadType"),
        *PROGRESS_COLUMNS,
        Column("Deployment", ".spec.deploymentName", priority=1),
        MESSAGE,
    ),
    max_name_length=253 - len("lightrunagent-cm-"),
)
