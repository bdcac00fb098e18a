"""`workloads`, and what `explain`, `status` and `rollout` say about the same fleet. The pods are simulated."""

import shlex

from kube.resources import PODS
from tests.support.cli import ask, invoke, printed, reasons
from tests.support.fleet import image, service, start
from tests.support.lightrun import ENABLED, JAVA, bare_pod, container, image_of, revisions, workload
from tests.support.owners import PODS_BY_LABEL, argo_rollout, job, start_rollout, with_java_pods
from tests.support.space import Space, run
from tests.support.values import merged
from tests.support.waiting import eventually


def said(report):
    return "\n".join(check["message"] for check in report["checks"])


def explained(shop, subject, failed=(), warned=()):
    def check():
        report = shop.ask("explain", subject)
        assert (reasons(report), reasons(report, "warning")) == ([*failed], [*warned]), report
        return report

    return eventually(check)


def run_cure(shop, report):
    (cure,) = (check["cure"] for check in report["checks"] if "cure" in check)
    run(shop.env, *shlex.split(cure))


def injects_pods(shop):
    probe = merged(bare_pod(name="probe"), {"metadata": {"namespace": shop.name}})
    eventually(lambda: image_of(shop.client.dry_run().create(PODS, probe)))


def test_each_workload_is_listed_with_the_agent_that_has_it(shop):
    fleet, name = shop.start_cluster_agent(containerSelector=["app"]), shop.cluster_agent
    shop.start_agent("own", workloadName="db", workloadType="StatefulSet")
    shop.create(
        service(replicas=2),
        service(name="db", kind="StatefulSet"),
        workload(name="nightly", kind="CronJob", labels=JAVA),
        service(container("redis"), name="cache"),
        workload(name="opted-out", labels=JAVA | {"lightrun.com/injection": "disabled"}),
        workload(name="python", replicas=1),
        job(),
    )
    rows = shop.lists(
        {
            "CronJob/nightly": (name, 0, 0, "Current", "Injected"),
            "Deployment/app": (name, 2, 2, "Current", "Injected"),
            "Deployment/cache": (name, 0, 1, "Skipped", "NoMatchingContainer"),
            "Deployment/opted-out": (name, 0, 0, "Skipped", "OptedOut"),
            "Job/job": (name, 0, 1, "Unreachable", "Unreachable"),
            "StatefulSet/db": ("own", 1, 1, "Current", "Injected"),
        }
    )
    installer = fleet["spec"]["initContainer"]["image"]
    assert (rows["Deployment/app"]["image"], rows["Job/job"]["image"]) == (installer, "")
    assert list(shop.rows("--failing")) == ["Job/job"]
    assert [row for row in ask(shop.cluster, "workloads", "-A")["items"] if row["namespace"] == shop.name] == [
        *rows.values()
    ]

    table = [line.split() for line in shop.kubegraft("workloads").stdout.splitlines()]
    assert table[0] == ["WORKLOAD", "AGENT", "IMAGE", "CURRENT", "STATE", "REASON"]
    assert table[2] == ["Deployment/app", name, installer, "2/2", "Current", "Injected"]
    assert "spec.podSelector" in shop.kubegraft("workloads", "--failing").stdout

    assert explained(shop, "deploy/app")["agent"] == name
    assert f"{name} wants it too" in said(explained(shop, "sts/db", warned=["ClaimedByOtherAgent"]))


def test_an_empty_namespace_and_one_that_does_not_exist_are_told_apart(shop):
    result = shop.kubegraft("workloads")
    assert (result.stdout, result.stderr.startswith("No workloads")) == ("", True)
    assert "not found" in invoke("workloads", "-n", "mistyped", "--kubeconfig", shop.env["KUBECONFIG"], status=1).stderr


