"""Helm's errors: finding the cause, judging it, naming a cure, and keeping values out of it."""

import base64
import json
import re
from collections.abc import Collection, Iterator
from typing import Any

from controller.armada.helm.values import Values
from kube.objects import Obj
from kube.text import shorten

MAX_MESSAGE = 2000
# Anything shorter is no secret, and would match all over a message.
MIN_REDACTED = 4

_FORBIDDEN = re.compile(
    r'User \\?"\S+ cannot \w+ resource \S+ in API group \S+ (in the namespace \S+?"|at the cluster scope)'
)
_UNSERVED = re.compile(r'no matches for kind \\?"(\w+)')
# Helm has no exit codes, so its words have to do. A template's own `fail` is not here: it may rest on a lookup.
_LASTING = re.compile(
    r'" is invalid: |cannot unmarshal|parse error|template: \S+ executing |meet the specifications of the schema'
    r"|BackoffLimitExceeded|DeadlineExceeded|[Pp]od \S+ failed|status: Failed"
)
_CURES = {
    "is attempting to grant RBAC permissions not currently held": (
        "the chart makes a role with rights that its ServiceAccount lacks; give the account those rights, or the verbs "
        "escalate and bind on roles, or set the chart value deployer.clusterRole to cluster-admin"
    ),
    "from current release manifest": (
        "the release has objects of a kind that is no longer served; "
        "install its CRD again, or set data.upgrade.pre.cleanup to uninstall first"
    ),
}

_NAME = r"[a-z0-9][-.:a-z0-9]{0,252}"
# What stays readable even if a value spells a part of it. Names are no secret: whoever may list objects sees them.
_PUBLIC = (
    r'User "system:serviceaccount:[-.:\w]+" cannot \w+ resource "[-./\w]+" in API group "[-.\w]*"',
    rf'(?<=\w )"{_NAME}"(?= (?:is invalid|is forbidden|not found|already exists|with kind|in namespace))',
    rf'(?<=namespace )"{_NAME}"',
    r"(?<![-./\w])[-./\w]{1,253}/templates/[-./\w]+",
)


class HelmError(Exception):
    """Helm has failed. `cause` may quote values, so it is not the exception's text."""

    def __init__(self, code: str, errors: str) -> None:
        super().__init__(code)
        self.code, self.cause = code, cause_in(errors)

    @property
    def is_lasting(self) -> bool:
        """Whether the same chart and values can only fail again."""
        return bool(_LASTING.search(self.cause)) and "error calling lookup" not in self.cause

    @property
    def unserved_kinds(self) -> list[str]:
        return _UNSERVED.findall(self.cause)


def cause_in(errors: str) -> str:
    """Helm's own error, without the warnings before it and the stack trace after it."""
    found = re.search(r"(?ms)^Error: (.*?)(?=^helm\.go:\d+:|^level=|\Z)", errors)
    cause = found[1] if found else errors or "helm failed without saying why"
    if (refusal := _FORBIDDEN.search(errors)) and not _FORBIDDEN.search(cause):
        cause = cause.rstrip() + ": " + refusal[0].replace("\\", "")
    return cause


def message_for(values: Values, cause: str, names: Collection[str] = ()) -> str:
    """Fit for status. `names` are those of the release and its objects."""
    # A refused patch is quoted whole, with whatever the templates made of the values.
    text = re.sub(r'Invalid value: ("\{.*\}"|[\w.]*\{.*\})', "Invalid value", redact(cause, values.merged(), names))
    cures = [f"{cure}. Helm said:" for sign, cure in _CURES.items() if sign in cause]
    return shorten(" ".join([*cures, *text.split()]), MAX_MESSAGE)


def redact(message: str, values: Obj, names: Collection[str] = ()) -> str:
    """Helm and the API server quote what they refuse, as it was given, escaped, or in base64."""
    forms: set[str] = set()
    for text in _scalars(values):
        if len(text) >= MIN_REDACTED:
            encoded = base64.b64encode(text.encode(errors="replace")).decode()
            forms.update((text, json.dumps(text, ensure_ascii=False)[1:-1], encoded), map(str.strip, text.splitlines()))
    found = sorted((form for form in forms if len(form) >= MIN_REDACTED and form in message), key=len, reverse=True)
    if not found:
        return message
    known = [
        rf"(?<![-\w]){re.escape(name)}(?![-\w])" for name in names if re.fullmatch(_NAME, name) and name in message
    ]
    public = [each.span() for pattern in (*_PUBLIC, *known) for each in re.finditer(pattern, message)]

    def hidden(match: re.Match[str]) -> str:
        return match[0] if any(start <= match.start() and match.end() <= end for start, end in public) else "[value]"

    # A short value counts only as a whole word; a long one cannot be there by chance.
    pattern = "|".join(re.escape(form) if len(form) >= 8 else rf"(?<!\w){re.escape(form)}(?!\w)" for form in found)
    return re.sub(pattern, hidden, message)


def _scalars(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _scalars(each)
    elif not isinstance(value, bool | None):
        yield str(value)
