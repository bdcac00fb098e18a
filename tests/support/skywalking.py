"""Manifests for the tests of SwAgent, UI and OAPServerConfig."""

from crds.skywalking import GROUP
from kube.objects import Key
from tests.support.waiting import eventually
from webhook.injection.agents.skywalking.agent import SkyWalkingAgent
from webhook.injection.agents.skywalking.pods import AgentsAndServers, decide
from webhook.injection.installers import DEFAULT_SECURITY

ASKS = {"swck-java-agent-injected": "true"}
OPTION = "-javaagent:/sky/agent/skywalking-agent.jar"
BACKEND = "SW_AGENT_COLLECTOR_BACKEND_SERVICES"
SIDECAR, OPTIONS = "sidecar.skywalking.apache.org/", "agent.skywalking.apache.org/"
CONTAINERS = "strategy.skywalking.apache.org/inject.Container"
LOCKED_DOWN = DEFAULT_SECURITY | {"readOnlyRootFilesystem": True}


def _resource(kind, name, spec):
    return {"apiVersion": f"{GROUP}/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def sw_agent(name="java", **spec):
    return _resource("SwAgent", name, spec)


def ui(name="sw", **spec):
    return _resource("UI", name, {"version": "9.7.0", "instances": 1} | spec)


def config(name="alarms", files=None, **spec):
    listed = {"file": [{"name": each, "data": text} for each, text in files.items()]} if files else {}
    return _resource("OAPServerConfig", name, {"version": "9.7.0"} | listed | spec)


def app(name="app", **fields):
    return {"name": name, "image": "app:1"} | fields


def pod(*containers, name="cart", labels=ASKS, annotations=None, **spec):
    metadata = {"name": name, "labels": labels} | ({"annotations": annotations} if annotations else {})
    spec = {"containers": list(containers or [app()])} | spec
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def deployment(*containers, name="checkout", annotations=None, replicas=1, **spec):
    one = pod(*containers, labels=ASKS | {"app": name}, annotations=annotations, **spec)
    template = {
        "metadata": {key: value for key, value in one["metadata"].items() if key != "name"},
        "spec": one["spec"],
    }
    spec = {"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec}


def admitted(obj, *agents, servers=()):
    """The decision about a pod of the namespace `shop`."""
    known = [SkyWalkingAgent.of(each | {"metadata": each["metadata"] | {"namespace": "shop"}}) for each in agents]
    return decide(obj, AgentsAndServers("shop", known, [Key("shop", name) for name in servers]))


def env_of(obj, position=0):
    entries = obj["spec"]["containers"][position].get("env", ())
    return {each["name"]: each.get("value", each.get("valueFrom", "")) for each in entries}


def installer_of(obj):
    return obj["spec"]["initContainers"][-1]


def opt_in(space):
    """Wait until the API server acts on the label."""
    space.label({"swck-injection": "enabled"})
    eventually(lambda: "initContainers" in dry_run(space, pod())["spec"])


def dry_run(space, obj):
    resource, key = space.locate(obj)
    return space.client.dry_run().create(resource, obj | {"metadata": obj["metadata"] | key._asdict()})
