"""Holds a jump of a forecast's subject out for one step. If the next reading bears it out, the history restarts.

Say that a signal has never jumped by more than 1, and now reads 20, 21, 90. The 90 is held out, and the level stays at
21. If 20 comes next, it was a glitch. If 91 does, it was a *shift* of the level, and the history restarts there.
"""

from gvf.learners.kernel import part
from gvf.learners.records import Record

ALLOWANCE = 5.0
"""A jump of more than this many times the largest so far is held out. With less, heavy tails would be too."""
PROVISIONAL_READINGS = 3
"""A log's first rows are often placeholders, and there is nothing yet to tell them by. So they set no scale."""
PROBE_ALLOWANCE = 2.0
"""A state that is only asked about follows from the stream's last if it is within this many of the largest jumps.
Further away it starts a history of its own, or the leap would be taken for a very high speed."""
# A jump of up to this many times an earlier shift is believed at once, or the way back from an outage would be late.
_FAMILIAR_SHIFT = 2.0
# After so many shifts within this factor of one size, such a jump is how the quantity behaves, as when a counter starts
# again each midnight. Were it still a shift, no outcome across it would be learned from, or held against an answer.
_REPEATS = 4
_ALIKE = 3.0
# That lapses after this many times the longest wait between them, or a few outages would open the way to any glitch.
_LAPSE = 4

# The verdicts on a reading. After the last two, the history starts from it.
ACCEPTED, HELD_OUT, STARTED, SHIFTED = range(4)


class Jumps(Record):
    """How far a quantity has jumped from one reading to the next, in any stream."""

    readings: int
    has_moved: bool
    largest: float
    largest_shift: float
    peak: float
    """The largest that was accepted since this was last cleared."""
    leap: float
    repeats: int
    leapt_at: int
    longest_wait: int
    """The size of the last shift; how many like it there have been; and in readings, when and how far apart."""


class Screened(Record):
    """The quantity in one stream."""

    count: int
    """Readings since the history started."""
    level: float
    """The latest that was believed."""
    held_jump: float
    """How far from that the latest reading was, if it was held out."""
    is_stuck: bool
    """It has not moved since it shifted."""


@part
def is_borne_out(jump: float, held_jump: float) -> bool:
    """Whether a reading is nearer to the one that was held out than to the last good one. Jumps are from that."""
    return held_jump != 0.0 and abs(jump - held_jump) < abs(jump)


@part
def screen(screened: Screened, jumps: Jumps, reading: float, is_learning: bool, is_probe: bool) -> int:
    """Takes a finite reading, and gives the verdict on it."""
    jump = reading - screened.level if screened.count else 0.0
    size = abs(jump)
    is_implausible = 0.0 < ALLOWANCE * jumps.largest < size
    is_familiar = is_implausible and size <= _FAMILIAR_SHIFT * jumps.largest_shift
    is_confirmed = is_borne_out(jump, screened.held_jump)
    is_provisional = jumps.readings < PROVISIONAL_READINGS or not jumps.has_moved
    is_alike = jumps.leap < _ALIKE * size and size < _ALIKE * jumps.leap
    is_habit = is_alike and jumps.repeats >= _REPEATS and jumps.readings - jumps.leapt_at <= _LAPSE * jumps.longest_wait

    if not screened.count or (is_probe and size > PROBE_ALLOWANCE * jumps.largest):
        verdict = STARTED
    elif size and is_provisional:
        verdict = SHIFTED
        size = 0.0  # The way from a placeholder says nothing of the scale.
        if is_learning:
            jumps.has_moved = True
    elif is_habit:
        verdict = ACCEPTED
    elif is_confirmed or is_familiar:
        verdict = SHIFTED
    elif is_implausible:
        verdict = HELD_OUT
    else:
        verdict = ACCEPTED
    if is_learning:
        _note_jump(jumps, size, verdict, is_confirmed, is_alike)

    if verdict == HELD_OUT:
        screened.held_jump = jump
        screened.count += 1
        return verdict
    screened.held_jump = 0.0
    screened.level = reading
    if verdict == ACCEPTED:
        screened.count += 1
        screened.is_stuck = screened.is_stuck and not size
    else:
        screened.count = 1
        screened.is_stuck = verdict == SHIFTED and size > 0.0
    return verdict


@part
def start_afresh(screened: Screened) -> None:
    """The next reading does not follow from the last, as at a new episode."""
    screened.count = 0
    screened.held_jump = 0.0


@part
def _note_jump(jumps: Jumps, size: float, verdict: int, is_confirmed: bool, is_alike: bool) -> None:
    jumps.readings += 1
    if size and (verdict == SHIFTED or (verdict == ACCEPTED and is_alike)):
        jumps.repeats = jumps.repeats + 1 if is_alike else 1
        jumps.longest_wait = max(jumps.longest_wait, jumps.readings - jumps.leapt_at) if is_alike else 0
        jumps.leap = jumps.leap if is_alike else size
        jumps.leapt_at = jumps.readings
    # A leap that comes now and then is no sign of a louder scale, which the quiet after it would seem to have ended.
    if verdict == ACCEPTED and not is_alike:
        jumps.peak = max(jumps.peak, size)
    elif verdict == SHIFTED:
        jumps.largest_shift = max(jumps.largest_shift, size)
    # A glitch widens the allowance too, so that what keeps happening is soon learned.
    if not is_confirmed:
        believed = size if verdict == ACCEPTED else min(size, ALLOWANCE * jumps.largest)
        jumps.largest = max(jumps.largest, believed)
