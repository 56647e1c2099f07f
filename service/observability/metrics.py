"""Prometheus metrics, read from the hordes at scrape time without entering their queues."""

import heapq
import math
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from weakref import WeakKeyDictionary

import numpy as np
from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.core import Metric
from prometheus_client.registry import Collector

from gvf.engine.compiled.spec import CompiledSpec
from gvf.engine.engine import AnyEngine
from gvf.engine.protocols import HordeState, LearningView
from gvf.engine.scoring.faults import lost_readings
from gvf.learners.chunk import DOUBT, HIGH, LOW, VALUE
from gvf.learners.discovery.units import REPLACED
from gvf.learners.kernel import Floats
from gvf.learners.scoring import doubts
from gvf.learners.scoring.errors import summarise
from gvf.service.observability.timings import Timings
from gvf.service.registry import Registry
from gvf.service.runner import HordeRunner

_WATCHED = 100
_WATCHED_STREAMS = 8
_QUIETEST_STREAMS = 100
_ALARMS_NAMED = 100
_QUANTILES = (0.0, 0.1, 0.5, 0.9, 1.0)
_STATISTICS = {
    "prediction_error": "Recent root mean square error against the return that followed",
    "relative_error": "Prediction error over the standard deviation of the return",
    "coverage": "Share of recent outcomes that lay within their intervals, which aim at 0.9",
    "td_error": "Recent root mean square TD error",
    "trace_norm": "Length of the eligibility trace at the last step",
    "follow_on": "Follow-on trace of an emphatic learner at the last step",
    "ess": "Effective sample size of the recent importance ratios",
    "ess_fraction": "Effective sample size as a share of the recent steps",
}
_FAMILIES = {
    "ready": ("gauge", "1 when the server owns its store and has recovered its hordes."),
    "memory_budget_bytes": ("gauge", "The memory that all hordes together may take."),
    "available": ("gauge", "0 for a horde that could not be recovered, or has failed."),
    "store_writable": ("gauge", "0 while the horde's journal cannot be written."),
    "set_aside_changes": ("gauge", "Acknowledged changes that raised an error in recovery, and are kept unapplied."),
    "paused": ("gauge", "1 while learning is paused."),
    "gvfs": ("gauge", "GVFs in the horde."),
    "diverged_gvfs": ("gauge", "GVFs that have diverged and wait for a reset."),
    "streams": ("gauge", "Streams that the horde knows."),
    "memory_bytes": ("gauge", "The horde's estimated memory."),
    "queue_depth": ("gauge", "Requests that are waiting or running."),
    "subscribers": ("gauge", "Open subscriptions to the horde's predictions or alarms."),
    "transitions": ("counter", "Transitions learned from."),
    "duplicates": ("counter", "Transitions that were sent again, and not learned again."),
    "gaps": ("counter", "Gaps in streams' sequence numbers."),
    "skipped_steps": ("counter", "Steps that GVFs skipped for an invalid cumulant, gamma or probability."),
    "faulty_readings": ("counter", "Readings that were left out as faults."),
    "faulty_signals": ("gauge", "Values of streams' signals that are at fault now, and are not learned from."),
    "clock_jumps": ("counter", "Jumps of streams' clocks."),
    "alarms": ("counter", "Alarms that have begun."),
    "alarms_on": ("gauge", "Alarms that are on."),
    "alarm": ("gauge", "Alarms that are on, by what they blame. Only a horde's oldest 100 are counted here."),
    "step_duration_seconds": ("histogram", "Time to journal and learn one transition."),
    "request_duration_seconds": ("histogram", "Time from a request's joining the horde's queue to its answer."),
    "journal_entries": ("gauge", "Journal entries since the last checkpoint."),
    "journal_bytes": ("gauge", "The size of the journal since the last checkpoint."),
    "opened_timestamp_seconds": ("gauge", "When this server created or recovered the horde."),
    "checkpoint_timestamp_seconds": ("gauge", "When the last checkpoint was saved."),
    "checkpoint_duration_seconds": ("gauge", "How long the last checkpoint took."),
    "checkpoint_size_bytes": ("gauge", "The size of the last checkpoint."),
    "checkpoint_failures": ("counter", "Checkpoints that could not be saved."),
    "features_replaced": ("counter", "Threshold units that search has replaced."),
    "feature_age_steps": ("summary", "Steps since a searched unit was drawn: quantiles over all of them."),
    "prediction": ("gauge", "The latest prediction; NaN where there is no answer."),
    "prediction_low": ("gauge", "The lower end of the latest prediction's 90% interval."),
    "prediction_high": ("gauge", "The upper end of the latest prediction's 90% interval."),
    "prediction_trusted": ("gauge", "1 if the latest prediction's trust is good."),
    "answers": ("gauge", "How many of all the GVFs' latest answers have each trust."),
    "prediction_timestamp_seconds": ("gauge", "When the stream's latest predictions were made."),
    "diverged": ("gauge", "1 if the GVF has diverged."),
    **{key: ("gauge", f"{text}.") for key, text in _STATISTICS.items()},
    **{f"horde_{key}": ("summary", f"{text}: quantiles over all GVFs.") for key, text in _STATISTICS.items()},
}


