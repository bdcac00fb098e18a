"""Python, which imports the first sitecustomize.py on its path. So the option is a folder, and comes first.

An empty entry would put the working directory on the path. A variable that was declared empty is
therefore told from an undeclared one by a slash:

    undeclared      "FOLDER"
    declared empty  "FOLDER/"
    any other       "FOLDER:<the user's bytes>"
"""

import re
from functools import cache

from kube.objects import Obj
from webhook.injection.runtimes.base import Option, effective_entry
from webhook.injection.runtimes.one_variable import OneVariableRuntime


class Python(OneVariableRuntime):
    variables = common_variables = ("PYTHONPATH",)
    separator = ":"
    can_refer = True  # to Python, it is a folder that does not exist

    def option(self, file: str, flags: str) -> str:
        return file

    def option_name(self, library: str) -> str:
        return "folder"

    def pattern(self, library: str) -> re.Pattern[str]:
        return _pattern(library)

    def option_for(self, container: Obj, option: str, image_value: str | None) -> str:
        entry = effective_entry(container, self._variable)
        return f"{option}/" if entry and not entry.get("value") else super().option_for(container, option, image_value)

    def is_reached(self, option: Option) -> bool:
        return super().is_reached(option) and option.span[0] == 0

    def add(self, value: str | None, option: str) -> str:
        return f"{option}:{value}" if value else option

    def cut(self, value: str, start: int, end: int) -> str | None:
        if end < len(value):
            return value[:start] + value[end + 1 :]
        if start > 0:
            return value[: start - 1]
        return "" if value.endswith("/") else None


@cache
def _pattern(library: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![^:])(?P<folder>[^:]*?){re.escape(library)}/?(?![^:])")
