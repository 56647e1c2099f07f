"""Choosing a weighting and a ridge by importance-weighted cross-validation (§3.3).

Eq. 11, as printed, weights by the current policy and so scores every ν alike. Here each candidate is scored with its
own weights, normalised at each step. An episode that has ended keeps its weight in a score, and earns nothing more.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gvf.learners.kernel import Floats
from gvf.learners.policy_search.episodes import Episodes, Gaussian
from gvf.learners.policy_search.regression import Moments, Weighting, moments, pooled, solve

_FLOATS_AT_ONCE = 2**23


class Method(NamedTuple):
    """Every weighting is tried with every ridge."""

    weightings: Sequence[Weighting]
    ridges: Sequence[float]
    gamma: float
    folds: int
    min_std: Floats
    anchor: Floats
    """[D, B], the weights that the ridge pulls towards."""
    offset: float = 0.0
    """Added to the rewards that weight the fit. Scores are of the rewards as they are."""


class Improvement(NamedTuple):
    policy: Gaussian
    weighting: Weighting
    ridge: float
    scores: Floats
    """[ridges, weightings]"""
    estimated_return: float
    ess: float
    """(Σw)²/Σw² of the whole episodes' weights as the fit used them."""


def improve(episodes: Episodes, current: Gaussian, method: Method, units: Floats) -> Improvement:
    """Needs two episodes. Each feature's ridge is multiplied by its entry in `units` [B]."""
    count, weightings = len(episodes.lengths), method.weightings
    # Taking every K-th episode gives each fold its share of every policy's.
    folds = [episodes.only(np.arange(k, count, method.folds)) for k in range(min(method.folds, count))]
    size, _ = _groups(len(episodes.rewards), method)
    groups = (method._replace(weightings=weightings[k : k + size]) for k in range(0, len(weightings), size))
    found = [_best(episodes, folds, current, group, units) for group in groups]
    scores = np.hstack([best.scores for best in found])
    return found[_highest(scores)[1] // size]._replace(scores=scores)


def working_bytes(steps: int, method: Method) -> int:
    """The most that `improve` takes for so many steps, with the episodes themselves."""
    size, floats = _groups(steps, method)
    return 8 * (size * floats + 4 * steps * (sum(method.anchor.shape) + 4))


def _groups(steps: int, method: Method) -> tuple[int, int]:
    """How many weightings are tried at once, and the floats that each needs: Gram matrices, and rows of weights."""
    dimensions, features = method.anchor.shape
    floats = (method.folds + 6) * features * (features + dimensions) + steps * (3 * dimensions + 8)
    return min(max(_FLOATS_AT_ONCE // floats, 1), len(method.weightings)), floats


def _highest(scores: Floats) -> tuple[int, int]:
    return divmod(int(np.nan_to_num(scores, nan=-np.inf).argmax()), int(scores.shape[1]))


def _best(episodes: Episodes, folds: list[Episodes], current: Gaussian, method: Method, units: Floats) -> Improvement:
    def fit(sums: Moments, ridge: float) -> Gaussian:
        return solve(sums, current, ridge * units, method.anchor, method.min_std)

    gamma, shortest = method.gamma, int(episodes.lengths.min())
    parts = [
        moments(fold, gamma**fold.steps * (fold.rewards + method.offset), current, method.weightings, shortest)
        for fold in folds
    ]
    scores = np.zeros((len(method.ridges), len(method.weightings)))
    for k, fold in enumerate(folds):
        others = pooled(parts[:k] + parts[k + 1 :])
        scores += [expected_return(fold, fit(others, ridge), gamma) / len(folds) for ridge in method.ridges]
    row, column = _highest(scores)
    ridge, weighting = method.ridges[row], method.weightings[column]
    chosen = Moments(*(array[column : column + 1] for array in pooled(parts)))
    fitted = fit(chosen, ridge)
    logs = weighting.apply(episodes, episodes.log_weights(current))[episodes.ends - 1]
    weights = np.exp(logs - logs.max())
    ess = float(weights.sum() ** 2 / np.square(weights).sum())
    return Improvement(
        Gaussian(fitted.weights[0], fitted.std[0]), weighting, ridge, scores, float(scores[row, column]), ess
    )


def expected_return(episodes: Episodes, candidates: Gaussian, gamma: float) -> Floats:
    """Σₙ γⁿ⁻¹ Σ rₙwⁿ / Σ wⁿ for each of a stack of policies. An episode that has ended keeps its weight, and earns 0.

    This is eq. 11 with the candidate's weights. As printed it has the current policy's, and scores all alike.
    """
    logs = episodes.log_weights(candidates)
    totals = np.full((len(logs), episodes.lengths.max()), -np.inf)
    for rows in episodes.by_length:
        alike = logs[:, rows]
        largest = alike.max(axis=1)
        total = largest + np.log(np.exp(alike - largest[:, None]).sum(axis=1))
        totals = np.logaddexp(totals, total[:, np.minimum(np.arange(totals.shape[1]), rows.shape[1] - 1)])
    return np.asarray(np.exp(logs - totals[:, episodes.steps]) @ (gamma**episodes.steps * episodes.rewards))
