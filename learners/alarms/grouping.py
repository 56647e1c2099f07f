"""Splits many signals into groups of those that move together.

The inner product of two signals' sketches estimates their covariance (Charikar, Chen and Farach-Colton, "Finding
Frequent Items in Data Streams"). Sensors are joined by their strongest ties first, as far as a group has room.
"""

import numpy as np

from gvf.learners.alarms import constants
from gvf.learners.alarms.tables import Shape
from gvf.learners.kernel import Floats, Indices
from gvf.learners.model.jobs import safe_point

_AT_ONCE = 256


def working_bytes(shape: Shape) -> int:
    """Three tables of strengths, and the ties as Python objects."""
    return shape.is_split * shape.sensors * (3 * 8 * _AT_ONCE + 200 * constants.NEIGHBOURS)


def is_due(learned_rows: int) -> bool:
    return learned_rows in constants.FIRST_GROUPINGS or (
        learned_rows > 0 and learned_rows % constants.REGROUP_ROWS == 0
    )


def in_order(shape: Shape) -> Indices:
    """The groups to begin with. Neighbours in a spec are often neighbours in the machine."""
    members = np.full((shape.groups, shape.members), -1)
    for own, sensors in zip(members, np.array_split(np.arange(shape.sensors), shape.groups), strict=True):
        own[: len(sensors)] = sensors
    members[:, shape.sensors_each :] = shape.sensors + np.arange(shape.members - shape.sensors_each)
    return members


def better_groups(shape: Shape, sketches: Floats, members: Indices) -> Indices | None:
    """None where the present `members` will do."""
    lengths = np.linalg.norm(sketches, axis=1, keepdims=True)
    units = np.divide(sketches, lengths, out=np.zeros(sketches.shape), where=(lengths > 0) & np.isfinite(lengths))
    found = _packed(shape, _clusters(shape, units[: shape.sensors]))
    causes = units[shape.sensors : -1]
    for own in found:
        strengths = ((causes @ units[own[own >= 0]].T) ** 2).max(axis=1, initial=0.0)
        best = np.argsort(-strengths, kind="stable")[: shape.members - shape.sensors_each]
        own[shape.sensors_each :] = shape.sensors + np.sort(best)
    is_better = _held(shape, units, found) > constants.REGROUP_GAIN * _held(shape, units, members)
    return found if is_better else None


def _clusters(shape: Shape, units: Floats) -> list[list[int]]:
    ties: list[tuple[float, int, int]] = []
    for first in range(0, len(units), _AT_ONCE):
        safe_point()
        strengths = (units[first : first + _AT_ONCE] @ units.T) ** 2
        count = min(constants.NEIGHBOURS + 1, len(units))
        nearest = np.argpartition(-strengths, count - 1, axis=1)[:, :count]
        theirs = np.take_along_axis(strengths, nearest, axis=1)
        rows, places = np.nonzero(theirs > constants.RELATED)
        ties += zip(
            (-theirs[rows, places]).tolist(), (first + rows).tolist(), nearest[rows, places].tolist(), strict=True
        )
    cluster_of = [[sensor] for sensor in range(len(units))]
    for _, a, b in sorted(ties):
        one, other = cluster_of[a], cluster_of[b]
        if one is not other and len(one) + len(other) <= shape.sensors_each:
            one += other
            for sensor in other:
                cluster_of[sensor] = one
    return [cluster for sensor, cluster in enumerate(cluster_of) if cluster[0] == sensor]


def _packed(shape: Shape, clusters: list[list[int]]) -> Indices:
    """The largest first, each into the emptiest group. What does not fit goes on to the next."""
    members, sizes = np.full((shape.groups, shape.members), -1), np.zeros(shape.groups, np.int64)
    for left in sorted(clusters, key=len, reverse=True):
        while left:
            g = sizes.argmin()
            taken = left[: shape.sensors_each - sizes[g]]
            members[g, sizes[g] : sizes[g] + len(taken)] = taken
            sizes[g] += len(taken)
            left = left[len(taken) :]
    return members


def _held(shape: Shape, units: Floats, members: Indices) -> float:
    """The sum of each sensor's strongest tie within its group."""
    total = 0.0
    for group in members:
        own = group[(group >= 0) & (group < len(units))]
        strengths = (units[own] @ units[own].T) ** 2
        np.fill_diagonal(strengths, 0.0)
        strongest = strengths[own < shape.sensors].max(axis=1, initial=0.0)
        total += strongest[strongest > constants.RELATED].sum()
    return total
