"""Chooses the target policy's actions in imagined states.

Most policies are formulas of the signals. The others are imitated from real states like the imagined one: a `when`
policy from the actions that met its condition, and a `greedy` or `searched` one from what it lately would have done.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gvf.learners.kernel import Floats, Indices, in_place_kernel
from gvf.learners.model.algebra import products, solve
from gvf.learners.model.constants import SPLIT_SIGNIFICANCE
from gvf.learners.model.experience import Experience
from gvf.learners.model.roll import Actor
from gvf.learners.model.states import Mask, StateLayout
from gvf.learners.model.trees import forest_of, grow, predictive_columns
from gvf.learners.what_if import constants
from gvf.learners.what_if.spec import Policy

_Imitation = Callable[[Floats, np.random.Generator], Floats]


class _Examples(NamedTuple):
    rows: Indices
    """Those to imitate."""
    shown: Floats
    """For all rows: the action columns of the state, or the policy's distribution."""
    is_exact: bool
    """What is shown is a function of the state, and no random draw."""


def depends_on(policy: Policy, data: Experience, rng: np.random.Generator) -> Mask:
    """The values that the policy reads, or is seen to follow."""
    reads = policy.reads.copy()
    if policy.distribution is None:
        rows, shown, _ = _examples(policy, data)
        columns = np.flatnonzero(data.layout.is_input & data.known)
        complete = rows[np.isfinite(data.states[np.ix_(rows, columns)]).all(1)]
        reads[predictive_columns(data.states, columns, shown, np.array_split(complete, 2), rng)] = True
    return reads


def actor_for(policy: Policy, data: Experience, inputs: Mask, rng: np.random.Generator) -> Actor:
    layout = data.layout
    formula, allows = policy.distribution, policy.allows
    if formula is not None:
        return lambda states, _, rng: _sample(layout, formula(states), rng)
    imitate = _imitation(data, inputs, _examples(policy, data), rng)
    if allows is None:
        return lambda states, _, rng: _sample(layout, imitate(states, rng), rng)
    if layout.is_continuous:
        return lambda states, _, rng: imitate(states, rng)

    def act(states: Floats, _: int, rng: np.random.Generator) -> Floats:
        """What the behaviour did nearby if that is allowed here, or else any action that is."""
        allowed = np.column_stack([allows(states, np.full((len(states), 1), float(k))) for k in range(layout.choices)])
        usual = allowed * np.nan_to_num(imitate(states, rng))
        shares = np.where(usual.any(1, keepdims=True), usual, allowed)
        return _sample(layout, shares / shares.sum(1, keepdims=True), rng)

    return act


def _sample(layout: StateLayout, distribution: Floats, rng: np.random.Generator) -> Floats:
    """An action from each row, or NaN where that is no distribution."""
    if layout.is_continuous:
        means, deviations = distribution[:, : layout.dimensions], distribution[:, layout.dimensions :]
        actions = means + np.abs(deviations) * rng.standard_normal(means.shape)
        return np.where(np.isfinite(actions).all(1, keepdims=True), actions, np.nan)
    drawn = rng.random(len(distribution))
    _choose(drawn, np.ascontiguousarray(distribution.T))
    return drawn[:, None]


@in_place_kernel
def _choose(uniform: Floats, shares: Floats) -> None:
    """Turns each number from 0 to 1 into a choice. `shares` is [choices, states]."""
    for i in range(len(uniform)):
        total = below = choice = 0.0
        for k in range(len(shares)):
            total += shares[k, i]
        for k in range(len(shares) - 1):
            below += shares[k, i]
            choice += below <= uniform[i] * total
        uniform[i] = choice if total > 0 else math.nan


def _examples(policy: Policy, data: Experience) -> _Examples:
    rows = data.usable
    if policy.allows is not None:
        allowed = rows[policy.allows(data.states[rows], data.actions[rows])]
        return _Examples(allowed, data.states.take(data.layout.action_columns, axis=1), is_exact=False)
    distributions = np.ascontiguousarray(data.extras[:, policy.extras])
    known = rows[np.isfinite(distributions[rows]).all(1)]
    return _Examples(known[-constants.IMITATED_ROWS :], distributions, is_exact=True)


def _imitation(data: Experience, inputs: Mask, examples: _Examples, rng: np.random.Generator) -> _Imitation:
    """Draws what was shown in a similar state; where that is continuous, moved along a linear fit."""
    rows, shown, is_exact = examples
    if not len(rows):
        return lambda states, _: np.full((len(states), shown.shape[1]), np.nan)
    columns = data.layout.regressors(inputs) if data.layout.is_continuous else np.zeros(0, np.int64)
    seen = data.states[np.ix_(rows, columns)]
    centre = seen.mean(0)
    scale = seen.std(0) + constants.TINY
    z = (seen - centre) / scale
    slopes = products(z, shown[rows])
    solve(products(z, z) + constants.IMITATION_PENALTY * len(rows) * np.eye(len(columns)), slopes)

    def line(states: Floats) -> Floats:
        return products(slopes, ((states[:, columns] - centre) / scale).T).T

    residuals = shown - line(data.states)
    scaled = np.ascontiguousarray(residuals / (shown[rows].std(0) + constants.LEAST_SPREAD))
    significance = 0.0 if is_exact else SPLIT_SIGNIFICANCE
    count = constants.IMITATING_TREES
    forest = forest_of(
        [grow(data.states, np.flatnonzero(inputs), scaled, rows, rng, significance) for _ in range(count)]
    )

    def imitate(states: Floats, rng: np.random.Generator) -> Floats:
        trees = rng.integers(count, size=len(states))
        return line(states) + residuals[forest.draw(states, trees, rng)]

    return imitate
