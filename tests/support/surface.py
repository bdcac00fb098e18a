"""The names that users' programs can depend on. Run with a source tree as its argument, it prints them as JSON."""

import ast
import json
import re
import sys
from pathlib import Path

import click
import yaml

import kubegraft.cli

PACKAGES = ("kubegraft", "controller", "webhook", "certs", "crds", "kube")
METRIC_TYPES = ("Counter", "Gauge", "Histogram", "GaugeMetricFamily")


def command_line(command, path):
    yield path
    for parameter in command.params:
        if isinstance(parameter, click.Option):
            yield from (f"{path} {flag}" for flag in (*parameter.opts, *parameter.secondary_opts))
            yield from (f"{path} {parameter.opts[0]}={choice}" for choice in getattr(parameter.type, "choices", ()))
            if parameter.envvar:
                yield f"{path} ${parameter.envvar}"
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from command_line(command.get_command(context, name), f"{path} {name}")


def value_paths(values, path=""):
    for name, value in values.items():
        yield f"{path}.{name}"
        if isinstance(value, dict):
            yield from value_paths(value, f"{path}.{name}")


def schema_paths(schema, root, path=""):
    if "$ref" in schema:
        _, section, name = schema["$ref"].split("/")
        yield from schema_paths(root[section][name], root, path)
    yield f"{path}: {schema.get('type', 'any')}"
    yield from (f"{path} = {choice}" for choice in schema.get("enum", ()))
    for name, child in schema.get("properties", {}).items():
        yield from schema_paths(child, root, f"{path}.{name}")
    for child in (schema.get("items"), schema.get("additionalProperties"), *schema.get("allOf", ())):
        if isinstance(child, dict):
            yield from schema_paths(child, root, f"{path}[]")


def chart_values(chart):
    yield from value_paths(yaml.safe_load((chart / "values.yaml").read_text()))
    schema = json.loads((chart / "values.schema.json").read_text())
    yield from schema_paths(schema, schema)


def crd_fields(chart):
    for file in (chart / "files/crds").rglob("*.yaml"):
        spec = yaml.safe_load(file.read_text())["spec"]
        for version in spec["versions"]:
            kind = f"{spec['group']}/{version['name']} {spec['names']['kind']}"
            yield from schema_paths(version["schema"]["openAPIV3Schema"], {}, f"{kind} ")
            yield from (f"{kind} /{name}" for name in version.get("subresources", ()))
            yield from (f"{kind} as {name}" for name in spec["names"].get("shortNames", ()))


def metrics(nodes):
    for call in nodes:
        if isinstance(call, ast.Call) and getattr(call.func, "id", "") in METRIC_TYPES and call.args:
            name = getattr(call.args[0], "value", "")
            if isinstance(name, str) and name.startswith("kubegraft_"):
                lists = [*call.args[2:], *(each.value for each in call.keywords if each.arg == "labels")]
                yield name
                yield from (f"{name}{{{label.value}}}" for labels in lists for label in labels.elts)


def reason_codes(nodes):
    """Every CamelCase string that is not a type's name: reasons, and with them condition types and Event reasons."""
    types = {node.name for node in nodes if isinstance(node, ast.ClassDef)}
    annotations = [getattr(node, field, None) for node in nodes for field in ("annotation", "returns")]
    in_annotations = {inner for each in annotations if each for inner in ast.walk(each)}
    for node in nodes:
        text = node.value if isinstance(node, ast.Constant) else None
        is_a_type = node in in_annotations and text in types
        if isinstance(text, str) and re.fullmatch(r"[A-Z]+[a-z][A-Za-z]+", text) and not is_a_type:
            yield text


def source_nodes(tree):
    files = [file for package in PACKAGES for file in (tree / package).rglob("*.py")]
    return [node for file in files for node in ast.walk(ast.parse(file.read_text()))]


def surface(tree):
    assert Path(kubegraft.cli.__file__).is_relative_to(tree), "set PYTHONPATH to the tree"
    nodes = source_nodes(tree)
    chart = tree / "charts/kubegraft"
    return {
        "command line": command_line(kubegraft.cli.main, "kubegraft"),
        "chart values": chart_values(chart),
        "CRD fields": crd_fields(chart),
        "metrics": metrics(nodes),
        "reason codes": reason_codes(nodes),
    }


if __name__ == "__main__":
    json.dump({area: sorted(set(names)) for area, names in surface(Path(sys.argv[1])).items()}, sys.stdout)
