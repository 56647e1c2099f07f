"""Learns each signal's own normal from the oldest batch of waiting rows."""

import numpy as np

from gvf.learners import hashing
from gvf.learners.alarms import constants, limits, moments
from gvf.learners.alarms.constants import BATCH, BATCHES, LAGS, SKETCH
from gvf.learners.alarms.tables import GAP, Normal, Watch
from gvf.learners.kernel import Floats, Indices, flushed, kernel, part
from gvf.learners.records import Records

_SKETCH_KEPT = 1.0 - SKETCH / (2.0 * constants.MEMORY)


def oldest_rows(watch: Watch, rows: Floats) -> Floats:
    first = watch.oldest % BATCHES * BATCH
    return rows[first : first + BATCH]


@kernel
def learn(watches: Records, normals: Records, sensors: int, rows: Floats, sketches: Floats) -> None:
    """`rows` are the oldest."""
    watch, own, precision, work = watches[0], np.empty((BATCH, LAGS)), np.empty((LAGS, LAGS)), np.empty((2, LAGS))
    none = np.empty(0, np.int64)
    for k in range(len(normals)):
        normal = normals[k]
        _learn_own(normal, rows[:, k], own, none, precision, work)
        limits.calibrate(normal, normal.tallies[watch.oldest % BATCHES])
        limits.set_limits(normal, k < sensors)
    for t in range(len(rows) if sketches.shape[1] else 0):
        _sketch(sketches, rows[t], watch.learned_rows + t)
    watch.oldest, watch.waiting = (watch.oldest + 1) % BATCHES, watch.waiting - BATCH
    watch.learned_rows += BATCH


@part
def _learn_own(normal: Normal, rows: Floats, own: Floats, none: Indices, precision: Floats, work: Floats) -> None:
    taken = 0
    for t in range(len(rows)):
        if not rows[t, GAP]:
            for lag in range(LAGS):
                own[taken, lag] = rows[t, lag]
            taken += 1
            if rows[t, 0] != rows[t, 1]:
                normal.finest = min(normal.finest, abs(rows[t, 0] - rows[t, 1]))
    normal.count = moments.add_rows(normal.count, normal.mean, normal.covariance, own[:taken])
    moments.find_precision(normal.covariance, max(normal.count, 1.0), none, precision, work)
    normal.own_variance = 1.0 / precision[0, 0]
    for lag in range(LAGS):
        normal.weights[lag] = precision[0, lag] / precision[0, 0] if precision[0, 0] else 0.0


@part
def _sketch(sketches: Floats, row: Floats, number: int) -> None:
    """Of each reading less its slow average. By their levels, any two signals that drift would seem related."""
    place, sign = number % SKETCH, 1.0 if hashing.uniform(np.uint64(number)) < 0.5 else -1.0
    for k in range(len(row)):
        swing = 0.0 if row[k, GAP] else row[k, 0] - row[k, LAGS - 1]
        sketches[k, place] = flushed(_SKETCH_KEPT * sketches[k, place] + sign * swing)
