"""What becomes of a pod that asks for SkyWalking's agent."""

import copy
import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from controller.skywalking.agents.pods import AskingPod
from kube.objects import annotations_of, labels_of
from tests.support.oapserver import variables
from tests.support.skywalking import (
    ASKS,
    BACKEND,
    CONTAINERS,
    OPTION,
    OPTIONS,
    SIDECAR,
    admitted,
    app,
    env_of,
    installer_of,
    pod,
    sw_agent,
)
from tests.support.values import merged

BY_REFERENCE = {"configMapKeyRef": {"name": "jvm", "key": "options"}}
ENV_FROM = [{"configMapRef": {"name": "settings"}}]
ABSENT_LABEL = {"fieldRef": {"fieldPath": "metadata.labels['absent']"}}
OWN_CONFIG = [{"name": "own", "mountPath": "/sky/agent/config"}]
SAVED = "mkdir -p /sky/agent && cp -r /skywalking/agent/* /sky/agent"


def injected(*arguments, **options):
    decision = admitted(*arguments, **options)
    assert decision.agent, decision.reason
    return decision.workload


def test_the_label_alone_is_enough():
    result = injected(pod(app(), app("proxy")))
    mounts = [{"name": "sky-agent", "mountPath": "/sky/agent"}]
    assert installer_of(result)["name"] == "inject-skywalking-agent"
    assert installer_of(result)["image"] == "apache/skywalking-java-agent:8.16.0-java8"
    assert result["spec"]["volumes"] == [{"name": "sky-agent", "emptyDir": {}}]
    assert [each["volumeMounts"] for each in (installer_of(result), *result["spec"]["containers"])] == [mounts] * 3
    assert env_of(result) == env_of(result, 1) == {"SW_AGENT_NAME": "cart", "JAVA_TOOL_OPTIONS": OPTION}
    assert (annotations_of(result)[f"{SIDECAR}succeed"], labels_of(result)) == ("true", ASKS)


@pytest.mark.parametrize(
    ("labels", "annotations", "gets_it"),
    [
        ({"swck-java-agent-injected": "TRUE"}, None, True),
        (ASKS | {"lightrun.com/injection": "disabled"}, None, True),
        ({"swck-java-agent-injected": "false"}, None, False),
        ({}, None, False),
        (ASKS, {f"{SIDECAR}succeed": "True"}, False),
    ],
)
def test_who_gets_it(labels, annotations, gets_it):
    submitted = pod(labels=labels, annotations=annotations)
    assert (admitted(submitted, sw_agent()).workload is not submitted) == gets_it


@pytest.mark.parametrize(
    ("container", "expected"),
    [
        (app(env=variables(JAVA_TOOL_OPTIONS="-Xmx1g")), {"JAVA_TOOL_OPTIONS": f"-Xmx1g {OPTION}"}),
        (
            app(env=variables(JAVA_TOOL_OPTIONS=BY_REFERENCE)),
            {"JAVA_TOOL_OPTIONS": BY_REFERENCE, "_JAVA_OPTIONS": OPTION},
        ),
        (app(envFrom=ENV_FROM), {"_JAVA_OPTIONS": OPTION}),
    ],
)
def test_the_users_options_are_never_hidden(container, expected):
    agent = sw_agent(javaSidecar={"env": variables(_JAVA_OPTIONS=BY_REFERENCE) * ("_JAVA_OPTIONS" in expected)})
    assert {
        name: value for name, value in env_of(injected(pod(container), agent)).items() if "JAVA" in name
    } == expected


def test_the_last_agent_by_name_that_selects_it_wins():
    agents = [
        sw_agent("b", selector={"tier": "WEB"}, javaSidecar={"image": "b"}),
        sw_agent("a", javaSidecar={"image": "a"}),
        sw_agent("c", selector={"tier": "db"}, javaSidecar={"image": "c"}),
    ]
    assert installer_of(injected(pod(labels=ASKS | {"tier": "web"}), *agents))["image"] == "b"
    assert installer_of(injected(pod(), *agents))["image"] == "a"


@pytest.mark.parametrize(
    ("matcher", "annotation", "names"),
    [("", "", ["web", "web-2", "db"]), ("eb", "", ["web", "web-2"]), ("^web$", "db|2", ["web-2", "db"])],
)
def test_the_annotation_beats_the_container_matcher(matcher, annotation, names):
    submitted = pod(*map(app, ["web", "web-2", "db"]), annotations={CONTAINERS: annotation})
    containers = injected(submitted, sw_agent(containerMatcher=matcher))["spec"]["containers"]
    assert [each["name"] for each in containers if "env" in each] == names


