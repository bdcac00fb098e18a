"""Setting `spec.disabled` while a rival is enabled, and putting back what the user had."""

from collections.abc import Iterable

from controller.feature.relations import FeatureSummary
from kube.objects import Obj, annotations_of, dig

# Present only while the value is ours. It holds what was there before: "false" or "absent".
DISPLACED = "ui.k8s.appscode.com/disabled-before-exclusion"


def excluded_by(feature: FeatureSummary, members: Iterable[FeatureSummary]) -> str:
    """The name of the enabled rival that rules this Feature out, if there is one."""
    if feature.enabled or not feature.exclusion_group:
        return ""
    rivals = (each for each in members if each.exclusion_group == feature.exclusion_group and each.name != feature.name)
    return next((rival.name for rival in rivals if rival.enabled), "")


def changes(obj: Obj, *, excluded: bool) -> Obj:
    """A merge patch, which is empty if all is as it should be."""
    disabled, displaced = dig(obj, "spec", "disabled"), annotations_of(obj).get(DISPLACED)
    if excluded and not disabled:
        before = "absent" if disabled is None else "false"
        return {"metadata": {"annotations": {DISPLACED: before}}, "spec": {"disabled": True}}
    if not excluded and displaced is not None:
        restored = {"spec": {"disabled": False if displaced == "false" else None}} if disabled else {}
        return {"metadata": {"annotations": {DISPLACED: None}}, **restored}
    return {}
