"""Turns dataclasses of settings into flags and `KUBEGRAFT_*` variables.

Each package declares its settings beside the code they steer, as `name: Annotated[type, "help"] = default`.
"""

import dataclasses
import typing
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import click

from kube import duration

F = TypeVar("F", bound=Callable[..., Any])
S = TypeVar("S")


@dataclass(frozen=True)
class ClusterSettings:
    kubeconfig: Annotated[str, "The kubeconfig to use. Default: KUBECONFIG, ~/.kube/config, then the pod's."] = ""
    context: Annotated[str, "The kubeconfig context to use. Default: the current one."] = ""


@dataclass(frozen=True)
class ProcessSettings:
    namespaces: Annotated[tuple[str, ...], "Work only in these namespaces. Default: in all."] = ()
    bind_address: Annotated[str, "The address to listen on; :: for IPv6 as well."] = "0.0.0.0"
    metrics_port: Annotated[int, "The plain HTTP port of /metrics, /healthz and /readyz."] = 8080
    log_level: Annotated[Literal["debug", "info", "warning", "error"], "The least that is logged."] = "info"
    log_format: Annotated[Literal["json", "text"], "One JSON object a line, or text for people."] = "json"


class Duration(click.ParamType[timedelta]):
    name = "duration"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> timedelta:
        try:
            seconds = duration.seconds(value)
        except ValueError as error:
            self.fail(str(error), param, ctx)
        if not 0 < seconds <= 36500 * duration.UNITS["d"]:
            self.fail("must be between 1s and 36500d", param, ctx)
        return timedelta(seconds=seconds)


class _CommaList(click.ParamType[tuple[str, ...]]):
    name = "a,b,..."

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> tuple[str, ...]:
        return tuple(dict.fromkeys(filter(None, map(str.strip, value.split(",")))))


def options(*classes: type) -> Callable[[F], F]:
    """Give a command a flag and a variable for every field of these classes."""

    def decorate(command: F) -> F:
        for cls in reversed(list(dict.fromkeys(classes))):
            hints = typing.get_type_hints(cls, include_extras=True)
            for field in reversed(dataclasses.fields(cls)):
                command = _option(field.name, field.default, *typing.get_args(hints[field.name]))(command)
        return command

    return decorate


def build(cls: type[S], values: Mapping[str, Any]) -> S:
    """An instance from a command's arguments. A class refuses a combination by raising ValueError."""
    try:
        return cls(**{name: values[name] for name in typing.get_type_hints(cls)})
    except ValueError as error:
        raise click.UsageError(str(error)) from None


def _option(name: str, default: Any, annotation: Any, text: str) -> Callable[[F], F]:
    flag = "--" + name.replace("_", "-")
    kind: Any = annotation
    if annotation is bool:
        flag = f"{flag}/--no-{flag[2:]}"
    elif annotation is int:
        kind = click.IntRange(min(default, 1), 65535 if name.endswith("port") else None)
    elif annotation is Path:
        kind = click.Path(path_type=Path)
    elif annotation is timedelta:
        kind, default = Duration(), duration.spelt(int(default.total_seconds()))
    elif typing.get_origin(annotation) is tuple:
        kind, default = _CommaList(), ",".join(default)
    elif typing.get_origin(annotation) is Literal:
        kind = click.Choice(typing.get_args(annotation))
    variable = f"KUBEGRAFT_{name.upper()}"
    return click.option(
        flag,
        name,
        type=kind,
        default=default,
        envvar=variable,
        help=text,
        show_default=default != "",
        show_envvar=True,
    )
