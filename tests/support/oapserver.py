"""Manifests for the OAPServer tests, and a stand-in for the kubelet."""

from controller.skywalking.configs.overrides import Overrides
from controller.skywalking.parts.names import OF_SERVER
from controller.skywalking.server import desired
from controller.skywalking.server.storage import StorageConnection
from controller.skywalking.server.template import pod_template
from crds.skywalking import GROUP
from crds.skywalking.server import OAP_SERVER
from kube.objects import Key, condition_of, is_deleting
from kube.resources import DEPLOYMENTS, PODS
from kube.selectors import to_query
from tests.support.audit import lease_renewals
from tests.support.features import crd
from tests.support.values import merged
from tests.support.waiting import eventually

LONG_AGO = "2020-01-01T00:00:00Z"
STORAGE_CRD = crd(GROUP, "Storage", "v1alpha1")


def server(name="sw", **spec):
    spec = merged({"version": "9.7.0", "instances": 1}, spec)
    return {"apiVersion": f"{GROUP}/v1alpha1", "kind": "OAPServer", "metadata": {"name": name}, "spec": spec}


def spec_of(**spec):
    return OAP_SERVER.parse(server(**spec))


def wanted_for(key, **spec):
    parsed = spec_of(**spec)
    return desired.objects(key, parsed, pod_template(key, parsed, StorageConnection(), Overrides()), {})


def variables(**values):
    return [{"name": name, "value" if isinstance(value, str) else "valueFrom": value} for name, value in values.items()]


def secret(name, **values):
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": values}


def child(resource=DEPLOYMENTS, name="sw"):
    return {"apiVersion": resource.api_version, "kind": resource.kind, "metadata": {"name": f"{name}-oap"}}


def container_of(deployment):
    return next(each for each in deployment["spec"]["template"]["spec"]["containers"] if each["name"] == "oap")


def env_of(deployment):
    return {each["name"]: each.get("value", each.get("valueFrom", "")) for each in container_of(deployment)["env"]}


def rolling(space, obj):
    """Wait until the latest spec has been applied. With no kubelet, that is as far as a server gets by itself."""
    return space.settled(obj, "Unknown", "RollingOut")


def pods_of(space, name="sw", naming=OF_SERVER):
    labels = to_query(naming.selector(Key(space.name, name)))
    return [pod for pod in space.items(PODS, labels=labels) if not is_deleting(pod)]


def set_pod_status(space, status, name="sw", naming=OF_SERVER):
    for pod in eventually(lambda: pods_of(space, name, naming)):
        space.patch(pod, {"status": status}, subresource="status")


def run_pods(space, obj, naming=OF_SERVER):
    """Play the kubelet until the server or UI is Ready. Pods are backdated, to skip minReadySeconds."""
    running = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": LONG_AGO}]}

    def ready():
        set_pod_status(space, running | {"containerStatuses": None}, obj["metadata"]["name"], naming)
        current = space.get(obj)
        condition = condition_of(current, "Ready") or {}
        assert condition.get("observedGeneration") == current["metadata"]["generation"]
        assert condition["status"] == "True", condition
        return current

    return eventually(ready)


def writes_on_a_new_pass(space, audit, obj):
    """What the controller writes when it looks at a server again."""
    lease_renewals(space.client, 1)  # an Event follows the status that a test has waited for
    mark = audit.mark()
    space.patch(obj, {"metadata": {"annotations": {"look-again": str(mark)}}})
    lease_renewals(space.client, 1)
    return audit.writes(mark, space.name)
