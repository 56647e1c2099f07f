"""Each channel's limit, from the sizes that it has had."""

import math

from gvf.learners.alarms import constants
from gvf.learners.alarms.constants import (
    BATCHES,
    CHANNELS,
    FASTEST,
    JOINT,
    LEVEL,
    NOISE,
    OWN,
    SLOWEST,
    SPANS,
    VIEW_OF,
    VIEWS,
)
from gvf.learners.alarms.readings import usual_difference
from gvf.learners.alarms.tables import Normal, Tally
from gvf.learners.kernel import Floats, flushed, in_place_kernel, part

# The size of normal noise varies by this share of its mean.
_SPREAD_OF_SIZES = 0.75
# A channel that keeps more of its residual than this is taken to keep so much, or its limit would be infinite.
_MOST_KEPT = 0.99
_TINY = 1e-300


@part
def add_to(tally: Tally, normal: Normal) -> None:
    """A row counts for as little as its residual was shrunk to. Such rows would otherwise make the limits too tight."""
    for view in range(VIEWS):
        tally.rows[view] += normal.shares[view]
        tally.weights[view] += normal.shares[view] ** 2
    for c in range(CHANNELS):
        if normal.shares[VIEW_OF[c]]:
            size = abs(normal.channels[c])
            tally.squares[c] += size * size
            tally.peaks[c] = max(tally.peaks[c], size)


@part
def clear(tally: Tally, first_view: int) -> None:
    for c in range(CHANNELS):
        if VIEW_OF[c] >= first_view:
            tally.rows[VIEW_OF[c]] = tally.weights[VIEW_OF[c]] = tally.squares[c] = tally.peaks[c] = 0.0


@part
def calibrate(normal: Normal, tally: Tally) -> None:
    for view in range(VIEWS):
        rows = normal.calibrated[view] + tally.rows[view]
        kept = min(constants.MEMORY / rows, 1.0)
        normal.calibrated[view] = kept * rows
        normal.calibrated_weights[view] = kept * (normal.calibrated_weights[view] + tally.weights[view])
    for c in range(CHANNELS):
        view = VIEW_OF[c]
        rows, weight = tally.rows[view], tally.weights[view]
        if weight:
            move = (tally.squares[c] - weight * normal.squares[c]) / normal.calibrated_weights[view]
            normal.squares[c] = flushed(normal.squares[c] + move)
            storm = max(normal.peaks[c] - constants.STORM * constants.SIGMAS * math.sqrt(normal.squares[c]), 0.0)
            faded = rows * (normal.peaks[c] / constants.RECORD_STEPS + storm / constants.STORM_STEPS)
            normal.peaks[c] = flushed(max(normal.peaks[c] - faded, tally.peaks[c]))


@in_place_kernel
def forget_joint(normal: Normal) -> None:
    """Its joint model is about to be another."""
    for batch in range(BATCHES):
        clear(normal.tallies[batch], JOINT)
    normal.calibrated[JOINT] = normal.calibrated_weights[JOINT] = 0.0
    for c in range(CHANNELS):
        if VIEW_OF[c] == JOINT:
            normal.channels[c] = normal.squares[c] = normal.peaks[c] = 0.0
            normal.limits[c] = math.inf


@part
def doubt_scatter(normal: Normal) -> None:
    """The machine may be in another mode, with other noise. Its limits are wide until they have been measured again."""
    for view in (OWN, JOINT):
        normal.calibrated[view], normal.calibrated_weights[view] = min(normal.calibrated[view], 1.0), 0.0
    for batch in range(BATCHES):
        clear(normal.tallies[batch], OWN)


@in_place_kernel
def allow(normal: Normal, sizes: Floats) -> None:
    """Takes these sizes of a sensor's channels as normal."""
    for c in range(CHANNELS):
        normal.peaks[c] = max(normal.peaks[c], sizes[c])
    set_limits(normal, True)


@part
def share_kept(normal: Normal, view: int) -> float:
    """Of a residual's mean square, by its slowest average. It is near 1 for one that wanders, and near 0 for noise."""
    return float(min(normal.squares[SLOWEST[view]] / (normal.squares[FASTEST[view]] + _TINY), _MOST_KEPT))


@part
def set_limits(normal: Normal, is_sensor: bool) -> None:
    """However small a cause's first move, its effect may be any size, so its limits have no floor."""
    finest = normal.finest if normal.finest < math.inf else constants.FIRST_MOVE * abs(normal.mean[0])
    # An average resolves less than one count only as far as the sensor flickers between them.
    dither = min((usual_difference(normal, 1) / (finest + _TINY)) ** 2, 1.0)
    for c in range(CHANNELS):
        view, span = VIEW_OF[c], SPANS[c]
        if c == NOISE:
            sigmas, slowness = 1.0 + _SPREAD_OF_SIZES * constants.SIGMAS / math.sqrt(2.0 * span), span / 2.0
        else:  # The more of a residual that its slowest average keeps, the fewer independent values it has shown.
            kept = share_kept(normal, view)
            sigmas, slowness = constants.SIGMAS, max(SPANS[SLOWEST[view]] * kept / (1.0 - kept), span)
        widening = 1.0 + (constants.WANDERINGS * slowness + constants.FEW_ROWS) / normal.calibrated[view]
        usual = max(sigmas * math.sqrt(normal.squares[c]), constants.RECORD * normal.peaks[c], _TINY)
        floor = constants.COUNTS * finest / math.sqrt(1.0 + (span - 1.0) * (dither if view == LEVEL else 1.0))
        normal.limits[c] = max(usual * widening, floor * is_sensor)
