"""For each reason why a workload is not injected, the command that removes it.

A command touches that workload only, or comes with a sentence that says what else it affects.
"""

import json
from dataclasses import dataclass

from crds.core import LabelSelector
from kube.objects import Key, Obj, labels_of
from kubegraft.agent_names import qualified
from kubegraft.diagnose.connection import Connection
from webhook.injection.agents.lightrun.agent import LightrunAgent
from webhook.injection.agents.lightrun.installer import mounted_secret
from webhook.injection.agents.lightrun.kinds import LIGHTRUN_KINDS
from webhook.injection.agents.lightrun.names import SECRET_KEYS
from webhook.injection.labels import DISABLED, INJECTION_LABEL
from webhook.injection.reasons import Code
from webhook.injection.target import Target

_RESTARTABLE = ("Deployment", "StatefulSet", "DaemonSet")


@dataclass(frozen=True)
class Fixes:
    connection: Connection
    workload: Obj
    home: str = ""
    """kubegraft's own namespace, if that is known."""

    @property
    def subject(self) -> str:
        kind, group = self.workload["kind"].lower(), self.workload["apiVersion"].rpartition("/")[0]
        return f"{kind}{f'.{group}' if '.' in group else ''}/{Key.of(self.workload).name}"

    def kubectl(self, *words: str) -> str:
        return self.connection.kubectl(*words, namespace=Key.of(self.workload).namespace)

    def rollout(self, verb: str, agent: LightrunAgent) -> str:
        where = () if agent.is_cluster else ("-n", agent.key.namespace)
        return self.connection.kubegraft("rollout", verb, qualified(type(agent), agent.name), *where)

    def restart(self) -> str:
        """No command for the others: deleting the pod of a Job or of an operator may lose work."""
        is_known = self.workload["kind"] in _RESTARTABLE and self.workload["apiVersion"] == "apps/v1"
        return self.kubectl("rollout", "restart", self.subject) if is_known else ""

    def show(self, agent: LightrunAgent) -> str:
        return self.kubectl("describe", _resource(agent))

    def patch(self, subject: str, changes: Obj) -> str:
        return self.kubectl(*_patch(subject, changes))

    def _beside_secret(self, agent: LightrunAgent, *words: str) -> str:
        return self.connection.kubectl(*words, namespace=agent.key.namespace or self.home or "KUBEGRAFT_NAMESPACE")

    def for_reason(self, code: str, agent: LightrunAgent) -> str:
        """Where only the user can choose between the ways out, the command opens what has to change."""
        spec, resource = agent.spec, _resource(agent)
        if spec is None:
            return self.kubectl("edit", resource)
        match code:
            case Code.SECRET_MISSING:
                values = (f"--from-literal={key}={key.upper()}" for key in SECRET_KEYS)
                return self._beside_secret(agent, "create", "secret", "generic", spec.secret_name, *values)
            case Code.SECRET_INCOMPLETE | Code.SECRET_INVALID:
                changes = {"stringData": {key: key.upper() for key in SECRET_KEYS}}
                return self._beside_secret(agent, *_patch(f"secret/{spec.secret_name}", changes))
            case Code.SECRET_NOT_COPIED:
                return self.kubectl("describe", f"secret/{mounted_secret(spec)}")
            case Code.CONFIG_MAP_UNAVAILABLE:
                return self.kubectl("describe", f"configmap/{agent.config_map_key(agent.key).name}")
            case Code.HALTED | Code.HELD_BACK:
                return self.rollout("retry", agent)
            case Code.PODS_REFUSED:
                return self.show(agent)
            case Code.DISABLED:
                return self.patch(resource, {"spec": {"enabled": True}})
            case _ if spec.pod_selector:
                pass
            case Code.NO_MATCHING_CONTAINER | Code.UNSUPPORTED_POD if _selects(agent) and not self._taken(agent):
                return self.kubectl("label", "--overwrite", self.subject, f"{INJECTION_LABEL}={DISABLED}")
            case _ if _selects(agent):
                pass
            case Code.NO_MATCHING_CONTAINER:
                names = [each["name"] for each in Target.of(self.workload).containers]
                first = min(names, key=lambda name: name in self._taken(agent))
                return self.patch(resource, {"spec": {"containerSelector": [first]}})
            case Code.VARIABLE_NOT_LITERAL if len(agent.runtime.variables) > 1 and not spec.agent_env_var_fallback:
                return self.patch(resource, {"spec": {"agentEnvVarFallback": True}})
            case Code.VALUE_TOO_LONG:
                return self.patch(resource, {"spec": {"agentEnvVarName": "JDK_JAVA_OPTIONS"}})
            case Code.NAME_CLASH | Code.UNSUPPORTED_POD | Code.UNMATCHED_CONTAINERS:
                return self.kubectl("edit", resource, self.subject)
        return self.kubectl("edit", self.subject)

    def _taken(self, agent: LightrunAgent) -> set[str]:
        """The containers that load an agent of another kind, which they would lose if the workload opted out."""
        target = Target.of(self.workload)
        others = (kind.find(target, None) for kind in LIGHTRUN_KINDS if kind is not type(agent))
        return {name for found in others if found for name in found.options}

    def for_near_miss(self, agent: LightrunAgent) -> str:
        """Make an agent want this workload. Empty if its labels or containers say that it is something else."""
        if agent.selector is None or agent.selector.labels is None:
            name, kind = Key.of(self.workload).name, self.workload["kind"]
            target = {"workloadName": name, "workloadType": kind, "deploymentName": None}
            return self.patch(_resource(agent), {"spec": target})
        have, selector = labels_of(self.workload), LabelSelector.model_validate(agent.selector.labels)
        changes = [f"{key}={value}" for key, value in selector.match_labels.items() if have.get(key) != value]
        for test in selector.match_expressions:
            value = have.get(test.key)
            if (test.operator == "In" and value not in test.values) or (test.operator == "Exists" and value is None):
                changes.append(f"{test.key}={next(iter(test.values), 'true')}")
            elif value is not None and (
                test.operator == "DoesNotExist" or (test.operator == "NotIn" and value in test.values)
            ):
                changes.append(f"{test.key}-")
        if have.keys() & {change.partition("=")[0].removesuffix("-") for change in changes}:
            return ""
        if not agent.spec or not Target.of(self.workload).containers_matching(agent.spec.container_selector):
            return ""
        return self.kubectl("label", self.subject, *changes)


def shared_by(agent: LightrunAgent) -> str:
    """Ends a message whose cure is for the agent as a whole."""
    name = qualified(type(agent), agent.name)
    return f". The command affects every workload that {name} selects" if _selects(agent) else ""


def spec_caveat(agent: LightrunAgent) -> str:
    """Ends a message that may advise a change to the spec."""
    name = qualified(type(agent), agent.name)
    return f". A change to {name} may restart every workload that it selects" if _selects(agent) else ""


def _selects(agent: LightrunAgent) -> bool:
    return agent.is_cluster or (agent.selector is not None and not agent.selector.named)


def _resource(agent: LightrunAgent) -> str:
    definition = agent.cluster_definition if agent.is_cluster and agent.cluster_definition else agent.definition
    return f"{definition.resource.kind.lower()}/{agent.key.name}"


def _patch(subject: str, changes: Obj) -> tuple[str, ...]:
    return "patch", subject, "--type=merge", "-p", json.dumps(changes, separators=(",", ":"))
