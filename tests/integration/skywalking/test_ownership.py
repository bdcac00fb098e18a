"""Other writers: people, SWCK, other owners and admission webhooks."""

import copy

import pytest

from controller.skywalking.parts.names import OF_SERVER
from kube.objects import Key, controller_of, labels_of, owner_reference
from kube.resources import DEPLOYMENTS, ROLE_BINDINGS, ROLES, SERVICE_ACCOUNTS, SERVICES
from tests.support import lightrun
from tests.support.audit import lease_renewals
from tests.support.fleet import progress
from tests.support.lightrun import ARGUMENT, agent, installer_of, opt_in, revisions, workload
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
from tests.support.values import merged
from tests.support.waiting import eventually


def edit(space, obj, change):
    def attempt():
        live = space.get(obj)
        change(live)
        return space.client.replace(space.locate(obj)[0], live)

    eventually(attempt)


def test_edits_to_our_fields_are_put_back_and_additions_stay(space, audit):
    oap = space.create(server(instances=0))
    space.settled(oap)
    before = {each: space.get(child(each)) for each in (DEPLOYMENTS, SERVICES, ROLES, ROLE_BINDINGS)}
    added = {"name": "TZ", "value": "UTC"}

    def meddle(deployment):
        container = container_of(deployment)
        container |= {"image": "other", "livenessProbe": {"exec": {"command": ["true"]}}}
        container["env"][1] = {"name": "SW_CLUSTER", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}
        container["env"].append(added)
        container["resources"] = {"limits": {"cpu": "1"}}
        deployment["spec"]["replicas"] = 2
        deployment["metadata"] |= {"labels": {"team": "apm"}, "ownerReferences": None}

    edit(space, child(), meddle)
    edit(space, child(SERVICES), lambda live: live["spec"]["ports"][0].update(name="renamed", targetPort=1))
    space.patch(child(SERVICES), {"spec": {"selector": {"extra": "1"}}})
    space.patch(child(ROLES), {"rules": [{"apiGroups": [""], "resources": ["secrets"], "verbs": ["get"]}]})
    space.patch(child(ROLE_BINDINGS), {"subjects": None})
    space.delete(child(SERVICE_ACCOUNTS), wait=False)

    expected = copy.deepcopy(before[DEPLOYMENTS])
    container_of(expected)["env"].append(added)
    container_of(expected)["resources"] = {"limits": {"cpu": "1"}}
    eventually(lambda: space.get(child())["spec"] == expected["spec"])
    assert labels_of(space.get(child())) == labels_of(expected) | {"team": "apm"}
    assert controller_of(space.get(child())) == controller_of(expected)
    for resource, field in ((SERVICES, "spec"), (ROLES, "rules"), (ROLE_BINDINGS, "subjects")):
        eventually(lambda each=resource, field=field: space.get(child(each))[field] == before[each][field])
    eventually(lambda: space.find(child(SERVICE_ACCOUNTS)))

    space.kubectl("rollout", "restart", "deployment/sw-oap")
    lease_renewals(space.client)
    assert "kubectl.kubernetes.io/restartedAt" in space.get(child())["spec"]["template"]["metadata"]["annotations"]
    assert writes_on_a_new_pass(space, audit, oap) == []


