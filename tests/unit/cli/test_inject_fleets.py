"""The offline commands with short specs, rivals, cluster agents and pod selectors."""

import json

import pytest

from kube import manifests
from tests.support.cli import invoke, printed
from tests.support.lightrun import (
    ARGUMENT,
    JAVA,
    agent_of,
    bare_pod,
    cluster_agent,
    container,
    env_of,
    pod_of,
    short_agent,
    workload,
)
from tests.support.owners import PODS_BY_LABEL, RAY, argo_rollout, job, with_java_pods
from tests.support.values import merged
from webhook.injection.target import template_of

APP = workload(labels=JAVA)
TEAM = {"team": "shop"}
OPTED_OUT = {"metadata": {"labels": {"lightrun.com/injection": "disabled"}}}
OWNERS = {"Job/job": job(), "Rollout/canary": argo_rollout(), "Pod/pod": bare_pod(), "RayCluster/ray": RAY}


def namespace(labels):
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "default", "labels": labels}}


def selecting(selector):
    return merged(cluster_agent(), {"spec": {"namespaceSelector": selector}})


def refusal(*stream):
    result = invoke("inject", "--strict", stdin=list(stream), status=1)
    assert result.stdout == ""
    return result.stderr


def test_a_short_spec_takes_the_default_container_and_leaves_its_options_alone():
    app = workload(container(options="-Xmx1g"), container("proxy"), labels=JAVA)
    injected = printed("inject", "--strict", stdin=[short_agent(), app])[-1]
    assert env_of(injected) == {"JAVA_TOOL_OPTIONS": "-Xmx1g", "_JAVA_OPTIONS": ARGUMENT}
    assert env_of(injected, "proxy") == {}


@pytest.mark.parametrize("make", [short_agent, cluster_agent])
def test_inject_is_idempotent_and_uninject_is_its_inverse(make):
    spec = {"agentTagTemplates": ["{namespace}/{name}"], "initContainer": {"imagePullSecrets": [{"name": "registry"}]}}
    stream = [make(**spec), APP]
    injected = printed("inject", "-n", "shop", stdin=stream)
    assert "shop/app" in str(template_of(injected[-1]))
    assert pod_of(injected[-1])["imagePullSecrets"] == [{"name": "registry"}]
    assert printed("inject", "-n", "shop", stdin=injected) == injected
    assert printed("uninject", "-n", "shop", stdin=injected) == stream


def test_a_cluster_agent_needs_no_config_map_and_says_which_secret_its_pods_read():
    result = invoke("inject", "--strict", stdin=[cluster_agent(), APP])
    same_agent, injected = manifests.load_all(result.stdout)
    assert (same_agent, agent_of(injected)) == (cluster_agent(), "cluster/fleet")
    assert "its pods read Secret lightrun-cluster-lightrun" in result.stderr


@pytest.mark.parametrize("written", ["elsewhere", "Not_A_Name"])
def test_a_namespace_on_a_cluster_agent_is_ignored(written):
    placed = merged(cluster_agent(), {"metadata": {"namespace": written}})
    assert invoke("validate", stdin=[placed]).stdout.startswith("0 errors; 1 resource")
    assert printed("inject", "--strict", stdin=[placed, APP]) == [
        placed,
        printed("inject", stdin=[cluster_agent(), APP])[-1],
    ]


@pytest.mark.parametrize(
    ("manifest", "field"),
    [
        (merged(cluster_agent(), {"spec": {"namespaceSelector": None}}), "spec.namespaceSelector"),
        (cluster_agent(runtime="Cobol"), "spec.runtime"),
        (cluster_agent(priority="high"), "spec.priority"),
        (short_agent(namespaceSelector={}), "spec.namespaceSelector"),
        (short_agent(**PODS_BY_LABEL, workloadSelector={}), "spec"),
        (cluster_agent() | {"kind": "ClusterLightrunAgnet"}, "kind"),
    ],
)
def test_validate_finds_mistakes_in_the_new_fields(manifest, field):
    (error,) = json.loads(invoke("validate", "-o", "json", stdin=[manifest], status=1).stdout)["errors"]
    assert error["field"].startswith(field)


BY_NAME = {"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": ["default"]}


@pytest.mark.parametrize(
    "stream",
    [
        [selecting({})],
        [selecting({"matchLabels": TEAM}), namespace(TEAM)],
        [selecting({"matchLabels": {"kubernetes.io/metadata.name": "default"}})],
        [selecting({"matchLabels": {"lightrun.com/injection": "enabled"}})],
    ],
)
def test_a_namespace_is_selected_by_its_labels_in_the_input_or_by_those_that_it_must_have(stream):
    assert agent_of(printed("inject", "--strict", stdin=[*stream, APP])[-1]) == "cluster/fleet"


