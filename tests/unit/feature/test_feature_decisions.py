import pytest
from hypothesis import given
from hypothesis import strategies as st

from controller.feature import exclusion
from controller.feature.evaluation import Findings, WorkloadMatches, evaluate
from controller.feature.readiness import CachedObject, problem_of
from controller.feature.relations import FeatureSummary
from controller.feature.rollup import roll_up
from crds.feature import FeatureSpec, WorkloadCheck
from tests.support.values import merged


def ready(status, **more):
    return {"conditions": [{"type": "Ready", "status": status, **more}]}


@pytest.mark.parametrize(
    ("kind", "replicas", "status", "problem"),
    [
        ("apps/Deployment", 2, {"observedGeneration": 2, "readyReplicas": 2, "replicas": 3}, ""),
        ("apps/Deployment", 2, {"observedGeneration": 2, "readyReplicas": 3}, ""),
        ("apps/Deployment", 2, {"observedGeneration": 2, "readyReplicas": 1, "replicas": 1}, "1 of 2"),
        ("apps/Deployment", 2, {"observedGeneration": 1, "readyReplicas": 2}, "not seen yet"),
        ("apps/Deployment", 2, None, "not seen yet"),
        ("apps/StatefulSet", 0, {"observedGeneration": 2}, "no pods"),
        ("apps/DaemonSet", None, {"observedGeneration": 2, "desiredNumberScheduled": 3, "numberReady": 3}, ""),
        ("apps/DaemonSet", None, {"observedGeneration": 2, "desiredNumberScheduled": 3, "numberReady": 0}, "0 of 3"),
        ("example.com/Deployment", 2, None, ""),
        ("v1/Pod", None, {"phase": "Pending"}, "no Ready condition"),
        ("example.com/GrafanaDashboard", None, {}, "no Ready condition"),
        ("example.com/GrafanaDashboard", None, ready("True"), ""),
        ("example.com/Thing", None, "a string", ""),
        ("example.com/Thing", None, {"conditions": [None, 3]}, ""),
        ("example.com/Thing", None, ready("Unknown", reason=7), "is not Ready (7)"),
        ("example.com/Thing", None, ready("True", observedGeneration="abc"), ""),
        ("flux/HelmRelease", None, ready("True", observedGeneration=1), "before its latest change"),
        ("flux/HelmRelease", None, ready("True") | {"observedGeneration": 1}, "before its latest change"),
        ("flux/HelmRelease", None, ready("True", observedGeneration=2) | {"observedGeneration": 1}, ""),
        ("armada/ArmadaChart", None, None, "no Ready condition"),
        ("armada/ArmadaChart", None, ready("True") | {"observedGeneration": 1}, "before its latest change"),
        ("armada/ArmadaChart", None, ready("True") | {"observedGeneration": 2}, ""),
    ],
)
def test_readiness(kind, replicas, status, problem):
    group, kind = kind.split("/")
    obj = {"apiVersion": f"{group}/v1", "kind": kind, "metadata": {"generation": 2}}
    found = problem_of(obj | {"spec": {"replicas": replicas}, "status": status})
    assert problem in found
    assert bool(found) == bool(problem)


OBJECTS = {
    "absent": [],
    "ready": [CachedObject("ns", "a", (), "")],
    "unready": [CachedObject("ns", "a", (), ""), CachedObject("ns", "b", (), "is not Ready")],
}


@given(st.lists(st.tuples(st.sampled_from(["", "x", "y"]), st.sampled_from(list(OBJECTS))), min_size=1, max_size=6))
def test_every_group_needs_one_member_found_and_one_ready_in_any_order(entries):
    def passes(*good):
        return all(
            state in good or (group and any(name == group and other in good for name, other in entries))
            for group, state in entries
        )

    spec = FeatureSpec.model_validate({"title": "", "description": "", "featureSet": "set"})
    workloads = [
        WorkloadMatches(WorkloadCheck(group="", version="v1", kind="Pod", selector={}, optional=group), OBJECTS[state])
        for group, state in entries
    ]
    fields = evaluate("app", spec, Findings([], [], workloads), {}.get).status.as_stored()
    assert fields["enabled"] == passes("ready", "unready")
    assert fields.get("ready", False) == passes("ready")


def test_a_member_without_a_status_is_listed_by_name_alone():
    fields = roll_up([FeatureSummary("b"), FeatureSummary("a", enabled=False)], []).status.as_stored()
    assert fields["features"] == [{"name": "a", "enabled": False}, {"name": "b"}]


@given(st.sampled_from([{}, {"disabled": False}, {"disabled": True}]), st.lists(st.booleans(), max_size=5))
def test_exclusion_settles_at_once_and_ends_with_the_users_value(spec, history):
    obj = original = {"metadata": {"annotations": {}}, "spec": spec}
    for excluded in [*history, False]:
        obj = merged(obj, exclusion.changes(obj, excluded=excluded))
        assert exclusion.changes(obj, excluded=excluded) == {}
        assert obj["spec"] == ({"disabled": True} if excluded else spec)
    assert obj == original
