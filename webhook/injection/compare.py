"""Whether an injection that was found does the job of the one that is planned, so that it can stay.

Rewriting a template restarts its pods. So order, the API server's defaults and whatever other
webhooks have added never count as a difference.
"""

from typing import Any

from kube.objects import Obj, dig
from kube.quantity import millis
from webhook.injection.apply import Injection

_INSTALLER_FIELDS = ("image", "command", "args", "env", "volumeMounts")


def is_current(found: Injection, planned: Injection) -> bool:
    """Whether it is what we would write today, or have written in an earlier release."""
    return (
        has_same_structure(found, planned)
        and _covers(found.annotations, planned.annotations)
        and found.options == planned.options
        and security_context(found) == security_context(planned)
        and pull_policy(found) == pull_policy(planned)
    )


def has_same_structure(found: Injection, planned: Injection) -> bool:
    """Whether the same installer delivers the agent through the same volumes to the same containers."""
    if found.installer is None or planned.installer is None:
        return False
    have, want = found.installer, planned.installer
    return (
        found.volumes.keys() == planned.volumes.keys()
        and found.mounts.keys() == planned.mounts.keys()
        and _covers(found.volumes, planned.volumes)
        and _covers(found.mounts, planned.mounts)
        and all(_covers(have.get(field), want[field]) for field in _INSTALLER_FIELDS if field in want)
        and _amounts(have) == _amounts(want)
    )


def pull_policy(injection: Injection) -> str:
    """The installer's: the one given, or else the one that the API server fills in."""
    name, _, digest = str(dig(injection.installer, "image")).partition("@")
    tag = name.rpartition("/")[2].partition(":")[2]
    floating = tag == "latest" or not (tag or digest)
    return dig(injection.installer, "imagePullPolicy") or ("Always" if floating else "IfNotPresent")


def security_context(injection: Injection) -> Obj:
    """The installer's, as the API server stores it."""
    context: Obj = _without_blanks(dig(injection.installer, "securityContext") or {})
    return context


def _covers(have: Any, want: Any) -> bool:
    """Whether everything in `want` is in `have`, in any order."""
    if isinstance(want, dict):
        return isinstance(have, dict) and all(_covers(have.get(key), value) for key, value in want.items())
    if isinstance(want, list):
        return isinstance(have, list) and all(
            item in have or any(_covers(candidate, item) for candidate in have) for item in want
        )
    return bool(have == want)


def _amounts(installer: Obj) -> dict[tuple[str, str], int]:
    """The server respells quantities: 0.1 becomes 100m."""
    return {
        (side, resource): millis(amount)
        for side in ("limits", "requests")
        for resource, amount in (dig(installer, "resources", side) or {}).items()
    }


def _without_blanks(value: Any) -> Any:
    """The server drops empty lists and strings."""
    if not isinstance(value, dict):
        return value
    return {key: _without_blanks(each) for key, each in value.items() if each not in ([], "", None)}
