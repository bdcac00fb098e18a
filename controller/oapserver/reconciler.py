"""The rules of an OAPServer."""

from controller.oapserver import checks, desired, grants, health, names, sources, storage
from controller.oapserver.children import Blocked, Children
from controller.oapserver.health import FailingPod
from controller.oapserver.names import ANY_SERVER, BUDGETS, INGRESSES, ROLE_BINDINGS, ROLES, STORAGES
from controller.oapserver.settings import OapServerSettings
from controller.oapserver.sources import Rotation, Source
from controller.oapserver.storage import Storage, StorageConnection, Unresolved
from controller.oapserver.template import pod_template
from controller.runtime.reconciler import GONE, Reconciler
from controller.runtime.request import Request
from controller.runtime.runtime import Runtime
from crds.oapserver import OAP_SERVER, OapServerStatus, ServerCondition, SpecWarning, releases
from crds.oapserver.rules import SUFFIX
from crds.oapserver.spec import OapServerSpec
from crds.outcome import Outcome, Ready, Retrying, Stalled, Waiting
from kube.client import Selection
from kube.errors import Forbidden
from kube.informer import without_managed_fields
from kube.objects import (
    Key,
    Obj,
    annotations_of,
    condition_holds,
    dig,
    is_deleting,
    labels_of,
    owner_reference,
)
from kube.resources import CONFIG_MAPS, DEPLOYMENTS, PODS, SECRETS, SERVICE_ACCOUNTS, SERVICES, Resource
from kube.rollout import Rollout
from kube.selectors import to_query

ServerRequest = Request[OapServerSpec, OapServerStatus]

_CHILDREN = (SERVICE_ACCOUNTS, ROLES, ROLE_BINDINGS, SERVICES, DEPLOYMENTS, BUDGETS, INGRESSES)


