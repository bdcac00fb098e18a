"""Checking resources of our kinds as the API server and the controller would."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from pydantic import create_model

from crds.cluster_agent import AGENT_DEFINITIONS, CLUSTER_AGENT
from crds.core import is_namespace_name, is_object_name
from crds.definition import AnyDefinition
from crds.lightrun import GROUP
from crds.loader_agents import PYTHON_AGENT
from crds.model import FreeForm, Model
from kube.objects import Obj, dig
from kube.resources import Resource
from kube.selectors import LABEL_KEY, LABEL_VALUE
from kubegraft.offline.field_errors import field_errors
from kubegraft.offline.inputs import Item, Problem, Steps
from kubegraft.suggestions import closest

# Strict enough to leave the other kinds of a group alone, such as OAPServerConfig beside OAPServer.
_SAME_NAME = 0.85
_MODELS: dict[Resource, type[Model]] = {}


class _Metadata(Model):
    name: str = ""
    generate_name: str = ""
    namespace: str = ""
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    finalizers: list[str] = []

    # The API server sets the rest, and `kubectl get` prints them.
    uid: FreeForm = None
    resource_version: FreeForm = None
    generation: FreeForm = None
    self_link: FreeForm = None
    creation_timestamp: FreeForm = None
    deletion_timestamp: FreeForm = None
    deletion_grace_period_seconds: FreeForm = None
    managed_fields: FreeForm = None
    owner_references: FreeForm = None


class _Resource(Model):
    api_version: FreeForm = None
    kind: FreeForm = None
    metadata: _Metadata
    status: FreeForm = None


def check_all(items: Sequence[Item]) -> tuple[int, list[Problem]]:
    """How many of the objects are of our kinds, and everything that is wrong."""
    checked, problems, definitions = 0, [], _candidates(items)
    for item in items:
        definition = definition_of(item, definitions)
        checked += definition is not None
        if definition and definition.resource.kind == "OAPServer" and _gets_storage_from_config(item, items):
            definition = replace(definition, source_problems=lambda _: ())
        problems += check(item, definition) if definition else _untyped(item)
    return checked, list(dict.fromkeys(problems))


def _gets_storage_from_config(server: Item, items: Sequence[Item]) -> bool:
    def place(item: Item) -> tuple[object, object]:
        return dig(item.obj, "metadata", "namespace"), dig(item.obj, "spec", "version")

    configs = (each for each in items if each.obj.get("kind") == "OAPServerConfig" and place(each) == place(server))
    lists = (env for each in configs if isinstance(env := dig(each.obj, "spec", "env"), list))
    return any(dig(entry, "name") == "SW_STORAGE" for env in lists for entry in env)


def warnings(items: Sequence[Item]) -> list[Problem]:
    """About what is valid, but may harm an application."""
    message = (
        "is not set, so in a container that does not declare PYTHONPATH the agent hides any that the image sets; "
        'set it to the value of the image, or to "" if it has none'
    )
    return [
        item.problem(("spec", "imageEnvVarValue"), message)
        for item in items
        if _is_python_agent(item) and dig(item.obj, "spec", "imageEnvVarValue") is None
    ]


def _is_python_agent(item: Item) -> bool:
    if item.is_a(CLUSTER_AGENT.resource.api_version, CLUSTER_AGENT.resource.kind):
        return bool(dig(item.obj, "spec", "runtime") == "Python")
    return item.is_a(PYTHON_AGENT.resource.api_version, PYTHON_AGENT.resource.kind)


def _candidates(items: Sequence[Item]) -> list[AnyDefinition]:
    """Most inputs hold only agents and Kubernetes' own kinds, and need not wait for the other models to load."""
    groups = {str(item.obj.get("apiVersion")).partition("/")[0] for item in items} - {GROUP}
    if all("." not in group or group.endswith(".k8s.io") for group in groups):
        return list(AGENT_DEFINITIONS)
    from crds.catalog import DEFINITIONS

    return [definition for kind in DEFINITIONS.values() for definition in kind]


