"""A meter rises with use, and falls only when it is reset. Its level has no rhythm, but its rate has."""

from gvf.learners.forecast.rhythms import constants
from gvf.learners.forecast.rhythms.tables import Meter
from gvf.learners.kernel import part
from gvf.learners.local_time import DAY


@part
def note_move(meter: Meter, move: float, elapsed: float, has_clock: bool) -> bool:
    """Takes the way from one reading to the next. Returns whether that was a reset."""
    meter.span += elapsed
    is_reset = move < 0.0 and -move * meter.rises > constants.RESET_RISES * meter.risen > 0.0
    if move > 0.0:
        meter.rises += 1
        meter.rises_since_fall += 1
        meter.risen += move
    elif move < 0.0:
        meter.falls += 1
        meter.rises_since_fall = 0
        meter.resets += is_reset
        meter.fallen -= 0.0 if is_reset else move

    # The first reset may be a meter's replacement, however soon it comes.
    apart = constants.RESET_DAYS * DAY if has_clock else float(constants.CYCLE_STEPS)
    are_resets_rare = meter.resets <= 1 or meter.span > apart * meter.resets
    is_steady = meter.fallen < constants.METER_JITTER * meter.risen
    meter.is_meter = meter.rises >= constants.METER_RISES and is_steady and are_resets_rare
    return bool(is_reset)


@part
def only_rises(meter: Meter) -> bool:
    """Each fall lifts this, and makes the wait for it longer."""
    return bool(meter.is_meter and meter.rises_since_fall >= constants.METER_RISES * (1 + meter.falls))
