"""What every agent's installer has by default, so that a pod is admitted with it wherever it is without."""

from kube.objects import Obj, dig

_COPIED_RESOURCES = ("cpu", "memory", "ephemeral-storage")

DEFAULT_SECURITY: Obj = {
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "runAsNonRoot": True,
    "seccompProfile": {"type": "RuntimeDefault"},
}
"""What Pod Security's `restricted` asks for."""


def resources_like(application: Obj) -> Obj:
    """They fit any LimitRange that the application fits, and keep the pod's QoS class.

    An init container has ended before the others start, so they add nothing to what the scheduler and a quota count.
    """
    sides = {side: dig(application, "resources", side) for side in ("limits", "requests")}
    copied = {
        side: {name: amounts[name] for name in _COPIED_RESOURCES if amounts.get(name) is not None}
        for side, amounts in sides.items()
        if isinstance(amounts, dict)
    }
    return {side: amounts for side, amounts in copied.items() if amounts}
