"""What the controller does as agents, workloads and namespaces change."""

import pytest

from kube.objects import condition_of, controller_of
from kube.resources import PODS
from kubegraft.sandbox.installation import NAMESPACE
from tests.support.audit import lease_renewals
from tests.support.fleet import image, progress
from tests.support.lightrun import (
    ARGUMENT,
    BY_LABEL,
    ENABLED,
    JAVA,
    OTHER_SECRET,
    SECRET,
    agent,
    agent_of,
    as_stored,
    container,
    env_of,
    installer_of,
    pod_of,
    restored,
    revisions,
    settings_of,
    workload,
)
from tests.support.space import Space
from tests.support.waiting import eventually
from webhook.injection.target import template_of

CONFIG_MAP = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "lightrunagent-cm-agent"}}
ROTATION = "lightrun.com/secret-rotation"


def test_an_existing_workload_is_injected_with_one_rollout_and_no_field_owned(shop):
    shop.create(workload())
    assert revisions(shop) == 1
    shop.create(agent())
    shop.kubectl("wait", "--for=condition=Ready", "lrja/agent", "--timeout=60s")
    stored = shop.get(workload())
    assert env_of(stored) == {"JAVA_TOOL_OPTIONS": f"-Xmx1g {ARGUMENT}"}
    assert "lightrun" not in str([each for each in stored["metadata"]["managedFields"] if "subresource" not in each])
    assert ROTATION not in template_of(stored)["metadata"]["annotations"]
    assert revisions(shop) == 2
    assert eventually(lambda: shop.events(agent())) == ["Injected"]


def test_a_workload_from_before_the_operator_is_injected(shop, operator, stopped):
    with stopped(operator.webhook, operator.controller):
        shop.create(agent(), workload())
        assert revisions(shop) == 1
    shop.settled(agent())
    assert revisions(shop) == 2


def test_each_change_of_spec_rolls_once_and_leaves_nothing_stale(injected):
    injected.create(OTHER_SECRET)
    changes = [
        {"initContainer": {"image": "installer:2"}},
        {"initContainer": {"imagePullPolicy": "Always"}},
        {"initContainer": {"imagePullPolicy": None}},
        {"initContainer": {"securityContext": {"readOnlyRootFilesystem": True}}},
        {"initContainer": {"securityContext": None}},
        {"agentConfig": {"max_log_cpu_cost": "3"}},
        {"agentTags": ["blue"], "agentName": "renamed"},
        {"agentCliFlags": "--one,--two"},
        {"initContainer": {"sharedVolumeMountPath": "/opt/lr", "sharedVolumeName": "renamed"}},
        {"agentEnvVarName": "JAVA_OPTS"},
        {"serverHostname": "other.example:8443"},
        {"useSecretsAsMountedFiles": False},
        {"secretName": "other"},
        {"initContainer": {"securityContext": {"runAsUser": 4000, "capabilities": {"add": [], "drop": ["ALL"]}}}},
        {"initContainer": {"resources": {"limits": {"cpu": "1"}}}},
    ]
    for count, change in enumerate(changes, start=2):
        injected.patch(agent(), {"spec": change})
        injected.settled(agent())
        assert revisions(injected) == count, change
    stored = injected.get(workload())
    options = "-agentpath:/opt/lr/agent/lightrun_agent.so=--one,--two"
    assert env_of(stored) == {"JAVA_TOOL_OPTIONS": "-Xmx1g", "JAVA_OPTS": options}
    assert [volume["name"] for volume in pod_of(stored)["volumes"]] == ["renamed", "lightrunagent-config"]
    assert injected.get(CONFIG_MAP)["data"]["config"] == "max_log_cpu_cost=3\n"


def test_a_deploy_takes_new_settings_without_the_controller(injected, operator, stopped):
    with stopped(operator.controller):
        injected.patch(agent(), {"spec": {"agentConfig": {"new": "setting"}}})
        injected.apply(workload(container(options="-Dv=2")), verb="replace")
        assert settings_of(injected, injected.get(workload()))["agent.config"] == "new=setting\n"
    injected.settled(agent())
    assert revisions(injected) == 2


