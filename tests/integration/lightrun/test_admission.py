"""What the API server stores when people deploy."""

import pytest

from kube import manifests
from kube.client import Patch
from kube.resources import DEPLOYMENTS, PODS, REPLICA_SETS
from tests.support.audit import lease_renewals
from tests.support.lightrun import (
    ARGUMENT,
    BY_LABEL,
    KINDS,
    SECRET,
    agent,
    as_stored,
    container,
    env_of,
    installer_of,
    opt_in,
    pod_of,
    policy,
    revisions,
    settings_of,
    workload,
)
from tests.support.space import Space, run
from tests.support.upstream import CONFIG, CONFIG_MAP, STATES
from tests.support.waiting import eventually
from webhook.injection.apply import SAFE_TO_EVICT
from webhook.injection.target import template_of

REFERENCE = {"configMapKeyRef": {"name": "jvm", "key": "options"}}
BY_REFERENCE = container(env=[{"name": "JAVA_TOOL_OPTIONS", "valueFrom": REFERENCE}])
SERVER_SIDE = ["--server-side"]
both_applies = pytest.mark.parametrize("flags", [[], SERVER_SIDE], ids=["client-side", "server-side"])


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_is_injected_and_restored(shop, kind):
    app = workload(container("proxy"), container(options=" -Xmx1g  "), kind=kind)
    shop.create(agent(workloadType=kind))
    stored = shop.create(app)
    assert env_of(stored) == {"JAVA_TOOL_OPTIONS": f" -Xmx1g   {ARGUMENT}"}
    assert env_of(stored, "proxy") == {}
    assert installer_of(stored)["image"] == "installer:1"
    shop.settled(agent())

    shop.delete(agent())
    restored = shop.get(app)
    assert template_of(restored) == as_stored(shop, app)
    assert "lightrun" not in str(restored)


@pytest.mark.parametrize("name", ["latest", "variables"])
def test_the_installer_and_the_jvm_get_what_upstream_gives_them(cluster, shop, name):
    state = STATES[name]
    theirs = state.leave_in(Space(cluster), "app")
    shop.create(agent("app", **CONFIG, **state.spec))
    ours = shop.create(workload())
    assert pod_of(ours)["containers"] == pod_of(theirs)["containers"]
    assert installer_of(ours) == installer_of(theirs) | {"resources": {}}
    assert settings_of(shop, ours) == {
        "agent.config": CONFIG_MAP["config"],
        "agent.metadata.json": CONFIG_MAP["metadata"],
    }
    assert (
        template_of(theirs)["metadata"]["annotations"].items() <= template_of(ours)["metadata"]["annotations"].items()
    )
    assert ours["metadata"]["annotations"].items() <= theirs["metadata"]["annotations"].items()


def test_an_agent_and_its_deployment_in_one_apply_give_one_replica_set(shop):
    names = [f"app-{number}" for number in range(50)]
    shop.apply(*(obj for name in names for obj in (agent(name, workloadName=name), workload(name=name))))
    for name in names:
        shop.settled(agent(name))
    eventually(lambda: all(each["status"].get("observedGeneration") for each in shop.items(DEPLOYMENTS)))
    replica_sets = shop.items(REPLICA_SETS)
    assert len(replica_sets) == 50
    assert all(map(installer_of, replica_sets))
    assert {each["metadata"]["generation"] for each in shop.items(DEPLOYMENTS)} == {1}
    shop.kubectl("delete", "deployments,lightrunjavaagents", "--all", "--wait=false")  # they would slow every restart


def test_the_secret_may_come_last_in_that_apply(space):
    opt_in(space)
    space.create(agent(), workload(), SECRET)
    space.settled(agent())
    assert revisions(space) == 1


@both_applies
def test_applying_the_manifest_again_changes_nothing(shop, flags):
    shop.apply(agent(), workload(), flags=flags)
    shop.settled(agent())
    before = shop.get(workload())
    shop.apply(workload(), flags=flags)
    assert shop.apply(workload(), verb="diff", flags=flags).stdout == ""
    assert shop.get(workload())["metadata"]["generation"] == before["metadata"]["generation"] == 1
    owned = str([entry for entry in before["metadata"]["managedFields"] if "subresource" not in entry])
    assert "lightrun" not in owned