@pytest.mark.parametrize(
    ("stream", "said"),
    [
        ([selecting({"matchLabels": TEAM})], "NamespaceUnknown"),
        ([selecting({"matchExpressions": [{"key": "team", "operator": "DoesNotExist"}]})], "NamespaceUnknown"),
        ([selecting({"matchLabels": TEAM}), namespace({"team": "bank"})], "WorkloadNotFound"),
        ([selecting({"matchLabels": TEAM, "matchExpressions": [BY_NAME]})], "WorkloadNotFound"),
    ],
)
def test_a_namespace_that_is_not_known_to_be_selected_gets_nothing(stream, said):
    assert printed("inject", stdin=[*stream, APP])[-1] == APP
    assert said in refusal(*stream, APP)


def test_an_injection_stays_where_the_namespaces_labels_are_not_known():
    agent = selecting({"matchLabels": TEAM})
    injected = printed("inject", stdin=[agent, namespace(TEAM), APP])[-1]
    assert printed("inject", stdin=[agent, injected])[-1] == injected
    assert printed("inject", stdin=[agent, namespace({}), injected])[-1] == APP


@pytest.mark.parametrize(
    ("loser", "winner"),
    [
        (cluster_agent(priority=9), short_agent("winner")),
        (short_agent(workloadName="app", workloadType="Deployment"), short_agent("winner", priority=1)),
        (short_agent(), short_agent("winner", workloadName="app", workloadType="Deployment")),
    ],
    ids=["own namespace", "priority", "named"],
)
def test_the_better_claim_wins_and_losing_does_not_fail_a_strict_run(loser, winner):
    result = invoke("inject", "--strict", stdin=[loser, winner, APP])
    assert agent_of(manifests.load_all(result.stdout)[-1]) == "winner"
    assert "ClaimedByOtherAgent" in result.stderr


def test_an_equal_agent_takes_a_workload_over_and_leaves_its_template():
    first = printed("inject", stdin=[short_agent(), APP])
    second = printed("inject", stdin=[short_agent("heir", priority=1), *first])
    assert (agent_of(second[-1]), template_of(second[-1])) == ("heir", template_of(first[-1]))
    assert printed("uninject", stdin=[first[0], second[0], second[-1]]) == [APP]


@pytest.mark.parametrize("make", [short_agent, cluster_agent])
@pytest.mark.parametrize("title", OWNERS)
def test_pods_that_a_workload_selector_cannot_reach_fail_a_strict_run(make, title):
    assert printed("inject", stdin=[make(), APP, OWNERS[title]])[-1] == OWNERS[title]
    said = refusal(make(), APP, OWNERS[title])
    assert f"{title}: Unreachable" in said
    assert "spec.podSelector" in said


def test_the_labels_of_the_owner_count_as_well():
    rollout = merged(argo_rollout(), {"metadata": {"labels": JAVA}})
    del template_of(rollout)["metadata"]
    assert "Rollout/canary: Unreachable" in refusal(short_agent(), APP, rollout)


@pytest.mark.parametrize(
    "stream",
    [
        [short_agent(), bare_pod(labels={"runtime": "go"})],
        [short_agent(), merged(bare_pod(), OPTED_OUT)],
        [short_agent(), merged(job(), OPTED_OUT)],
        [short_agent(workloadType="Deployment"), job()],
        [short_agent(), short_agent("pods", **PODS_BY_LABEL), job()],
        [short_agent(), workload(kind="CronJob", labels=JAVA)],
    ],
    ids=["other labels", "pod opted out", "owner opted out", "one kind", "podSelector", "CronJob"],
)
def test_what_is_not_out_of_reach(stream):
    assert "Unreachable" not in invoke("inject", "--strict", stdin=[APP, *stream]).stderr


@pytest.mark.parametrize("owner", [*OWNERS.values(), with_java_pods()], ids=lambda owner: owner["kind"])
def test_a_pod_selector_changes_no_manifest_and_says_so(owner):
    stream = [cluster_agent(**PODS_BY_LABEL), owner]
    result = invoke("inject", "--strict", stdin=stream)
    assert manifests.load_all(result.stdout) == stream
    assert "agent cluster/fleet injects its pods when they are created" in result.stderr


def test_a_pod_that_could_not_be_injected_fails_a_strict_run():
    assert "ValueTooLong" in refusal(
        short_agent(**PODS_BY_LABEL, agentEnvVarName="JAVA_TOOL_OPTIONS"), job(container(options="x" * 1020))
    )


def test_a_pod_selector_may_be_meant_for_pods_that_the_input_does_not_show():
    assert "other pods may" in invoke("inject", "--strict", stdin=[short_agent(**PODS_BY_LABEL), workload()]).stderr
