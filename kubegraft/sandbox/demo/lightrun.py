"""The tour of injection."""

from rich.text import Text

from kube import manifests
from kube.objects import Key, Obj
from kube.resources import DEPLOYMENTS, REPLICA_SETS
from kubegraft.bundle import EXAMPLES
from kubegraft.diffs import yaml_diff
from kubegraft.sandbox.demo.guide import Guide
from kubegraft.sandbox.processes import wait_until
from webhook.injection.target import template_of

CHECKOUT = Key("shop", "checkout")
APPLY = "kubectl apply -n shop -f examples/agent.yaml -f examples/deployment.yaml"


def tour(guide: Guide) -> None:
    client = guide.client

    def stored() -> Obj:
        return client.get(DEPLOYMENTS, CHECKOUT)

    guide.step("Opt a namespace in", "kubegraft touches nothing outside namespaces with this label.")
    guide.run("kubectl create namespace shop")
    (manifest,) = manifests.load_all((EXAMPLES / "deployment.yaml").read_text())
    manifest["metadata"]["namespace"] = CHECKOUT.namespace
    original = template_of(client.dry_run().create(DEPLOYMENTS, manifest))
    guide.run("kubectl label namespace shop lightrun.com/injection=enabled")

    guide.step("Apply an agent and a Deployment", "The API server asks the webhook before it stores the Deployment.")
    guide.run(APPLY)
    injected = template_of(stored())
    guide.show(yaml_diff(original, injected, "pod template"))
    options = injected["spec"]["containers"][0]["env"][0]["value"]
    guide.check(
        "the agent follows your own JVM options",
        options == "-Xmx512m -agentpath:/lightrun/agent/lightrun_agent.so",
    )

    guide.step("Read the status", "The controller has checked the Secret and written the agent's ConfigMap.")
    guide.run("kubectl wait -n shop --for=condition=Ready lrja/checkout --timeout=60s")
    guide.run("kubectl get -n shop lrja")
    wait_until("a ReplicaSet", lambda: stored().get("status", {}).get("observedGeneration"))
    guide.check(
        "there is one ReplicaSet, so no pod ever starts without it",
        len(list(client.items(REPLICA_SETS, "shop"))) == 1,
    )

    guide.step("Apply the same files again", "Your manifest never mentions the agent, and does not fight it.")
    generation = stored()["metadata"]["generation"]
    guide.run(APPLY)
    guide.check("the Deployment did not change", stored()["metadata"]["generation"] == generation)

    guide.step("Delete the agent", "A finalizer holds it until the workload has been restored.")
    guide.run("kubectl delete -n shop lrja/checkout --timeout=60s")
    restored = template_of(stored())
    guide.show(Text(manifests.dump({"containers": restored["spec"]["containers"]}).rstrip(), "dim"))
    guide.check("the pod template is exactly as you wrote it", restored == original)
