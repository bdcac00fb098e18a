"""What a Feature's status leaves out about its release: which kinds would do, and why an ArmadaChart fails."""

from collections.abc import Iterable, Sequence

from controller.feature.evaluation import NOT_ENABLED, release_labels
from controller.feature.readiness import RELEASES, problem_of
from crds.armada import CHART
from kube.client import Client
from kube.errors import KubeError, NotFound
from kube.objects import Obj, dig
from kube.selectors import to_query
from kubegraft.diagnose.explain.features import FeatureNode
from kubegraft.diagnose.states import ResourceState


def add_details(client: Client, nodes: Iterable[FeatureNode], features: Sequence[Obj]) -> None:
    sets = {feature["metadata"]["name"]: dig(feature, "spec", "featureSet") for feature in features}
    for node in nodes:
        if not node.cause or not sets.get(node.name):
            continue
        try:
            selector = to_query(release_labels(node.name, sets[node.name]))
        except ValueError:  # a name that is too long for a label
            continue
        if node.reason == NOT_ENABLED:
            kinds = " or ".join(resource.kind for resource in RELEASES)
            node.details = [f"a {kinds} with the labels {selector} would enable it"]
        elif node.reason == "ReleaseNotReady":
            node.details = _unready_charts(client, selector)


def _unready_charts(client: Client, selector: str) -> list[str]:
    """Their messages are not copied to a Feature, which more people may read. Here the user's own rights decide."""
    try:
        charts = list(client.items(CHART.resource, labels=selector))
    except NotFound:
        return []
    except KubeError as error:
        return [f"ArmadaCharts were not looked at: {error}"]
    states = (ResourceState.of(chart) for chart in charts if problem_of(chart))
    return [
        f"{each.kind} {each.namespace}/{each.name} is {each.state}. {each.reason}: {each.message}" for each in states
    ]
