"""The parts of a workload that injection reads.

The webhook sees only what the API server has already decoded. A file can hold anything.
"""

from crds.model import FreeForm, Model
from kube.objects import Obj
from kubegraft.offline.field_errors import field_errors
from kubegraft.offline.inputs import Item, Problem, Steps


class _Owner(Model):
    api_version: str
    kind: str
    name: str


class _Metadata(Model):
    name: str = ""
    generate_name: str = ""
    namespace: str = ""
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    owner_references: list[_Owner] = []


class _Variable(Model):
    name: str
    value: str = ""


class _Mount(Model):
    name: str = ""
    mount_path: str = ""


class _Device(Model):
    device_path: str = ""


class _Resources(Model):
    limits: dict[str, FreeForm] = {}
    requests: dict[str, FreeForm] = {}


class _Source(Model):
    prefix: str = ""


class _Container(Model):
    name: str
    command: list[FreeForm] = []
    args: list[FreeForm] = []
    env: list[_Variable] = []
    env_from: list[_Source] = []
    volume_mounts: list[_Mount] = []
    volume_devices: list[_Device] = []
    resources: _Resources | None = None


class _Reference(Model):
    name: str = ""


class _Volume(Model):
    name: str = ""
    config_map: _Reference | None = None


class _Term(Model):
    match_expressions: list[FreeForm] = []


class _NodeSelector(Model):
    node_selector_terms: list[_Term] = []


class _NodeAffinity(Model):
    required_during_scheduling_ignored_during_execution: _NodeSelector | None = None


class _Affinity(Model):
    node_affinity: _NodeAffinity | None = None


class _PodSpec(Model):
    containers: list[_Container]
    init_containers: list[_Container] = []
    volumes: list[_Volume] = []
    image_pull_secrets: list[_Reference] = []
    affinity: _Affinity | None = None


class _Template(Model):
    metadata: _Metadata | None = None
    spec: _PodSpec


class _Claim(Model):
    metadata: _Metadata | None = None


class _WorkloadSpec(Model):
    template: _Template
    volume_claim_templates: list[_Claim] = []


class _Workload(Model):
    metadata: _Metadata
    spec: _WorkloadSpec


class _JobTemplate(Model):
    spec: _WorkloadSpec


class _CronJobSpec(Model):
    job_template: _JobTemplate


class _CronJob(Model):
    metadata: _Metadata
    spec: _CronJobSpec


class _Named(Model):
    metadata: _Metadata


def workload_problems(item: Item) -> list[Problem]:
    return _problems(item, _CronJob if item.obj["kind"] == "CronJob" else _Workload, (), item.obj)


def template_problems(item: Item, steps: Steps, template: Obj) -> list[Problem]:
    return _problems(item, _Template, steps, template)


def metadata_problems(item: Item) -> list[Problem]:
    return _problems(item, _Named, (), item.obj)


def _problems(item: Item, model: type[Model], within: Steps, part: Obj) -> list[Problem]:
    errors = field_errors(model, part, closed=False)
    return [item.problem((*within, *steps), message) for steps, message in errors.items()]
