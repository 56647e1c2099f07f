"""The joint model of each group. A fit makes new arrays and changes none, so it can run beside the steps."""

import numpy as np
from numpy.typing import NDArray

from gvf.learners.alarms import constants, limits, moments
from gvf.learners.alarms.constants import LAGS
from gvf.learners.alarms.tables import GAP, Group, Relations
from gvf.learners.kernel import Floats, Indices, kernel
from gvf.learners.records import Records, copy_of


def fitted(old: Relations, rows: Floats, is_left_out: NDArray[np.bool_]) -> Relations:
    """With these rows learned too."""
    new = Relations(*map(copy_of, old))
    _learn(rows, is_left_out, *new)
    return new


def start_over(relations: Relations, normals: Records, groups: Indices) -> None:
    for g in groups.tolist():
        relations.groups[g] = Group.new()
        relations.means[g] = relations.covariances[g] = relations.precisions[g] = relations.blocks[g] = 0.0
    for member in np.intersect1d(relations.members[groups], np.arange(len(normals))).tolist():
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
        if group.fresh > constants.STALE_SHARE * group.count:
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
