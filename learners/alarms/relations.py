"""The joint model of each group. A fit makes new arrays and changes none, so it can run beside the steps.

A member that is missing for long is given the values, and the scatter, that the others imply (Dempster, Laird and
Rubin, "Maximum Likelihood from Incomplete Data via the EM Algorithm"). So its relations are there when it comes back.
"""

import numpy as np

from gvf.learners.alarms import constants, limits, moments
from gvf.learners.alarms.constants import LAGS
from gvf.learners.alarms.tables import GAP, Group, Relations
from gvf.learners.kernel import Floats, Indices, kernel, part
from gvf.learners.records import Records, copy_of


def fitted(old: Relations, rows: Floats) -> Relations:
    """With these rows learned too."""
    new = Relations(*map(copy_of, old))
    _learn(rows, *new)
    return new


def regroup(relations: Relations, normals: Records, members: Indices) -> None:
    relations.members[:], relations.groups["count"] = members, 0.0
    relations.is_known[:] = 0
    for g in range(len(members)):
        recalibrate(relations, normals, g)


def recalibrate(relations: Relations, normals: Records, g: int) -> None:
    """With other partners, a sensor's joint residual is another quantity. There is none until the next fit."""
    relations.precisions[g], relations.groups[g].fresh = 0.0, np.inf
    for member in relations.members[g].tolist():
        if 0 <= member < len(normals):
            limits.forget_joint(normals[member])


@kernel
def _learn(
    rows: Floats,
    members: Indices,
    is_known: Indices,
    groups: Records,
    means: Floats,
    covariances: Floats,
    precisions: Floats,
    blocks: Floats,
) -> None:
    size = means.shape[1]
    own, work, missing = np.empty((len(rows), size)), np.empty((2, size)), np.empty(size, np.int64)
    for g in range(len(groups)):
        group, covariance = groups[g], covariances[g]
        count = _gather(rows, members[g], is_known[g], group, means[g], own, missing)
        scatter = np.empty((count, count))
        _fill_in(own, missing[:count], means[g], precisions[g], scatter, work[0])
        group.count = moments.add_rows(group.count, means[g], covariance, own)
        for a in range(count):
            for b in range(count):
                covariance[missing[a], missing[b]] += scatter[a, b] * len(rows) / group.count
        group.fresh += len(rows)
        if group.fresh > constants.STALE_SHARE * group.count:
            _invert(group, covariance, precisions[g], blocks[g], work)


@part
def _gather(
    rows: Floats, members: Indices, is_known: Indices, group: Group, mean: Floats, own: Floats, missing: Indices
) -> int:
    """Writes a group's own columns of the rows, and lists those that are missing. Gives how many those are."""
    count = 0
    for m in range(len(members)):
        is_there = 0 <= members[m] < rows.shape[1]
        for t in range(len(rows) if is_there else 0):
            is_there &= rows[t, members[m], GAP] <= constants.SHORT_GAP
        for lag in range(LAGS):
            column = LAGS * m + lag
            if is_there and not is_known[m]:  # As if it had stood there so far. A long memory would hide its relations.
                mean[column], group.count = rows[0, members[m], lag], min(group.count, constants.WARM_UP)
            for t in range(len(rows)):
                own[t, column] = rows[t, members[m], lag] if is_there else mean[column]
            if is_known[m] and not is_there:
                missing[count], count = column, count + 1
        is_known[m] = is_known[m] or is_there
    return count


@part
def _fill_in(own: Floats, missing: Indices, mean: Floats, precision: Floats, scatter: Floats, pull: Floats) -> None:
    """The missing columns come at their means. `scatter` gets their covariance, given the rest."""
    for a in range(len(missing)):
        for b in range(len(missing)):
            scatter[a, b] = precision[missing[a], missing[b]]
    moments.invert(scatter, pull)
    for t in range(len(own)):
        for a in range(len(missing)):
            pull[a] = 0.0
            for column in range(len(mean)):
                pull[a] += precision[missing[a], column] * (own[t, column] - mean[column])
        for a in range(len(missing)):
            for b in range(len(missing)):
                own[t, missing[a]] -= scatter[a, b] * pull[b]


@part
def _invert(group: Group, covariance: Floats, precision: Floats, blocks: Floats, work: Floats) -> None:
    moments.find_precision(covariance, group.count, precision, work)
    rank = 0.0
    for i in range(len(precision)):
        for j in range(len(precision)):
            rank += precision[i, j] * covariance[i, j]
    group.fresh, group.rank = 0.0, max(rank, 1.0)
    for m in range(len(blocks)):
        for a in range(LAGS):
            for b in range(LAGS):
                blocks[m, a, b] = precision[LAGS * m + a, LAGS * m + b]
        moments.invert(blocks[m], work[0])
