"""Runtimes that read one variable only, so that there is none to fall back on.

Declaring it hides the value that the image or `envFrom` gives. That value is therefore written out,
between two copies of the option, of which the second does nothing. An annotation records it. As long
as the variable holds just that, all of it is ours. Once a user has edited it, only the two copies are.
"""

from collections.abc import Collection
from dataclasses import replace
from typing import ClassVar

from kube.objects import Obj
from webhook.injection.runtimes.base import Inherited, LanguageRuntime, Option, effective_entry


class OneVariableRuntime(LanguageRuntime):
    separator: ClassVar[str]
    can_refer: ClassVar[bool]
    """Whether it puts up with $(VARIABLE), which Kubernetes leaves as it is where `envFrom` lacks the variable."""

    @property
    def _variable(self) -> str:
        return self.variables[0]

    @property
    def _reference(self) -> str:
        return f"$({self._variable})"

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
        hidden = [self._reference] if self._may_come_from_env_from(container) else []
        hidden += [image_value.replace("$", "$$")] if image_value else []
        return self.separator.join([option, *hidden, option]) if hidden else option

    def kept_in(self, option: str) -> str:
        return self.separator.join(option.split(self.separator)[1:-1])

    def inherited_in(self, kept: Collection[str], given: Inherited) -> Inherited:
        referring = [each for each in kept if each.startswith(self._reference)]
        image_value = referring[0][len(self._reference) + 1 :] if referring else min(kept, default="")
        return Inherited(image_value.replace("$$", "$"), given.ignores_env_from and not referring)

    def essence(self, options: list[Option]) -> list[tuple[str, str]]:
        return sorted({(option.variable, option.folder) for option in options})

    def options_in(self, container: Obj, library: str, kept: Collection[str] = ()) -> list[Option]:
        by_entry: dict[int, list[Option]] = {}
        for option in super().options_in(container, library):
            by_entry.setdefault(option.entry, []).append(option)
        found = []
        for entry, options in by_entry.items():
            value, first = container["env"][entry]["value"], options[0]
            is_ours = any(value == self.separator.join([first.text, each, first.text]) for each in kept)
            found += [replace(first, text=value, span=(0, len(value)))] if is_ours else options
        return found

    def _may_come_from_env_from(self, container: Obj) -> bool:
        return any(self._variable.startswith(source.get("prefix") or "") for source in container.get("envFrom") or ())
