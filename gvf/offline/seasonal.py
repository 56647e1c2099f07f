"""The errors of two more naive forecasts: the outcome at the same time a day before, and a week before.

A week of a fast log would not fit in memory. So the scores leave their records in a file, and each GVF's are gone
through at the end. Such a forecast is missing for some rows, so it meets the learned one only on those that it has.
"""

import math
from collections.abc import Sequence

import numpy as np

from gvf.learners.circles import differences
from gvf.learners.kernel import Floats, Indices
from gvf.learners.local_time import DAY, WEEK
from gvf.learners.outcomes import VALUE_THEN
from gvf.offline.outcomes import GIVEN, KNOWN_AT, OUTCOME, PRESENT, ROW, TARGET, WIDTH, outcomes_of_sum
from gvf.offline.spill import Spill
from gvf.offline.steps import LEAST_EVIDENCE
from gvf.offline.timeline import Timeline
from gvf.questions.form import Target

SEASONS = {"day_before": DAY, "week_before": WEEK}
MEASURES = ("error", "rows", "learned_error")
# On fewer of the scored rows, a lucky stretch could decide the verdict.
_LEAST_SHARE = 0.25
# A meter may be reset or corrected now and then.
_MOST_FALLS = 0.02


class SeasonalScores:
    def __init__(self, timeline: Timeline | None, targets: Sequence[Target], periods: Floats) -> None:
        self._timeline, self._targets, self._periods = timeline, targets, periods
        # What another policy would have led to is not in the log.
        own = [g for g, target in enumerate(targets) if timeline and target.policy is None]
        self._sums = [g for g in own if not targets[g].has_hard_horizon]
        # The step that ends an episode is a second message of its last row.
        self._spill = Spill(len(targets), 2 * len(timeline.times), WIDTH) if timeline and own else None

    def take_steps(self, records: Floats) -> None:
        """[GVFs, messages, `WIDTH`]. Only those of sums are kept."""
        for g in self._sums:
            self.take(g, records[g])

    def take(self, gvf: int, records: Floats) -> None:
        if self._spill:
            self._spill.append(gvf, records)

    def summary(self) -> dict[str, Floats]:
        """Each of the `MEASURES` of each season, with NaN for an error that has too little evidence."""
        found = np.tile([np.nan, 0.0, np.nan], (len(self._targets), len(SEASONS), 1))
        for g, target in enumerate(self._targets):
            if self._spill and self._timeline and len(records := self._spill.read(g)):
                series = self._timeline.series[records[:, ROW].astype(np.int64) - 1]
                records = records[np.argsort(series, kind="stable")]
                with np.errstate(all="ignore"):  # A GVF may have diverged.
                    outcomes = records if target.has_hard_horizon else outcomes_of_sum(records)
                    found[g] = _measured(self._timeline, outcomes, target, self._periods[g : g + 1])
        return {
            f"{season}_{measure}": found[:, j, k]
            for j, season in enumerate(SEASONS)
            for k, measure in enumerate(MEASURES)
        }


def _measured(timeline: Timeline, outcomes: Floats, target: Target, circle: Floats) -> list[tuple[float, int, float]]:
    scored, known = (outcomes[np.isfinite(outcomes[:, column])] for column in (TARGET, OUTCOME))
    asking, sources = (records[:, ROW].astype(np.int64) - 1 for records in (scored, known))
    lead = 0.0
    if target.outcome == VALUE_THEN and target.horizon:
        lead = target.horizon.length * (1.0 if target.horizon.is_seconds else timeline.step)
    is_meter = target.is_steady and _keeps_rising(known[:, PRESENT], timeline.series[sources])

    def measured(period: float) -> tuple[float, int, float]:
        if timeline.step > 0.75 * period:  # The row a day before is then the last reading, or there is none.
            return math.nan, 0, math.nan
        places = timeline.same_time_before(asking, sources, known[:, KNOWN_AT] - 1, period, lead)
        now, then = scored[places >= 0], known[places[places >= 0]]
        if len(now) < max(LEAST_EVIDENCE, _LEAST_SHARE * len(scored)):
            return math.nan, len(now), math.nan

        def error(guesses: Floats) -> float:
            return float(np.sqrt(np.mean(differences(now[:, TARGET], guesses, circle) ** 2)))

        same_use = error(then[:, OUTCOME] - then[:, PRESENT] + now[:, PRESENT]) if is_meter else math.inf
        return min(error(then[:, OUTCOME]), same_use), len(now), error(now[:, GIVEN])

    return [measured(period) for period in SEASONS.values()]


def _keeps_rising(readings: Floats, series: Indices) -> bool:
    # An average's last reading comes of a division, and so differs by rounding where the meter stands still.
    changes = np.where(np.diff(series) == 0, np.diff(readings), 0.0)
    noise = 1e-11 * np.abs(readings[1:])
    return bool((changes < -noise).sum() < _MOST_FALLS * (changes > noise).sum())