def test_settings_too_large_for_annotations_roll_again_once_the_config_map_has_them(injected, operator, stopped):
    with stopped(operator.controller):
        injected.patch(agent(), {"spec": {"agentConfig": {f"key{n}": "x" * 16384 for n in range(60)}}})
        injected.apply(workload(container(options="-Dv=2")), verb="replace")
        assert revisions(injected) == 2
    injected.settled(agent())
    assert revisions(injected) == 3
    assert len(settings_of(injected, injected.get(workload()))["agent.config"]) > 60 * 16384


def test_the_config_map_is_owned_and_repaired(injected):
    original = injected.get(CONFIG_MAP)
    assert controller_of(original)["uid"] == injected.get(agent())["metadata"]["uid"]
    injected.patch(CONFIG_MAP, {"data": {"config": "tampered", "metadata": None}})
    eventually(lambda: injected.get(CONFIG_MAP)["data"] == original["data"])
    injected.delete(CONFIG_MAP, wait=False)
    eventually(lambda: injected.get(CONFIG_MAP)["metadata"]["uid"] != original["metadata"]["uid"])
    eventually(lambda: injected.events(agent()).count("ConfigMapRepaired") == 2)
    assert revisions(injected) == 1
    injected.delete(agent())
    eventually(lambda: injected.find(CONFIG_MAP) is None)


def test_a_config_map_of_another_owner_is_left_alone(shop):
    owner = {"apiVersion": "v1", "kind": "Secret", "name": "lightrun", "controller": True}
    owner["uid"] = shop.get(SECRET)["metadata"]["uid"]
    shop.create(CONFIG_MAP | {"metadata": CONFIG_MAP["metadata"] | {"ownerReferences": [owner]}, "data": {"a": "b"}})
    shop.create(agent(), workload())
    shop.settled(agent(), "False", "ConfigMapUnavailable")
    assert shop.get(CONFIG_MAP)["data"] == {"a": "b"}
    restored(shop, workload())


def test_no_workload_is_left_waiting_for_a_config_map_that_a_quota_forbids(shop):
    quota = {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "none"}}
    shop.create(quota | {"spec": {"hard": {"configmaps": "0"}}})
    eventually(lambda: shop.get(quota)["status"]["used"])
    shop.create(agent(), workload())
    assert "exceeded quota" in condition_of(shop.settled(agent(), "False", "ConfigMapUnavailable"), "Ready")["message"]
    restored(shop, workload())
    shop.delete(quota)
    shop.settled(agent())
    assert installer_of(shop.get(workload()))


def test_retargeting_restores_the_former_workload(injected):
    injected.create(second := workload(name="second"))
    injected.patch(agent(), {"spec": {"workloadName": "second"}})
    injected.settled(agent())
    restored(injected, workload())
    assert installer_of(injected.get(second))
    eventually(lambda: "Restored" in injected.events(agent()))


def test_deselecting_a_container_restores_it(shop):
    app = workload(container("worker", options=""), container(options="-Xmx1g"))
    shop.create(agent(containerSelector=["worker", "app", "absent"]), app)
    (report,) = shop.settled(agent())["status"]["workloads"]
    assert (report["reason"], report["injected"]) == ("UnmatchedContainers", True)
    shop.patch(agent(), {"spec": {"containerSelector": ["app"]}})
    shop.settled(agent())
    assert pod_of(shop.get(app))["containers"][0] == as_stored(shop, app)["spec"]["containers"][0]


def test_opting_out_restores_the_workload(injected):
    injected.patch(workload(), {"metadata": {"labels": {"lightrun.com/injection": "disabled"}}})
    injected.settled(agent(), "True", "OptedOut")
    restored(injected, workload())


