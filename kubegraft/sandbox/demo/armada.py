"""The tour of ArmadaChart."""

import io
import tarfile

from crds.armada import CHART
from kube import manifests
from kube.discovery import Discovery
from kube.objects import Key, dig
from kube.resources import CONFIG_MAPS
from kubegraft.bundle import EXAMPLES
from kubegraft.sandbox.demo.presenter import Presenter
from kubegraft.sandbox.demo.serving import serving
from kubegraft.sandbox.processes import wait_until

RELEASE = Key("releases", "storefront")
FILES = {
    "Chart.yaml": "{apiVersion: v2, name: storefront, version: 1.0.0}",
    "templates/settings.yaml": """
apiVersion: v1
kind: ConfigMap
metadata:
  name: storefront
  labels:
    tier: {{ .Values.tier | default "web" | quote }}
data:
  banner: {{ .Values.banner | quote }}
""",
}
PATCH = "kubectl patch -n releases armadachart/storefront --type=merge -p"
WAIT = "kubectl wait -n releases armadachart/storefront --timeout=60s"


def tour(presenter: Presenter) -> None:
    client = presenter.client

    def banner() -> object:
        return dig(client.find(CONFIG_MAPS, RELEASE), "data", "banner")

    with serving("storefront-1.0.0.tgz", _packaged()) as location:
        presenter.step(
            "Install a Helm chart",
            "This is examples/armada-chart.yaml, pointed at a chart on loopback. Helm runs as its ServiceAccount.",
        )
        presenter.run("kubectl create namespace releases")
        for obj in manifests.load_all((EXAMPLES / "armada-chart.yaml").read_text()):
            obj["metadata"]["namespace"] = RELEASE.namespace
            if obj["kind"] == CHART.resource.kind:
                obj["data"]["source"]["location"] = location
            resource = Discovery(client).resource(obj["apiVersion"], obj["kind"])
            assert resource
            client.create(resource, obj)
        presenter.run(f"{WAIT} --for=condition=Ready")
        presenter.run("kubectl get -n releases armadacharts")
        presenter.check("the chart was rendered with your values", banner() == "Welcome")

        presenter.step("Uninstall it behind kubegraft's back", "Helm's storage is watched, so this is noticed at once.")
        presenter.run("helm uninstall -n releases storefront")
        wait_until("the release to come back", banner)
        presenter.run(f"{WAIT} --for=condition=Ready")
        presenter.check("the release is back", banner() == "Welcome")

        presenter.step(
            "Ask for an upgrade that cannot work", "A label may not hold a space, so the API server refuses it."
        )
        presenter.run(f"""{PATCH} '{{"data": {{"values": {{"banner": "Sale", "tier": "front end"}}}}}}'""")
        presenter.run(f"{WAIT} --for=jsonpath={{.status.conditions[0].reason}}=RolledBack")
        presenter.run("kubectl get -n releases armadachart/storefront -o jsonpath={.status.conditions[0].message}")
        presenter.check("the release was rolled back to what worked", banner() == "Welcome")

        presenter.step("Delete the ArmadaChart", "A finalizer holds it until the release has been uninstalled.")
        presenter.run("kubectl delete -n releases armadachart/storefront --timeout=60s")
        presenter.check("the chart's objects are gone", banner() is None)


def _packaged() -> bytes:
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz") as tar:
        for path, text in FILES.items():
            entry = tarfile.TarInfo(f"storefront/{path}")
            entry.size = len(text)
            tar.addfile(entry, io.BytesIO(text.encode()))
    return archive.getvalue()
