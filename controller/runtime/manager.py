"""The controller process: campaign, work while leading, and campaign again after a loss."""

import threading
from collections.abc import Callable, Sequence

import structlog
from prometheus_client import Gauge

from controller.runtime.delegation import ControllerElection, DelegateElection
from controller.runtime.election import Election
from controller.runtime.runtime import Runtime
from controller.runtime.settings import RuntimeSettings
from controller.runtime.term import Term
from kube.client import Client
from kube.objects import Key

log = structlog.get_logger()
_LEADER = Gauge("kubegraft_leader", "1 while this replica is the one doing the work.")


class Manager:
    def __init__(
        self,
        client: Client,
        settings: RuntimeSettings,
        namespaces: Sequence[str],
        kinds: Sequence[str],
        install: Callable[[Runtime], None],
    ) -> None:
        self._client, self._namespaces, self._install = client, namespaces, install
        self._own_namespace = settings.own_namespace or client.namespace
        self._settings, self._kinds = settings, kinds
        self._election = _election(client, settings, self._own_namespace, kinds) if settings.leader_elect else None

    def unready(self) -> str:
        """A standby that can read the Lease is ready too, or a rolling update would never finish."""
        return self._election.problem if self._election else ""

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            if term := (self._election.campaign(stop) if self._election else Term()):
                self._lead(term, stop)

    def _lead(self, term: Term, stop: threading.Event) -> None:
        # Nothing carries over between terms: another leader may have been at work meanwhile.
        memory = self._settings.memory_budget()
        runtime = Runtime(self._client, term, self._namespaces, self._own_namespace, memory, self._kinds)
        self._install(runtime)
        runtime.start()
        _LEADER.set(1)
        while term.remaining > 0 and not stop.wait(0.2):
            pass
        _LEADER.set(0)
        if not stop.is_set():
            log.warning("lost the Lease; stopping work")
        if runtime.stop() and stop.is_set() and self._election:
            self._election.release()


def _election(client: Client, settings: RuntimeSettings, namespace: str, kinds: Sequence[str]) -> Election:
    lease = Key(namespace, settings.lease_name)
    if settings.delegated_by:
        return DelegateElection(client, lease, settings.lease_seconds, Key(namespace, settings.delegated_by), kinds)
    return ControllerElection(client, lease, settings.lease_seconds, settings.delegated_kinds)
