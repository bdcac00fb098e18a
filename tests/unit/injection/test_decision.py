import copy
import itertools

import pytest

from crds.lightrun import AGENT
from tests.support.generated import checked
from tests.support.lightrun import ARGUMENT, BY_LABEL, agent, container, env_of, installer_of, pod_of, workload
from webhook.injection.agent import Agent
from webhook.injection.agents.lightrun.config import config_data, config_hash
from webhook.injection.agents.lightrun.upstream import config_hashes
from webhook.injection.decision import decide, restore
from webhook.injection.target import template_of

SIZED = agent(initContainer={"resources": {"limits": {"cpu": "50m", "memory": "64M"}}})
REFERENCE = {"valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}


@pytest.mark.parametrize(
    ("spec", "hashes"),
    [
        ({}, ("14995712140539100940", "14995712140539100940")),
        (
            {"agentConfig": {"max_log_cpu_cost": "2"}, "agentTags": ["operator"]},
            ("298375670034583138", "7564349565693742358"),
        ),
    ],
)
def test_hashes_are_upstreams(spec, hashes):
    parsed = AGENT.parse(agent(**spec))
    assert (config_hash(parsed), config_hashes(parsed, None)) == (hashes[0], set(hashes))


def test_the_config_map_is_sorted_and_escaped_as_go_does_it():
    spec = agent(agentConfig={"b": "1", "B": "é", "a": ""}, agentName="<é&\u2028>", agentTags=["z", 'a"'])
    assert config_data(AGENT.parse(spec)) == {
        "config": "B=é\na=\nb=1\n",
        "metadata": '{"registration":{"displayName":"\\u003cé\\u0026\\u2028\\u003e",'
        '"tags":[{"name":"z"},{"name":"a\\""}]}}',
    }


@pytest.mark.parametrize(
    ("references", "wanted", "used"),
    [
        (["JAVA_TOOL_OPTIONS"], "JAVA_TOOL_OPTIONS", "_JAVA_OPTIONS"),
        (["JAVA_TOOL_OPTIONS", "_JAVA_OPTIONS"], "JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS"),
        (["_JAVA_OPTIONS"], "_JAVA_OPTIONS", "JDK_JAVA_OPTIONS"),
        (["JAVA_TOOL_OPTIONS", "_JAVA_OPTIONS", "JDK_JAVA_OPTIONS"], "JAVA_TOOL_OPTIONS", None),
    ],
)
def test_the_fallback_is_the_first_variable_that_is_not_a_reference(references, wanted, used):
    app = workload(container(env=[{"name": name, **REFERENCE} for name in references]))
    decision = decide(app, [checked(agent(agentEnvVarName=wanted))])
    assert [name for name, value in env_of(decision.workload).items() if value == ARGUMENT] == ([used] if used else [])
    assert decision.reason.code == ("Injected" if used else "VariableNotLiteral")


@pytest.mark.parametrize(("size", "code"), [(1024, "Injected"), (1025, "ValueTooLong")])
def test_the_limit_is_in_bytes_of_the_joined_value(size, code):
    options = "é" + "x" * (size - len(ARGUMENT) - 3)
    assert decide(workload(container(options=options)), [checked(agent())]).reason.code == code


@pytest.mark.parametrize(
    ("resources", "code"),
    [
        ({"limits": {"cpu": "1", "memory": "1Gi"}}, "Injected"),
        ({"requests": {"cpu": "10m"}}, "UnsupportedPod"),
        ({"limits": {"memory": "32Mi"}}, "UnsupportedPod"),
    ],
)
def test_the_installer_must_fit_the_pods_own_resources(resources, code):
    assert decide(workload(resources=resources), [checked(SIZED)]).reason.code == code
    assert decide(workload(resources=resources), [checked(agent())]).reason.code == "Injected"


def test_a_sidecars_request_counts_beside_the_installers():
    sidecar = container("proxy", restartPolicy="Always", resources={"requests": {"cpu": "80m"}})
    app = workload(resources={"requests": {"cpu": "100m"}}, initContainers=[sidecar])
    assert decide(app, [checked(SIZED)]).reason.code == "UnsupportedPod"


def test_the_installer_takes_no_device_of_the_applications():
    limits = {"cpu": "2", "ephemeral-storage": "1Gi"}
    app = workload(container("proxy"), container(resources={"limits": limits | {"example.com/gpu": 1}}))
    assert installer_of(decide(app, [checked(agent())]).workload)["resources"] == {"limits": limits}


def affinity(*terms):
    tests = [
        {"matchExpressions": [{"key": "kubernetes.io/os", "operator": how, "values": names}]} for how, names in terms
    ]
    return {
        "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": tests}}}
    }


