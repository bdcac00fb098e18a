import json
import subprocess
import sys
from dataclasses import replace

import pytest

from kube import manifests
from kubegraft.bundle import EXAMPLES
from kubegraft.offline import injection, inputs, validation
from tests.support.cli import invoke, printed
from tests.support.lightrun import (
    ARGUMENT,
    BY_LABEL,
    JAVA,
    KINDS,
    SECRET,
    agent,
    bare_pod,
    cluster_agent,
    container,
    env_of,
    installer_of,
    short_agent,
    workload,
)
from tests.support.owners import PODS_BY_LABEL, RAY, job
from tests.support.runtimes import agent_for, declaring
from tests.support.values import merged
from webhook.injection.target import template_of

SERVICE = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "app", "annotations": {"a": "on", "b": "é😀"}}}
STREAM = [SERVICE, agent(agentName="Grüße"), workload()]
TEXT = manifests.dump_all(STREAM)


def within(namespace, obj):
    return merged(obj, {"metadata": {"namespace": namespace}})


def test_the_stream_gains_the_injection_and_a_config_map_but_no_marker():
    service, config_map, same_agent, injected = printed("inject", stdin=STREAM)
    assert [service, same_agent] == STREAM[:2]
    assert config_map["metadata"] == {"name": "lightrunagent-cm-agent"}
    assert "Grüße" in config_map["data"]["metadata"]
    assert env_of(injected) == {"JAVA_TOOL_OPTIONS": f"-Xmx1g {ARGUMENT}"}
    assert "labels" not in injected["metadata"]


@pytest.mark.parametrize("options", [None, "-Xmx1g", "  -Da=b  "])
def test_inject_is_idempotent_and_uninject_is_its_inverse(options):
    workloads = [workload(container(options=options), kind=kind, labels={"runtime": "java"}) for kind in KINDS]
    del template_of(workloads[-1])["metadata"]
    stream = [*workloads, SECRET, agent(**BY_LABEL)]
    injected = printed("inject", stdin=stream)
    assert [each["kind"] for each in injected[1:5] if installer_of(each)] == list(KINDS)
    assert printed("inject", stdin=injected) == injected
    assert invoke("uninject", stdin=injected).stdout == manifests.dump_all(stream)


def test_a_changed_agent_replaces_what_an_earlier_run_wrote():
    config_map, _, injected = printed("inject", stdin=[agent(), workload()])
    changed = agent(agentTags=["new"], agentCliFlags="a=b")
    assert printed("inject", stdin=[config_map, changed, injected]) == printed("inject", stdin=[changed, workload()])


