"""The tour of Feature and FeatureSet."""

from crds.feature import FEATURE, FEATURE_SET
from kube.objects import Key, condition_of
from kubegraft.sandbox.demo.guide import Guide

WAIT = "kubectl wait --timeout=60s"


def tour(guide: Guide) -> None:
    guide.step("Describe two Features", "A Feature installs nothing. It says how to recognise something that runs.")
    guide.run("kubectl apply -f examples/feature.yaml")
    guide.run(f"{WAIT} --for=condition=Ready=False -f examples/feature.yaml")
    guide.run("kubectl get features")
    status = guide.client.get(FEATURE.resource, Key("", "price-list"))["status"]
    guide.check("nothing matches yet, so the price list is not enabled", status["enabled"] is False)

    guide.step("Create what one looks for", "A watch tells the controller, and the set sums up its members.")
    guide.run("kubectl create namespace storefront")
    guide.run("kubectl create -n storefront configmap prices --from-literal=tea=3")
    guide.run("kubectl label -n storefront configmap prices example.com/role=price-list")
    guide.run(f"{WAIT} --for=condition=Ready featureset/storefront")
    guide.run("kubectl get features,featuresets")

    guide.step("See what is at fault", "The sandbox has no nodes, so this Deployment never gets a ready pod.")
    guide.run("kubectl create -n storefront deployment session-cache --image=example.com/cache")
    guide.run(f"{WAIT} --for=condition=Ready=False featureset/storefront")
    guide.run("kubectl get feature session-cache -o wide")
    ready = condition_of(guide.client.get(FEATURE.resource, Key("", "session-cache")), "Ready") or {}
    guide.check("the Ready condition names the Deployment", "Deployment storefront/session-cache" in ready["message"])

    guide.step("Delete that Feature", "It leaves its set before it goes. The Deployment stays.")
    guide.run("kubectl delete feature session-cache --timeout=60s")
    status = guide.client.get(FEATURE_SET.resource, Key("", "storefront"))["status"]
    members = [member["name"] for member in status["features"]]
    guide.check("the set has one member, and is ready again", members == ["price-list"] and status["ready"])
