"""The ensemble, which draws the next readings, given a state and an action.

Each member has a smooth map f (see `regression`), and for each discrete action a tree on what f leaves. A step from the
state s draws a stored row j from the leaf of s, and gives

    x′ = x + f(s) + (x′ⱼ − xⱼ) − f(sⱼ)

The f and the trees of a step may be those of different members.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gvf.learners.circles import wrapped
from gvf.learners.kernel import Floats, Indices, in_place_kernel
from gvf.learners.model import constants
from gvf.learners.model.experience import Experience
from gvf.learners.model.regression import SmoothMap
from gvf.learners.model.states import StateUpdate
from gvf.learners.model.structure import Structure
from gvf.learners.model.training import TrainingSet
from gvf.learners.model.trees import Forest, Leaves, Tree, forest_of, grow
from gvf.learners.records import Records


@dataclass(frozen=True, eq=False)
class Ensemble:
    training: TrainingSet
    smooth: SmoothMap
    residuals: Floats
    """[members, rows, outputs]: what each member's f leaves of each row."""
    trees: list[list[Tree]]
    """By member, and then by discrete action."""
    forest: Forest
    """The same trees, in that order."""
    update: StateUpdate
    """It keeps up only the trends that some member uses, and the averages only if one uses any."""
    process_shares: Floats
    """[discrete actions, outputs]: the share of a residual that is the plant's own noise. See `noise`."""

    @property
    def data(self) -> Experience:
        return self.training.data

    @property
    def members(self) -> int:
        return len(self.trees)

    def predict(
        self, states: Floats, choices: Indices, members: Indices, trees: Indices, uniform: Floats, copies: int = 1
    ) -> Floats:
        """[states, outputs], for states whose actions are set. So many adjacent `copies` share the first one's noise.

        For each state, `members` says whose f is used, and `trees` whose trees.
        """
        predicted = self.smooth.predict(states, members)
        leaves = self.forest.leaves_of(states, trees * self.data.layout.choices + choices)
        if copies > 1:
            # What a leaf's residuals have in common is no noise: it may be a wall, which only some copies have met.
            starts, means = self._leaf_means
            own = means[members, np.searchsorted(starts, leaves.starts)]
            predicted += own - own[::copies].repeat(copies, axis=0)
            leaves = Leaves(*(part[::copies].repeat(copies) for part in leaves))
            choices = choices[::copies].repeat(copies)
        _add_residuals(
            predicted, self.residuals, self.forest.rows, self.process_shares, *leaves, members, choices, uniform
        )
        return predicted

    def arrival(self, states: Floats, predicted: Floats, uniform: Floats, told: Floats | None = None) -> Floats:
        """The next values. Those that are neither predicted nor `told` stay as they were."""
        values = np.empty((len(states), self.data.layout.values))
        _apply_rules(values, states, predicted, self.training.rules, uniform)
        if told is not None and (is_told := ~np.isnan(told)).any():
            np.copyto(values, told, where=is_told)
        return values

    @cached_property
    def _leaf_means(self) -> tuple[Indices, Floats]:
        """Where each leaf starts, and [members, leaves, outputs]."""
        starts, sizes = self.forest.all_leaves()
        return starts, np.array(
            [np.add.reduceat(own[self.forest.rows], starts) / sizes[:, None] for own in self.residuals]
        )

    def without_noise(self) -> "Ensemble":
        """One whose members step by the mean of a leaf of their own trees."""
        residuals = self.residuals.copy()
        for own, trees in zip(residuals, self.trees, strict=True):
            forest = forest_of(trees)
            starts, sizes = forest.all_leaves()
            means = np.add.reduceat(own[forest.rows], starts) / sizes[:, None]
            own[forest.rows] = np.repeat(means, sizes, axis=0)
        return replace(self, residuals=residuals)


