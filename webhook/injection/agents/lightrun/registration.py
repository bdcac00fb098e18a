"""The name and the tags under which an agent registers, which may come from the workload."""

import re
from typing import NamedTuple

from crds.lightrun import PLACEHOLDER, AgentSpec
from kube.objects import labels_of
from webhook.injection.labels import MARKER_LABEL
from webhook.injection.target import Target

_PLACEHOLDER = re.compile(PLACEHOLDER, re.ASCII)


class Registration(NamedTuple):
    name: str
    tags: tuple[str, ...]

    @classmethod
    def of(cls, spec: AgentSpec, target: Target | None = None) -> "Registration":
        if target is None or not spec.has_templates:
            return cls(spec.agent_name, tuple(spec.agent_tags))
        values = _values(target)
        filled = dict.fromkeys(_fill(template, values) for template in spec.agent_tag_templates)
        tags = *spec.agent_tags, *(tag for tag in filled if tag and tag not in spec.agent_tags)
        return cls(_fill(spec.agent_name_template, values) or spec.agent_name, tags)


def _values(target: Target) -> dict[str, str]:
    """A workload's own labels come before those of its pods."""
    labels, workload = labels_of(target.template) | target.labels, target.workload
    values = {f"labels.{key}": value for key, value in labels.items() if key != MARKER_LABEL}
    return values | {"name": workload.name, "namespace": target.namespace, "kind": workload.kind}


def _fill(template: str, values: dict[str, str]) -> str:
    """Empty if a value is lacking."""
    if not all(values.get(name) for name in _PLACEHOLDER.findall(template)):
        return ""
    return _PLACEHOLDER.sub(lambda match: str(values[match[1]]), template)
