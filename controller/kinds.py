"""Every kind that the controller can reconcile, by the name that switches it on."""

from dataclasses import dataclass
from typing import Annotated, Any

from controller.agents.reconciler import AgentReconciler
from controller.agents.settings import LightrunSettings
from controller.armada.reconciler import ChartReconciler
from controller.armada.settings import ArmadaSettings
from controller.feature.reconciler import FeatureReconciler
from controller.feature.sets import FeatureSetReconciler
from controller.installer.reconciler import InstallerReconciler
from controller.installer.settings import InstallerSettings
from controller.oapserver.reconciler import OapServerReconciler
from controller.oapserver.settings import OapServerSettings
from controller.runtime.deployer import DeployerSettings
from controller.runtime.downloads import DownloadSettings
from controller.runtime.reconciler import Reconciler


@dataclass(frozen=True)
class Kind:
    reconcilers: tuple[type[Reconciler[Any]], ...]
    """Each is called with the runtime, then with an instance of each class in `settings`."""
    settings: tuple[type, ...] = ()


KINDS = {
    "lightrun": Kind((AgentReconciler,), (LightrunSettings,)),
    "feature": Kind((FeatureReconciler, FeatureSetReconciler)),
    "installer": Kind((InstallerReconciler,), (InstallerSettings, DeployerSettings, DownloadSettings)),
    "armada": Kind((ChartReconciler,), (ArmadaSettings, DeployerSettings, DownloadSettings)),
    "oapserver": Kind((OapServerReconciler,), (OapServerSettings,)),
}


@dataclass(frozen=True)
class KindSettings:
    kinds: Annotated[tuple[str, ...], "The kinds to work on."] = tuple(KINDS)

    def __post_init__(self) -> None:
        if unknown := [name for name in self.kinds if name not in KINDS]:
            raise ValueError(f"--kinds: there is no {unknown[0]!r}; choose from {', '.join(KINDS)}")
