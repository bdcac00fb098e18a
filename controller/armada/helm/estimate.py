"""How much memory helm will need. The factors were measured with Helm 3.19 and 4.2, and rounded up."""

from controller.armada.helm.storage import Release
from controller.armada.source.chart import Chart
from controller.runtime.memory import MIB

# A helm with next to no chart has 16 MiB of its own.
LEAST = 32 * MIB
_PER_FILE_BYTE = 8
# Helm keeps several parsed copies of values.
_PER_VALUES_BYTE = 50
# It reads every revision.
_PER_RECORD_BYTE = 4
_PER_STORED_VALUES_BYTE = 20


def estimate(release: Release | None, chart: Chart | None = None, values_size: int = 0) -> int:
    size = LEAST + _PER_VALUES_BYTE * values_size
    if chart:
        size += _PER_FILE_BYTE * chart.size + _PER_VALUES_BYTE * chart.values_size
    if release:
        each = _PER_RECORD_BYTE * release.contents.size + _PER_STORED_VALUES_BYTE * release.contents.defaults_size
        size += each * len(release.history)
    return size