SAVED_FORMS = {
    "crlf": TEXT.replace("\n", "\r\n").encode(),
    "bom": TEXT.encode("utf-8-sig"),
    "joined with boms": b"---\n".join(manifests.dump(each).encode("utf-8-sig") for each in STREAM),
    "powershell": TEXT.replace("\n", "\r\n").encode("utf-16"),
    "comments and empty documents": "# a\n---\n---\n" + TEXT.replace("---\n", "--- # b\n# c\n---\n") + "---\n",
    "anchors": TEXT.replace("app: app", "app: &name app", 1).replace("app: app", "app: *name"),
    "json list": json.dumps({"apiVersion": "v1", "kind": "List", "items": STREAM}, indent="\t"),
    "json stream": "\n".join(map(json.dumps, STREAM)),
    "json array": json.dumps(STREAM, ensure_ascii=False),
    "yaml list": manifests.dump({"apiVersion": "v1", "kind": "List", "items": STREAM}) + "---\nkind: List\nitems:\n",
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_files_as_people_save_them_give_the_same_output(form):
    assert invoke("inject", stdin=SAVED_FORMS[form]).stdout == invoke("inject", stdin=TEXT).stdout


def test_a_list_that_containers_share_through_an_alias_is_changed_for_the_selected_one_alone():
    text = manifests.dump_all([agent(), workload(container(env="FIRST"), container("proxy", env="SECOND"))])
    text = text.replace("FIRST", "&env [{name: JAVA_TOOL_OPTIONS, value: -Da}]").replace("SECOND", "*env")
    injected = printed("inject", stdin=text)[-1]
    assert [env_of(injected, name)["JAVA_TOOL_OPTIONS"] for name in ("app", "proxy")] == [f"-Da {ARGUMENT}", "-Da"]


def test_null_lists_and_maps_count_as_absent():
    blank = workload(container(env=None, volumeMounts=None), volumes=None, initContainers=None)
    blank["metadata"] |= {"labels": None, "annotations": None, "creationTimestamp": None}
    sparse = agent()
    sparse["spec"] |= {"agentConfig": {"a": None}, "agentName": None}
    *_, injected = printed("inject", stdin=[sparse, blank])
    assert template_of(injected) == template_of(printed("inject", stdin=[agent(), workload(container())])[-1])


def test_diff_shows_only_what_changes():
    lines = invoke("inject", "--diff", stdin=STREAM).stdout.splitlines()
    assert [line for line in lines if line.startswith("+++")] == [
        "+++ b/ConfigMap/lightrunagent-cm-agent",
        "+++ b/Deployment/app",
    ]
    assert [line[1:].strip() for line in lines if line.startswith("- ")] == ["value: -Xmx1g"]
    assert invoke("uninject", "--diff", stdin=STREAM).stdout == ""


def test_agents_given_apart_are_not_printed(tmp_path):
    (tmp_path / "agents.yml").write_text(manifests.dump_all([SECRET, agent(), agent("idle", workloadName="other")]))
    output = json.loads(invoke("inject", "--agents", tmp_path, "-o", "json", stdin=[workload()]).stdout)["items"]
    assert [each["metadata"]["name"] for each in output] == ["lightrunagent-cm-agent", "app"]
    assert printed("uninject", stdin=output) == [workload()]


def test_an_agent_reaches_only_its_own_namespace():
    stream = [agent(), within("shop", workload())]
    assert "count as being in default, which -n changes" in invoke("inject", stdin=stream).stderr
    assert installer_of(printed("inject", stdin=stream)[-1]) is None
    assert installer_of(printed("inject", "-n", "shop", stdin=stream)[-1])


@pytest.mark.parametrize(
    ("stream", "said"),
    [
        ([agent(containerSelector=["other"]), workload()], "NoMatchingContainer"),
        ([merged(SECRET, {"stringData": {"lightrun_key": " "}}), agent(), workload()], "SecretIncomplete"),
        ([agent(workloadName="other"), workload()], "WorkloadNotFound"),
        ([workload()], "no LightrunJavaAgent"),
    ],
)
def test_a_skip_is_never_silent_and_fails_a_strict_run(stream, said):
    result = invoke("inject", stdin=stream)
    assert said in result.stderr
    assert manifests.load_all(result.stdout)[-1] == workload()
    strict = invoke("inject", "--strict", stdin=stream, status=1)
    assert (said in strict.stderr, strict.stdout) == (True, "")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TEXT.replace("-Xmx1g", "1e3"), "containers[0].env[0].value: must be text, but YAML reads it as a number"),
        (TEXT.replace("agentName", "agentname"), "did you mean agentName?"),
        (TEXT.replace("v1beta", "v1beta1"), "did you mean agents.lightrun.com/v1beta?"),
        (TEXT + "---\n" + manifests.dump(agent()), "it is also at <stdin>:9, with another spec"),
        (TEXT + "---\nInstalled!", "this is not a Kubernetes object"),
        (manifests.dump_all([agent(), workload(resources={"limits": {"cpu": "lots"}})]), "Deployment/app: spec"),
        (manifests.dump_all([agent(), workload() | {"spec": {"template": []}}]), "spec.template: must be a mapping"),
        (b" " * (16 * 2**20 + 1), "larger than 16 MiB"),
        ("[" * 100_000, "<stdin>:1: "),
    ],
    ids=lambda value: repr(value[-20:]),
)
def test_what_is_ambiguous_or_too_big_is_refused_and_nothing_is_printed(text, message):
    result = invoke("inject", stdin=text, status=1)
    assert message in result.stderr
    assert result.stdout == ""


