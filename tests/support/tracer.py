"""A made-up agent for pods and Deployments. This one module and its model are all that a new kind needs."""

from dataclasses import dataclass

from crds.definition import Definition
from crds.model import Model
from crds.status import ReadyStatus
from kube.objects import Key, annotations_of, is_deleting
from kube.resources import Resource
from webhook.injection.agents.base import Additions, Agent
from webhook.injection.apply import Injection
from webhook.injection.runtimes.jvm import Jvm
from webhook.injection.select import Selector
from webhook.injection.target import mounts_of, named

NAME, FOLDER, ANNOTATION = "tracer", "/tracer", "tracer.example.com/agent"


class TracerSpec(Model):
    image: str


@dataclass(frozen=True, kw_only=True)
class Tracer(Agent):
    definition = Definition(
        resource=Resource("tracer.example.com", "v1", "Tracer", "tracers"),
        description="Traces every pod of its namespace.",
        spec=TracerSpec,
        status=ReadyStatus,
    )
    title, suffix, runtime, library = "tracer", "-tracer", Jvm(), "/tracer.jar"

    spec: TracerSpec

    @classmethod
    def of(cls, obj):
        selector, spec = Selector(("Pod", "Deployment"), labels={}), cls.definition.parse(obj)
        created = obj["metadata"].get("creationTimestamp", "")
        return cls(key=Key.of(obj), created=created, deleting=is_deleting(obj), selector=selector, spec=spec)

    def additions(self, target, in_use):
        return Additions(
            containers=[target.containers[0]["name"]],
            installer={"name": NAME, "image": self.spec.image, "volumeMounts": [{"name": NAME, "mountPath": "/out"}]},
            volumes=[{"name": NAME, "emptyDir": {}}],
            shared_volume=NAME,
            mount_path=FOLDER,
            variable="JAVA_TOOL_OPTIONS",
            annotations={ANNOTATION: self.name},
        )

    @classmethod
    def agent_in(cls, target):
        return annotations_of(target.template).get(ANNOTATION, "")

    @classmethod
    def find(cls, target, previous):
        if not (agent := cls.agent_in(target)):
            return None
        mounts = {each["name"]: [mount] for each in target.containers if (mount := named(mounts_of(each), NAME))}
        options = {each["name"]: cls.runtime.options_in(each, cls.library) for each in target.containers}
        return Injection(
            agent=agent,
            runtime=cls.runtime,
            installer=named(target.init_containers, NAME),
            shared_volume=NAME,
            volumes={each["name"]: each for each in target.volumes if each["name"] == NAME},
            annotations={ANNOTATION: agent},
            mounts=mounts,
            options={name: found for name, found in options.items() if found},
        )


def tracer(image="tracer:1"):
    return {
        "apiVersion": "tracer.example.com/v1",
        "kind": "Tracer",
        "metadata": {"name": "t"},
        "spec": {"image": image},
    }
