"""The profiles of a cycle that was found: the last one as it was, and a slow average of the last few.

Both are rings that are read one period P back, so the period may drift, and need not be a whole number of steps:

    slowₜ = slowₜ₋ₚ + rate·(xₜ − slowₜ₋ₚ)
"""

import math

from gvf.learners.forecast.rhythms import constants
from gvf.learners.forecast.rhythms.constants import CYCLE_STEPS, LOCK_LAGS
from gvf.learners.forecast.rhythms.search import lowest_point
from gvf.learners.forecast.rhythms.tables import CYCLE, CYCLE_AGO, Cycle, Present, Singles, Watch
from gvf.learners.kernel import Floats, flushed, part
from gvf.learners.local_time import DAY

_LAST, _SLOW = range(2)


@part
def follow_cycle(watch: Watch, present: Present, cycle: Cycle, rings: Singles, value: float) -> None:
    """`value` is in the rings' units, or NaN where there is no reading."""
    _place_lags(cycle, watch.period)
    present.has_cycle = watch.period > 0.0 and 1.0 <= cycle.period < min(cycle.count, CYCLE_STEPS - 1)
    expected, rate = value, 1.0
    if present.has_cycle:
        read_cycle(watch, cycle, rings, 1, present.profiles)
        expected = _back(rings[_SLOW], cycle.count, cycle.period - 1.0)
        if math.isfinite(value):
            _judge(watch, present, cycle, abs(value - expected))
        rate = max(constants.CYCLE_RATE, cycle.period / cycle.count, 1.0 - present.confidence)
    if not math.isfinite(value):
        value = expected = expected if present.has_cycle else _back(rings[_LAST], cycle.count, 0.0)
    elif watch.period:
        _lock(cycle, rings[_LAST], value)
    rings[_LAST, cycle.count % CYCLE_STEPS] = value
    rings[_SLOW, cycle.count % CYCLE_STEPS] = expected + rate * (value - expected)
    cycle.count += 1


@part
def is_of_days(watch: Watch) -> bool:
    """Whether the period is a whole number of days. Such a cycle keeps to the wall's clock, and not to the steps."""
    days = watch.period * watch.step_seconds / DAY
    return bool(days > 0.5 and abs(days - round(days)) < constants.NEARLY_DAYS * days)


@part
def steps_on_the_wall(watch: Watch, cycle: Cycle, wall: float, otherwise: int) -> int:
    """From the rings' last, through summer time and gaps."""
    steps = (wall - cycle.wall) / watch.step_seconds
    return round(steps) if abs(steps - otherwise) < CYCLE_STEPS else otherwise


@part
def keep_time(watch: Watch, cycle: Cycle, rings: Singles, wall: float) -> None:
    """Before a step. Those that the wall's clock has passed over repeat the last cycle."""
    missed = steps_on_the_wall(watch, cycle, wall, 1) - 1 if is_of_days(watch) else 0
    cycle.wall = wall
    if abs(missed) * watch.step_seconds < constants.SHORTEST_CLOCK_CHANGE and abs(missed) < 2:
        return
    if 1.0 <= cycle.period < cycle.count + min(missed, 0):
        cycle.count += min(missed, 0)
        for _ in range(missed):
            for ring in (_LAST, _SLOW):
                rings[ring, cycle.count % CYCLE_STEPS] = _back(rings[ring], cycle.count, cycle.period - 1.0)
            cycle.count += 1


@part
def read_cycle(watch: Watch, cycle: Cycle, rings: Singles, steps: int, profiles: Floats) -> None:
    """Those of the reading so many steps after the rings' last."""
    back = cycle.period * math.ceil(steps / cycle.period) - steps
    profiles[CYCLE_AGO] = watch.origin + watch.unit * _back(rings[_LAST], cycle.count, back)
    profiles[CYCLE] = watch.origin + watch.unit * _back(rings[_SLOW], cycle.count, back)


@part
def _back(ring: Singles, count: int, steps: float) -> float:
    whole = int(steps)
    later, earlier = float(ring[(count - 1 - whole) % CYCLE_STEPS]), float(ring[(count - 2 - whole) % CYCLE_STEPS])
    return later + (steps - whole) * (earlier - later)


@part
def _judge(watch: Watch, present: Present, cycle: Cycle, misfit: float) -> None:
    """A machine that has paused is out of step with its profiles for a cycle, and they then say nothing."""
    rate = min(1.0 / (constants.SLIP_SHARE * cycle.period), 0.5)
    cycle.misfit = flushed(cycle.misfit + rate * (misfit - cycle.misfit))
    tolerated = constants.TOLERATED_MISFITS * cycle.usual_misfit
    judged = max(cycle.count - cycle.period, 1.0)
    lasting = min(misfit, 2.0 * tolerated) if judged > cycle.period and tolerated else misfit
    cycle.usual_misfit = flushed(
        cycle.usual_misfit + (lasting - cycle.usual_misfit) / min(judged, constants.MISFIT_PERIODS * cycle.period)
    )
    excess = max(cycle.misfit - tolerated, 0.0) * watch.unit
    present.confidence = max(1.0 - excess / (constants.FULL_SLIP * watch.deviation), 0.0) if excess else 1.0


@part
def _place_lags(cycle: Cycle, rough: float) -> None:
    """Anew, when the rough period has left the middle of them."""
    if rough and not abs(rough - cycle.first_lag - 0.5 * cycle.lags) <= 0.3 * cycle.lags:
        cycle.lags = min(int(2.0 * constants.LOCK_REACH * rough) + 1, LOCK_LAGS)
        cycle.first_lag = round(rough) - cycle.lags // 2
        cycle.compared = 0
        cycle.period = rough


@part
def _lock(cycle: Cycle, ring: Singles, value: float) -> None:
    """The period is the lag at which the latest readings best repeat."""
    lags, misfits = min(cycle.lags, LOCK_LAGS), cycle.misfits
    if lags < 3 or cycle.count < cycle.first_lag + lags:
        return
    cycle.compared += 1
    rate, best = 1.0 / min(cycle.compared, constants.LOCK_PERIODS * cycle.period), 0
    for k in range(lags):
        distance = abs(value - ring[(cycle.count - cycle.first_lag - k) % CYCLE_STEPS])
        misfits[k] = flushed(misfits[k] + rate * (distance - misfits[k]))
        best = k if misfits[k] < misfits[best] else best
    if 0 < best < lags - 1 and cycle.compared >= 0.5 * cycle.period:
        beyond = lowest_point(misfits[best - 1], misfits[best], misfits[best + 1])
        cycle.period = cycle.first_lag + best + (beyond if abs(beyond) > constants.NEARLY_WHOLE else 0.0)
