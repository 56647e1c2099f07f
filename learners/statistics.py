"""Each GVF's statistics and health, at constant cost a step.

The error against the return that really followed needs no buffer. With δ made from the predictions v as
they were given, Σ(G − v)² over all earlier steps, for returns completed by the latest prediction, grows by

    sse += ρ(2δa + δ²b);   a = ργ′(a + δb);   b = ργ′²b + 1

Off-policy this is an importance-sampled estimate. The returns' own mean and spread follow the same way,
from the discounted sums of their weights and their values. Every step's return is weighted down by its age.
"""

import math

import numpy as np

from gvf.learners.kernel import Floats, Indices, clamp_trace, kernel

# A horde's table has these rows, and a column for each GVF. Checkpoints store it, so rows are only added.
(
    STEPS,
    SKIPPED,
    SKIP_REASON,
    EVENTS,
    TERMINATIONS,
    DIVERGED,
    STRIKES,
    LARGEST_CUMULANT,
    LONGEST_HORIZON,
    COUNT,
    RHO_SUM,
    RHO_SQUARES,
    HORIZON_SUM,
    TD_SQUARES,
    ERROR_SQUARES,
    RETURN_MEAN,
    RETURN_SQUARES,
    TRACE_SQUARE,
    FOLLOW_ON,
) = range(19)
ROWS = 19
# A stream's table: its latest predictions, and sums over its returns that are still open.
GIVEN, SEEN_STEPS, HORIZON, OPEN_ERRORS, OPEN_SQUARES, OPEN_WEIGHTS, OPEN_RETURNS = range(7)
STREAM_ROWS = 7
# The first rows of a step's inputs, in the order of `Step`'s fields.
CUMULANT, GAMMA_NEXT, RHO, LAMBDA, LAMBDA_NEXT, INTEREST, SCALED, LIVE = range(8)

_WINDOW_STEPS = 1000.0
_WINDOW_HORIZONS = 20.0
_MOST_LENGTHENING = 100.0
_LEAST_EVIDENCE = 10.0
# A prediction has diverged once it has been this many times beyond any sum of the cumulant on some recent steps.
_FAR_BEYOND = 1e4
_MOST_STRIKES = 10
_PARDON = 0.02


@kernel
def mask_invalid(inputs: Floats, table: Floats) -> None:
    """Sets `LIVE`. Zeroes the inputs of a GVF that has diverged or has an invalid one, and counts the skip."""
    for g in range(inputs.shape[1]):
        inputs[LIVE, g] = 1.0 - table[DIVERGED, g]
    for row in (GAMMA_NEXT, CUMULANT, RHO, LAMBDA, LAMBDA_NEXT, INTEREST):
        low = -np.finfo(np.float64).max if row == CUMULANT else 0.0
        high = 1.0 if row in (GAMMA_NEXT, LAMBDA, LAMBDA_NEXT) else np.finfo(np.float64).max
        for g in range(inputs.shape[1]):
            if not low <= inputs[row, g] <= high and inputs[LIVE, g]:
                inputs[LIVE, g] = 0.0
                table[SKIPPED, g] += 1.0
                table[SKIP_REASON, g] = row
    for g in range(inputs.shape[1]):
        if not inputs[LIVE, g]:
            for row in range(len(inputs)):
                inputs[row, g] = 0.0


