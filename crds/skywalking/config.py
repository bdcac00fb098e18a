"""OAPServerConfig: variables and files for the OAPServers of one version."""

import re
from collections.abc import Iterator

from pydantic import Field

from crds.core import is_data_key, is_namespace_name
from crds.definition import AGE, REASON, Column, Definition
from crds.model import FieldError, Model
from crds.skywalking import GROUP
from crds.skywalking.fields import Name
from crds.skywalking.status import DatedStatus
from crds.skywalking.variables import Variable, variable_problems
from kube.resources import Resource

DEFAULT_VERSION = "9.5.0"
# A ConfigMap holds 1 MiB.
MAX_FILE_BYTES = 1_000_000


class File(Model):
    name: Name = Field("", description="The file's name, such as alarm-settings.yml.")
    path: str = Field("", max_length=1024, description="Its folder in the container. Default: /skywalking/config.")
    data: str = Field("", max_length=MAX_FILE_BYTES, description="Its text. A change rolls the pods.")

    @property
    def location(self) -> str:
        return f"{(self.path or '/skywalking/config').rstrip('/')}/{self.name}"


class ConfigSpec(Model):
    """What to add, and to which servers."""

    version: Name = Field("", description="For the namespace's OAPServers with this spec.version. Default: 9.5.0.")
    env: list[Variable] = Field([], max_length=1024, description="Variables. They override a server's own config.")
    file: list[File] = Field([], max_length=256, description="Files, each of which takes the place of the image's.")
    label_selector: str = Field("", max_length=4096, description="Accepted for compatibility; ignored.")
    enable_dynamic_configuration: bool = Field(False, description="Accepted for compatibility; ignored.")

    @property
    def server_version(self) -> str:
        return self.version or DEFAULT_VERSION


class ConfigStatus(DatedStatus):
    """What the controller last observed."""

    desired: int | None = Field(default=None, description="How many instances the servers that it is for ask for.")
    ready: int | None = Field(default=None, description="How many of those are available with it.")


def problems(name: str, spec: ConfigSpec) -> Iterator[FieldError]:
    if not is_namespace_name(name):
        yield FieldError("metadata.name", "names a volume, so use at most 63 lower-case letters, digits and '-'")
    yield from variable_problems("spec.env", spec.env)
    for position, file in enumerate(spec.file):
        field = f"spec.file[{position}]"
        if not is_data_key(file.name):
            yield FieldError(f"{field}.name", "must be letters, digits, '-', '_' and '.'; put its folder in path")
        elif any(earlier.name == file.name for earlier in spec.file[:position]):
            yield FieldError(f"{field}.name", "is that of an earlier file; put this one in another OAPServerConfig")
        if not re.fullmatch(r"(/[^:\x00-\x1f]*)?", file.path) or ".." in file.path.split("/"):
            yield FieldError(
                f"{field}.path", "must be an absolute path without ':' or '..', such as /skywalking/config"
            )
    if sum(len(file.data.encode()) for file in spec.file) > MAX_FILE_BYTES:
        yield FieldError("spec.file", f"holds over {MAX_FILE_BYTES:,} bytes; spread it over several OAPServerConfigs")


CONFIG = Definition(
    resource=Resource(GROUP, "v1alpha1", "OAPServerConfig", "oapserverconfigs"),
    description="Gives variables and configuration files to OAPServers.",
    spec=ConfigSpec,
    spec_required=False,
    status=ConfigStatus,
    problems=problems,
    columns=(
        Column("Version", ".spec.version", priority=1),
        Column("Instances", ".status.desired"),
        Column("Running", ".status.ready"),
        REASON,
        AGE,
    ),
)
