"""Chapter 12's two ways to change units a little at every step, beside search."""

import math
from typing import NamedTuple

import numpy as np

from gvf.learners.discovery.units import BORN, FREQUENCY, PROTECTED, STEPS, THRESHOLD, Units, uniform
from gvf.learners.kernel import Floats, kernel

_FREQUENCY_WINDOW = 100.0
# A threshold moves by this much at a step, times the root of the number of inputs.
_THRESHOLD_STEP = 0.002
_FLIP_CHANCE = 1e-4
_ERROR_MEMORY = 0.999
# Columns of a table of sums over each GVF's recent TD errors.
_SQUARES, _COUNT = range(2)
ERROR_SUMS = 2
_LARGEST = 1e150


class Sparsity(NamedTuple):
    """Targets for how often a unit fires, and for the share of units that fire at once. 0 stands for none."""

    frequency: float
    density: float
    tolerance: float


@kernel
def adapt_sparsity(units: Units, seed: int, target: Sparsity, inputs: Floats, margins: Floats) -> None:
    """§12.1, after Sutton and Whitehead. Protected units are left as they are.

    A threshold moves while its unit's frequency is out of bounds. While too few units fire, each of the others has
    a small chance that one of its weights that disagree with their inputs changes sign; and likewise for too many.
    The thesis then moves the threshold by 1 to keep the unit's frequency, which centred inputs do by themselves.
    """
    weights, table, counters = units
    step, active = _THRESHOLD_STEP * math.sqrt(len(inputs)), 0
    for i in range(len(margins)):
        fires = margins[i] > 0.0
        active += fires
        window = min(counters[STEPS] - table[BORN, i] + 1.0, _FREQUENCY_WINDOW)
        # The floor keeps a silent unit's frequency clear of slow denormal numbers.
        table[FREQUENCY, i] = max(table[FREQUENCY, i] + (fires - table[FREQUENCY, i]) / window, 1e-30)
    for i in range(len(margins) if target.frequency else 0):
        excess = table[FREQUENCY, i] - target.frequency
        moves = abs(excess) > target.tolerance and not table[PROTECTED, i]
        table[THRESHOLD, i] += math.copysign(step, excess) if moves else 0.0

    excess = active / len(margins) - target.density
    i = _units_until_flip(seed, counters) if target.density and abs(excess) > target.tolerance else len(margins)
    while i < len(margins):
        if (margins[i] > 0.0) == (excess > 0.0) and not table[PROTECTED, i]:
            picked, seen = 0, 0
            for j in range(len(inputs)):
                if weights[j, i] * inputs[j] * excess > 0.0:
                    seen += 1
                    picked = j if uniform(seed, counters) * seen < 1.0 else picked
            weights[picked, i] *= -1.0 if seen else 1.0
        i += 1 + _units_until_flip(seed, counters)


@kernel
def _units_until_flip(seed: int, counters: Floats) -> int:
    return int(math.log1p(-uniform(seed, counters)) / math.log1p(-_FLIP_CHANCE))


@kernel
def add_credit(w: Floats, errors: Floats, sums: Floats, by_sign: bool, credit: Floats) -> int:
    """Adds δ·θ, or δ·sign(θ), for [units, GVFs] to each unit's credit, and returns how many GVFs had a say.

    δ and θ are divided by the GVF's recent root mean square δ, so that its units cancel.
    """
    pulls, voters = np.zeros(len(errors)), 0
    for g in range(len(errors)):
        if 1.0 / _LARGEST < abs(errors[g]) < _LARGEST:
            sums[g, _SQUARES] = _ERROR_MEMORY * sums[g, _SQUARES] + errors[g] ** 2
            sums[g, _COUNT] = _ERROR_MEMORY * sums[g, _COUNT] + 1.0
            square = sums[g, _SQUARES] / sums[g, _COUNT]
            pulls[g], voters = errors[g] / (math.sqrt(square) if by_sign else square), voters + 1
    for i in range(len(credit)):
        for g in range(len(errors)):
            if pulls[g]:
                credit[i] += pulls[g] * ((w[i, g] > 0.0) - (w[i, g] < 0.0) if by_sign else w[i, g])
    return voters


@kernel
def descend_inputs(
    weights: Floats, alpha: float, slope: float, inputs: Floats, margins: Floats, credit: Floats
) -> None:
    """12.1 and 12.2: v += α·credit·f′·s, where f′ is the slope of a logistic function centred on the threshold."""
    steps = np.empty(len(margins))
    for i in range(len(margins)):
        tail = math.exp(-slope * abs(margins[i]))
        step = alpha * credit[i] * slope * tail / (1.0 + tail) ** 2
        steps[i] = step if abs(step) < _LARGEST else 0.0
    for j in range(len(inputs)):
        value = inputs[j]
        for i in range(len(steps)):
            weights[j, i] += value * steps[i]
