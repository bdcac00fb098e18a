"""The rules of an OAPServerConfig."""

from typing import NamedTuple

from controller.runtime.reconciler import GONE, Reconciler
from controller.runtime.request import Request
from controller.runtime.runtime import Runtime
from controller.skywalking.configs.overrides import files_of, revision_of, revisions_in
from controller.skywalking.parts.children import Blocked, Children, selection
from controller.skywalking.parts.names import OF_CONFIG, OF_SERVER
from controller.skywalking.parts.objects import Objects
from controller.skywalking.settings import SkyWalkingSettings
from crds.outcome import Outcome, Ready, Stalled, Waiting
from crds.skywalking.config import CONFIG, ConfigSpec, ConfigStatus
from crds.skywalking.server import OAP_SERVER
from kube.client import Selection
from kube.objects import Key, Obj, condition_of, dig, is_deleting
from kube.resources import CONFIG_MAPS, DEPLOYMENTS
from kube.rollout import Rollout
from kube.text import listed

ConfigRequest = Request[ConfigSpec, ConfigStatus]


class _Server(NamedTuple):
    key: Key
    version: str
    instances: int
    trouble: str

    @classmethod
    def of(cls, obj: Obj) -> "_Server | None":
        ready, instances = condition_of(obj, "Ready") or {}, dig(obj, "spec", "instances")
        trouble = f"{ready.get('reason')}: {ready.get('message')}" if ready.get("status") == "False" else ""
        server = cls(Key.of(obj), dig(obj, "spec", "version"), 1 if instances is None else instances, trouble)
        return None if is_deleting(obj) else server


class _Deployed(NamedTuple):
    key: Key
    revisions: Obj
    rollout: Rollout

    @classmethod
    def of(cls, obj: Obj) -> "_Deployed | None":
        return cls(Key.of(obj), revisions_in(obj), Rollout.of(obj)) if OF_SERVER.is_on(obj) else None


class ConfigReconciler(Reconciler[ConfigSpec, ConfigStatus]):
    definition = CONFIG
    workers = 1

    def __init__(self, runtime: Runtime, _settings: SkyWalkingSettings) -> None:
        super().__init__(runtime)
        self._children = Children(self, OF_CONFIG, [CONFIG_MAPS])
        self._servers = self.watch(
            Selection(OAP_SERVER.resource),
            _Server.of,
            lambda server: self.keys_in(server.key.namespace),
            index=lambda server: [(server.key.namespace, server.version)],
            optional=True,
        )
        self._deployments = self.watch(
            selection(DEPLOYMENTS), _Deployed.of, lambda each: self.keys_in(each.key.namespace)
        )

    def reconcile(self, request: ConfigRequest) -> Outcome:
        files = files_of(request.spec)
        # Without files too: SWCK mounts one for every config, and pods that it made would not start without it.
        config_map = Objects(OF_CONFIG, request.key).child(
            CONFIG_MAPS, "configmap", **({"data": files} if files else {})
        )
        try:
            self._children.apply(request, {CONFIG_MAPS: config_map})
        except Blocked as blocked:
            return blocked.outcome
        return self._progress(request)

    def forget(self, key: Key) -> Outcome:
        self._children.forget(key)
        return GONE

    def _progress(self, request: ConfigRequest) -> Outcome:
        version = request.spec.server_version
        servers = self._servers.lookup((request.key.namespace, version))
        rollouts = {server: self._rollout_with(request, server) for server in servers}
        request.status.desired = sum(server.instances for server in servers) or None
        request.status.ready = sum(map(_available, rollouts.values())) or None
        if not servers:
            return Stalled("NoServer", f"no OAPServer of this namespace has spec.version {version}")
        if troubled := next((server for server in servers if server.trouble), None):
            return Stalled("ServerNotReady", f"OAPServer {troubled.key.name}: {troubled.trouble}")
        if behind := [server.key.name for server, rollout in rollouts.items() if not (rollout and rollout.is_complete)]:
            return Waiting("RollingOut", f"still to reach every pod of {listed(behind, 4)}")
        return Ready("Applied", f"every pod of {listed([server.key.name for server in servers], 4)} has it")

    def _rollout_with(self, request: ConfigRequest, server: _Server) -> Rollout | None:
        """None unless the server's template is made from this very revision."""
        deployed = self._deployments.get(OF_SERVER.key(server.key))
        is_current = deployed and deployed.revisions.get(request.key.name) == revision_of(request.obj)
        return deployed.rollout if deployed and is_current and deployed.rollout.observed else None


def _available(rollout: Rollout | None) -> int:
    """How many pods are certain to be both available and up to date."""
    return max(0, rollout.available - (rollout.existing - rollout.updated)) if rollout else 0
