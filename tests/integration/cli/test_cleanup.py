"""What `cleanup` does about cluster agents, the copies of their Secrets, and injected pods."""

import pytest

from controller.kinds import KINDS
from crds.cluster_agent import CLUSTER_AGENT
from kube.objects import Key
from kube.resources import PODS
from kubegraft.sandbox.installation import NAMESPACE
from kubegraft.sandbox.sandbox import bare_cluster
from tests.support.chart import render
from tests.support.cli import invoke
from tests.support.fleet import progress, service, start
from tests.support.lightrun import SECRET, bare_pod, cluster_agent, image_of, workload
from tests.support.owners import PODS_BY_LABEL, job
from tests.support.space import Space
from tests.support.values import merged
from tests.support.waiting import eventually

COPY_LABELS = {"lightrun.com/secret-copy": "true"}


def cleanup(shop, *flags, user=None):
    return invoke("cleanup", "--kinds=lightrun", *flags, "--kubeconfig", user or shop.env["KUBECONFIG"]).stdout


def test_a_copy_goes_with_its_workloads_and_no_other_secret_does(shop, operator, stopped):
    fleet = shop.start_cluster_agent()
    shop.create(service())
    progress(shop, "Complete", fleet, updated=1)
    namesake = SECRET | {"metadata": {"name": "lightrun-cluster-mine"}}
    clone = SECRET | {"metadata": {"name": "clone", "labels": COPY_LABELS}}
    shop.create(namesake, clone)

    with stopped(operator.controller, operator.webhook):
        planned = cleanup(shop, f"--namespaces={shop.name}", "--dry-run").splitlines()
        assert [line.split()[:2] for line in planned] == [["restore", "Deployment"], ["delete", "Secret"]]
        assert shop.find(shop.copy)

        assert cleanup(shop, f"--namespaces={shop.name}").endswith("Nothing of kubegraft's is left to clean up.\n")
        assert (shop.find(shop.copy), image_of(shop.get(service()))) == (None, None)
        assert all(map(shop.find, [SECRET, namesake, clone]))
        assert shop.get(fleet)["metadata"]["finalizers"], "it may have work in other namespaces"


@pytest.mark.parametrize(
    ("app", "change"),
    [
        (service(), {"paused": True}),
        (service(kind="StatefulSet"), {"updateStrategy": {"type": "OnDelete", "rollingUpdate": None}}),
    ],
    ids=["paused", "OnDelete"],
)
def test_a_copy_stays_for_pods_that_restoring_does_not_replace(shop, operator, stopped, app, change):
    fleet = shop.start_cluster_agent()
    start(shop, app)
    progress(shop, "Complete", fleet, updated=1)
    shop.patch(app, {"spec": change})
    with stopped(operator.controller, operator.webhook):
        assert "no longer read it: Pod/app-" in cleanup(shop, f"--namespaces={shop.name}")
        assert (bool(shop.find(shop.copy)), image_of(shop.get(app))) == (True, None)


def test_a_copy_stays_for_an_injected_pod_and_for_a_users_own_template(shop, operator, stopped):
    shop.start_cluster_agent(**PODS_BY_LABEL)
    probe = merged(bare_pod(), {"metadata": {"namespace": shop.name}})
    eventually(lambda: image_of(shop.client.dry_run().create(PODS, probe)))
    volumes = [{"name": "key", "secret": {"secretName": shop.copy["metadata"]["name"]}}]
    borrower = workload(volumes=volumes)
    suspended = merged(job(), {"spec": {"suspend": True, "template": {"spec": {"volumes": volumes}}}})
    shop.create(bare_pod(), borrower, suspended)
    with stopped(operator.controller, operator.webhook):
        said = cleanup(shop, f"--namespaces={shop.name}")
        assert "no longer read it: Deployment/app, Job/job, Pod/pod\n" in said
        assert f"keep the agent until they are replaced: {shop.name}/Pod/pod\n" in said
        assert shop.find(shop.copy)

        shop.delete(borrower)
        shop.delete(suspended)
        shop.client.patch(PODS, Key(shop.name, "pod"), {"status": {"phase": "Succeeded"}}, subresource="status")
        cleanup(shop, f"--namespaces={shop.name}")
        assert shop.find(shop.copy) is None


def test_a_user_who_may_not_list_secrets_is_told_that_copies_may_remain(shop):
    shop.kubectl("create", "serviceaccount", "viewer")
    shop.kubectl("create", "rolebinding", "viewer", "--clusterrole=view", f"--serviceaccount={shop.name}:viewer")
    user = shop.cluster.plane.kubeconfig_for(Key(shop.name, "viewer"))
    said = eventually(lambda: cleanup(shop, f"--namespaces={shop.name}", user=user))
    assert said.startswith("no copy of a cluster agent's Secret was looked for")
    assert "Nothing of kubegraft's is left" not in said


@pytest.mark.parametrize("is_on", [True, False], ids=["cluster agents", "none"])
def test_the_hooks_rights_are_enough_for_a_whole_cluster(binaries, helms, is_on):
    """On an API server of its own, since it would restore the workloads of every other test."""
    objects = render(helms[4], {"kinds": {"lightrun": {"clusterAgents": is_on}}})
    of_the_hook = [each for each in objects if "cleanup" in each["metadata"]["name"] and each["kind"] != "Job"]
    with bare_cluster(binaries) as cluster:
        home, shop = Space(cluster, name=NAMESPACE), Space(cluster)
        home.create(*(each for each in objects if "lightrun.com" in each["metadata"]["name"]), *of_the_hook)
        home.kubectl("wait", "--for=condition=Established", "crd", "--all")
        held = {"finalizers": [KINDS["lightrun"].finalizers[CLUSTER_AGENT.resource]]}
        fleet = merged(cluster_agent(), {"metadata": held})
        copy = SECRET | {"metadata": {"name": "lightrun-cluster-lightrun", "labels": COPY_LABELS}}
        if is_on:
            home.create(SECRET, fleet)
            shop.create(copy)
        user = cluster.plane.kubeconfig_for(Key(NAMESPACE, "kubegraft-cleanup"))

        assert eventually(lambda: cleanup(shop, user=user)).endswith("Nothing of kubegraft's is left to clean up.\n")
        if is_on:
            assert "finalizers" not in home.get(fleet)["metadata"]
            assert (bool(home.find(SECRET)), shop.find(copy)) == (True, None)
