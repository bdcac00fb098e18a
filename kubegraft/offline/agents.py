"""The agents of an input as the controller would leave them, and the namespaces in which they work."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass

from crds.cluster_agent import CLUSTER_AGENT, definition_for
from crds.lightrun import AGENT, AgentSpec, AgentStatus, Credentials
from kube import selectors
from kube.objects import Key, Obj, dig, labels_of
from kubegraft.offline import validation
from kubegraft.offline.inputs import Item
from kubegraft.offline.streams import refuse
from kubegraft.offline.workloads import metadata_problems
from webhook.injection.agents.lightrun.java import LightrunJavaAgent
from webhook.injection.agents.lightrun.names import SECRET_KEYS
from webhook.injection.labels import ENABLED, INJECTION_LABEL

_NAME_LABEL = "kubernetes.io/metadata.name"


@dataclass(frozen=True)
class Declared:
    item: Item
    agent: LightrunJavaAgent
    spec: AgentSpec


class Agents:
    def __init__(self, items: Sequence[Item], namespace: str) -> None:
        """`namespace` is that of objects which name none."""
        self.declared = _declared(items, namespace)
        self._labels: dict[str, dict[str, str]] = {}
        if any(not key.namespace for key in self.declared):
            for item in (each for each in items if each.is_a("v1", "Namespace")):
                refuse([*item.repeats(), *metadata_problems(item)])
                self._labels[item.name] = self._labels.get(item.name, {}) | labels_of(item.obj)

    def around(self, namespace: str) -> tuple[list[LightrunJavaAgent], list[LightrunJavaAgent]]:
        """Those that work in a namespace, and the cluster agents of which the input does not tell."""
        reach = [(each.agent, self._reaches(each.agent, namespace)) for each in self.declared.values()]
        return [agent for agent, does in reach if does], [agent for agent, does in reach if does is None]

    def _reaches(self, agent: LightrunJavaAgent, namespace: str) -> bool | None:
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


def _declared(items: Sequence[Item], namespace: str) -> dict[Key, Declared]:
    meant = [(item, found) for item in items if (found := validation.definition_of(item, [AGENT, CLUSTER_AGENT]))]
    refuse(problem for item, found in meant for problem in (*item.repeats(), *validation.check(item, found)))
    refuse(
        item.problem(("metadata", "name"), "is required, since workloads and the ConfigMap go by it")
        for item, _ in meant
        if not item.name
    )
    secrets = {Key(item.namespace or namespace, item.name): item.obj for item in items if item.is_a("v1", "Secret")}
    declared: dict[Key, Declared] = {}
    for item, definition in meant:
        obj, key = item.obj, Key((item.namespace or namespace) if definition.resource.namespaced else "", item.name)
        spec = definition_for(obj).parse(obj)
        if key in declared and declared[key].spec != spec:
            first = declared[key].item.problem((), "")
            refuse([item.problem((), f"it is also at {first.file}:{first.line}, with another spec; remove one")])
        # A cluster agent's Secret is never found: which namespace is kubegraft's own is not known here.
        status = _status(obj, spec, secrets.get(Key(key.namespace, spec.secret_name)))
        agent = LightrunJavaAgent.of(obj | {"metadata": obj["metadata"] | key._asdict(), "status": status.as_stored()})
        declared[key] = Declared(item, agent, spec)
    return declared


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
