"""A *meter* is a subject that keeps drifting one way, as a gas meter or a fuel gauge does, apart from its resets.

Its level has no rhythm, but its rate has. Most meters also only rise, which binds their forecasts.
"""

import math

from gvf.learners.forecast.rhythms import constants
from gvf.learners.forecast.rhythms.tables import Meter
from gvf.learners.kernel import part


@part
def note_move(meter: Meter, level: float, move: float, elapsed: float, rhythm_span: float) -> bool:
    """Takes the way from a level to the next reading. Returns whether that was a reset.

    Times are in the rate's unit. `rhythm_span` is the longest for which there are profiles.
    """
    meter.span += elapsed
    meter.since_reset += elapsed
    is_large = abs(move) * meter.moves > constants.RESET_MOVES * meter.travel
    is_reset = meter.is_drifting and move * meter.drift < 0.0 and is_large
    if is_reset:
        _note_reset(meter, level)
    elif move:
        meter.moves += 1
        meter.drift += move
        meter.travel += abs(move)
        meter.largest = max(meter.largest, abs(move))
    meter.falls += move < 0.0
    meter.rises_since_fall = 0 if move < 0.0 else meter.rises_since_fall + (move > 0.0)
    meter.are_resets_rare = meter.resets <= 1 or meter.span > rhythm_span * meter.resets

    # To change its mind loses the profiles, so one that has long been a meter stays one, even if it turns round.
    meter.age = meter.age + elapsed if meter.is_meter else 0.0
    least = constants.METER_DRIFT * (0.0 if meter.age > rhythm_span else 0.5 if meter.is_meter else 1.0)
    has_drifted = meter.is_drifting or abs(meter.drift) >= constants.METER_LEAPS * meter.largest
    meter.is_drifting = (
        meter.moves >= constants.METER_MOVES and has_drifted and abs(meter.drift) >= least * meter.travel
    )
    meter.is_meter = meter.is_drifting and not (meter.is_periodic and not meter.are_resets_rare)
    return bool(is_reset)


@part
def only_rises(meter: Meter) -> bool:
    """Each fall lifts this, and makes the wait for it longer."""
    has_risen = meter.rises_since_fall >= constants.METER_MOVES * (1 + meter.falls)
    return bool(meter.is_meter and meter.drift > 0.0 and meter.are_resets_rare and has_risen)


@part
def is_reset_due(meter: Meter, level: float, change: float, horizon: float) -> bool:
    """Whether one may come within the horizon, by the time between the last few or by the level at which they came."""
    if not meter.is_meter or meter.resets < 2:
        return False
    margin = constants.RESET_MARGIN * meter.cycle
    is_on_time = meter.is_periodic and meter.cycle - margin - horizon <= meter.since_reset <= meter.cycle + margin
    margin, left = (
        constants.RESET_LEVEL_MARGIN * meter.cycle_travel,
        (meter.top - level) * math.copysign(1.0, meter.drift),
    )
    return bool(is_on_time or (meter.has_top and -margin <= left <= abs(change) + margin))


@part
def _note_reset(meter: Meter, level: float) -> None:
    meter.resets += 1
    is_alike = abs(meter.since_reset - meter.cycle) <= constants.RESET_MARGIN * meter.cycle
    # One early or late reset, as after an outage, is no end of a counter's habit.
    meter.regularity = min(meter.regularity + 1, 2) if is_alike else max(meter.regularity - 1, 0)
    meter.is_periodic = meter.regularity > 0
    if is_alike or not meter.is_periodic:
        meter.cycle = meter.since_reset if meter.resets > 1 else 0.0
    meter.cycle_travel = meter.travel / meter.resets
    meter.has_top = abs(level - meter.top) <= constants.RESET_LEVEL_MARGIN * meter.cycle_travel
    meter.top, meter.since_reset = level, 0.0
