"""Label selectors: matching them here, and writing them for the API server."""

import re
from collections.abc import Mapping

from kube.objects import Obj

_NAME = r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
LABEL_KEY = rf"([a-z0-9]([-a-z0-9.]{{0,251}}[a-z0-9])?/)?{_NAME}"
LABEL_VALUE = rf"({_NAME})?"


def matches(selector: Obj, labels: Mapping[str, str]) -> bool:
    """Whether labels satisfy a LabelSelector. An empty selector matches everything."""
    return all(labels.get(key) == value for key, value in (selector.get("matchLabels") or {}).items()) and all(
        _satisfies(requirement, labels) for requirement in selector.get("matchExpressions") or ()
    )


def allowed_values(selector: Obj) -> dict[str, list[str]]:
    """The labels that a LabelSelector requires to have one of some values."""
    listed = (each for each in selector.get("matchExpressions") or () if each["operator"] == "In")
    allowed = {each["key"]: each.get("values") or [] for each in listed}
    return allowed | {key: [value] for key, value in (selector.get("matchLabels") or {}).items()}


def _satisfies(requirement: Obj, labels: Mapping[str, str]) -> bool:
    value, listed = labels.get(requirement["key"]), requirement.get("values") or ()
    return {
        "In": value in listed,
        "NotIn": value not in listed,
        "Exists": value is not None,
        "DoesNotExist": value is None,
    }[requirement["operator"]]


def to_query(labels: Mapping[str, str]) -> str:
    """An equality selector. The syntax has no escapes, so text that is not a label is refused."""
    for key, value in labels.items():
        if not re.fullmatch(LABEL_KEY, key) or not re.fullmatch(LABEL_VALUE, value):
            raise ValueError(f"{key!r}: {value!r} is not a label; use up to 63 letters, digits, '-', '_' and '.'")
    return ",".join(f"{key}={value}" for key, value in sorted(labels.items()))
