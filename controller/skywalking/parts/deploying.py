"""What the reconcilers of a server and of a UI both do: keep a Deployment and a Service, and report on them."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping
from functools import partial
from typing import ClassVar, TypeVar

from controller.runtime.reconciler import GONE, Reconciler
from controller.runtime.request import Request
from controller.runtime.runtime import Runtime
from controller.skywalking.parts import checks, health
from controller.skywalking.parts.children import Blocked, Children
from controller.skywalking.parts.health import FailingPod
from controller.skywalking.parts.names import ANY_OF_OURS, BUDGETS, INGRESSES, Naming
from controller.skywalking.parts.overlay import Normaliser, unchanged
from controller.skywalking.parts.sources import Rotation
from crds.outcome import Outcome
from crds.skywalking.deployed import DeployedSpec
from crds.skywalking.status import DeployedStatus, DeploymentCondition, SpecWarning
from kube.client import Selection
from kube.objects import Key, Obj, Reason, dig
from kube.resources import DEPLOYMENTS, PODS, SERVICES, Resource
from kube.rollout import Rollout
from kube.selectors import to_query

Spec = TypeVar("Spec", bound=DeployedSpec)
Status = TypeVar("Status", bound=DeployedStatus)

# Trouble with these must not keep the pods from running.
_EXTRAS = (BUDGETS, INGRESSES)


class DeployingReconciler(Reconciler[Spec, Status]):
    naming: ClassVar[Naming]
    longest_retry = 30

    def __init__(self, runtime: Runtime, others: Iterable[Resource], normalise: Normaliser = unchanged) -> None:
        """`others` are the kinds of object that it makes beside the four that both do."""
        super().__init__(runtime)
        self._failing = self.watch(
            Selection(PODS, labels=ANY_OF_OURS),
            partial(FailingPod.of, self.naming),
            lambda pod: [pod.owner],
            index=lambda pod: [pod.owner],
        )
        self.children = Children(self, self.naming, (*others, SERVICES, DEPLOYMENTS, *_EXTRAS), normalise)

    @abstractmethod
    def converge(self, request: Request[Spec, Status]) -> Outcome:
        """May raise Blocked."""

    @abstractmethod
    def observe_service(self, request: Request[Spec, Status], service: Obj | None) -> None: ...

    def reconcile(self, request: Request[Spec, Status]) -> Outcome:
        try:
            return self.converge(request)
        except Blocked as blocked:
            return blocked.outcome
        finally:
            self._observe(request)

    def invalid(self, request: Request[Spec, Status], problem: str) -> Outcome:
        request.status.warnings = []
        self._observe(request)
        return super().invalid(request, problem)

    def forget(self, key: Key) -> Outcome:
        self.children.forget(key)
        return GONE

    def deploy(self, request: Request[Spec, Status], wanted: Mapping[Resource, Obj | None], rotation: Rotation) -> None:
        """Raises Blocked."""
        self.children.apply(request, {each: obj for each, obj in wanted.items() if each not in _EXTRAS})
        if rotation.changed and DEPLOYMENTS in wanted:
            request.event("SourceChanged", f"restarting the pods for new values in {', '.join(rotation.changed)}")

    def deploy_extras(self, request: Request[Spec, Status], wanted: Mapping[Resource, Obj | None]) -> None:
        """Raises Blocked."""
        for resource in _EXTRAS:
            self.children.apply(request, {resource: wanted[resource]})

    def health(self, request: Request[Spec, Status]) -> Outcome:
        deployment = self.children.current(DEPLOYMENTS, request.key)
        return health.outcome_of(self.naming, deployment, request.spec.instances, self._failing.lookup(request.key))

    def warn(self, request: Request[Spec, Status], found: Iterable[Reason]) -> None:
        reasons = [*checks.warnings(request.spec, self.children.cached(SERVICES, request)), *found]
        request.status.warnings = [SpecWarning(reason=code, message=message) for code, message in reasons]
        for warning in request.status.warnings:
            if warning not in request.old_status.warnings:
                request.event(warning.reason, warning.message, warning=True)

    def _observe(self, request: Request[Spec, Status]) -> None:
        """What is running is reported whatever became of the spec."""
        status, deployment = request.status, self.children.cached(DEPLOYMENTS, request)
        rollout = Rollout.of(deployment) if deployment else None
        copied = [DeploymentCondition.model_validate(each) for each in dig(deployment, "status", "conditions") or ()]
        status.conditions = [*copied, *(each for each in status.conditions if each.type == "Ready")]
        status.selector = to_query(self.naming.selector(request.key)) if deployment else ""
        # As in a Deployment's own status, a count of zero is left out.
        status.replicas = (rollout and rollout.existing) or None
        status.available_replicas = (rollout and rollout.available) or None
        self.observe_service(request, self.children.cached(SERVICES, request))
