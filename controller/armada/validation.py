"""What the CRD lets in for upstream's sake, and the controller must refuse before it touches anything."""

import re
from collections.abc import Iterator, Mapping

from controller.armada.helm.preupgrade import DELETABLE
from controller.armada.wait.readiness import WAITABLE
from crds.armada import ChartData
from crds.core import DNS_LABEL
from kube.selectors import to_query

MAX_RELEASE_NAME = 53
MAX_SECONDS = 30 * 86400


def problems_with(name: str, data: ChartData) -> Iterator[str]:
    if len(name) > MAX_RELEASE_NAME:
        yield f"metadata.name: it names the release, for which Helm allows {MAX_RELEASE_NAME} characters"
    if not isinstance(data.values, dict | None):
        yield "data.values: must be a map"
    yield from _namespace("data.namespace", data.namespace)
    yield from _seconds("data.wait.timeout", data.wait.timeout)
    yield from _labels("data.wait.labels", data.wait.labels)
    for index, entry in enumerate(data.wait.resources or ()):
        field = f"data.wait.resources[{index}]"
        if entry.type not in WAITABLE:
            yield f"{field}.type: must be one of {', '.join(WAITABLE)}"
        if not re.fullmatch(r"([0-9]{1,9}|(100|[0-9]{1,2})%)?", entry.min_ready):
            yield f'{field}.min_ready: must be a count such as "2", or a percentage from "0%" to "100%"'
        yield from _labels(f"{field}.labels", entry.labels)
        yield from _namespace(f"{field}.namespace", entry.namespace or "")
        yield from _seconds(f"{field}.delay", entry.delay)
    for index, deletion in enumerate(data.upgrade.pre.delete):
        field = f"data.upgrade.pre.delete[{index}]"
        if (deletion.type or "job") not in DELETABLE:
            yield f"{field}.type: must be one of {', '.join(DELETABLE)}"
        if not deletion.labels:
            yield f"{field}.labels: give at least one, or every {deletion.type or 'job'} in the namespace would go"
        yield from _labels(f"{field}.labels", deletion.labels)


def _labels(field: str, labels: Mapping[str, str]) -> Iterator[str]:
    try:
        to_query(labels)
    except ValueError as error:
        yield f"{field}: {error}"


def _namespace(field: str, name: str) -> Iterator[str]:
    if name and (len(name) > 63 or not re.fullmatch(DNS_LABEL, name)):
        yield f"{field}: must be a namespace's name: up to 63 lower-case letters, digits and '-'"


def _seconds(field: str, seconds: int) -> Iterator[str]:
    if not 0 <= seconds <= MAX_SECONDS:
        yield f"{field}: must be between 0 and {MAX_SECONDS} seconds"
