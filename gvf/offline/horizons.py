"""The errors of a `value … in` or a `chance … within`, whose target is known only once its horizon has passed."""

import math

import numpy as np

from gvf.learners.circles import nearest_turn
from gvf.learners.kernel import Floats, Indices, kernel
from gvf.learners.outcomes import EVENT_BY_THEN
from gvf.learners.scoring.waiting import is_due, is_late
from gvf.offline import outcomes
from gvf.offline.luck import STRETCHES, Contest, Evidence, errors_of_the_mean
from gvf.offline.steps import ARCS, LEAST_EVIDENCE, Steps, arc_of, spread_on_circle
from gvf.questions.form import Target

# A state that waits for its horizon, and a stream's latest. Its first three values are the predictors'.
_GIVEN, _LAST, _AVERAGE, _ROW, _SLOT, _TIME, _EVENTS, _READINGS = range(8)
_STATE = 8
# The rest of a stream's table: its waiting states are a ring.
_FIRST, _WAITING, _STEPS, _WAS_NEW, _STREAM = range(_STATE, _STATE + 5)
# The totals. `_WAITS` adds up the steps for which the scored states waited, and `_LEVEL` is the first's outcome.
_SCORED, _HELD, _MEAN, _SPREAD, _RESOLVED, _FREQUENCY, _WAITS, _LEVEL, _TOTALS = range(9)
# A stretch's table: the three predictors' squared errors, then the outcomes' moments about `_LEVEL`.
_COUNT, _SUM, _SQUARES, _STRETCH = range(3, 7)


class HorizonScore:
    """A chance's naive predictors are whether its condition holds now, and how often the event has come so far."""

    def __init__(
        self, target: Target, period: float, scored: range, streams: int, plotted_rows: int, is_regular: bool
    ) -> None:
        """In a log that `is_regular`, no row means no reading. In another, it may mean that nothing has changed."""
        assert target.horizon is not None
        is_chance = target.outcome == EVENT_BY_THEN
        self._question = target.horizon.length, is_chance, period, scored.start, len(scored), is_regular
        self._streams, self._waiting = np.zeros((streams, _STREAM)), np.zeros((streams, 8, _STATE))
        self._totals, self._errors, self._arcs = np.zeros(_TOTALS), np.zeros((STRETCHES, _STRETCH)), np.zeros(ARCS)
        self.plotted = np.full((plotted_rows, 2), np.nan)
        """The target and the last reading of each slot of the plot."""

    def take(self, steps: Steps, column: int, slots: Indices) -> Floats:
        """`slots` has each message's place in the plot, or -1. Returns a record of each outcome that came."""
        done, count = 0, 0
        records = np.empty((len(slots) + int(self._streams[:, _WAITING].sum()), outcomes.WIDTH))
        while True:
            tables = self._streams, self._waiting, self._totals, self._errors, self._arcs, self.plotted, records
            done, count = _take(steps, column, done, count, slots, *self._question, *tables)
            if done == len(slots):
                return records[:count]
            self._waiting = np.tile(self._waiting, (1, 2, 1))  # Twice round, so each ring reads as before.

    def summary(self) -> dict[str, float]:
        totals, period = self._totals, self._question[2]
        count = totals[_SCORED] if totals[_SCORED] >= LEAST_EVIDENCE else math.nan
        keys = "return_std", "error", "last_reading_error", "running_average_error"
        roots = np.sqrt(np.append(totals[_SPREAD], self._errors[:, :_COUNT].sum(axis=0)) / count)
        if period:
            roots[0] = np.minimum(roots[0], spread_on_circle(self._arcs, period))
        return {"scored_rows": totals[_SCORED], "held_rows": totals[_HELD], **dict(zip(keys, roots, strict=True))}

    def evidence(self, spread: float) -> Evidence:
        learned, last, average, counts, sums, squares = self._errors.T
        constant = errors_of_the_mean(counts, sums, squares, spread)
        naive = {"last_reading": last, "running_average": average, "constant": constant}
        horizons = self._totals[_SCORED] ** 2 / max(self._totals[_WAITS], 1)
        return Evidence({name: Contest(learned, errors) for name, errors in naive.items()}, horizons)


