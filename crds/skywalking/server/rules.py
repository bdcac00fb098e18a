"""What is wrong with an OAPServer, as far as can be told without a cluster."""

from collections.abc import Iterator

from crds.core import is_object_name
from crds.model import FieldError
from crds.skywalking.deployed import deployment_problems
from crds.skywalking.server import releases
from crds.skywalking.server.spec import OapServerSpec
from crds.skywalking.variables import variable_problems

SUFFIX = "-oap"
"""Of the names of a server's objects."""


def problems(name: str, spec: OapServerSpec) -> Iterator[FieldError]:
    """Why the spec cannot run. What the API server can judge is left to a dry run."""
    yield from deployment_problems(name, SUFFIX, spec)
    if spec.storage.name and not is_object_name(spec.storage.name):
        yield FieldError("spec.storage.name", "must be the name of a Storage in this namespace")
    yield from variable_problems("spec.config", spec.config)
    for position, bulk in enumerate(spec.env_from):
        refs = [each for each in (bulk.secret_ref, bulk.config_map_ref) if each]
        if len(refs) != 1 or not is_object_name(refs[0].name):
            yield FieldError(
                f"spec.envFrom[{position}]", "give either secretRef or configMapRef, with the object's name"
            )


def storage_problems(spec: OapServerSpec) -> Iterator[FieldError]:
    """Apart from the rest, because an OAPServerConfig may yet add the variable."""
    may_have_storage = spec.storage.name or releases.chosen_storage(spec) or spec.env_from
    if releases.at_least(spec, releases.FIRST_WITHOUT_H2) and not may_have_storage:
        yield FieldError(
            "spec.storage",
            "from 10.2 OAP has no storage of its own and never becomes ready without one; "
            "set SW_STORAGE in spec.config, spec.envFrom or an OAPServerConfig, or set spec.storage.name",
        )
