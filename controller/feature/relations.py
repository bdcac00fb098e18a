"""How Features stand to one another."""

from collections.abc import Callable, Hashable, Iterator
from typing import NamedTuple

from controller.runtime.cycles import cycle_through
from kube.objects import Obj, Reason, dig, is_deleting


class FeatureSummary(NamedTuple):
    """What others need to know of a Feature. Read without validation: an invalid one is still a member."""

    name: str
    feature_set: str = ""
    exclusion_group: str = ""
    requires: tuple[str, ...] = ()
    enabled: bool | None = None
    managed: bool | None = None
    ready: bool | None = None

    @classmethod
    def of(cls, obj: Obj | None) -> "FeatureSummary | None":
        """None for a Feature that is gone or going."""
        if obj is None or is_deleting(obj):
            return None
        return cls(
            obj["metadata"]["name"],
            dig(obj, "spec", "featureSet") or "",
            dig(obj, "spec", "featureExclusionGroup") or "",
            tuple(dig(obj, "spec", "requirements", "features") or ()),
            *(dig(obj, "status", flag) for flag in ("enabled", "managed", "ready")),
        )

    def terms(self) -> Iterator[Hashable]:
        yield "in", self.feature_set
        yield from (("requires", name) for name in self.requires)


Find = Callable[[str], FeatureSummary | None]


def broken_references(feature: FeatureSummary, find: Find, *, set_exists: bool) -> list[Reason]:
    broken = []
    if cycle := cycle_through(feature.name, lambda name: (find(name) or FeatureSummary(name)).requires):
        message = f"spec.requirements.features leads in a circle: {' -> '.join(cycle)}; remove one of these links"
        broken.append(Reason("DependencyCycle", message))
    if missing := [name for name in dict.fromkeys(feature.requires) if not find(name)]:
        message = f"spec.requirements.features names Features that do not exist: {', '.join(missing)}"
        broken.append(Reason("DependencyMissing", message))
    if not set_exists:
        message = f"spec.featureSet names a FeatureSet that does not exist: {feature.feature_set}"
        broken.append(Reason("FeatureSetMissing", message))
    return broken
