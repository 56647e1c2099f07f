"""A signal's three residuals, and the channels that average them."""

import math

from gvf.learners.alarms import constants
from gvf.learners.alarms.constants import CHANNELS, JOINT, LAGS, LEVEL, NOISE, OWN, SPANS, VIEW_OF
from gvf.learners.alarms.tables import Normal, Relations
from gvf.learners.kernel import Floats, flushed, part
from gvf.learners.records import Records


@part
def find_own(normal: Normal, stir: float) -> None:
    """The level and the own residual. A reading that the screen held out has them too."""
    is_judged = normal.count > 0.0 and (not normal.gap or normal.is_held_out)
    x = normal.sent - normal.offset if normal.gap else normal.z[0]
    level = min(max(x, -constants.LARGEST), constants.LARGEST) - normal.mean[0]
    own, error = level, 0.0
    for lag in range(1, LAGS):
        own += normal.weights[lag] * (normal.z[lag] - normal.mean[lag])
        error += abs(normal.weights[lag]) * normal.errors[lag]
    normal.residuals[LEVEL], normal.residuals[OWN] = (level, own) if is_judged else (0.0, 0.0)
    normal.shares[LEVEL] = is_judged
    normal.shares[OWN] = _share(error * error, normal.own_variance) * is_judged / stir
    normal.residuals[JOINT] = normal.shares[JOINT] = 0.0


@part
def find_joint(relations: Relations, g: int, normals: Records, sensors: int, novelty: float, work: Floats) -> None:
    """For the sensors of one group. `work` has three rows, each as long as its z."""
    members, mean, precision = relations.members[g], relations.means[g], relations.precisions[g]
    z, pull, unsure = work[0], work[1], work[2]
    for column in range(len(pull)):
        z[column] = pull[column] = unsure[column] = 0.0
    for m in range(len(members)):
        if 0 <= members[m] < len(normals):
            normal, at = normals[members[m]], LAGS * m
            for lag in range(LAGS):
                z[at + lag] = normal.z[lag] - mean[at + lag]
                for k in range(len(members) if normal.errors[lag] else 0):
                    unsure[k] += (precision[at + lag, LAGS * k] * normal.errors[lag]) ** 2
            _add_rows(pull, precision, at, z)
    strangeness = 0.0
    for column in range(len(pull)):
        strangeness += z[column] * pull[column]

    for m in range(len(members)):
        at, pivot = LAGS * m, precision[LAGS * m, LAGS * m]
        if 0 <= members[m] < sensors and pivot > 0.0 and not normals[members[m]].gap:
            # Where the other signals are strange, they say little about this one. So blame does not spread.
            of_others = strangeness
            for a in range(LAGS):
                for b in range(LAGS):
                    of_others -= pull[at + a] * relations.blocks[g, m, a, b] * pull[at + b]
            spread = math.sqrt(max(of_others / relations.groups[g].rank, 1.0)) * novelty
            loss = max(relations.places[g, m].pivot / pivot, 1.0)  # Its variance, over that with none missing.
            spread *= math.sqrt(loss) * min(loss, constants.LOSS_MARGIN)
            normal = normals[members[m]]
            normal.residuals[JOINT], normal.shares[JOINT] = pull[at] / pivot, _share(unsure[m], pivot) / spread


@part
def average(channels: Floats, normal: Normal, is_whole: bool) -> None:
    """A reading that was held out counts once, and stays out of the averages. `is_whole` shrinks nothing."""
    for c in range(CHANNELS):
        view = VIEW_OF[c]
        residual = normal.residuals[view] * (1.0 if is_whole else normal.shares[view])
        if SPANS[c] == 1.0:
            channels[c] = residual
        elif normal.gap > constants.SHORT_GAP or (normal.gap and normal.is_frozen):
            channels[c] = 0.0
        elif not normal.gap:
            channels[c] = flushed(channels[c] + ((abs(residual) if c == NOISE else residual) - channels[c]) / SPANS[c])


@part
def _share(squared_error: float, variance: float) -> float:
    """By its root, an error of any size would leave a bias of one standard deviation, which the averages would see."""
    return variance / (variance + squared_error) if squared_error else 1.0


@part
def _add_rows(pull: Floats, precision: Floats, at: int, z: Floats) -> None:
    """One member's four at once, which halves the time."""
    a, b, c, d = z[at], z[at + 1], z[at + 2], z[at + 3]
    first, second, third, fourth = precision[at], precision[at + 1], precision[at + 2], precision[at + 3]
    for j in range(len(pull)):
        pull[j] += a * first[j] + b * second[j] + c * third[j] + d * fourth[j]
