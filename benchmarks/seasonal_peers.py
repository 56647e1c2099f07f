"""Other ways to forecast a log with a clock. LightGBM and Chronos come with the `benchmarks` extra."""

import functools
import time
from typing import Any, NamedTuple

import numpy as np

from benchmarks.seasonal_logs import SeasonalLog, earlier
from gvf.learners.kernel import Floats
from gvf.learners.local_time import DAY

QUANTILES = (0.5, 0.05, 0.95)
REFIT_ROWS = 500
CONTEXT_ROWS, CONTEXT_DAYS = 1024, 21
_RECENT_ERRORS = 1000
_LAGS, _ROUNDS = 6, 200
_TREES = {"objective": "quantile", "learning_rate": 0.07, "num_leaves": 20, "max_bin": 127, "num_threads": 1}


class Forecasts(NamedTuple):
    said: Floats
    """[origins, horizons, 3]: the answer, and the low and high ends of its 90% interval."""
    seconds: float
    """Of CPU for one row's forecasts, with its share of any learning."""


def naive(log: SeasonalLog, days: int) -> Floats:
    """The reading so many days before the target, or with 0 the present one. Its latest errors give its interval."""
    said = np.empty((len(log.origins), len(log.horizons), 3))
    for k, ahead in enumerate(log.horizons):
        guesses = _as_then(log, ahead, days) if days else log.held
        guesses = np.where(np.isnan(guesses), log.held, guesses)
        errors = log.readings - earlier(guesses, ahead)
        for j, row in enumerate(log.origins):
            recent = errors[max(row + 1 - _RECENT_ERRORS, 0) : row + 1]
            said[j, k] = guesses[row] + np.r_[0.0, np.nanquantile(recent, QUANTILES[1:])]
    return said


def _as_then(log: SeasonalLog, ahead: int, days: int) -> Floats:
    """For a meter, it is the same use as then."""
    then = earlier(log.readings, days * log.day - ahead)
    return then + log.held - earlier(log.readings, days * log.day) if log.is_meter else then


def refitted_lightgbm(log: SeasonalLog) -> Forecasts:
    """A model for each horizon and quantile, fitted again to all the outcomes that are known."""
    origins, first = log.origins, 2 * len(log.times) // 3
    said, fitting, asking = np.empty((len(origins), len(log.horizons), 3)), 0.0, 0.0
    for k, ahead in enumerate(log.horizons):
        inputs, base = _better_framing(log, ahead, first)
        targets = earlier(log.readings, -ahead) - base
        for start in range(first, origins[-1] + 1, REFIT_ROWS):
            started = time.process_time()
            models = [_fitted(inputs, targets, start + 1 - ahead, quantile) for quantile in QUANTILES]
            fitted = time.process_time()
            for j in np.flatnonzero((origins >= start) & (origins < start + REFIT_ROWS)):
                row = origins[j : j + 1]
                low, middle, high = sorted(model.predict(inputs[row], num_threads=1)[0] for model in models)
                said[j, k] = base[row] + [middle, low, high]
            fitting, asking = fitting + fitted - started, asking + time.process_time() - fitted
    return Forecasts(said, fitting / (origins[-1] + 1 - first) + asking / len(origins))


def _better_framing(log: SeasonalLog, ahead: int, first: int) -> tuple[Floats, Floats]:
    """Inputs, and what the trees' answer is added to: the present reading or 0, as the rows before `first` favour."""
    split, outcomes = 4 * first // 5, earlier(log.readings, -ahead)
    tried = slice(split, first - ahead)

    def error(base: Floats) -> float:
        inputs = _inputs(log, ahead, base)
        model = _fitted(inputs, outcomes - base, split - ahead, 0.5)
        return float(np.nanmean(np.abs(model.predict(inputs[tried], num_threads=1) - (outcomes - base)[tried])))

    base = min(log.held, np.zeros(len(outcomes)), key=error)
    return _inputs(log, ahead, base), base


def _inputs(log: SeasonalLog, ahead: int, base: Floats) -> Floats:
    held, target_times = log.held, log.times + ahead * log.step
    as_then = [_as_then(log, ahead, days) for days in (1, 2, 3, 4, 5, 6, 7, 14)]
    sums = np.cumsum(held)
    averages = [(sums - earlier(sums, rows)) / rows for rows in (log.day // 4, log.day, 7 * log.day)]
    levels = [*(earlier(held, lag) for lag in range(_LAGS)), *averages, *as_then, np.mean(as_then[:7], axis=0)]
    changes = [held - earlier(held, rows) for rows in (1, log.day, 7 * log.day)]
    changes_then = [as_then[k] - earlier(held, days * log.day) for k, days in ((0, 1), (6, 7))]
    calendar = [target_times % DAY, (target_times // DAY + 3) % 7]
    told = [earlier(column, rows) for column in log.known_ahead.T for rows in (-ahead, 0, log.day - ahead)]
    present = [] if log.is_meter else [held]
    return np.column_stack([*(level - base for level in levels), *changes, *changes_then, *calendar, *told, *present])


def _fitted(inputs: Floats, targets: Floats, rows: int, quantile: float) -> Any:
    import lightgbm

    known = np.flatnonzero(np.isfinite(targets[:rows]))
    settings = _TREES | {"alpha": quantile, "verbose": -1}
    return lightgbm.train(settings, lightgbm.Dataset(inputs[known], targets[known]), _ROUNDS)


def chronos_2(log: SeasonalLog) -> Forecasts:
    _chronos_pipeline()
    said, started = np.empty((len(log.origins), len(log.horizons), 3)), time.process_time()
    for j, row in enumerate(log.origins):
        base = log.readings[row] if log.is_meter else 0.0  # float32 would blur a meter's last digit.
        said[j] = base + _chronos_curve(log, log.readings - base, row, log.day)[np.array(log.horizons) - 1]
        if log.is_meter:  # Beside weeks of rise, one step's use is too small for it to see.
            said[j, 0] = base + _chronos_curve(log, log.readings - earlier(log.readings, 1), row, 1)[0]
    return Forecasts(said, (time.process_time() - started) / len(said))


def _chronos_curve(log: SeasonalLog, series: Floats, row: int, steps: int) -> Floats:
    """[steps, `QUANTILES`] of the series after this row."""
    context = max(CONTEXT_ROWS, CONTEXT_DAYS * log.day)
    past, future = slice(max(row + 1 - context, 0), row + 1), slice(row + 1, row + 1 + steps)
    task: dict[str, Any] = {"target": series[past]}
    for key, rows in (("past_covariates", past), ("future_covariates", future)):
        task[key] = {str(k): column[rows] for k, column in enumerate(log.known_ahead.T)}
    (quantiles,), _ = _chronos_pipeline().predict_quantiles([task], steps, sorted(QUANTILES))
    return np.asarray(quantiles[0].numpy(), np.float64)[:, [1, 0, 2]]


@functools.cache
def _chronos_pipeline() -> Any:
    import torch
    from chronos import Chronos2Pipeline

    torch.set_num_threads(1)
    return Chronos2Pipeline.from_pretrained("amazon/chronos-2", device_map="cpu")