def definition_of(item: Item, definitions: Sequence[AnyDefinition]) -> AnyDefinition | None:
    """The kind that an object is, or was meant to be."""
    kind, group = str(item.obj.get("kind") or ""), str(item.obj.get("apiVersion") or "").partition("/")[0]
    kin = {
        each.resource.kind: each
        for each in definitions
        if closest(group, [each.resource.group], _SAME_NAME) or (not group and kind == each.resource.kind)
    }
    return kin.get(closest(kind, kin, _SAME_NAME))


def _untyped(item: Item) -> list[Problem]:
    """What keeps an object of someone else's kind from being a Kubernetes object at all."""
    missing = [name for name in ("apiVersion", "kind") if not item.obj.get(name)]
    misspelt = {name: closest(name, item.obj) for name in missing}
    return [
        item.problem((typo,), f"unknown field; did you mean {name}?") if typo else item.problem((name,), "is required")
        for name, typo in misspelt.items()
    ]


def check(item: Item, definition: AnyDefinition) -> list[Problem]:
    obj = item.obj
    # Where the CRD lets the spec be left out, the controller reads an empty one.
    if not definition.spec_required and obj.get(definition.spec_field) is None:
        obj = obj | {definition.spec_field: {}}
    errors = field_errors(_model_of(definition), obj, closed=True)
    spec_is_readable = obj.get(definition.spec_field) is not None and not any(
        steps[0] == definition.spec_field for steps in errors
    )

    for name, wanted in (("apiVersion", definition.resource.api_version), ("kind", definition.resource.kind)):
        if obj.get(name) != wanted:
            errors[name,] = f"did you mean {wanted}?"
    for steps, message in _metadata_errors(obj, definition):
        # A field that has the wrong name or type is not worth a second message.
        if not any(steps[: len(seen)] == seen for seen in errors):
            errors[steps] = message
    if spec_is_readable:
        errors = dict(_broken_rules(obj, definition)) | errors
    return sorted((item.problem(*error) for error in errors.items()), key=lambda problem: problem.line or 0)


def _model_of(definition: AnyDefinition) -> type[Model]:
    """Of the whole resource. It is slow to build, so it is kept."""
    if definition.resource not in _MODELS:
        spec: dict[str, Any] = {definition.spec_field: definition.spec}
        _MODELS[definition.resource] = create_model("Resource", __base__=_Resource, **spec)
    return _MODELS[definition.resource]


def _metadata_errors(obj: Obj, definition: AnyDefinition) -> Iterator[tuple[Steps, str]]:
    name, namespace, labels = (dig(obj, "metadata", field) for field in ("name", "namespace", "labels"))
    limit = definition.max_name_length or 253
    if not name and not dig(obj, "metadata", "generateName"):
        yield ("metadata", "name"), "is required"
    elif name and (len(str(name)) > limit or not is_object_name(str(name))):
        yield ("metadata", "name"), f"must be at most {limit} lower-case letters, digits, '-' and '.'"
    # Kustomize adds one to kinds that it does not know to be cluster-scoped, and the API server drops it.
    if namespace and definition.resource.namespaced and not is_namespace_name(str(namespace)):
        yield ("metadata", "namespace"), "must be at most 63 lower-case letters, digits and '-'"
    if not isinstance(labels, dict):
        return
    for key, value in labels.items():
        if not re.fullmatch(LABEL_KEY, key) or not re.fullmatch(LABEL_VALUE, str(value or "")):
            yield ("metadata", "labels", key), "a label's name and value take up to 63 letters, digits, '-', '_', '.'"


def _broken_rules(obj: Obj, definition: AnyDefinition) -> Iterator[tuple[Steps, str]]:
    """What the API server lets in and the controller then refuses."""
    # The API server ends a generated name with five characters of its own.
    name = str(dig(obj, "metadata", "name") or f"{dig(obj, 'metadata', 'generateName') or ''}xxxxx")
    spec = definition.parse(obj)
    for error in (*definition.problems(name, spec), *definition.source_problems(spec)):
        yield error.steps, error.message
