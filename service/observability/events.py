"""Logs what changes inside hordes, by looking at them now and then: a transition pays nothing for it."""

import heapq
import time
from collections import deque
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary, ref

import numpy as np
import structlog

from gvf.engine.compiled.spec import CompiledSpec
from gvf.engine.protocols import HordeState, LearningView
from gvf.engine.scoring.faults import lost_readings
from gvf.service.observability.alarms import UnloggedAlarms
from gvf.service.registry import Registry
from gvf.service.runner import HordeRunner

_log = structlog.get_logger()
_NAMES_LOGGED = 10
_GAP_SECONDS = 60.0
# A stream is stamped as its batch begins, and its faults show as the batch is learned.
_LONGEST_BATCH_SECONDS = 30.0


@dataclass
class _Seen:
    compiled: "ref[CompiledSpec] | None" = None
    paused: bool = False
    diverged: set[str] = field(default_factory=set)
    skipping: set[str] = field(default_factory=set)
    runs: dict[str, str | None] = field(default_factory=dict)
    faulty: dict[str, set[str]] = field(default_factory=dict)
    """The signals at fault, by stream."""
    looked_at: float = 0.0
    gaps: int = 0
    gaps_logged_at: float = -_GAP_SECONDS


class EventLog:
    """Many of one event between two looks make one line, with their count and the first few names."""

    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._seen: WeakKeyDictionary[HordeRunner, _Seen] = WeakKeyDictionary()

    def look(self) -> None:
        for runner in self._registry.hordes():
            if engine := runner.engine:
                if runner not in self._seen:
                    self._seen[runner] = _first_sight(engine.state, runner.opened_at)
                _log_learning(runner.name, engine.state, self._seen[runner])
                _log_streams(runner.name, engine.state, self._seen[runner])
                _log_faults(runner.name, engine.state, self._seen[runner])
                _log_alarms(runner.name, runner.unlogged_alarms)


def _first_sight(state: HordeState, opened_at: float) -> _Seen:
    """A recovered horde's old streams and gaps are not news. Its diverged GVFs still are."""
    old = {name: stream.run for name, stream in list(state.streams.items()) if (stream.updated_at or 0) < opened_at}
    return _Seen(runs=old, gaps=state.counts.gaps if old else 0)


def _log_learning(horde: str, state: HordeState, seen: _Seen) -> None:
    learning, paused = state.learning, state.paused
    if seen.compiled and seen.compiled() is not learning.compiled:
        _log.info("spec changed", horde=horde, gvfs=len(learning.compiled.names))
    if paused != seen.paused:
        _log.info("learning paused" if paused else "learning resumed", horde=horde)
    diverged, skipping = _flagged(learning, "diverged"), _flagged(learning, "skipped")
    if names := diverged - seen.diverged:
        _log.error("gvf diverged", horde=horde, **_some(names))
    if names := seen.diverged - diverged:
        _log.info("gvf no longer diverged", horde=horde, **_some(names))
    if names := skipping - seen.skipping:
        _log.warning("gvf began to skip steps", horde=horde, **_some(names))
    seen.compiled, seen.paused, seen.diverged, seen.skipping = ref(learning.compiled), paused, diverged, skipping


def _log_streams(horde: str, state: HordeState, seen: _Seen) -> None:
    runs, gaps = {name: stream.run for name, stream in list(state.streams.items())}, state.counts.gaps
    if names := {name for name, _ in runs.items() - seen.runs.items()}:
        _log.info("stream started", horde=horde, **_some(names))
    if names := seen.runs.keys() - runs.keys():
        _log.info("stream dropped", horde=horde, **_some(names))
    seen.runs = runs
    if gaps > seen.gaps and time.monotonic() - seen.gaps_logged_at >= _GAP_SECONDS:
        _log.warning("transitions were lost", horde=horde, gaps=gaps - seen.gaps)
        seen.gaps, seen.gaps_logged_at = gaps, time.monotonic()


def _log_faults(horde: str, state: HordeState, seen: _Seen) -> None:
    reader, streams = state.compiled.observer.reader, dict(state.streams)
    since, seen.looked_at = seen.looked_at - _LONGEST_BATCH_SECONDS, time.time()
    recent = (name for name, stream in streams.items() if (stream.updated_at or 0.0) >= since or name in seen.faulty)
    faulty = {name: set(map(reader.signal_at, lost)) for name in recent if (lost := lost_readings(streams[name]))}
    before, now = ({f"{s} of {name}" for name, own in each.items() for s in own} for each in (seen.faulty, faulty))
    if names := now - before:
        _log.warning("signal faulty", horde=horde, **_some(names))
    if names := before - now:
        _log.info("signal no longer faulty", horde=horde, **_some(names))
    seen.faulty = faulty


def _log_alarms(horde: str, unlogged: UnloggedAlarms) -> None:
    # Ends are taken first, so that none is logged before its beginning.
    ended, began = _taken(unlogged.ended), _taken(unlogged.began)
    if began:
        _log.warning("alarm began", horde=horde, **_some_alarms(began), reason=began[0]["reason"])
    for ending in dict.fromkeys(alarm["ending"] for alarm in ended):
        alike = [alarm for alarm in ended if alarm["ending"] == ending]
        _log.info("alarm ended", horde=horde, **_some_alarms(alike), ending=ending)


def _taken(alarms: deque[dict[str, Any]]) -> list[dict[str, Any]]:
    return [alarms.popleft() for _ in range(len(alarms))]


def _some_alarms(alarms: list[dict[str, Any]]) -> dict[str, object]:
    names = (f"#{alarm['id']} {alarm['signal']} of {alarm['stream']}" for alarm in alarms[:_NAMES_LOGGED])
    return {"count": len(alarms), "names": ", ".join(names)}


def _flagged(learning: LearningView, field: str) -> set[str]:
    return {learning.compiled.by_column[column].name for column in np.flatnonzero(learning.table[field]).tolist()}


def _some(names: set[str]) -> dict[str, object]:
    return {"count": len(names), "names": ", ".join(heapq.nsmallest(_NAMES_LOGGED, names))}
