"""A container's variables, as specs embed them."""

from collections.abc import Iterator, Sequence

from pydantic import Field

from crds.core import Quantity, is_object_name
from crds.model import FieldError, Model
from crds.skywalking.fields import Name


class SourceRef(Model):
    name: Name = Field("", description="An object of this namespace.")
    optional: bool | None = Field(None, description="Whether pods may start without it.")


class KeyRef(SourceRef):
    key: Name = Field(description="The key whose value is wanted.")


class FieldRef(Model):
    api_version: Name = Field("", description="The version in which fieldPath is written. Default: v1.")
    field_path: str = Field(max_length=1024, description="A field of the pod, such as status.podIP.")


class ResourceRef(Model):
    container_name: Name = Field("", description="The container to look at. Default: this one.")
    resource: Name = Field(description="Which amount, such as limits.memory.")
    divisor: Quantity | None = Field(None, description="The unit to give it in. Default: 1.")


class FileRef(Model):
    volume_name: Name = Field(description="The volume that holds the file.")
    path: str = Field(max_length=1024, description="The file's path inside it.")
    key: Name = Field(description="The variable to take from the file.")
    optional: bool | None = Field(None, description="Whether pods may start without it.")


class ValueSource(Model):
    secret_key_ref: KeyRef | None = Field(None, description="A key of a Secret.")
    config_map_key_ref: KeyRef | None = Field(None, description="A key of a ConfigMap.")
    field_ref: FieldRef | None = Field(None, description="A field of the pod.")
    resource_field_ref: ResourceRef | None = Field(None, description="A container's request or limit.")
    file_key_ref: FileRef | None = Field(None, description="A variable in a file, where the cluster supports that.")


class Variable(Model):
    name: Name = Field(description="The variable's name.")
    value: str = Field("", max_length=131072, description="Its value, passed on as written.")
    value_from: ValueSource | None = Field(None, description="Where its value comes from instead.")


def variable_problems(path: str, variables: Sequence[Variable]) -> Iterator[FieldError]:
    for position, entry in enumerate(variables):
        field, source = f"{path}[{position}]", entry.value_from
        if not entry.name or "=" in entry.name:
            yield FieldError(f"{field}.name", "must be a variable's name")
        if source is None:
            continue
        if entry.value or len(source.model_fields_set) != 1:
            yield FieldError(f"{field}.valueFrom", "give either a value or exactly one source")
        elif (ref := source.secret_key_ref or source.config_map_key_ref) and not is_object_name(ref.name):
            yield FieldError(f"{field}.valueFrom", "name must be that of an object in this namespace")