def fit_ensemble(
    training: TrainingSet,
    structure: Structure,
    members: Sequence[int],
    most_rows: int,
    rng: np.random.Generator,
    least_leaf: int = 1,
    holds_out: bool = True,
) -> Ensemble:
    """Each member's trees are grown on at most `most_rows` rows, which are from its own half if it `holds_out`."""
    data = training.data
    layout = data.layout
    smooth = training.library.fit(members, structure)
    columns = tree_columns(training, smooth)
    significance = 0.0 if structure.is_deep else constants.SPLIT_SIGNIFICANCE
    rows_per_tree = max(most_rows // layout.choices, 1)

    residuals = np.empty((len(members), *training.targets.shape))
    trees = []
    for k, member in enumerate(members):
        residuals[k] = training.targets - smooth.predict(data.states, np.full(len(data.states), k))
        scaled = residuals[k] / np.where(structure.lagged, np.inf, training.scales)
        pool = rng.permutation(data.half(member) if holds_out else data.usable)
        samples = [_rows_with(data, choice, pool)[:rows_per_tree] for choice in range(layout.choices)]
        trees.append([grow(data.states, columns, scaled, rows, rng, significance, least_leaf) for rows in samples])

    forest = forest_of([tree for own in trees for tree in own])
    tracked = np.flatnonzero(np.isin(layout.trends, smooth.terms["u"]).any(1))
    averaged = len(layout.averages) if np.isin(layout.averages, smooth.terms["u"]).any() else 0
    process_shares = np.ones((layout.choices, len(training.outputs)))
    update = layout.update._replace(tracked=tracked, averaged=averaged)
    return Ensemble(training, smooth, residuals, trees, forest, update, process_shares)


def tree_columns(training: TrainingSet, smooth: SmoothMap) -> Indices:
    """What trees may split on: the inputs, a continuous action, traits, and the memories that f uses most."""
    layout = training.data.layout
    uses = np.bincount(smooth.terms["u"], minlength=layout.width)
    memories = np.append(layout.averages[1:], layout.trends)
    most_used = memories[np.argsort(-uses[memories], kind="stable")[: constants.TREE_MEMORIES]]
    used = most_used[uses[most_used] > 0]
    return np.concatenate([np.flatnonzero(training.inputs), layout.continuous_action_columns, training.traits, used])


def _rows_with(data: Experience, choice: int, pool: Indices) -> Indices:
    """A rare action takes its rows from outside the pool. One never tried takes any row, and has no answer."""
    for candidates in (pool, data.usable):
        if len(rows := candidates.compress(data.choices[candidates] == choice)):
            return rows
    return data.usable[:1]


@in_place_kernel
def _add_residuals(
    predicted: Floats,
    residuals: Floats,
    rows: Indices,
    process_shares: Floats,
    starts: Indices,
    sizes: Indices,
    members: Indices,
    choices: Indices,
    uniform: Floats,
) -> None:
    """The plant's share comes from one row of the leaf, and the sensor's from the mean of that row and the next few."""
    for i in range(len(predicted)):
        start, size = starts[i], sizes[i]
        member = members[i]
        drawn = int(uniform[i] * size)
        own, shares, changes = residuals[member, rows[start + drawn]], process_shares[choices[i]], predicted[i]
        for k in range(len(changes)):
            share = shares[k]
            total = changes[k] + share * own[k]
            if share < 1.0:
                weight = (1.0 - share) / constants.AVERAGED_ROWS
                for offset in range(constants.AVERAGED_ROWS):
                    place = drawn + offset
                    within = place if place < size else place % size  # A division is slow, and seldom needed.
                    total += weight * residuals[member, rows[start + within], k]
            changes[k] = total


@in_place_kernel
def _apply_rules(values: Floats, states: Floats, predicted: Floats, rules: Records, uniform: Floats) -> None:
    for i in range(len(values)):
        for v in range(values.shape[1]):
            values[i, v] = states[i, v]
        for k in range(len(rules)):
            rule = rules[k]
            x = rule.is_change * values[i, rule.column] + predicted[i, k]
            if rule.is_whole:
                # At random, so that a slow change is not rounded away.
                x = np.floor(x + constants.ROUNDING_MARGIN + (1.0 - 2.0 * constants.ROUNDING_MARGIN) * uniform[i])
            if rule.period:
                values[i, rule.column] = wrapped(x, rule.low, rule.period)
            else:
                values[i, rule.column] = min(max(x, rule.low), rule.high)