def test_a_cluster_agent_is_paused_resumed_and_followed(shop):
    name = shop.cluster_agent
    fleet = shop.start_cluster_agent()
    shop.create(service())
    shop.lists({"Deployment/app": (name, 1, 1, "Current", "Injected")})

    assert shop.kubegraft("rollout", "pause", name).stdout == f"clusterlightrunagent/{shop.name} paused\n"
    shop.patch(fleet, {"spec": {"initContainer": {"image": (installer := image("good"))}}})
    shop.lists({"Deployment/app": (name, 0, 1, "Pending", "Paused")})
    assert f"rollout status {name}" in str(explained(shop, "deploy/app", warned=["Waiting"]))

    shop.kubegraft("rollout", "resume", f"clra/{shop.name}")
    assert "Rolled out" in shop.kubegraft("rollout", "status", name, "--timeout=60s").stdout
    assert shop.rows()["Deployment/app"]["image"] == installer
    (listed,) = (each for each in shop.ask("status")["items"] if each["name"] == shop.name)
    assert (listed["kind"], listed["namespace"], listed["state"]) == ("ClusterLightrunAgent", "", "Ready")
    assert shop.ask("explain", name)["reason"] == "Injected"


def test_a_halt_shows_the_workload_that_failed_and_those_that_wait(shop):
    start(shop, service(name="a"), service(name="b"))
    fleet, name = shop.start_cluster_agent(initContainer={"image": image("crash")}), shop.cluster_agent
    assert "Halted" in shop.kubegraft("rollout", "status", name, "--timeout=60s", status=1).stderr
    (failure,) = shop.get(fleet)["status"]["rollout"]["failures"]
    failed = failure["workload"].removeprefix(f"{shop.name}/")
    (other,) = {"Deployment/a", "Deployment/b"} - {failed}
    shop.lists({failed: (name, 0, 1, "Failing", "PodsCrashing"), other: (name, 0, 1, "Pending", "Halted")})
    assert f"rollout retry {name}" in str(explained(shop, other, failed=["Halted"]))
    assert "will be tried again" in shop.kubegraft("rollout", "retry", name).stdout
    eventually(lambda: shop.get(fleet)["status"]["rollout"]["retry"])


def test_a_workload_that_was_handed_over_is_current(shop):
    installer = {"image": image("good")}
    first = shop.start_agent("first", initContainer=installer)
    shop.settled(first, "False", "WorkloadNotFound")
    start(shop, service())
    shop.start_agent("heir", initContainer=installer, priority=5)
    shop.lists({"Deployment/app": ("heir", 1, 1, "Current", "Injected")})
    eventually(lambda: "took it over from first" in said(shop.ask("explain", "deploy/app")))
    assert "with priority 5" in said(explained(shop, "deploy/app", warned=["ClaimedByOtherAgent"]))
    assert revisions(shop) == 1


def test_what_keeps_a_cluster_agent_out_of_a_namespace_is_named(shop):
    shop.create(shop.copy)
    fleet, name = shop.start_cluster_agent(), shop.cluster_agent
    shop.settled(fleet, "False")
    eventually(lambda: shop.get(fleet)["status"]["blockedNamespaces"])
    shop.create(workload(labels=JAVA))
    shop.lists({"Deployment/app": (name, 0, 0, "Failing", "SecretNotCopied")})
    run_cure(shop, explained(shop, "deploy/app", failed=["SecretNotCopied"]))
    assert f"Namespace/{shop.name}: Secret lightrun-cluster-" in shop.kubegraft("explain", name).stdout

    shop.start_cluster_agent("-pods", podSelector={"matchLabels": {"app": "pods"}})
    outsider = Space(shop.cluster, ENABLED)
    outsider.create(workload(labels=JAVA), workload(name="pods"))
    for subject in "deploy/app", "deploy/pods":
        assert reasons(ask(shop.cluster, "explain", subject, "-n", outsider.name)) == ["NamespaceNotSelected"]
    assert ask(shop.cluster, "workloads", "-n", outsider.name)["items"] == []


