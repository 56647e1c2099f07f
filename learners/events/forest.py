"""Asks the trees together, and grows them again in turn.

A few trees are *memoryless*: they split only on the inputs of the present state. They answer about a state that the
stream has not come to, and the others answer everywhere else.
"""

import math

from gvf.learners.events import constants
from gvf.learners.events.constants import TREES
from gvf.learners.events.inputs import BY_RULE, EXPECTED, FIRST_MEMORYLESS
from gvf.learners.events.reservoir import fade
from gvf.learners.events.tables import GvfState, Reservoir
from gvf.learners.events.trees import ask_tree, grow
from gvf.learners.kernel import Floats, kernel, part
from gvf.learners.records import Records


@part
def ask_forest(trees: Records, inputs: Floats, is_memoryless: bool) -> tuple[float, float]:
    """The wait and its spread. The two extreme trees are left out, for one tree's slip can be a thousandfold."""
    count = 0
    total = squares = deviations = 0.0
    lowest, highest = math.inf, 0.0
    for k in range(TREES):
        if _is_memoryless(k) == is_memoryless:
            mean, variance = ask_tree(trees[k], inputs)
            count += 1
            total += mean
            squares += mean * mean
            deviations += math.sqrt(variance)
            lowest, highest = min(lowest, mean), max(highest, mean)
    # Rounding can lose the other trees beside a huge one, and leave their mean below the lowest.
    mean = min(max((total - lowest - highest) / (count - 2), lowest), highest)
    between_trees = max((squares - lowest**2 - highest**2) / (count - 2) - mean * mean, 0.0)
    within_trees = (deviations / count) ** 2
    return mean, math.sqrt(between_trees + within_trees) + constants.LEAST_SPREAD * mean


@part
def mean_outcome(trees: Records) -> float:
    """Over all states, as of the first tree's root. It is 0 until that is grown."""
    return float(trees[0, 0].mean)


@kernel
def regrow(gvf: GvfState, reservoir: Reservoir, trees: Records, first_added: int, sees_clock: bool) -> None:
    """Replaces the oldest tree: one a step, so that no step is slow. The reservoir must not be empty."""
    fade(gvf, reservoir.samples)
    # The very first sample makes every tree due, so none is asked before it is grown.
    count = int(min(gvf.trees_due, TREES)) if gvf.sample_count < constants.FEW_SAMPLES else 1
    for _ in range(count):
        k = gvf.trees_grown % TREES
        first, added = (FIRST_MEMORYLESS, EXPECTED) if _is_memoryless(k) else (0, BY_RULE)
        grow(trees[k], gvf, Reservoir(reservoir.samples, reservoir.inputs[: first_added + sees_clock * added]), first)
        gvf.trees_grown += 1
        gvf.trees_due -= 1.0


@part
def _is_memoryless(tree: int) -> bool:
    return tree % constants.MEMORYLESS_EVERY == 0
