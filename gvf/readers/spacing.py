"""How evenly a log's rows are spaced, and so whether a duration can be counted in rows."""

import numpy as np

from gvf.readers.cells import Numbers, Positions
from gvf.readers.log import Log
from gvf.readers.order import coarse_tick, usual_rate

# People round a rate, as to 0.017 for a row a minute, and a logger's loop runs a little slow.
_RATE_ERROR = 0.03
# The rows that a duration stands for may last this much more or less than it: usually, and nine times in ten.
_USUAL_ERROR, _RARE_ERROR = 0.1, 0.25
# Over fewer steps of the clock, its rounding or one missing row would pass for unevenness.
_LEAST_STEPS = 10
# So many long steps on end are a slower rate, and not lost rows or jitter.
_SLOW_STEPS = 5
# A horizon that is out by less than this share of it is as good as exact.
_UNNOTICED = 0.01


class Spacing:
    """How far apart a log's rows are, where one leads to the next."""

    def __init__(self, log: Log, episodes: Positions | None = None) -> None:
        """`episodes` numbers the rows of the sheet."""
        positions = log.by_stream()
        self._times = log.times(positions)
        steps = np.diff(self._times)
        follows = (log.previous()[positions[1:]] >= 0) & ~log.breaks[positions[:-1]] & np.isfinite(steps)
        if episodes is not None:
            follows &= np.diff(episodes[log.order[positions]]) == 0
        self._stretches, self._steps = np.append(0, np.cumsum(~follows)), steps[follows]
        self._streams = log.streams.codes[positions[1:]][follows] if log.streams else np.zeros(follows.sum(), np.int64)
        self.coarse_tick = coarse_tick(self._steps)
        usual = usual_rate(self._steps)
        self.rates = [usual, 1 / float(self._steps.mean())] if usual else []
        """That of most rows, and the average."""
        self.is_whole = bool((self._steps % 1 == 0).all())

    def has(self, rate: float) -> bool:
        return any(abs(rate / own - 1) <= _RATE_ERROR for own in self.rates)

    def can_count(self, seconds: float, rate: float) -> bool:
        """Whether so many seconds can be counted in rows at this rate."""
        if self._has_a_slow_part(rate):
            return False
        rows = max(round(seconds * rate), round(_LEAST_STEPS / np.mean(self._steps > 0)))
        errors = (self._lasting(rows) * rate / rows - 1).round(3)
        return not len(errors) or bool(
            abs(np.median(errors)) <= _USUAL_ERROR and np.quantile(abs(errors), 0.9) <= _RARE_ERROR
        )

    def counts_exactly(self, seconds: float, rate: float) -> bool:
        """Whether counting rows always finds the one that is so many seconds ahead."""
        rows = max(round(seconds * rate), 1)
        return not (np.abs(self._lasting(rows) - rows / rate) > max(0.5 / rate, _UNNOTICED * seconds)).any()

    def _has_a_slow_part(self, rate: float) -> bool:
        """Over a tenth of some stream's time. It has few rows, so a count of them would miss it."""
        is_long = self._steps * rate > 1 + _RARE_ERROR
        runs = np.cumsum(~is_long | (np.diff(self._streams, prepend=0) != 0))
        is_slow = is_long & (np.bincount(runs, is_long)[runs] >= _SLOW_STEPS)
        slow, whole = (np.bincount(self._streams, steps) for steps in (self._steps * is_slow, self._steps))
        return bool((slow > whole / 10).any())

    def _lasting(self, rows: int) -> Numbers:
        """How long each run of so many steps lasts."""
        return np.asarray((self._times[rows:] - self._times[:-rows])[self._stretches[rows:] == self._stretches[:-rows]])
