"""Facts that a pod spec can state in more than one way."""

from collections.abc import Iterable

from kube.objects import Obj, dig
from kube.quantity import millis

_OS_LABELS = ("kubernetes.io/os", "beta.kubernetes.io/os")


def runs_on_windows(pod: Obj) -> bool:
    stated = [dig(pod, "os", "name"), *(dig(pod, "nodeSelector", label) for label in _OS_LABELS)]
    terms = dig(pod, "affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution", "nodeSelectorTerms")
    return "windows" in stated or (bool(terms) and all(map(_rules_out_linux, terms)))


def _rules_out_linux(term: Obj) -> bool:
    return any(
        dig(test, "key") in _OS_LABELS
        and (dig(test, "operator"), dig(test, "values")) in (("In", ["windows"]), ("NotIn", ["linux"]))
        for test in dig(term, "matchExpressions") or ()
    )


def request_of(container: Obj, resource: str) -> int:
    """In thousandths. A request that is left out is as high as the limit."""
    resources = container.get("resources")
    return millis(dig(resources, "requests", resource) or dig(resources, "limits", resource) or 0)


def is_guaranteed(containers: Iterable[Obj]) -> bool:
    """Whether a pod of these containers has the highest QoS class."""
    return all(
        (limit := dig(container, "resources", "limits", resource)) and millis(limit) == request_of(container, resource)
        for container in containers
        for resource in ("cpu", "memory")
    )
