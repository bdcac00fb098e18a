"""Whether the API server will still store an object once an agent has been added to it."""

import orjson

from kube.objects import annotations_of
from webhook.injection.target import Target

MAX_ANNOTATION_BYTES = 256 * 1024
# etcd's default. The JSON that is measured here is larger than what is stored.
MAX_OBJECT_BYTES = 1536 * 1024
# Left for what is added later: the record of a step, Kubernetes' own annotations, and status.
ANNOTATION_MARGIN = 1024
OBJECT_MARGIN = 32 * 1024


def excess(target: Target, *, is_new: bool) -> str:
    """Completes a sentence about what is too large. Empty if nothing is.

    A template that is not new has been stored already, and is not worth a restart to gain a margin.
    """
    margin = ANNOTATION_MARGIN if is_new else 0
    if annotation_bytes(target.annotations) + margin > MAX_ANNOTATION_BYTES:
        return "its annotations would pass 256 KiB"
    if not is_new:
        return ""
    if annotation_bytes(annotations_of(target.template)) + margin > MAX_ANNOTATION_BYTES:
        return "the annotations of its pods would pass 256 KiB"
    if len(orjson.dumps([target.annotations, target.template], default=str)) + OBJECT_MARGIN > MAX_OBJECT_BYTES:
        return "it would pass the 1.5 MiB that etcd stores"
    return ""


def annotation_bytes(annotations: dict[str, str]) -> int:
    return len("".join([f"{key}{value}" for key, value in annotations.items()]).encode())
