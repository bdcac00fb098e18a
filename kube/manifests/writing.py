"""From values to text that both PyYAML and Kubernetes read back the same."""

import re
from collections.abc import Iterable
from typing import Any

import yaml

from kube.manifests.scalars import TAG, WORDS

# Kubernetes drops every underscore before it tries a number, and knows more ways to write a time.
_NOT_TEXT = "|".join(
    [
        *filter(None, WORDS),
        r"[-+]?(?=[0-9_.])[0-9_]*(\.[0-9_]*)?([eE][-+_0-9]+)?",
        r"[-+_]*0_*[xXoObB][-+_0-9a-fA-F]+",
        r"\d{4}-\d\d?-\d\d?([Tt ].*)?",
    ]
)


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _text(dumper: _Dumper, text: str) -> yaml.ScalarNode:
    # Only double quotes preserve the line breaks that are not a newline.
    style = '"' if re.search("[\r\x85\u2028\u2029]", text) else "|" if "\n" in text else None
    return dumper.represent_scalar(f"{TAG}str", text, style=style)


# Text that a resolver would give another tag is put in quotes. Which tag makes no difference.
_Dumper.add_implicit_resolver(f"{TAG}float", re.compile(rf"(?:{_NOT_TEXT})\Z"), None)
_Dumper.add_representer(str, _text)


def dump(document: Any, *, sort_keys: bool = False) -> str:
    return yaml.dump(document, Dumper=_Dumper, sort_keys=sort_keys, allow_unicode=True, width=1 << 30)


def dump_all(documents: Iterable[Any]) -> str:
    return "---\n".join(map(dump, documents))