def build_metrics(registry: Registry) -> CollectorRegistry:
    metrics = CollectorRegistry()
    ProcessCollector(registry=metrics)
    metrics.register(_HordeCollector(registry))
    return metrics


class _Scrape:
    def __init__(self) -> None:
        self.families = {key: Metric(f"gvf_{key}", text, kind) for key, (kind, text) in _FAMILIES.items()}

    def add(self, key: str, value: float, **labels: str) -> None:
        family = self.families[key]
        family.add_sample(family.name + ("_total" if family.type == "counter" else ""), labels, float(value))

    def add_quantiles(self, key: str, values: Floats, horde: str) -> None:
        for quantile, value in zip(_QUANTILES, np.quantile(values, _QUANTILES, method="nearest"), strict=True):
            self.add(key, value, horde=horde, quantile=f"{quantile:g}")

    def add_timings(self, key: str, timings: Timings, horde: str) -> None:
        family, buckets = self.families[key], timings.buckets()
        for bound, count in buckets:
            family.add_sample(f"{family.name}_bucket", {"horde": horde, "le": bound}, count)
        family.add_sample(f"{family.name}_count", {"horde": horde}, buckets[-1][1])
        family.add_sample(f"{family.name}_sum", {"horde": horde}, timings.total)


class _HordeCollector(Collector):
    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._watched: WeakKeyDictionary[CompiledSpec, list[str]] = WeakKeyDictionary()

    def collect(self) -> Iterator[Metric]:
        scrape = _Scrape()
        scrape.add("ready", self._registry.not_ready is None)
        scrape.add("memory_budget_bytes", self._registry.budget.total)
        for runner in self._registry.hordes():
            engine = runner.engine
            scrape.add("available", engine is not None, horde=runner.name)
            if engine is not None:
                learning = engine.state.learning
                watched = self._watched_in(learning.compiled)
                _add_work(scrape, runner, engine)
                _add_storage(scrape, runner)
                _add_faults(scrape, runner.name, engine.state)
                _add_alarms(scrape, runner.name, engine.state)
                _add_search(scrape, runner.name, learning)
                _add_statistics(scrape, runner.name, learning, watched)
                _add_predictions(scrape, runner.name, engine.state, learning, watched)
        yield from scrape.families.values()

    def _watched_in(self, compiled: CompiledSpec) -> list[str]:
        if compiled not in self._watched:
            gvfs = compiled.spec.gvfs
            marked = [gvf for gvf in gvfs if gvf.watch] or [gvf for gvf in gvfs if gvf.watch is None]
            self._watched[compiled] = [gvf.name for gvf in marked[:_WATCHED]]
        return self._watched[compiled]


def _add_work(scrape: _Scrape, runner: HordeRunner, engine: AnyEngine) -> None:
    state, table = engine.state, engine.state.learning.table
    figures = {
        "paused": state.paused,
        "set_aside_changes": len(state.set_aside),
        "gvfs": len(table),
        "diverged_gvfs": table["diverged"].sum(),
        "streams": len(state.streams),
        "memory_bytes": engine.bytes_needed(),
        "queue_depth": runner.queued,
        "subscribers": runner.subscribers,
        "transitions": state.counts.steps,
        "duplicates": state.counts.duplicates,
        "gaps": state.counts.gaps,
        "skipped_steps": table["skipped"].sum(),
    }
    for key, value in figures.items():
        scrape.add(key, value, horde=runner.name)
    scrape.add_timings("step_duration_seconds", runner.step_seconds, runner.name)
    scrape.add_timings("request_duration_seconds", runner.request_seconds, runner.name)


