"""Lightrun's kinds, and which of them a resource is."""

from crds.cluster_agent import CLUSTER_AGENT
from kube.objects import Obj
from webhook.injection.agents.base import kind_meant_by
from webhook.injection.agents.lightrun.agent import LightrunAgent
from webhook.injection.agents.lightrun.java import LightrunJavaAgent
from webhook.injection.agents.lightrun.loaders import LightrunNodeAgent, LightrunPythonAgent

LightrunKind = type[LightrunAgent]

LIGHTRUN_KINDS: tuple[LightrunKind, ...] = (LightrunJavaAgent, LightrunNodeAgent, LightrunPythonAgent)
_BY_NAME = {kind.definition.resource.kind: kind for kind in LIGHTRUN_KINDS}


def kind_of(resource: Obj) -> LightrunKind:
    if resource["kind"] == CLUSTER_AGENT.resource.kind:
        return kind_meant_by(resource, LIGHTRUN_KINDS)
    return _BY_NAME[resource["kind"]]


def agent_of(resource: Obj) -> LightrunAgent:
    return kind_of(resource).of(resource)
