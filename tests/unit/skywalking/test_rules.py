"""Image tags, refusals and warnings."""

import pytest

from controller.skywalking.parts import checks as common_checks
from controller.skywalking.server import checks
from controller.skywalking.settings import OapServerSettings
from crds.skywalking.server import releases, rules
from kube.objects import Key
from tests.support.oapserver import spec_of, variables

KEY = Key("apm", "sw")
OFFICIAL = "apache/skywalking-oap-server"
ES, ES7, H2 = (variables(SW_STORAGE=name) for name in ("elasticsearch", "elasticsearch7", "h2"))
FROM_SECRET = {"secretKeyRef": {"name": "login", "key": "storage"}}


@pytest.mark.parametrize(
    ("version", "config", "tag"),
    [
        ("6.5.0", ES7, "6.5.0"),
        ("6.6.0", [], "6.6.0-es6"),
        ("8.0.1", ES, "8.0.1-es6"),
        ("8.1.0", ES7, "8.1.0-es7"),
        ("8.7.0", ES7 + ES, "8.7.0-es6"),
        ("8.8.0", ES7, "8.8.0"),
        ("10.2.0", [], "10.2.0"),
        ("8.1.0-es7", [], "8.1.0-es7"),
        ("latest", [], "latest"),
    ],
)
def test_the_tag_follows_the_generation(version, config, tag):
    assert releases.image_of(spec_of(version=version, config=config)) == f"{OFFICIAL}:{tag}"


@pytest.mark.parametrize(
    ("spec", "field"),
    [
        ({"version": ""}, "spec.version"),
        ({"version": "9 or so"}, "spec.version"),
        ({"image": "oap: 9"}, "spec.image"),
        ({"version": "10.2.0"}, "spec.storage"),
        ({"version": "10.2.0-java21", "config": variables(SW_STORAGE="")}, "spec.storage"),
        ({"image": f"mirror:5000/{OFFICIAL}:11.0.0"}, "spec.storage"),
        ({"storage": {"name": "../x"}}, "spec.storage.name"),
        ({"service": {"template": {"type": "ExternalName"}}}, "spec.service.template.type"),
        ({"service": {"ingress": {"host": "https://oap"}}}, "spec.service.ingress.host"),
        ({"config": [{"name": ""}]}, "spec.config[0].name"),
        ({"config": [{"name": "A", "value": "a", "valueFrom": FROM_SECRET}]}, "spec.config[0].valueFrom"),
        ({"config": variables(A={})}, "spec.config[0].valueFrom"),
        ({"config": variables(A={"secretKeyRef": {"key": "k"}})}, "spec.config[0].valueFrom"),
        ({"envFrom": [{"prefix": "A"}]}, "spec.envFrom[0]"),
        ({"version": "10.1.0"}, None),
        ({"version": "latest"}, None),
        ({"version": "any text", "image": "oap"}, None),
        ({"version": "10.2.0", "image": f"{OFFICIAL}:9.5.0"}, None),
        ({"version": "10.2.0", "config": ES}, None),
        ({"version": "10.2.0", "config": variables(SW_STORAGE=FROM_SECRET)}, None),
        ({"version": "10.2.0", "envFrom": [{"secretRef": {"name": "login"}}]}, None),
        ({"version": "10.2.0", "storage": {"name": "db"}}, None),
        ({"storage": {"injectstorage": {"spec": {}}}, "service": {"ingress": {"host": "*.example.com"}}}, None),
    ],
)
def test_a_problem_names_its_field(spec, field):
    found = *rules.problems(KEY.name, spec_of(**spec)), *rules.storage_problems(spec_of(**spec))
    assert [each.field for each in found] == [field] * bool(field)


@pytest.mark.parametrize(("name", "usable"), [("a" * 59, True), ("a" * 60, False), ("1st", False), ("a.b", False)])
def test_the_name_must_make_a_service_name(name, usable):
    assert bool(list(rules.problems(name, spec_of()))) != usable


@pytest.mark.parametrize(
    ("spec", "codes"),
    [
        ({"version": "10.4.0", "config": ES, "instances": 3}, []),
        ({"version": "nightly", "instances": 3}, []),
        ({"version": "10.3.0", "config": ES}, ["OldVersion"]),
        ({"version": "11.0.0", "image": f"{OFFICIAL}:10.4.0", "config": ES}, ["ImageVersionMismatch"]),
        ({"version": "8.1.0", "image": f"{OFFICIAL}:8.1.0-es7", "config": ES7}, ["OldVersion"]),
        ({"version": "8.1.0", "image": f"{OFFICIAL}:8.1.0-es7", "config": ES}, ["OldVersion", "StorageUnsupported"]),
        ({"version": "6.6.0", "image": f"{OFFICIAL}:6.6.0-es7", "config": ES}, ["OldVersion"]),
        ({"version": "10.4.0", "config": ES7}, ["StorageUnsupported"]),
        ({"version": "10.4.0", "config": H2}, ["StorageUnsupported"]),
        ({"instances": 2}, ["OldVersion", "StorageNotShared"]),
        ({"instances": 2, "storage": {"name": "db"}}, ["OldVersion"]),
    ],
)
def test_warnings(spec, codes):
    found = *common_checks.warnings(spec_of(**spec), None), *checks.warnings(KEY, spec_of(**spec), reads_cluster=False)
    assert [each.code for each in found] == codes


@pytest.mark.parametrize(
    ("config", "reads_cluster", "warns"),
    [
        (variables(SW_ENVOY_METRIC_ALS_HTTP_ANALYSIS="k8s-mesh"), False, True),
        (variables(SW_ENVOY_METRIC_ALS_TCP_ANALYSIS="mx-mesh,k8s-mesh"), False, True),
        (variables(SW_ENVOY_METRIC_ALS_HTTP_ANALYSIS=FROM_SECRET), False, True),
        (variables(SW_ENVOY_METRIC_ALS_HTTP_ANALYSIS="k8s-mesh"), True, False),
        (variables(SW_ENVOY_METRIC_ALS_HTTP_ANALYSIS="mx-mesh"), False, False),
    ],
)
def test_mesh_analysis_needs_rights(config, reads_cluster, warns):
    found = checks.warnings(KEY, spec_of(version="nightly", config=config), reads_cluster=reads_cluster)
    assert [each.code for each in found] == ["MeshRightsMissing"] * warns


def test_cluster_reading_needs_a_role():
    with pytest.raises(ValueError, match="--oapserver-cluster-role"):
        OapServerSettings(("apm",))
