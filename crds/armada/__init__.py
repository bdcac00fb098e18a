"""ArmadaChart: upstream's fields, and a few optional ones of our own."""

from crds.armada.rules import problems, source_problems
from crds.armada.spec import ChartData
from crds.armada.status import ChartStatus
from crds.definition import AGE, READY, Column, Definition
from kube.resources import Resource

CHART = Definition(
    resource=Resource("armada.airshipit.org", "v1", "ArmadaChart", "armadacharts"),
    description="A Helm release, installed with the rights of a ServiceAccount of its namespace.",
    spec=ChartData,
    status=ChartStatus,
    spec_field="data",
    spec_required=False,
    problems=problems,
    source_problems=source_problems,
    columns=(
        AGE,
        READY,
        Column("Helm Status", ".status.helmStatus"),
        Column("Wait Done", ".status.waitCompleted", "boolean"),
        Column("Tested", ".status.tested", "boolean"),
        Column.of_condition("Drifted", "Drifted", "status"),
        Column("Version", ".status.chartVersion", priority=10),
        Column.of_condition("Message", "Ready", "message", priority=10),
    ),
)
