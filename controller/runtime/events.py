"""Kubernetes Events."""

import structlog

from kube.client import FIELD_MANAGER, Client
from kube.errors import KubeError
from kube.objects import Key, Obj, timestamp, utcnow
from kube.resources import EVENTS
from kube.text import shorten

MAX_MESSAGE = 1024

log = structlog.get_logger()


def record(client: Client, about: Obj, code: str, message: str, *, warning: bool = False) -> None:
    """Log a change and attach it to an object. An Event that cannot be stored is not worth a retry."""
    (log.warning if warning else log.info)("changed", reason=code, message=message)
    key, now = Key.of(about), timestamp(utcnow())
    subject = {"apiVersion": about["apiVersion"], "kind": about["kind"], "uid": about["metadata"]["uid"]}
    event = {
        # Events about cluster-scoped objects belong in `default`.
        "metadata": {
            "generateName": f"{key.name[:50].rstrip('.-')}-",
            "namespace": key.namespace or "default",
        },
        "involvedObject": subject | key._asdict(),
        "type": "Warning" if warning else "Normal",
        "reason": code,
        "message": shorten(message, MAX_MESSAGE),
        "source": {"component": FIELD_MANAGER},
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
    }
    try:
        client.create(EVENTS, event)
    except KubeError as error:
        log.warning("could not store an Event", error=str(error))
