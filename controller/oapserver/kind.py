"""OAPServer, as the controller and the command line see it."""

from controller.oapserver.reconciler import OapServerReconciler
from controller.oapserver.settings import OapServerSettings
from controller.runtime.kind import Kind, Upstream

OAP_SERVERS = Kind(
    reconcilers=(OapServerReconciler,),
    settings=(OapServerSettings,),
    upstream=Upstream("skywalking-swck", does_more=True),
)
