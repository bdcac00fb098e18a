"""ArmadaChart, as the controller and the command line see it."""

from controller.armada.reconciler import ChartReconciler
from controller.armada.settings import ArmadaSettings
from controller.runtime.deployer import DeployerSettings
from controller.runtime.downloads import DownloadSettings
from controller.runtime.kind import Kind, Upstream

ARMADA = Kind(
    reconcilers=(ChartReconciler,),
    settings=(ArmadaSettings, DeployerSettings, DownloadSettings),
    upstream=Upstream("armada-operator", lease="cac83074.airshipit.org"),
)
