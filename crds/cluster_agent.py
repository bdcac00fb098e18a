"""ClusterLightrunAgent: one agent for many namespaces."""

from typing import Annotated, Any, Literal

from pydantic import Field
from pydantic.alias_generators import to_snake

from crds.core import DNS_SUBDOMAIN, LabelSelector
from crds.definition import MESSAGE, Column, Definition
from crds.lightrun import (
    AGENT,
    GROUP,
    MAX_INLINE_BYTES,
    PROGRESS_COLUMNS,
    VERSION,
    AgentSpec,
    AgentStatus,
    settings_fit,
)
from crds.loader_agents import NODE_AGENT, PYTHON_AGENT, VARIABLES, LoaderSpec, loader_rules
from crds.model import Matches, Rule, given
from crds.status import StatusPart
from kube.objects import Obj
from kube.resources import Resource

# Before the name of the Secret, in the name of each copy. Templates refer to those, so it is a stored format.
COPY_PREFIX = "lightrun-cluster-"


_DEFAULT_RUNTIME = "Java"
_RUNTIME = f"(has(self.runtime) ? self.runtime : '{_DEFAULT_RUNTIME}')"


def _only_with(runtime: str, rule: Rule) -> Rule:
    cel = f"{_RUNTIME} != '{runtime}' || ({rule.cel})"
    return Rule(rule.field, rule.message, cel, lambda self: self.runtime != runtime or rule.holds(self))


def _not_for_java(field: str, is_set: str) -> Rule:
    message = "is for Node.js and Python; set runtime, or leave it out"
    return _only_with("Java", Rule(field, message, f"!{is_set}", lambda self: not getattr(self, to_snake(field))))


class ClusterAgentSpec(LoaderSpec):
    """Which namespaces and workloads get the agent, and how it is set up."""

    runtime: Literal["Java", "Node", "Python"] = Field(
        "Java", description="What the selected containers run. It cannot be changed. Default: Java."
    )
    namespace_selector: LabelSelector = Field(
        description="The namespaces to work in, by their labels; {} matches them all. Each must also have opted in. "
        "Whoever can create a pod in one of them can read the key."
    )
    secret_name: Annotated[
        str,
        Field(max_length=253 - len(COPY_PREFIX)),
        Matches(DNS_SUBDOMAIN, "must be an object's name: lower-case letters, digits, '-' and '.'"),
    ] = Field(
        description="A Secret of kubegraft's own namespace with the keys lightrun_key and pinned_cert_hash. They are "
        f"copied to each namespace, into a Secret whose name has {COPY_PREFIX} before it."
    )

    rules = (
        *AgentSpec.rules,
        settings_fit(MAX_INLINE_BYTES, "since every pod carries it"),
        Rule(
            "runtime",
            "cannot be changed; create another agent, and delete this one",
            f"{_RUNTIME} == {_RUNTIME.replace('self', 'oldSelf')}",
            lambda _: True,
        ),
        *(_only_with(runtime, rule) for runtime in VARIABLES for rule in loader_rules(runtime)),
        *(_not_for_java(field, given(field)) for field in ("imageEnvVarValue", "caCertificates", "proxyUrl")),
        _not_for_java("ignoreEnvFrom", "(has(self.ignoreEnvFrom) && self.ignoreEnvFrom)"),
    )

    @classmethod
    def runtime_of(cls, data: dict[str, Any]) -> object:
        return data.get("runtime") or _DEFAULT_RUNTIME

    @property
    def may_use_config_map(self) -> bool:
        return False


class BlockedNamespace(StatusPart):
    name: str = Field(description="The namespace.")
    message: str = Field(default="", description="Why the Secret cannot be copied there. Only the first 50 say.")


class ClusterAgentStatus(AgentStatus):
    """What the controller last observed."""

    namespaces: int | None = Field(default=None, description="How many selected namespaces have opted in.")
    blocked_namespaces: list[BlockedNamespace] = Field(
        default=[], description="Those that the Secret cannot be copied to. Nothing is injected there."
    )


CLUSTER_AGENT = Definition(
    resource=Resource(GROUP, VERSION, "ClusterLightrunAgent", "clusterlightrunagents", namespaced=False),
    description="Adds a Lightrun agent to workloads or pods of many namespaces, from one Secret. "
    "Each namespace needs the label lightrun.com/injection=enabled, and its own agents come first.",
    spec=ClusterAgentSpec,
    status=ClusterAgentStatus,
    short_names=("clra",),
    columns=(
        Column("Namespaces", ".status.namespaces", "integer"),
        *PROGRESS_COLUMNS,
        MESSAGE,
        Column("Runtime", ".spec.runtime", priority=1),
    ),
)


AGENT_DEFINITIONS = (AGENT, NODE_AGENT, PYTHON_AGENT, CLUSTER_AGENT)


def definition_for(agent: Obj) -> Definition[AgentSpec, AgentStatus] | Definition[ClusterAgentSpec, ClusterAgentStatus]:
    return next(each for each in AGENT_DEFINITIONS if each.resource.kind == agent["kind"])
