"""The base of every spec, and rules that hold both in the API server and in Python.

A rule is written once and enforced twice: by CEL when a resource is applied, and by pydantic for
resources that were stored under another operator's looser CRD.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, ClassVar, NamedTuple, Self, get_origin

from pydantic import (
    BaseModel,
    ConfigDict,
    GetCoreSchemaHandler,
    GetJsonSchemaHandler,
    ValidationError,
    WithJsonSchema,
    model_validator,
)
from pydantic.alias_generators import to_camel
from pydantic_core import CoreSchema, ErrorDetails, PydanticCustomError, core_schema

from kube.objects import Obj

VALIDATIONS = "x-kubernetes-validations"


@dataclass(frozen=True)
class Rule:
    """A rule over several fields of one model, as CEL and as the same thing in Python."""

    field: str
    """The field to blame, as it is spelt in manifests."""
    message: str
    cel: str
    holds: Callable[[Any], object]


def given(name: str) -> str:
    """CEL for a string or a list that is set. Charts render unused fields as empty, which counts as absent."""
    return f"(has(self.{name}) && size(self.{name}) > 0)"


@dataclass(frozen=True)
class Matches:
    """Annotates a string that must match a pattern, in syntax common to Python and RE2.

    A plain `pattern` would show users the regular expression; this shows them the message.
    The string needs a `max_length`, from which the API server estimates the rule's cost.
    """

    pattern: str
    message: str

    def _check(self, value: str) -> str:
        if not re.fullmatch(self.pattern, value, re.ASCII):
            raise PydanticCustomError("rule", "{message}", {"message": self.message})
        return value

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        return core_schema.no_info_after_validator_function(self._check, handler(source))

    def __get_pydantic_json_schema__(self, core: CoreSchema, handler: GetJsonSchemaHandler) -> Obj:
        schema = handler(core)
        rule = {"rule": f"self.matches(r'''^(?:{self.pattern})$''')", "message": self.message}
        return {**schema, VALIDATIONS: [*schema.get(VALIDATIONS, ()), rule]}


class FieldError(NamedTuple):
    """A problem with one field of a resource."""

    field: str
    """Its path, such as spec.config[0].name."""
    message: str

    @property
    def steps(self) -> tuple[str | int, ...]:
        return tuple(int(step) if step.isdigit() else step for step in re.findall(r"\w+", self.field))

    def __str__(self) -> str:
        return f"{self.field}: {self.message}"


class Model(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        alias_generator=to_camel,
        hide_input_in_errors=True,  # a value may be a password
        defer_build=True,  # most processes use few of the models
    )

    rules: ClassVar[tuple[Rule, ...]] = ()

    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, data: Any) -> Any:
        """The API server drops nulls before it validates, from fields and from maps but not from free-form values."""
        if not isinstance(data, dict):
            return data
        names, maps = _field_names(cls)
        # An unknown field stays even if it is null, so that `validate` can name it.
        present = {key: value for key, value in data.items() if value is not None or key not in names}
        for key in maps:
            if isinstance(present.get(key), dict):
                present[key] = {entry: value for entry, value in present[key].items() if value is not None}
        return present

    @model_validator(mode="after")
    def _check_rules(self) -> Self:
        for rule in self.rules:
            if not rule.holds(self):
                raise PydanticCustomError("rule", "{message}", {"message": rule.message, "field": rule.field})
        return self

    @classmethod
    def __get_pydantic_json_schema__(cls, core: CoreSchema, handler: GetJsonSchemaHandler) -> Obj:
        schema = handler(core)
        if cls.rules:
            handler.resolve_ref_schema(schema)[VALIDATIONS] = [
                {"rule": rule.cel, "message": rule.message, "fieldPath": f".{rule.field}"} for rule in cls.rules
            ]
        return schema

    @classmethod
    def if_valid(cls, data: object) -> Self | None:
        try:
            return None if data is None else cls.model_validate(data)
        except ValidationError:
            return None

    def as_given(self) -> Obj:
        """The fields that were set, spelt as in manifests."""
        return self.model_dump(mode="json", by_alias=True, exclude_unset=True)


@cache
def _field_names(model: type[Model]) -> tuple[frozenset[str], tuple[str, ...]]:
    """All of a model's fields as manifests spell them, and those that are maps."""
    fields = {field.alias or name: field for name, field in model.model_fields.items()}
    return frozenset(fields), tuple(name for name, field in fields.items() if get_origin(field.annotation) is dict)


def describe(error: ValidationError, root: str) -> str:
    found = (FieldError(field_path((root, *location(each))), message_of(each)) for each in error.errors())
    return "; ".join(map(str, found))


def location(failure: ErrorDetails) -> tuple[str | int, ...]:
    """A rule's failure names the field to blame, where pydantic knows only the model."""
    blamed = failure.get("ctx", {}).get("field")
    return (*failure["loc"], blamed) if blamed else failure["loc"]


def message_of(failure: ErrorDetails) -> str:
    return str(failure["ctx"]["error"]) if failure["type"] == "value_error" else failure["msg"]


def field_path(steps: Iterable[str | int]) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps).removeprefix(".")


FreeForm = Annotated[Any, WithJsonSchema({"x-kubernetes-preserve-unknown-fields": True})]
Timestamp = Annotated[str, WithJsonSchema({"type": "string", "format": "date-time"})]
