"""What happens when a LimitRange, a quota or Pod Security refuses a workload's pods. The pods are simulated."""

import pytest

from kube.objects import condition_of
from tests.support.cli import ask, reasons
from tests.support.fleet import RECREATE, complete, image, paced, pods, progress, service, set_image, start
from tests.support.lightrun import agent, container, image_of, policy, revisions
from tests.support.waiting import eventually

DATA = {"name": "data", "mountPath": "/data"}
CLAIM = {
    "metadata": {"name": "data"},
    "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": 1}}},
}
TOO_SMALL = {"resources": {"limits": {"cpu": "50m"}}}
MINIMUM = policy("LimitRange", limits=[{"type": "Container", "min": {"cpu": "100m"}}])


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet"])
def test_nothing_is_restarted_into_pods_that_would_be_refused(live, kind):
    live.create(MINIMUM)
    claims = {"volumeClaimTemplates": [CLAIM]}
    sized = container(resources={"limits": {"cpu": "200m"}}, volumeMounts=[] if kind == "Deployment" else [DATA])
    (app,) = start(live, service(sized, kind=kind, spec=RECREATE if kind == "Deployment" else claims))
    running_pods = pods(live).keys()
    live.create(paced(initContainer=TOO_SMALL))
    refused = live.settled(agent(), "False", "PodsRefused")
    assert "minimum cpu usage per Container is 100m" in condition_of(refused, "Ready")["message"]
    assert (live.get(app)["metadata"]["generation"], pods(live).keys()) == (1, running_pods)
    assert reasons(ask(live.cluster, "explain", f"{kind}/app", "-n", live.name)) == ["PodsRefused"]

    # A first injection is answered from the webhook's cache, which may not have that status yet.
    deploy = {"spec": {"template": {"metadata": {"annotations": {"probe": "1"}}}}}
    eventually(lambda: image_of(live.client.dry_run().patch(*live.locate(app), deploy)) is None)
    assert "not injected (PodsRefused)" in live.kubectl("rollout", "restart", f"{kind}/app").stderr
    complete(live, app)
    live.delete(MINIMUM)
    progress(live, "Complete", injected=1)


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet", "CronJob"])
def test_a_new_workload_that_is_refused_only_because_of_the_agent_goes_on_without_it(live, kind):
    live.label({"pod-security.kubernetes.io/enforce": "baseline"})
    live.create(paced(initContainer={"securityContext": {"capabilities": {"add": ["NET_ADMIN"]}}}))
    live.settled(agent(), "False", "WorkloadNotFound")
    app = service(kind=kind, spec={"suspend": False} if kind == "CronJob" else None)
    assert image_of(live.create(app))
    refused = progress(live, "PodsRefused", withdrawn=1)
    assert "violates PodSecurity" in condition_of(refused, "Ready")["message"]
    assert image_of(live.get(app) if kind == "CronJob" else complete(live, app)) is None


def test_a_workload_whose_own_pods_are_refused_is_not_restarted_either(live):
    (app,) = start(live, service(spec=RECREATE))
    live.label({"pod-security.kubernetes.io/enforce": "restricted"})
    eventually(lambda: live.kubectl("run", "probe", "--image=probe", "--dry-run=server", check=False).returncode)
    live.create(paced())
    assert (
        "even its own pods are refused"
        in condition_of(live.settled(agent(), "False", "PodsRefused"), "Ready")["message"]
    )
    assert live.get(app)["metadata"]["generation"] == 1


@pytest.mark.parametrize("quota", ["2", "1800m"], ids=["room-for-its-own", "full"])
def test_a_step_that_runs_into_a_quota_is_withdrawn_and_not_repeated(live, quota):
    live.create(policy("ResourceQuota", hard={"requests.cpu": quota}))
    (app,) = start(live, service(container(resources={"requests": {"cpu": "200m"}}), replicas=4, spec=RECREATE))
    live.create(paced(initContainer={"resources": {"requests": {"cpu": "600m"}}}))
    progress(live, "Halted", withdrawn=1)
    assert "exceeded quota" in condition_of(live.settled(agent(), "False", "PodsRefused"), "Ready")["message"]
    assert (image_of(complete(live, app)), revisions(live)) == (None, 3)


def test_under_a_full_quota_an_upgrade_waits_and_immediate_is_the_way_on(live):
    live.create(policy("ResourceQuota", hard={"pods": "2"}), paced())
    (members,) = start(live, service(kind="StatefulSet", replicas=2))
    set_image(live, image("good"))
    progress(live, "PodsRefused", waiting=1)
    live.settled(agent(), "True")
    live.patch(agent(), {"spec": {"enabled": False, "rollout": {"strategy": "Immediate"}}})
    progress(live, "Removed")
    assert image_of(complete(live, members)) is None