def test_what_swck_made_is_taken_over_without_a_restart(space, operator, stopped):
    """The objects are ours, changed in the ways in which SWCK 0.10's differ."""
    config = variables(JAVA_OPTS="-Xmx1g", OLD="1")
    made = wanted_for(Key(space.name, "sw"), config=config)
    container = container_of(made[DEPLOYMENTS])
    container["startupProbe"]["failureThreshold"] = 10
    container["env"] = [*variables(JAVA_OPTS="-Xmx2048M"), *container["env"]]
    ports = made[SERVICES]["spec"]["ports"]
    made[SERVICES]["spec"]["ports"] = [*ports[:3], {"name": "admin", "port": 17128}]
    with stopped(operator.controller):
        oap = space.create(server(config=config, storage={"injectstorage": {"spec": {}}}))
        stray = workload(name="oap-server-deployment")
        for obj in (made[SERVICE_ACCOUNTS], made[SERVICES], made[DEPLOYMENTS], stray):
            obj = merged(obj, {"metadata": {"namespace": space.name, "ownerReferences": [owner_reference(oap)]}})
            space.client.writing_as("manager").create(space.locate(obj)[0], obj)
        before = {each: space.get(child(each)) for each in (SERVICE_ACCOUNTS, SERVICES, DEPLOYMENTS)}
    rolling(space, oap)
    assert space.find(stray), "the earliest SWCK's Deployment serves until its successor is ready"
    run_pods(space, oap)
    assert space.find(stray) is None
    assert all(space.get(child(each))["metadata"]["uid"] == obj["metadata"]["uid"] for each, obj in before.items())
    assert space.get(child())["spec"] == before[DEPLOYMENTS]["spec"]
    assert space.get(child(SERVICES))["spec"]["ports"] == ports

    space.patch(oap, {"spec": {"config": config[:1]}})
    rolling(space, oap)
    container = container_of(space.get(child()))
    assert [each["name"] for each in container["env"]].count("JAVA_OPTS") == 1
    assert "OLD" not in env_of(space.get(child()))
    assert container["startupProbe"]["failureThreshold"] == 60


def test_orphans_are_adopted_again(space):
    oap = space.create(server(instances=0))
    space.settled(oap)
    before = space.get(child())
    space.kubectl("delete", "oapserver/sw", "--cascade=orphan")
    again = space.settled(space.create(server(instances=0)))
    after = space.get(child())
    assert (after["metadata"]["uid"], after["spec"]) == (before["metadata"]["uid"], before["spec"])
    assert controller_of(after) == owner_reference(again)


@pytest.mark.parametrize("owned", [True, False], ids=["another-owner", "no-owner"])
def test_someone_elses_object_is_never_taken(space, owned):
    holder = space.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "holder"}})
    claim = {"labels": OF_SERVER.labels(Key(space.name, "sw"), "service"), "ownerReferences": [owner_reference(holder)]}
    theirs = space.create(
        merged(child(SERVICES), {"metadata": claim if owned else {}, "spec": {"ports": [{"port": 1}]}})
    )
    oap = space.create(server(instances=0))
    status = space.settled(oap, "False", "NameConflict")["status"]
    assert (status["phase"], "address" in status) == ("Invalid", False)
    assert status["message"].startswith("Service sw-oap " + ("belongs to ConfigMap/holder" if owned else "exists"))
    assert space.get(theirs) == theirs
    assert space.find(child()) is None
    if owned:
        space.delete(theirs, wait=False)
        space.settled(oap)


def test_an_injected_server_settles_and_keeps_its_agent(space, audit, operator, stopped):
    opt_in(space)
    oap = space.create(server(instances=0))
    space.settled(oap)
    java = agent(workloadName="sw-oap", containerSelector=["oap"], agentEnvVarName="JAVA_OPTS")
    space.create(lightrun.SECRET, java)
    space.settled(java)
    assert env_of(space.get(child()))["JAVA_OPTS"] == f"-Xmx2048M {ARGUMENT}"

    with stopped(operator.webhook):
        space.patch(oap, {"spec": {"instances": 1}})
        run_pods(space, oap)
    assert revisions(space, "sw-oap") == 2

    space.patch(oap, {"spec": {"resources": {"limits": {"memory": "1Gi"}}}})
    run_pods(space, oap)
    assert env_of(space.get(child()))["JAVA_OPTS"] == f"-Xmx768M {ARGUMENT}"
    assert installer_of(space.get(child()))
    progress(space, "Complete", java)
    with stopped(operator.controller):
        mark = audit.mark()
    lease_renewals(space.client)
    assert audit.writes(mark, space.name) == []
    assert revisions(space, "sw-oap") == 3

    space.delete(java)
    assert env_of(space.get(child()))["JAVA_OPTS"] == "-Xmx768M"
    assert revisions(space, "sw-oap") == 4
