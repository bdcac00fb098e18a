"""Checking an agent's Secret. The webhook reads no Secrets, and goes by the result."""

import base64
import hashlib
import re
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import NamedTuple

from controller.agents.workloads import CachedWorkload
from controller.runtime.clock import Clock
from crds.lightrun import AgentSpec, Credentials, CredentialsMode
from kube.objects import Obj, dig, digest, timestamp, version_of
from webhook.injection.agents.lightrun.agent import LightrunAgent
from webhook.injection.agents.lightrun.installer import credentials_mode, mode_of
from webhook.injection.agents.lightrun.names import SECRET_KEYS

INCOMPLETE = ""
# The installer passes the values to `sed` as they are.
_UNSAFE = re.compile(rb"[\r\n&|\\]")

# Two tools may fight over a Secret. After a few rotations in a row, the values must stay as they are
# for ever longer before the next, so that pods stop restarting however fast or slowly they flap.
FREE_ROTATIONS = 3
FIRST_WAIT_SECONDS = 10
QUIET_SECONDS = 12 * 3600


class Values(NamedTuple):
    """All that is kept of a Secret."""

    fingerprint: str
    version: str
    """Tells this version of this Secret from any other, and says nothing about its values."""
    digest: str
    """Without a salt, to compare it with its copies. It is never shown."""
    unsafe_as: tuple[CredentialsMode, ...] = ()

    @classmethod
    def of(cls, secret: Obj, agent_uid: str) -> "Values":
        values = [base64.b64decode(dig(secret, "data", key) or "") for key in SECRET_KEYS]
        unsafe_as: tuple[CredentialsMode, ...] = ()
        if any(_UNSAFE.search(value.rstrip(b"\n")) for value in values):
            unsafe_as = "Files", "Environment"
        elif any(value.endswith(b"\n") for value in values):
            unsafe_as = ("Environment",)  # the installer drops those from a file
        version = digest([secret["metadata"]["uid"], version_of(secret)])
        return cls(fingerprint(secret, agent_uid), version, fingerprint(secret, ""), unsafe_as)


def fingerprint(secret: Obj, agent_uid: str) -> str:
    """A digest of the two values, or INCOMPLETE. Salted, so that equal Secrets cannot be told from it."""
    values = [dig(secret, "data", key) or "" for key in SECRET_KEYS]
    if not all(base64.b64decode(value).strip() for value in values):
        return INCOMPLETE
    return hashlib.sha256("\n".join([agent_uid, *values]).encode()).hexdigest()[:16]


def checked(
    previous: Credentials | None, secret_name: str, found: Values | None, mode: CredentialsMode, clock: Clock
) -> Credentials:
    """The next `status.credentials`. `found` is None if there is no Secret."""
    current = previous.model_copy() if previous else Credentials()
    current.secret_name, current.mode = secret_name, mode
    if found is None:
        current.state = "Missing"
    elif found.fingerprint == INCOMPLETE:
        current.state = "Incomplete"
    elif mode in found.unsafe_as:
        current.state = "Invalid"
    elif current.last_valid_secret_name == secret_name and current.fingerprint:
        current.state = "Valid"
        _rotate(current, found.fingerprint, found.version, clock)
    else:
        # Another Secret's name changes the template by itself, and must not roll the pods a second time.
        current.state, current.last_valid_secret_name = "Valid", secret_name
        current.fingerprint, current.latest = found.fingerprint, ""
    return current


def _rotate(current: Credentials, found: str, version: str, clock: Clock) -> None:
    changed_at = datetime.fromisoformat(current.changed_at) if current.changed_at else clock.now
    if found != (current.latest or current.fingerprint):
        if (clock.now - changed_at).total_seconds() > QUIET_SECONDS:
            current.recent_rotations = 0
        changed_at, current.changed_at = clock.now, timestamp(clock.now)
    current.latest = "" if found == current.fingerprint else found
    if current.latest and clock.has_passed(wait_before_rotation(current), changed_at):
        # Values that were stamped once may come back, and agents that share a Secret must agree on this.
        current.rotation = version
        current.fingerprint, current.latest = found, ""
        current.recent_rotations += 1


def wait_before_rotation(current: Credentials) -> int:
    excess = current.recent_rotations - FREE_ROTATIONS
    return 0 if excess < 0 else min(FIRST_WAIT_SECONDS << 2 * excess, QUIET_SECONDS)


def mode_for(
    kind: type[LightrunAgent],
    spec: AgentSpec,
    previous: Credentials | None,
    injected: Callable[[], Sequence[CachedWorkload]],
) -> CredentialsMode:
    """It is recorded, so that a workload which is deleted and made again gets the mode that it had."""
    in_use = previous.mode if previous else None
    if not in_use and (workloads := injected()):
        in_use = mode_of(kind.names, kind.find(workloads[0].target(), None))
    return credentials_mode(spec, in_use)
