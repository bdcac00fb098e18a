"""Whether there are agents that ask for something which is switched off."""

from collections.abc import Iterator
from itertools import product

from crds.cluster_agent import CLUSTER_AGENT
from kube.objects import Key, Obj, dig, is_deleting
from kubegraft.diagnose.checks import Check, failed, some
from kubegraft.diagnose.connection import Connection
from kubegraft.diagnose.doctor.installation import Installation, discover
from kubegraft.diagnose.doctor.processes import reinstall
from kubegraft.diagnose.registration import NO_POD_ENTRY, POD_ROUTE, entry_for
from webhook.injection.agents.lightrun.kinds import LIGHTRUN_KINDS
from webhook.injection.select import CLUSTER_PREFIX


def check_agents(connection: Connection, installation: Installation) -> Iterator[Check]:
    yield from _pod_selectors(connection, installation)
    if not installation.has_cluster_agents:
        yield from _cluster_agents(connection, installation)


def _pod_selectors(connection: Connection, installation: Installation) -> Iterator[Check]:
    if installation.registration is None or entry_for(installation.registration, POD_ROUTE):
        return
    client = connection.client
    places = product(LIGHTRUN_KINDS, installation.controller.namespaces)
    agents = [obj for kind, namespace in places for obj in client.items_if_served(kind.definition.resource, namespace)]
    agents += client.items_if_served(CLUSTER_AGENT.resource) if installation.has_cluster_agents else []
    in_force = (obj for obj in agents if dig(obj, "spec", "enabled") is not False and not is_deleting(obj))
    if idle := [_name(obj) for obj in in_force if dig(obj, "spec", "podSelector") is not None]:
        message = f"no pod is injected for {some(idle)}: {NO_POD_ENTRY.message}"
        cure = f"{reinstall(connection, installation)} --set=webhook.pods.enabled=true"
        yield failed("Agents", NO_POD_ENTRY.code, message, cure)


def _cluster_agents(connection: Connection, installation: Installation) -> Iterator[Check]:
    agents = connection.client.items_if_served(CLUSTER_AGENT.resource)
    if agents and not any(each.has_cluster_agents for each in discover(connection.client, "")):
        message = (
            f"nothing reconciles {some(map(_name, agents))}: "
            "cluster agents need kinds.lightrun.clusterAgents, and a chart without namespaces"
        )
        if installation.controller.namespaces == [""]:
            cure = f"{reinstall(connection, installation)} --set=kinds.lightrun.clusterAgents=true"
        else:
            cure = connection.kubectl("get", CLUSTER_AGENT.resource.plural)
        yield failed("Agents", "ClusterAgentsOff", message, cure)


def _name(agent: Obj) -> str:
    key = Key.of(agent)
    return f"{agent['kind']} {key}" if key.namespace else CLUSTER_PREFIX + key.name
