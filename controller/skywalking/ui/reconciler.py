"""The rules of a UI."""

from controller.runtime.request import Request
from controller.runtime.runtime import Runtime
from controller.skywalking.parts import sources
from controller.skywalking.parts.deploying import DeployingReconciler
from controller.skywalking.parts.names import OF_UI
from controller.skywalking.settings import SkyWalkingSettings
from controller.skywalking.ui import checks, desired
from crds.outcome import Outcome
from crds.skywalking.server import OAP_SERVER
from crds.skywalking.ui import UI, UiSpec, UiStatus
from kube.client import Selection
from kube.objects import Key, Obj, dig
from kube.resources import CONFIG_MAPS, DEPLOYMENTS, SERVICES

UiRequest = Request[UiSpec, UiStatus]


class UiReconciler(DeployingReconciler[UiSpec, UiStatus]):
    definition = UI
    naming = OF_UI
    workers = 1

    def __init__(self, runtime: Runtime, _settings: SkyWalkingSettings) -> None:
        super().__init__(runtime, [CONFIG_MAPS])
        self._servers = self.watch(Selection(OAP_SERVER.resource), Key.of, lambda server: [server], optional=True)

    def converge(self, request: UiRequest) -> Outcome:
        key, spec = request.key, request.spec
        self.warn(request, checks.warnings(key, spec, has_namesake=self._servers.get(key) is not None))
        template = desired.pod_template(key, spec)
        # A file that is mounted by itself never changes under a running pod, so a new text needs a rollout.
        found = dict.fromkeys(sources.sources_of(template), sources.contents_of({"data": desired.files(key, spec)}))
        rotation = sources.rotation(key, found, self.children.current(DEPLOYMENTS, key))
        service = self.children.current(SERVICES, key)
        wanted = desired.objects(key, spec, rotation.onto(template), rotation.notes, service)
        self.deploy(request, wanted, rotation)
        self.deploy_extras(request, wanted)
        return self.health(request)

    def observe_service(self, request: UiRequest, service: Obj | None) -> None:
        status, balancers = request.status, dig(service, "status", "loadBalancer", "ingress") or ()
        status.internal_address = OF_UI.host(request.key) if service else ""
        status.ports = [each["port"] for each in dig(service, "spec", "ports") or ()]
        status.external_ips = [address for each in balancers if (address := each.get("ip") or each.get("hostname"))]
