"""The tour of OAPServer."""

from kube.objects import Key, Obj
from kube.resources import DEPLOYMENTS
from kubegraft.sandbox.demo.guide import Guide
from kubegraft.sandbox.processes import wait_until

DEPLOYMENT = Key("skywalking", "tracing-oap")
KUBECTL = "kubectl -n skywalking"


def tour(guide: Guide) -> None:
    def stored() -> Obj:
        spec: Obj = guide.client.get(DEPLOYMENTS, DEPLOYMENT)["spec"]
        return spec

    def container() -> Obj:
        first: Obj = stored()["template"]["spec"]["containers"][0]
        return first

    def await_status(field: str, value: str) -> None:
        guide.run(f"{KUBECTL} wait oapserver/tracing --for=jsonpath={{.status.{field}}}={value} --timeout=60s")

    guide.step("Run a SkyWalking backend", "There is no node here, so its pods stay Pending and the phase Changing.")
    guide.run("kubectl create namespace skywalking")
    guide.run(f"{KUBECTL} apply -f examples/oapserver.yaml")
    await_status("address", "tracing-oap.skywalking")
    await_status("phase", "Changing")
    guide.run(f"{KUBECTL} get oapserver,deployment,service,role")
    guide.check("the heap is three quarters of the 2Gi limit", container()["env"][0]["value"] == "-Xmx1536M")

    guide.step("Scale it", "kubectl scale and autoscalers work on the OAPServer itself.")
    guide.run(f"{KUBECTL} scale oapserver/tracing --replicas=2")
    await_status("replicas", "2")
    budgets = guide.run(f"{KUBECTL} get poddisruptionbudget")
    guide.check("two instances get a disruption budget", DEPLOYMENT.name in budgets)
    warnings = guide.run(f"{KUBECTL} get oapserver/tracing -o jsonpath={{.status.warnings[*].reason}}")
    guide.check("status warns that they share no storage", "StorageNotShared" in warnings)

    guide.step("Edit the Deployment by hand", "What the OAPServer sets is put back; what you add stays.")
    image = container()["image"]
    guide.run(f"{KUBECTL} set env deployment/tracing-oap TZ=UTC")
    guide.run(f"{KUBECTL} set image deployment/tracing-oap oap=something-else")
    wait_until("the image to be put back", lambda: container()["image"] == image)
    guide.check("the image is back, and TZ is still there", {"name": "TZ", "value": "UTC"} in container()["env"])

    guide.step("Ask for something that cannot work", "From 10.2, OAP does not start without a storage.")
    before = stored()
    guide.run(f"""{KUBECTL} patch oapserver/tracing --type=merge -p '{{"spec": {{"version": "10.2.0"}}}}'""")
    await_status("phase", "Invalid")
    message = guide.run(f"{KUBECTL} get oapserver/tracing -o jsonpath={{.status.message}}")
    guide.check(
        "status names the field, and the Deployment is untouched", "spec.storage" in message and stored() == before
    )
