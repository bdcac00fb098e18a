"""What is wrong with a spec, and what is only doubtful."""

import re
from collections.abc import Iterator

from controller.oapserver import releases
from controller.oapserver.names import SUFFIX, child_key
from crds.core import DNS_LABEL, DNS_SUBDOMAIN
from crds.oapserver import OapServerSpec
from kube.objects import Key, Obj, Reason, dig

MAX_NAME = 63 - len(SUFFIX)


def is_object_name(name: str) -> bool:
    return len(name) <= 253 and re.fullmatch(DNS_SUBDOMAIN, name) is not None


def problems(server: Key, spec: OapServerSpec) -> Iterator[str]:
    """Why the spec cannot run. What the API server can judge is left to a dry run."""
    if len(server.name) > MAX_NAME or not re.fullmatch(rf"(?=[a-z]){DNS_LABEL}", server.name):
        yield (
            f"metadata.name: becomes part of a Service's name, so use at most {MAX_NAME} lower-case letters, "
            "digits and '-', starting with a letter"
        )
    if not spec.image and not re.fullmatch(r"\w[-.\w]{0,127}", spec.version, re.ASCII):
        yield "spec.version: cannot be an image tag; give a release such as 10.1.0, or set spec.image"
    if re.search(r"\s", spec.image):
        yield "spec.image: must be an image reference, without spaces"
    if releases.at_least(spec, releases.FIRST_WITHOUT_H2) and not _may_have_storage(spec):
        yield (
            "spec.storage: from 10.2 OAP has no storage of its own and never becomes ready without one; "
            "set SW_STORAGE in spec.config or spec.envFrom, or set spec.storage.name"
        )
    if spec.storage.name and not is_object_name(spec.storage.name):
        yield "spec.storage.name: must be the name of a Storage in this namespace"
    if spec.service.template.type not in ("", "ClusterIP", "NodePort", "LoadBalancer"):
        yield "spec.service.template.type: must be ClusterIP, NodePort or LoadBalancer"
    if (host := spec.service.ingress.host) and not is_object_name(host.removeprefix("*.")):
        yield "spec.service.ingress.host: must be a lower-case host name, without a scheme, port or path"
    yield from _variable_problems(spec)


def _variable_problems(spec: OapServerSpec) -> Iterator[str]:
    for position, entry in enumerate(spec.config):
        field, source = f"spec.config[{position}]", entry.value_from
        if not entry.name or "=" in entry.name:
            yield f"{field}.name: must be a variable's name"
        if source is None:
            continue
        if entry.value or len(source.model_fields_set) != 1:
            yield f"{field}.valueFrom: give either a value or exactly one source"
        elif (ref := source.secret_key_ref or source.config_map_key_ref) and not is_object_name(ref.name):
            yield f"{field}.valueFrom: name must be that of an object in this namespace"
    for position, bulk in enumerate(spec.env_from):
        refs = [each for each in (bulk.secret_ref, bulk.config_map_ref) if each]
        if len(refs) != 1 or not is_object_name(refs[0].name):
            yield f"spec.envFrom[{position}]: give either secretRef or configMapRef, with the object's name"


def _may_have_storage(spec: OapServerSpec) -> bool:
    return bool(spec.storage.name or releases.chosen_storage(spec) or spec.env_from)


def warnings(server: Key, spec: OapServerSpec, service: Obj | None) -> Iterator[Reason]:
    declared, tag = releases.parse(spec.version), releases.split_image(spec.image)[1]
    if declared and (tagged := releases.parse(tag)) and tagged != declared:
        yield Reason(
            "ImageVersionMismatch",
            f"spec.image has the tag {tag}, and wins over spec.version {spec.version}; remove it to follow the version",
        )
    if releases.release_of(spec) and not releases.at_least(spec, releases.FIRST_CURRENT):
        yield Reason("OldVersion", "SkyWalking's own operator now expects OAP 10.4.0 or later; plan an upgrade")
    yield from _storage_warnings(spec)
    asked, actual = spec.service.template.cluster_ip, dig(service, "spec", "clusterIP")
    if asked and actual and asked != actual:
        yield Reason(
            "ClusterIPFixed",
            f"spec.service.template.clusterIP is {asked}, but the Service keeps {actual} for life; "
            f"delete Service {child_key(server).name} to have it made anew",
        )


def _storage_warnings(spec: OapServerSpec) -> Iterator[Reason]:
    if spec.storage.name or releases.release_of(spec) is None:
        return
    entry = releases.chosen_storage(spec)
    chosen = entry.value if entry else "" if spec.env_from else "h2"
    if chosen == "h2" and releases.at_least(spec, releases.FIRST_WITHOUT_H2):
        yield Reason("StorageUnsupported", "SW_STORAGE=h2 is gone since OAP 10.2; choose another in spec.config")
    elif chosen == "h2" and spec.instances > 1:
        yield Reason(
            "StorageNotShared",
            "each instance keeps its own data in memory (H2), so queries see only a part; "
            "set SW_STORAGE in spec.config, or run one instance",
        )
    elif chosen in ("elasticsearch", "elasticsearch7") and chosen != (known := releases.elasticsearch_name(spec)):
        # Without a suffix, a tag from the years of two images does not say which of them it is.
        suffixed = releases.split_image(releases.image_of(spec))[1].endswith(("-es6", "-es7"))
        if suffixed or releases.at_least(spec, releases.FIRST_JOINT_IMAGE):
            yield Reason("StorageUnsupported", f"this image needs SW_STORAGE={known}; change it in spec.config")
