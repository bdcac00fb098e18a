"""The verdict on an agent's Secret, which the webhook goes by."""

import base64
import hashlib
from collections.abc import Sequence

from controller.agents.workloads import Workload
from crds.lightrun import AgentSpec, CredentialsMode
from kube.objects import Obj, condition_of, dig
from webhook.injection.names import SECRET_KEYS
from webhook.injection.planning import credentials_mode
from webhook.injection.removal import take_apart

INCOMPLETE = ""


def fingerprint(secret: Obj, agent_uid: str) -> str:
    """A digest of the two values, or INCOMPLETE. Salted, so that equal Secrets cannot be told from it."""
    values = [dig(secret, "data", key) or "" for key in SECRET_KEYS]
    if not all(base64.b64decode(value).strip() for value in values):
        return INCOMPLETE
    return hashlib.sha256("\n".join([agent_uid, *values]).encode()).hexdigest()[:16]


def verdict(previous: Obj, spec: AgentSpec, found: str | None, carriers: Sequence[Workload]) -> Obj:
    """The next `status.credentials`, given the Secret's fingerprint, or None if there is no Secret."""
    current = previous | {"secretName": spec.secret_name, "mode": _mode(previous, spec, carriers)}
    if not found:
        return current | {"state": "Missing" if found is None else "Incomplete"}
    # Another Secret's name changes the template by itself, and must not roll the pods a second time.
    same_secret = previous.get("lastValidSecretName") == spec.secret_name
    if same_secret and previous.get("fingerprint", found) != found:
        current["rotation"] = found
    return current | {"state": "Valid", "lastValidSecretName": spec.secret_name, "fingerprint": found}


def _mode(previous: Obj, spec: AgentSpec, carriers: Sequence[Workload]) -> CredentialsMode:
    """Recorded so that a workload which is deleted and made again gets the mode it had."""
    in_use = previous.get("mode")
    if not in_use and carriers and (graft := take_apart(carriers[0].as_object()).graft):
        in_use = graft.mode
    return credentials_mode(spec, in_use)


def inherited(agent: Obj, spec: AgentSpec) -> Obj:
    """Upstream wrote this reason only after reading the Secret, so pods may be running on it."""
    worked = dig(condition_of(agent, "Ready"), "reason") == "reconcileSucceeded"
    return {"lastValidSecretName": spec.secret_name} if worked else {}
