"""Specs that cannot run, and the other objects that a spec refers to."""

import orjson

from controller.skywalking.parts.names import INGRESSES
from kube.resources import CRDS, EVENTS, SERVICES
from tests.support.lightrun import revisions
from tests.support.oapserver import (
    STORAGE_CRD,
    child,
    env_of,
    rolling,
    run_pods,
    secret,
    server,
    variables,
    writes_on_a_new_pass,
)
from tests.support.waiting import eventually

UNUSABLE = [
    ({"version": "10.2.0"}, "spec.storage:"),
    ({"service": {"ingress": {"host": "Not A Host"}}}, "spec.service.ingress.host:"),
    # Only the API server can judge these.
    ({"service": {"template": {"externalIPs": ["nowhere"]}}}, "spec.service.template.externalIPs[0]:"),
    ({"tolerations": [{"key": "a", "operator": "Maybe"}]}, "spec.tolerations[0].operator:"),
    ({"nodeSelector": {"not a key": "x"}}, "spec.nodeSelector:"),
    ({"config": variables(A={"fieldRef": {"fieldPath": "spec.nothing"}})}, "spec.config:"),
]


def test_an_unusable_spec_names_the_field_and_leaves_the_server_alone(space, audit):
    oap = space.create(server())
    run_pods(space, oap)
    before = [space.get(child()), space.get(child(SERVICES))]
    for spec, field in UNUSABLE:
        otherwise_fine = server(instances=2, service={"template": {"type": "NodePort"}})["spec"]
        space.apply(server(**otherwise_fine | spec))
        status = space.settled(oap, "False", "InvalidSpec")["status"]
        assert (status["phase"], status["availableReplicas"]) == ("Invalid", 1)
        assert status["message"].startswith(field)
        assert [space.get(child()), space.get(child(SERVICES))] == before
    space.apply(server())
    space.settled(oap)
    assert writes_on_a_new_pass(space, audit, oap) == []


def test_a_name_that_makes_no_service_name_is_reported(space):
    for name in ("dotted.name", "9lives", "n" * 60, "n" * 253):
        status = space.settled(space.create(server(name)), "False", "InvalidSpec")["status"]
        assert status["message"].startswith("metadata.name:")
        assert "address" not in status
    assert space.items(SERVICES) == []


def test_a_refused_ingress_holds_up_nothing_else(space):
    quota = {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "none"}}
    space.create(quota | {"spec": {"hard": {f"count/{INGRESSES}": "0"}}})
    eventually(lambda: space.get(quota)["status"]["used"])
    oap = space.create(server(instances=0, service={"ingress": {"host": "oap.example.com"}}))
    assert "exceeded quota" in space.settled(oap, "False", "FailedApply")["status"]["message"]
    assert space.find(child())
    eventually(lambda: "FailedApply" in space.events(oap))
    space.delete(quota)
    space.settled(oap)


def test_only_a_new_value_in_a_secret_or_config_map_rolls_the_pods(space, operator):
    login, tuning = secret("login", password="hush-1"), {"apiVersion": "v1", "kind": "ConfigMap"}
    tuning |= {"metadata": {"name": "tuning"}, "data": {"A": "1"}}
    config = variables(PASSWORD={"secretKeyRef": {"name": "login", "key": "password"}})
    oap = server(instances=0, config=config, envFrom=[{"configMapRef": {"name": "tuning"}}])
    space.create(tuning, oap)
    assert "Secret/login/password" in space.settled(oap, "False", "SourceMissing")["status"]["message"]
    space.create(login)
    space.settled(oap)

    space.patch(login, {"stringData": {"unused": "x"}, "metadata": {"labels": {"a": "b"}}})
    space.delete(login)
    space.settled(oap, "False", "SourceMissing")
    space.create(login)
    space.settled(oap)
    assert revisions(space, "sw-oap") == 1

    space.patch(login, {"stringData": {"password": "hush-2"}})
    eventually(lambda: revisions(space, "sw-oap") == 2)
    space.patch(tuning, {"data": {"B": "2"}})
    eventually(lambda: revisions(space, "sw-oap") == 3)
    eventually(lambda: space.events(oap).count("SourceChanged") == 2)
    visible = orjson.dumps([space.get(child()), space.get(oap), space.items(EVENTS)]).decode()
    assert "hush" not in visible + operator.controller.process.log.read_text()


def test_a_storage_is_picked_up_once_its_api_is_served_and_its_loss_changes_nothing(space):
    oap = space.create(server(version="8.5.0", image="oap:8.5.0-es7", storage={"name": "db"}))
    assert space.settled(oap, "False", "StorageUnresolved")["status"]["phase"] == "Invalid"
    assert space.find(child()) is None
    eventually(lambda: "StorageUnresolved" in space.events(oap))

    space.client.create(CRDS, STORAGE_CRD)
    security = {"tls": True, "user": {"secretName": "login"}}
    spec = {"type": "elasticsearch", "connectType": "external", "address": "https://one:9200", "security": security}
    storage = {"apiVersion": oap["apiVersion"], "kind": "Storage", "metadata": {"name": "db"}, "spec": spec}
    space.create(secret("skywalking-storage"))
    eventually(lambda: space.apply(storage))
    assert "Secret/login" in space.settled(oap, "False", "SourceMissing")["status"]["message"]
    space.create(secret("login", username="oap", password="hush"))
    rolling(space, oap)
    env = env_of(space.get(child()))
    assert (env["SW_STORAGE"], env["SW_STORAGE_ES_CLUSTER_NODES"]) == ("elasticsearch7", "one:9200")
    assert env["SW_ES_PASSWORD"]["secretKeyRef"]["name"] == "login"

    space.kubectl("patch", "storage/db", "--type=merge", "-p", '{"spec": {"address": "https://two:9200"}}')
    eventually(lambda: env_of(space.get(child()))["SW_STORAGE_ES_CLUSTER_NODES"] == "two:9200")
    before = space.get(child())["spec"]
    space.delete(STORAGE_CRD)
    space.settled(oap, "False", "StorageUnresolved")
    assert space.get(child())["spec"] == before
