import pytest

from controller.armada.wait.readiness import WAITABLE, enumerated, needed
from kube.rollout import Rollout

UNSEEN = "its controller has not seen the change"
ON_DELETE = {"updateStrategy": {"type": "OnDelete"}}
PARTITIONED = {"updateStrategy": {"rollingUpdate": {"partition": 2}}}
ROLLING = {"currentRevision": "a", "updateRevision": "b"}


def obj(kind, spec=None, metadata=None, **status):
    return {
        "kind": kind,
        "metadata": {"generation": 2} | (metadata or {}),
        "spec": {"replicas": 3} | (spec or {}),
        "status": {"observedGeneration": 2} | status,
    }


def having(kind, status="True", **more):
    return [{"type": kind, "status": status, **more}]


def owner(kind):
    return {"ownerReferences": [{"kind": kind}]}


CASES = [
    (obj("Pod"), "", "Pending"),
    (obj("Pod", phase="Succeeded"), "", ""),
    (obj("Pod", phase="Running", conditions=having("Ready")), "", ""),
    (obj("Pod", phase="Running", conditions=having("Ready", "False")), "", "not ready"),
    (obj("Pod", containerStatuses=[{"state": {"waiting": {"reason": "ImagePullBackOff"}}}]), "", "ImagePullBackOff"),
    (obj("Pod", phase="Failed"), "", "Failed"),
    (obj("Pod", phase="Failed", reason="Evicted"), "", ""),
    (obj("Pod", metadata=owner("Job")), "", ""),
    (obj("Pod", metadata={"deletionTimestamp": "now"}), "", ""),
    (obj("Pod", metadata={"annotations": {"helm.sh/hook": "post-install, test-success"}}), "", ""),
    (obj("Pod", metadata={"annotations": {"helm.sh/hook": "post-install"}}), "", "Pending"),
    (obj("Job"), "", "not complete"),
    (obj("Job", succeeded=1, conditions=having("Complete")), "", ""),
    (obj("Job", conditions=having("Failed", reason="BackoffLimitExceeded")), "", "failed: BackoffLimitExceeded"),
    (obj("Job", metadata=owner("CronJob")), "", ""),
    (obj("Deployment", replicas=3, updatedReplicas=3, availableReplicas=3), "", ""),
    (obj("Deployment", replicas=3, updatedReplicas=3, availableReplicas=3, observedGeneration=1), "", UNSEEN),
    (obj("Deployment", replicas=3, updatedReplicas=3, availableReplicas=2), "", "2 of 3 available"),
    (obj("Deployment", replicas=3, updatedReplicas=3, availableReplicas=2), "50%", ""),
    (obj("Deployment", replicas=3, updatedReplicas=3), "0", ""),
    (obj("Deployment", replicas=3, updatedReplicas=2, availableReplicas=3), "1", "2 of 3 updated"),
    (obj("Deployment", replicas=5, updatedReplicas=3, availableReplicas=3), "", "1 of 3 available"),
    (obj("Deployment", {"replicas": 0}), "", ""),
    (
        obj("Deployment", conditions=having("Progressing", reason="ProgressDeadlineExceeded")),
        "",
        "ProgressDeadlineExceeded",
    ),
    (obj("DaemonSet"), "", ""),
    (obj("DaemonSet", observedGeneration=1), "", UNSEEN),
    (obj("DaemonSet", desiredNumberScheduled=6, updatedNumberScheduled=5), "", "5 of 6 updated"),
    (
        obj("DaemonSet", desiredNumberScheduled=6, updatedNumberScheduled=6, numberAvailable=2),
        "40%",
        "2 of 3 available",
    ),
    (obj("DaemonSet", ON_DELETE, desiredNumberScheduled=6, numberAvailable=6), "", ""),
    (obj("StatefulSet", readyReplicas=3), "", ""),
    (obj("StatefulSet", readyReplicas=3, observedGeneration=0), "", UNSEEN),
    (obj("StatefulSet", readyReplicas=1), "2", "1 of 2 ready"),
    (obj("StatefulSet", {"replicas": 0}), "2", ""),
    (obj("StatefulSet", readyReplicas=3, **ROLLING), "", "rolling out"),
    (obj("StatefulSet", ON_DELETE, readyReplicas=3, **ROLLING), "", ""),
    (obj("StatefulSet", PARTITIONED, readyReplicas=3, **ROLLING), "", "0 of 1 updated"),
    (obj("StatefulSet", PARTITIONED, readyReplicas=3, updatedReplicas=1, **ROLLING), "", ""),
    (obj("ArmadaChart", conditions=having("Ready")), "", ""),
    (obj("ArmadaChart", conditions=having("Ready"), observedGeneration=1), "", UNSEEN),
    (obj("ArmadaChart", conditions=having("Ready", "Unknown")), "", "not Ready"),
    (obj("Installation", conditions=having("ready", "true", observedGeneration=2)), "", ""),
    (obj("Installation", conditions=having("Ready", observedGeneration=1)), "", UNSEEN),
    (obj("TigeraStatus", conditions=having("Ready", observedGeneration=2)), "", "not Available"),
    (obj("TigeraStatus", conditions=having("Available", observedGeneration=2)), "", ""),
]


@pytest.mark.parametrize(("given", "min_ready", "lack"), CASES)
def test_what_an_object_lacks(given, min_ready, lack):
    assert WAITABLE[given["kind"].lower()].pending(given, min_ready) == lack


def test_pods_of_an_on_delete_workload_need_only_exist():
    assert Rollout.of(obj("StatefulSet", ON_DELETE, replicas=2)).pending_pods() == "2 of 3 created"
    assert Rollout.of(obj("StatefulSet", ON_DELETE, replicas=3)).pending_pods() == ""


def test_percentages_round_up_for_each_object():
    assert [needed("1%", total) for total in (0, 1, 100, 101)] == [0, 1, 1, 2]


def test_long_lists_are_cut():
    assert enumerated(list("abcdefghijkl")).endswith("i, j and 2 more")