class OapServerReconciler(Reconciler[OapServerSpec, OapServerStatus]):
    definition = OAP_SERVER
    longest_retry = 30

    def __init__(self, runtime: Runtime, settings: OapServerSettings) -> None:
        super().__init__(runtime)
        self._references = {each: runtime.references(each) for each in (SECRETS, CONFIG_MAPS, STORAGES)}
        self._failing = self.watch(
            Selection(PODS, labels=ANY_SERVER), FailingPod.of, lambda pod: [pod.server], index=lambda pod: [pod.server]
        )
        caches = {each: self.watch(_selection(each), _if_child, _servers_of, optional=True) for each in _CHILDREN}
        self._children = Children(self.client, caches)
        self._grants: grants.Grants | None = None
        if settings.oapserver_cluster_role:
            bindings = self.watch(grants.selection(settings), without_managed_fields, grants.servers_of)
            self._grants = grants.Grants(self.client, settings, bindings)

    def reconcile(self, request: ServerRequest) -> Outcome:
        self._revoke_unless_allowed(request.key)
        try:
            self._advise(request)
            return self._converge(request)
        except Blocked as blocked:
            return blocked.outcome
        finally:
            self._observe(request)

    def invalid(self, request: ServerRequest, problem: str) -> Outcome:
        self._revoke_unless_allowed(request.key)
        request.status.warnings = []
        self._observe(request)
        return super().invalid(request, problem)

    def forget(self, key: Key) -> Outcome:
        self._children.forget(key)
        if self._grants:
            self._grants.revoke(key)
        return GONE

    def _observe(self, request: ServerRequest) -> None:
        """What is running is reported whatever became of the spec."""
        key, status, owner = request.key, request.status, owner_reference(request.obj)
        deployment = self._children.cached(DEPLOYMENTS, owner, key)
        rollout = Rollout.of(deployment) if deployment else None
        copied = [ServerCondition.model_validate(each) for each in dig(deployment, "status", "conditions") or ()]
        status.conditions = [*copied, *(each for each in status.conditions if each.type == "Ready")]
        status.address = names.address(key) if self._children.cached(SERVICES, owner, key) else ""
        status.selector = to_query(names.selector(key)) if deployment else ""
        # As in a Deployment's own status, a count of zero is left out.
        status.replicas = (rollout and rollout.existing) or None
        status.available_replicas = (rollout and rollout.available) or None

    def _converge(self, request: ServerRequest) -> Outcome:
        key, spec = request.key, request.spec
        connection = self._connection(request)
        template = pod_template(key, spec, connection)
        running = self._children.current(DEPLOYMENTS, key)
        rotation = self._rotation(request, template, connection, running)
        wanted = desired.objects(key, spec, rotation.onto(template), rotation.notes)
        if running and rotation.missing:
            del wanted[DEPLOYMENTS]  # its pods work, and new ones would not
        # These two are extras: trouble with them must not keep the server from running.
        extras = {each: wanted.pop(each) for each in (BUDGETS, INGRESSES)}
        self._apply(request, wanted)
        if rotation.changed and DEPLOYMENTS in wanted:
            request.event("SourceChanged", f"restarting the pods for new values in {', '.join(rotation.changed)}")
        if self._grants and self._grants.allows(key):
            self._grants.grant(key)
        for resource, obj in extras.items():
            self._apply(request, {resource: obj})
        if rotation.missing:
            missing = ", ".join(sorted(map(str, rotation.missing)))
            return Stalled("SourceMissing", f"the pods need {missing}; create that, or stop referring to it")
        return self._outcome(request)

    def _apply(self, request: ServerRequest, wanted: dict[Resource, Obj | None]) -> None:
        changes = self._children.plan(request.key, owner_reference(request.obj), wanted)
        if any(change.adopts for change in changes):
            self._confirm_alive(request)
        self._children.dry_run(changes)
        for change in changes:
            self._children.write(change)
        if changes:
            request.event("Applied", ", ".join(map(str, changes)))

    def _confirm_alive(self, request: ServerRequest) -> None:
        """With --cascade=orphan we may see a child released first. Claiming it again would get it deleted."""
        fresh = self.client.find(OAP_SERVER.resource, request.key)
        if not fresh or is_deleting(fresh) or fresh["metadata"]["uid"] != request.uid:
            raise Blocked(Retrying("Conflict", "the OAPServer is being deleted", quiet_failures=5))

    def _outcome(self, request: ServerRequest) -> Outcome:
        key = request.key
        if (deployment := self._children.current(DEPLOYMENTS, key)) is None:
            return Waiting("RollingOut", "Deploying OAP deployment", recheck=1)
        outcome = health.outcome_of(deployment, request.spec.instances, self._failing.lookup(key))
        newly_ready = isinstance(outcome, Ready) and not condition_holds(request.obj, "Ready")
        if newly_ready and (retired := self._children.retire_early_deployment(key, owner_reference(request.obj))):
            request.event("Applied", f"deleted Deployment {retired}, which {names.child_key(key).name} replaces")
        return outcome

    def _connection(self, request: ServerRequest) -> StorageConnection:
        if not (name := request.spec.storage.name):
            return StorageConnection()
        try:
            found = self._references[STORAGES].read(self.reader(request), Key(request.key.namespace, name), Storage.of)
            if found is None:
                raise Unresolved("it does not exist; create it, or set SW_STORAGE in spec.config instead")
            return storage.connection(found, releases.elasticsearch_name(request.spec))
        except (Unresolved, Forbidden) as error:
            raise Blocked(Stalled("StorageUnresolved", f"spec.storage.name: Storage {name}: {error}")) from None

    def _rotation(
        self, request: ServerRequest, template: Obj, connection: StorageConnection, running: Obj | None
    ) -> Rotation:
        def read(source: Source) -> sources.Contents | None:
            target = Key(request.key.namespace, source.name)
            return self._references[source.resource].read(self.reader(request), target, sources.contents_of)

        found = {source: read(source) for source in sources.sources_of(template)}
        rotation = sources.rotation(request.key, found, running)
        # A Storage's credentials are optional key by key, but without any of them OAP cannot log in.
        if (login := Source(SECRETS, connection.login_secret, "", optional=False)).name and read(login) is None:
            return Rotation(rotation.notes, rotation.changed, [*rotation.missing, login])
        return rotation

    def _advise(self, request: ServerRequest) -> None:
        key, spec = request.key, request.spec
        command = desired.istio_command(key, spec)
        if command and not annotations_of(request.obj).get(desired.ISTIO_ANNOTATION):
            request.patch({"metadata": {"annotations": {desired.ISTIO_ANNOTATION: command}}})
        service = self._children.cached(SERVICES, owner_reference(request.obj), key)
        found = checks.warnings(key, spec, service)
        request.status.warnings = [SpecWarning(reason=code, message=message) for code, message in found]
        for warning in request.status.warnings:
            if warning not in request.old_status.warnings:
                request.event(warning.reason, warning.message, warning=True)

    def _revoke_unless_allowed(self, key: Key) -> None:
        if self._grants and not self._grants.allows(key):
            self._grants.revoke(key)


def _selection(resource: Resource) -> Selection:
    """Other kinds watch every Deployment, and one watch serves them all. Elsewhere the API server filters."""
    return Selection(resource, labels="" if resource == DEPLOYMENTS else ANY_SERVER)


def _if_child(obj: Obj) -> Obj | None:
    is_child = labels_of(obj).get(names.APPLICATION_LABEL) == names.APPLICATION
    return without_managed_fields(obj) if is_child else None


def _servers_of(child: Obj) -> list[Key]:
    key = Key.of(child)
    return [Key(key.namespace, key.name.removesuffix(SUFFIX))] if key.name.endswith(SUFFIX) else []