@kernel
def record(inputs: Floats, predictions: Floats, table: Floats, stream: Floats, norm_ratio: float) -> None:
    """Takes in one step, whose `predictions` for the next state become the stream's latest.

    `norm_ratio`, at least 1, is how many times longer than usual φ′ is: a glitch in the features is no divergence.
    """
    for g in range(len(predictions)):
        given, stream[GIVEN, g] = stream[GIVEN, g], predictions[g]
        cumulant, gamma, rho = inputs[CUMULANT, g], inputs[GAMMA_NEXT, g], inputs[RHO, g]
        if not inputs[LIVE, g]:
            for row in range(HORIZON, STREAM_ROWS):
                stream[row, g] = 0.0
            continue
        table[EVENTS, g] += cumulant != 0.0
        table[TERMINATIONS, g] += gamma == 0.0

        horizon = stream[HORIZON, g] + 1.0
        stream[HORIZON, g] = gamma * horizon
        table[LARGEST_CUMULANT, g] = max(table[LARGEST_CUMULANT, g], abs(cumulant))
        table[LONGEST_HORIZON, g] = max(table[LONGEST_HORIZON, g], horizon)
        bound = _FAR_BEYOND * norm_ratio * table[LARGEST_CUMULANT, g] * table[LONGEST_HORIZON, g]
        table[STRIKES, g] = max(table[STRIKES, g] + (1.0 if abs(predictions[g]) > bound else -_PARDON), 0.0)
        if not math.isfinite(predictions[g]) or table[STRIKES, g] >= _MOST_STRIKES:
            table[DIVERGED, g] = 1.0

        window = _WINDOW_STEPS
        if table[RHO_SUM, g] > 0.0:
            per_sample = table[RHO_SQUARES, g] / table[RHO_SUM, g] * table[COUNT, g] / table[RHO_SUM, g]
            window = max(window, _WINDOW_HORIZONS * table[HORIZON_SUM, g] / table[COUNT, g])
            window *= min(per_sample * per_sample, _MOST_LENGTHENING)
        keep = 1.0 - 1.0 / window
        table[STEPS, g] += 1.0
        others = table[STEPS, g] - stream[SEEN_STEPS, g] - 1.0
        keep_open = keep * math.pow(keep, others) if others else keep
        stream[SEEN_STEPS, g] = table[STEPS, g]

        # Bounded, so that one absurd reading fades from the sums instead of making them infinite.
        given, delta = _bounded(given), _bounded(cumulant + gamma * predictions[g] - given)
        count = table[COUNT, g] = keep * table[COUNT, g] + 1.0
        table[RHO_SUM, g] = clamp_trace(keep * table[RHO_SUM, g] + rho)
        table[RHO_SQUARES, g] = clamp_trace(keep * table[RHO_SQUARES, g] + rho * rho)
        table[HORIZON_SUM, g] = keep * table[HORIZON_SUM, g] + horizon
        table[TD_SQUARES, g] = clamp_trace(keep * table[TD_SQUARES, g] + rho * delta * delta)

        errors, squares = keep_open * stream[OPEN_ERRORS, g], keep_open * stream[OPEN_SQUARES, g] + 1.0
        weights, returns = (keep_open * stream[OPEN_WEIGHTS, g] + 1.0, keep_open * stream[OPEN_RETURNS, g] + given)
        table[ERROR_SQUARES, g] = clamp_trace(
            keep * table[ERROR_SQUARES, g] + rho * delta * (2 * errors + delta * squares)
        )
        # Sums about the old mean, then moved to the new one: a large offset cancels nothing.
        mean = table[RETURN_MEAN, g] if count > 1.0 else given
        shift = given - mean + rho * delta * weights
        growth = (given - mean) ** 2 + rho * delta * (2 * (returns - mean * weights) + delta * squares)
        table[RETURN_SQUARES, g] = clamp_trace(keep * table[RETURN_SQUARES, g] + growth - shift * shift / count)
        table[RETURN_MEAN, g] = clamp_trace(mean + shift / count)

        stream[OPEN_ERRORS, g] = clamp_trace(rho * gamma * (errors + delta * squares))
        stream[OPEN_RETURNS, g] = clamp_trace(rho * gamma * (returns + delta * squares))
        stream[OPEN_SQUARES, g] = clamp_trace(rho * gamma * gamma * squares)
        stream[OPEN_WEIGHTS, g] = clamp_trace(rho * gamma * weights)


@kernel
def published(predictions: Floats, table: Floats, columns: Indices) -> Floats:
    """The predictions of these columns, with NaN for each that is not to be trusted as a number."""
    values = np.empty(len(columns))
    for k, g in enumerate(columns):
        values[k] = predictions[g] if math.isfinite(predictions[g]) and not table[DIVERGED, g] else math.nan
    return values


@kernel
def _bounded(value: float) -> float:
    return 0.0 if math.isnan(value) else min(max(value, -1e60), 1e60)


def summarise(table: Floats) -> dict[str, Floats]:
    """The statistics of each column, with NaN where there is too little evidence."""
    with np.errstate(all="ignore"):
        ess = np.nan_to_num(np.square(table[RHO_SUM]) / table[RHO_SQUARES], posinf=0.0)
        known = np.where((ess >= _LEAST_EVIDENCE) & (table[DIVERGED] == 0), 1.0, np.nan)
        error = known * np.sqrt(table[ERROR_SQUARES] / table[COUNT])
        spread = known * np.sqrt(table[RETURN_SQUARES] / table[COUNT])
        return {
            "prediction_error": error,
            "relative_error": np.where(spread > 0, error / spread, np.nan),
            "return_std": spread,
            "td_error": known * np.sqrt(table[TD_SQUARES] / table[RHO_SUM]),
            "trace_norm": np.sqrt(table[TRACE_SQUARE]),
            "follow_on": np.where(table[FOLLOW_ON] > 0, table[FOLLOW_ON], np.nan),
            "ess": ess,
            "ess_fraction": ess / table[COUNT],
        }