def test_pods_out_of_reach_are_pointed_to_a_pod_selector_which_then_has_them(shop):
    shop.start_agent()
    shop.create(job(), bare_pod())
    start_rollout(shop, argo_rollout())
    owners = "Job/job", "Pod/pod", "Rollout/canary"
    shop.lists(dict.fromkeys(owners, ("agent", 0, 1, "Unreachable", "Unreachable")))
    for owner in owners:
        assert "spec.podSelector" in said(explained(shop, owner, failed=["Unreachable"]))

    shop.start_cluster_agent(**PODS_BY_LABEL)
    injects_pods(shop)
    behind = dict.fromkeys(owners, (shop.cluster_agent, 0, 1, "Pending", "AwaitingRestart"))
    shop.lists(behind)
    report = explained(shop, "job/job", warned=["AwaitingRestart"])
    assert (report["injected"], "cure" in str(report)) == (False, False), "a Job's pod may hold work"

    shop.kubectl("delete", "pods", "-l", "app=canary")
    shop.lists(behind | {"Rollout/canary": (shop.cluster_agent, 1, 1, "Current", "Injected")})
    (pod,) = shop.items(PODS, labels="app=canary")
    for subject in "rollout/canary", "rollouts.argoproj.io/canary", "rs/canary-5c", f"pod/{pod['metadata']['name']}":
        assert explained(shop, subject)["agent"] == shop.cluster_agent


def test_a_deployment_goes_by_its_pods_when_a_pod_selector_has_them(shop):
    start(shop, with_java_pods(replicas=2), with_java_pods(name="idle", replicas=0))
    agent = shop.start_agent(**PODS_BY_LABEL)
    injects_pods(shop)
    idle = {"Deployment/idle": ("agent", 0, 0, "Current", "Injected")}
    shop.lists(idle | {"Deployment/app": ("agent", 0, 2, "Pending", "AwaitingRestart")})
    run_cure(shop, explained(shop, "deploy/app", warned=["AwaitingRestart"]))
    shop.lists(idle | {"Deployment/app": ("agent", 2, 2, "Current", "Injected")})
    assert explained(shop, "deploy/app")["injected"]

    shop.patch(agent, {"spec": {"agentTags": ["new"]}})
    shop.lists(idle | {"Deployment/app": ("agent", 0, 2, "Pending", "AwaitingRestart")})
    shop.patch(agent, {"spec": {"podSelector": {"matchLabels": {"runtime": "kotlin"}}}})
    shop.lists({"Deployment/app": ("agent", 0, 2, "Pending", "Removing")})
    assert explained(shop, "deploy/app", failed=["NoAgent"], warned=["AwaitingRestart"])["injected"]


def test_an_owner_that_is_held_back_is_failing(shop):
    shop.start_agent(**PODS_BY_LABEL, initContainer={"image": image("crash")})
    injects_pods(shop)
    shop.create(with_java_pods())
    shop.lists({"Deployment/app": ("agent", 0, 1, "Failing", "HeldBack")})
    assert "rollout retry agent" in str(explained(shop, "deploy/app", failed=["HeldBack"]))


def test_a_job_made_from_an_injected_template_has_inherited_its_agent(shop):
    shop.start_agent()
    shop.create(nightly := workload(name="nightly", kind="CronJob", labels=JAVA))
    eventually(lambda: image_of(shop.get(nightly)))
    shop.create(job() | {"spec": shop.get(nightly)["spec"]["jobTemplate"]["spec"]})
    shop.lists(
        {
            "CronJob/nightly": ("agent", 0, 0, "Current", "Injected"),
            "Job/job": ("agent", None, 1, "Injected", "Inherited"),
        }
    )
    assert explained(shop, "job/job", warned=["Inherited"])["agent"] == "agent"


def test_the_pod_of_a_job_that_was_started_by_hand_counts_for_its_cron_job(shop):
    shop.start_agent(initContainer={"image": image("exit")})
    shop.create(nightly := workload(name="nightly", kind="CronJob", labels=JAVA))
    eventually(lambda: image_of(shop.get(nightly)))
    shop.kubectl("create", "job", "now", "--from=cronjob/nightly")
    eventually(lambda: "InstallerFailed" in reasons(shop.ask("explain", "job/now")))
    assert shop.rows("--failing")["Job/now"]["reason"] == "InstallerFailed"


def test_uninject_takes_the_agent_out_of_an_exported_pod(shop):
    shop.start_agent(**PODS_BY_LABEL)
    injects_pods(shop)
    assert image_of(shop.create(bare_pod()))
    (pod,) = printed("uninject", stdin=shop.kubectl("get", "pod/pod", "-o", "yaml").stdout)
    assert "lightrun" not in str([pod["metadata"], pod["spec"]])
