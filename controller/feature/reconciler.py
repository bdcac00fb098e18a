"""The rules of a Feature."""

import random
from collections.abc import Hashable, Iterable
from dataclasses import replace

from controller.feature import exclusion
from controller.feature.base import BaseReconciler
from controller.feature.evaluation import evaluate
from controller.feature.finder import Finder
from controller.feature.health import NotSynced, Unreadable
from controller.feature.relations import FeatureSummary, broken_references
from controller.feature.rollup import mentioned
from controller.runtime.events import MAX_MESSAGE
from controller.runtime.reconciler import GONE
from controller.runtime.request import Request
from controller.runtime.runtime import Runtime
from crds.feature import FEATURE, FEATURE_SET, FeatureSpec, FeatureStatus
from crds.outcome import Outcome, Retrying, Stalled, Waiting
from kube.client import Selection
from kube.errors import Forbidden
from kube.objects import Key, Obj, is_deleting
from kube.text import shorten

# Only for a Feature that checks a kind which has no watch.
RESYNC_SECONDS = (30, 149)
LISTING = Waiting("Listing")


class FeatureReconciler(BaseReconciler[FeatureSpec, FeatureStatus]):
    definition = FEATURE
    finalizer = "ui-server.kubeops.dev/cleanup"
    workers = 4  # so that a list that hangs leaves some free
    longest_retry = 30

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self._finder = Finder(runtime, self.loop.queue.add)
        self.resources.on_change(self._feature_changed)
        self._sets = runtime.informer(
            Selection(FEATURE_SET.resource),
            lambda obj: None if is_deleting(obj) else mentioned(obj),
            index=lambda names: names,
            optional=True,
        )
        self._sets.on_change(self._set_changed)
        self.loop.needs.append(self._sets.synced)

    def reconcile(self, request: Request[FeatureSpec, FeatureStatus]) -> Outcome:
        outcome = self._observe(request)
        if self._finder.is_watching_all(request.key):
            return outcome
        return replace(outcome, recheck=random.uniform(*RESYNC_SECONDS))

    def invalid(self, request: Request[FeatureSpec, FeatureStatus], problem: str) -> Outcome:
        self._finder.release(request.key)
        request.status.note = shorten(problem, MAX_MESSAGE)
        return super().invalid(request, problem)

    def finalize(self, request: Request[FeatureSpec, FeatureStatus]) -> Outcome:
        self._finder.release(request.key)
        if not self._sets.lookup(request.key.name):
            return GONE
        return Waiting("Deleting", "waiting for the status of a FeatureSet to stop listing it")

    def forget(self, key: Key) -> Outcome:
        self._finder.release(key)
        return super().forget(key)

    def publish(self, request: Request[FeatureSpec, FeatureStatus], outcome: Outcome) -> None:
        if outcome.code == LISTING.code:
            return  # or every restart would rewrite every status twice
        if isinstance(outcome, Retrying) or outcome.code == "Forbidden":
            # Not being able to look says nothing about the Feature, so the booleans stay as they were.
            request.status.note = shorten(outcome.message, MAX_MESSAGE)
            outcome = Waiting(outcome.code, outcome.message)
        super().publish(request, outcome)

    def index(self, obj: Obj) -> Iterable[Hashable]:
        return feature.terms() if (feature := FeatureSummary.of(obj)) else ()

    def _observe(self, request: Request[FeatureSpec, FeatureStatus]) -> Outcome:
        try:
            findings = self._finder.find(request.key, request.spec)
        except NotSynced:
            return LISTING
        except Unreadable as failure:
            outcome = self._unreadable(failure)
        else:
            outcome = self.adopt(request, evaluate(request.key.name, request.spec, findings, self._find))
        if feature := FeatureSummary.of(request.obj | {"status": request.status.as_stored()}):
            self._exclude(request, feature)
            set_exists = self._sets.get(Key("", feature.feature_set)) is not None
            self.set_side_condition(
                request, "ReferencesResolved", broken_references(feature, self._find, set_exists=set_exists)
            )
        return outcome

    def _unreadable(self, failure: Unreadable) -> Outcome:
        resource, namespace = failure.selection.resource, failure.selection.namespace
        if not isinstance(failure.error, Forbidden):
            return Retrying("ApiError", f"cannot read {resource}: {failure}")
        rule = f'{{apiGroups: ["{resource.group}"], resources: [{resource.plural}], verbs: [list, watch]}}'
        if self.runtime.namespaces and not namespace:
            cure = f"bind its ServiceAccount to a ClusterRole with {rule}"
        else:
            cure = f"add {rule} to the chart value kinds.feature.extraRules"
        where = f" in namespace {namespace}" if namespace else ""
        return Stalled("Forbidden", f"the controller may not list and watch {resource}{where}; {cure}")

    def _exclude(self, request: Request[FeatureSpec, FeatureStatus], feature: FeatureSummary) -> None:
        rival = exclusion.excluded_by(feature, self._lookup(("in", feature.feature_set)))
        if changes := exclusion.changes(request.obj, excluded=bool(rival)):
            request.generation = request.patch(changes)["metadata"]["generation"]

    def _find(self, name: str) -> FeatureSummary | None:
        return FeatureSummary.of(self.resources.get(Key("", name)))

    def _lookup(self, *terms: Hashable) -> list[FeatureSummary]:
        return list(filter(None, map(FeatureSummary.of, self.resources.lookup(*terms))))

    def _feature_changed(self, key: Key, before: Obj | None, after: Obj | None) -> None:
        old, new = FeatureSummary.of(before), FeatureSummary.of(after)
        if old == new or not self.resources.synced.is_set():
            return
        # Whoever leads here, however indirectly, may have gained or lost a cycle.
        relinked = (old and old.requires) != (new and new.requires)
        woken: set[str] = set()
        reached = {key.name}
        while reached:
            found = {each.name for each in self._lookup(*(("requires", name) for name in reached))} - woken
            woken |= found
            reached = found if relinked else set()
        for feature in filter(None, (old, new)):
            if group := feature.exclusion_group:
                woken |= {
                    each.name for each in self._lookup(("in", feature.feature_set)) if each.exclusion_group == group
                }
        # Itself too: one that requires itself was judged by the status that it had before.
        self._wake(woken)

    def _set_changed(self, key: Key, before: frozenset[str] | None, after: frozenset[str] | None) -> None:
        self._wake((before or frozenset()) - (after or frozenset()))
        if before is None or after is None:
            self._wake(member.name for member in self._lookup(("in", key.name)))

    def _wake(self, names: Iterable[str]) -> None:
        for name in names:
            self.loop.queue.add(Key("", name))
