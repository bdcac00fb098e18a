import json
import shlex

from kube.resources import PODS
from tests.support.cli import invoke, reasons
from tests.support.oapserver import server
from tests.support.skywalking import CONTAINERS, OPTIONS, deployment, dry_run, env_of, opt_in, pod, sw_agent
from tests.support.space import run
from tests.support.values import merged
from tests.support.waiting import eventually


def explain(space, subject="deployment/checkout", *flags):
    return invoke("explain", subject, "-n", space.name, "--kubeconfig", space.env["KUBECONFIG"], *flags).stdout


def report(space, subject="deployment/checkout"):
    return json.loads(explain(space, subject, "-o", "json")).get("skywalking")


def cure(space, reason):
    run(space.env, *shlex.split(next(each["cure"] for each in report(space)["checks"] if each.get("reason") == reason)))


def test_following_it_gets_a_workload_injected(space):
    space.create(sw_agent(), deployment())
    eventually(lambda: space.items(PODS))
    assert reasons(report(space)) == ["NamespaceNotEnabled", "BackendUnknown"]
    cure(space, "NamespaceNotEnabled")
    space.create(server(instances=0))
    eventually(lambda: len(env_of(dry_run(space, pod()))) == 3)
    assert (reasons(report(space)), report(space)["injected"]) == ([], False)
    cure(space, "AwaitingRestart")
    eventually(lambda: report(space)["agent"] == "java")
    text = explain(space)
    assert text.startswith(f"Deployment {space.name}/checkout is injected with SkyWalking's agent.")
    assert f"sw-oap.{space.name}:11800" in text
    assert "lightrun" not in text


def test_it_names_what_is_wrong_with_a_pod(space):
    unlabelled = deployment(name="unlabelled", annotations={f"{OPTIONS}a": "1"}, replicas=0)
    no_label = {"spec": {"template": {"metadata": {"labels": {"swck-java-agent-injected": None}}}}}
    space.create(merged(unlabelled, no_label), merged(deployment(name="plain", replicas=0), no_label))
    assert report(space, "deployment/plain") is None
    opt_in(space)
    space.create(pod(annotations={CONTAINERS: "db"}))
    assert reasons(report(space, "pod/cart")) == ["NoMatchingContainer"]
    assert reasons(report(space, "deployment/unlabelled")) == ["PodNotLabelled"]
    assert "do not ask for the agent" in explain(space, "deployment/plain")
