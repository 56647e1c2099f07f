"""Whether a topic speaks steadily or reports on change, told from when it speaks and what it says.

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
# After this many quick gaps, values are probably streamed, though it is too early to call their topic steady.
_STREAMED_GAPS = 4
# A slow one is steady when its pauses are alike. Fewer than this many are too often alike by chance.
_ALIKE_PAUSES, _ALIKE_SECONDS = 5, 8.0
_LIKENESS = 1 / 3
# Or when they make a pattern of this many, as where a device reports twice in each cycle.
_PATTERN_LENGTHS, _PATTERN_LIKENESS = (2, 3, 4), 0.1
# A valve or a blind may report steadily for this long while it moves.
_LONGEST_BURST = 60.0
# A steady sensor that has moved by its last digit this often would also have stood still, and said so.
_SMALLEST_CHANGES = 10


class Cadence:
    def __init__(self) -> None:
        self.heard = -math.inf
        self.beats = 0
        """The gaps so far, but for those that a switch ended by changing."""
        self.quick_run = 0
        """How many of those have been quick since the last gap that was not."""
        self._readings = _Readings()
        self._gaps: deque[float] = deque(maxlen=_RECENT_GAPS)
        self._pauses: deque[float] = deque(maxlen=_RECENT_GAPS)
        self._is_regular = False
        self._usual_pause = self._quick_since = self._run_since = self._longest_run = 0.0
        self._rest_after: float | None = None
        """Set once it has shown that it reports on change: its `patience` then, beyond which a gap is a rest."""
        self._longest_burst = 0.0
        """While it reports on change, a regular run has to last twice as long as this to make it steady again."""

    @property
    def is_steady(self) -> bool:
        return self._is_regular and not self._readings.is_in_a_quiet_state

    @property
    def is_streamed(self) -> bool:
        return self.is_steady or self.quick_run >= _STREAMED_GAPS

    @property
    def is_a_switch(self) -> bool:
        return self._readings.is_a_switch

    @property
    def patience(self) -> float:
        """For how long after a message the next is not yet overdue, if it is steady."""
        return max(GAPS_TO_SILENCE * max([self._usual_pause, *self._gaps]), SHORTEST_SILENCE)

    def take(self, time: float, number: float | None) -> None:
        """`number` is the message's reading, if it is a single one."""
        self._readings.take(number)
        if self.heard == -math.inf:
            self._quick_since = self._run_since = time
            self.quick_run = 0
        elif time > self.heard:
            self._take_gap(time, time - self.heard)
        self.heard = time

    def restart(self) -> None:
        """The time until the next message is no gap of the topic's own."""
        self.heard, self._readings.last = -math.inf, None

    def _take_gap(self, time: float, gap: float) -> None:
        if (self._is_regular or self._rest_after) and gap > (self._rest_after or self.patience):
            self._judge_run(self.heard - self._run_since, gap)
            self._run_since = time
        else:
            self._readings.note_change_within_a_run()
        if self._rest_after and self._readings.repeats:
            self._rest_after, self._longest_burst = None, 0.0
        if gap > _QUICK_GAP:
            self._quick_since, self.quick_run = time, 0
        # One long silence must not make the next look usual.
        self._gaps.append(min(gap, self.patience) if self._is_regular else gap)
        if not self._readings.has_switched:  # A contact speaks because it changed, however regularly it does so.
            self._take_beat(time, gap)

    def _take_beat(self, time: float, gap: float) -> None:
        self.beats += 1
        self.quick_run += gap <= _QUICK_GAP
        if is_regular := self.quick_run >= _QUICK_RUN_GAPS and time - self._quick_since >= _QUICK_RUN_SECONDS:
            self._pauses.clear()
            self._usual_pause = 0.0
        elif gap > SHORTEST_SILENCE:  # Shorter gaps are left out, since some senders publish in batches.
            self._pauses.append(gap)
            is_regular = self._are_pauses_alike() or self._have_pauses_a_pattern()
        if is_regular and not self._is_regular and time - self._run_since >= 2 * self._longest_burst:
            self._is_regular, self._rest_after = True, None

    def _are_pauses_alike(self) -> bool:
        usual = statistics.median_low(self._pauses)
        alike = [pause for pause in self._pauses if abs(pause - usual) <= _LIKENESS * usual]
        # Some may differ, as when a message is lost, but each that does takes one more that is alike.
        is_alike = len(alike) >= _ALIKE_PAUSES + len(self._pauses) - len(alike) and sum(alike) >= _ALIKE_SECONDS
        self._usual_pause = usual if is_alike else 0.0
        return is_alike

    def _have_pauses_a_pattern(self) -> bool:
        pauses = list(self._pauses)
        slack = _PATTERN_LIKENESS * statistics.fmean(pauses)
        return len(pauses) == _RECENT_GAPS and any(
            all(abs(later - pause) <= slack for pause, later in zip(pauses, pauses[length:], strict=False))
            for length in _PATTERN_LENGTHS
        )

    def _judge_run(self, seconds: float, rest: float) -> None:
        """It reports on change if the reading goes on from where it stopped, and has never been sent twice running.

        A noisy sensor may do that too after an outage. So the run has to be short, or its readings coarse.
        """
        readings, self._longest_run = self._readings, max(self._longest_run, seconds)
        is_short = seconds < rest and self._longest_run <= _LONGEST_BURST
        if readings.end_run() and not readings.repeats and (is_short or readings.is_coarse):
            self._is_regular, self._rest_after = False, self._rest_after or self.patience
            self._longest_burst = math.inf if readings.is_coarse else max(self._longest_burst, seconds)


class _Readings:
    """What a topic's values say of why it speaks."""

    def __init__(self) -> None:
        self.last: float | None = None
        self.is_a_switch, self.has_switched = True, False
        self.repeats = False
        """Whether it has sent a value again in the middle of a run. A valve may end a run so."""
        self._change, self._has_just_repeated = math.nan, False
        self._largest, self._smallest, self._smallest_count = 0.0, math.inf, 0
        self._repeated_states: set[float] = set()

    @property
    def is_coarse(self) -> bool:
        return self._smallest_count >= _SMALLEST_CHANGES

    @property
    def is_in_a_quiet_state(self) -> bool:
        """A motion sensor may say ON again and again, and OFF only once."""
        return self.is_a_switch and self.has_switched and self.last not in self._repeated_states

    def take(self, number: float | None) -> None:
        last, self.last = self.last, number
        self._change = math.nan if last is None or number is None else abs(number - last)
        self.is_a_switch &= number in (0, 1, None)
        self.has_switched = {last, number} == {0, 1}
        if self.is_a_switch and number is not None and number == last:
            self._repeated_states.add(number)

    def note_change_within_a_run(self) -> None:
        change = self._change
        self.repeats |= self._has_just_repeated
        self._has_just_repeated, self._largest = change == 0, max(self._largest, change)
        if math.isclose(change, self._smallest, rel_tol=0.01):  # Decimals differ by rounding.
            self._smallest_count += 1
        elif 0 < change < self._smallest:
            self._smallest, self._smallest_count = change, 1

    def end_run(self) -> bool:
        """Whether the reading after the rest is near the one before it. The half allows for rounding."""
        self._has_just_repeated = False
        return self._change <= 1.5 * self._largest