def test_helm_upgrade_and_rollback_restart_nothing(shop, helm, tmp_path):
    (tmp_path / "templates").mkdir()
    (tmp_path / "Chart.yaml").write_text("{apiVersion: v2, name: app, version: 1.0.0}")
    (tmp_path / "templates/app.yaml").write_text(manifests.dump(workload()))
    shop.create(agent())
    shop.settled(agent(), "False", "WorkloadNotFound")
    for command in (["install", "app", tmp_path], ["upgrade", "app", tmp_path], ["rollback", "app", "1"]):
        run(shop.env, helm, "-n", shop.name, *command)
        stored = shop.get(workload())
        assert env_of(stored) == {"JAVA_TOOL_OPTIONS": f"-Xmx1g {ARGUMENT}"}
        assert stored["metadata"]["generation"] == 1


def test_a_dry_run_gives_what_the_real_write_does_and_nothing_more(shop, audit):
    shop.create(agent())
    shop.settled(agent(), "False", "WorkloadNotFound")
    eventually(lambda: shop.events(agent()))
    mark = audit.mark()
    flags = ["--dry-run=server", "-o", "yaml"]
    dry_runs = [manifests.load_all(shop.apply(workload(), flags=flags).stdout)[0] for _ in range(2)]
    assert audit.writes(mark, shop.name) == []
    assert template_of(dry_runs[0]) == template_of(dry_runs[1]) == template_of(shop.create(workload()))
    assert installer_of(dry_runs[0])


def test_replacing_with_the_clean_manifest_keeps_the_same_bytes(shop):
    shop.apply(agent(), workload(container()))
    shop.settled(agent())
    # Whatever the user adds now may land after what was injected, unlike in a fresh injection.
    grown = workload(container(env=[{"name": "LATER", "value": "1"}]), volumes=[{"name": "later", "emptyDir": {}}])
    shop.apply(grown, flags=SERVER_SIDE)
    before = template_of(shop.get(grown))
    shop.apply(grown, verb="replace")
    assert template_of(shop.get(grown)) == before


def test_a_rollback_follows_todays_agents(shop):
    def undo(revision):
        revisions(shop)
        shop.kubectl("rollout", "undo", "deployment/app", f"--to-revision={revision}")
        return shop.get(workload())

    shop.create(workload(container(options="-Dv=1")))
    assert revisions(shop) == 1
    shop.create(agent(agentCliFlags="--old"))
    shop.settled(agent())
    assert revisions(shop) == 2
    shop.apply(workload(container(options="-Dv=2")), verb="replace")
    assert revisions(shop) == 3
    shop.patch(agent(), {"spec": {"agentCliFlags": "--new"}})
    shop.settled(agent())

    assert env_of(undo(1)) == {"JAVA_TOOL_OPTIONS": f"-Dv=1 {ARGUMENT}=--new"}, "from before the injection"
    assert env_of(undo(3)) == {"JAVA_TOOL_OPTIONS": f"-Dv=2 {ARGUMENT}=--new"}, "from an earlier injection"
    shop.delete(agent())
    stripped = undo(2)
    assert template_of(stripped) == as_stored(shop, workload(container(options="-Dv=1"))), "no agent backs it now"
    assert "lightrun" not in str(stripped["metadata"]["annotations"])


