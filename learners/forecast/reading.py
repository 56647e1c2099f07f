"""The first pass over a chunk: each GVF's subject, screened, and the cumulant that TD is to learn from.

It is a pass of its own because TD takes all of a chunk's steps at once, and the second pass needs its answers.
"""

import math

from gvf.learners.forecast import constants
from gvf.learners.forecast.channels import FOLLOWING, LEARNING, STAYING, take
from gvf.learners.forecast.silences import note_silence
from gvf.learners.forecast.tables import Centre, Gvf, Profile, Step
from gvf.learners.kernel import Floats, clamp_trace, in_place_kernel, part
from gvf.learners.outcomes import SUM
from gvf.learners.records import Record, Records
from gvf.learners.scoring.waiting import GRACE
from gvf.learners.screen.jumps import SHIFTED


class Rows(Record):
    """Which row of a step's inputs has each of these. `engine.compiled.subjects` makes those from `subject` on."""

    live: int
    cumulant: int
    gamma_next: int
    alpha: int
    subject: int
    pace: int
    grace_pace: int
    has_clock: int
    is_pause: int
    period: int
    origin: int
    seconds: int
    place: int
    is_signal: int


@in_place_kernel
def steps_until_review(profiles: Records) -> int:
    steps = constants.REVIEW_STEPS
    for g in range(len(profiles)):
        steps = min(steps, constants.REVIEW_STEPS - profiles[g].steps % constants.REVIEW_STEPS)
    return steps


@in_place_kernel
def read(
    kind: int,
    mode: int,
    profiles: Records,
    fits: Records,
    histories: Records,
    inputs: Floats,
    rows: Records,
    first_column: int,
    steps: Records,
    centred: Floats,
) -> bool:
    """Fills `steps`, and `centred` with a sum's cumulant less (1 − γ′)·centre. Both are [steps, GVFs].

    Returns whether a review is due after the last step.
    """
    for t in range(len(steps)):
        for g in range(len(profiles)):
            gvf = Gvf(kind, 0, profiles[g], fits[g], histories[g], steps[t, g])
            centred[t, g] = _read_step(gvf, mode, inputs[t, :, first_column + g], rows[0])
    return len(steps) == steps_until_review(profiles)


@part
def _read_step(gvf: Gvf, mode: int, inputs: Floats, rows: Rows) -> float:
    step, subject, centre = gvf.step, gvf.history.subject, gvf.fits.centre
    is_skipped = mode == LEARNING and not inputs[rows.live]
    if not is_skipped:
        subject.period = inputs[rows.period]
        subject.origin = inputs[rows.origin]
        subject.seconds = inputs[rows.seconds]
        subject.place = int(inputs[rows.place])
        subject.is_signal = inputs[rows.is_signal] != 0.0
    reading = inputs[rows.subject]
    cumulant = inputs[rows.cumulant]
    step.is_live = mode == LEARNING and not is_skipped
    step.is_unread = is_skipped or (mode != LEARNING and subject.is_signal and math.isnan(cumulant))
    step.has_event = cumulant != 0.0 and not math.isnan(cumulant)
    step.alpha = inputs[rows.alpha]
    step.excess = 0.0
    _read_time(gvf, inputs[rows.gamma_next], inputs[rows.pace])
    step.grace = min(inputs[rows.grace_pace] if step.is_live else math.inf, GRACE * step.pace)
    before = gvf.history.channel.screened.level
    _read_subject(gvf, FOLLOWING if is_skipped else mode, reading)

    if step.is_live and gvf.kind == SUM:
        step.excess = clamp_trace(_excess(step, cumulant, reading))
        _note_cumulant(gvf, cumulant, math.isfinite(reading))
    if inputs[rows.has_clock] and mode != STAYING:
        note_silence(gvf, before, step.is_live and inputs[rows.is_pause] > 0.0)
    if step.is_live:
        _move_centre(centre, step, 1.0 - step.gamma if gvf.kind == SUM else step.pace)
    step.centre = centre.in_use if centre.weight else step.level
    return step.excess + (1.0 - step.gamma) * (step.level - step.centre) if step.is_live else 0.0


@part
def _read_time(gvf: Gvf, gamma: float, pace: float) -> None:
    profile, step = gvf.profile, gvf.step
    if step.is_live:
        step.gamma = gamma
        step.pace = min(pace, constants.LONGEST_PACE)
        if gvf.kind == SUM and not gamma:  # The end of a sum counts as one horizon.
            _average_pace(profile, 1.0)
        elif step.pace:
            _average_pace(profile, step.pace)
    else:  # It is taken for a usual step.
        step.gamma = math.exp(-profile.pace) if gvf.kind == SUM else 1.0
        step.pace = profile.pace
    step.usual_pace = profile.pace


@part
def _average_pace(profile: Profile, pace: float) -> None:
    profile.pace_count = min(profile.pace_count + 1, constants.PACE_STEPS)
    profile.pace += (pace - profile.pace) / profile.pace_count


@part
def _read_subject(gvf: Gvf, mode: int, reading: float) -> None:
    step, channel = gvf.step, gvf.history.channel
    screened = channel.screened
    step.verdict = take(channel, gvf.profile.scale, reading, gvf.history.subject.period, mode)
    step.has_level = screened.count != 0
    step.level = screened.level
    step.held_jump = screened.held_jump
    step.is_stuck = screened.is_stuck
    step.mean = channel.mean


@part
def _excess(step: Step, cumulant: float, reading: float) -> float:
    if not math.isfinite(reading):  # The step has no level of its own, so the last one stands.
        return cumulant - (1.0 - step.gamma) * step.level
    if not step.gamma and not step.held_jump:  # At an episode's end, the cumulant is all that is left of a sum.
        return cumulant - reading
    return 0.0


@part
def _note_cumulant(gvf: Gvf, cumulant: float, has_level: bool) -> None:
    """Keeps its signs. Where there is no level, also shows the review its jumps, so that a change of scale is seen."""
    profile, history, gamma = gvf.profile, gvf.history, gvf.step.gamma
    if not gamma:
        profile.has_ended = True
    if cumulant > 0.0:
        profile.has_been_positive = True
    if cumulant < 0.0:
        profile.has_been_negative = True
    if has_level:
        history.cumulant_without_level = 0.0
        history.level_per_cumulant = 1.0 / (1.0 - gamma) if gamma < 1.0 else 1.0
        return
    profile.has_lacked_level = True
    last, jumps = history.cumulant_without_level, profile.scale.jumps
    jump = min(abs(cumulant - last), abs(cumulant), abs(last))  # A lone reward among zeros is no jump.
    jumps.peak = max(jumps.peak, clamp_trace(max(history.level_per_cumulant, 1.0) * jump))
    history.cumulant_without_level = cumulant


@part
def _move_centre(centre: Centre, step: Step, share: float) -> None:
    """The step took this share of a horizon."""
    if step.verdict == SHIFTED or not centre.weight:
        centre.in_use = centre.latest = step.level
        centre.weight = 0.0
    forgotten = min(1.0 / constants.CENTRE_STEPS, step.usual_pace / constants.CENTRE_HORIZONS)
    centre.weight = (1.0 - forgotten) * centre.weight + share
    if centre.weight:
        surprise = step.excess + share * (step.level - centre.latest)
        centre.latest = clamp_trace(centre.latest + surprise / centre.weight)
    # After the first horizon, the one in use moves only once in each, or it would swing with the phase of an episode.
    centre.age += share
    if centre.age >= 1.0 or centre.weight < 1.0:
        centre.in_use = centre.latest
        centre.age = 0.0
