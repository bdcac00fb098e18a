"""The Java virtual machine."""

import re
from collections.abc import Iterator
from functools import cache

from kube.objects import Obj, Reason
from webhook.injection.reasons import Code
from webhook.injection.runtimes.base import LanguageRuntime

# Some Java 8 builds cut these two off at about 1024 bytes (JDK-8288483).
LIMITED_VARIABLES = ("JAVA_TOOL_OPTIONS", "_JAVA_OPTIONS")
MAX_BYTES = 1024


class Jvm(LanguageRuntime):
    # The JVM reads both in addition to JAVA_TOOL_OPTIONS, and images rarely set them. Java 8 knows only the first.
    variables = ("_JAVA_OPTIONS", "JDK_JAVA_OPTIONS")
    common_variables = (
        "JAVA_TOOL_OPTIONS",
        "JAVA_OPTS",
        "JAVA_OPTIONS",
        "JAVA_OPTS_APPEND",
        "JVM_OPTS",
        "CATALINA_OPTS",
    )

    def option(self, file: str, flags: str) -> str:
        return f"{self.option_name(file)}:{file}" + (f"={flags}" if flags else "")

    def option_name(self, library: str) -> str:
        return "-javaagent" if library.endswith(".jar") else "-agentpath"

    def pattern(self, library: str) -> re.Pattern[str]:
        return _pattern(self.option_name(library), library)

    def length_problem(self, variable: str, value: str) -> str:
        size = len(value.encode())
        if variable in LIMITED_VARIABLES and size > MAX_BYTES:
            return f"would be {size} bytes, and Java 8 may cut it at {MAX_BYTES}"
        return ""

    def remarks(self, container: Obj) -> Iterator[Reason]:
        values = " ".join([entry.get("value") or "" for entry in container.get("env") or ()])
        if "-agentlib:jdwp" in values or "-Xrunjdwp" in values:
            message = f"container {container['name']} also loads JDWP, which conflicts with the agent"
            yield Code.DEBUGGER_PRESENT.because(message)


@cache
def _pattern(name: str, library: str) -> re.Pattern[str]:
    return re.compile(rf"(?<!\S){name}:(?P<folder>\S*?){re.escape(library)}(?:=\S*)?(?!\S)", re.ASCII)
