"""The kernels of scoring: which GVFs take a step, what it shows of them, and their answers as users get them."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gvf.learners import chunk
from gvf.learners.chunk import CUMULANT, GAMMA_NEXT, INTEREST, LAMBDA, LAMBDA_NEXT, LIVE, RHO
from gvf.learners.kernel import Floats, Indices, in_place_kernel, part
from gvf.learners.outcomes import EVENT_BY_THEN, VALUE_THEN, has_hard_horizon
from gvf.learners.records import Records
from gvf.learners.scoring import course, doubts, errors, ranges, samples, trust
from gvf.learners.scoring.divergence import watch_for_divergence
from gvf.learners.scoring.errors import Step
from gvf.learners.scoring.intervals import SHORT_STEPS, interval_from_errors
from gvf.learners.scoring.tables import GvfScores, Question, StreamScores

NONE_SKIPPED = np.empty((0, 0), np.bool_)


class _Answer(NamedTuple):
    value: float
    low: float
    high: float
    doubt: float


@in_place_kernel
def mask_invalid(steps: Floats, table: Records, skipped: NDArray[np.bool_], subject_row: int) -> None:
    """Sets each step's `LIVE`. Zeroes the inputs of a GVF that has diverged or has an invalid one, and counts skips.

    `skipped` has those that skip it for a reading's flaw. A forecaster keeps its subject, which it still follows.
    """
    for t in range(len(steps)):
        inputs = steps[t]
        for g in range(inputs.shape[1]):
            inputs[LIVE, g] = not table[g].diverged
            if len(skipped) and skipped[t, g] and inputs[LIVE, g]:
                _skip(inputs, g, table[g], doubts.STALE_SIGNAL)
        for row in (GAMMA_NEXT, CUMULANT, RHO, LAMBDA, LAMBDA_NEXT, INTEREST):
            low = -np.finfo(np.float64).max if row == CUMULANT else 0.0
            high = 1.0 if row in (GAMMA_NEXT, LAMBDA, LAMBDA_NEXT) else np.finfo(np.float64).max
            for g in range(inputs.shape[1]):
                if not low <= inputs[row, g] <= high and inputs[LIVE, g]:
                    _skip(inputs, g, table[g], row)
        for g in range(inputs.shape[1]):
            if not inputs[LIVE, g]:
                for row in range(len(inputs)):
                    if row != subject_row:
                        inputs[row, g] = 0.0


@in_place_kernel
def score(
    steps: Floats,
    answers: Floats,
    norm_ratios: Floats,
    starts: Indices,
    indices: Indices,
    values: Floats,
    before: Indices,
    after: Indices,
    horizon_rows: Indices,
    seen: Floats,
    questions: Records,
    table: Records,
    streams: Records,
) -> None:
    """Completes `answers` as users get them. The last becomes the stream's latest."""
    level_row, duration_row, grace_row, horizon_row = horizon_rows[0], horizon_rows[1], horizon_rows[2], horizon_rows[3]
    for t in range(len(steps)):
        trust.see(seen, chunk.feature_row(starts, indices, values, before[t]))
        is_unfamiliar = trust.is_unfamiliar(seen, chunk.feature_row(starts, indices, values, after[t]))
        inputs, rows = steps[t], answers[t]
        for g in range(len(questions)):
            question, gvf, stream = questions[g], table[g], streams[g]
            answer = _read(rows, g)
            own = inputs[:, g]
            times = own[level_row], own[duration_row], own[grace_row], own[horizon_row]
            step = Step(own[CUMULANT], own[GAMMA_NEXT], own[RHO], times[0], times[1], times[2], times[3], answer.value)
            is_live = own[LIVE] > 0.0

            _measure(question, gvf, stream, step, is_live, answer.doubt, norm_ratios[t])
            if not question.is_self_judged:
                _sample(question, gvf, stream, step, is_live, answer.doubt)
            if question.has_range and is_live:
                ranges.widen(question, gvf, step.cumulant, step.gamma)
            answer = _tidied(_assessed(question, gvf, stream, answer, is_unfamiliar), gvf.diverged)

            _write(rows, g, answer)
            stream.given, stream.low, stream.high, stream.doubt = answer
            if not math.isnan(rows[chunk.TRACE_SQUARE, g]) and not gvf.diverged:
                gvf.trace_square = rows[chunk.TRACE_SQUARE, g]


@in_place_kernel
def assess(answers: Floats, is_unfamiliar: bool, questions: Records, table: Records, streams: Records) -> None:
    """For the answers in a state that no learned step led to."""
    for g in range(len(questions)):
        _write(answers, g, _assessed(questions[g], table[g], streams[g], _read(answers, g), is_unfamiliar))


@in_place_kernel
def break_off(questions: Records, table: Records, streams: Records) -> None:
    """The stream does not go on from its latest state."""
    for g in range(len(questions)):
        errors.close_returns(streams[g].open)
        samples.break_off(questions[g], table[g], streams[g])


@in_place_kernel
def keep_as_latest(answers: Floats, streams: Records) -> None:
    for g in range(len(streams)):
        stream = streams[g]
        stream.given, stream.low, stream.high, stream.doubt = _tidied(_read(answers, g), False)


@in_place_kernel
def publish(answers: Floats, table: Records, columns: Indices, shown: Floats) -> None:
    """Gives `shown` these columns' answers, [DETAIL_ROWS, columns], with a NaN value for each that is no answer."""
    for k, g in enumerate(columns):
        _write(shown, k, _tidied(_read(answers, g), table[g].diverged))


