"""The tour of Feature and FeatureSet."""

from crds.feature import FEATURE, FEATURE_SET
from kube.objects import Key, condition_of
from kubegraft.sandbox.demo.presenter import Presenter

WAIT = "kubectl wait --timeout=60s"


def tour(presenter: Presenter) -> None:
    presenter.step("Describe two Features", "A Feature installs nothing. It says how to recognise something that runs.")
    presenter.run("kubectl apply -f examples/feature.yaml")
    presenter.run(f"{WAIT} --for=condition=Ready=False -f examples/feature.yaml")
    presenter.run("kubectl get features")
    status = presenter.client.get(FEATURE.resource, Key("", "price-list"))["status"]
    presenter.check("nothing matches yet, so the price list is not enabled", status["enabled"] is False)

    presenter.step("Create what one looks for", "A watch tells the controller, and the set sums up its members.")
    presenter.run("kubectl create namespace storefront")
    presenter.run("kubectl create -n storefront configmap prices --from-literal=tea=3")
    presenter.run("kubectl label -n storefront configmap prices example.com/role=price-list")
    presenter.run(f"{WAIT} --for=condition=Ready featureset/storefront")
    presenter.run("kubectl get features,featuresets")

    presenter.step("See what is at fault", "The sandbox has no nodes, so this Deployment never gets a ready pod.")
    presenter.run("kubectl create -n storefront deployment session-cache --image=example.com/cache")
    presenter.run(f"{WAIT} --for=condition=Ready=False featureset/storefront")
    presenter.run("kubectl get feature session-cache -o wide")
    ready = condition_of(presenter.client.get(FEATURE.resource, Key("", "session-cache")), "Ready") or {}
    presenter.check(
        "the Ready condition names the Deployment", "Deployment storefront/session-cache" in ready["message"]
    )

    presenter.step("Delete that Feature", "It leaves its set before it goes. The Deployment stays.")
    presenter.run("kubectl delete feature session-cache --timeout=60s")
    status = presenter.client.get(FEATURE_SET.resource, Key("", "storefront"))["status"]
    members = [member["name"] for member in status["features"]]
    presenter.check("the set has one member, and is ready again", members == ["price-list"] and status["ready"])