@kernel
def _take(
    steps: Steps,
    g: int,
    start: int,
    count: int,
    slots: Indices,
    horizon: float,
    is_chance: bool,
    period: float,
    first_row: int,
    scored_rows: int,
    is_regular: bool,
    streams: Floats,
    waiting: Floats,
    totals: Floats,
    errors: Floats,
    arcs: Floats,
    plotted: Floats,
    records: Floats,
) -> tuple[int, int]:
    """Returns the message at which a stream's ring is full, or else their number, and the `count` of records."""
    room = waiting.shape[1]
    for t in range(start, len(slots)):
        now, ring = streams[steps.stream[t]], waiting[steps.stream[t]]
        arrived, is_new = steps.cumulant[t, g], not steps.held[t, g]
        if now[_WAITING] == room:
            return t, count
        if not steps.live[t, g]:
            now[_WAITING] = 0.0
        else:
            now[_STEPS] += 1.0
            if is_chance:
                now[_AVERAGE] = totals[_FREQUENCY]
            else:
                now[_LAST] = nearest_turn(steps.level[t, g], now[_AVERAGE], period)
                share = min(max(steps.duration[t, g] / horizon, 1.0 / now[_STEPS]), 1.0)
                now[_AVERAGE] += share * (now[_LAST] - now[_AVERAGE])
            for k in range(_STATE):
                ring[int(now[_FIRST] + now[_WAITING]) % room, k] = now[k]
            now[_WAITING] += 1.0
            now[_TIME] += steps.duration[t, g]
            now[_READINGS] += is_new

        while now[_WAITING]:
            state, target, is_outcome = ring[int(now[_FIRST])], arrived, is_new
            left = horizon - (now[_TIME] - state[_TIME])
            if not is_due(left, steps.duration[t, g]) and steps.gamma[t, g]:
                break
            now[_FIRST], now[_WAITING] = (now[_FIRST] + 1) % room, now[_WAITING] - 1
            # The reading nearest to the horizon came just before it.
            is_just_before = is_late(left, steps.grace[t, g]) and left + steps.duration[t, g] <= steps.grace[t, g]
            if is_late(left, steps.grace[t, g]):
                target, is_outcome = steps.level[t, g], now[_WAS_NEW] > 0 and (is_just_before or not is_regular)
            if is_chance:
                target = 1.0 if now[_EVENTS] > state[_EVENTS] or target != 0 else 0.0
                is_outcome = now[_READINGS] > state[_READINGS]
                totals[_RESOLVED] += is_outcome
                totals[_FREQUENCY] += is_outcome * (target - totals[_FREQUENCY]) / max(totals[_RESOLVED], 1.0)
            if is_outcome and state[_SLOT] >= 0:
                plotted[int(state[_SLOT]), 0], plotted[int(state[_SLOT]), 1] = target, state[_LAST]
            is_scored = state[_ROW] >= first_row and not np.isnan(state[_GIVEN])
            if is_outcome:
                record, count = records[count], count + 1
                record[outcomes.ROW], record[outcomes.GIVEN] = state[_ROW], state[_GIVEN]
                record[outcomes.KNOWN_AT] = steps.row[t] + 0.5 * (steps.row[t] == now[_ROW])
                if is_just_before:
                    record[outcomes.KNOWN_AT] = now[_ROW]
                record[outcomes.OUTCOME], record[outcomes.PRESENT] = target, state[_LAST]
                record[outcomes.TARGET] = target if is_scored else np.nan
            if is_scored:
                totals[_HELD] += not is_outcome
                if is_outcome:
                    totals[_WAITS] += now[_WAITING] + 1.0
                    stretch = (int(state[_ROW]) - first_row) * STRETCHES // scored_rows
                    _score(state, target, period, totals, errors[stretch], arcs)
        now[_EVENTS] += arrived != 0
        now[_GIVEN], now[_ROW], now[_SLOT] = steps.predictions[t, g], steps.row[t], slots[t]
        now[_LAST], now[_WAS_NEW] = arrived != 0, is_new
    return len(slots), count


@kernel
def _score(state: Floats, target: float, period: float, totals: Floats, errors: Floats, arcs: Floats) -> None:
    totals[_SCORED] += 1.0
    if period:
        arcs[arc_of(target, period)] += 1.0
        target = nearest_turn(target, totals[_MEAN], period)
    surprise = target - totals[_MEAN]
    totals[_MEAN] += surprise / totals[_SCORED]
    totals[_SPREAD] += surprise * (target - totals[_MEAN])
    if totals[_SCORED] == 1.0:
        totals[_LEVEL] = target
    errors[_COUNT] += 1.0
    errors[_SUM] += target - totals[_LEVEL]
    errors[_SQUARES] += (target - totals[_LEVEL]) ** 2
    for p in range(3):
        errors[p] += (target - nearest_turn(state[p], target, period)) ** 2