@in_place_kernel
def latest(streams: Records, table: Records, columns: Indices, shown: Floats) -> None:
    """As `publish`, for a stream's latest answers."""
    for k, g in enumerate(columns):
        stream = streams[g]
        doubt = doubts.NOT_ASKED if math.isnan(stream.given) and math.isnan(stream.doubt) else stream.doubt
        _write(shown, k, _tidied(_Answer(stream.given, stream.low, stream.high, doubt), table[g].diverged))


@part
def _measure(
    question: Question,
    gvf: GvfScores,
    stream: StreamScores,
    step: Step,
    is_live: bool,
    doubt: float,
    norm_ratio: float,
) -> None:
    """Counts the step and, for a sum, adds it to the running error."""
    is_live, has_answer = is_live and not gvf.diverged, not doubt >= doubts.NO_ANSWER
    if is_live:
        gvf.steps += 1.0
        gvf.events += step.cumulant != 0.0
        gvf.terminations += step.gamma == 0.0
        gvf.diverged = has_answer and not math.isfinite(step.value)
    is_real_sum = not has_hard_horizon(question.outcome) and not question.is_self_judged
    is_measured = is_real_sum and is_live and has_answer
    if is_measured:
        watch_for_divergence(gvf, step.value, step.cumulant, step.gamma, stream.open.horizon + 1.0, norm_ratio)
    if is_measured and not math.isnan(stream.given) and not _is_blameless(stream, doubt):
        errors.add_step(gvf, stream, step, question.period)
    else:
        errors.close_returns(stream.open)


@part
def _sample(question: Question, gvf: GvfScores, stream: StreamScores, step: Step, is_live: bool, doubt: float) -> None:
    # A sensor that has been mended must not leave the answer weak for the steps that it lost.
    is_skipped = not is_live and not doubt % 1.0 > 0.0
    if stream.skipping > 1e-3 or is_skipped:
        stream.skipping += (is_skipped - stream.skipping) / SHORT_STEPS

    if question.outcome == VALUE_THEN:  # A reading that may be a glitch is no outcome, and a shift spoils them all.
        level = math.nan if stream.doubt == doubts.LEAPT else step.level
        cumulant = math.nan if doubt == doubts.LEAPT else step.cumulant
        step = Step(cumulant, step.gamma, step.rho, level, step.duration, step.grace, step.horizon, step.value)
        is_live = is_live and doubt != doubts.SHIFTED
    elif not has_hard_horizon(question.outcome):  # A sum's error is built up from each answer on the way.
        is_live = is_live and math.isfinite(stream.given + step.value) and not _is_blameless(stream, doubt)
    if is_live:
        samples.follow_step(question, gvf, stream, step)
        stream.upset = course.doubt_of_a_step(question, gvf, stream, step)
    else:
        samples.break_off(question, gvf, stream)


@part
def _is_blameless(stream: StreamScores, doubt: float) -> bool:
    """No forecast is to blame for a leap, and it would outweigh thousands of errors. One that recurs is no leap.

    Nor is one to blame for a dead input, whose errors would keep it weak long after the sensor was mended.
    """
    is_blind = trust.is_faulty(doubt) or trust.is_faulty(stream.doubt)
    return bool(is_blind or doubt == doubts.LEAPT or doubt == doubts.SHIFTED or stream.doubt == doubts.LEAPT)


@part
def _skip(inputs: Floats, g: int, gvf: GvfScores, reason: int) -> None:
    inputs[LIVE, g] = 0.0
    gvf.skipped += 1.0
    gvf.skip_reason = reason


@part
def _assessed(
    question: Question, gvf: GvfScores, stream: StreamScores, answer: _Answer, is_unfamiliar: bool
) -> _Answer:
    """With the interval and the doubt that its learner left out."""
    value, low, high, doubt = answer
    if not question.is_self_judged and math.isfinite(value):
        if math.isnan(low) and question.outcome != EVENT_BY_THEN and gvf.doubt != doubts.RATIOS_TOO_UNEVEN:
            low, high = interval_from_errors(question, gvf, stream, value)
        if not doubt > 0.0:
            doubt = doubts.SKIPPING if stream.skipping > 0.5 else gvf.doubt
        doubt = doubt or course.doubt_now(question, gvf, stream, value)
        if not doubt and is_unfamiliar:
            doubt = doubts.UNFAMILIAR_FEATURES
    if question.has_range:
        low, high = ranges.confined(question, gvf, value, low, high)
    return _Answer(value, low, high, doubt)


@part
def _tidied(answer: _Answer, has_diverged: bool) -> _Answer:
    """Made consistent: it has a doubt, and has numbers unless that doubt says that there is no answer."""
    value, low, high, doubt = answer
    if has_diverged:
        doubt = doubts.DIVERGED
    elif not math.isfinite(value) and not doubt >= doubts.NO_ANSWER:
        doubt = doubts.MISSING_READING
    elif math.isnan(doubt):
        doubt = doubts.LITTLE_EVIDENCE
    if doubt >= doubts.NO_ANSWER:
        value = math.nan
    if not math.isfinite(value + low + high):
        low = high = math.nan
    return _Answer(value, low, high, doubt)


@part
def _read(rows: Floats, g: int) -> _Answer:
    return _Answer(rows[chunk.VALUE, g], rows[chunk.LOW, g], rows[chunk.HIGH, g], rows[chunk.DOUBT, g])


@part
def _write(rows: Floats, g: int, answer: _Answer) -> None:
    rows[chunk.VALUE, g], rows[chunk.LOW, g], rows[chunk.HIGH, g], rows[chunk.DOUBT, g] = answer
