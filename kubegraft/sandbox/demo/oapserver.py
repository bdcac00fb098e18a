"""The tour of OAPServer."""

from kube.objects import Key, Obj
from kube.resources import DEPLOYMENTS
from kubegraft.sandbox.demo.presenter import Presenter
from kubegraft.sandbox.processes import wait_until

DEPLOYMENT = Key("skywalking", "tracing-oap")
KUBECTL = "kubectl -n skywalking"


def tour(presenter: Presenter) -> None:
    def stored() -> Obj:
        spec: Obj = presenter.client.get(DEPLOYMENTS, DEPLOYMENT)["spec"]
        return spec

    def container() -> Obj:
        first: Obj = stored()["template"]["spec"]["containers"][0]
        return first

    def await_status(field: str, value: str) -> None:
        presenter.run(f"{KUBECTL} wait oapserver/tracing --for=jsonpath={{.status.{field}}}={value} --timeout=60s")

    presenter.step(
        "Run a SkyWalking backend", "There is no node here, so its pods stay Pending and the phase Changing."
    )
    presenter.run("kubectl create namespace skywalking")
    presenter.run(f"{KUBECTL} apply -f examples/oapserver.yaml")
    await_status("address", "tracing-oap.skywalking")
    await_status("phase", "Changing")
    presenter.run(f"{KUBECTL} get oapserver,deployment,service,role")
    presenter.check("the heap is three quarters of the 2Gi limit", container()["env"][0]["value"] == "-Xmx1536M")

    presenter.step("Scale it", "kubectl scale and autoscalers work on the OAPServer itself.")
    presenter.run(f"{KUBECTL} scale oapserver/tracing --replicas=2")
    await_status("replicas", "2")
    budgets = presenter.run(f"{KUBECTL} get poddisruptionbudget")
    presenter.check("two instances get a disruption budget", DEPLOYMENT.name in budgets)
    warnings = presenter.run(f"{KUBECTL} get oapserver/tracing -o jsonpath={{.status.warnings[*].reason}}")
    presenter.check("status warns that they share no storage", "StorageNotShared" in warnings)

    presenter.step("Edit the Deployment by hand", "What the OAPServer sets is put back; what you add stays.")
    image = container()["image"]
    presenter.run(f"{KUBECTL} set env deployment/tracing-oap TZ=UTC")
    presenter.run(f"{KUBECTL} set image deployment/tracing-oap oap=something-else")
    wait_until("the image to be put back", lambda: container()["image"] == image)
    presenter.check("the image is back, and TZ is still there", {"name": "TZ", "value": "UTC"} in container()["env"])

    presenter.step("Ask for something that cannot work", "From 10.2, OAP does not start without a storage.")
    before = stored()
    presenter.run(f"""{KUBECTL} patch oapserver/tracing --type=merge -p '{{"spec": {{"version": "10.2.0"}}}}'""")
    await_status("phase", "Invalid")
    message = presenter.run(f"{KUBECTL} get oapserver/tracing -o jsonpath={{.status.message}}")
    presenter.check(
        "status names the field, and the Deployment is untouched", "spec.storage" in message and stored() == before
    )
