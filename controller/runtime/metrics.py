"""Gauges with a series for each resource."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

from prometheus_client import REGISTRY
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from controller.runtime.runtime import Runtime

Source = Callable[[], Iterable[tuple[Sequence[str], float]]]


class CacheGauge(Collector):
    """Read from the caches at each scrape, so neither a deleted resource nor a former leader leaves a series behind."""

    def __init__(self, name: str, text: str, labels: Sequence[str] = ()) -> None:
        self._family = partial(GaugeMetricFamily, name, text, labels=labels)
        self._sources: list[Source] = []
        REGISTRY.register(self)

    def read_from(self, source: Source, runtime: Runtime) -> None:
        self._sources.append(source)
        runtime.on_stop(partial(self._sources.remove, source))

    def collect(self) -> Iterator[GaugeMetricFamily]:
        family = self._family()
        # Resources of two kinds may have the same labels, and Prometheus takes each series once.
        series = {tuple(labels): value for source in list(self._sources) for labels, value in source()}
        for labels, value in series.items():
            family.add_metric(labels, value)
        yield family
