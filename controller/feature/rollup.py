"""From Features to the status of their set."""

from collections.abc import Iterable, Sequence

from controller.feature.evaluation import NOT_ENABLED, Evaluation
from controller.feature.relations import FeatureSummary, Find
from crds.feature import FEATURE_SET, Dependents, DependentSet, FeatureSetStatus, MemberStatus
from kube.objects import Obj, Reason


def roll_up(members: Sequence[FeatureSummary], others: Iterable[FeatureSummary]) -> Evaluation[FeatureSetStatus]:
    """`others` must include every Feature that requires a member."""
    members = sorted(members, key=lambda member: member.name)
    enabled = [member for member in members if member.enabled]
    status = FeatureSetStatus(enabled=bool(enabled), features=[_entry(member) for member in members])
    if dependents := _dependents(members, others):
        status.dependents = Dependents(feature_sets=dependents)
    if not enabled:
        status.note = "No feature enabled yet for this feature set."
        cause = "no member is enabled" if members else "no Feature names this set in spec.featureSet"
        return Evaluation(status, Reason(NOT_ENABLED, cause))
    unready = [member.name for member in enabled if not member.ready]
    status.ready = not unready
    if unready:
        status.note = f"Feature '{unready[0]}' is enabled but not ready."
        return Evaluation(status, Reason("FeatureNotReady", f"enabled but not ready: {', '.join(unready)}"))
    return Evaluation(status, Reason("Ready", "every enabled member is ready"))


def unmet_requirements(required: Iterable[str], find: Find) -> list[Reason]:
    unmet = []
    for name in dict.fromkeys(required):
        if (feature := find(name)) is None:
            unmet.append(Reason("RequiredFeatureMissing", f"required Feature {name} does not exist"))
        elif not feature.enabled:
            unmet.append(Reason("RequiredFeatureNotEnabled", f"required Feature {name} is not enabled"))
        elif not feature.ready:
            unmet.append(Reason("RequiredFeatureNotReady", f"required Feature {name} is not ready"))
    return unmet


def mentioned(feature_set: Obj) -> frozenset[str]:
    """The Features that a set's stored status speaks of."""
    status = FEATURE_SET.read_status(feature_set)
    dependents = status.dependents.feature_sets if status.dependents else []
    return frozenset(member.name for member in status.features).union(*(each.features for each in dependents))


def _entry(member: FeatureSummary) -> MemberStatus:
    return MemberStatus(name=member.name, enabled=member.enabled, managed=member.managed, ready=member.ready)


def _dependents(members: Sequence[FeatureSummary], others: Iterable[FeatureSummary]) -> list[DependentSet]:
    names = {member.name for member in members}
    enabled = {member.name for member in members if member.enabled}
    by_set: dict[str, set[str]] = {}
    for other in others:
        if other.enabled and other.managed and other.name not in names and enabled.intersection(other.requires):
            by_set.setdefault(other.feature_set, set()).add(other.name)
    return [DependentSet(name=name, features=sorted(features)) for name, features in sorted(by_set.items())]
