"""Checking a value against a model as strictly as the API server would, and saying what was probably meant.

pydantic finds the errors, and this words them. No message quotes a value, which may be a password.
"""

import re
from functools import cache
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from crds.definition import structural_schema
from crds.model import Model, location, message_of
from kube.objects import Obj
from kubegraft.offline.inputs import Steps
from kubegraft.suggestions import closest

_WANTED = {
    "string_type": "text",
    "bool_type": "true or false",
    "int_type": "a whole number",
    "list_type": "a list",
    "dict_type": "a mapping",
    "model_type": "a mapping",
}
_GIVEN = {
    type(None): "empty",
    str: "text",
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    list: "a list",
    dict: "a mapping",
}


def field_errors(model: type[Model], value: Obj, *, closed: bool) -> dict[Steps, str]:
    """One message for each field at fault. In a `closed` model, an unknown field is one."""
    value = _with_whole_numbers(value)
    failures = _failures(model, value, strict=True, extra="forbid" if closed else "ignore")
    if failures and closed:
        # A rule over several fields is tried only when all are good, so an unknown one would hide it.
        failures += [each for each in _failures(model, value) if each["type"] == "rule"]

    errors: dict[Steps, str] = {}
    misspelt: set[Steps] = set()
    for failure in failures:
        steps, schema = _locate(_schema_of(model), location(failure))
        if failure["type"] == "extra_forbidden":
            name = str(failure["loc"][-1])
            meant, errors[*steps, name] = _unknown_field(name, schema)
            misspelt.add((*steps, meant))
        elif failure["type"] == "missing":
            errors[steps] = "is required"
        else:
            errors.setdefault(steps, _wrong_value(failure, schema))
    return {steps: text for steps, text in errors.items() if not (steps in misspelt and _is_absent(value, steps))}


def _failures(model: type[Model], value: Obj, **options: Any) -> list[ErrorDetails]:
    try:
        model.model_validate(value, **options)
    except ValidationError as error:
        return error.errors()
    return []


def _with_whole_numbers(value: Any) -> Any:
    """The API server takes 1e3 for 1000."""
    if isinstance(value, dict):
        return {key: _with_whole_numbers(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_with_whole_numbers(each) for each in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


@cache
def _schema_of(model: type[Model]) -> Obj:
    return structural_schema(model)


def _locate(schema: Obj, steps: Steps) -> tuple[Steps, Obj]:
    """As much of a path as the schema knows, and the schema at its end."""
    for depth, step in enumerate(steps):
        child = schema.get("properties", {}).get(step) or schema.get("items") or schema.get("additionalProperties")
        if child is None:
            return steps[:depth], schema
        schema = child
    return steps, schema


def _is_absent(value: Any, steps: Steps) -> bool:
    for step in steps[:-1]:
        value = value[step]
    return value.get(steps[-1]) is None


def _unknown_field(name: str, parent: Obj) -> tuple[str, str]:
    """The sibling that was probably meant, if any, and the message."""
    siblings: Obj = parent.get("properties", {})
    # A field that belongs one level down is what a slip of indentation looks like.
    home = next((field for field, child in siblings.items() if name in child.get("properties", ())), None)
    if meant := closest(name, siblings, 0.9 if home else 0.7):
        return meant, f"unknown field; did you mean {meant}?"
    return "", f"unknown field; it belongs under {home}" if home else "unknown field"


def _wrong_value(failure: ErrorDetails, schema: Obj) -> str:
    given = failure["input"]
    if failure["type"] == "literal_error" and isinstance(given, str):
        meant = closest(given, schema["enum"])
        return f"must be one of {', '.join(filter(None, schema['enum']))}" + (
            f"; did you mean {meant}?" if meant else ""
        )
    takes_text = failure["type"] == "literal_error" or schema.get("x-kubernetes-int-or-string")
    wanted = "text" if takes_text and not isinstance(given, str) else _WANTED.get(failure["type"])
    if wanted is None or failure["type"] == "value_error":
        return re.sub(r"^\w+ should", "must", message_of(failure).replace(" after validation", ""))
    if wanted == "text" and isinstance(given, bool | int | float):
        return f"must be text, but YAML reads it as {'a boolean' if isinstance(given, bool) else 'a number'}; quote it"
    return f"must be {wanted}, but is {_GIVEN[type(given)]}"
