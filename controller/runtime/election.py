"""Leader election over a Lease.

Clocks are never compared between machines. A candidate takes the Lease once it has seen it
unchanged for a whole duration, and the holder stops writing after two thirds of one.
"""

import socket
import threading
import time
import uuid
from collections.abc import Callable

import structlog

from controller.runtime.term import Term
from kube.client import Client
from kube.errors import Conflict, KubeError
from kube.objects import Key, Obj, dig, utcnow
from kube.resources import LEASES

log = structlog.get_logger()


class Election:
    def __init__(self, client: Client, lease: Key, seconds: int, clock: Callable[[], float] = time.monotonic) -> None:
        self._key, self._seconds, self._clock = lease, seconds, clock
        self._pace(seconds)
        self._client = client.with_timeout(max(self._interval, 1))
        self._identity = f"{socket.gethostname()}_{uuid.uuid4().hex[:12]}"
        self._observed: tuple[Obj, float] = ({}, 0.0)
        self._lock = threading.Lock()
        self.problem = "the Lease has not been read yet"

    def campaign(self, stop: threading.Event) -> Term | None:
        """Block until elected, or until `stop` is set. The term is then renewed until it ends."""
        while not stop.is_set():
            if term := self.try_to_acquire():
                threading.Thread(target=self._keep_renewing, args=(term,), name="lease", daemon=True).start()
                log.info("elected", lease=str(self._key), identity=self._identity)
                return term
            stop.wait(self._interval)
        return None

    def try_to_acquire(self) -> Term | None:
        began = self._clock()  # before the request, which may take any time to be answered
        return Term(began + self._validity, self._clock) if self._try_to_hold() else None

    def renew(self, term: Term) -> None:
        """Extend the term, or end it if it has run out or another holds the Lease."""
        with self._lock:
            began = self._clock()
            held = term.remaining > 0 and self._try_to_hold()
        if held:
            term.extend(began + self._validity)
        if held is False or term.remaining <= 0:
            term.end()

    def release(self) -> None:
        """Let a successor start at once. Only for when the term has ended and all its work with it."""
        with self._lock:
            try:
                lease = self._client.get(LEASES, self._key)
                if lease["spec"].get("holderIdentity") == self._identity:
                    self._client.replace(LEASES, {**lease, "spec": {**lease["spec"], "holderIdentity": ""}})
            except KubeError as error:
                log.warning("could not release the Lease; it will expire", error=str(error))

    def _pace(self, seconds: int) -> None:
        self._interval, self._validity = seconds / 7, seconds * 2 / 3

    def _annotations(self, lease: Obj, spec: Obj) -> dict[str, str]:
        """Those to write along with this spec. `lease` is as it was read, and empty if there is none."""
        return dict(dig(lease, "metadata", "annotations") or {})

    def _keep_renewing(self, term: Term) -> None:
        while term.remaining > 0:
            time.sleep(max(0, min(self._interval, term.remaining)))
            self.renew(term)
        term.end()

    def _try_to_hold(self) -> bool | None:
        """Whether the Lease is ours as of now; None if that could not be established."""
        try:
            held = self._hold(self._client.find(LEASES, self._key))
        except Conflict:
            held = None
        except KubeError as error:
            if str(error) != self.problem:
                log.warning("cannot use the Lease", lease=str(self._key), error=str(error))
            self.problem = str(error)
            return None
        self.problem = ""
        return held

    def _hold(self, lease: Obj | None) -> bool | None:
        spec = (lease or {}).get("spec") or {}
        if spec != self._observed[0] and lease:
            self._observed = spec, self._clock()
        # Someone who deletes the Lease has not thereby stopped its holder.
        last, seen = self._observed
        rival = last.get("holderIdentity") not in (None, "", self._identity)
        if rival and self._clock() - seen < last.get("leaseDurationSeconds", self._seconds):
            return False

        now = utcnow().strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        claim = {"holderIdentity": self._identity, "leaseDurationSeconds": self._seconds, "renewTime": now}
        if spec.get("holderIdentity") != self._identity:
            claim |= {"acquireTime": now, "leaseTransitions": spec.get("leaseTransitions", -1) + 1}
        annotated = {"annotations": self._annotations(lease or {}, spec | claim)}
        if lease:
            written = self._client.replace(
                LEASES, {**lease, "metadata": lease["metadata"] | annotated, "spec": spec | claim}
            )
        else:
            written = self._client.create(LEASES, {"metadata": self._key._asdict() | annotated, "spec": claim})
        self._observed = written["spec"], self._clock()
        return True
