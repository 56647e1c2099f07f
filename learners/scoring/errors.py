"""Each GVF's error against the return that really followed, at constant cost a step.

It needs no buffer. With δ made from the predictions v as they were given, Σ(G − v)² over all earlier steps, for returns
completed by the latest prediction, grows by

    sse += ρ(2δa + δ²b);   a = ργ′(a + δb);   b = ργ′²b + 1

where a and b are the `errors` and `squares` of `OpenReturns`. Off-policy this is an importance-sampled estimate. The
returns' own mean and spread follow the same way, from the discounted sums of their weights and their values. Every
step's return is weighted down by its age.
"""

import math
from typing import NamedTuple

import numpy as np

from gvf.learners.circles import nearest_turn, td_error
from gvf.learners.kernel import Floats, clamp_trace, part
from gvf.learners.records import Records
from gvf.learners.scoring import doubts
from gvf.learners.scoring.tables import GvfScores, OpenReturns, StreamScores

# The sums remember this many steps, or horizons if that is longer: a few returns of a long question say little.
_WINDOW_STEPS = 1000.0
_WINDOW_HORIZONS = 20.0
# Uneven ratios make each step worth less, so they lengthen the window. Without a bound it would never forget.
_MOST_LENGTHENING = 100.0
# With fewer samples than this, users get null in place of a number that is mostly noise.
_LEAST_EVIDENCE = 10.0
# One absurd reading must fade from the sums, and its square would make them infinite.
_LARGEST = 1e60


class Step(NamedTuple):
    """One GVF's step."""

    cumulant: float
    gamma: float
    rho: float
    level: float
    duration: float
    grace: float
    horizon: float
    """These four are for a hard horizon: the subject before the step, and times in the horizon's unit."""
    value: float
    """The answer in the state that it led to."""


@part
def add_step(gvf: GvfScores, stream: StreamScores, step: Step, period: float) -> None:
    gamma, rho, opened = step.gamma, step.rho, stream.open
    keep = 1.0 - 1.0 / _window(gvf)
    # This stream's open returns have also aged by the steps of the other streams.
    others = gvf.steps - stream.seen_steps - 1.0
    keep_open = keep * math.pow(keep, others) if others else keep
    stream.seen_steps = gvf.steps

    delta = _bounded(td_error(step.cumulant, gamma, stream.given, step.value, period))
    given = nearest_turn(_bounded(stream.given), gvf.return_mean, period)
    horizon = opened.horizon + 1.0
    gvf.count = keep * gvf.count + 1.0
    gvf.rho_sum = clamp_trace(keep * gvf.rho_sum + rho)
    gvf.rho_squares = clamp_trace(keep * gvf.rho_squares + rho * rho)
    gvf.horizon_sum = keep * gvf.horizon_sum + horizon
    gvf.td_squares = clamp_trace(keep * gvf.td_squares + rho * delta * delta)

    errors = keep_open * opened.errors
    squares = keep_open * opened.squares + 1.0
    weights = keep_open * opened.weights + 1.0
    returns = keep_open * opened.returns + given
    gvf.error_squares = clamp_trace(keep * gvf.error_squares + rho * delta * (2 * errors + delta * squares))
    # Sums about the old mean, then moved to the new one: a large offset cancels nothing.
    mean = gvf.return_mean if gvf.count > 1.0 else given
    shift = given - mean + rho * delta * weights
    growth = (given - mean) ** 2 + rho * delta * (2 * (returns - mean * weights) + delta * squares)
    gvf.return_squares = clamp_trace(keep * gvf.return_squares + growth - shift * shift / gvf.count)
    gvf.return_mean = clamp_trace(mean + shift / gvf.count)

    opened.horizon = gamma * horizon
    opened.errors = clamp_trace(rho * gamma * (errors + delta * squares))
    opened.returns = clamp_trace(rho * gamma * (returns + delta * squares))
    opened.squares = clamp_trace(rho * gamma * gamma * squares)
    opened.weights = clamp_trace(rho * gamma * weights)


@part
def close_returns(opened: OpenReturns) -> None:
    """They stay as the latest prediction completed them."""
    opened.horizon = opened.errors = opened.squares = opened.weights = opened.returns = 0.0


@part
def forget_errors(gvf: GvfScores, stream: StreamScores) -> None:
    gvf.count = gvf.rho_sum = gvf.rho_squares = gvf.horizon_sum = 0.0
    gvf.td_squares = gvf.error_squares = gvf.return_squares = 0.0
    close_returns(stream.open)


def summarise(table: Records) -> dict[str, Floats]:
    """The statistics that users see, from `GvfScores`. They are NaN where there is too little evidence."""
    with np.errstate(all="ignore"):
        ess = np.nan_to_num(np.square(table["rho_sum"]) / table["rho_squares"], posinf=0.0)
        known = np.where((ess >= _LEAST_EVIDENCE) & (table["diverged"] == 0), 1.0, np.nan)
        # Whole returns need more of the ratios than single steps do.
        is_supported = np.where(table["doubt"] == doubts.RATIOS_TOO_UNEVEN, np.nan, known)
        error = is_supported * np.sqrt(table["error_squares"] / table["count"])
        spread = is_supported * np.sqrt(table["return_squares"] / table["count"])
        error = np.where(np.isnan(table["own_error"]), error, table["own_error"])
        spread = np.where(np.isnan(table["own_spread"]), spread, table["own_spread"])
        return {
            "prediction_error": error,
            "relative_error": np.where(spread > 0, error / spread, np.nan),
            "return_std": spread,
            "td_error": known * np.sqrt(table["td_squares"] / table["rho_sum"]),
            "trace_norm": np.sqrt(table["trace_square"]),
            "follow_on": np.where(table["follow_on"] > 0, table["follow_on"], np.nan),
            "ess": ess,
            "ess_fraction": ess / table["count"],
            "coverage": summarise_scores(table["scores"])["coverage"],
        }


def summarise_scores(scores: Records) -> dict[str, Floats]:
    """From `Scores`. `bias` is the mean of the answer less its outcome."""
    known = np.where(scores["evidence"] >= _LEAST_EVIDENCE, 1.0, np.nan)
    return {
        "prediction_error": known * np.sqrt(scores["mean_squared_error"]),
        "bias": known * -scores["mean_error"],
        "coverage": np.where(scores["judged"] > 0, known - scores["missed"], np.nan),
    }


@part
def _window(gvf: GvfScores) -> float:
    """In steps."""
    if not gvf.rho_sum > 0.0:
        return _WINDOW_STEPS
    steps_per_sample = gvf.rho_squares / gvf.rho_sum * gvf.count / gvf.rho_sum
    window = max(_WINDOW_STEPS, _WINDOW_HORIZONS * gvf.horizon_sum / gvf.count)
    return window * min(steps_per_sample * steps_per_sample, _MOST_LENGTHENING)


@part
def _bounded(value: float) -> float:
    return 0.0 if math.isnan(value) else min(max(value, -_LARGEST), _LARGEST)
