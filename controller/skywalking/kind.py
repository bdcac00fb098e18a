"""SkyWalking's kinds, as the controller and the command line see them."""

from controller.runtime.kind import Kind, Upstream
from controller.skywalking.agents.reconciler import SwAgentReconciler
from controller.skywalking.configs.reconciler import ConfigReconciler
from controller.skywalking.server.reconciler import OapServerReconciler
from controller.skywalking.settings import OapServerSettings, SkyWalkingSettings
from controller.skywalking.ui.reconciler import UiReconciler
from crds.skywalking.agent import SW_AGENT
from crds.skywalking.server import OAP_SERVER
from kube.resources import CONFIG_MAPS, PODS

_SWCK = Upstream("skywalking-swck", does_more=True)

OAP_SERVERS = Kind(reconcilers=(OapServerReconciler,), settings=(OapServerSettings,), upstream=_SWCK)

SKYWALKING = Kind(
    reconcilers=(SwAgentReconciler, UiReconciler, ConfigReconciler),
    settings=(SkyWalkingSettings,),
    upstream=_SWCK,
    needs_own_crd=True,  # the webhook holds pods back by a status field that only ours has
    permissions={CONFIG_MAPS: "get list watch create update delete", PODS: "list watch"},
    webhook_permissions=dict.fromkeys([SW_AGENT.resource, OAP_SERVER.resource], "list watch"),
)
