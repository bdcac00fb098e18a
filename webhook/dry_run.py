"""Finding out whether the API server reaches the webhook, without storing anything."""

from kube.client import Client
from kube.objects import annotations_of, labels_of
from kube.resources import DEPLOYMENTS, PODS
from webhook.injection.agents.skywalking import names
from webhook.injection.installers import DEFAULT_SECURITY
from webhook.injection.labels import DISABLED, INJECTION_LABEL, MARKER_LABEL


class InjectedBySwck(Exception):
    """So ours had nothing to do."""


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


def skywalking_answers(client: Client, namespace: str) -> bool:
    """The same for SkyWalking's route, which marks every pod that asks as injected or not."""
    container = {"name": "probe", "image": "probe", "securityContext": DEFAULT_SECURITY}
    probe = {
        "metadata": {"generateName": "kubegraft-probe-", "namespace": namespace, "labels": {names.POD_LABEL: "true"}},
        "spec": {"containers": [container]},
    }
    created = client.dry_run().create(PODS, probe)
    if names.is_marked(created) and names.AGENT_ANNOTATION not in annotations_of(created):
        raise InjectedBySwck
    return names.is_marked(created) or names.ERROR_ANNOTATION in annotations_of(created)
