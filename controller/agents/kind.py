"""Lightrun's agents, as the controller and the command line see them."""

from controller.agents.cleanup import AgentCleanup
from controller.agents.cluster import ClusterAgentReconciler
from controller.agents.reconciler import AgentReconciler
from controller.agents.settings import LightrunSettings
from controller.runtime.kind import Kind, Upstream
from crds.lightrun import AGENT
from kube.resources import CONFIG_MAPS, PODS, SECRETS
from webhook.injection.target import WORKLOADS

LIGHTRUN = Kind(
    reconcilers=(AgentReconciler, ClusterAgentReconciler),
    settings=(LightrunSettings,),
    cleanup=AgentCleanup,
    upstream=Upstream("lightrun-k8s-operator", lease="5b425f09.lightrun.com"),
    needs_own_crd=True,  # the webhook goes by status fields that only ours has
    permissions={
        **dict.fromkeys([AGENT.resource, *WORKLOADS.values()], "list watch patch"),
        CONFIG_MAPS: "get list watch create update",
        SECRETS: "get list watch",
        PODS: "list watch create delete",
    },
    webhook_permissions={AGENT.resource: "get list watch"},
)