@both_applies
@pytest.mark.parametrize("first", [container(options="-Xmx1g"), container()], ids=["literal", "undeclared"])
def test_a_variable_can_become_a_reference_and_a_literal_again(shop, flags, first):
    shop.apply(agent(), workload(first), flags=flags)
    warnings = shop.apply(workload(BY_REFERENCE), flags=flags).stderr
    assert env_of(shop.get(workload())) == {"JAVA_TOOL_OPTIONS": REFERENCE, "_JAVA_OPTIONS": ARGUMENT}
    assert "argument is in _JAVA_OPTIONS" in warnings
    eventually(lambda: [each["reason"] for each in shop.get(agent())["status"]["workloads"]] == ["FallbackVariable"])

    shop.apply(workload(), flags=flags)
    assert env_of(shop.get(workload())) == {"JAVA_TOOL_OPTIONS": f"-Xmx1g {ARGUMENT}"}


def test_dropping_the_last_volume_and_init_container_keeps_the_injection_whole(shop):
    """kubectl then deletes both lists, with our entries in them."""
    mounted = container(volumeMounts=[{"name": "own", "mountPath": "/own"}])
    own = {"volumes": [{"name": "own", "emptyDir": {}}], "initContainers": [container("migrate")]}
    shop.apply(agent(), workload(mounted, **own))
    shop.apply(workload(container()))
    stored = shop.get(workload())
    assert [volume["name"] for volume in pod_of(stored)["volumes"]] == [
        "shared",
        "lightrunagent-config",
        "lightrun-secret",
    ]
    assert env_of(stored) == {"JAVA_TOOL_OPTIONS": ARGUMENT}
    shop.settled(agent())
    shop.delete(agent())
    assert template_of(shop.get(workload())) == as_stored(shop, workload(container()))


def test_an_operator_that_keeps_rewriting_its_deployment_causes_no_write_loop(injected, audit):
    owner = injected.client.writing_as("other-operator")
    resource, key = injected.locate(workload())
    eventually(lambda: "Injected" in injected.events(agent()))
    mark = audit.mark()
    for _ in range(10):
        owner.patch(resource, key, [{"op": "replace", "path": "/spec", "value": workload()["spec"]}], Patch.JSON)
    lease_renewals(injected.client, 1)
    assert injected.get(workload())["metadata"]["generation"] == 1
    assert audit.writes(mark, injected.name) == []


def test_replica_sets_are_never_matched(shop):
    java = {"runtime": "java"}
    loner = workload(name="loner", labels=java) | {"kind": "ReplicaSet"}
    app = workload(labels=java)
    app["spec"]["template"]["metadata"]["labels"] |= java  # which its ReplicaSet inherits
    shop.create(agent(**BY_LABEL), loner, app)
    assert shop.settled(agent())["status"]["matched"] == 1
    assert installer_of(shop.get(loner)) is None
    assert eventually(lambda: len(shop.items(REPLICA_SETS)) == 2)
    assert not any("lightrun.com/injected" in each["metadata"]["labels"] for each in shop.items(REPLICA_SETS))


def test_pods_are_admitted_under_pod_security_restricted(shop):
    shop.label({"pod-security.kubernetes.io/enforce": "restricted"})
    restricted = {
        "runAsNonRoot": True,
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"]},
        "seccompProfile": {"type": "RuntimeDefault"},
    }
    shop.create(agent(), workload(container(securityContext=restricted), replicas=1))
    (pod,) = eventually(lambda: shop.items(PODS))
    assert pod["spec"]["initContainers"][0]["name"] == "lightrun-installer"


@pytest.mark.parametrize(
    ("pod", "identity"),
    [
        ({"runAsUser": 0}, {"runAsUser": 1000}),
        ({"runAsUser": 1000680000, "fsGroup": 1000680000}, {}),
        ({"runAsUser": 2000, "runAsGroup": 2000}, {"runAsGroup": 0}),
        ({"runAsUser": 65534}, {"runAsGroup": 0}),
    ],
    ids=["root", "assigned", "own-group", "nobody"],
)
def test_the_installer_gets_an_identity_only_where_it_needs_one(shop, pod, identity):
    shop.create(agent())
    context = installer_of(shop.create(workload(securityContext=pod)))["securityContext"]
    assert {key: context[key] for key in context.keys() & {"runAsUser", "runAsGroup"}} == identity


