"""The settings for one pod: its annotations, then its SwAgent, then the defaults."""

import posixpath
import re
from collections.abc import Callable
from dataclasses import dataclass

import orjson

from crds.core import Resources
from crds.skywalking.agent import VARIABLE_NAME, SwAgentSpec, image_problem, name_problem
from crds.skywalking.patterns import pattern_problem, plugin_pattern, plugin_problem
from kube.objects import Obj
from webhook.injection.agents.skywalking.names import CONTAINERS_ANNOTATION, PLUGIN_ANNOTATIONS, SIDECAR_PREFIX
from webhook.injection.reasons import CannotInject, Code

DEFAULT_MOUNT_PATH = "/sky/agent"
DEFAULT_VARIABLE = "JAVA_TOOL_OPTIONS"
MAX_ANNOTATION = 16384

_SHELLS = ("sh", "ash", "dash", "bash")
# SWCK saves this in every SwAgent, as its args and even as its command, and runs neither. So it is nobody's choice.
_SAVED_DEFAULT = "mkdir -p /sky/agent && cp -r /skywalking/agent/* /sky/agent"


@dataclass(frozen=True, kw_only=True)
class Settings:
    containers: str
    """A pattern."""
    installer: str
    image: str
    command: list[str]
    args: list[str]
    """Both are empty for an installer that only has to copy the agent from its usual place."""
    resources: Obj | None
    volume: str
    mount_path: str
    variable: str
    option: str
    """Empty unless the user has written it out."""
    plugins: dict[str, str]
    """By folder, a pattern for the jars to take from it."""

    @classmethod
    def of(cls, spec: SwAgentSpec, annotations: dict[str, str]) -> "Settings":
        """Raises CannotInject for an annotation with which the pod would be refused or could not start."""

        def read(key: str, problem: Callable[[str], str] = lambda _: "") -> str:
            value = annotations.get(key, "").strip()
            if len(value) > MAX_ANNOTATION:
                raise invalid(key, f"must be at most {MAX_ANNOTATION} characters")
            if value and (found := problem(value)):
                raise invalid(key, found)
            return value

        def override(name: str, problem: Callable[[str], str] = lambda _: "") -> str:
            return read(SIDECAR_PREFIX + name, problem)

        sidecar = spec.java_sidecar
        command, args = _command_line(
            spec, *(override(f"initcontainer.{name}") for name in ("Command", "args.Option", "args.Command"))
        )
        listed = spec.optional_plugins, spec.optional_reporter_plugins, spec.bootstrap_plugins
        # An empty annotation replaces the list too.
        plugins = {
            folder: plugin_pattern([read(key, plugin_problem)] if key in annotations else patterns)
            for (folder, key), patterns in zip(PLUGIN_ANNOTATIONS.items(), listed, strict=True)
        }
        return cls(
            containers=read(CONTAINERS_ANNOTATION, pattern_problem) or spec.container_matcher.strip(),
            installer=override("initcontainer.Name", name_problem) or sidecar.name or "inject-skywalking-agent",
            image=override("initcontainer.Image", image_problem)
            or sidecar.image
            or "apache/skywalking-java-agent:8.16.0-java8",
            command=command,
            args=args,
            resources=_resources(
                spec, {side: override(f"initcontainer.resources.{side}") for side in ("limits", "requests")}
            ),
            volume=override("sidecarVolume.Name", name_problem) or spec.shared_volume_name or "sky-agent",
            mount_path=override("sidecarVolumeMount.MountPath", _path_problem).rstrip("/") or DEFAULT_MOUNT_PATH,
            variable=override("env.Name", _variable_problem) or DEFAULT_VARIABLE,
            option=override("env.Value"),
            plugins={folder: pattern for folder, pattern in plugins.items() if pattern},
        )

    @property
    def has_shell(self) -> bool:
        """Whether the installer's image is known to have one."""
        return not self.command or _is_shell(self.command[0])


def invalid(annotation: str, problem: str) -> CannotInject:
    return CannotInject(Code.INVALID_ANNOTATION, f"annotation {annotation} {problem}")


def _command_line(spec: SwAgentSpec, program: str, flag: str, script: str) -> tuple[list[str], list[str]]:
    """The last three are the annotations, which stand for the words of `sh -c SCRIPT`."""
    command = [program] if program else spec.java_sidecar.command
    args = [] if spec.java_sidecar.args == ["-c", _SAVED_DEFAULT] else spec.java_sidecar.args
    if flag or script:
        command, args = [program or "sh"], [flag or "-c", script or (args[1] if len(args) == 2 else _SAVED_DEFAULT)]
    elif len(command) == 1 and " " in command[0]:  # no program has such a name; SWCK's own default is written so
        command, args = ["sh"], args or ["-c", command[0]]
    command = command or ["sh"]
    has_no_script = [*command[1:], *args] in ([], ["-c"], ["-c", _SAVED_DEFAULT])
    return ([], []) if _is_shell(command[0]) and has_no_script else (command, args)


def _is_shell(program: str) -> bool:
    return posixpath.basename(program) in _SHELLS


def _resources(spec: SwAgentSpec, annotated: dict[str, str]) -> Obj | None:
    given = spec.java_sidecar.resources.as_given() if spec.java_sidecar.resources else {}
    for side, text in annotated.items():
        if text in ("", "nil"):
            continue
        try:
            given[side] = {name: str(amount) for name, amount in orjson.loads(text).items()}
            Resources.model_validate({side: given[side]})
        except (ValueError, AttributeError):
            example = '{"cpu": "100m", "memory": "64Mi"}'
            raise invalid(
                f"{SIDECAR_PREFIX}initcontainer.resources.{side}", f"must be JSON such as {example}"
            ) from None
    if (resources := Resources.if_valid(given)) is None:
        raise invalid(f"{SIDECAR_PREFIX}initcontainer.resources.*", "gives a request above its limit")
    return {side: amounts for side, amounts in resources.as_given().items() if amounts} or None


def _path_problem(path: str) -> str:
    is_plain = len(path) <= 256 and re.fullmatch(r"(/\w[-.\w]*)+/?", path, re.ASCII)
    return (
        ""
        if is_plain
        else f"must be an absolute path of letters, digits, '-', '_' and '.', such as {DEFAULT_MOUNT_PATH}"
    )


def _variable_problem(name: str) -> str:
    return "" if re.fullmatch(VARIABLE_NAME, name, re.ASCII) else "must be a variable's name, such as _JAVA_OPTIONS"
