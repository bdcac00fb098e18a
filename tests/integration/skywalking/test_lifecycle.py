"""A server from creation to deletion. The tests write the status of pods, since there is no kubelet."""

from controller.skywalking.parts.names import BUDGETS, INGRESSES
from controller.skywalking.server.desired import ISTIO_ANNOTATION
from kube import manifests
from kube.objects import Key, annotations_of, condition_of, controller_of
from kube.resources import CLUSTER_ROLE_BINDINGS, DEPLOYMENTS, ROLE_BINDINGS, ROLES, SERVICE_ACCOUNTS, SERVICES
from kubegraft.bundle import EXAMPLES
from tests.support.audit import lease_renewals
from tests.support.lightrun import revisions
from tests.support.oapserver import (
    LONG_AGO,
    child,
    container_of,
    env_of,
    rolling,
    run_pods,
    secret,
    server,
    set_pod_status,
    variables,
    writes_on_a_new_pass,
)
from tests.support.space import Space
from tests.support.values import merged
from tests.support.waiting import eventually

CHILDREN = (SERVICE_ACCOUNTS, ROLES, ROLE_BINDINGS, SERVICES, DEPLOYMENTS, BUDGETS, INGRESSES)
AWKWARD = "say \"hi\" \\ # {{ .Name }}\n'ü': yes"


def can(space, name, resource, namespace):
    attributes = {"verb": "list", "resource": resource, "namespace": namespace}
    spec = {"user": f"system:serviceaccount:{space.name}:{name}-oap", "resourceAttributes": attributes}
    path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
    return space.client.request("POST", path, body={"spec": spec})["status"]["allowed"]


def test_a_full_server_becomes_ready_stays_quiet_and_takes_its_children_along(space, audit, operator, stopped):
    config = variables(
        SW_TELEMETRY="none",
        AWKWARD=AWKWARD,
        EMPTY="",
        PASSWORD={"secretKeyRef": {"name": "login", "key": "password"}},
        IP={"fieldRef": {"fieldPath": "status.podIP"}},
        CORES={"resourceFieldRef": {"resource": "limits.cpu"}},
    )
    ingress = {"host": "oap.example.com", "ingressClassName": "edge", "annotations": {"a": "1"}, "tls": [{"hosts": []}]}
    template = {"type": "LoadBalancer", "clusterIP": "10.96.0.77", "loadBalancerSourceRanges": ["192.0.2.0/24"]}
    full = server(
        instances=2,
        config=[*variables(AWKWARD="overridden"), *config],
        envFrom=[{"secretRef": {"name": "login"}}],
        resources={"requests": {"cpu": "0.5"}, "limits": {"cpu": 2, "memory": "4096Mi"}},
        nodeSelector={"disk": "ssd"},
        tolerations=[{"key": "apm", "operator": "Exists", "value": ""}],
        imagePullSecrets=[{"name": "registry"}],
        service={"template": template, "ingress": ingress},
    )
    space.create(secret("login", password="hush"), full, server("second", instances=0))
    assert rolling(space, full)["status"]["phase"] == "Changing"
    assert "availableReplicas" not in space.settled(server("second"))["status"]

    ready = run_pods(space, full)
    status, deployment = ready["status"], space.get(child())
    assert (status["phase"], status["availableReplicas"], status["address"]) == ("Ready", 2, f"sw-oap.{space.name}")
    assert condition_of(ready, "Available") == condition_of(deployment, "Available")
    assert {controller_of(space.get(child(each)))["uid"] for each in CHILDREN} == {ready["metadata"]["uid"]}
    assert len(env_of(deployment)) == len(container_of(deployment)["env"])
    assert env_of(deployment).items() >= {"AWKWARD": AWKWARD, "SW_TELEMETRY": "none", "JAVA_OPTS": "-Xmx3072M"}.items()
    assert space.get(child(SERVICES))["spec"].items() >= template.items()
    assert "image" not in ready["spec"]
    assert "Applied" in space.events(full)
    assert revisions(space, "sw-oap") == 1
    for name in ("sw", "second"):
        assert [can(space, name, "pods", each) for each in (space.name, "default")] == [True, False]

    with stopped(operator.controller):
        mark = audit.mark()
    lease_renewals(space.client)
    assert audit.writes(mark, space.name) == []

    space.delete(full)
    eventually(lambda: not any(space.find(child(each)) for each in CHILDREN))
    assert space.find(child(name="second"))


def test_edits_to_the_spec_reach_the_children_and_so_do_removals(space):
    ingress = {"host": "oap.example.com", "annotations": {"old": "1", "kept": "1"}}
    service = {"template": {"type": "NodePort"}, "ingress": ingress}
    config = variables(SW_STORAGE="banyandb", OLD="1", SW_CONFIGURATION="k8s-configmap")
    oap = space.create(server(config=config, nodeSelector={"disk": "ssd"}, service=service))
    rolling(space, oap)
    node_port = space.get(child(SERVICES))["spec"]["ports"][0]["nodePort"]
    eventually(lambda: can(space, "sw", "configmaps", space.name))

    service = {"template": {"externalIPs": ["192.0.2.1"]}, "ingress": {"annotations": {"old": None}}}
    space.patch(oap, {"spec": {"version": "11.0.0", "config": config[:1], "nodeSelector": None, "service": service}})
    rolling(space, oap)
    deployment = space.get(child())
    assert container_of(deployment)["image"] == "apache/skywalking-oap-server:11.0.0"
    assert "OLD" not in env_of(deployment)
    assert "nodeSelector" not in deployment["spec"]["template"]["spec"]
    assert space.get(child(SERVICES))["spec"]["ports"][0]["nodePort"] == node_port
    assert annotations_of(space.get(child(INGRESSES))).keys() & {"old", "kept"} == {"kept"}
    eventually(lambda: not can(space, "sw", "configmaps", space.name))

    template = {"type": None, "externalIPs": None, "clusterIP": "10.96.0.78"}
    space.patch(oap, {"spec": {"service": {"template": template, "ingress": {"host": ""}}}})
    assert [each["reason"] for each in rolling(space, oap)["status"]["warnings"]] == ["ClusterIPFixed"]
    assert [each["port"] for each in space.get(child(SERVICES))["spec"]["ports"]] == [
        12800,
        11800,
        1234,
        17128,
        9090,
        3100,
    ]
    assert space.find(child(INGRESSES)) is None


