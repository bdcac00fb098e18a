import pytest

from controller.skywalking.configs.overrides import Config, Overrides
from controller.skywalking.ui import checks
from crds.skywalking.config import CONFIG
from crds.skywalking.ui import UI
from kube.objects import Key
from tests.support.cli import invoke
from tests.support.oapserver import server, spec_of, variables
from tests.support.skywalking import config, ui
from tests.support.values import merged

BOOSTER = "apache/skywalking-ui:9.7.0"


@pytest.mark.parametrize(
    ("spec", "flavour", "image", "warnings"),
    [
        ({"kind": "booster"}, "booster", BOOSTER, []),
        ({"image": "mirror/sw-ui:1"}, "booster", "mirror/sw-ui:1", []),
        ({"version": "0.7.0"}, "horizon", "ghcr.io/apache/skywalking-horizon-ui:0.7.0", ["NoUsers"]),
        ({"config": "a: 1"}, "horizon", "apache/skywalking-horizon-ui:9.7.0", ["NotAHorizonRelease"]),
        ({"config": "a: 1", "kind": "horizon", "image": BOOSTER}, "horizon", BOOSTER, ["NotAHorizonRelease"]),
        ({"config": "a: 1", "image": "apache/skywalking-ui:horizon-1.0.0"}, "horizon", None, []),
    ],
)
def test_which_ui_runs(spec, flavour, image, warnings):
    parsed = UI.parse(ui(**spec))
    assert (parsed.flavour, parsed.effective_image) == (flavour, image or spec["image"])
    assert [each.code for each in checks.warnings(Key("apm", "sw"), parsed, has_namesake=True)] == warnings


@pytest.mark.parametrize(
    ("definition", "obj", "field"),
    [
        (UI, ui("a" * 60), None),
        (UI, ui("a" * 61), "metadata.name"),
        (UI, ui(OAPServerAddress="oap:12800"), "spec.OAPServerAddress"),
        (UI, ui(OAPServerAddress="oap:12800", kind="booster"), None),
        (CONFIG, config("a.b"), "metadata.name"),
        (CONFIG, config(files={"rules/a.yml": ""}), "spec.file[0].name"),
        (CONFIG, config(files={"..data": ""}), "spec.file[0].name"),
        (CONFIG, config(file=[{"name": "a", "path": "/x"}, {"name": "a", "path": "/y"}]), "spec.file[1].name"),
        (CONFIG, config(file=[{"name": "a", "path": "config"}]), "spec.file[0].path"),
        (CONFIG, config(files={"a": "é" * 300_000, "b": "é" * 300_000}), "spec.file"),
        (CONFIG, config(env=[{"name": "A=B"}]), "spec.env[0].name"),
    ],
)
def test_a_problem_names_its_field(definition, obj, field):
    found = definition.problems(obj["metadata"]["name"], definition.parse(obj))
    assert [each.field for each in found] == [field] * bool(field)


def overrides(*configs):
    return Overrides([Config.of(merged(each, {"metadata": {"uid": "1", "generation": 1}})) for each in configs])


def test_the_last_config_wins_and_a_warning_says_so():
    both = overrides(
        config("a", {"x": "1", "y": "1"}, env=variables(V="a")), config("b", {"x": "2"}, env=variables(V="b"))
    )
    assert [(each["subPath"], each["name"]) for each in both.mounts] == [("x", "b"), ("y", "a")]
    assert both.onto(spec_of(config=variables(V="own"))).config[-1].value == "b"
    assert [each.code for each in both.warnings()] == ["ConfigOverridden"] * 2


@pytest.mark.parametrize(("value", "order"), [("1", ["A", "B"]), ("$(B)", ["B", "A"])])
def test_variables_keep_their_order_where_it_matters(value, order):
    assert [each.name for each in overrides(config(env=variables(B="1", A=value))).onto(spec_of()).config] == order


def test_validate_takes_a_servers_storage_from_a_config_for_its_version():
    storage = config(version="10.2.0", env=variables(SW_STORAGE="banyandb"))
    invoke("validate", stdin=[server(version="10.2.0"), storage])
    assert "spec.storage" in invoke("validate", stdin=[server(version="10.3.0"), storage], status=1).output
