"""Settings of the LightrunJavaAgent kind."""

from dataclasses import dataclass
from typing import Annotated

from crds.rollout import Strategy


@dataclass(frozen=True)
class LightrunSettings:
    excluded_namespaces: Annotated[
        tuple[str, ...], "Namespaces that the webhook's registration leaves out, so that status can say so."
    ] = ()
    rollout_strategy: Annotated[Strategy, "For agents that do not set spec.rollout.strategy."] = "Paced"
    rollout_max_concurrent: Annotated[int, "How many workloads with ready pods may roll at once, in all."] = 5
