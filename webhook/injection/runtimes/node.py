"""Node.js, which loads the file that --require names before the application, and exits if it is missing."""

import re
from functools import cache

from webhook.injection.runtimes.one_variable import OneVariableRuntime


class Node(OneVariableRuntime):
    variables = ("NODE_OPTIONS",)
    separator = " "
    # Node.js ignores every option after a word that is none, such as those that an entrypoint script appends.
    can_refer = False

    def option(self, file: str, flags: str) -> str:
        return f"--require={file}"

    def option_name(self, library: str) -> str:
        return "--require"

    def pattern(self, library: str) -> re.Pattern[str]:
        return _pattern(library)


@cache
def _pattern(library: str) -> re.Pattern[str]:
    return re.compile(rf"(?<!\S)(?:--require[= ]|-r )(?P<folder>\S*?){re.escape(library)}(?!\S)", re.ASCII)
