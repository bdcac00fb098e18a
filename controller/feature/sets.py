"""The rules of a FeatureSet."""

from collections.abc import Hashable, Iterable, Iterator

from controller.feature.base import BaseReconciler
from controller.feature.relations import FeatureSummary
from controller.feature.rollup import roll_up, unmet_requirements
from controller.runtime.request import Request
from controller.runtime.runtime import Runtime
from crds.feature import FEATURE, FEATURE_SET, FeatureSetSpec, FeatureSetStatus
from crds.outcome import Outcome
from kube.client import Selection
from kube.informer import Informer
from kube.objects import Key, Obj, dig


class FeatureSetReconciler(BaseReconciler[FeatureSetSpec, FeatureSetStatus]):
    definition = FEATURE_SET
    workers = 1
    longest_retry = 30  # the deletion of a member waits for us

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self._features: Informer[FeatureSummary] = self.watch(
            Selection(FEATURE.resource), FeatureSummary.of, self._concerned, index=FeatureSummary.terms, optional=True
        )

    def reconcile(self, request: Request[FeatureSetSpec, FeatureSetStatus]) -> Outcome:
        self.set_side_condition(
            request, "RequirementsMet", unmet_requirements(request.spec.required_features, self._find)
        )
        return self._roll_up(request)

    def invalid(self, request: Request[FeatureSetSpec, FeatureSetStatus], problem: str) -> Outcome:
        self._roll_up(request)  # which needs nothing from the spec
        return super().invalid(request, problem)

    def index(self, obj: Obj) -> Iterable[Hashable]:
        return dig(obj, "spec", "requiredFeatures") or ()

    def _roll_up(self, request: Request[FeatureSetSpec, FeatureSetStatus]) -> Outcome:
        members = self._features.lookup(("in", request.key.name))
        others = self._features.lookup(*(("requires", member.name) for member in members))
        return self.adopt(request, roll_up(members, others))

    def _find(self, name: str) -> FeatureSummary | None:
        return self._features.get(Key("", name))

    def _concerned(self, feature: FeatureSummary) -> Iterator[Key]:
        """Its own set, those that it is a dependent of, and those that require it."""
        for each in filter(None, (feature, *map(self._find, feature.requires))):
            yield Key("", each.feature_set)
        yield from map(Key.of, self.resources.lookup(feature.name))
