"""The offline commands, held against a real API server, kubectl and helm."""

import json
import os
import re

import pytest

from kube import manifests
from kube.objects import annotations_of, labels_of
from kubegraft.bundle import EXAMPLES
from tests.support.awkward_yaml import CASES
from tests.support.cli import invoke, printed
from tests.support.lightrun import BY_LABEL, KINDS, SECRET, agent, as_stored, container, installer_of, opt_in, workload
from tests.support.space import run
from webhook.injection.labels import MARKER_LABEL
from webhook.injection.target import is_workload, template_of

JAVA = {"runtime": "java"}


def test_the_offline_result_is_the_live_one_bar_the_marker(space):
    workloads = [
        *(workload(kind=kind, labels=JAVA) for kind in KINDS),
        workload(container(envFrom=[{"configMapRef": {"name": "a"}}]), name="fallback", labels=JAVA),
        workload(name="root", labels=JAVA, securityContext={"runAsUser": 0}),
        workload(name="named", labels=JAVA),
        workload(name="opted-out", labels=JAVA | {"lightrun.com/injection": "disabled"}),
        workload(name="unwanted"),
    ]
    agents = [
        agent(**BY_LABEL, agentConfig={"a": "<é>"}),
        agent("own", workloadName="named", useSecretsAsMountedFiles=False),
    ]
    opt_in(space)
    space.create(SECRET, *agents, *workloads)
    for each in agents:
        space.settled(each)

    offline = printed("inject", stdin=[SECRET, *agents, *workloads])
    assert sum(bool(installer_of(each)) for each in offline if is_workload(each)) == 7
    assert [space.get(each)["data"] for each in offline if each["kind"] == "ConfigMap"] == [
        each["data"] for each in offline if each["kind"] == "ConfigMap"
    ]
    for each in filter(is_workload, offline):
        live = space.get(each)
        assert template_of(live) == as_stored(space, each)
        assert {key: value for key, value in labels_of(live).items() if key != MARKER_LABEL} == labels_of(each)
        assert {k: v for k, v in annotations_of(live).items() if k.startswith("lightrun")} == annotations_of(each)

    exported = space.kubectl("get", "lrja,deploy,sts,ds,cj", "-o", "yaml", "--show-managed-fields").stdout
    assert invoke("validate", stdin=exported).stdout.startswith("0 errors; 2 resources")
    templates = [template_of(each) for each in manifests.load_all(exported)[0]["items"] if is_workload(each)]
    assert [template_of(each) for each in printed("inject", stdin=exported) if is_workload(each)] == templates
    restored = {(each["kind"], each["metadata"]["name"]): each for each in printed("uninject", stdin=exported)}
    for each in workloads:
        assert template_of(restored[each["kind"], each["metadata"]["name"]]) == as_stored(space, each)


def test_a_running_kubegraft_leaves_an_offline_injection_in_a_namespace_that_is_not_enabled(space):
    space.apply(*printed("inject", stdin=[SECRET, agent(), workload()]))
    space.settled(agent(), "False", "NamespaceNotEnabled")
    touched = space.patch(workload(), {"metadata": {"labels": {"touched": "yes"}}})
    assert installer_of(touched)
    assert touched["metadata"]["generation"] == 1


AWKWARD = """\
apiVersion: example.com/v1
kind: Thing
metadata: {name: a}
plain: [on, y, 1e3, 1e100, 12e4567, 1:30, 2026-01-01, 0440, 089, 0o17, 0x1F, 1_000, =, ~, 1.10, +1, .5]
other: [é😀, !!binary aGk=]
quoted: ["on", "y", "1e3", "1e100", "1:30", "2026-01-01", "0440", "089", "0o17", "0x_1", "1_0e_1", "+_1", "=", "~", ""]
keys: {on: 1, 8080: 2, 1.0: 3, "y": 4, "<<": 5}
base: &base {a: 1, b: 1}
merged: [{<<: *base, a: 2}, {a: 2, <<: *base}, {<<: [{a: 3}, *base]}]
block: |+
   indented\t
   text

"""


def as_kubectl_reads(cluster, text):
    return json.loads(run(cluster.env, "kubectl", "label", "--local", "-f-", "a=b", "-ojson", stdin=text).stdout)


