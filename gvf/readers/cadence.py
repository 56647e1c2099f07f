"""Whether a topic speaks steadily or reports on change, told from when it speaks.

The silence of a steady topic means that something has failed. That of any other means that nothing has changed.
"""

import math
import statistics
from collections import deque

# A steady topic is silent after this many times the longest of its recent gaps, so a few lost messages do no harm.
GAPS_TO_SILENCE = 4
_RECENT_GAPS = 16
SHORTEST_SILENCE = 0.5
"""Networks and busy computers delay messages by less than this."""

# A fast topic is steady after a run of quick gaps, however uneven. A contact that bounces or a knob that is turned
# makes a shorter run.
_QUICK_GAP = 1.0
_QUICK_RUN_GAPS, _QUICK_RUN_SECONDS = 16, 2.5
# A slow one is steady when its pauses are alike. Fewer than this many are too often alike by chance.
_ALIKE_PAUSES, _ALIKE_SECONDS = 5, 8.0
_LIKENESS = 1 / 3
# A valve or a blind may report steadily for this long while it moves.
_LONGEST_BURST = 60.0


class Cadence:
    def __init__(self) -> None:
        self.heard = -math.inf
        self.is_steady = False
        self.beats = 0
        """The gaps so far, but for those that a switch ended by changing."""
        self.quick_run = 0
        """How many of those have been quick since the last gap that was not."""
        self._gaps: deque[float] = deque(maxlen=_RECENT_GAPS)
        self._pauses: deque[float] = deque(maxlen=_RECENT_GAPS)
        self._usual_pause = 0.0
        self._quick_since = 0.0
        self._last: float | None = None
        self._has_repeated = False
        self._largest_change = self._longest_run = self._longest_burst = 0.0

    @property
    def patience(self) -> float:
        """For how long after a message the next is not yet overdue, if it is steady."""
        return max(GAPS_TO_SILENCE * max([self._usual_pause, *self._gaps]), SHORTEST_SILENCE)

    def take(self, time: float, number: float | None) -> None:
        """`number` is the message's reading, if it is a single one."""
        last, self._last = self._last, number
        change = math.nan if last is None or number is None else abs(number - last)
        if self.heard == -math.inf:
            self._quick_since, self.quick_run = time, 0
        elif time > self.heard:
            # A contact that opens and closes speaks because it changed, however regularly it does so.
            self._take_gap(time, change, is_beat={last, number} != {0, 1})
        self.heard = time

    def restart(self) -> None:
        """The time until the next message is no gap of the topic's own."""
        self.heard, self._last = -math.inf, None

    def _take_gap(self, time: float, change: float, is_beat: bool) -> None:
        gap = time - self.heard
        if gap > _QUICK_GAP:
            self._judge_run(self.heard - self._quick_since, gap, change)
            self._quick_since, self.quick_run = time, 0
        else:
            self._largest_change = max(self._largest_change, change)
        self._has_repeated |= change == 0
        # One long silence must not make the next look usual.
        self._gaps.append(min(gap, self.patience) if self.is_steady else gap)
        if not is_beat:
            return
        self.beats += 1
        self.quick_run += gap <= _QUICK_GAP
        seconds = time - self._quick_since
        if self.quick_run >= _QUICK_RUN_GAPS and seconds >= _QUICK_RUN_SECONDS:
            self._pauses.clear()
            self._usual_pause, self._longest_run = 0.0, max(self._longest_run, seconds)
            self.is_steady |= seconds >= 2 * self._longest_burst
        elif gap > SHORTEST_SILENCE:
            self.is_steady |= self._take_pause(gap)

    def _take_pause(self, gap: float) -> bool:
        """Whether the pauses are alike. Shorter gaps are left out, since some senders publish in batches."""
        self._pauses.append(gap)
        usual = statistics.median_low(self._pauses)
        alike = [pause for pause in self._pauses if abs(pause - usual) <= _LIKENESS * usual]
        # Some may differ, as when a message is lost, but each that does takes one more that is alike.
        is_alike = len(alike) >= _ALIKE_PAUSES + len(self._pauses) - len(alike) and sum(alike) >= _ALIKE_SECONDS
        self._usual_pause = usual if is_alike else 0.0
        return is_alike

    def _judge_run(self, seconds: float, rest: float, change: float) -> None:
        """A run was a burst if, after a longer rest, the reading goes on from where it stopped, and never repeats."""
        may_be_burst = _QUICK_RUN_SECONDS <= seconds < rest and self._longest_run <= _LONGEST_BURST
        # The factor allows for rounding in a ramp of equal steps.
        if may_be_burst and not self._has_repeated and 0 < change <= 1.5 * self._largest_change:
            self.is_steady, self._longest_burst = False, max(self._longest_burst, seconds)
