"""Why no agent wants a workload or a pod, and which agent comes closest."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from kube.errors import Forbidden
from kube.objects import Key, labels_of
from kubegraft.agent_names import qualified
from kubegraft.diagnose.checks import Check, failed, some, unknown
from kubegraft.diagnose.explain.fixes import Fixes
from kubegraft.diagnose.fleet.setup import Setup
from kubegraft.next_pod import is_out_of_reach
from kubegraft.suggestions import closest
from webhook.injection.agents.lightrun.agent import LightrunAgent as Agent
from webhook.injection.pods import unreachable
from webhook.injection.reasons import Code
from webhook.injection.target import WORKLOADS, Target


@dataclass(frozen=True)
class Unwanted:
    setups: Sequence[Setup]
    """Of the kinds that it may have been meant for."""
    fixes: Fixes
    target: Target
    """A workload or a pod, as if it had not opted out."""

    def checks(self) -> Iterator[Check]:
        if check := self._namespace_not_selected():
            yield check
            return
        check = self._of_pod() if self.target.kind == "Pod" else self._of_workload()
        refusal = next(filter(None, (setup.cluster_refusal for setup in self.setups)), None)
        if refusal or any(setup.own_refusal for setup in self.setups):
            # With an agent that cannot be read, "none wants it" would be a guess.
            check = replace(check, result="warning", message=f"going by the agents that you may read, {check.message}")
        yield check
        if refusal:
            yield unknown("Agent", f"whether a cluster agent wants it is not known: {refusal}")

    def _namespace_not_selected(self) -> Check | None:
        namespace = self.target.namespace
        for setup in self.setups:
            for agent in setup.agents.values():
                is_elsewhere = namespace in setup.labels and not setup.works_in(agent, namespace)
                if agent.is_cluster and is_elsewhere and _would_select(agent, self.target):
                    message = (
                        f"{agent.name} would select it, but its namespaceSelector does not match the labels of "
                        f"{namespace}. Whoever can create a pod in a selected namespace can read the key"
                    )
                    return failed("Agent", "NamespaceNotSelected", message, self.fixes.show(agent))
        return None

    @property
    def _agents(self) -> list[Agent]:
        return [agent for setup in self.setups for agent in setup.agents_in(self.target.namespace)]

    def _of_pod(self) -> Check:
        cure = self.fixes.kubectl("apply", "-f", "AGENT.yaml")
        for agent in self._agents:
            if is_out_of_reach(agent, self.target.obj, self.fixes.workload):
                return failed("Agent", *unreachable(_name(agent)), cure)
        others = _for_others([each for each in self._agents if each.selects_pods])
        message = f"no {self._agent} has a spec.podSelector that matches its pods{others}; write one"
        return failed("Agent", Code.NO_AGENT.value, message, cure)

    def _of_workload(self) -> Check:
        code, target = Code.NO_AGENT.value, self.target
        live = [(each, each.selector) for each in self._agents if each.selector and not each.deleting]
        for agent, selector in live:
            named = None if agent.is_cluster else selector.named  # a cluster agent's may be in another namespace
            if named and closest(target.name, [named[1]], 0.8) and self._is_absent(*named):
                message = f"no {self._agent} names it; {_name(agent)} names {'/'.join(named)}, which does not exist"
                return failed("Agent", code, message, self.fixes.for_near_miss(agent))
        for agent, selector in live:
            if not selector.named and target.kind in selector.kinds and (cure := self.fixes.for_near_miss(agent)):
                message = (
                    f"no {self._agent} names it, and its own labels (not its pods') do not match those of "
                    f"{_name(agent)}; label it only if it runs {agent.runtime_name}"
                )
                return failed("Agent", code, message, cure)
        others = _for_others([agent for agent, _ in live])
        message = f"no {self._agent} names or selects it{others}; write one, starting from examples/agent.yaml"
        return failed("Agent", code, message, self.fixes.kubectl("apply", "-f", "AGENT.yaml"))

    @property
    def _agent(self) -> str:
        """As in: no Node agent names it."""
        return f"{self.setups[0].kind.runtime_name} agent" if len(self.setups) == 1 else "agent"

    def _is_absent(self, kind: str, name: str) -> bool:
        """An agent that serves another workload must not be suggested for this one."""
        try:
            return self.fixes.connection.client.find(WORKLOADS[kind], Key(self.target.namespace, name)) is None
        except Forbidden:
            return False


def _would_select(agent: Agent, target: Target) -> bool:
    if agent.deleting:
        return False
    if agent.selects_pods:
        return agent.matches_pod(labels_of(target.template))
    return agent.matches(target.kind, target.name, target.labels)


def _for_others(agents: Sequence[Agent]) -> str:
    return f"; those here are for others: {some(map(_name, agents))}" if agents else ""


def _name(agent: Agent) -> str:
    return qualified(type(agent), agent.name)
