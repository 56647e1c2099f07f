"""The error of each prediction, and of naive ones, against the returns that really followed.

As in the horde's own statistics, no return is stored. With δ made from a predictor's own values, and w = 1 on the rows
that are scored, Σw(G − v)² grows at each step by

    b += w;   sse += ρ(2δa + δ²b);   a = ργ′(a + δb);   b = ργ′²b

Where the stream breaks off, the learned prediction completes every predictor's returns, so all meet the same G.
An angle is unwrapped as it comes, and each prediction of it is moved to the nearest turn.
"""

import numpy as np
from numpy.typing import NDArray

from gvf.learners.circles import nearest_turn
from gvf.learners.kernel import Floats, clamp_trace, kernel
from gvf.offline import outcomes
from gvf.offline.luck import STRETCHES, Contest, Evidence, errors_of_the_mean
from gvf.offline.steps import ARCS, LEAST_EVIDENCE, Steps, arc_of, spread_on_circle

# A stream's table, for each GVF: the four predictors' values, then each one's `a`, and the rest.
LEARNED, LAST, AVERAGE, _CONSTANT = range(4)
_OPEN = 4
_OPEN_SQUARES, _OPEN_WEIGHTS, _FADE, _IS_FIT, _HAS_STEPPED, _STREAM_ROWS = range(8, 14)
# The table that all streams share.
_GAMMA_SUM, _STEPS, _SCORED, _RHO_SUM, _RHO_SQUARES, _DISCOUNTS, _LEVEL, _UNFIT, _HAS_MOVED, _SHARED_ROWS = range(10)
# A stretch's table: the four predictors' squared errors, then the sum of the constant's errors, and their number.
_OFFSETS, _COUNT, _STRETCH_ROWS = range(4, 7)
# A run of held readings that discounts what follows it to less than this is most of a return, which then means nothing.
_LEAST_FADE = 0.5


class Scores:
    def __init__(self, periods: Floats, rows: int, streams: int) -> None:
        self.first_row = 2 * rows // 3 + 1
        self._rows, self._periods, gvfs = rows, periods, len(periods)
        self._streams, self._sums = np.zeros((streams, gvfs, _STREAM_ROWS)), np.zeros((gvfs, _SHARED_ROWS))
        self._streams[:, :, _FADE] = 1.0
        self._errors = np.zeros((STRETCHES, gvfs, _STRETCH_ROWS))
        self._arcs = np.zeros((gvfs if periods.any() else 0, ARCS))

    def take(self, steps: Steps) -> Floats:
        """Returns a record of each step, as `outcomes` lays it out: [GVFs, messages, `WIDTH`]."""
        records = np.zeros((len(self._periods), len(steps.row), outcomes.WIDTH))
        tables = self._streams, self._sums, self._errors, self._arcs, records
        _take(steps, self._periods, self.first_row, self._rows, *tables)
        return records

    def summary(self, off_policy: NDArray[np.bool_]) -> dict[str, Floats]:
        """Root mean squares, with NaN where there is too little evidence."""
        sums, total = self._sums.T, self._errors.sum(axis=0).T
        with np.errstate(all="ignore"):
            known = (sums[_SCORED] >= LEAST_EVIDENCE) & (sums[_RHO_SUM] ** 2 / sums[_RHO_SQUARES] >= LEAST_EVIDENCE)
            # An importance-sampled sum that its own parts disagree on is no estimate.
            is_noise = off_policy & (self._errors.std(axis=0, ddof=1).T * np.sqrt(STRETCHES) > total / 2)
            squares = np.where(off_policy, total, np.maximum(total, 0.0)) / sums[_SCORED]
            squares[is_noise | ~known] = np.nan
            mean = total[_OFFSETS] / sums[_SCORED]
            variance = squares[_CONSTANT] - mean**2
            is_flat = np.abs(variance) <= 1e-12 * squares[_CONSTANT] + (1e-12 * sums[_LEVEL]) ** 2
            # A settled signal's returns differ only by the answers that complete them.
            is_flat |= (sums[_HAS_MOVED] == 0) & np.isfinite(variance)
            errors, spread = np.sqrt(squares[:_CONSTANT]), np.where(is_flat, 0.0, np.sqrt(variance))
        for g in np.flatnonzero(self._periods):
            spread[g] = np.minimum(spread[g], spread_on_circle(self._arcs[g], self._periods[g]))
        return {
            "scored_rows": sums[_SCORED],
            "held_rows": sums[_UNFIT],
            "return_std": spread,
            "error": errors[LEARNED],
            "last_reading_error": errors[LAST],
            "running_average_error": errors[AVERAGE],
        }

    def evidence(self, gvf: int, spread: float) -> Evidence:
        sums, (learned, last, average, squares, offsets, counts) = self._sums[gvf], self._errors[:, gvf].T
        constant = errors_of_the_mean(counts, offsets, squares, spread)
        naive = {"last_reading": last, "running_average": average, "constant": constant}
        horizons = sums[_SCORED] * (1 - sums[_GAMMA_SUM] / max(sums[_STEPS], 1))
        return Evidence({name: Contest(learned, errors) for name, errors in naive.items()}, horizons)


