"""Labels, annotations and variables. All are public, and those above the last block are SWCK's."""

from crds.skywalking import GROUP
from kube.objects import Obj, annotations_of

NAMESPACE_LABEL = "swck-injection"
ENABLED = "enabled"
POD_LABEL = "swck-java-agent-injected"

SIDECAR_PREFIX = "sidecar.skywalking.apache.org/"
AGENT_PREFIX = "agent.skywalking.apache.org/"
PLUGINS_PREFIX = "plugins.skywalking.apache.org/"
CONTAINERS_ANNOTATION = "strategy.skywalking.apache.org/inject.Container"
# By the folder that holds the jars.
PLUGIN_ANNOTATIONS = {
    "optional-plugins": "optional.skywalking.apache.org",
    "optional-reporter-plugins": "optional-reporter.skywalking.apache.org",
    "bootstrap-plugins": "bootstrap.skywalking.apache.org",
}
SUCCEEDED_ANNOTATION = f"{SIDECAR_PREFIX}succeed"
ERROR_ANNOTATION = f"{SIDECAR_PREFIX}error"

SERVICE_OPTION, SERVICE_VARIABLE = "agent.service_name", "SW_AGENT_NAME"
BACKEND_OPTION, BACKEND_VARIABLE = "collector.backend_service", "SW_AGENT_COLLECTOR_BACKEND_SERVICES"

AGENT_ANNOTATION = f"{GROUP}/agent"
REVISION_ANNOTATION = f"{GROUP}/agent-revision"
INSTALLER_ANNOTATION = f"{GROUP}/agent-installer"
OPTION_ANNOTATION = f"{GROUP}/agent-option"
# Stands for an SwAgent's name where a pod matches none. No object can have it.
NO_RESOURCE = "(defaults)"

_SETTINGS = (SIDECAR_PREFIX, AGENT_PREFIX, PLUGINS_PREFIX, CONTAINERS_ANNOTATION, *PLUGIN_ANNOTATIONS.values())


def asks_for_agent(pod_labels: dict[str, str]) -> bool:
    return pod_labels.get(POD_LABEL, "").lower() == "true"


def is_marked(pod: Obj) -> bool:
    """Whether it says that it has the agent. SWCK and kubegraft both write this, and both go by it."""
    return annotations_of(pod).get(SUCCEEDED_ANNOTATION, "").lower() == "true"


def settings_of(pod: Obj) -> dict[str, str]:
    """The annotations with which a user steers its injection."""
    return {
        key: value
        for key, value in annotations_of(pod).items()
        if key.startswith(_SETTINGS) and key not in (SUCCEEDED_ANNOTATION, ERROR_ANNOTATION)
    }
