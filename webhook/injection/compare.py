"""Whether an injection that was found does the job of the one that is planned, so that it can stay.

Rewriting a template restarts its pods. So order, the API server's defaults and whatever other
webhooks have added never count as a difference.
"""

from collections.abc import Sequence
from typing import Any

from kube.objects import Obj, dig, digest
from kube.quantity import millis
from webhook.injection.apply import Injection

_INSTALLER_FIELDS = ("image", "command", "args", "env", "volumeMounts")


def is_current(found: Injection, planned: Injection) -> bool:
    if not _covers(found.annotations, planned.annotations) or found.options != planned.options:
        return False
    if set(found.pull_secrets) != set(planned.pull_secrets):
        return False
    # Equal stamps show that the same was planned, whatever a later webhook has made of it since.
    if planned.is_stamped:
        return _has_same_parts(found, planned)
    return (
        has_same_structure(found, planned)
        and security_context(found.installer) == security_context(planned.installer)
        and pull_policy(found.installer) == pull_policy(planned.installer)
    )


def stamp(installer: Obj, volumes: Sequence[Obj]) -> str:
    """A digest that two spellings of the same installer share. It is stored in templates, so it must not change."""
    normalised = {
        "imagePullPolicy": pull_policy(installer),
        "securityContext": security_context(installer),
        "resources": {name: str(amount) for name, amount in _amounts(installer).items()},
    }
    return digest([installer | normalised, volumes])


def injection_digest(found: Injection | None) -> str:
    """The same for a template and the pods that are made from it, whatever other webhooks do to those."""
    if found is None or not found.agent:
        return ""
    options = {name: found.runtime.essence(options) for name, options in found.options.items()}
    image = "" if found.is_stamped else str(dig(found.installer, "image")).partition("@")[0].rpartition("/")[2]
    parts = [found.author or found.agent, found.annotations, options, image]
    return digest([*parts, "broken"] if found.breaks_pods else parts)


def has_same_structure(found: Injection, planned: Injection) -> bool:
    """Whether the same installer delivers the agent through the same volumes to the same containers."""
    have, want = found.installer or {}, planned.installer or {}
    return (
        _has_same_parts(found, planned)
        and _covers(found.volumes, planned.volumes)
        and all(_covers(have.get(field), want[field]) for field in _INSTALLER_FIELDS if field in want)
        and _amounts(have) == _amounts(want)
    )


def pull_policy(installer: Obj | None) -> str:
    """The one given, or else the one that the API server fills in."""
    name, _, pinned = str(dig(installer, "image")).partition("@")
    tag = name.rpartition("/")[2].partition(":")[2]
    floating = tag == "latest" or not (tag or pinned)
    return dig(installer, "imagePullPolicy") or ("Always" if floating else "IfNotPresent")


def security_context(installer: Obj | None) -> Obj:
    """As the API server stores it."""
    context: Obj = _without_blanks(dig(installer, "securityContext") or {})
    return context


def _has_same_parts(found: Injection, planned: Injection) -> bool:
    return (
        found.installer is not None
        and found.volumes.keys() == planned.volumes.keys()
        and found.mounts.keys() == planned.mounts.keys()
        and _covers(found.mounts, planned.mounts)
    )


def _covers(have: Any, want: Any) -> bool:
    """Whether everything in `want` is in `have`, in any order."""
    if isinstance(want, dict):
        return isinstance(have, dict) and all(_covers(have.get(key), value) for key, value in want.items())
    if isinstance(want, list):
        return isinstance(have, list) and all(
            item in have or any(_covers(candidate, item) for candidate in have) for item in want
        )
    return bool(have == want)


def _amounts(installer: Obj) -> dict[str, int]:
    """The server respells quantities: 0.1 becomes 100m."""
    return {
        f"{side}.{resource}": millis(amount)
        for side in ("limits", "requests")
        for resource, amount in (dig(installer, "resources", side) or {}).items()
    }


def _without_blanks(value: Any) -> Any:
    """The server drops empty lists and strings."""
    if not isinstance(value, dict):
        return value
    return {key: _without_blanks(each) for key, each in value.items() if each not in ([], "", None)}
