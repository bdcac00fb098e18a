"""What injection needs to know about a language. A process is told to load an agent by an option in a variable."""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

from kube.objects import Obj, Reason

# $$ stands for a dollar sign.
_REFERENCE = re.compile(r"\$\$|\$\(([^)]+)\)")


@dataclass(frozen=True, slots=True)
class Option:
    """The text that loads an agent. The fields after `text` are known for one that was found in a container."""

    variable: str
    """Empty if a later entry of the same name hides it from the process."""
    text: str
    folder: str = field(default="", compare=False)
    """Where it expects the agent to be mounted."""
    entry: int = field(default=0, compare=False)
    """Its entry's index in `env`."""
    span: tuple[int, int] = field(default=(0, 0), compare=False)
    """Its place in that entry's value."""


class Inherited(NamedTuple):
    """What an agent's spec says of the value that a variable has in a container that does not declare it."""

    image_value: str | None = None
    """None if it does not say what the image sets."""
    ignores_env_from: bool = False


class LanguageRuntime(ABC):
    """Options are separated by spaces, unless a runtime has its own `add` and `cut`.

    Removal needs no record of a variable's original value, because the three cases look different:

        undeclared      "OPTION"
        declared empty  " OPTION"
        any other       "<the user's bytes> OPTION"
    """

    variables: ClassVar[tuple[str, ...]]
    """Those that an option may go into without being asked for, best first. The first is the default."""
    common_variables: ClassVar[tuple[str, ...]] = ()
    """Those that images often set. Declaring one in a container hides the image's value."""

    @abstractmethod
    def option(self, file: str, flags: str) -> str:
        """The text that makes the process load this file."""

    def flags_in(self, option: str, file: str) -> str:
        """The inverse of `option`, which puts one separator before the flags."""
        return option[len(self.option(file, "")) + 1 :]

    @abstractmethod
    def option_name(self, library: str) -> str:
        """What a message calls that option."""

    @abstractmethod
    def pattern(self, library: str) -> re.Pattern[str]:
        """Matches a whole option that loads `library` from any folder, which it captures as `folder`."""

    def add(self, value: str | None, option: str) -> str:
        """A variable's value with the option in it. None stands for a variable that is not declared."""
        return option if value is None else f"{value} {option}"

    def cut(self, value: str, start: int, end: int) -> str | None:
        """The inverse of `add`, given where the option stands."""
        if start > 0:
            return value[: start - 1] + value[end:]
        return value[end + 1 :] if end < len(value) else None

    def option_for(self, container: Obj, option: str, image_value: str | None) -> str:
        """The option as it goes into one container, with whatever keeps the value that it would have hidden."""
        return option

    def kept_in(self, option: str) -> str:
        """What `option_for` has added to an option."""
        return ""

    def inherited_in(self, kept: Collection[str], given: Inherited) -> Inherited:
        """What `option_for` went by when it kept these values. `given` fills in what they do not show."""
        return given

    def essence(self, options: list[Option]) -> list[tuple[str, str]]:
        """What stays the same of a container's options when another injector adds its own."""
        return [(option.variable, option.text) for option in options]

    def is_reached(self, option: Option) -> bool:
        """Whether a process acts on an option that was found, given what else its container sets."""
        return bool(option.variable)

    def length_problem(self, variable: str, value: str) -> str:
        """Completes a sentence about a variable whose value is too long. Empty if it is not."""
        return ""

    def remarks(self, container: Obj) -> Iterator[Reason]:
        """What else in a container does not go well with an agent."""
        return iter(())

    def options_in(self, container: Obj, library: str, kept: Collection[str] = ()) -> list[Option]:
        """`kept` are the values that are on record as added by `option_for`."""
        env: list[Obj] = container.get("env") or []
        found = []
        for index, entry in enumerate(env):
            value = entry.get("value") or ""
            if library not in value:  # containers have dozens of variables, and this is quicker than the pattern
                continue
            variable = entry["name"] if effective_index(env, entry["name"]) == index else ""
            for match in self.pattern(library).finditer(value):
                found.append(Option(variable, match[0], match["folder"], index, match.span()))
        return found

    def is_on_command_line(self, container: Obj, library: str) -> bool:
        return any(
            library in word and self.pattern(library).search(_unquoted(word)) for word in _command_line(container)
        )

    def choose_variable(self, container: Obj, wanted: str, *, fallback: bool) -> str | None:
        """A variable that can take an option without hiding the user's own, if there is one.

        One that the command line expands is the last resort.
        """
        entry = effective_entry(container, wanted)
        may_come_by_reference = entry.get("valueFrom") if entry else container.get("envFrom")
        expanded, usable = expanded_variables(container), [wanted] if wanted and not may_come_by_reference else []
        if not wanted or (fallback and (may_come_by_reference or wanted in expanded)):
            others = (name for name in self.variables if name != wanted)
            usable += [name for name in others if not (effective_entry(container, name) or {}).get("valueFrom")]
        return min(usable, key=lambda name: name in expanded, default=None)

    def value_with(self, container: Obj, option: Option) -> str:
        entry = effective_entry(container, option.variable)
        return self.add(None if entry is None else entry.get("value") or "", option.text)


def expanded_variables(container: Obj) -> set[str]:
    """Those that Kubernetes writes into the command line, where a second option would be part of the same argument."""
    names = {name for word in _command_line(container) for name in _REFERENCE.findall(word)}
    if not names:
        return names
    # A value may refer to the variables before it.
    for entry in reversed(container.get("env") or ()):
        if entry.get("name") in names:
            names.update(_REFERENCE.findall(entry.get("value") or ""))
    return names


def _command_line(container: Obj) -> list[str]:
    return [str(word) for field in ("command", "args") for word in container.get(field) or ()]


def _unquoted(script: str) -> str:
    return script.replace('"', " ").replace("'", " ")


def effective_index(env: list[Obj], name: str) -> int | None:
    """Of several entries with one name, the last is the one that a container gets."""
    for index in reversed(range(len(env))):
        if env[index].get("name") == name:
            return index
    return None


def effective_entry(container: Obj, name: str) -> Obj | None:
    env: list[Obj] = container.get("env") or []
    index = effective_index(env, name)
    return None if index is None else env[index]