@kernel
def _take(
    steps: Steps,
    periods: Floats,
    first_row: int,
    last_row: int,
    streams: Floats,
    shared: Floats,
    errors: Floats,
    arcs: Floats,
    records: Floats,
) -> None:
    after = np.empty(4)
    for t in range(len(steps.row)):
        block, s = max(steps.row[t] - first_row, 0) * STRETCHES // (last_row - first_row + 1), steps.stream[t]
        for g in range(len(periods)):
            cumulant, gamma, rho = steps.cumulant[t, g], steps.gamma[t, g], steps.rho[t, g]
            is_held, period = steps.held[t, g], periods[g]
            after[LEARNED], records[g, t, outcomes.ROW] = steps.predictions[t, g], steps.row[t]
            # A row is fit to be scored if its reading is new, and the one before it was not held for long.
            fade = streams[s, g, _FADE] * gamma if is_held else 1.0
            was_fit = streams[s, g, _IS_FIT] > 0 and fade >= _LEAST_FADE
            streams[s, g, _IS_FIT] = not is_held and streams[s, g, _FADE] >= _LEAST_FADE
            streams[s, g, _FADE] = fade
            if not steps.live[t, g] or np.isnan(after[LEARNED]) or np.isnan(streams[s, g, LEARNED]):
                for k in range(_OPEN, _FADE):
                    streams[s, g, k] = 0.0
                if period and not np.isnan(after[LEARNED]):
                    streams[s, g, LAST] = nearest_turn(streams[s, g, LAST], after[LEARNED], period)
                    streams[s, g, AVERAGE] = nearest_turn(streams[s, g, AVERAGE], after[LEARNED], period)
                streams[s, g, LEARNED] = records[g, t, outcomes.GIVEN] = after[LEARNED]
                records[g, t, outcomes.PRESENT] = streams[s, g, LAST]
                continue

            shared[g, _GAMMA_SUM] += gamma
            shared[g, _STEPS] += 1.0
            streams[s, g, _HAS_STEPPED] += 1.0
            usual = shared[g, _GAMMA_SUM] / shared[g, _STEPS]
            # Where γ is 0 or 1, the chance of ending so far stands in for 1 − γ.
            ending = 1.0 - gamma if 0.0 < gamma < 1.0 else max(1.0 - usual, 1.0 / shared[g, _STEPS])
            keep = min(usual, 1.0 - 1.0 / streams[s, g, _HAS_STEPPED])
            after[LAST] = cumulant / ending
            if 0.0 < gamma < 1.0:
                shared[g, _DISCOUNTS] = 1.0
            elif shared[g, _DISCOUNTS]:  # An ending, or a step of no duration, says nothing of the usual step.
                after[LAST] = streams[s, g, LAST]
            if period and gamma < 1.0:
                near = streams[s, g, LAST if streams[s, g, _HAS_STEPPED] > 1 else LEARNED]
                after[LAST] = nearest_turn(cumulant / (1.0 - gamma), near, period)
                cumulant = (1.0 - gamma) * after[LAST]
            after[LEARNED] = nearest_turn(after[LEARNED], after[LAST], period)
            after[AVERAGE] = after[LAST] + keep * (streams[s, g, AVERAGE] - after[LAST])
            if not shared[g, _SCORED]:  # Any constant gives the returns' spread; a near one cancels least.
                shared[g, _LEVEL] = streams[s, g, LAST]
            streams[s, g, _CONSTANT] = after[_CONSTANT] = shared[g, _LEVEL]

            flags = outcomes.IS_STEP + outcomes.IS_STALE * (fade < _LEAST_FADE)
            if steps.row[t] > first_row:
                is_cut = steps.is_last[t] or fade < _LEAST_FADE
                # At a stream's first row the naive predictors have seen no reading, and any prediction would beat them.
                is_fair = was_fit and streams[s, g, _HAS_STEPPED] > 1
                weight = 1.0 if is_fair and usual ** steps.rows_left[t] < outcomes.MOST_CUT else 0.0
                squares, weights = streams[s, g, _OPEN_SQUARES] + weight, streams[s, g, _OPEN_WEIGHTS] + weight
                onward = 0.0 if is_cut else rho * gamma
                for p in range(4):
                    delta = cumulant + gamma * after[LEARNED if is_cut else p] - streams[s, g, p]
                    errors[block, g, p] += rho * delta * (2.0 * streams[s, g, _OPEN + p] + delta * squares)
                    streams[s, g, _OPEN + p] = clamp_trace(onward * (streams[s, g, _OPEN + p] + delta * squares))
                    if p == _CONSTANT:
                        errors[block, g, _OFFSETS] += rho * delta * weights
                streams[s, g, _OPEN_SQUARES] = clamp_trace(onward * gamma * squares)
                streams[s, g, _OPEN_WEIGHTS] = clamp_trace(onward * weights)
                shared[g, _SCORED] += weight
                errors[block, g, _COUNT] += weight
                flags += outcomes.IS_SCORED * (weight > 0)
                shared[g, _UNFIT] += not was_fit
                is_level = abs(after[LAST] - shared[g, _LEVEL]) <= 1e-12 * abs(after[LAST])
                shared[g, _HAS_MOVED] += shared[g, _SCORED] > 0 and not (is_level and 0.0 < gamma < 1.0)
                shared[g, _RHO_SUM] += rho
                shared[g, _RHO_SQUARES] += rho * rho
                if period and weight:
                    arcs[g, arc_of(after[AVERAGE], period)] += 1.0
            for p in range(4):
                streams[s, g, p] = after[p]
            records[g, t, outcomes.GIVEN], records[g, t, outcomes.PRESENT] = after[LEARNED], after[LAST]
            records[g, t, outcomes.CUMULANT], records[g, t, outcomes.GAMMA] = cumulant, gamma
            records[g, t, outcomes.FLAGS] = flags
            if steps.is_last[t] and gamma:  # After a gap or a truncation, they start afresh too.
                streams[s, g, _HAS_STEPPED] = 0.0
