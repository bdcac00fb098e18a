import json

import pytest

from crds.armada import CHART
from crds.catalog import DEFINITIONS
from crds.installer import INSTALLER
from crds.skywalking.server import OAP_SERVER
from kube import manifests
from kubegraft.bundle import EXAMPLES
from tests.support.cli import invoke
from tests.support.lightrun import agent, workload

TEXT = manifests.dump(agent())


def errors(stdin):
    result = invoke("validate", "-o", "json", stdin=stdin, status=None)
    found = json.loads(result.stdout)["errors"]
    assert result.exit_code == bool(found)
    return [(each["line"], each["field"], each["message"]) for each in found]


def test_an_empty_export_does_not_pass():
    assert "holds no objects" in invoke("validate", stdin="# nothing\n---\n", status=1).stderr


def test_the_examples_are_valid():
    report = json.loads(invoke("validate", "-R", "-f", EXAMPLES, "-o", "json", status=1).stdout)
    # Helm's description of a plugin is no Kubernetes object.
    assert [each["file"] for each in report["errors"]] == [str(EXAMPLES / "helm-post-renderer/plugin.yaml")]
    assert report["checked"] > 10


@pytest.mark.parametrize(
    ("old", "new", "line", "field", "message"),
    [
        ("secretName", "secret_name", 11, "spec.secret_name", "unknown field; did you mean secretName?"),
        ("sharedVolumeName", "sharedVolume", 16, "spec.initContainer.sharedVolume", "did you mean sharedVolumeName?"),
        ("  agentTags", "  imagePullPolicy: Never\n  agentTags", 13, "spec.imagePullPolicy", "under initContainer"),
        ("  secretName: lightrun\n", "", 5, "spec.secretName", "is required"),
        ("agentTags: []", "agentTags: [2026-01-01, 1:30, on]", 13, "spec.agentTags[2]", "a boolean; quote it"),
        ("agentTags: []", "agentTags: a", 13, "spec.agentTags", "must be a list, but is text"),
        ("  agentTags", "  agentEnvVarFallback: 'no'\n  agentTags", 13, "spec.agentEnvVarFallback", "true or false"),
        (": Deployment", ": deployment", 7, "spec.workloadType", "did you mean Deployment?"),
        ("lightrun.example", "https://a:hunter2@b", 12, "spec.serverHostname", "no scheme"),
        ("shared\n", "lightrun-secret\n", 16, "spec.initContainer.sharedVolumeName", "choose another name"),
        ("name: agent", "name: Agent", 4, "metadata.name", "lower-case"),
        ("name: agent", "name: a\n  lables: {}", 5, "metadata.lables", "did you mean labels?"),
        ("JavaAgent", "JavaAgnet", 2, "kind", "did you mean LightrunJavaAgent?"),
        ("agents.", "agent.", 1, "apiVersion", "did you mean agents.lightrun.com/v1beta?"),
    ],
)
def test_one_mistake_gets_one_error_with_its_line_and_field(old, new, line, field, message):
    (error,) = errors(TEXT.replace(old, new))
    assert error[:2] == (line, field)
    assert message in error[2]
    assert "hunter2" not in error[2]


@pytest.mark.parametrize(
    "definition", [each for kind in DEFINITIONS.values() for each in kind], ids=lambda each: each.resource.kind
)
def test_every_kind_is_checked(definition):
    resource, field = (
        definition.resource,
        next(iter(definition.schema()["properties"][definition.spec_field]["properties"])),
    )
    obj = {"apiVersion": resource.api_version, "kind": resource.kind, "metadata": {"name": "a"}}
    found = errors([obj | {definition.spec_field: {f"{field}x": 1}}])
    assert (6, f"{definition.spec_field}.{field}x", f"unknown field; did you mean {field}?") in found


def test_every_error_of_every_file_is_reported(tmp_path):
    (tmp_path / "a.yaml").write_text("a: [")
    (tmp_path / "b.yaml").write_text(manifests.dump_all([workload(), agent(secretName=1, agentName=2)]))
    (tmp_path / "c.json").write_text("{}\n" + json.dumps({"kind": "List", "items": [agent(typo=1)]}, indent=1))
    *lines, summary = invoke("validate", "-f", tmp_path, status=1).stdout.splitlines()
    places = [line.removeprefix(f"{tmp_path}/").partition(": ")[0] for line in lines]
    assert places == ["a.yaml:2", "b.yaml:32", "b.yaml:39", "c.json:26"]
    assert summary == "4 errors; 2 resources checked, 1 object of other kinds skipped"


