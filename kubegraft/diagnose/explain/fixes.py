"""For each reason why a workload is not injected, the command that removes it.

A command touches that workload only, or comes with a sentence that says what else it affects.
"""

import json
from dataclasses import dataclass

from crds.core import LabelSelector
from kube.objects import Key, Obj, dig, labels_of
from kubegraft.diagnose.connection import Connection
from webhook.injection.agents.lightrun.agent import LightrunAgent
from webhook.injection.agents.lightrun.names import SECRET_KEYS
from webhook.injection.labels import DISABLED, INJECTION_LABEL
from webhook.injection.reasons import Code
from webhook.injection.target import Target, template_of


@dataclass(frozen=True)
class Fixes:
    connection: Connection
    workload: Obj

    @property
    def subject(self) -> str:
        return f"{self.workload['kind'].lower()}/{Key.of(self.workload).name}"

    def kubectl(self, *words: str) -> str:
        return self.connection.kubectl(*words, namespace=Key.of(self.workload).namespace)

    def kubegraft(self, *words: str) -> str:
        return self.connection.kubegraft(*words, "-n", Key.of(self.workload).namespace)

    def patch(self, subject: str, changes: Obj) -> str:
        return self.kubectl("patch", subject, "--type=merge", "-p", json.dumps(changes, separators=(",", ":")))

    def for_reason(self, code: str, agent: LightrunAgent) -> str:
        """Where only the user can choose between the ways out, the command opens what has to change."""
        spec, resource = agent.spec, _resource(agent)
        if spec is None:
            return self.kubectl("edit", resource)
        match code:
            case Code.SECRET_MISSING:
                values = (f"--from-literal={key}={key.upper()}" for key in SECRET_KEYS)
                return self.kubectl("create", "secret", "generic", spec.secret_name, *values)
            case Code.SECRET_INCOMPLETE | Code.SECRET_INVALID:
                return self.patch(f"secret/{spec.secret_name}", {"stringData": {k: k.upper() for k in SECRET_KEYS}})
            case Code.CONFIG_MAP_UNAVAILABLE:
                return self.kubectl("describe", f"configmap/{agent.config_map_key(agent.key).name}")
            case Code.HALTED:
                return self.kubegraft("rollout", "retry", agent.name)
            case Code.DISABLED:
                return self.patch(resource, {"spec": {"enabled": True}})
            case Code.NO_MATCHING_CONTAINER | Code.UNSUPPORTED_POD if not spec.named:
                return self.kubectl("label", "--overwrite", self.subject, f"{INJECTION_LABEL}={DISABLED}")
            case _ if not spec.named:
                pass
            case Code.NO_MATCHING_CONTAINER:
                first = dig(template_of(self.workload), "spec", "containers")[0]["name"]
                return self.patch(resource, {"spec": {"containerSelector": [first]}})
            case Code.VARIABLE_NOT_LITERAL if not spec.agent_env_var_fallback:
                return self.patch(resource, {"spec": {"agentEnvVarFallback": True}})
            case Code.VALUE_TOO_LONG:
                return self.patch(resource, {"spec": {"agentEnvVarName": "JDK_JAVA_OPTIONS"}})
            case Code.NAME_CLASH | Code.UNSUPPORTED_POD | Code.UNMATCHED_CONTAINERS:
                return self.kubectl("edit", resource, self.subject)
        return self.kubectl("edit", self.subject)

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
        containers = {each.get("name") for each in Target.of(self.workload).containers}
        if have.keys() & {change.partition("=")[0].removesuffix("-") for change in changes}:
            return ""
        if not agent.spec or containers.isdisjoint(agent.spec.container_selector):
            return ""
        return self.kubectl("label", self.subject, *changes)


def shared_by(agent: LightrunAgent) -> str:
    """Ends a message whose cure is for the agent as a whole."""
    return f". The command affects every workload that {agent.name} selects" if _selects(agent) else ""


def spec_caveat(agent: LightrunAgent) -> str:
    """Ends a message that may advise a change to the spec."""
    return f". A change to {agent.name} may restart every workload that it selects" if _selects(agent) else ""


def _selects(agent: LightrunAgent) -> bool:
    return agent.selector is not None and not agent.selector.named


def _resource(agent: LightrunAgent) -> str:
    return f"{agent.definition.resource.kind.lower()}/{agent.name}"
