"""The joint model of each group. A fit makes new arrays and changes none, so it can run beside the steps.

A member that is missing for long is given the values, and the scatter, that the others imply (Dempster, Laird and
Rubin, "Maximum Likelihood from Incomplete Data via the EM Algorithm"). So its relations are there when it comes back.
Meanwhile the precision is that of the others alone, so they are judged by each other.
"""

import numpy as np

from gvf.learners.alarms import constants, limits, moments
from gvf.learners.alarms.constants import LAGS
from gvf.learners.alarms.tables import GAP, Group, Place, Relations
from gvf.learners.kernel import Floats, Indices, kernel, part
from gvf.learners.records import Records, copy_of


def fitted(old: Relations, rows: Floats) -> Relations:
    """With these rows learned too."""
    new = Relations(*map(copy_of, old))
    _learn(rows, *new)
    return new


def regroup(relations: Relations, normals: Records, members: Indices) -> None:
    relations.members[:], relations.groups["count"] = members, 0.0
    relations.places[:] = Place.new()
    for g in range(len(members)):
        recalibrate(relations, normals, g)


def recalibrate(relations: Relations, normals: Records, g: int) -> None:
    """With other partners, a sensor's joint residual is another quantity. There is none until the next fit."""
    relations.precisions[g], relations.groups[g].fresh = 0.0, np.inf
    for member in relations.members[g].tolist():
        if 0 <= member < len(normals):
            limits.forget_joint(normals[member])


@kernel
def implied_by_others(covariance: Floats, count: float, missing: Indices, values: Floats) -> None:
    """Fills in those of these values, which are centred."""
    size = len(values)
    precision = np.empty((size, size))
    moments.find_precision(covariance, count, missing, precision, np.empty((2, size)))
    moments.fill_in(values.reshape(1, size), missing, np.zeros(size), covariance, precision)


@kernel
def _learn(
    rows: Floats,
    members: Indices,
    places: Records,
    groups: Records,
    means: Floats,
    covariances: Floats,
    precisions: Floats,
    blocks: Floats,
) -> None:
    size = means.shape[1]
    own, work, columns = np.empty((len(rows), size)), np.empty((2, size)), np.empty(size, np.int64)
    for g in range(len(groups)):
        group, covariance = groups[g], covariances[g]
        count, has_changed = _gather(rows, members[g], places[g], group, means[g], own, columns)
        missing = columns[:count]
        if has_changed and count:
            moments.find_precision(covariance, group.count, missing, precisions[g], work)
        scatter = moments.fill_in(own, missing, means[g], covariance, precisions[g])
        group.count = moments.add_rows(group.count, means[g], covariance, own)
        for a in range(count):
            for b in range(count):
                covariance[missing[a], missing[b]] += (scatter[a, b] + scatter[b, a]) / 2.0 * len(rows) / group.count
        group.fresh += len(rows)
        if has_changed or group.fresh > constants.STALE_SHARE * group.count:
            moments.find_precision(covariance, group.count, missing, precisions[g], work)
            _describe(group, places[g], covariance, precisions[g], blocks[g], count > 0, work[0])


@part
def _gather(
    rows: Floats, members: Indices, places: Records, group: Group, mean: Floats, own: Floats, missing: Indices
) -> tuple[int, bool]:
    """Writes a group's own columns of the rows, and lists those that are missing: how many, and whether other ones."""
    count, has_changed = 0, False
    for m in range(len(members)):
        place, is_there = places[m], 0 <= members[m] < rows.shape[1]
        for t in range(len(rows) if is_there else 0):
            is_there &= rows[t, members[m], GAP] <= constants.SHORT_GAP
        is_missing = place.is_known > 0 and not is_there
        for lag in range(LAGS):
            column = LAGS * m + lag
            if is_there and not place.is_known:  # As if it had stood there so far. A long memory would hide its ties.
                mean[column], group.count = rows[0, members[m], lag], min(group.count, constants.WARM_UP)
            for t in range(len(rows)):
                own[t, column] = rows[t, members[m], lag] if is_there else mean[column]
            if is_missing:
                missing[count], count = column, count + 1
        has_changed |= is_missing != (place.is_missing > 0)
        place.is_known, place.is_missing = is_missing or is_there, is_missing
    return count, has_changed


@part
def _describe(
    group: Group, places: Records, covariance: Floats, precision: Floats, blocks: Floats, lacks_some: bool, work: Floats
) -> None:
    """From a new precision."""
    rank = 0.0
    for i in range(len(precision)):
        for j in range(len(precision)):
            rank += precision[i, j] * covariance[i, j]
    for m in range(len(blocks)):
        for a in range(LAGS):
            for b in range(LAGS):
                blocks[m, a, b] = precision[LAGS * m + a, LAGS * m + b]
        # Without a partner it is judged less closely, until the limits too have forgotten that partner.
        pivot, place = blocks[m, 0, 0], places[m]
        if lacks_some and place.pivot > pivot > 0.0:
            place.pivot *= (pivot / place.pivot) ** min(group.fresh / constants.MEMORY, 1.0)
        elif pivot:
            place.pivot = pivot
        moments.invert(blocks[m], work)
    group.fresh, group.rank = 0.0, max(rank, 1.0)
