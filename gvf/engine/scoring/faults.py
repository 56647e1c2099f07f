"""Which signals have had faulty readings, and what each GVF's report says of them."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from gvf.engine.compiled.spec import CompiledSpec
from gvf.engine.observing.observations import Habits
from gvf.engine.observing.streams import Stream
from gvf.engine.scoring.marks import reach_of
from gvf.errors import shown
from gvf.learners.screen import seams
from gvf.learners.screen.sensor import DISBELIEVED, FROZEN, MISSING, REPLACED, STALE

_SIGNALS_NAMED = 20
_IF_TRUE = "check the sensor or, if that can be true, give the signal `screen: false`"
_LEFT_OUT = f"reads {{sensor.doubted:g}}, which is left out as a fault; {_IF_TRUE}"
_NOT_SENT = "has not been sent for {sensor.silence:,.0f} step(s); " + _IF_TRUE
_HINTS = {
    REPLACED: _LEFT_OUT,
    DISBELIEVED: _LEFT_OUT,
    MISSING: _NOT_SENT,
    STALE: _NOT_SENT,
    FROZEN: "has not moved for {sensor.still:,.0f} steps, and is taken to have frozen; " + _IF_TRUE,
}


def describe_faults(compiled: CompiledSpec, streams: Mapping[str, Stream]) -> dict[str, dict[str, Any]]:
    """Of each stream that has had any."""
    found = {
        name: {"clock_jumps": int(stream.habits.clock[0].jumps), "readings": dict(_counts(compiled, stream.habits))}
        for name, stream in list(streams.items())
        if stream.habits
    }
    return {name: faults for name, faults in found.items() if any(faults.values())}


def lost_readings(stream: Stream) -> list[int]:
    """The columns that have been at fault for so long that they are no longer learned from."""
    if stream.habits is None or stream.is_expired:
        return []
    flaws = stream.habits.readings["flaw"]
    return np.flatnonzero((flaws >= STALE) & (flaws <= DISBELIEVED)).tolist()


class GvfFaults:
    """What the streams' faults are to each GVF: those of the signals that its question or the features read."""

    def __init__(self, compiled: CompiledSpec, streams: Mapping[str, Stream]) -> None:
        totals: Counter[str] = Counter()
        self._hints: dict[str, str] = {}
        self._angles: dict[str, str] = {}
        for name, stream in list(streams.items()):
            if stream.habits and stream.habits.readings["faults"].any():
                totals.update(_counts(compiled, stream.habits))
                self._hints |= {} if stream.is_expired else _hints(compiled, name, stream.habits)
            if stream.habits and len(self._angles) < _SIGNALS_NAMED:
                self._angles |= _angles(compiled, stream.habits)
        named = sorted(totals, key=lambda signal: (signal not in self._hints, -totals[signal]))[:_SIGNALS_NAMED]
        self._totals = {signal: totals[signal] for signal in named}
        reaches = {signal: reach_of(compiled, signal) for signal in {*named, *self._angles}}
        self._asked = {signal: asked for signal, (asked, _) in reaches.items()}
        self._featured = {signal for signal, (_, is_featured) in reaches.items() if is_featured}

    def counts(self, column: int) -> dict[str, int]:
        totals = self._totals.items()
        return {signal: count for signal, count in totals if signal in self._featured or self._asked[signal][column]}

    def hint(self, column: int) -> str | None:
        """About a signal that is at fault now."""
        faulty = [signal for signal in self.counts(column) if signal in self._hints]
        return self._hints[max(faulty, key=lambda signal: self._asked[signal][column])] if faulty else None

    def left_out_hint(self, column: int) -> str | None:
        """For a question that seems to have nothing to foretell, which may be what was taken for its faults."""
        signal = next((signal for signal in self._totals if self._asked[signal][column]), None)
        if signal is None:
            return None
        return (
            f"{self._totals[signal]:,} reading(s) of {shown(signal)} were left out as faults. If they were true, give "
            "the signal `screen: false`."
        )

    def angle_hint(self, column: int) -> str | None:
        """About a signal that the question reads, and that seems to wrap."""
        return next((hint for signal, hint in self._angles.items() if self._asked[signal][column]), None)


def _counts(compiled: CompiledSpec, habits: Habits) -> Counter[str]:
    """How many readings of each signal were at fault."""
    counts: Counter[str] = Counter()
    for column in np.flatnonzero(habits.readings["faults"]).tolist():
        counts[compiled.observer.reader.signal_at(column)] += int(habits.readings[column].faults)
    return counts


def _hints(compiled: CompiledSpec, stream: str, habits: Habits) -> dict[str, str]:
    """For the signals whose latest reading was at fault."""
    hints = {}
    for column in np.flatnonzero(np.isin(habits.readings["flaw"], list(_HINTS)))[:_SIGNALS_NAMED].tolist():
        signal, sensor = compiled.observer.reader.signal_at(column), habits.readings[column]
        fault = _HINTS[sensor.flaw].format(sensor=sensor)
        hints[signal] = f"The signal {shown(signal)} of the stream {shown(stream)} {fault}."
    return hints


def _angles(compiled: CompiledSpec, habits: Habits) -> dict[str, str]:
    hints = {}
    for column in np.flatnonzero(habits.readings["crossings"]).tolist():
        if column not in compiled.observer.periods and (circle := seams.circle_of(habits.readings[column])):
            signal, (low, high) = compiled.observer.reader.signal_at(column), circle
            hints[signal] = (
                f"The signal {shown(signal)} jumps between {low:g} and {high:g}, as an angle does. If it is one, give "
                f"it `range: [{low:g}, {high:g}]` and `wraps: true`, and send the spec with replace=true."
            )
            if len(hints) == _SIGNALS_NAMED:
                break
    return hints
