"""The tour of SkyWalking's agent, its UI and OAPServerConfig."""

from kube.objects import Key, Obj
from kube.resources import DEPLOYMENTS, PODS
from kubegraft.sandbox.demo.presenter import Presenter
from kubegraft.sandbox.processes import wait_until

NAMESPACE = "store"
KUBECTL = f"kubectl -n {NAMESPACE}"


def tour(presenter: Presenter) -> None:
    def pods() -> list[Obj]:
        return list(presenter.client.items(PODS, NAMESPACE, labels="swck-java-agent-injected"))

    def server() -> Obj:
        return presenter.client.get(DEPLOYMENTS, Key(NAMESPACE, "tracing-oap"))

    presenter.step("Add a UI and a Java service", "One file has all three. Two labels ask for SkyWalking's agent.")
    presenter.run("kubectl apply -f examples/skywalking.yaml")
    wait_until("the service's pod", pods)
    env = {each["name"]: each["value"] for each in pods()[0]["spec"]["containers"][0]["env"]}
    presenter.run(f"kubegraft explain deployment/checkout -n {NAMESPACE}")
    presenter.check("the pod loads the agent", "skywalking-agent.jar" in env["JAVA_TOOL_OPTIONS"])
    presenter.check(
        "its name and its backend are filled in", {"checkout", "tracing-oap.store:11800"} <= {*env.values()}
    )
    presenter.run(
        f"{KUBECTL} wait ui/tracing --for=jsonpath={{.status.internalAddress}}=tracing-ui.store --timeout=60s"
    )

    presenter.step("Give the backend an alarm rule", "An OAPServerConfig adds the file, and the server rolls once.")
    presenter.run(f"{KUBECTL} apply -f examples/skywalking-alarms.yaml")
    wait_until("the file to be mounted", lambda: "alarm-settings.yml" in str(server()["spec"]))
    presenter.run(f"{KUBECTL} get oapserver,ui,swagent,oapserverconfig")
