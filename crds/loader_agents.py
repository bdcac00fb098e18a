"""LightrunNodeAgent and LightrunPythonAgent, whose agents are started by a loader of ours."""

import re
from abc import abstractmethod
from dataclasses import replace
from typing import Annotated, Any, ClassVar

from pydantic import Field, model_validator

from crds.definition import Definition
from crds.lightrun import AGENT, GROUP, VERSION, AgentSpec, AgentStatus
from crds.model import Matches, Rule, given
from kube.resources import Resource

VARIABLES = {"Node": "NODE_OPTIONS", "Python": "PYTHONPATH"}
"""The one that each runtime reads, by the name that `spec.runtime` has for it."""

# Neither variable has a way to quote a path, and a relative one would depend on the working directory.
_PLAIN_PATH = "/[-._/A-Za-z0-9]+"
# Certificates only, so that no private key ends up in a pod template.
_CERTIFICATES = r"\s*(-----BEGIN CERTIFICATE-----[\sA-Za-z0-9+/=]+-----END CERTIFICATE-----\s*)*"


def loader_rules(runtime: str) -> tuple[Rule, ...]:
    variable, mount_path = VARIABLES[runtime], "self.initContainer.sharedVolumeMountPath"
    return (
        Rule(
            "agentEnvVarName",
            f"must be {variable} for {runtime}; leave it out",
            f"!{given('agentEnvVarName')} || self.agentEnvVarName == '{variable}'",
            lambda self: self.agent_env_var_name in ("", variable),
        ),
        Rule(
            "agentCliFlags",
            f"has no effect on the {runtime} agent; put its settings in agentConfig",
            f"!{given('agentCliFlags')}",
            lambda self: not self.agent_cli_flags,
        ),
        Rule(
            "initContainer",
            f"sharedVolumeMountPath goes into {variable}, so it must start with '/' and hold only letters, digits, "
            "'-', '.', '_' and '/'",
            f"!has({mount_path}) || {mount_path}.matches('^{_PLAIN_PATH}$')",
            lambda self: re.fullmatch(_PLAIN_PATH, self.init_container.shared_volume_mount_path),
        ),
    )


class LoaderSpec(AgentSpec):
    """Java's fields, and those that only the loaders have a use for."""

    image_env_var_value: Annotated[str, Field(max_length=4096), Matches(r"[^\r\n]*", "must be one line")] | None = (
        Field(
            None,
            description="The NODE_OPTIONS or PYTHONPATH that the containers' image sets, or an empty string if it sets "
            "none. It is kept in each container that does not declare that variable. Not for Java.",
        )
    )
    ignore_env_from: bool = Field(
        False,
        description="Set true if no envFrom source of the selected containers sets that variable. Without it, a "
        "Node.js container that has envFrom and does not declare NODE_OPTIONS is skipped. Not for Java.",
    )
    ca_certificates: Annotated[
        str,
        Field(max_length=16384),
        Matches(_CERTIFICATES, "must be certificates in PEM form, each from BEGIN to END CERTIFICATE, and no more"),
    ] = Field("", description="The private CA of the Lightrun server, in PEM form. The pin still holds. Not for Java.")
    proxy_url: Annotated[
        str,
        Field(max_length=1024),
        Matches(
            r"(http://[-._A-Za-z0-9]+:[0-9]{1,5}/?)?",
            "must be http://HOST:PORT, without a user or a password, which every pod template would show",
        ),
    ] = Field("", description="The HTTP proxy through which the agent reaches the server. Not for Java.")

    @classmethod
    @abstractmethod
    def runtime_of(cls, data: dict[str, Any]) -> object:
        """As `spec.runtime` names it, from a spec that has not been validated."""

    @model_validator(mode="before")
    @classmethod
    def _with_own_volume(cls, data: Any) -> Any:
        """Each runtime has defaults of its own, so that their agents can share a pod."""
        if not isinstance(data, dict) or not isinstance(installer := data.get("initContainer"), dict):
            return data
        if (runtime := str(cls.runtime_of(data))) not in VARIABLES:
            return data
        name = runtime.lower()
        defaults = {"sharedVolumeName": f"lightrun-agent-{name}", "sharedVolumeMountPath": f"/lightrun-{name}"}
        missing = {field: value for field, value in defaults.items() if installer.get(field) is None}
        return data | {"initContainer": installer | missing}


class NodeAgentSpec(LoaderSpec):
    """Which workloads get the agent, and how it is set up."""

    rules: ClassVar[tuple[Rule, ...]] = (*AgentSpec.rules, *loader_rules("Node"))

    @classmethod
    def runtime_of(cls, data: dict[str, Any]) -> object:
        return "Node"


class PythonAgentSpec(LoaderSpec):
    """Which workloads get the agent, and how it is set up."""

    rules: ClassVar[tuple[Rule, ...]] = (*AgentSpec.rules, *loader_rules("Python"))

    @classmethod
    def runtime_of(cls, data: dict[str, Any]) -> object:
        return "Python"


def _definition(runtime: str, title: str, spec: type[LoaderSpec], short: str) -> Definition[AgentSpec, AgentStatus]:
    kind = f"Lightrun{runtime}Agent"
    return replace(
        AGENT,
        resource=Resource(GROUP, VERSION, kind, f"{kind.lower()}s"),
        description=AGENT.description.replace("Java", title),
        spec=spec,
        short_names=(short,),
        max_name_length=253 - len(f"lightrunagent-{runtime}-cm-"),
    )


NODE_AGENT = _definition("Node", "Node.js", NodeAgentSpec, "lrna")
PYTHON_AGENT = _definition("Python", "Python", PythonAgentSpec, "lrpa")
