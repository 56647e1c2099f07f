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
    is_still: Mask
    is_driven: Mask
    """By output: whether it stands still at rest, and whether linear terms also fail to say that."""


def drives_of(z: Floats, steps: Floats, channels: Records, actions: Indices, moved: Records) -> Drives:
    """From [rows, channels] and [rows, outputs]. `actions` are the channels of continuous actions.

    A drive is an action, or a reading that settles where the actions put it, which has been seen at about 0.
    """
    ones, rests = np.ones((len(z), 1)), -channels["centre"] * channels["scale"]
    ratios, may_drive = np.full(steps.shape[1], np.inf), np.isin(np.arange(len(channels)), actions)
    for one in moved if len(actions) else ():
        own, by_actions = steps[:, [one.output]], np.hstack([ones, z[:, actions]])
        # A distance follows its speed too, but does not settle, so its own value tells nothing.
        otherwise = _left(by_actions, own)[0]
        may_drive[one.channel] = (
            _left(np.hstack([by_actions, z[:, [one.channel]]]), own)[0] < constants.FOLLOWS * otherwise
        )
    drives = np.flatnonzero(may_drive & ((np.abs(z - rests) < constants.NEAR_REST).mean(0) > constants.LEAST_RESTING))
    readings = np.flatnonzero((channels["role"] <= TOLD) & ~may_drive)
    outputs = moved["output"][~may_drive[moved["channel"]]]
    terms = len(drives) * (1 + len(readings) * (2 + constants.DRIVEN_KNOTS) + math.comb(len(readings), 2))
    if len(outputs) and 0 < terms <= min(constants.MOST_DRIVEN_TERMS, len(z) // constants.ROWS_PER_TERM):
        plain = np.hstack([ones, z[:, readings]])
        driven = np.hstack([plain * (z[:, [k]] - rests[k]) for k in drives])
        own, otherwise = steps[:, outputs], np.hstack([plain, z[:, may_drive]])
        ratios[outputs] = _left(driven, own) / _left(otherwise, own)
    return Drives(
        {k: rests[k] for k in drives.tolist()},
        readings,
        ratios < 1 / constants.DRIVEN_GAIN,
        ratios < constants.DRIVEN_GAIN,
    )


def _left(terms: Floats, targets: Floats) -> Floats:
    """By target: the variance that least squares leaves."""
    table = np.hstack([terms, targets])
    sums, count = products(table, table), terms.shape[1]
    return np.asarray(
        (sums.diagonal()[count:] - (decomposed(sums, count)[:, count:] ** 2).sum(0)) / (len(table) - count)
    )