def test_other_documents_mean_the_same_to_kubectl_after_passing_through(cluster):
    for form in ("yaml", "json"):
        passed = invoke("inject", "-o", form, stdin=AWKWARD).stdout
        assert as_kubectl_reads(cluster, passed) == as_kubectl_reads(cluster, AWKWARD)


@pytest.mark.parametrize(("text", "value"), [*CASES, ("key: |\n  no final newline", "no final newline\n")])
def test_kubectl_agrees_with_our_reading(cluster, text, value):
    thing = f"apiVersion: example.com/v1\nkind: Thing\nmetadata: {{name: a}}\n{text}"
    assert as_kubectl_reads(cluster, thing)["key"] == printed("inject", stdin=thing)[0]["key"] == value


def test_helm_agrees_with_our_reading(helm, tmp_path):
    (tmp_path / "templates").mkdir()
    (tmp_path / "Chart.yaml").write_text("apiVersion: v2\nname: echo\nversion: 1.0.0\n")
    (tmp_path / "templates/echo.yaml").write_text("values: {{ toJson .Values }}")
    for number, (text, _) in enumerate(CASES):
        (tmp_path / f"{number}.yaml").write_text(text.replace("key:", f"case-{number}:"))
    files = (f"--values={tmp_path}/{number}.yaml" for number in range(len(CASES)))
    echoed = run(os.environ, helm, "template", tmp_path, *files).stdout.partition("values:")[2]
    assert json.loads(echoed) == {f"case-{number}": value for number, (_, value) in enumerate(CASES)}


def test_validate_agrees_with_the_api_server(space):
    changes = [
        {},
        {"agentConfig": {"a": "1"}},
        {"agentConfig": {"a": 1}},
        {"useSecretsAsMountedFiles": "true"},
        {"agentTags": None},
        {"workloadType": None},
        {"secretname": "a"},
        {"initContainer": {"securityContext": {"runAsUser": 1e3}}},
        {"initContainer": {"resources": {"limits": {"cpu": 0.5}}}},
        {"initContainer": {"resources": {"limits": {"cpu": 1}}}},
    ]
    agents = [agent(f"case-{number}", **change) for number, change in enumerate(changes)]
    accepted = re.findall(r"/(case-\d+) created", space.apply(*agents, flags=["--dry-run=server"], check=False).stdout)
    errors = json.loads(invoke("validate", "-o", "json", stdin=agents, status=1).stdout)["errors"]
    refused = {each["object"].partition("/")[2] for each in errors}
    assert accepted == [each["metadata"]["name"] for each in agents if each["metadata"]["name"] not in refused]
    assert len(accepted) == 5


def test_as_a_helm_post_renderer(space, helm, helms, tmp_path):
    (tmp_path / "chart/templates").mkdir(parents=True)
    (tmp_path / "chart/Chart.yaml").write_text("apiVersion: v2\nname: shop\nversion: 1.0.0\n")
    # As when a chart's common labels and its selector labels overlap.
    repeated = manifests.dump(workload(labels={"team": "last"})).replace("    team:", "    team: first\n    team:")
    (tmp_path / "chart/templates/app.yaml").write_text(repeated)
    (tmp_path / "agent.yaml").write_text(manifests.dump(agent()))
    env = space.env | {f"HELM_{name}_HOME": str(tmp_path / name) for name in ("DATA", "CACHE", "CONFIG")}
    env.pop("HELM_PLUGINS", None)
    if helm == helms[4]:
        run(env, helm, "plugin", "install", EXAMPLES / "helm-post-renderer")
    words = "inject", f"--agents={tmp_path / 'agent.yaml'}", f"--namespace={space.name}", "--strict"
    plain = helm, "upgrade", "--install", "shop", tmp_path / "chart", "-n", space.name
    rendered = *plain, "--post-renderer", "kubegraft", *(f"--post-renderer-args={word}" for word in words)
    config_map = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "lightrunagent-cm-agent"}}

    for _ in range(2):
        run(env, *rendered)
        live = space.get(workload())
        assert (bool(installer_of(live)), live["metadata"]["generation"]) == (True, 1)
        assert labels_of(live)["team"] == "last"
        assert space.find(config_map)
    run(env, *plain)
    assert template_of(space.get(workload())) == as_stored(space, workload())
    assert space.find(config_map) is None