@pytest.mark.parametrize(
    ("pod", "code"),
    [
        ({"nodeSelector": {"beta.kubernetes.io/os": "windows"}}, "UnsupportedPod"),
        (affinity(("In", ["windows"])), "UnsupportedPod"),
        (affinity(("NotIn", ["linux"])), "UnsupportedPod"),
        (affinity(("In", ["windows"]), ("In", ["linux"])), "Injected"),
        (affinity(("NotIn", ["windows"])), "Injected"),
    ],
)
def test_windows_is_recognised_however_a_pod_asks_for_it(pod, code):
    assert decide(workload(**pod), [checked(agent())]).reason.code == code


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"command": ["java", "-agentpath:/opt/agent/lightrun_agent.so=--x"]}, "AgentAlreadyLoaded"),
        ({"args": ["-c", 'exec java "-agentpath:/opt/agent/lightrun_agent.so" -jar app.jar']}, "AgentAlreadyLoaded"),
        ({"args": ["-agentpath:/opt/profiler.so"]}, "Injected"),
    ],
)
def test_an_agent_on_the_command_line_is_not_loaded_twice(fields, code):
    assert decide(workload(container(**fields)), [checked(agent())]).reason.code == code


@pytest.mark.parametrize(
    ("args", "fallback", "used"),
    [
        (["$(JAVA_OPTS)"], True, "_JAVA_OPTIONS"),
        (["$(ALL)"], True, "_JAVA_OPTIONS"),
        (["$(JAVA_OPTS)", "$(_JAVA_OPTIONS)"], True, "JDK_JAVA_OPTIONS"),
        (["$(JAVA_OPTS)"], False, None),
        (["$$(JAVA_OPTS)"], True, "JAVA_OPTS"),
        (["-c", "java $JAVA_OPTS"], True, "JAVA_OPTS"),
    ],
)
def test_a_variable_that_becomes_one_argument_gets_no_second_option(args, fallback, used):
    env = [{"name": "JAVA_OPTS", "value": "-Xmx64m"}, {"name": "ALL", "value": "$(JAVA_OPTS)"}]
    decision = decide(
        workload(container(args=args, env=env)),
        [checked(agent(agentEnvVarName="JAVA_OPTS", agentEnvVarFallback=fallback))],
    )
    assert [name for name, value in env_of(decision.workload).items() if ARGUMENT in value] == ([used] if used else [])
    assert decision.reason.code == ("Injected" if used else "VariableNotLiteral")


def test_an_unchecked_agent_does_not_displace_one_that_is_running():
    app, wide = workload(labels={"runtime": "java"}), checked(agent("wide", **BY_LABEL))
    live = decide(app, [wide]).workload
    assert decide(app, [wide, Agent.of(agent("named"))], stored=live).workload == live
    assert decide(app, [wide, checked(agent("named"))], stored=live).agent == "named"


def test_env_from_added_during_an_outage_is_not_left_hidden():
    live = copy.deepcopy(decide(workload(container()), [checked(agent())]).workload)
    pod_of(live)["containers"][0]["envFrom"] = [{"configMapRef": {"name": "jvm"}}]
    assert env_of(decide(live, [checked(agent())]).workload) == {"_JAVA_OPTIONS": ARGUMENT}


def test_an_installer_written_by_hand_is_the_users():
    mounts = [{"name": "lightrunagent-config", "mountPath": "/tmp/cm/"}]
    volumes = [{"name": "lightrunagent-config", "configMap": {"name": "my-own"}}]
    app = workload(initContainers=[container("lightrun-installer", volumeMounts=mounts)], volumes=volumes)
    assert decide(app, []).workload == app


def test_the_winner_does_not_depend_on_the_order_of_agents():
    rivals = [
        checked(agent("selects", **BY_LABEL), "2020-01-01T00:00:00Z"),
        checked(agent("broken"), "2021-01-01T00:00:00Z", state="Missing"),
        checked(agent("older"), "2022-01-01T00:00:00Z"),
        checked(agent("younger"), "2023-01-01T00:00:00Z"),
    ]
    app = workload(labels={"runtime": "java"})
    for order in itertools.permutations(rivals):
        decision = decide(app, order)
        assert decision.agent == "older"
        assert {name: reason.code for name, reason in decision.skips.items()} == {
            "broken": "SecretMissing",
            "younger": "ClaimedByOtherAgent",
            "selects": "ClaimedByOtherAgent",
        }
    assert decide(decide(app, rivals[3:]).workload, rivals).agent == "younger", "the one already there stays"