def test_a_pattern_that_would_backtrack_for_ages_is_answered():
    decision = admitted(pod(app("a" * 62 + "b"), annotations={CONTAINERS: "^(a+)+$"}))
    assert decision.reason.code == "NoMatchingContainer"


@pytest.mark.parametrize(
    ("container", "spec", "servers", "expected"),
    [
        (app(), {}, ["sw"], "sw-oap.shop:11800"),
        (app(), {}, [], None),
        (app(), {}, ["a", "b"], None),
        (app(), {"oapServer": {"name": "b"}}, ["a", "b"], "b-oap.shop:11800"),
        (app(), {"oapServer": {"name": "main", "namespace": "apm"}}, ["sw"], "main-oap.apm:11800"),
        (app(), {"javaSidecar": {"env": variables(**{BACKEND: "theirs:1"})}}, ["sw"], "theirs:1"),
        (app(env=variables(**{BACKEND: "own:1"})), {"javaSidecar": {"env": variables(**{BACKEND: "x"})}}, [], "own:1"),
        (app(env=variables(**{BACKEND: ""})), {}, ["sw"], "sw-oap.shop:11800"),
        (app(envFrom=ENV_FROM), {}, ["sw"], None),
    ],
)
def test_the_backends_address_is_filled_in_where_there_is_none(container, spec, servers, expected):
    assert env_of(injected(pod(container), sw_agent(**spec), servers=servers)).get(BACKEND) == expected


@pytest.mark.parametrize(
    ("kind", "owner", "name"),
    [("ReplicaSet", "checkout-5d4", "checkout"), ("StatefulSet", "db", "db"), ("Job", "report-29000000", "report")],
)
def test_the_service_is_named_after_the_workload(kind, owner, name):
    references = [
        {"apiVersion": "batch/v1" if kind == "Job" else "apps/v1", "kind": kind, "name": owner, "controller": True}
    ]
    submitted = merged(pod(labels=ASKS | {"pod-template-hash": "5d4"}), {"metadata": {"ownerReferences": references}})
    assert env_of(injected(submitted))["SW_AGENT_NAME"] == name


@pytest.mark.parametrize("name", ["SW_AGENT_NAME", BACKEND])
@pytest.mark.parametrize("own", [None, "", ABSENT_LABEL])
@pytest.mark.parametrize("offered", [None, " ", ABSENT_LABEL, "offered"])
@pytest.mark.parametrize("servers", [[], ["sw"]])
def test_the_two_variables_that_stop_the_jvm_when_empty_never_are(name, own, offered, servers):
    def entries(value):
        return [] if value is None else variables(**{name: value})

    result = injected(pod(app(env=entries(own))), sw_agent(javaSidecar={"env": entries(offered)}), servers=servers)
    address = "sw-oap.shop:11800" if servers and offered != ABSENT_LABEL else own is not None and "127.0.0.1:11800"
    expected = "offered" if offered == "offered" else address if name == BACKEND else "cart"
    found = [each for each in result["spec"]["containers"][0]["env"] if each["name"] == name]
    assert found == entries(expected or None)


@pytest.mark.parametrize(
    ("containers", "has_backend"),
    [
        ([app()], False),
        ([app(env=variables(**{BACKEND: ""}))], False),
        ([app(), app("proxy", envFrom=ENV_FROM)], False),
        ([app(envFrom=ENV_FROM)], True),
        ([app(args=["-Dskywalking.collector.backend_service=oap:1"])], True),
        ([app(volumeMounts=OWN_CONFIG)], True),
    ],
)
def test_whether_an_agent_may_know_its_backend(containers, has_backend):
    assert AskingPod.of(injected(pod(*containers, annotations={CONTAINERS: "app\n"}))).has_backend == has_backend


def test_nothing_is_filled_in_over_an_agent_config_of_the_pods_own():
    assert env_of(injected(pod(app(volumeMounts=OWN_CONFIG)), servers=["sw"])) == {"JAVA_TOOL_OPTIONS": OPTION}


def test_an_option_comes_after_the_variables_that_it_refers_to():
    container = app(env=variables(JAVA_TOOL_OPTIONS="-Xmx1g", NODE={"fieldRef": {"fieldPath": "status.hostIP"}}))
    result = injected(pod(container, annotations={f"{OPTIONS}collector.backend_service": "$(NODE):11800"}))
    assert [name for name, value in env_of(result).items() if "NODE" in f"{name}{value}"] == ["NODE", "_JAVA_OPTIONS"]


