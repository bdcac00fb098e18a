"""The tour of injection."""

import json

from rich.text import Text

from kube import manifests
from kube.objects import Key, Obj
from kube.resources import DEPLOYMENTS, PODS, REPLICA_SETS
from kubegraft.bundle import EXAMPLES
from kubegraft.diffs import yaml_diff
from kubegraft.sandbox.demo.presenter import Presenter
from kubegraft.sandbox.kubelet import SimulatedKubelet, crash_looping, running
from kubegraft.sandbox.processes import wait_until
from webhook.injection.target import template_of

CHECKOUT = Key("shop", "checkout")
APPLY = "kubectl apply -n shop -f examples/agent.yaml -f examples/deployment.yaml"
BROKEN_IMAGE = "registry.example/broken-agent:2"


def tour(presenter: Presenter) -> None:
    with SimulatedKubelet(presenter.client, CHECKOUT.namespace, _fate):
        _tour(presenter)


def _fate(pod: Obj) -> Obj:
    images = [each["image"] for each in pod["spec"].get("initContainers", ())]
    return crash_looping(pod) if BROKEN_IMAGE in images else running(pod)


def _tour(presenter: Presenter) -> None:
    client = presenter.client

    def stored() -> Obj:
        return client.get(DEPLOYMENTS, CHECKOUT)

    presenter.step("Opt a namespace in", "kubegraft touches nothing outside namespaces with this label.")
    presenter.run("kubectl create namespace shop")
    (manifest,) = manifests.load_all((EXAMPLES / "deployment.yaml").read_text())
    manifest["metadata"]["namespace"] = CHECKOUT.namespace
    original = template_of(client.dry_run().create(DEPLOYMENTS, manifest))
    presenter.run("kubectl label namespace shop lightrun.com/injection=enabled")

    presenter.step(
        "Apply an agent and a Deployment", "The API server asks the webhook before it stores the Deployment."
    )
    presenter.run(APPLY)
    injected = template_of(stored())
    presenter.show(yaml_diff(original, injected, "pod template"))
    variables = {each["name"]: each["value"] for each in injected["spec"]["containers"][0]["env"]}
    presenter.check(
        "the JVM gets the agent beside your own options",
        variables == {"JAVA_TOOL_OPTIONS": "-Xmx512m", "_JAVA_OPTIONS": "-agentpath:/lightrun/agent/lightrun_agent.so"},
    )

    presenter.step("Read the status", "The controller has checked the Secret and written the agent's ConfigMap.")
    presenter.run("kubectl wait -n shop --for=condition=Ready lrja/checkout --timeout=60s")
    presenter.run("kubectl get -n shop lrja")
    wait_until("a ReplicaSet", lambda: stored().get("status", {}).get("observedGeneration"))
    presenter.check(
        "there is one ReplicaSet, so no pod ever starts without it",
        len(list(client.items(REPLICA_SETS, "shop"))) == 1,
    )

    presenter.step("Apply the same files again", "Your manifest never mentions the agent, and does not fight it.")
    generation = stored()["metadata"]["generation"]
    presenter.run(APPLY)
    presenter.check("the Deployment did not change", stored()["metadata"]["generation"] == generation)

    _withdrawal(presenter)

    presenter.step("Delete the agent", "A finalizer holds it until the workload has been restored.")
    presenter.run("kubectl delete -n shop lrja/checkout --timeout=60s")
    restored = template_of(stored())
    presenter.show(Text(manifests.dump({"containers": restored["spec"]["containers"]}).rstrip(), "dim"))
    presenter.check("the pod template is exactly as you wrote it", restored == original)


def _withdrawal(presenter: Presenter) -> None:
    presenter.step(
        "Roll out a bad agent",
        "There is no node here, so the pods are simulated: those with this image are made to crash.",
    )
    presenter.run("kubectl rollout status -n shop deployment/checkout --timeout=60s")
    template = template_of(presenter.client.get(DEPLOYMENTS, CHECKOUT))
    (pod,) = presenter.client.items(PODS, CHECKOUT.namespace)
    change = json.dumps({"spec": {"initContainer": {"image": BROKEN_IMAGE}}})
    presenter.run(f"kubectl patch -n shop lrja/checkout --type=merge -p '{change}'")
    presenter.run("kubectl wait -n shop --for=jsonpath={.status.withdrawn}=1 lrja/checkout --timeout=60s")
    evidence = presenter.run("kubectl get -n shop lrja/checkout -o jsonpath={.status.rollout.failures[0].message}")
    presenter.check(
        "status names the container and its exit status", "container app" in evidence and "status 1" in evidence
    )
    presenter.check(
        "the Deployment is back on the agent that worked",
        template_of(presenter.client.get(DEPLOYMENTS, CHECKOUT)) == template,
    )
    presenter.check("its ready pod was never stopped", presenter.client.find(PODS, Key.of(pod)))
