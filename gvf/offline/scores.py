"""The error of each prediction, and of naive ones, against the returns that really followed.

As in `gvf.learners.statistics`, no return is stored. With δ made from a predictor's own values, and w = 1 on the rows
that are scored, Σw(G − v)² grows at each step by

    b += w;   sse += ρ(2δa + δ²b);   a = ργ′(a + δb);   b = ργ′²b

Where the stream breaks off, the learned prediction completes every predictor's returns, so all meet the same G.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gvf.learners.kernel import Floats, clamp_trace, kernel

LEARNED, LAST, AVERAGE, _CONSTANT = range(4)
_GAMMA_SUM, _STEPS, _OPEN_SQUARES, _OPEN_WEIGHTS, _SCORED, _OFFSETS, _RHO_SUM, _RHO_SQUARES, _DISCOUNTS = range(9)
_BLOCKS = 8
# A row is scored only if the log's end cuts less than this from its return.
_MOST_CUT = 0.01
LEAST_EVIDENCE = 10


class Steps(NamedTuple):
    """A batch of messages, each array being [messages, GVFs]. The rest is about the step into each state."""

    predictions: Floats
    cumulant: Floats
    gamma: Floats
    rho: Floats
    live: Floats
    """0 where there was no step, or the GVF skipped it."""
    level: Floats
    duration: Floats
    """These two are for hard horizons: the signal before the step, and the step's length."""


class Scores:
    def __init__(self, gvfs: int, rows: int) -> None:
        self.first_row = 2 * rows // 3 + 1
        self._rows = rows
        self._values, self._open = np.zeros((4, gvfs)), np.zeros((4, gvfs))
        self._sums, self._errors = np.zeros((9, gvfs)), np.zeros((_BLOCKS, 4, gvfs))

    def take(self, steps: Steps, rows: NDArray[np.int64], is_last: NDArray[np.bool_]) -> Floats:
        """`is_last` marks the states from which no step follows. Returns the `LAST` predictor's values."""
        state = self._values, self._open, self._sums, self._errors
        return _take(steps, rows, is_last, self.first_row, self._rows, *state)

    def summary(self, off_policy: NDArray[np.bool_]) -> dict[str, Floats]:
        """Root mean squares, with NaN where there is too little evidence."""
        sums, total = self._sums, self._errors.sum(axis=0)
        with np.errstate(all="ignore"):
            known = (sums[_SCORED] >= LEAST_EVIDENCE) & (sums[_RHO_SUM] ** 2 / sums[_RHO_SQUARES] >= LEAST_EVIDENCE)
            # An importance-sampled sum that its own parts disagree on is no estimate.
            is_noise = off_policy & (self._errors.std(axis=0, ddof=1) * np.sqrt(_BLOCKS) > total / 2)
            squares = np.where(off_policy, total, np.maximum(total, 0.0)) / sums[_SCORED]
            squares[is_noise | ~known] = np.nan
            mean = sums[_OFFSETS] / sums[_SCORED]
            variance = squares[_CONSTANT] - mean**2
            is_flat = np.abs(variance) <= 1e-12 * squares[_CONSTANT] + (1e-12 * self._values[_CONSTANT]) ** 2
            errors = np.sqrt(squares)
            return {
                "scored_rows": sums[_SCORED],
                "return_std": np.where(is_flat, 0.0, np.sqrt(variance)),
                "error": errors[LEARNED],
                "last_reading_error": errors[LAST],
                "running_average_error": errors[AVERAGE],
            }


@kernel
def _take(
    steps: Steps,
    rows: NDArray[np.int64],
    is_last: NDArray[np.bool_],
    first_row: int,
    last_row: int,
    values: Floats,
    open_errors: Floats,
    sums: Floats,
    errors: Floats,
) -> Floats:
    repeats, after = np.empty(steps.predictions.shape), np.empty(4)
    for t in range(len(rows)):
        block = max(rows[t] - first_row, 0) * _BLOCKS // (last_row - first_row + 1)
        for g in range(values.shape[1]):
            cumulant, gamma, rho = steps.cumulant[t, g], steps.gamma[t, g], steps.rho[t, g]
            if not steps.live[t, g]:
                values[LEARNED, g] = steps.predictions[t, g]
                open_errors[:, g] = sums[_OPEN_SQUARES, g] = sums[_OPEN_WEIGHTS, g] = 0.0
                repeats[t, g] = values[LAST, g]
                continue
            sums[_GAMMA_SUM, g] += gamma
            sums[_STEPS, g] += 1.0
            usual = sums[_GAMMA_SUM, g] / sums[_STEPS, g]
            # Where γ is 0 or 1, the chance of ending so far stands in for 1 − γ.
            ending = 1.0 - gamma if 0.0 < gamma < 1.0 else max(1.0 - usual, 1.0 / sums[_STEPS, g])
            keep = min(usual, 1.0 - 1.0 / sums[_STEPS, g])
            after[LEARNED], after[LAST] = steps.predictions[t, g], cumulant / ending
            if 0.0 < gamma < 1.0:
                sums[_DISCOUNTS, g] = 1.0
            elif sums[_DISCOUNTS, g]:  # An ending, or a step of no duration, says nothing of the usual step.
                after[LAST] = values[LAST, g]
            after[AVERAGE] = after[LAST] + keep * (values[AVERAGE, g] - after[LAST])
            if not sums[_SCORED, g]:  # Any constant gives the returns' spread; a near one cancels least.
                values[_CONSTANT, g] = values[LAST, g]
            after[_CONSTANT] = values[_CONSTANT, g]

            if rows[t] > first_row:
                weight = 1.0 if usual ** (last_row - rows[t] + 1) < _MOST_CUT else 0.0
                squares, weights = sums[_OPEN_SQUARES, g] + weight, sums[_OPEN_WEIGHTS, g] + weight
                for p in range(4):
                    delta = cumulant + gamma * after[LEARNED if is_last[t] else p] - values[p, g]
                    errors[block, p, g] += rho * delta * (2.0 * open_errors[p, g] + delta * squares)
                    open_errors[p, g] = clamp_trace(rho * gamma * (open_errors[p, g] + delta * squares))
                    if p == _CONSTANT:
                        sums[_OFFSETS, g] += rho * delta * weights
                sums[_OPEN_SQUARES, g] = clamp_trace(rho * gamma * gamma * squares)
                sums[_OPEN_WEIGHTS, g] = clamp_trace(rho * gamma * weights)
                sums[_SCORED, g] += weight
                sums[_RHO_SUM, g] += rho
                sums[_RHO_SQUARES, g] += rho * rho
            for p in range(4):
                values[p, g] = after[p]
            repeats[t, g] = after[LAST]
    return repeats
