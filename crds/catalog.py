"""Every definition, grouped by the switch that turns its kind on. Run it to regenerate the YAML."""

from pathlib import Path

from crds import armada, cluster_agent, feature, installer, lightrun, loader_agents
from crds.definition import AnyDefinition
from crds.skywalking.agent import SW_AGENT
from crds.skywalking.config import CONFIG
from crds.skywalking.server import OAP_SERVER
from crds.skywalking.ui import UI
from kube import manifests

DEFINITIONS: dict[str, tuple[AnyDefinition, ...]] = {
    "lightrun": (lightrun.AGENT, loader_agents.NODE_AGENT, loader_agents.PYTHON_AGENT, cluster_agent.CLUSTER_AGENT),
    "feature": (feature.FEATURE, feature.FEATURE_SET),
    "installer": (installer.INSTALLER,),
    "armada": (armada.CHART,),
    "oapserver": (OAP_SERVER,),
    "skywalking": (SW_AGENT, UI, CONFIG),
}

_HEADER = "# Generated from the models in crds/ by `make generate`.\n"


def generated_files() -> dict[Path, str]:
    """Contents by path. A chart cannot read outside its folder, so it gets its own copy."""
    files = {}
    for switch, definitions in DEFINITIONS.items():
        for definition in definitions:
            name = f"{definition.resource.plural}.yaml"
            text = _HEADER + manifests.dump(definition.manifest())
            files[Path("crds", name)] = files[Path("charts/kubegraft/files/crds", switch, name)] = text
    return files


if __name__ == "__main__":
    for path, text in generated_files().items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
