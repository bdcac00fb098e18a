"""What is wrong with an OAPServer, as far as can be told without a cluster."""

import re
from collections.abc import Iterator

from crds.core import DNS_LABEL, is_object_name
from crds.model import FieldError
from crds.oapserver import releases
from crds.oapserver.spec import OapServerSpec

SUFFIX = "-oap"
"""Of the names of a server's objects."""
MAX_NAME = 63 - len(SUFFIX)


def problems(name: str, spec: OapServerSpec) -> Iterator[FieldError]:
    """Why the spec cannot run. What the API server can judge is left to a dry run."""
    if len(name) > MAX_NAME or not re.fullmatch(rf"(?=[a-z]){DNS_LABEL}", name):
        yield FieldError(
            "metadata.name",
            f"becomes part of a Service's name, so use at most {MAX_NAME} lower-case letters, "
            "digits and '-', starting with a letter",
        )
    if not spec.image and not re.fullmatch(r"\w[-.\w]{0,127}", spec.version, re.ASCII):
        yield FieldError("spec.version", "cannot be an image tag; give a release such as 10.1.0, or set spec.image")
    if re.search(r"\s", spec.image):
        yield FieldError("spec.image", "must be an image reference, without spaces")
    if releases.at_least(spec, releases.FIRST_WITHOUT_H2) and not _may_have_storage(spec):
        yield FieldError(
            "spec.storage",
            "from 10.2 OAP has no storage of its own and never becomes ready without one; "
            "set SW_STORAGE in spec.config or spec.envFrom, or set spec.storage.name",
        )
    if spec.storage.name and not is_object_name(spec.storage.name):
        yield FieldError("spec.storage.name", "must be the name of a Storage in this namespace")
    if spec.service.template.type not in ("", "ClusterIP", "NodePort", "LoadBalancer"):
        yield FieldError("spec.service.template.type", "must be ClusterIP, NodePort or LoadBalancer")
    if (host := spec.service.ingress.host) and not is_object_name(host.removeprefix("*.")):
        yield FieldError("spec.service.ingress.host", "must be a lower-case host name, without a scheme, port or path")
    yield from _variable_problems(spec)


def _variable_problems(spec: OapServerSpec) -> Iterator[FieldError]:
    for position, entry in enumerate(spec.config):
        field, source = f"spec.config[{position}]", entry.value_from
        if not entry.name or "=" in entry.name:
            yield FieldError(f"{field}.name", "must be a variable's name")
        if source is None:
            continue
        if entry.value or len(source.model_fields_set) != 1:
            yield FieldError(f"{field}.valueFrom", "give either a value or exactly one source")
        elif (ref := source.secret_key_ref or source.config_map_key_ref) and not is_object_name(ref.name):
            yield FieldError(f"{field}.valueFrom", "name must be that of an object in this namespace")
    for position, bulk in enumerate(spec.env_from):
        refs = [each for each in (bulk.secret_ref, bulk.config_map_ref) if each]
        if len(refs) != 1 or not is_object_name(refs[0].name):
            yield FieldError(
                f"spec.envFrom[{position}]", "give either secretRef or configMapRef, with the object's name"
            )


def _may_have_storage(spec: OapServerSpec) -> bool:
    return bool(spec.storage.name or releases.chosen_storage(spec) or spec.env_from)
