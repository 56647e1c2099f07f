"""How far the causes excuse what the sensors do.

*Novelty* is how far a cause is from all that it has done. *Stir* is how rare a move it makes, since the own residual
knows no causes. Both fade.
"""

from gvf.learners.alarms import constants, limits
from gvf.learners.alarms.constants import CHANNELS, LEVEL, MOST_NOVELTY, NOVEL, UNHEARD_OF
from gvf.learners.alarms.readings import usual_difference
from gvf.learners.alarms.tables import Normal, Watch
from gvf.learners.kernel import part
from gvf.learners.records import Records


@part
def heed(watch: Watch, normals: Records, sensors: int, is_learning: bool) -> None:
    """A horde that is paused would never learn a new cause, and so never judge again. It excuses none."""
    kept = 1.0 - 1.0 / constants.NOVELTY_STEPS
    lasting, stir, passing = watch.lasting_novelty**kept, watch.stir**kept, 1.0
    for k in range(sensors, len(normals)):
        normal = normals[k]
        novelty = _novelty(watch, normal) if is_learning else 1.0
        if normal.is_held_out:  # A cause that glitches now and then would otherwise keep the alarms blind.
            passing = max(passing, novelty)
        else:
            lasting = max(lasting, novelty)
        move, usual = normal.z[0] - normal.z[1], constants.SIGMAS * usual_difference(normal, 1)
        if usual:
            stir = max(stir, (NOVEL * move / usual) ** 2)  # Its effect may last, and add up.
    for k in range(sensors if lasting > UNHEARD_OF >= watch.lasting_novelty else 0):
        limits.doubt_scatter(normals[k])
    watch.lasting_novelty, watch.stir = lasting, min(stir, MOST_NOVELTY)
    watch.novelty = max(lasting, passing)


@part
def _novelty(watch: Watch, normal: Normal) -> float:
    if not normal.gap and not normal.calibrated[LEVEL] and watch.learned_steps > constants.WARM_UP:
        return MOST_NOVELTY  # It has only now begun to be sent.
    novelty = 1.0
    for c in range(CHANNELS):
        novelty = max(novelty, NOVEL * abs(normal.channels[c]) / normal.limits[c])
    return min(novelty, MOST_NOVELTY)
