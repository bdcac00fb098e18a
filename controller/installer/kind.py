"""Installer, as the controller and the command line see it."""

from controller.installer.reconciler import InstallerReconciler
from controller.installer.settings import InstallerSettings
from controller.runtime.deployer import DeployerSettings
from controller.runtime.downloads import DownloadSettings
from controller.runtime.kind import Kind, Upstream

INSTALLERS = Kind(
    reconcilers=(InstallerReconciler,),
    settings=(InstallerSettings, DeployerSettings, DownloadSettings),
    upstream=Upstream("inception"),
)
