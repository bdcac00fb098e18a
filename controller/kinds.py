"""Every kind that the controller can reconcile, by the name that switches it on."""

from dataclasses import dataclass
from typing import Annotated

from controller.agents.kind import LIGHTRUN
from controller.armada.kind import ARMADA
from controller.feature.kind import FEATURES
from controller.installer.kind import INSTALLERS
from controller.skywalking.kind import OAP_SERVERS, SKYWALKING

KINDS = {
    "lightrun": LIGHTRUN,
    "feature": FEATURES,
    "installer": INSTALLERS,
    "armada": ARMADA,
    "oapserver": OAP_SERVERS,
    "skywalking": SKYWALKING,
}
# SWCK may still be at work on these, in a cluster that gave kubegraft only its OAPServers.
_OFF_BY_DEFAULT = ("skywalking",)


@dataclass(frozen=True)
class KindSettings:
    kinds: Annotated[tuple[str, ...], "The kinds to work on. There is also skywalking."] = tuple(
        name for name in KINDS if name not in _OFF_BY_DEFAULT
    )

    def __post_init__(self) -> None:
        if unknown := [name for name in self.kinds if name not in KINDS]:
            raise ValueError(f"--kinds: there is no {unknown[0]!r}; choose from {', '.join(KINDS)}")