def test_scaling_restarts_nothing_and_brings_a_budget(space):
    oap = space.create(server())
    run_pods(space, oap)
    assert space.find(child(BUDGETS)) is None
    space.kubectl("scale", "oapserver/sw", "--replicas=3")
    status = run_pods(space, oap)["status"]
    assert (status["replicas"], status["warnings"][-1]["reason"]) == (3, "StorageNotShared")
    assert len(space.json("get", "pods", "-l", status["selector"])["items"]) == 3
    eventually(lambda: space.get(child(BUDGETS))["status"]["disruptionsAllowed"] == 1)

    space.patch(oap, {"spec": {"podDisruptionBudget": {"enabled": False}}})
    eventually(lambda: space.find(child(BUDGETS)) is None)
    assert revisions(space, "sw-oap") == 1


def test_an_autoscaler_can_resize_it(space):
    """With no metrics to go by, it still enforces its minimum."""
    oap = space.create(server())
    rolling(space, oap)
    target = {"apiVersion": oap["apiVersion"], "kind": oap["kind"], "name": "sw"}
    spec = {"scaleTargetRef": target, "minReplicas": 2, "maxReplicas": 3}
    kind = {"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler"}
    space.create(kind | {"metadata": {"name": "sw"}, "spec": spec})
    eventually(lambda: space.get(child())["spec"]["replicas"] == 2)


def test_status_says_why_pods_fail_and_moves_its_time_only_with_the_phase(space):
    oap = space.create(server())
    rolling(space, oap)
    eventually(lambda: space.get(oap)["status"].get("replicas") and condition_of(space.get(oap), "Available"))
    eventually(lambda: space.patch(oap, {"status": {"lastTime": LONG_AGO}}, subresource="status"))
    state = {"waiting": {"reason": "ImagePullBackOff"}}
    failing = {"name": "oap", "image": "oap:typo", "imageID": "", "ready": False, "restartCount": 0, "state": state}
    set_pod_status(space, {"containerStatuses": [failing]})
    status = space.settled(oap, "False", "ImagePullFailed")["status"]
    assert (status["phase"], status["lastTime"]) == ("Changing", LONG_AGO)
    assert "oap:typo" in status["message"]
    assert run_pods(space, oap)["status"]["lastTime"] != LONG_AGO


def test_pods_that_are_refused_make_it_invalid(space):
    space.label({"pod-security.kubernetes.io/enforce": "restricted"})
    status = space.settled(space.create(server()), "False", "ReplicaFailure")["status"]
    assert status["phase"] == "Invalid"
    assert "PodSecurity" in status["message"]


def test_the_istio_command_names_the_service_and_respects_the_users_own(space, audit):
    config = variables(SW_ENVOY_METRIC_ALS_HTTP_ANALYSIS="")
    own = merged(server("own", config=config, instances=0), {"metadata": {"annotations": {ISTIO_ANNOTATION: "mine"}}})
    mesh, plain = server("mesh", config=config, instances=0), server("plain", instances=0)
    space.create(own, mesh, plain)
    found = [space.settled(each) for each in (own, mesh, plain)]
    assert [annotations_of(each).get(ISTIO_ANNOTATION) for each in found] == [
        "mine",
        "istioctl install --set profile=demo --set meshConfig.defaultConfig.envoyAccessLogService.address="
        f"mesh-oap.{space.name}:11800 --set meshConfig.enableEnvoyAccessLogService=true",
        None,
    ]
    assert found[1]["metadata"]["generation"] == 1
    assert writes_on_a_new_pass(space, audit, mesh) == []


def test_cluster_reading_is_bound_per_server_and_ends_with_it(cluster, space, controller_with):
    mesh = Space(cluster, name="oap-mesh")
    first, second, third = (server(name, instances=0) for name in ("first", "second", "third"))
    mesh.create(first, second, third)
    space.settled(space.create(first))
    eventually(lambda: all(can(mesh, name, "nodes", "") for name in ("first", "second", "third")))
    assert not can(space, "first", "nodes", "")
    assert not can(mesh, "first", "secrets", "")

    key = Key("", "kubegraft-oapserver-reader:oap-mesh:second")
    subjects = mesh.client.get(CLUSTER_ROLE_BINDINGS, key)["subjects"]
    mesh.client.patch(CLUSTER_ROLE_BINDINGS, key, {"subjects": None})
    eventually(lambda: mesh.client.get(CLUSTER_ROLE_BINDINGS, key)["subjects"] == subjects)

    mesh.delete(first)
    eventually(lambda: not can(mesh, "first", "nodes", ""))
    assert can(mesh, "second", "nodes", "")
    with controller_with(KUBEGRAFT_OAPSERVER_CLUSTER_READ_NAMESPACES="elsewhere"):
        eventually(lambda: not can(mesh, "second", "nodes", "") and not can(mesh, "third", "nodes", ""))


def test_the_examples_apply(space):
    for path in sorted(EXAMPLES.glob("oapserver*.yaml")):
        space.kubectl("apply", "-f", path)
        run_pods(space, manifests.load_all(path.read_text())[-1])
    assert len(space.items(DEPLOYMENTS)) == 2