def test_unlabelling_the_namespace_restores_the_workload(injected):
    injected.label({"lightrun.com/injection": None})
    ready = condition_of(injected.settled(agent(), "False", "NamespaceNotEnabled"), "Ready")
    assert f"kubectl label namespace {injected.name} lightrun.com/injection=enabled" in ready["message"]
    restored(injected, workload())
    injected.label(ENABLED)
    injected.settled(agent())
    assert installer_of(injected.get(workload()))


def test_the_finalizer_holds_until_the_workload_is_restored(injected, operator, stopped):
    with stopped(operator.webhook):
        injected.delete(agent(), wait=False)
        injected.settled(agent(), "False", "WebhookNotApplied")
        assert injected.find(CONFIG_MAP)
    eventually(lambda: injected.find(agent()) is None)
    assert template_of(injected.get(workload())) == as_stored(injected, workload())


def test_an_injection_that_no_agent_backs_is_stripped(injected, operator, stopped):
    with stopped(operator.controller):
        injected.patch(agent(), {"metadata": {"finalizers": None}})
        injected.delete(agent())
    restored(injected, workload())


def test_a_selector_counts_its_workloads_and_gives_a_reason_for_each_skip(shop):
    shop.create(
        workload(name="one", labels=JAVA),
        workload(name="two", kind="CronJob", labels=JAVA),
        workload(name="shy", labels=JAVA | {"lightrun.com/injection": "disabled"}),
        workload(name="go", labels={"runtime": "go"}),
        agent(**BY_LABEL),
    )
    status = progress(shop, "Complete", matched=3, injected=2)["status"]
    shop.settled(agent())
    assert [(each["name"], each["reason"]) for each in status["workloads"]] == [("shy", "OptedOut")]

    shop.create(odd := workload(container("other"), name="odd", labels=JAVA))
    eventually(lambda: "NoMatchingContainer" in str(shop.settled(agent())["status"]["workloads"]))
    shop.delete(odd)
    shop.patch(one := workload(name="one"), {"metadata": {"labels": {"runtime": None}}})
    restored(shop, one)
    eventually(lambda: shop.settled(agent())["status"]["matched"] == 2)


def test_rival_agents_are_settled_and_each_undoes_only_its_own_work(shop):
    def carried():
        return agent_of(shop.get(workload()))

    shop.create(agent("wide", **BY_LABEL), workload(labels=JAVA))
    shop.settled(agent("wide"))
    shop.create(agent("named", agentTags=["named"]))
    shop.settled(agent("wide"), "False", "ClaimedByOtherAgent")
    assert carried() == "named"

    shop.create(agent("a-latecomer"))
    assert "agent named" in condition_of(shop.settled(agent("a-latecomer"), "False"), "Ready")["message"]
    shop.delete(agent("a-latecomer"))
    assert (carried(), revisions(shop)) == ("named", 2)

    shop.delete(agent("named"))
    shop.settled(agent("wide"))
    assert (carried(), revisions(shop)) == ("wide", 3)


def test_the_legacy_form_works_and_both_status_fields_are_filled(shop):
    shop.create(agent(workloadName=None, workloadType=None, deploymentName="app"), workload())
    status = shop.settled(agent())["status"]
    assert (status["workloadStatus"], status["deploymentStatus"]) == ("Ready", "Ready")
    assert "LIGHTRUN_KEY" in str(installer_of(shop.get(workload()))["env"])
    shop.patch(agent(), {"spec": {"deploymentName": None, "workloadName": "app", "workloadType": "Deployment"}})
    shop.settled(agent())
    assert revisions(shop) == 1, "moving to the newer form keeps the credentials mode"


