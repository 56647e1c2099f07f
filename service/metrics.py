"""Prometheus metrics, read from the hordes at scrape time without entering their queues."""

import itertools
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from learners import monitor
from service.host import Host

_WATCHED = 100
_WATCHED_STREAMS = 8
_STATISTICS = {
    "prediction_error": "Recent root mean square error against the return that followed.",
    "td_error": "Recent root mean square TD error.",
    "trace_norm": "Length of the eligibility trace at the last step.",
}


def build_registry(host: Host) -> CollectorRegistry:
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    registry.register(_HordeCollector(host))
    return registry


class _HordeCollector(Collector):
    def __init__(self, host: Host) -> None:
        self._host = host

    def collect(self) -> Iterator[Metric]:
        transitions = CounterMetricFamily("gvf_transitions", "Transitions learned from.", labels=["horde"])
        durations = HistogramMetricFamily(
            "gvf_step_duration_seconds", "Time to journal and learn one transition.", labels=["horde"]
        )
        predictions = GaugeMetricFamily("gvf_prediction", "The latest prediction.", labels=["horde", "gvf", "stream"])
        gauges = {
            key: GaugeMetricFamily(f"gvf_{key}", text, labels=["horde", "gvf"]) for key, text in _STATISTICS.items()
        }
        for hosted in self._host.hordes():
            if (engine := hosted.engine) is None:
                continue
            learning = engine.state.learning
            transitions.add_metric([hosted.name], engine.state.counts.steps)
            durations.add_metric([hosted.name], hosted.step_seconds.buckets(), hosted.step_seconds.total)
            gvfs = learning.plan.spec.gvfs
            marked = [gvf for gvf in gvfs if gvf.watch] or [gvf for gvf in gvfs if gvf.watch is None]
            names = [gvf.name for gvf in marked[:_WATCHED]]
            columns = learning.plan.columns_of(names)
            statistics = monitor.summarise(learning.table[:, columns])
            for key, gauge in gauges.items():
                for name, value in zip(names, statistics[key], strict=True):
                    gauge.add_metric([hosted.name, name], value)
            for stream, table in itertools.islice(list(learning.streams.items()), _WATCHED_STREAMS):
                given = monitor.published(table[monitor.GIVEN], learning.table, columns)
                for name, value in zip(names, given, strict=True):
                    predictions.add_metric([hosted.name, name, stream], value)
        yield from (transitions, durations, predictions, *gauges.values())