def _add_storage(scrape: _Scrape, runner: HordeRunner) -> None:
    journal = runner.journal
    saved, now = journal.saved_position, journal.position
    figures = {
        "store_writable": journal.last_error is None,
        "journal_entries": now.head - saved.head,
        "journal_bytes": now.size - saved.size,
        "opened_timestamp_seconds": runner.opened_at,
        "checkpoint_duration_seconds": runner.checkpoint_seconds,
        "checkpoint_failures": runner.checkpoint_failures,
    }
    for newest in journal.checkpoints[:1]:
        figures |= {"checkpoint_timestamp_seconds": newest.time, "checkpoint_size_bytes": newest.size}
    for key, value in figures.items():
        if value is not None:
            scrape.add(key, value, horde=runner.name)


def _add_faults(scrape: _Scrape, horde: str, state: HordeState) -> None:
    streams = list(state.streams.values())
    habits = [stream.habits for stream in streams if stream.habits]
    scrape.add("faulty_readings", sum(own.readings["faults"].sum() for own in habits), horde=horde)
    scrape.add("faulty_signals", sum(len(lost_readings(stream)) for stream in streams), horde=horde)
    scrape.add("clock_jumps", sum(own.clock[0].jumps for own in habits), horde=horde)


def _add_alarms(scrape: _Scrape, horde: str, state: HordeState) -> None:
    if (log := state.alarms) is None:
        return
    on = log.on
    scrape.add("alarms", log.count, horde=horde)
    scrape.add("alarms_on", len(on), horde=horde)
    # The oldest, so that a flood of new alarms does not resolve the alerts of those that are still on.
    oldest = (on[number] for number in heapq.nsmallest(_ALARMS_NAMED, on))
    for (stream, signal, kind), count in Counter((one.stream, one.signal, one.kind) for one in oldest).items():
        scrape.add("alarm", count, horde=horde, stream=stream, signal=signal, kind=kind)


def _add_search(scrape: _Scrape, horde: str, learning: LearningView) -> None:
    if blocks := [search.units for search in learning.discoveries.values()]:
        scrape.add("features_replaced", sum(units.counters[REPLACED] for units in blocks), horde=horde)
        scrape.add_quantiles("feature_age_steps", np.concatenate([units.ages() for units in blocks]), horde)


def _add_statistics(scrape: _Scrape, horde: str, learning: LearningView, watched: list[str]) -> None:
    """A statistic with too little evidence has no series, so that it spoils no sum or average."""
    columns, measured = learning.compiled.columns_of(watched), summarise(learning.table)
    for name, diverged in zip(watched, learning.table["diverged"][columns], strict=True):
        scrape.add("diverged", diverged, horde=horde, gvf=name)
    for key in _STATISTICS:
        values = measured[key]
        for name, value in zip(watched, values[columns], strict=True):
            if not math.isnan(value):
                scrape.add(key, value, horde=horde, gvf=name)
        if len(known := values[~np.isnan(values)]):
            scrape.add_quantiles(f"horde_{key}", known, horde)


def _add_predictions(
    scrape: _Scrape, horde: str, state: HordeState, learning: LearningView, watched: list[str]
) -> None:
    streams = dict(state.streams)
    places = learning.compiled.places_of(watched)
    updated = {name: stream.updated_at or 0.0 for name, stream in streams.items()}
    # Streams that have expired make way, or a fleet's retired robots would hide those at work.
    shown = sorted(streams, key=lambda name: not streams[name].has_traces)[:_WATCHED_STREAMS]
    for stream in shown:
        with suppress(KeyError):  # It has only just begun, or been dropped.
            _add_answers(scrape, learning.latest(stream), zip(watched, places, strict=True), horde=horde, stream=stream)
    quietest = heapq.nsmallest(_QUIETEST_STREAMS, updated, key=updated.__getitem__)
    for stream in dict.fromkeys([*shown, *quietest]):
        if updated.get(stream):
            scrape.add("prediction_timestamp_seconds", updated[stream], horde=horde, stream=stream)


def _add_answers(scrape: _Scrape, answers: Floats, watched: Iterable[tuple[str, int]], horde: str, stream: str) -> None:
    is_missing, is_good = np.isnan(answers[VALUE]), answers[DOUBT] == doubts.NONE
    for trust, has_it in (("good", is_good), ("weak", ~is_good & ~is_missing), ("none", is_missing)):
        scrape.add("answers", has_it.sum(), horde=horde, stream=stream, trust=trust)
    for name, place in watched:
        labels = {"horde": horde, "gvf": name, "stream": stream}
        scrape.add("prediction", answers[VALUE, place], **labels)
        scrape.add("prediction_trusted", is_good[place], **labels)
        if not math.isnan(answers[LOW, place]):
            scrape.add("prediction_low", answers[LOW, place], **labels)
            scrape.add("prediction_high", answers[HIGH, place], **labels)