def test_conditions_turn_false_and_keep_their_time_otherwise(shop):
    def states(obj):
        return {each["type"]: each["status"] for each in obj["status"]["conditions"]}

    shop.create(agent())
    failed = shop.settled(agent(), "False", "WorkloadNotFound")
    assert states(failed) == {
        "Ready": "False",
        "RolledOut": "False",
        "ReconcileFailed": "True",
        "ReconcileProgressing": "False",
    }
    shop.create(workload())
    ready = shop.settled(agent())
    assert states(ready) == {
        "Ready": "True",
        "RolledOut": "True",
        "ReconcileFailed": "False",
        "ReconcileProgressing": "False",
    }

    # A nudge that conflicts with the Deployment's own last write would make Ready Unknown for a moment.
    eventually(lambda: "NewReplicaSetAvailable" in str(shop.get(workload())["status"]))
    long_ago = [each | {"lastTransitionTime": "2020-01-01T00:00:00Z"} for each in ready["status"]["conditions"]]
    shop.patch(agent(), {"status": {"conditions": long_ago}}, subresource="status")
    shop.patch(agent(), {"spec": {"agentTags": ["new"]}})
    later = shop.settled(agent())
    assert later["status"]["observedGeneration"] == 2
    assert condition_of(later, "Ready")["lastTransitionTime"] == "2020-01-01T00:00:00Z"


@pytest.mark.parametrize(
    ("state", "reason"),
    [
        ({"waiting": {"reason": "ImagePullBackOff"}}, "InstallerImagePullFailed"),
        ({"terminated": {"exitCode": 1}}, "InstallerFailed"),
    ],
    ids=["pull", "exit"],
)
def test_a_failing_installer_shows_in_status(shop, state, reason):
    shop.create(agent(initContainer={"image": image("failing")}), workload(replicas=1))
    shop.settled(agent())
    (pod,) = eventually(lambda: shop.items(PODS))
    installer = {"name": "lightrun-installer", "image": "installer:1", "imageID": "", "ready": False, "restartCount": 0}
    shop.patch(pod, {"status": {"initContainerStatuses": [installer | {"state": state}]}}, subresource="status")
    assert pod["metadata"]["name"] in condition_of(shop.settled(agent(), "False", reason), "Ready")["message"]
    shop.patch(pod, {"status": {"phase": "Running"}}, subresource="status")
    shop.settled(agent())


def test_an_update_that_a_policy_refuses_is_reported(shop):
    def admission(kind, spec):
        return {
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": kind,
            "metadata": {"name": shop.name},
            "spec": spec,
        }

    rule = {"apiGroups": ["apps"], "apiVersions": ["v1"], "resources": ["deployments"], "operations": ["*"]}
    check = {"expression": "!has(object.spec.template.spec.initContainers)", "message": "no init containers here"}
    scope = {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": shop.name}}}
    policy = admission(
        "ValidatingAdmissionPolicy", {"matchConstraints": {"resourceRules": [rule], **scope}, "validations": [check]}
    )
    shop.create(
        policy, admission("ValidatingAdmissionPolicyBinding", {"policyName": shop.name, "validationActions": ["Deny"]})
    )
    offender = workload(name="offender", initContainers=[container("init")])
    eventually(lambda: shop.apply(offender, flags=["--dry-run=server"], check=False).returncode)
    shop.create(workload(), agent())
    assert (
        "no init containers here" in condition_of(shop.settled(agent(), "False", "UpdateRefused"), "Ready")["message"]
    )
    shop.delete(agent())


def test_the_operators_own_namespace_is_never_intercepted(cluster, operator):
    own = Space(cluster, name=NAMESPACE)
    own.label(ENABLED)
    own.create(SECRET, agent(), workload())
    own.settled(agent(), "False", "NamespaceExcluded")
    assert installer_of(own.get(workload())) is None
    own.label({"lightrun.com/injection": None})
    for obj in (agent(), workload(), SECRET):
        own.delete(obj)


def test_a_settled_cluster_sees_no_writes_even_across_a_restart(injected, audit, operator, stopped):
    eventually(lambda: "Injected" in injected.events(agent()))
    mark = audit.mark()
    with stopped(operator.controller):
        pass
    # Passes are taken in order, so this one shows that the new process has looked at the first.
    canary = Space(injected.cluster)
    canary.create(SECRET, agent())
    canary.settled(agent(), "False")
    lease_renewals(injected.client)
    assert audit.writes(mark, injected.name) == []
    assert audit.writes(mark, NAMESPACE) == []
    assert audit.writes(mark, canary.name)