@pytest.mark.parametrize(
    ("resources", "qos"),
    [
        ({}, "BestEffort"),
        ({"requests": {"cpu": "200m"}}, "Burstable"),
        ({"limits": {"cpu": "200m", "memory": "128Mi"}}, "Guaranteed"),
    ],
)
def test_the_installer_keeps_the_qos_class(shop, resources, qos):
    shop.create(agent())
    assert shop.apply(workload(container(options="-Xmx1g", resources=resources), replicas=1)).stderr == ""
    (pod,) = eventually(lambda: shop.items(PODS))
    assert installer_of(pod)
    assert pod["status"]["qosClass"] == qos


def test_resources_that_lower_the_qos_class_give_a_warning(shop):
    shop.create(agent(initContainer={"resources": {"requests": {"cpu": "10m"}}}))
    guaranteed = container(resources={"limits": {"cpu": "200m", "memory": "128Mi"}})
    assert "makes its Guaranteed pods Burstable" in shop.apply(workload(guaranteed)).stderr


def test_the_installer_fits_any_limit_range_and_quota_that_the_application_fits(shop):
    amounts = {"cpu": "200m", "memory": "128Mi"}
    shop.create(policy("LimitRange", limits=[{"type": "Container", "min": {"cpu": "100m", "memory": "90Mi"}}]))
    shop.create(policy("ResourceQuota", hard={f"limits.{name}": amount for name, amount in amounts.items()}))
    shop.create(agent(), workload(container(resources={"limits": amounts}), replicas=1))
    (pod,) = eventually(lambda: shop.items(PODS))
    assert installer_of(pod)

    smaller = {"limits": {"cpu": "100m", "memory": "100Mi"}}
    shop.patch(workload(), {"spec": {"template": {"spec": {"containers": [container(resources=smaller)]}}}})
    assert installer_of(shop.get(workload()))["resources"] == smaller


def test_resources_that_the_api_server_respells_roll_once(injected):
    for limits in ({"cpu": "0.1", "memory": 2**26}, {"cpu": "100m", "memory": "64Mi"}):
        injected.patch(agent(), {"spec": {"initContainer": {"resources": {"limits": limits}}}})
        injected.settled(agent())
        assert revisions(injected) == 2


def test_setting_the_image_of_every_container_spares_the_installer(injected):
    injected.kubectl("set", "image", "deployment/app", "*=app:2")
    assert installer_of(injected.get(workload()))["image"] == "installer:1"


@both_applies
@pytest.mark.parametrize("own", [None, "cache", "cache,shared"])
def test_our_volume_is_marked_safe_to_evict_beside_the_users_own(shop, flags, own):
    app = workload()
    app["spec"]["template"]["metadata"]["annotations"] = {SAFE_TO_EVICT: own} if own else {}
    shop.apply(agent(), app, flags=flags)
    shop.apply(app, flags=flags)
    listed = template_of(shop.get(app))["metadata"]["annotations"][SAFE_TO_EVICT].split(",")
    assert {"shared", *(own.split(",") if own else ())} <= set(listed)
    assert revisions(shop) == 1
    shop.settled(agent())
    shop.delete(agent())
    assert template_of(shop.get(app)) == as_stored(shop, app)


def nearly_full(place):
    app = workload()
    if place == "object":
        pod_of(app)["containers"][0]["args"] = ["x" * (1536 * 1024 - 2500)]
    else:
        metadata = (app if place == "annotations" else template_of(app))["metadata"]
        metadata["annotations"] = {"filler": "x" * (256 * 1024 - 200)}
    return app


@pytest.mark.parametrize("place", ["annotations", "pod-annotations", "object"])
def test_a_workload_with_no_room_for_the_agent_goes_out_without_it(shop, place):
    shop.create(agent())
    assert "not injected (WorkloadTooLarge)" in shop.apply(nearly_full(place), verb="create").stderr
    assert installer_of(shop.get(workload())) is None
    shop.settled(agent(), "False", "WorkloadTooLarge")
    shop.delete(workload())


