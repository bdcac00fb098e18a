"""Checking an agent's Secret. The webhook reads no Secrets, and goes by the result."""

import base64
import hashlib
from collections.abc import Sequence

from controller.agents.workloads import CachedWorkload
from crds.lightrun import AgentSpec, Credentials, CredentialsMode
from kube.objects import Obj, dig
from webhook.injection.agents.lightrun.agent import LightrunAgent
from webhook.injection.agents.lightrun.installer import credentials_mode, mode_of
from webhook.injection.agents.lightrun.names import SECRET_KEYS

INCOMPLETE = ""


def fingerprint(secret: Obj, agent_uid: str) -> str:
    """A digest of the two values, or INCOMPLETE. Salted, so that equal Secrets cannot be told from it."""
    values = [dig(secret, "data", key) or "" for key in SECRET_KEYS]
    if not all(base64.b64decode(value).strip() for value in values):
        return INCOMPLETE
    return hashlib.sha256("\n".join([agent_uid, *values]).encode()).hexdigest()[:16]


def checked(previous: Credentials | None, secret_name: str, found: str | None, mode: CredentialsMode) -> Credentials:
    """The next `status.credentials`, given the Secret's fingerprint, or None if there is no Secret."""
    current = previous.model_copy() if previous else Credentials()
    current.secret_name, current.mode = secret_name, mode
    if not found:
        current.state = "Missing" if found is None else "Incomplete"
        return current
    # Another Secret's name changes the template by itself, and must not roll the pods a second time.
    if current.last_valid_secret_name == secret_name and current.fingerprint not in ("", found):
        current.rotation = found
    current.state, current.last_valid_secret_name, current.fingerprint = "Valid", secret_name, found
    return current


def mode_for(
    kind: type[LightrunAgent], spec: AgentSpec, previous: Credentials | None, injected: Sequence[CachedWorkload]
) -> CredentialsMode:
    """It is recorded, so that a workload which is deleted and made again gets the mode that it had."""
    in_use = previous.mode if previous else None
    if injected and not in_use:
        in_use = mode_of(kind.names, kind.find(injected[0].target(), None))
    return credentials_mode(spec, in_use)
