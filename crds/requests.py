"""Asking the controller to fetch and try again now, without a change to the resource's spec.

Each new value of the annotation is one request. The controller copies it into status, in the same
write that discards the earlier result, so a result that stands beside the copy is the request's own.
"""

from kube.objects import Obj, annotations_of

REQUESTED_AT = "kubegraft/reconcile-requested-at"
MAX_REQUEST = 256


def request_of(obj: Obj) -> str:
    return annotations_of(obj).get(REQUESTED_AT, "")[:MAX_REQUEST]
