"""The JVM option that loads the agent, with the agent's own options after it.

Their values are read twice. The JVM splits its variables at spaces, and takes one layer of quotes off. The agent
splits what is left at ',' and '=', except between quotes of either kind, which it drops.
"""

import re
from functools import cache

from webhook.injection.agents.skywalking import names
from webhook.injection.agents.skywalking.settings import MAX_ANNOTATION, Settings, invalid
from webhook.injection.runtimes.jvm import Jvm

LIBRARY = "/skywalking-agent.jar"
_READ_BY_THE_JVM = ("JAVA_TOOL_OPTIONS", *Jvm.variables)


class QuotingJvm(Jvm):
    def pattern(self, library: str) -> re.Pattern[str]:
        return _pattern(library)


@cache
def _pattern(library: str) -> re.Pattern[str]:
    flags = r'(?P<flags>=(?:"[^"]*+"|\S)*+)?'
    return re.compile(rf"(?<!\S)-javaagent:(?P<folder>\S*?){re.escape(library)}{flags}(?!\S)", re.ASCII)


def option_for(settings: Settings, annotations: dict[str, str]) -> str:
    """Raises CannotInject."""
    option = settings.option or f"-javaagent:{settings.mount_path}{LIBRARY}"
    flags = ",".join(
        f"{key.partition('/')[2]}={_value(key, value, settings.variable)}"
        for key, value in sorted(annotations.items())
        if key.startswith((names.AGENT_PREFIX, names.PLUGINS_PREFIX))
    )
    if not flags:
        return option
    found = _pattern(LIBRARY).search(option)
    end, separator = (found.end(), "," if found["flags"] else "=") if found else (len(option), "=")
    return option[:end] + separator + flags + option[end:]


def _value(key: str, written: str, variable: str) -> str:
    # SWCK leaves the quoting to its users, so a value may have some already.
    value = written.strip()
    while len(value) > 1 and value[0] == value[-1] and value[0] in "'\"" and len(value) <= MAX_ANNOTATION:
        value = value[1:-1]
    if "'" in value or '"' in value or not value.isprintable() or len(value) > MAX_ANNOTATION:
        cure = "give such a value through the option's SW_ variable instead"
        raise invalid(key, f"must be one line of at most {MAX_ANNOTATION} characters, with no quotes inside it; {cure}")
    if not value.strip() and key.partition("/")[2] in (names.SERVICE_OPTION, names.BACKEND_OPTION):
        raise invalid(key, "is empty, which would keep the JVM from starting; give it a value, or remove it")
    if not re.search(r"[ ,=]|\$\(", value):
        return value
    if variable in _READ_BY_THE_JVM:
        return f"\"'{value}'\""
    if " " in value:
        raise invalid(key, f"has a space, at which a start script would split {variable}; remove it")
    # A script may or may not take a layer off. Either way the agent then sees an odd number of quotes on each side.
    return f'"\'"{value}"\'"'
