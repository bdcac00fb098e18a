"""Settings of Lightrun's kinds."""

from dataclasses import dataclass
from typing import Annotated

from controller.runtime.runtime import Runtime
from crds.rollout import Strategy

# How long an injected workload or a copy of a Secret that comes from a backup waits for its agent.
AGENT_GRACE_SECONDS = 600


@dataclass(frozen=True)
class LightrunSettings:
    excluded_namespaces: Annotated[
        tuple[str, ...], "Namespaces that the webhook's registration leaves out, so that status can say so."
    ] = ()
    rollout_strategy: Annotated[Strategy, "For agents that do not set spec.rollout.strategy."] = "Paced"
    rollout_max_concurrent: Annotated[int, "How many workloads with ready pods may roll at once, in all."] = 5
    cluster_agents: Annotated[bool, "Work on ClusterLightrunAgents too. With --namespaces they are off."] = True
    pod_injection: Annotated[
        bool, "Whether the webhook's registration has its entry for pods, so that status can say so."
    ] = True

    def has_cluster_agents(self, runtime: Runtime) -> bool:
        return self.cluster_agents and not runtime.namespaces
