"""Logistic regression by online Newton steps, as an extended Kalman filter does it. With r = p(1 − p):

k = Pu;   w += k(y − p)/(1 + r·uᵀk);   P −= r·kkᵀ/(1 + r·uᵀk)

P starts as the identity, and grows a little at each step so that a changing world is followed.
"""

import math
from typing import Any

import numpy as np

from gvf.learners.kernel import Floats, part

CLUES = 11
MAIN_CLUE = 6
"""Its weight starts at 1, and the others' at 0."""
# It stores the identity less P, so that it starts at zero.
LOGISTIC = np.dtype([("weights", "f8", CLUES), ("certainty", "f8", (CLUES, CLUES)), ("gain", "f8", CLUES)])
Logistic = Any

# Neighbouring outcomes overlap, so each counts for less than one.
_WEIGHT = 0.15
_LEAST_CURVATURE = 0.01
_DRIFT = 5e-5


@part
def sigmoid(odds: float) -> float:
    return 1.0 / (1.0 + math.exp(-min(max(odds, -30.0), 30.0)))


@part
def log_odds(fit: Logistic, clues: Floats) -> float:
    total = clues[MAIN_CLUE]
    for i in range(CLUES):
        total += fit.weights[i] * clues[i]
    return float(total)


@part
def newton_step(fit: Logistic, clues: Floats, outcome: float) -> None:
    chance, gain, spread = sigmoid(log_odds(fit, clues)), fit.gain, 0.0
    for i in range(CLUES):
        total = clues[i]
        for j in range(CLUES):
            total -= fit.certainty[i, j] * clues[j]
        gain[i] = total
        spread += total * clues[i]
    curvature = _WEIGHT * max(chance * (1.0 - chance), _LEAST_CURVATURE)
    share = 1.0 / (1.0 + curvature * spread)
    for i in range(CLUES):
        fit.weights[i] += gain[i] * share * _WEIGHT * (outcome - chance)
        for j in range(CLUES):
            fit.certainty[i, j] = (1.0 - _DRIFT) * fit.certainty[i, j] + curvature * share * (gain[i] * gain[j])
