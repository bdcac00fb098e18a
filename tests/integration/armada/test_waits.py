import pytest

from kube.client import Patch
from kube.objects import condition_of
from kube.resources import PODS
from tests.support.armada import DEPLOYMENT, JOB, RBAC, chart, named
from tests.support.audit import lease_renewals
from tests.support.waiting import eventually

WEB = {"release_group": "web"}


def pods(releases, count, image):
    def find():
        names = [
            pod["metadata"]["name"]
            for pod in releases.space.items(PODS, labels="release_group=web")
            if pod["spec"]["containers"][0]["image"] == image
        ]
        return len(names) == count and names

    return eventually(find)


def test_by_default_jobs_and_then_pods_are_waited_for_by_name(releases):
    space = releases.space
    releases.create("web", chart(web=DEPLOYMENT, job=JOB), wait={"resources": None})
    releases.waiting("web", "waiting for job/web (not complete)")
    (worker,) = eventually(lambda: space.items(PODS, labels="job-name=web"))
    releases.set_pod(worker["metadata"]["name"], "Succeeded")
    (old,) = pods(releases, 1, "app:hello")
    assert "waitCompleted" not in releases.waiting("web", f"waiting for pod/{old} (Pending)")["status"]
    releases.set_pod(old, "Running")
    releases.deployed("web", 1)

    # The old pod is ready, and the new one cannot be made yet: the list of pods alone looks fine.
    quota = space.create(named("ResourceQuota", "none", spec={"hard": {"pods": "0"}}))
    eventually(lambda: space.get(quota)["status"]["hard"])
    releases.change("web", chart(web=DEPLOYMENT), values={"greeting": "new"})
    releases.waiting("web", "waiting for deployment/web (0 of 1 updated)")
    space.delete(quota)
    releases.set_pod(*pods(releases, 1, "app:new"), "Running")
    releases.deployed("web", 2)


def test_a_wait_that_times_out_says_for_what_and_can_still_succeed(releases):
    entries = [
        {"type": "deployment", "min_ready": "50%", "labels": {"release_group": "overridden"}},
        {"type": "statefulset"},
        {"type": "daemonset"},
    ]
    wait = {"timeout": 1, "labels": WEB, "resources": entries}
    releases.create("web", chart(web=DEPLOYMENT), values={"replicas": 3}, wait=wait)
    releases.create("after", wait={"resources": [{"type": "armadachart"}]})
    names = pods(releases, 3, "app:hello")
    releases.set_pod(names[0], "Running")
    status = releases.failed("web", "WaitFailed", "not ready after 1 s: deployment/web (1 of 2 available)")["status"]
    assert (status["failures"], status["helmStatus"]) == (1, "deployed")
    releases.waiting("after", "waiting for armadachart/web (not Ready)")
    releases.set_pod(names[1], "Running")
    releases.deployed("web", 1)
    releases.deployed("after", 1)


@pytest.mark.slow
def test_fifty_waiting_charts_hold_nothing_up(releases):
    releases.space.create(named("Pod", "stuck", spec={"containers": [{"name": "a", "image": "a"}]}))
    names = [f"chart-{number}" for number in range(50)]
    for name in names:
        releases.create(name, chart({"templates/settings.yaml": None}), wait={"resources": [{"type": "pod"}]})
    for name in names:
        releases.waiting(name, "waiting for pod/stuck")

    releases.create("new")
    releases.change(names[0], wait={"resources": [{"type": "job", "delay": 1}]})
    releases.delete(names[1])
    releases.deployed("new", 1)
    releases.deployed(names[0], 1)
    assert releases.history(names[1]) == {}
    releases.waiting(names[2], "waiting for pod/stuck")

    releases.set_pod("stuck", "Running")
    for name in names[2:]:
        releases.deployed(name, 1)


def test_a_new_generation_ends_helms_own_wait(releases):
    releases.create("web", chart(web=DEPLOYMENT), wait={"timeout": 600, "native": {"enabled": True}})
    pods(releases, 1, "app:hello")
    releases.change("web", wait={"native": None})
    releases.deployed("web", 2)


def test_a_stateful_set_and_then_a_cluster_scoped_kind_whose_api_comes_late(releases):
    space, group = releases.space, "operator.tigera.io"
    rules = [{"apiGroups": [group], "resources": ["tigerastatuses"], "verbs": ["list", "watch"]}]
    role = {"apiGroup": RBAC, "kind": "ClusterRole", "name": space.name}
    subjects = [{"kind": "ServiceAccount", "name": "kubegraft-deployer", "namespace": space.name}]
    space.create(
        named("ClusterRole", space.name, f"{RBAC}/v1", rules=rules),
        named("ClusterRoleBinding", space.name, f"{RBAC}/v1", roleRef=role, subjects=subjects),
    )
    entries = [{"type": "statefulset"}, {"type": "tigerastatus", "namespace": ""}]
    releases.create("web", chart(web=DEPLOYMENT.replace("Deployment", "StatefulSet")), wait={"resources": entries})
    releases.waiting("web", "statefulset/web (0 of 1 ready)")
    releases.set_pod("web-0", "Running")
    releases.waiting("web", f"tigerastatuses.{group} (not served)")

    # An empty list passes, so the object must be there before the chart looks again.
    releases.change("web", suspend=True)
    releases.waiting("web", "data.suspend")
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": group,
        "scope": "Cluster",
        "names": {"plural": "tigerastatuses", "kind": "TigeraStatus"},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
    }
    space.create(named("CustomResourceDefinition", f"tigerastatuses.{group}", "apiextensions.k8s.io/v1", spec=spec))
    calico = eventually(lambda: space.create(named("TigeraStatus", "calico", f"{group}/v1")))
    releases.change("web", suspend=None)
    releases.waiting("web", "tigerastatus/calico (not Available)")
    space.patch(calico, {"status": {"conditions": [{"type": "Available", "status": "True", "observedGeneration": 2}]}})
    releases.deployed("web", 1)


def test_a_restart_keeps_a_timeout_but_does_not_take_a_refusal_for_one(releases, operator, stopped, audit):
    space = releases.space
    releases.account("blind", rules=[{"apiGroups": [""], "resources": ["secrets", "configmaps"], "verbs": ["*"]}])
    space.create(named("Pod", "stuck", spec={"containers": [{"name": "a", "image": "a"}]}))
    wait = {"resources": [{"type": "pod"}]}
    releases.create("late", wait=wait | {"timeout": 1})
    releases.create("refused", wait=wait, service_account_name="blind")
    late = releases.failed("late", "WaitFailed", "not ready after 1 s")
    assert condition_of(releases.failed("refused", "WaitFailed", "forbidden"), "WaitForbidden")

    with stopped(operator.controller):
        pods = {"apiGroups": [""], "resources": ["pods"], "verbs": ["list", "watch"]}
        space.patch(
            named("Role", "blind", f"{RBAC}/v1"), [{"op": "add", "path": "/rules/-", "value": pods}], kind=Patch.JSON
        )
        releases.allowed("blind", "list", "pods")
        mark = audit.mark()
    assert not condition_of(releases.waiting("refused", "waiting for pod/stuck"), "WaitForbidden")
    lease_renewals(space.client, 1)
    assert releases.get("late")["status"] == late["status"]
    assert ("patch", "armadacharts", "late") not in audit.writes(mark)
