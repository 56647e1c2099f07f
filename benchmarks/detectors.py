"""The product's alarms and the textbook detectors, behind one interface.

A detector takes a run, and how many of its first rows are known to be healthy. For each row it gives the sensor that it
blames, or `QUIET`. None sees a label, or flags a row for what came later.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

import gvf
from gvf.learners.kernel import Floats, Indices

QUIET = -1
# The share of the variance that the principal components keep.
EXPLAINED = 0.9
# The share of healthy rows that the strict limits should flag, to match the alarms' default aim.
_STRICT = 0.001
_ROWS_AT_ONCE = 1000


class Run(NamedTuple):
    readings: Floats
    commands: Floats
    """[rows, commands]: those that led to each row. There may be none."""


Detector = Callable[[Run, int], Indices]


def product(run: Run, healthy_rows: int) -> Indices:
    """It is not told how many rows are healthy. An alarm's rows all have the sensor that it blamed most."""
    rows, sensors = run.readings.shape
    spec: dict[str, Any] = {"signals": {"x": {"size": sensors}}, "alarms": {}}
    transitions: list[dict[str, Any]] = [{"next_obs": {"x": row}} for row in run.readings.tolist()]
    if run.commands.size:
        spec["actions"] = {"size": run.commands.shape[1]}
        for transition, action in zip(transitions[1:], run.commands[1:].tolist(), strict=True):
            transition["action"] = action
    horde, alarms = gvf.Horde(spec), {}
    for start in range(0, rows, _ROWS_AT_ONCE):
        horde.send(transitions[start : start + _ROWS_AT_ONCE], reply="none")
        alarms |= {alarm["id"]: alarm for alarm in horde.alarms()}
    blamed = np.full(rows, QUIET)
    for _, alarm in sorted(alarms.items()):
        blamed[alarm["first"] : rows if alarm["last"] is None else alarm["last"] + 1] = alarm["index"]
    return blamed


def rolling_z(run: Run, window: int, is_strict: bool = False) -> Indices:
    """Each reading against the mean and spread of the window before it. The strict limit is Bonferroni's."""
    centred = run.readings - run.readings[:window].mean(axis=0)
    sums = np.cumsum(np.pad([centred, centred**2], ((0, 0), (1, 0), (0, 0))), axis=1)
    mean, square = (sums[:, window:-1] - sums[:, : -window - 1]) / window
    # Running sums leave rounding errors where a sensor has stood still for the whole window.
    spread = np.sqrt(np.maximum(square - mean**2, 1e-12 * (1 + square)))
    scores = np.abs(centred[window:] - mean) / spread
    limit = stats.norm.isf(_STRICT / 2 / scores.shape[1]) if is_strict else 3.0
    return np.append(np.full(window, QUIET), np.where(scores.max(axis=1) > limit, scores.argmax(axis=1), QUIET))


def pca(run: Run, fitted: int, statistics: tuple[str, ...], alpha: float = 0.01) -> Indices:
    """Of the statistic that is furthest over its limit, it blames the sensor that contributes most."""
    table, sensors = np.hstack(run), run.readings.shape[1]
    spread = table[:fitted].std(axis=0, ddof=1)
    scaled = (table - table[:fitted].mean(axis=0)) / np.where(spread > 1e-12, spread, np.inf)
    variances, axes = (part[..., ::-1] for part in np.linalg.eigh(np.cov(scaled[:fitted].T)))
    kept = min(int(np.searchsorted(np.cumsum(variances), EXPLAINED * variances.sum())) + 1, len(variances) - 1)
    scores, axes = scaled @ axes[:, :kept], axes[:, :kept]
    # Each sensor's contribution, as a share of the limit. They sum to the statistic.
    shares = {
        "T²": (scores / np.sqrt(variances[:kept]) @ axes.T) ** 2 / _hotelling_limit(kept, fitted, alpha),
        "Q": (scaled - scores @ axes.T) ** 2 / _residual_limit(variances[kept:], alpha),
    }
    used = np.array([shares[name] for name in statistics])
    worst = used[used.sum(axis=2).argmax(axis=0), np.arange(len(table))]
    blamed = np.where(worst.sum(axis=1) > 1, worst[:, :sensors].argmax(axis=1), QUIET)
    blamed[:fitted] = QUIET
    return blamed


def _hotelling_limit(components: int, rows: int, alpha: float) -> float:
    """For a new row, from the F distribution."""
    scale = components * (rows**2 - 1) / (rows * (rows - components))
    return float(scale * stats.f.isf(alpha, components, rows - components))


def _residual_limit(variances: Floats, alpha: float) -> float:
    """Box's scaled χ², from the variances of the components that are left out."""
    total, squares = variances.sum(), (variances**2).sum()
    return float(squares / total * stats.chi2.isf(alpha, total**2 / squares))


DETECTORS: dict[str, Detector] = {
    "`alarms: {}`": product,
    "Rolling z-score, 3σ": rolling_z,
    "Rolling z-score, strict": partial(rolling_z, is_strict=True),
    "PCA's T², 99%": partial(pca, statistics=("T²",)),
    "PCA's Q, 99%": partial(pca, statistics=("Q",)),
    "T² or Q, 99%": partial(pca, statistics=("T²", "Q")),
    "T² or Q, strict": partial(pca, statistics=("T²", "Q"), alpha=_STRICT / 2),
}
