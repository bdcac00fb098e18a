"""The rules that the CRD leaves out, so that whatever applied upstream applies here."""

import re
from collections.abc import Iterator, Mapping

from crds import versions
from crds.armada.spec import DELETABLE, MAX_RELEASE_NAME, MAX_SECONDS, WAIT_TYPES, ChartData
from crds.core import is_namespace_name
from crds.model import FieldError
from crds.urls import url_refusal
from kube.selectors import to_query

# As kubectl spells a kind with its group. The core group's name is empty.
_KIND_WITH_GROUP = r"[A-Za-z][-A-Za-z0-9]{0,62}\.([a-z0-9][-.a-z0-9]{0,252})?"


def problems(name: str, data: ChartData) -> Iterator[FieldError]:
    if len(name) > MAX_RELEASE_NAME:
        yield FieldError("metadata.name", f"it names the release, for which Helm allows {MAX_RELEASE_NAME} characters")
    if not isinstance(data.values, dict | None):
        yield FieldError("data.values", "must be a map")
    if data.source.version and not data.source.chart:
        yield FieldError("data.source.version", "it needs data.source.chart, with a repository in data.source.location")
    if problem := versions.range_problem(data.source.version):
        yield FieldError("data.source.version", problem)
    if data.skip_crds and data.upgrade.pre.update_crd:
        yield FieldError("data.skip_crds", "it contradicts data.upgrade.pre.update_crd; remove one of them")
    yield from _check_namespace("data.namespace", data.namespace)
    yield from _check_seconds("data.wait.timeout", data.wait.timeout)
    yield from _check_labels("data.wait.labels", data.wait.labels)
    for index, entry in enumerate(data.wait.resources or ()):
        field = f"data.wait.resources[{index}]"
        if entry.type not in WAIT_TYPES and not re.fullmatch(_KIND_WITH_GROUP, entry.type):
            any_kind = "or a kind with its group, such as certificate.cert-manager.io"
            yield FieldError(f"{field}.type", f"must be one of {', '.join(WAIT_TYPES)}, {any_kind}")
        if not re.fullmatch(r"([0-9]{1,9}|(100|[0-9]{1,2})%)?", entry.min_ready):
            yield FieldError(f"{field}.min_ready", 'must be a count such as "2", or a percentage from "0%" to "100%"')
        yield from _check_labels(f"{field}.labels", entry.labels)
        yield from _check_namespace(f"{field}.namespace", entry.namespace or "")
        yield from _check_seconds(f"{field}.delay", entry.delay)
    for index, deletion in enumerate(data.upgrade.pre.delete):
        field = f"data.upgrade.pre.delete[{index}]"
        if (deletion.type or "job") not in DELETABLE:
            yield FieldError(f"{field}.type", f"must be one of {', '.join(DELETABLE)}")
        if not deletion.labels:
            yield FieldError(
                f"{field}.labels", f"give at least one, or every {deletion.type or 'job'} in the namespace would go"
            )
        yield from _check_labels(f"{field}.labels", deletion.labels)


def source_problems(data: ChartData) -> Iterator[FieldError]:
    location = data.source.location
    is_http = location and not location.startswith("oci://")
    if problem := (url_refusal(location, ()) if is_http else data.source.form_problem):
        yield FieldError("data.source.location", problem)


def _check_labels(field: str, labels: Mapping[str, str]) -> Iterator[FieldError]:
    try:
        to_query(labels)
    except ValueError as error:
        yield FieldError(field, str(error))


def _check_namespace(field: str, name: str) -> Iterator[FieldError]:
    if name and not is_namespace_name(name):
        yield FieldError(field, "must be a namespace's name: up to 63 lower-case letters, digits and '-'")


def _check_seconds(field: str, seconds: int) -> Iterator[FieldError]:
    if not 0 <= seconds <= MAX_SECONDS:
        yield FieldError(field, f"must be between 0 and {MAX_SECONDS} seconds")