def test_options_come_in_the_order_of_their_names_and_take_the_place_of_the_defaults():
    annotations = {
        "plugins.skywalking.apache.org/plugin.mount": "'plugins,activations'",
        f"{OPTIONS}collector.backend_service": "oap:11800",
        f"{OPTIONS}agent.service_name": "shop::cart",
    }
    flags = "agent.service_name=shop::cart,collector.backend_service=oap:11800,plugin.mount=\"'plugins,activations'\""
    assert env_of(injected(pod(annotations=annotations), servers=["sw"])) == {"JAVA_TOOL_OPTIONS": f"{OPTION}={flags}"}


def as_the_agent_reads(argument):
    pairs, quoted = [[""]], False
    for character in argument.partition("=")[2]:
        if character in "'\"":
            quoted = not quoted
        elif character in ",=" and not quoted:
            pairs.append([""]) if character == "," else pairs[-1].append("")
        else:
            pairs[-1][-1] += character
    return dict(pairs)


@given(st.text("a ,=$();é", max_size=8).map(str.strip), st.sampled_from(["JAVA_TOOL_OPTIONS", "JAVA_OPTS"]))
def test_a_value_reaches_the_agent_as_it_was_written(value, variable):
    annotations = {f"{OPTIONS}a": value, f"{OPTIONS}b": "1", f"{SIDECAR}env.Name": variable}
    decision = admitted(pod(annotations=annotations))
    if variable == "JAVA_OPTS" and " " in value:
        assert decision.reason.code == "InvalidAnnotation"
        return
    written = env_of(decision.workload)[variable]
    (unquoted,) = shlex.split(written)
    readings = [unquoted, written] if variable == "JAVA_OPTS" else [unquoted]
    assert all(as_the_agent_reads(each) == {"a": value, "b": "1"} for each in readings)
    assert admitted(decision.workload).workload == decision.workload


def test_every_override():
    overrides = {
        "initcontainer.Name": "copy",
        "initcontainer.Image": "mirror/agent:1",
        "initcontainer.Command": "bash",
        "initcontainer.args.Option": "-ec",
        "initcontainer.args.Command": "cp -r /agent/* /opt/sw",
        "initcontainer.resources.limits": '{"memory": "100Mi", "cpu": 0.5}',
        "initcontainer.resources.requests": "nil",
        "sidecarVolume.Name": "sw",
        "sidecarVolumeMount.MountPath": "/opt/sw/",
        "env.Name": "CATALINA_OPTS",
        "env.Value": "-javaagent:/opt/sw/skywalking-agent.jar=a=1 -Dx=y",
    }
    annotations = {SIDECAR + name: value for name, value in overrides.items()} | {f"{OPTIONS}b": "2"}
    sidecar = {"name": "no", "image": "no", "command": ["no"], "resources": {"requests": {"cpu": "10m"}}}
    result = injected(pod(annotations=annotations), sw_agent(javaSidecar=sidecar, sharedVolumeName="no"))
    assert merged(installer_of(result), {"securityContext": None}) == {
        "name": "copy",
        "image": "mirror/agent:1",
        "command": ["bash"],
        "args": ["-ec", "cp -r /agent/* /opt/sw"],
        "resources": {"limits": {"memory": "100Mi", "cpu": "0.5"}, "requests": {"cpu": "10m"}},
        "volumeMounts": [{"name": "sw", "mountPath": "/opt/sw"}],
    }
    assert env_of(result)["CATALINA_OPTS"] == "-javaagent:/opt/sw/skywalking-agent.jar=a=1,b=2 -Dx=y"


@pytest.mark.parametrize(
    ("sidecar", "words"),
    [
        ({"command": [SAVED], "args": ["-c", SAVED]}, None),
        ({"command": [SAVED]}, None),
        ({"command": ["sh"], "args": ["-c", SAVED]}, None),
        ({"command": [SAVED], "args": ["-c", "mine"]}, ["sh", "-c", "mine"]),
        ({"command": ["cp a b"], "args": ["-c", SAVED]}, ["sh", "-c", "cp a b"]),
        ({"command": ["/copy", "--to"], "args": ["-c", SAVED]}, ["/copy", "--to"]),
        ({"command": ["/copy"], "args": ["/sky/agent"]}, ["/copy", "/sky/agent"]),
    ],
)
def test_the_command_is_the_users_unless_it_is_one_that_swck_saved(sidecar, words):
    def command_line(**spec):
        installer = installer_of(injected(pod(), sw_agent(**spec)))
        return [*installer["command"], *installer.get("args", ())]

    assert command_line(javaSidecar=sidecar) == (words or command_line())