def test_a_selector_cannot_be_flipped_by_our_own_label():
    unmarked = {"matchExpressions": [{"key": "lightrun.com/injected", "operator": "DoesNotExist"}]}
    agents = [checked(agent(**BY_LABEL | {"workloadSelector": unmarked}))]
    assert decide(decide(workload(), agents).workload, agents).agent == "agent"


def edited(obj, value):
    obj = copy.deepcopy(obj)
    pod_of(obj)["containers"][0]["env"][0]["value"] = value
    return obj


@pytest.mark.parametrize(
    ("value", "left"), [(f"{ARGUMENT} -Da", "-Da"), (f"-Da {ARGUMENT} -Db", "-Da -Db"), (f"-Da\n{ARGUMENT}", "-Da")]
)
def test_options_that_the_user_adds_around_the_argument_stay(value, left):
    live = edited(decide(workload(), [checked(agent())]).workload, value)
    assert decide(live, [checked(agent())]).workload == live
    assert env_of(restore(live)) == {"JAVA_TOOL_OPTIONS": left}


def test_an_agent_that_the_user_brings_is_never_removed():
    own = "-agentpath:/opt/own/agent/lightrun_agent.so"
    app = workload(container(), container("sidecar", options=own))
    live = decide(app, [checked(agent())]).workload
    assert restore(live) == app

    decision = decide(edited(live, own), [checked(agent())], stored=live)
    assert decision.reason.code == "AgentAlreadyLoaded"
    assert env_of(decision.workload) == {"JAVA_TOOL_OPTIONS": own}
    beside_ours = edited(live, f"{own} {ARGUMENT}")
    assert env_of(decide(beside_ours, [checked(agent())], stored=live).workload) == {"JAVA_TOOL_OPTIONS": own}


def test_a_volume_that_the_user_adds_under_our_name_wins():
    live = decide(workload(), [checked(agent())]).workload
    merged = copy.deepcopy(live)
    pod_of(merged)["volumes"][0]["persistentVolumeClaim"] = {"claimName": "data"}
    pod_of(merged)["containers"][0]["volumeMounts"].append(mount := {"name": "shared", "mountPath": "/data"})
    decision = decide(merged, [checked(agent())], stored=live)
    assert decision.reason.code == "NameClash"
    assert pod_of(decision.workload)["volumes"] == [{"name": "shared", "persistentVolumeClaim": {"claimName": "data"}}]
    assert pod_of(decision.workload)["containers"][0]["volumeMounts"] == [mount]


def test_a_stored_spec_that_breaks_our_rules_keeps_its_pods_and_can_be_removed():
    spaced = f"{ARGUMENT}=--a -Db=c"
    live = edited(decide(workload(), [checked(agent())]).workload, f"-Xmx1g {spaced}")
    live["metadata"]["annotations"]["lightrun.com/patched-env-value"] = spaced
    decision = decide(workload(), [Agent.of(agent(agentCliFlags="--a -Db=c"))], stored=live)
    assert (decision.workload, decision.reason.code) == (live, "InvalidSpec")
    assert "spec.agentCliFlags" in decision.reason.message
    assert restore(live) == workload()


def test_a_container_left_with_the_argument_but_no_mount_is_cleaned():
    app = workload(container(), container("worker"))
    live = copy.deepcopy(decide(app, [checked(agent(containerSelector=["app", "worker"]))]).workload)
    del pod_of(live)["containers"][1]["volumeMounts"]
    assert pod_of(decide(live, [checked(agent())]).workload)["containers"][1] == container("worker")


def test_a_debugger_is_remarked_on():
    decision = decide(workload(container(options="-agentlib:jdwp=transport=dt_socket")), [checked(agent())])
    assert [remark.code for remark in decision.remarks] == ["DebuggerPresent"]


def test_a_rotation_marker_that_status_has_lost_restarts_nothing():
    live = decide(workload(), [checked(agent(), rotation="abc")]).workload
    assert template_of(live)["metadata"]["annotations"]["lightrun.com/secret-rotation"] == "abc"
    assert decide(live, [checked(agent())]).workload == live
