"""Whether waits follow the clock at all. Where they do not, all that is learned from it is noise.

The logarithms of the outcomes are correlated with waves of the day and the week. Neighbouring states are much alike, so
they are summed in *blocks* of whole waits, and a wave counts once the blocks agree in phase beyond chance.
"""

import math

from gvf.learners.events import constants
from gvf.learners.events.constants import WAVES
from gvf.learners.events.inputs import TIME_OF_WEEK
from gvf.learners.events.tables import Phases, Queue, Wave
from gvf.learners.kernel import flushed, part
from gvf.learners.local_time import WEEK


@part
def add_wait(phases: Phases, queue: Queue, length: int, first_added: int, days_per_step: float) -> None:
    """Takes the states of a wait that has just ended."""
    for slot in range(length):
        days = queue.states[slot].steps * days_per_step
        phases.days += days
        phases.block_days += days
        phases.mean += (_log_outcome(queue, slot) - phases.mean) * days / phases.days
    # One wait of weeks would otherwise drown all the others.
    weight = days_per_step / max(phases.block_days, 1.0)
    for slot in range(length):
        excess = queue.states[slot].steps * weight * (_log_outcome(queue, slot) - phases.mean)
        angle = 2.0 * math.pi * min(abs(queue.inputs[slot, first_added + TIME_OF_WEEK]) / WEEK, 1.0)
        for k in range(len(WAVES)):
            phases.waves[k].block_cosines += excess * math.cos(WAVES[k] * angle)
            phases.waves[k].block_sines += excess * math.sin(WAVES[k] * angle)
    if phases.block_days >= constants.BLOCK_DAYS:
        keep = 1.0 - 1.0 / constants.PHASE_BLOCKS
        phases.days *= keep
        phases.block_days = strongest = 0.0
        for k in range(len(WAVES)):
            strongest = max(strongest, _close_block(phases.waves[k], keep))
        phases.has_rhythm = strongest > constants.RHYTHM_BARS[1 if phases.has_rhythm else 0]


@part
def is_weekly(phases: Phases) -> bool:
    return _rayleigh(phases.waves[0]) > constants.RHYTHM_BARS[1]


@part
def _log_outcome(queue: Queue, slot: int) -> float:
    return math.log1p(min(max(queue.states[slot].so_far, 0.0), constants.HUGE))


@part
def _close_block(wave: Wave, keep: float) -> float:
    """Returns Rayleigh's statistic."""
    wave.cosines = flushed(keep * wave.cosines + wave.block_cosines)
    wave.sines = flushed(keep * wave.sines + wave.block_sines)
    wave.squares = flushed(keep * keep * wave.squares + wave.block_cosines**2 + wave.block_sines**2)
    wave.block_cosines = wave.block_sines = 0.0
    return _rayleigh(wave)


@part
def _rayleigh(wave: Wave) -> float:
    """Chance puts it above z with a probability of exp(−z)."""
    return (wave.cosines**2 + wave.sines**2) / max(wave.squares, constants.TINY)