def test_objects_that_run_together_get_a_warning_and_the_last_counts_as_for_kubectl():
    result = invoke("inject", stdin=TEXT.replace("---\n", ""))
    assert "<stdin>:9: kind: is set twice, to different values, and the last one counts; is a ---" in result.stderr
    assert len(manifests.load_all(result.stdout)) == 1


def test_a_malformed_workload_that_no_agent_wants_passes_through():
    odd = [
        workload(container(options=8080), name="other"),
        {"apiVersion": "apps/v1", "kind": "Deployment"},
        {"kind": []},
    ]
    assert printed("inject", stdin=[*STREAM, *odd])[-3:] == odd


def test_folders_are_read_as_kubectl_reads_them(tmp_path):
    (tmp_path / "inner").mkdir()
    (tmp_path / "notes.txt").write_text("{")
    (tmp_path / "inner" / "a.json").write_text(json.dumps(SERVICE))
    assert "-R reads the folders inside it" in invoke("uninject", "-f", tmp_path, status=1).stderr
    assert printed("uninject", "-R", "-f", tmp_path, "-f", "-", stdin=[SECRET]) == [SERVICE, SECRET]
    assert "cannot read it: No such file" in invoke("uninject", "-f", tmp_path / "gone.yaml", status=1).stderr


@pytest.mark.parametrize("command", ["inject", "uninject", "validate"])
def test_offline_commands_load_nothing_heavy(command):
    script = (
        "import sys; from kubegraft.cli import main\n"
        "try: main(sys.argv[1:])\n"
        "finally: print(*sys.modules, file=sys.stderr)"
    )
    arguments = [sys.executable, "-c", script, command, "-f", EXAMPLES / "agent.yaml"]
    loaded = set(subprocess.run(arguments, capture_output=True, text=True, check=True).stderr.split())
    assert "kube.manifests" in loaded
    assert not loaded & {
        "kubernetes",
        "urllib3",
        "rich",
        "structlog",
        "cryptography",
        "lark",
        "controller",
        "crds.catalog",
    }


def with_one_value_replaced(value, odd):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        for changed in (odd, *with_one_value_replaced(value[key], odd)):
            copy = value.copy()
            copy[key] = changed
            yield copy


def injected_template():
    app = container(options="-Xmx1g", args=["-jar"], resources={"limits": {"cpu": "1"}})
    terms = {"nodeSelectorTerms": [{"matchExpressions": []}]}
    affinity = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}
    return printed("inject", stdin=[SECRET, agent(), workload(app, affinity=affinity)])


def selected_pods():
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "a-5c", "controller": True}
    annotations = {"lightrun.com/agent-revision": "1"}
    return [
        cluster_agent(namespaces={"team": "a"}, agentTagTemplates=["{kind}/{name}"], **PODS_BY_LABEL),
        short_agent(),
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "default", "labels": {"team": "a"}}},
        job(),
        merged(bare_pod(), {"metadata": {"ownerReferences": [owner], "annotations": annotations}}),
        merged(bare_pod(), {"metadata": {"generateName": "a-"}}),
        RAY,
    ]


def other_runtimes():
    app = workload(container(envFrom=[{"prefix": "A_"}]), declaring("Node", "-a", "web"), labels=JAVA)
    python = agent_for("Python", imageEnvVarValue="/app")
    return [cluster_agent(runtime="Node", containerSelector=["*"]), python, app]


@pytest.mark.parametrize("make_stream", [injected_template, selected_pods, other_runtimes])
@pytest.mark.parametrize("odd", [None, 1, 1.5, "text", [None], {"a": [1]}], ids=repr)
def test_no_value_of_the_wrong_type_causes_a_traceback(odd, make_stream):
    """Straight to the functions: a thousand runs through YAML would take too long."""
    stream = make_stream()
    inputs.parse(manifests.dump_all(stream), "file", reading := inputs.Reading())
    items = reading.items
    refused = 0
    for changed in with_one_value_replaced(stream, odd):
        if all(isinstance(each, dict) for each in changed):
            damaged = [replace(item, obj=obj) for item, obj in zip(items, changed, strict=True)]
            validation.check_all(damaged)
            try:
                injection.uninject(damaged, "default")
                injection.inject(damaged, [], "default")
            except inputs.BadInput:
                refused += 1
    assert refused > 10