@pytest.mark.parametrize(
    ("annotations", "spec", "container", "code", "named"),
    [
        ({CONTAINERS: "("}, {}, {}, "InvalidAnnotation", CONTAINERS),
        ({CONTAINERS: "a" * 2000}, {}, {}, "InvalidAnnotation", "1024 characters"),
        ({CONTAINERS: "db"}, {}, {}, "NoMatchingContainer", "none of its containers: app"),
        ({"optional.skywalking.apache.org": r"(a)\1"}, {}, {}, "InvalidAnnotation", "optional.skywalking"),
        ({f"{OPTIONS}agent.service_name": "''"}, {}, {}, "InvalidAnnotation", "agent.service_name is empty"),
        ({f"{OPTIONS}a": 'x" -Dy="z'}, {}, {}, "InvalidAnnotation", "no quotes"),
        ({f"{OPTIONS}a": "x\ny"}, {}, {}, "InvalidAnnotation", "one line"),
        ({f"{OPTIONS}a": "x" * 1024}, {}, {}, "ValueTooLong", "env.Name"),
        ({f"{SIDECAR}sidecarVolumeMount.MountPath": "/a; reboot"}, {}, {}, "InvalidAnnotation", "MountPath"),
        ({f"{SIDECAR}initcontainer.resources.limits": "[]"}, {}, {}, "InvalidAnnotation", "JSON such as"),
        ({f"{SIDECAR}initcontainer.Name": "app"}, {}, {}, "NameClash", "container named app"),
        ({}, {"containerMatcher": "*"}, {}, "InvalidSpec", "spec.containerMatcher"),
        ({}, {"oapServer": {"name": "a/b"}}, {}, "InvalidSpec", "spec.oapServer.name"),
        ({}, {"javaSidecar": {"env": "x"}}, {}, "InvalidSpec", "spec.javaSidecar.env"),
        (
            {},
            {},
            {"env": variables(JAVA_OPTS="-javaagent:/own/skywalking-agent.jar")},
            "AgentAlreadyLoaded",
            "JAVA_OPTS",
        ),
    ],
)
def test_a_pod_that_cannot_have_it_is_only_told_why(annotations, spec, container, code, named):
    submitted = pod(app(**container), annotations=annotations)
    result = admitted(submitted, sw_agent(**spec)).workload
    error = annotations_of(result)[f"{SIDECAR}error"]
    assert result == merged(submitted, {"metadata": {"annotations": {f"{SIDECAR}error": error}}})
    assert error.startswith(code)
    assert named in error


def test_asked_again_it_mends_what_a_later_injector_has_hidden():
    first = injected(pod(annotations={f"{OPTIONS}a": "x y"}))
    later = copy.deepcopy(first)
    later["spec"]["containers"][0]["env"] += variables(JAVA_TOOL_OPTIONS="-javaagent:/other.jar")
    mended = injected(later)
    assert env_of(mended)["_JAVA_OPTIONS"] == env_of(first)["JAVA_TOOL_OPTIONS"]
    assert injected(mended) == mended


def test_a_copy_of_a_pod_can_always_start():
    original = injected(pod(app(env=variables(JAVA_TOOL_OPTIONS="-Xmx1g")), annotations={f"{OPTIONS}a": "x y"}))
    without_installer = merged(original, {"spec": {"initContainers": None}})
    assert env_of(admitted(without_installer).workload)["JAVA_TOOL_OPTIONS"] == "-Xmx1g"
    only_annotations = pod(annotations=annotations_of(original))
    assert installer_of(injected(only_annotations)) == installer_of(original)


_STEERING = [
    CONTAINERS,
    "optional.skywalking.apache.org",
    f"{OPTIONS}agent.service_name",
    *(f"{SIDECAR}initcontainer.{name}" for name in ("Name", "Image", "Command", "args.Command", "resources.limits")),
    *(SIDECAR + name for name in ("sidecarVolume.Name", "sidecarVolumeMount.MountPath", "env.Name", "env.Value")),
]
_TEXTS = st.text("ap/ '\"$({}[:1=,\\*\n", max_size=6) | st.sampled_from([OPTION, '{"cpu": null}', '{"cpu": -1}'])


@given(st.dictionaries(st.sampled_from(_STEERING), _TEXTS, max_size=3))
def test_any_annotations_give_the_agent_or_a_reason_and_asking_again_changes_nothing(annotations):
    submitted = pod(annotations=annotations)
    result = admitted(submitted, servers=["sw"]).workload
    assert (result["spec"] == submitted["spec"]) == (f"{SIDECAR}error" in annotations_of(result))
    assert admitted(result, servers=["sw"]).workload == result
