"""Manifests for the injection tests, and ways to look at what became of them."""

from kube.objects import Key, controller_of
from kube.resources import CONFIG_MAPS, REPLICA_SETS
from tests.support.values import merged
from tests.support.waiting import eventually
from webhook.injection.agents.lightrun.java import LightrunJavaAgent
from webhook.injection.target import Target, template_of

ARGUMENT = "-agentpath:/lightrun/agent/lightrun_agent.so"
ENABLED = {"lightrun.com/injection": "enabled"}
JAVA = {"runtime": "java"}
KINDS = ("Deployment", "StatefulSet", "DaemonSet", "CronJob")
SECRET = {
    "apiVersion": "v1",
    "kind": "Secret",
    "metadata": {"name": "lightrun"},
    "stringData": {"lightrun_key": "key-one", "pinned_cert_hash": "pin-one"},
}
OTHER_SECRET = SECRET | {"metadata": {"name": "other"}, "stringData": {"lightrun_key": "2", "pinned_cert_hash": "2"}}
BY_LABEL = {"workloadName": None, "workloadType": None, "workloadSelector": {"matchLabels": {"runtime": "java"}}}


def agent(name="agent", **spec):
    base = {
        "workloadName": "app",
        "workloadType": "Deployment",
        "containerSelector": ["app"],
        "agentEnvVarName": "JAVA_TOOL_OPTIONS",
        "secretName": "lightrun",
        "serverHostname": "lightrun.example",
        "agentTags": [],
        "initContainer": {"image": "installer:1", "sharedVolumeName": "shared", "sharedVolumeMountPath": "/lightrun"},
    }
    metadata = {"name": name}
    return {
        "apiVersion": "agents.lightrun.com/v1beta",
        "kind": "LightrunJavaAgent",
        "metadata": metadata,
        "spec": merged(base, spec),
    }


def short_agent(name="agent", **spec):
    """Only what is required, with Java workloads for its target unless another is given."""
    target = {} if spec.keys() & {"podSelector", "workloadName"} else {"workloadSelector": {"matchLabels": JAVA}}
    base = {"secretName": "lightrun", "serverHostname": "lightrun.example", "initContainer": {"image": "installer:1"}}
    return agent(name) | {"spec": merged(base | target, spec)}


def cluster_agent(name="fleet", namespaces=None, **spec):
    selector = {"matchLabels": namespaces} if namespaces else {}
    return short_agent(name, namespaceSelector=selector, **spec) | {"kind": "ClusterLightrunAgent"}


def bare_pod(*containers, name="pod", labels=JAVA, **spec):
    spec = {"containers": list(containers) or [container()], **spec}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "labels": labels}, "spec": spec}


def container(name="app", options=None, **fields):
    env = {} if options is None else {"env": [{"name": "JAVA_TOOL_OPTIONS", "value": options}]}
    return {"name": name, "image": "app:1", **env, **fields}


def workload(*containers, name="app", kind="Deployment", labels=None, replicas=0, **pod):
    pod = {"containers": list(containers) or [container(options="-Xmx1g")], **pod}
    template = {"metadata": {"labels": {"app": name}}, "spec": pod}
    spec = {"selector": {"matchLabels": {"app": name}}, "template": template}
    if kind == "CronJob":
        pod["restartPolicy"] = "Never"
        spec = {"schedule": "0 0 1 1 *", "suspend": True, "jobTemplate": {"spec": {"template": template}}}
    elif kind != "DaemonSet":
        spec |= {"replicas": replicas} | ({"serviceName": name} if kind == "StatefulSet" else {})
    metadata = {"name": name} | ({"labels": labels} if labels else {})
    return {
        "apiVersion": "batch/v1" if kind == "CronJob" else "apps/v1",
        "kind": kind,
        "metadata": metadata,
        "spec": spec,
    }


def pod_of(obj):
    return template_of(obj)["spec"]


def agent_of(obj):
    return LightrunJavaAgent.agent_in(Target.of(obj))


def env_of(obj, name="app"):
    (found,) = (each for each in pod_of(obj)["containers"] if each["name"] == name)
    return {entry["name"]: entry.get("value", entry.get("valueFrom", "")) for entry in found.get("env", ())}


def installer_of(obj):
    return next((each for each in pod_of(obj).get("initContainers", ()) if each["name"] == "lightrun-installer"), None)


def image_of(obj):
    """The installer's, or None."""
    return (installer_of(obj) or {}).get("image")


def settings_of(space, obj):
    """The files that a pod of this workload would get if it started now."""
    (volume,) = (each for each in pod_of(obj)["volumes"] if each["name"] == "lightrunagent-config")
    if source := volume.get("configMap"):
        data = space.client.get(CONFIG_MAPS, Key(space.name, source["name"]))["data"]
        return {item["path"]: data[item["key"]] for item in source["items"]}
    annotations = template_of(obj)["metadata"]["annotations"]
    return {
        item["path"]: annotations[item["fieldRef"]["fieldPath"].split("'")[1]]
        for item in volume["downwardAPI"]["items"]
    }


def policy(kind, **spec):
    """A LimitRange or a ResourceQuota."""
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": "policy"}, "spec": spec}


def revisions(space, name="app"):
    """How many templates a Deployment has rolled out, once its controller has seen the latest."""

    def observed():
        deployment = space.get(workload(name=name))
        assert deployment["status"]["observedGeneration"] == deployment["metadata"]["generation"]
        owned = [each for each in space.items(REPLICA_SETS) if controller_of(each)["name"] == name]
        # A template that comes back reuses its ReplicaSet, under a new number.
        return max(int(each["metadata"]["annotations"]["deployment.kubernetes.io/revision"]) for each in owned or [{}])

    return eventually(observed)


def opt_in(space):
    """Label a namespace, and wait until the API server's own cache has the label."""
    space.label(ENABLED)
    probe = workload(name="probe")
    probe["metadata"] |= {"namespace": space.name, "annotations": {"lightrun.com/patched-env-name": "X"}}
    resource, _ = space.locate(probe)
    eventually(lambda: not space.client.dry_run().create(resource, probe)["metadata"].get("annotations"))


def as_stored(space, obj):
    """The template that the API server would store for a manifest if there were no webhook."""
    resource, _ = space.locate(obj)
    metadata = {"name": obj["metadata"]["name"], "namespace": "default"}
    return template_of(space.client.dry_run().create(resource, obj | {"metadata": metadata}))


def restored(space, app):
    eventually(lambda: template_of(space.get(app)) == as_stored(space, app))
    assert "lightrun.com/injected" not in space.get(app)["metadata"].get("labels", {})
