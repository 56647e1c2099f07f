"""Finds the readings that change only while something drives them, as a robot's distances do with its speed.

    x′ = x + Σⱼ uⱼ·fⱼ(x)        a driftless control-affine system, whose *drives* uⱼ are 0 at rest

Sums of the other terms cannot say that. Their paths would go on drifting after a stop, and a robot that had often been
held up by a wall would seem unable to reach one.
"""

import math
from typing import NamedTuple

import numpy as np

from gvf.learners.kernel import Floats, Indices
from gvf.learners.model.algebra import products
from gvf.learners.model.lags import constants
from gvf.learners.model.lags.channels import TOLD
from gvf.learners.model.lags.cholesky import decomposed
from gvf.learners.model.states import Mask
from gvf.learners.records import Records


class Drives(NamedTuple):
    rests: dict[int, float]
    """For the channel of each drive, its value at rest."""
    readings: Indices
    """The other channels on which their effects may depend."""
    is_driven: Mask
    """By output."""


def drives_of(z: Floats, steps: Floats, channels: Records, actions: Indices, moved: Records) -> Drives:
    """From [rows, channels] and [rows, outputs]. `actions` are the channels of continuous actions.

    A drive is an action, or a reading that follows the actions alone, which has been seen at about 0.
    """
    ones, rests = np.ones((len(z), 1)), -channels["centre"] * channels["scale"]
    is_driven, may_drive = np.zeros(steps.shape[1], np.bool_), np.isin(np.arange(len(channels)), actions)
    for one in moved if len(actions) else ():
        own = steps[:, [one.output]]
        may_drive[one.channel] = _left(np.hstack([ones, z[:, [*actions, one.channel]]]), own)[0] < (
            constants.FOLLOWS * _left(ones, own)[0]
        )
    drives = np.flatnonzero(may_drive & ((np.abs(z - rests) < constants.NEAR_REST).mean(0) > constants.LEAST_RESTING))
    readings = np.flatnonzero((channels["role"] <= TOLD) & ~may_drive)
    outputs = moved["output"][~may_drive[moved["channel"]]]
    terms = len(drives) * (1 + len(readings) * (2 + constants.DRIVEN_KNOTS) + math.comb(len(readings), 2))
    if len(outputs) and 0 < terms <= min(constants.MOST_DRIVEN_TERMS, len(z) // constants.ROWS_PER_TERM):
        plain = np.hstack([ones, z[:, readings]])
        driven = np.hstack([plain * (z[:, [k]] - rests[k]) for k in drives])
        own, otherwise = steps[:, outputs], np.hstack([plain, z[:, may_drive]])
        is_driven[outputs] = _left(driven, own) < constants.DRIVEN_GAIN * _left(otherwise, own)
    return Drives({k: rests[k] for k in drives.tolist()}, readings, is_driven)


def _left(terms: Floats, targets: Floats) -> Floats:
    """By target: the variance that least squares leaves."""
    table = np.hstack([terms, targets])
    sums, count = products(table, table), terms.shape[1]
    return np.asarray(
        (sums.diagonal()[count:] - (decomposed(sums, count)[:, count:] ** 2).sum(0)) / (len(table) - count)
    )
