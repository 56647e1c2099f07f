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
        elif not normal.gap:
            has_changed |= normal.is_stuck > 0
            normal.stopped, normal.is_stuck = math.nan, False
    # The stream's alarm gives way to that of the sensor which it blames.
    if watch.on and 0 <= watch.finding.sensor < len(sensors) and _begins(sensors[watch.finding.sensor], sensors):
        watch.on, watch.finding.ending, has_changed = 0.0, FROZE, True
    for k in range(len(sensors)):
        if _begins(sensors[k], sensors):
            watch.waiting, has_changed = 0, True
    return has_changed


@part
def _begins(normal: Normal, sensors: Records) -> bool:
    if not normal.is_frozen or normal.is_stuck or normal.stuck_at == normal.rests_at:
        return False
    for k in range(len(sensors)):
        if sensors[k].is_stuck and abs(normal.stopped - sensors[k].stopped) <= constants.TOGETHER:
            return False
    normal.is_stuck = True
    return True
