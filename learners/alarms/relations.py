"""The joint model of each group. A fit makes new arrays and changes none, so it can run beside the steps."""

import numpy as np
from numpy.typing import NDArray

from gvf.learners.alarms import constants, limits, moments
from gvf.learners.alarms.constants import LAGS
from gvf.learners.alarms.tables import GAP, Relations
from gvf.learners.kernel import Floats, Indices, kernel
from gvf.learners.records import Records, copy_of


def fitted(old: Relations, rows: Floats, is_left_out: NDArray[np.bool_]) -> Relations:
    """With these rows learned too."""
    new = Relations(*map(copy_of, old))
    _learn(rows, is_left_out, *new)
    return new


def regroup(relations: Relations, normals: Records, members: Indices) -> None:
    relations.members[:], relations.groups["count"] = members, 0.0
    for g in range(len(members)):
        recalibrate(relations, normals, g)


def admit_or_leave_out(relations: Relations, normals: Records, signal: int) -> None:
    """As its `is_left_out` now says. With one more, a group starts over: the rows so far would hide its relations."""
    for g, m in np.argwhere(relations.members == signal).tolist():
        own = slice(LAGS * m, LAGS * (m + 1))
        relations.means[g, own] = relations.covariances[g, own] = relations.covariances[g, :, own] = 0.0
        if not normals[signal].is_left_out:
            relations.groups[g].count = 0.0
        recalibrate(relations, normals, g)


def recalibrate(relations: Relations, normals: Records, g: int) -> None:
    """Without a partner, a sensor's joint residual is another quantity. There is none until the next fit."""
    relations.precisions[g], relations.groups[g].fresh = 0.0, np.inf
    for member in relations.members[g].tolist():
        if 0 <= member < len(normals):
            limits.forget_joint(normals[member])


@kernel
def _learn(
    rows: Floats,
    is_left_out: NDArray[np.bool_],
    members: Indices,
    groups: Records,
    means: Floats,
    covariances: Floats,
    precisions: Floats,
    blocks: Floats,
) -> None:
    size = means.shape[1]
    own, work = np.empty((len(rows), size)), np.empty((2, size))
    for g in range(len(groups)):
        group, precision, taken = groups[g], precisions[g], 0
        for row in rows:
            is_whole = True
            for m in range(members.shape[1]):
                k = members[g, m]
                is_in = 0 <= k < len(row) and not is_left_out[k]
                is_whole &= not (is_in and row[k, GAP] > constants.SHORT_GAP)
                for lag in range(LAGS):
                    own[taken, LAGS * m + lag] = row[k, lag] if is_in else 0.0
            taken += is_whole
        group.count = moments.add_rows(group.count, means[g], covariances[g], own[:taken])
        group.fresh += taken
        if group.fresh > constants.STALE_SHARE * group.count > 0.0:
            moments.find_precision(covariances[g], group.count, precision, work)
            rank = 0.0
            for i in range(size):
                for j in range(size):
                    rank += precision[i, j] * covariances[g, i, j]
            group.fresh, group.rank = 0.0, max(rank, 1.0)
            for m in range(members.shape[1]):
                for a in range(LAGS):
                    for b in range(LAGS):
                        blocks[g, m, a, b] = precision[LAGS * m + a, LAGS * m + b]
                moments.invert(blocks[g, m], work[0])
