"""The parts of a workload that injection reads.

The webhook sees only what the API server has already decoded. A file can hold anything.
"""

from crds.model import FreeForm, Model
from kubegraft.offline.field_errors import field_errors
from kubegraft.offline.inputs import Item, Problem


class _Metadata(Model):
    name: str = ""
    namespace: str = ""
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}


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


class _Container(Model):
    name: str
    command: list[FreeForm] = []
    args: list[FreeForm] = []
    env: list[_Variable] = []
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


def workload_problems(item: Item) -> list[Problem]:
    model = _CronJob if item.obj["kind"] == "CronJob" else _Workload
    return [item.problem(steps, message) for steps, message in field_errors(model, item.obj, closed=False).items()]
