"""SwAgent: settings for the Java agent of the pods that ask for one."""

import re
from collections.abc import Iterator
from typing import Annotated

from pydantic import Field

from crds.core import Resources, is_data_key, is_namespace_name
from crds.definition import AGE, READY, REASON, Column, Definition
from crds.model import FieldError, Model, Timestamp
from crds.skywalking import GROUP
from crds.skywalking.fields import Name
from crds.skywalking.patterns import MAX_PATTERN, pattern_problem, plugin_problem
from crds.skywalking.status import DatedStatus
from crds.skywalking.variables import Variable, variable_problems
from crds.status import StatusPart
from kube.resources import Resource

Pattern = Annotated[str, Field(max_length=MAX_PATTERN)]
Word = Annotated[str, Field(max_length=16384)]

# What the API server lets a variable take from its pod.
_POD_FIELDS = (
    r"metadata\.(name|namespace|uid|(labels|annotations)\['([a-z0-9][-.a-z0-9]*/)?[A-Za-z0-9]([-.\w]{0,61}[A-Za-z0-9])?'\])"
    r"|spec\.(nodeName|serviceAccountName)|status\.(host|pod)IPs?"
)
_AMOUNTS = r"(limits|requests)\.(cpu|memory|ephemeral-storage)"
VARIABLE_NAME = r"[-._A-Za-z][-.\w]*"


class Sidecar(Model):
    name: Name = Field("", description="The init container's name. Default: inject-skywalking-agent.")
    image: str = Field("", max_length=1024, description="Default: apache/skywalking-java-agent:8.16.0-java8.")
    command: list[Word] = Field([], max_length=64, description="With args, copies the agent into the shared volume.")
    args: list[Word] = Field([], max_length=64, description="Without a command, they are given to sh.")
    resources: Resources | None = Field(None, description="Default: those of the first container that gets the agent.")
    env: list[Variable] = Field(
        [], max_length=256, description="For the application's containers, unless they set the same name."
    )


class ServerRef(Model):
    name: Name = Field(description="An OAPServer's name.")
    namespace: Name = Field("", description="Default: this one.")


class SwAgentSpec(Model):
    """Which of those pods it is for, and what they get."""

    selector: dict[str, Name] = Field(
        {}, max_length=64, description="Labels that a pod must have as well. Values match in any letter case."
    )
    container_matcher: Pattern = Field("", description="Found in the names of the containers to inject. Default: all.")
    java_sidecar: Sidecar = Field(
        default_factory=Sidecar.model_construct, description="The init container that copies the agent into the pod."
    )
    shared_volume_name: Name = Field("", description="The volume that it is copied to. Default: sky-agent.")
    optional_plugins: list[Pattern] = Field([], max_length=64, description="Patterns for jars in optional-plugins.")
    optional_reporter_plugins: list[Pattern] = Field(
        [], max_length=64, description="Patterns for jars in optional-reporter-plugins."
    )
    bootstrap_plugins: list[Pattern] = Field([], max_length=64, description="Patterns for jars in bootstrap-plugins.")
    oap_server: ServerRef | None = Field(
        None, description="The backend to report to. Default: the namespace's only OAPServer."
    )


class HeldBack(StatusPart):
    workload: str = Field(description="As Kind/name.")
    revision: str = Field(description="The digest of the settings with which a pod of it could not start.")
    pod: str = Field(description="That pod.")
    reason: str = Field(description="A stable code for the cause.")
    message: str = Field(description="The cause, for people.")
    until: Timestamp | None = Field(default=None, description="Set once that pod has gone or ended.")


class SwAgentStatus(DatedStatus):
    """What the controller last observed."""

    backend: str = Field(default="", description="The address that is filled in for pods that have none of their own.")
    pods: int = Field(default=0, description="How many running or pending pods it is for.")
    injected_pods: int = Field(default=0, description="How many of those have its current settings.")
    held_back: list[HeldBack] = Field(default=[], description="Workloads whose new pods start without the agent.")


def problems(_name: str, spec: SwAgentSpec) -> Iterator[FieldError]:
    """Whatever passes here goes into someone's pod, and must not be the reason that the pod is refused."""
    sidecar, server = spec.java_sidecar, spec.oap_server
    names = {"javaSidecar.name": sidecar.name, "sharedVolumeName": spec.shared_volume_name}
    if server:
        names |= {"oapServer.name": server.name or "?", "oapServer.namespace": server.namespace}
    for field, name in names.items():
        if name and (problem := name_problem(name)):
            yield FieldError(f"spec.{field}", problem)
    if problem := image_problem(sidecar.image):
        yield FieldError("spec.javaSidecar.image", problem)
    patterns = {
        "containerMatcher": pattern_problem(spec.container_matcher.strip()),
        "optionalPlugins": plugin_problem(*spec.optional_plugins),
        "optionalReporterPlugins": plugin_problem(*spec.optional_reporter_plugins),
        "bootstrapPlugins": plugin_problem(*spec.bootstrap_plugins),
    }
    for field, problem in patterns.items():
        if problem:
            yield FieldError(f"spec.{field}", problem)
    yield from variable_problems("spec.javaSidecar.env", sidecar.env)
    for position, variable in enumerate(sidecar.env):
        if problem := _foreign_pod_problem(variable):
            yield FieldError(f"spec.javaSidecar.env[{position}]", problem)


def name_problem(name: str) -> str:
    return "" if is_namespace_name(name) else "must be at most 63 lower-case letters, digits and '-'"


def image_problem(image: str) -> str:
    return "" if re.fullmatch(r"[-\w.:/@]{0,1024}", image, re.ASCII) else "must be an image reference, without spaces"


def _foreign_pod_problem(variable: Variable) -> str:
    """No dry run can be made for a pod that does not exist yet."""
    source = variable.value_from
    if variable.name and not re.fullmatch(VARIABLE_NAME, variable.name, re.ASCII):
        return "name must be letters, digits, '-', '_' and '.', and not start with a digit"
    if source is None:
        return ""
    if (key := source.secret_key_ref or source.config_map_key_ref) and not is_data_key(key.key):
        return "key must be letters, digits, '-', '_' and '.'"
    if (field := source.field_ref) and not (
        re.fullmatch(_POD_FIELDS, field.field_path, re.ASCII) and field.api_version in ("", "v1")
    ):
        return "fieldRef must name a field of v1 that a variable can have, such as metadata.name"
    if (amount := source.resource_field_ref) and not _is_amount(amount.resource, str(amount.divisor or 0)):
        return "resourceFieldRef must name an amount such as limits.memory, with a divisor such as 1Mi or 1m"
    return "fileKeyRef needs a volume of the pod's own; declare that variable there" if source.file_key_ref else ""


def _is_amount(resource: str, divisor: str) -> bool:
    units = "0|1m?" if resource.endswith("cpu") else "0|1([kMGTPE]|[KMGTPE]i)?"
    return bool(re.fullmatch(_AMOUNTS, resource) and re.fullmatch(units, divisor))


SW_AGENT = Definition(
    resource=Resource(GROUP, "v1alpha1", "SwAgent", "swagents"),
    description="Says how pods that ask for Apache SkyWalking's Java agent get it.",
    spec=SwAgentSpec,
    spec_required=False,
    status=SwAgentStatus,
    problems=problems,
    columns=(
        READY,
        REASON,
        Column("Pods", ".status.pods", "integer"),
        Column("Injected", ".status.injectedPods", "integer"),
        Column("Backend", ".status.backend"),
        AGE,
    ),
)
