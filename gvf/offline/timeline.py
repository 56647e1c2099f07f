"""When a log's rows happened, and which earlier row was at the same time of day or of the week."""

from typing import NamedTuple

import numpy as np

from gvf.learners.kernel import Floats, Indices
from gvf.learners.local_time import DAY, UTC, offsets_of
from gvf.learners.scoring.waiting import GRACE
from gvf.readers.cells import filled_forward
from gvf.readers.log import Log
from gvf.spec.asks import Rate
from gvf.spec.models import HordeSpec

# Where the latest day has no such row, as after a weekend or an outage, so many are tried.
_TRIES = 8


class Timeline(NamedTuple):
    times: Floats
    series: Indices
    """Both by position. A series is a stream's rows for as long as its clock does not go back."""
    step: float
    zone: str

    def same_time_before(
        self, asking: Indices, known: Indices, known_at: Floats, period: float, lead: float
    ) -> Indices:
        """For each position that is `asking`, the place in `known` of the latest at the same time, or -1.

        `known` are positions, by series, whose outcomes came at the positions `known_at`. Those that had not yet come
        are passed over. It is the times `lead` later that are the same on the wall, by whole periods.
        """
        series, times, slack = self.series[asking], self.times[asking], GRACE * self.step
        # Complex numbers sort by their real part first, so one search serves all series.
        moments, their_times = self.series[known] + 1j * self.times[known], self.times[known]
        first = np.searchsorted(moments.real, series)
        last = np.searchsorted(moments.real + 1j * known_at, series + 1j * asking, "right") - 1
        found, waiting = np.full(len(asking), -1), np.flatnonzero(last >= first)
        periods = np.maximum((times[waiting] - their_times[last[waiting]]) // period, 1)
        for _ in range(_TRIES):
            then = times[waiting] - periods * period
            then += self._offset(times[waiting] + lead) - self._offset(then + lead)
            after = np.searchsorted(moments, series[waiting] + 1j * then)
            earlier, later = (np.clip(k, first[waiting], last[waiting]) for k in (after - 1, after))
            nearest = np.where(then - their_times[earlier] < their_times[later] - then, earlier, later)
            is_near = np.abs(their_times[nearest] - then) <= slack
            found[waiting[is_near]] = nearest[is_near]
            waiting, periods = waiting[~is_near], periods[~is_near] + 1
        return found

    def _offset(self, times: Floats) -> Floats:
        starts, offsets = offsets_of(self.zone)
        return np.asarray(offsets[np.searchsorted(starts, times, "right") - 1])


def timeline_of(log: Log, spec: HordeSpec) -> Timeline | None:
    """None unless the log's clock, or else the spec's rate, shows a series that lasts for over a day."""
    streams = log.streams.codes if log.streams else np.zeros(log.rows, np.int64)
    by_stream = log.by_stream()
    # A bare number may count anything, unless the spec takes it for seconds.
    if log.clock and log.has_seconds and (not log.clock.is_assumed or spec.time in list(spec.signals)):
        times, step, zone = filled_forward(log.times()[by_stream]), log.usual_step(), spec.time_zone or UTC
    elif isinstance(spec.time, Rate):
        times, step, zone = np.arange(log.rows) / spec.time.rate, 1 / spec.time.rate, UTC
    else:
        return None
    is_first = np.append(True, (np.diff(streams[by_stream]) != 0) | ~(np.diff(times) >= 0))
    spans = times[np.append(is_first[1:], True)] - times[is_first]
    if not step or not (spans > DAY).any():
        return None
    places = np.argsort(by_stream)
    return Timeline(np.nan_to_num(times)[places], np.cumsum(is_first)[places], step, zone)
