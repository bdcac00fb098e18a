"""The agents of an input as the controller would leave them, and the namespaces in which they work."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from crds.cluster_agent import AGENT_DEFINITIONS, definition_for
from crds.lightrun import AgentSpec, AgentStatus, Credentials
from kube import selectors
from kube.objects import Key, Obj, dig, labels_of
from kubegraft.offline import validation
from kubegraft.offline.inputs import Item
from kubegraft.offline.streams import refuse
from kubegraft.offline.workloads import metadata_problems
from webhook.injection.agents.lightrun.agent import LightrunAgent
from webhook.injection.agents.lightrun.kinds import LightrunKind, agent_of
from webhook.injection.agents.lightrun.names import SECRET_KEYS
from webhook.injection.labels import ENABLED, INJECTION_LABEL
from webhook.injection.select import agent_key

_NAME_LABEL = "kubernetes.io/metadata.name"


class AgentId(NamedTuple):
    kind: LightrunKind
    key: Key

    @classmethod
    def of(cls, agent: LightrunAgent) -> "AgentId":
        return cls(type(agent), agent.key)

    @classmethod
    def named(cls, kind: LightrunKind, namespace: str, name: str) -> "AgentId":
        """The one that an object of this namespace means by that name."""
        return cls(kind, agent_key(namespace, name))


@dataclass(frozen=True)
class Declared:
    item: Item
    agent: LightrunAgent
    spec: AgentSpec


class Agents:
    def __init__(self, items: Sequence[Item], namespace: str) -> None:
        """`namespace` is that of objects which name none."""
        self.declared = _declared(items, namespace)
        self._labels: dict[str, dict[str, str]] = {}
        if any(each.agent.is_cluster for each in self.declared.values()):
            for item in (each for each in items if each.is_a("v1", "Namespace")):
                refuse(metadata_problems(item))
                self._labels[item.name] = self._labels.get(item.name, {}) | labels_of(item.obj)

    def around(self, namespace: str) -> tuple[list[LightrunAgent], list[LightrunAgent]]:
        """Those that work in a namespace, and the cluster agents of which the input does not tell."""
        reach = [(each.agent, self._reaches(each.agent, namespace)) for each in self.declared.values()]
        return [agent for agent, does in reach if does], [agent for agent, does in reach if does is None]

    def _reaches(self, agent: LightrunAgent, namespace: str) -> bool | None:
        if not agent.is_cluster:
            return agent.key.namespace == namespace
        # Every namespace counts as enabled, and the API server labels each with its name.
        labels = {INJECTION_LABEL: ENABLED} | self._labels.get(namespace, {}) | {_NAME_LABEL: namespace}
        if namespace in self._labels:
            return agent.reaches(labels)
        wanted = (agent.selector.namespaces if agent.selector else None) or {}
        equalities, expressions = wanted.get("matchLabels", {}), wanted.get("matchExpressions", ())
        decidable = {
            "matchLabels": {key: value for key, value in equalities.items() if key in labels},
            "matchExpressions": [each for each in expressions if each["key"] in labels],
        }
        if not selectors.matches(decidable, labels):
            return False
        unknown = {*equalities, *(each["key"] for each in expressions)} - labels.keys()
        return None if unknown else True


def _declared(items: Sequence[Item], namespace: str) -> dict[AgentId, Declared]:
    meant = [(item, found) for item in items if (found := validation.definition_of(item, AGENT_DEFINITIONS))]
    refuse(problem for item, found in meant for problem in validation.check(item, found))
    refuse(
        item.problem(("metadata", "name"), "is required, since workloads and the ConfigMap go by it")
        for item, _ in meant
        if not item.name
    )
    secrets = {Key(item.namespace or namespace, item.name): item.obj for item in items if item.is_a("v1", "Secret")}
    # By the kind of the resource: two cluster agents of one name are one object, whatever their runtimes.
    declared: dict[tuple[str, Key], Declared] = {}
    for item, definition in meant:
        obj, key = item.obj, Key((item.namespace or namespace) if definition.resource.namespaced else "", item.name)
        spec = definition_for(obj).parse(obj)
        if (earlier := declared.get((obj["kind"], key))) and earlier.spec != spec:
            first = earlier.item.problem((), "")
            refuse([item.problem((), f"it is also at {first.file}:{first.line}, with another spec; remove one")])
        # A cluster agent's Secret is never found: which namespace is kubegraft's own is not known here.
        status = _status(obj, spec, secrets.get(Key(key.namespace, spec.secret_name)))
        agent = agent_of(obj | {"metadata": obj["metadata"] | key._asdict(), "status": status.as_stored()})
        declared[obj["kind"], key] = Declared(item, agent, spec)
    return {AgentId.of(each.agent): each for each in declared.values()}


def _status(agent: Obj, spec: AgentSpec, secret: Obj | None) -> AgentStatus:
    """What the controller would report. A Secret that is not in the input is taken to be in the cluster, and good."""
    status = AgentStatus.read(agent.get("status"), only=("credentials", "adoptedConfigHash"))
    complete = secret is None or all(_has_value(secret, key) for key in SECRET_KEYS)
    status.credentials = status.credentials or Credentials()
    status.credentials.secret_name = spec.secret_name
    status.credentials.state = "Valid" if complete else "Incomplete"
    return status


def _has_value(secret: Obj, key: str) -> bool:
    if (text := dig(secret, "stringData", key)) is not None:
        return bool(str(text).strip())
    try:
        return bool(base64.b64decode(str(dig(secret, "data", key) or "")).strip())
    except ValueError:
        return True  # encrypted, or a placeholder for a later step
