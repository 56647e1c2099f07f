"""What a stream's own latest outcomes, and the run that is under way, say against its answers.

The GVF's scores are long averages over all streams, so they would go on calling an answer good for hundreds of steps
after one stream has begun to behave in a new way. These rules take effect at once, and end as soon.
"""

from gvf.learners.circles import td_error
from gvf.learners.kernel import flushed, part
from gvf.learners.outcomes import EVENT_BY_THEN, SUM, TIME
from gvf.learners.scoring import doubts
from gvf.learners.scoring.errors import Step
from gvf.learners.scoring.tables import SLOTS, GvfScores, Question, Sample, StreamScores

# An outcome is far from its answer beyond this many times the interval's reach. One in ten is beyond the reach itself.
_FAR = 2.0
# Where all outcomes have been exact, an interval has no width, and a difference in the last digits would be far.
_ROUNDING = 1e-9
# For a chance, it is missed if it was given less than one in ten.
_FAR_FROM_A_CHANCE = 0.9
# An outcome has this share in the latest, so that two far ones in a row make them mostly misses, and one does not.
_OUTCOME_SHARE = 0.3
# One that is inside the interval, or only just outside, has this much of that. Such misses come in short runs.
_MILD_SHARE = 0.4
# One surprise makes a whole horizon of chances wrong, so theirs are taken over this many horizons.
_CHANCE_HORIZONS = 3.0
# A sum is erratic if one step moves it by this many widths of its interval. A lone surprise may move it by one.
_ERRATIC_WIDTHS = 2.0
# Or if it is this many times the most that its cumulant could sum to. A trend may lead somewhat beyond that.
_IMPOSSIBLE = 2.0


@part
def note_outcome(question: Question, stream: StreamScores, sample: Sample, step: Step) -> None:
    """Takes a sample whose outcome has come with this step."""
    share = _OUTCOME_SHARE
    if question.outcome == EVENT_BY_THEN:
        is_missed = abs(sample.error) > _FAR_FROM_A_CHANCE
        share = min(sample.weight * step.duration / (_CHANCE_HORIZONS * step.horizon), share)
    else:
        is_missed = _is_beyond(sample, sample.error, 1.0)
        share *= 1.0 if _is_beyond(sample, sample.error, _FAR) else _MILD_SHARE
    stream.misses = flushed(stream.misses + share * (is_missed - stream.misses))


@part
def doubt_of_a_step(question: Question, gvf: GvfScores, stream: StreamScores, step: Step) -> int:
    """From the answer that a step has led to, and the earlier ones whose outcomes are still to come."""
    if question.outcome == TIME and _is_off_course(stream):
        return doubts.OFF_COURSE
    if question.outcome == SUM and not question.is_default and step.rho and step.gamma:
        delta = td_error(step.cumulant, step.gamma, stream.given, step.value, question.period)
        if abs(delta) > _ERRATIC_WIDTHS * (stream.high - stream.low) + _ROUNDING * abs(stream.given):
            return doubts.ERRATIC
    return doubts.NONE


@part
def doubt_now(question: Question, gvf: GvfScores, stream: StreamScores, value: float) -> int:
    is_bounded = question.outcome == SUM and not question.is_default
    if is_bounded and abs(value) > _IMPOSSIBLE * gvf.largest_cumulant * gvf.longest_horizon:
        return doubts.ERRATIC
    if stream.upset in (doubts.OFF_COURSE, doubts.ERRATIC):
        return stream.upset
    return doubts.MISSED_LATELY if stream.misses > 0.5 else doubts.NONE


@part
def _is_off_course(stream: StreamScores) -> bool:
    """The time waited plus the present answer is a better guess than any earlier one. Is it outside most of theirs?"""
    outside = total = 0.0
    for slot in range(SLOTS):
        sample = stream.samples[slot]
        total += sample.weight
        outside += sample.weight * _is_beyond(sample, sample.error + sample.left * stream.since_error, 1.0)
    return outside > 0.5 * total


@part
def _is_beyond(sample: Sample, error: float, reaches: float) -> bool:
    """False where the answer had no interval."""
    reach = sample.high - sample.answer if error > 0.0 else sample.answer - sample.low
    return bool(abs(error) > reaches * reach + _ROUNDING * abs(sample.answer))
