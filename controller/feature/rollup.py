"""From Features to the status of their set."""

from collections.abc import Iterable, Sequence

from controller.feature.evaluation import NOT_ENABLED, Evaluation
from controller.feature.relations import FeatureSummary, Find
from kube.objects import Obj, Reason, dig


def roll_up(members: Sequence[FeatureSummary], others: Iterable[FeatureSummary]) -> Evaluation:
    """`others` must include every Feature that requires a member."""
    members = sorted(members, key=lambda member: member.name)
    fields: Obj = {}
    if members:
        fields["features"] = [_entry(member) for member in members]
    if dependents := _dependents(members, others):
        fields["dependents"] = {"featureSets": dependents}
    enabled = [member for member in members if member.enabled]
    if not enabled:
        cause = "no member is enabled" if members else "no Feature names this set in spec.featureSet"
        note = "No feature enabled yet for this feature set."
        return Evaluation(fields | {"enabled": False, "note": note}, Reason(NOT_ENABLED, cause))
    if unready := [member.name for member in enabled if not member.ready]:
        note = f"Feature '{unready[0]}' is enabled but not ready."
        reason = Reason("FeatureNotReady", f"enabled but not ready: {', '.join(unready)}")
        return Evaluation(fields | {"enabled": True, "ready": False, "note": note}, reason)
    return Evaluation(fields | {"enabled": True, "ready": True}, Reason("Ready", "every enabled member is ready"))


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
    members = [entry["name"] for entry in dig(feature_set, "status", "features") or ()]
    dependents = dig(feature_set, "status", "dependents", "featureSets") or ()
    return frozenset(members).union(*(entry.get("features") or () for entry in dependents))


def _entry(member: FeatureSummary) -> Obj:
    entry = {"name": member.name, "enabled": member.enabled, "managed": member.managed, "ready": member.ready}
    return {field: value for field, value in entry.items() if value is not None}


def _dependents(members: Sequence[FeatureSummary], others: Iterable[FeatureSummary]) -> list[Obj]:
    names = {member.name for member in members}
    enabled = {member.name for member in members if member.enabled}
    by_set: dict[str, set[str]] = {}
    for other in others:
        if other.enabled and other.managed and other.name not in names and enabled.intersection(other.requires):
            by_set.setdefault(other.feature_set, set()).add(other.name)
    return [{"name": name, "features": sorted(features)} for name, features in sorted(by_set.items())]
