"""The errors of two more naive forecasts: the outcome at the same time a day before, and a week before.

Such a forecast is missing for some rows, so it meets the learned one only on those that it has.
"""

import math

import numpy as np

from gvf.learners.circles import differences
from gvf.learners.kernel import Floats, Indices
from gvf.learners.local_time import DAY, WEEK
from gvf.learners.outcomes import VALUE_THEN
from gvf.offline.luck import STRETCHES, Contest
from gvf.offline.outcomes import GIVEN, KNOWN_AT, OUTCOME, PRESENT, ROW, TARGET
from gvf.offline.steps import LEAST_EVIDENCE
from gvf.offline.timeline import Timeline
from gvf.questions.form import Target

SEASONS = {"day_before": DAY, "week_before": WEEK}
MEASURES = ("error", "rows", "learned_error")
# On fewer of the scored rows, a lucky stretch could decide the verdict.
_LEAST_SHARE = 0.25
# A meter may be reset or corrected now and then.
_MOST_FALLS = 0.02
_Found = tuple[tuple[float, int, float], Contest | None]


def seasonal_scores(
    timeline: Timeline | None, outcomes: Floats, target: Target, period: float
) -> tuple[dict[str, float], dict[str, Contest]]:
    """Each of the `MEASURES` of each season, with NaN for an error that has too little evidence, and the contests."""
    found: list[_Found] = [((math.nan, 0, math.nan), None)] * len(SEASONS)
    if timeline and len(outcomes):
        found = _measured(timeline, outcomes, target, np.array([period]))
    measures = {
        f"{season}_{measure}": figure
        for season, (figures, _) in zip(SEASONS, found, strict=True)
        for measure, figure in zip(MEASURES, figures, strict=True)
    }
    return measures, {season: contest for season, (_, contest) in zip(SEASONS, found, strict=True) if contest}


def _measured(timeline: Timeline, outcomes: Floats, target: Target, circle: Floats) -> list[_Found]:
    scored, known = (outcomes[np.isfinite(outcomes[:, column])] for column in (TARGET, OUTCOME))
    asking, sources = (records[:, ROW].astype(np.int64) - 1 for records in (scored, known))
    lead = 0.0
    if target.outcome == VALUE_THEN and target.horizon:
        lead = target.horizon.length * (1.0 if target.horizon.is_seconds else timeline.step)
    is_meter = target.is_steady and _keeps_rising(known[:, PRESENT], timeline.series[sources])

    def measured(period: float) -> _Found:
        if timeline.step > 0.75 * period:  # The row a day before is then the last reading, or there is none.
            return (math.nan, 0, math.nan), None
        places = timeline.same_time_before(asking, sources, known[:, KNOWN_AT] - 1, period, lead)
        now, then = scored[places >= 0], known[places[places >= 0]]
        if len(now) < max(LEAST_EVIDENCE, _LEAST_SHARE * len(scored)):
            return (math.nan, len(now), math.nan), None

        rows = now[:, ROW].astype(np.int64)
        stretches = (rows - rows.min()) * STRETCHES // (np.ptp(rows) + 1)

        def squares(guesses: Floats) -> Floats:
            errors = differences(now[:, TARGET], guesses, circle)
            return np.bincount(stretches, errors**2, STRETCHES).astype(np.float64)

        same_use = [then[:, OUTCOME] - then[:, PRESENT] + now[:, PRESENT]] if is_meter else []
        contest = Contest(squares(now[:, GIVEN]), min(map(squares, [then[:, OUTCOME], *same_use]), key=np.sum))
        learned, naive = np.sqrt(np.sum(contest, axis=1) / len(now)).tolist()
        return (naive, len(now), learned), contest

    return [measured(period) for period in SEASONS.values()]


def _keeps_rising(readings: Floats, series: Indices) -> bool:
    # An average's last reading comes of a division, and so differs by rounding where the meter stands still.
    changes = np.where(np.diff(series) == 0, np.diff(readings), 0.0)
    noise = 1e-11 * np.abs(readings[1:])
    return bool((changes < -noise).sum() < _MOST_FALLS * (changes > noise).sum())