MOUNTED = container(volumeMounts=[{"name": "own", "mountPath": "/lightrun/"}])
CLAIM = {
    "metadata": {"name": "shared"},
    "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": 1}}},
}
WITH_CLAIM = workload(kind="StatefulSet")
WITH_CLAIM["spec"]["volumeClaimTemplates"] = [CLAIM]
SKIPS = {
    "no-container": (workload(container("other")), {}, "NoMatchingContainer"),
    "volume-name": (workload(volumes=[{"name": "shared", "emptyDir": {}}]), {}, "NameClash"),
    "claim-name": (WITH_CLAIM, {"workloadType": "StatefulSet"}, "NameClash"),
    "mount-path": (workload(MOUNTED, volumes=[{"name": "own", "emptyDir": {}}]), {}, "NameClash"),
    "installer-name": (workload(initContainers=[container("lightrun-installer")]), {}, "NameClash"),
    "own-agent": (workload(container(options="-agentpath:/opt/agent/lightrun_agent.so")), {}, "AgentAlreadyLoaded"),
    "too-long": (workload(container(options="-D" + "x" * 1000)), {}, "ValueTooLong"),
    "no-fallback": (workload(BY_REFERENCE), {"agentEnvVarFallback": False}, "VariableNotLiteral"),
    "windows": (workload(os={"name": "windows"}), {}, "UnsupportedPod"),
    "windows-node": (workload(nodeSelector={"kubernetes.io/os": "windows"}), {}, "UnsupportedPod"),
    "agent-in-args": (workload(container(args=[ARGUMENT, "-jar", "app.jar"])), {}, "AgentAlreadyLoaded"),
}


@pytest.mark.parametrize(("app", "spec", "reason"), SKIPS.values(), ids=SKIPS)
def test_what_cannot_be_injected_is_admitted_unchanged_with_a_reason(shop, app, spec, reason):
    shop.create(agent(**spec))
    assert f"not injected ({reason})" in shop.apply(app).stderr
    assert template_of(shop.get(app)) == as_stored(shop, app)
    status = shop.settled(agent(), "False", reason)["status"]
    assert (status["matched"], status["injected"], status["workloads"][0]["reason"]) == (1, 0, reason)


def test_the_entry_that_takes_effect_is_the_one_edited(shop):
    env = [{"name": "JAVA_TOOL_OPTIONS", "value": value} for value in ("-Dfirst", "-Dlast")]
    shop.create(agent())
    stored = shop.create(workload(container(env=env)))
    assert [entry["value"] for entry in pod_of(stored)["containers"][0]["env"]] == ["-Dfirst", f"-Dlast {ARGUMENT}"]


def test_a_variable_that_may_come_from_env_from_is_not_shadowed(shop):
    shop.create(agent())
    stored = shop.create(workload(container(envFrom=[{"configMapRef": {"name": "jvm"}}])))
    assert env_of(stored) == {"_JAVA_OPTIONS": ARGUMENT}


def test_a_long_value_is_fine_in_a_variable_without_a_limit(shop):
    shop.create(agent(agentEnvVarName="JAVA_OPTS"))
    stored = shop.create(workload(container(env=[{"name": "JAVA_OPTS", "value": "x" * 3000}])))
    assert env_of(stored) == {"JAVA_OPTS": f"{'x' * 3000} {ARGUMENT}"}


def test_an_apply_during_an_outage_goes_through_and_is_healed(shop, operator, stopped):
    shop.apply(agent(), workload(), flags=SERVER_SIDE)
    shop.settled(agent())
    whole = template_of(shop.get(workload()))
    with stopped(operator.webhook):
        shop.apply(workload(), flags=SERVER_SIDE)
        half = shop.get(workload())
        assert installer_of(half)
        assert env_of(half) == {"JAVA_TOOL_OPTIONS": "-Xmx1g"}
        assert shop.settled(agent(), "False", "WebhookNotApplied")["status"]["injected"] == 0
    shop.settled(agent())
    assert template_of(shop.get(workload())) == whole
