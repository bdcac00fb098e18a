"""Lightrun's agents, as the controller and the command line see them."""

from controller.agents.cleanup import AgentCleanup
from controller.agents.cluster import ClusterAgentReconciler
from controller.agents.owners.restarts import ROLLOUTS
from controller.agents.reconciler import JavaAgentReconciler, NodeAgentReconciler, PythonAgentReconciler
from controller.agents.settings import LightrunSettings
from controller.runtime.kind import Kind, Upstream
from crds.cluster_agent import CLUSTER_AGENT
from kube.resources import CONFIG_MAPS, CONTROLLER_REVISIONS, EVENTS, JOBS, NAMESPACES, PODS, REPLICA_SETS, SECRETS
from webhook.injection.agents.lightrun.kinds import LIGHTRUN_KINDS
from webhook.injection.target import WORKLOADS

_AGENTS = [kind.definition.resource for kind in LIGHTRUN_KINDS]

LIGHTRUN = Kind(
    reconcilers=(JavaAgentReconciler, NodeAgentReconciler, PythonAgentReconciler, ClusterAgentReconciler),
    settings=(LightrunSettings,),
    cleanup=AgentCleanup,
    upstream=Upstream("lightrun-k8s-operator", lease="5b425f09.lightrun.com"),
    needs_own_crd=True,  # the webhook goes by status fields that only ours has
    permissions={
        **dict.fromkeys([*_AGENTS, *WORKLOADS.values()], "list watch patch"),
        CONFIG_MAPS: "get list watch create update",
        SECRETS: "get list watch",
        PODS: "list watch create delete",
    },
    webhook_permissions=dict.fromkeys(_AGENTS, "get list watch"),
)

# Needed as well, while cluster agents or the entry for pods are switched on.
CLUSTER_AGENT_PERMISSIONS = {
    CLUSTER_AGENT.resource: "list watch patch",
    SECRETS: "create update delete",
    REPLICA_SETS: "list",
    JOBS: "list",
    CONTROLLER_REVISIONS: "get",
}
CLUSTER_AGENT_WEBHOOK_PERMISSIONS = dict.fromkeys([CLUSTER_AGENT.resource, NAMESPACES], "get list watch")
POD_PERMISSIONS = {ROLLOUTS: "get patch", EVENTS: "list watch", REPLICA_SETS: "get", JOBS: "get"}
