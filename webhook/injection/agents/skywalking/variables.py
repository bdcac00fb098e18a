"""What a container gets beside the option: the SwAgent's variables, its service's name and its backend's address."""

import re
from collections.abc import Sequence

from kube.objects import Obj, dig
from webhook.injection.agents.skywalking.names import BACKEND_OPTION, BACKEND_VARIABLE, SERVICE_VARIABLE
from webhook.injection.runtimes.base import effective_entry
from webhook.injection.target import Target, mounts_of

STOCK_VALUES = {SERVICE_VARIABLE: "Your_ApplicationName", BACKEND_VARIABLE: "127.0.0.1:11800"}
"""What the agent's own agent.config falls back on. With either variable empty, the agent stops the JVM."""


def variables_for(
    container: Obj, target: Target, mount_path: str, given: Sequence[Obj], defaults: dict[str, str]
) -> list[Obj]:
    """`given` are the SwAgent's entries. `defaults` are what to fill in where nothing else may set it."""
    offered = {entry["name"]: entry for entry in given}
    added = {name: entry for name, entry in offered.items() if effective_entry(container, name) is None}
    for name, stock in STOCK_VALUES.items():
        own, ours = effective_entry(container, name), offered.get(name)
        if own and not _is_empty(own, target):
            continue
        added.pop(name, None)
        if ours and not _is_empty(ours, target):
            added[name] = ours
        elif own or (name in defaults and not _has_unseen_settings(container, mount_path)):
            # Charts leave unused variables empty, so one that is gets a value in any case.
            added[name] = {"name": name, "value": defaults.get(name, stock)}
    return list(added.values())


def may_have_backend(container: Obj, target: Target, mount_path: str) -> bool:
    """Whether anything in an injected container's spec may give the agent an address."""
    if BACKEND_OPTION in str([container.get(field) for field in ("env", "command", "args")]):
        return True
    if entry := effective_entry(container, BACKEND_VARIABLE):
        return not _is_empty(entry, target) and entry.get("value") != STOCK_VALUES[BACKEND_VARIABLE]
    return _has_unseen_settings(container, mount_path)


def _has_unseen_settings(container: Obj, mount_path: str) -> bool:
    """From envFrom, or from an agent.config of its own. A variable of ours would hide them."""
    folders = (f"{each.get('mountPath')}/" for each in mounts_of(container))
    return bool(container.get("envFrom")) or any(each.startswith(f"{mount_path}/config/") for each in folders)


def _is_empty(entry: Obj, target: Target) -> bool:
    """A reference to a label or an annotation that the pod lacks is empty too."""
    path = dig(entry, "valueFrom", "fieldRef", "fieldPath") or ""
    if found := re.fullmatch(r"metadata\.(labels|annotations)\['(.*)'\]", path):
        return not dig(target.obj, "metadata", found[1], found[2])
    return not (entry.get("valueFrom") or (entry.get("value") or "").strip())
