"""What the command line calls an agent. Agents of different kinds may share a name."""

from webhook.injection.agents.lightrun.kinds import LIGHTRUN_KINDS, LightrunKind
from webhook.injection.select import CLUSTER_PREFIX

DEFAULT_KIND = LIGHTRUN_KINDS[0]
"""The one that a bare name means, if several have an agent of that name."""


def qualified(kind: LightrunKind, name: str) -> str:
    """As `rollout` takes it: NAME, lrna/NAME or cluster/NAME. `name` is what templates and pods call the agent."""
    if kind is DEFAULT_KIND or name.startswith(CLUSTER_PREFIX):
        return name
    return f"{kind.definition.short_names[0]}/{name}"
