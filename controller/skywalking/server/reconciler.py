"""The rules of an OAPServer."""

from dataclasses import replace
from functools import partial

from controller.runtime.request import Request
from controller.runtime.runtime import Runtime
from controller.skywalking.configs.choosing import overrides_for
from controller.skywalking.configs.overrides import Config, Overrides
from controller.skywalking.parts import sources
from controller.skywalking.parts.children import Blocked
from controller.skywalking.parts.deploying import DeployingReconciler
from controller.skywalking.parts.names import OF_SERVER, STORAGES
from controller.skywalking.parts.sources import Contents, Rotation, Source
from controller.skywalking.server import checks, desired, grants, storage, variables
from controller.skywalking.server.storage import Storage, StorageConnection, Unresolved
from controller.skywalking.server.template import modernised, pod_template
from controller.skywalking.settings import OapServerSettings
from crds.outcome import Outcome, Ready, Stalled
from crds.skywalking.config import CONFIG
from crds.skywalking.server import OAP_SERVER, OapServerStatus, host_of, releases
from crds.skywalking.server.rules import storage_problems
from crds.skywalking.server.spec import OapServerSpec
from kube.client import Selection
from kube.errors import Forbidden
from kube.informer import Informer, without_managed_fields
from kube.objects import Key, Obj, annotations_of, condition_holds, controller_of
from kube.resources import CONFIG_MAPS, DEPLOYMENTS, ROLE_BINDINGS, ROLES, SECRETS, SERVICE_ACCOUNTS, SERVICES, Resource

ServerRequest = Request[OapServerSpec, OapServerStatus]

# The one Deployment that SWCK made in a namespace before its first release.
_EARLY_DEPLOYMENT = "oap-server-deployment"


class OapServerReconciler(DeployingReconciler[OapServerSpec, OapServerStatus]):
    definition = OAP_SERVER
    naming = OF_SERVER

    def __init__(self, runtime: Runtime, settings: OapServerSettings) -> None:
        super().__init__(runtime, (SERVICE_ACCOUNTS, ROLES, ROLE_BINDINGS), modernised)
        self._references = {each: runtime.references(each) for each in (SECRETS, CONFIG_MAPS, STORAGES)}
        self._grants: grants.Grants | None = None
        if settings.oapserver_cluster_role:
            bindings = self.watch(grants.selection(settings), without_managed_fields, grants.servers_of)
            self._grants = grants.Grants(self.client, settings, bindings)
        self._configs: Informer[Config] | None = None
        if "skywalking" in runtime.kinds:
            self._configs = self.watch(
                Selection(CONFIG.resource),
                Config.of,
                lambda config: self.keys_in(config.key.namespace),
                index=lambda config: [config.key.namespace],
                optional=True,
            )

    def reconcile(self, request: ServerRequest) -> Outcome:
        self._revoke_unless_allowed(request.key)
        return super().reconcile(request)

    def invalid(self, request: ServerRequest, problem: str) -> Outcome:
        self._revoke_unless_allowed(request.key)
        return super().invalid(request, problem)

    def forget(self, key: Key) -> Outcome:
        if self._grants:
            self._grants.revoke(key)
        return super().forget(key)

    def observe_service(self, request: ServerRequest, service: Obj | None) -> None:
        request.status.address = host_of(request.key) if service else ""

    def converge(self, request: ServerRequest) -> Outcome:
        key, running = request.key, self.children.current(DEPLOYMENTS, request.key)
        overrides = self._overrides(request, running)
        spec, connection = overrides.onto(request.spec), StorageConnection()
        if problem := next(storage_problems(spec), None):
            request.status.warnings = []
            return Stalled("InvalidSpec", str(problem))
        try:
            connection = variables.for_release(self._connection(request, spec), spec, running)
        finally:
            self._advise(request, spec, connection, overrides)
        template = pod_template(key, spec, connection, overrides)
        rotation = self._rotation(request, template, connection, running)
        notes, service = rotation.notes | overrides.notes, self.children.current(SERVICES, key)
        wanted = desired.objects(key, spec, rotation.onto(template), notes, service)
        if running and rotation.missing:
            del wanted[DEPLOYMENTS]  # its pods work, and new ones would not
        self.deploy(request, wanted, rotation)
        if self._grants and self._grants.allows(key):
            self._grants.grant(key)
        self.deploy_extras(request, wanted)
        if rotation.missing:
            missing = ", ".join(sorted(map(str, rotation.missing)))
            return Stalled("SourceMissing", f"the pods need {missing}; create that, or stop referring to it")
        outcome = self.health(request)
        if isinstance(outcome, Ready) and not condition_holds(request.obj, "Ready"):
            self._retire_early_deployment(request)
        return outcome

    def _overrides(self, request: ServerRequest, running: Obj | None) -> Overrides:
        configs = self._configs.lookup(request.key.namespace) if self._configs else None
        return overrides_for(request.spec, configs, running, partial(self._contents, request, CONFIG_MAPS))

    def _connection(self, request: ServerRequest, spec: OapServerSpec) -> StorageConnection:
        if not (name := spec.storage.name):
            return StorageConnection()
        try:
            found = self._references[STORAGES].read(self.reader(request), Key(request.key.namespace, name), Storage.of)
            if found is None:
                raise Unresolved("it does not exist; create it, or set SW_STORAGE in spec.config instead")
            return storage.connection(found, releases.elasticsearch_name(spec))
        except (Unresolved, Forbidden) as error:
            raise Blocked(Stalled("StorageUnresolved", f"spec.storage.name: Storage {name}: {error}")) from None

    def _contents(self, request: ServerRequest, resource: Resource, name: str) -> Contents | None:
        target = Key(request.key.namespace, name)
        return self._references[resource].read(self.reader(request), target, sources.contents_of)

    def _rotation(
        self, request: ServerRequest, template: Obj, connection: StorageConnection, running: Obj | None
    ) -> Rotation:
        found = {each: self._contents(request, each.resource, each.name) for each in sources.sources_of(template)}
        rotation = sources.rotation(request.key, found, running)
        # A Storage's credentials are optional key by key, but without any of them OAP cannot log in.
        if (login := connection.login_secret) and self._contents(request, SECRETS, login) is None:
            return replace(rotation, missing=[*rotation.missing, Source(SECRETS, login, "", optional=False)])
        return rotation

    def _advise(
        self, request: ServerRequest, spec: OapServerSpec, connection: StorageConnection, overrides: Overrides
    ) -> None:
        command = desired.istio_command(request.key, spec)
        if command and not annotations_of(request.obj).get(desired.ISTIO_ANNOTATION):
            request.patch({"metadata": {"annotations": {desired.ISTIO_ANNOTATION: command}}})
        reads_cluster = self._grants is not None and self._grants.allows(request.key)
        own = checks.warnings(request.key, spec, reads_cluster=reads_cluster)
        self.warn(request, [*own, *variables.warnings(spec, connection), *overrides.warnings()])

    def _retire_early_deployment(self, request: ServerRequest) -> None:
        """Its name and selector cannot be changed, so it is replaced."""
        key = Key(request.key.namespace, _EARLY_DEPLOYMENT)
        early = self.client.find(DEPLOYMENTS, key)
        if early and (controller_of(early) or {}).get("uid") == request.uid:
            self.client.delete(DEPLOYMENTS, key, uid=early["metadata"]["uid"])
            request.event("Applied", f"deleted Deployment {key.name}, which {OF_SERVER.key(request.key).name} replaces")

    def _revoke_unless_allowed(self, key: Key) -> None:
        if self._grants and not self._grants.allows(key):
            self._grants.revoke(key)
