"""Settings of the ArmadaChart kind."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Annotated


@dataclass(frozen=True)
class ArmadaSettings:
    helm_binary: Annotated[str, "The helm to run: a path, or a name on PATH. Helm 3.13 or later, or Helm 4."] = "helm"
    helm_history: Annotated[int, "How many revisions of a release are kept."] = 10
    armada_interval: Annotated[
        timedelta, "How often an ArmadaChart's source is fetched again and its objects are checked for drift."
    ] = timedelta(minutes=10)

    def __post_init__(self) -> None:
        if self.helm_history < 3:
            raise ValueError("--helm-history: must be at least 3, for a good revision, a failed one and the rollback")
