"""The agent that a name without a kind stands for."""

import click

from kube.client import Client
from kube.discovery import Discovery
from kube.errors import Forbidden, KubeError
from kube.objects import Key, Obj
from kubegraft import terminal
from kubegraft.agent_names import DEFAULT_KIND, qualified
from webhook.injection.agents.lightrun.kinds import LIGHTRUN_KINDS, LightrunKind


def agent_named(client: Client, key: Key) -> Obj:
    """A Java agent has first claim to its name. Any other must be known to be the only one that has it."""
    found: dict[LightrunKind, Obj] = {}
    refusals: list[Forbidden] = []
    discovery = Discovery(client)
    for kind in LIGHTRUN_KINDS:
        try:
            if agent := client.find(kind.definition.resource, key):
                found[kind] = agent
        except Forbidden as error:
            if discovery.serves(kind.definition.resource):
                refusals.append(error)

    others = " or ".join(qualified(kind, key.name) for kind in found if kind is not DEFAULT_KIND)
    if agent := found.get(DEFAULT_KIND):
        if others:
            terminal.warn(f"{key.name} means the {agent['kind']}; for its namesake, write {others}")
        return agent
    if len(found) > 1:
        raise click.UsageError(f"several agents in namespace {key.namespace} are called {key.name}; write {others}")
    if refusals and found:
        raise KubeError(f"cannot tell which agent {key.name} means; write {others} if it is that one: {refusals[0]}")
    if refusals:
        raise refusals[0]
    if not found:
        raise KubeError(f"there is no agent {key.name} in namespace {key.namespace}")
    return next(iter(found.values()))
