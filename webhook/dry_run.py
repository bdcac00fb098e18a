"""Finding out whether the API server reaches the webhook, without storing anything."""

from kube.client import Client
from kube.objects import labels_of
from kube.resources import DEPLOYMENTS
from webhook.injection.labels import DISABLED, INJECTION_LABEL, MARKER_LABEL


def webhook_answers(client: Client, namespace: str) -> bool:
    """Raises ApiError if the dry run is refused.

    On either route, and whatever agents there are, the webhook takes the marker off a workload that has opted out.
    """
    labels = {"app": "kubegraft-probe"}
    template = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "probe", "image": "probe"}]}}
    marks = {MARKER_LABEL: "true", INJECTION_LABEL: DISABLED}
    probe = {
        "metadata": {"generateName": "kubegraft-probe-", "namespace": namespace, "labels": marks},
        "spec": {"replicas": 0, "selector": {"matchLabels": labels}, "template": template},
    }
    return MARKER_LABEL not in labels_of(client.dry_run().create(DEPLOYMENTS, probe))
