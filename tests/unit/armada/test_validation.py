import pytest

from controller.armada.wait.readiness import WAITABLE
from crds.armada import CHART
from crds.armada.spec import WAIT_TYPES, ChartData


def problems(**data):
    return list(CHART.problems("web", ChartData.model_validate(data)))


def entry(**fields):
    return {"wait": {"resources": [{"type": "pod"} | fields]}}


@pytest.mark.parametrize(
    ("data", "field"),
    [
        ({"values": "text"}, "data.values"),
        ({"namespace": "../other"}, "data.namespace"),
        ({"wait": {"timeout": -1}}, "data.wait.timeout"),
        ({"wait": {"labels": {"a": "b,c=d"}}}, "data.wait.labels"),
        (entry(type=""), "data.wait.resources[0].type"),
        (entry(type="Pod"), "data.wait.resources[0].type"),
        (entry(type="a.b/c"), "data.wait.resources[0].type"),
        ({"source": {"version": "1.0.0"}}, "data.source.version"),
        *(
            ({"source": {"chart": "web", "version": text}}, "data.source.version")
            for text in ("latest", "1.x ||", ">=1.0.0 <two", "!=", "1.x, !=y")
        ),
        ({"skip_crds": True, "upgrade": {"pre": {"update_crd": True}}}, "data.skip_crds"),
        (entry(delay=10**12), "data.wait.resources[0].delay"),
        *(
            (entry(min_ready=text), "data.wait.resources[0].min_ready")
            for text in ("-1", "1.5", "101%", "%", "two", "²")
        ),
        ({"upgrade": {"pre": {"delete": [{}]}}}, "data.upgrade.pre.delete[0].labels"),
        (
            {"upgrade": {"pre": {"delete": [{"type": "secret", "labels": {"a": "b"}}]}}},
            "data.upgrade.pre.delete[0].type",
        ),
    ],
)
def test_the_field_at_fault_is_named(data, field):
    assert [problem.field for problem in problems(**data)] == [field]


def test_what_upstream_accepts_is_accepted():
    assert problems() == []
    assert problems(**entry(min_ready="100%", namespace="", condition="x"), test={}, protected={"a": 1}) == []


def test_every_type_that_is_accepted_can_be_waited_for():
    assert tuple(WAITABLE) == WAIT_TYPES