def test_a_repeated_key_is_a_warning():
    result = invoke("validate", stdin=TEXT.replace("  agentTags", "  secretName: other\n  agentTags"))
    assert "<stdin>:13: secretName: is set twice" in result.stderr


def test_what_only_kustomize_or_helm_can_read_is_skipped_with_a_warning(tmp_path):
    overlay = {
        "resources": ["agent.yaml"],
        "patches": [{"path": "../patches/tags.yaml"}],
        "configMapGenerator": [{"name": "a", "files": ["application.yaml=./settings.yaml"]}],
    }
    files = {
        "shop/kustomization.yaml": manifests.dump(overlay),
        "shop/agent.yaml": TEXT,
        "shop/settings.yaml": "port: 8080",
        "patches/tags.yaml": manifests.dump(agent() | {"spec": {"agentTags": ["a"]}}),
        "chart/Chart.yaml": "name: chart",
        "chart/templates/app.yaml": "a: {{ .Values.a }}",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    result = invoke("validate", "-R", "-f", tmp_path)
    assert result.stdout == "0 errors; 1 resource checked\n"
    kustomize, helm = result.stderr.splitlines()
    assert ("kubectl kustomize" in kustomize, "helm template" in helm) == (True, True)
    for command in ("validate", "inject", "uninject"):
        assert "helm template" in invoke(command, "-f", tmp_path / "chart", status=1).stderr

    (tmp_path / "shop/kustomization.yaml").write_text("resources: [")
    assert "shop/kustomization.yaml:2" in invoke("validate", "-R", "-f", tmp_path, status=1).stdout


def test_another_groups_kind_of_the_same_name_is_left_alone():
    assert errors([agent(typo=1) | {"apiVersion": "example.com/v1"}]) == []
    assert errors("apiversion: v1\nkind: Service") == [(1, "apiversion", "unknown field; did you mean apiVersion?")]


def resource(definition, spec):
    head = {"apiVersion": definition.resource.api_version, "kind": definition.resource.kind}
    return head | {"metadata": {"name": "a"}, definition.spec_field: spec}


SOURCE = {"source": {"location": "https://charts.example/a.tgz"}}


@pytest.mark.parametrize(
    ("definition", "spec", "line", "field"),
    [
        (CHART, SOURCE | {"wait": {"resources": [{"type": "bogus"}]}}, 10, "data.wait.resources[0].type"),
        (CHART, SOURCE | {"upgrade": {"pre": {"delete": [{"type": "job"}]}}}, 11, "data.upgrade.pre.delete[0].labels"),
        (CHART, {"source": {"location": "oci://registry.example/chart"}}, 7, "data.source.location"),
        (CHART, {"source": {"location": "charts/a.tgz"}}, 7, "data.source.location"),
        (OAP_SERVER, {"version": "10.2.0"}, 5, "spec.storage"),
        (INSTALLER, {"url": "not a url"}, 6, "spec.url"),
        (INSTALLER, None, 5, "spec.url"),
    ],
)
def test_what_the_controller_would_refuse_is_an_error(definition, spec, line, field):
    assert [error[:2] for error in errors([resource(definition, spec)])] == [(line, field)]


def test_a_misspelt_spec_is_one_error():
    assert errors(TEXT.replace("spec:", "spce:")) == [(5, "spce", "unknown field; did you mean spec?")]


def test_json_is_read_as_json_and_errors_have_its_lines():
    text = json.dumps(
        agent(agentName="😀\x7f\u2028" * 3, agentTags=["a", 2], agentConfig={"k" * 2000: "v"}), indent="\t"
    )
    text = text.replace('"secretName"', '"secretName": "other",\n"secretName"')
    report = json.loads(invoke("validate", "-o", "json", stdin=f"{{}}\n{text}", status=1).stdout)
    found = [(each["line"], each["field"]) for each in (*report["warnings"], *report["errors"])]
    assert found == [(16, "secretName"), (20, "spec.agentTags[1]")]


@pytest.mark.parametrize(
    ("text", "message"), [('{"a":' * 201 + "1" + "}" * 201, "nested more than 200"), ('{"a": "\\ud800"}', "Unicode")]
)
def test_json_that_kubernetes_could_not_store_is_refused(text, message):
    ((line, _, said),) = errors(text)
    assert (line, message in said) == (1, True)
