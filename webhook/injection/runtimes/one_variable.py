"""Runtimes that read one variable only, so that there is none to fall back on.

Declaring it hides the value that the image or `envFrom` gives. That value is therefore written out,
between two copies of the option. A second copy does nothing, and shows removal that all of it is ours.
"""

from dataclasses import replace
from typing import ClassVar

from kube.objects import Obj
from webhook.injection.runtimes.base import LanguageRuntime, Option, effective_entry


class OneVariableRuntime(LanguageRuntime):
    separator: ClassVar[str]
    can_refer: ClassVar[bool]
    """Whether it puts up with $(VARIABLE), which Kubernetes leaves as it is where `envFrom` lacks the variable."""

    @property
    def _variable(self) -> str:
        return self.variables[0]

    def flags_in(self, option: str, file: str) -> str:
        return ""

    def choose_variable(self, container: Obj, wanted: str, *, fallback: bool) -> str | None:
        if entry := effective_entry(container, self._variable):
            return None if entry.get("valueFrom") else self._variable
        is_kept = (self.can_refer and fallback) or not self._may_come_from_env_from(container)
        return self._variable if is_kept else None

    def option_for(self, container: Obj, option: str, image_value: str | None) -> str:
        if effective_entry(container, self._variable):
            return option
        hidden = [f"$({self._variable})"] if self._may_come_from_env_from(container) else []
        hidden += [image_value.replace("$", "$$")] if image_value else []
        return self.separator.join([option, *hidden, option]) if hidden else option

    def image_value_in(self, option: str) -> str:
        enclosed = option.split(self.separator)[1:-1]
        if enclosed[:1] == [f"$({self._variable})"]:
            del enclosed[0]
        return self.separator.join(enclosed).replace("$$", "$")

    def options_in(self, container: Obj, library: str) -> list[Option]:
        """Once a user has added to such a value, what the copies enclose is theirs too."""
        by_entry: dict[int, list[Option]] = {}
        for option in super().options_in(container, library):
            by_entry.setdefault(option.entry, []).append(option)
        found = []
        for entry, options in by_entry.items():
            value, first, last = container["env"][entry]["value"], options[0], options[-1]
            is_enclosed = first.text == last.text and (first.span[0], last.span[1]) == (0, len(value))
            found += [replace(first, text=value, span=(0, len(value)))] if is_enclosed else options
        return found

    def _may_come_from_env_from(self, container: Obj) -> bool:
        return any(self._variable.startswith(source.get("prefix") or "") for source in container.get("envFrom") or ())
