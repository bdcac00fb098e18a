"""OAPServerConfig, and what it does to a server."""

from kube.objects import Key, owner_reference
from kube.resources import CONFIG_MAPS, DEPLOYMENTS
from tests.support.audit import lease_renewals
from tests.support.lightrun import revisions
from tests.support.oapserver import (
    child,
    container_of,
    env_of,
    rolling,
    run_pods,
    server,
    variables,
    wanted_for,
    writes_on_a_new_pass,
)
from tests.support.skywalking import config
from tests.support.values import merged
from tests.support.waiting import eventually

RULES = {"alarm-settings.yml": "rules: {}\n"}
MOUNT = {"name": "alarms", "mountPath": "/skywalking/config/alarm-settings.yml", "subPath": "alarm-settings.yml"}
FILES = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "alarms"}}


def started(space, instances=0, **spec):
    alarms = space.create(config(files=RULES, **spec))
    space.settled(alarms, "False", "NoServer")
    oap = space.create(server(instances=instances, config=variables(OWN="1", BOTH="server")))
    return oap, alarms


def test_each_change_is_one_rollout_and_deleting_it_leaves_no_trace(space, audit):
    oap, alarms = started(space, instances=1, env=variables(BOTH="config"))
    space.settled(alarms, "Unknown", "RollingOut")
    run_pods(space, oap)
    status = space.settled(alarms, "True", "Applied")["status"]
    assert (status["desired"], status["ready"]) == (1, 1)
    assert container_of(space.get(child()))["volumeMounts"] == [MOUNT]
    assert env_of(space.get(child())).items() >= {"SW_CLUSTER": "kubernetes", "OWN": "1", "BOTH": "config"}.items()
    assert space.get(FILES)["data"] == RULES
    assert writes_on_a_new_pass(space, audit, oap) == writes_on_a_new_pass(space, audit, alarms) == []

    changes = [
        config(files={"alarm-settings.yml": "rules: {a: {}}\n"}),
        config(files=RULES | {"log4j2.xml": "<a/>"}, env=variables(BOTH="changed")),
    ]
    for count, change in enumerate(changes, start=2):
        space.patch(alarms, {"spec": change["spec"]})
        eventually(lambda count=count: revisions(space, "sw-oap") == count)
        space.settled(alarms, "Unknown", "RollingOut")
        run_pods(space, oap)
        space.settled(alarms)
        assert revisions(space, "sw-oap") == count

    space.delete(alarms)
    eventually(lambda: env_of(space.get(child()))["BOTH"] == "server" and space.find(FILES) is None)
    assert "alarms" not in str(space.get(child())["spec"])


def test_pods_never_lose_their_settings_by_a_slip(space):
    oap, alarms = started(space)
    space.settled(alarms)
    before = space.get(child())["spec"]

    space.patch(alarms, {"spec": {"env": [{"name": "A=B"}]}})
    space.settled(alarms, "False", "InvalidSpec")
    space.settled(oap, "False", "ConfigInvalid")
    space.patch(alarms, {"spec": {"env": None}})
    space.patch(oap, {"spec": {"version": "10.1.0"}})
    space.settled(oap, "False", "ConfigVersionMismatch")
    assert space.get(child())["spec"] == before

    space.patch(alarms, {"spec": {"version": "10.1.0"}})
    space.settled(alarms)
    assert container_of(space.get(child()))["volumeMounts"] == [MOUNT]
    assert revisions(space, "sw-oap") == 2


def test_a_server_moves_to_another_version_only_with_all_its_settings(space):
    storage = space.create(config("storage", env=variables(SW_STORAGE="banyandb")))
    oap, alarms = started(space)
    space.settled(storage)
    for obj in (oap, alarms):
        space.patch(obj, {"spec": {"version": "10.2.0"}})
    eventually(lambda: "OAPServerConfig storage" in space.get(oap)["status"]["message"])
    assert container_of(space.get(child()))["image"].endswith("9.7.0")
    space.settled(space.create(config("next", version="10.2.0", env=variables(SW_STORAGE="elasticsearch"))))
    assert env_of(space.get(child()))["SW_STORAGE"] == "elasticsearch"
    assert revisions(space, "sw-oap") == 2


def test_turning_the_switch_off_takes_nothing_from_running_pods(space, controller_with):
    oap, alarms = started(space)
    space.settled(alarms)
    with controller_with(KUBEGRAFT_KINDS="oapserver"):
        space.settled(oap, "False", "ConfigsSwitchedOff")
        assert revisions(space, "sw-oap") == 1
        space.kubectl("annotate", "deployment/sw-oap", "operator.skywalking.apache.org/configs-")
        space.settled(oap)
        assert "volumeMounts" not in container_of(space.get(child()))


def test_somebody_elses_config_map_is_left_alone(space):
    theirs = space.create(FILES | {"data": {"theirs": "1"}})
    alarms, oap = space.create(config(files=RULES)), space.create(server(instances=0))
    space.settled(alarms, "False", "NameConflict")
    space.settled(oap, "Unknown", "ConfigPending")
    assert space.get(FILES) == theirs


def test_what_swck_added_is_taken_over_without_a_restart(space, operator, stopped):
    deployment = wanted_for(Key(space.name, "sw"))[DEPLOYMENTS]
    template = deployment["spec"]["template"]
    template["metadata"]["labels"]["md5-env"] = "1"
    template["spec"]["volumes"] = [{"name": "alarms", "configMap": {"name": "alarms"}}]
    container_of(deployment)["env"] += variables(A="1", B="2")
    container_of(deployment)["volumeMounts"] = [MOUNT]
    with stopped(operator.controller):
        oap, alarms = space.create(server()), space.create(config(files=RULES, env=variables(B="2", A="1")))
        holder = merged(owner_reference(alarms), {"controller": None, "blockOwnerDeletion": None})
        files = space.create(merged(FILES, {"metadata": {"ownerReferences": [holder]}, "data": RULES}))
        before = space.create(merged(deployment, {"metadata": {"ownerReferences": [owner_reference(oap)]}}))
    run_pods(space, oap)
    space.settled(alarms)
    assert space.get(child())["spec"] == before["spec"]
    assert space.get(FILES)["metadata"]["uid"] == files["metadata"]["uid"]


def test_it_is_left_to_swck_unless_the_switch_is_on(space, controller_with):
    with controller_with(KUBEGRAFT_KINDS="oapserver"):
        alarms = space.create(config(files=RULES))
        rolling(space, space.create(server()))
        lease_renewals(space.client)
        assert "status" not in space.get(alarms)
        assert "alarms" not in str([space.get(child()), space.items(CONFIG_MAPS)])


def test_the_time_to_start_can_be_set(space, audit):
    oap = space.create(server(instances=0, startupTimeoutSeconds=1800))
    space.settled(oap)
    deployment = space.get(child())
    assert container_of(deployment)["startupProbe"]["failureThreshold"] == 180
    assert deployment["spec"]["progressDeadlineSeconds"] == 2100
    space.patch(oap, {"spec": {"startupTimeoutSeconds": None}})
    space.settled(oap)
    assert space.get(child())["spec"]["progressDeadlineSeconds"] == 600
    assert writes_on_a_new_pass(space, audit, oap) == []
