"""An alarm for each sensor that the screen finds frozen. Time alone never makes that normal.

The others are judged without it meanwhile. Sensors that stop together, as when their gateway does, share one alarm.
"""

import math

from gvf.learners.alarms import constants
from gvf.learners.alarms.tables import FROZE, Normal, Watch
from gvf.learners.kernel import part
from gvf.learners.records import Records


@part
def find_stuck(watch: Watch, sensors: Records) -> bool:
    """Gives whether any has begun or ended. One that goes from frozen to missing has not recovered."""
    has_changed = False
    for k in range(len(sensors)):
        normal = sensors[k]
        if normal.is_frozen and math.isnan(normal.stopped):
            normal.stopped, normal.stuck_at = watch.steps - normal.repeats, normal.sent
            normal.patience = min(normal.repeats, constants.PATIENCE)
        elif not (normal.gap or normal.is_frozen):
            has_changed |= normal.is_stuck > 0
            normal.stopped, normal.is_stuck = math.nan, False
    # An alarm that came of the freeze turns into its alarm.
    blamed = sensors[watch.finding.sensor % len(sensors)]
    if watch.on and blamed.stopped <= watch.steps - watch.on and not blamed.is_stuck:
        blamed.patience = 0.0
        if _begins(blamed, sensors):
            watch.on, watch.finding.ending, has_changed = 0.0, FROZE, True
    for k in range(len(sensors)):
        if sensors[k].gap and _begins(sensors[k], sensors):
            watch.waiting, has_changed = 0, True
    return has_changed


@part
def _begins(normal: Normal, sensors: Records) -> bool:
    if not normal.is_frozen or normal.is_stuck:
        return False
    for k in range(len(normal.rests)):
        if normal.rests[k] == normal.stuck_at:
            return False
    for k in range(len(sensors) if normal.patience <= constants.HOLD else 0):
        if sensors[k].is_stuck and abs(normal.stopped - sensors[k].stopped) <= constants.TOGETHER:
            normal.patience = 2.0 * constants.HOLD  # Nor do they all come back in the same step.
    normal.patience -= 1.0
    normal.is_stuck = normal.patience < 0.0
    return bool(normal.is_stuck)
