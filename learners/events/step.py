"""The kernels that the learner calls. Each goes through a bank's GVFs, which are the horde's from column `first` on."""

import math

from gvf.learners.chunk import CUMULANT, GAMMA_NEXT, LIVE, VALUE
from gvf.learners.events import timetable, waits
from gvf.learners.events.answers import predict, write_answer
from gvf.learners.events.constants import STEP_TIME_RATE
from gvf.learners.events.forest import mean_outcome, regrow
from gvf.learners.events.foretelling import fit_course, foretell, score_foretold
from gvf.learners.events.inputs import AT_EVENT, MARGIN, OFFSET, WAITED, could_follow, move_to, set_td_value
from gvf.learners.events.offsets import miss_of_wait, next_offset
from gvf.learners.events.pending import bounded_length, enqueue, pass_time
from gvf.learners.events.reliance import heed_doubts
from gvf.learners.events.reservoir import sample_count
from gvf.learners.events.tables import GvfState, History, Learned, Queue, Reservoir, Sources
from gvf.learners.kernel import Floats, Indices, in_place_kernel, kernel, part
from gvf.learners.records import Records
from gvf.learners.told import Told


@kernel
def learn_chunk(
    learned: Learned,
    sources: Sources,
    histories: Records,
    latest_inputs: Floats,
    timetables: Records,
    pending: Records,
    pending_inputs: Floats,
    lengths: Indices,
    rests: Floats,
    steps: Floats,
    margin_row: int,
    signals: Floats,
    doubts: Floats,
    told: Told,
    before: Indices,
    after: Indices,
    answers: Floats,
    first: int,
) -> None:
    """`steps`, `signals`, `doubts`, `told`, `before` and `after` are a `Chunk`'s. `answers` comes with TD's values."""
    has_added = len(timetables) + len(learned.courses) > 0
    for g in range(len(histories)):
        gvf, trees = learned.gvfs[g], learned.trees[g]
        reservoir = Reservoir(learned.samples[g], learned.sample_inputs[g])
        history, inputs = histories[g], latest_inputs[g]
        queue, length = Queue(pending[g], pending_inputs[g]), bounded_length(lengths[g])
        for t in range(len(steps)):
            step, answer = steps[t, :, first + g], answers[t, :, first + g]
            if not step[LIVE]:
                waits.censor(gvf, reservoir, queue, length, rests[g])
                length = 0
                history.has_state = False
                write_answer(answer, gvf, inputs, history.prediction)
                if len(timetables):
                    timetable.amend_answer(answer, timetables[g], gvf, inputs[sources.added :], history.prediction)
                continue
            cumulant, gamma, readings = step[CUMULANT], step[GAMMA_NEXT], signals[after[t]]

            # The state that is left begins to wait for its outcome.
            _count_step(gvf, cumulant)
            if history.has_state and not history.is_blind:
                length = enqueue(gvf, queue, length, inputs, history.prediction)
            pass_time(queue, length, cumulant, gamma)

            if len(timetables) and history.has_state:
                timetable.keep_pace(timetables[g], gvf, readings[sources.clock], cumulant, gamma)
            # An event often puts the system back, which is no part of its course.
            if len(learned.courses) and history.has_state and not inputs[AT_EVENT]:
                margins = inputs[MARGIN], step[margin_row]
                fit_course(learned.courses[g], margins, signals[before[t]], readings, sources.drivers, gamma)

            # The new state gets its inputs and its prediction.
            move_to(inputs, history, step[margin_row], cumulant, gamma, readings, sources)
            set_td_value(inputs, answer[VALUE])
            gvf.longest_watched = max(gvf.longest_watched, inputs[WAITED])
            if len(timetables):
                timetable.consult(timetables[g], gvf, trees, inputs, readings, sources, gamma)
            predict(gvf, trees, inputs, history, gamma, False)
            if has_added:
                _improve(learned, timetables, g, inputs, history, sources, readings, told, after[t])
            value = history.prediction.value
            rests[g] = waits.rest_of_wait(gvf, inputs, value)

            # States whose outcomes are now known become samples.
            if length and gamma == 0.0:
                inputs[OFFSET] = next_offset(gvf, history, miss_of_wait(trees, queue, length))
                if len(timetables):
                    timetable.score_timetable(timetables[g], gvf, queue, length, sources.added)
                if len(learned.courses):
                    score_foretold(learned.courses[g], gvf, queue, length, sources.added, mean_outcome(trees))
                waits.end_wait(gvf, reservoir, queue, length, mean_outcome(trees))
                length = 0
            else:
                length = waits.settle_discounted(gvf, reservoir, queue, length, value, mean_outcome(trees))
                length = waits.censor_if_overdue(gvf, reservoir, queue, length, value)

            # Enough new samples make a tree due.
            if gvf.trees_due >= 1.0 and sample_count(gvf):
                sees_clock = len(timetables) > 0 and timetable.do_trees_see_clock(gvf, timetables[g])
                regrow(gvf, reservoir, trees, sources.added, sees_clock)
                predict(gvf, trees, inputs, history, gamma, False)
                if has_added:
                    _improve(learned, timetables, g, inputs, history, sources, readings, told, after[t])
            write_answer(answer, gvf, inputs, history.prediction)
            if len(timetables):
                timetable.amend_answer(answer, timetables[g], gvf, inputs[sources.added :], history.prediction)
            heed_doubts(answer, gvf, reservoir, trees, inputs, history, doubts, after[t], sources)
        lengths[g] = length


@in_place_kernel
def answer_state(
    learned: Learned,
    sources: Sources,
    histories: Records,
    latest_inputs: Floats,
    timetables: Records,
    arriving: Floats,
    margin_row: int,
    signals: Floats,
    doubts: Floats,
    told: Told,
    is_probe: bool,
    answers: Floats,
    first: int,
) -> None:
    """Moves the stream to an `Arrival` and answers there, with nothing learned. `answers` comes with TD's values."""
    for g in range(len(histories)):
        gvf, history, inputs = learned.gvfs[g], histories[g], latest_inputs[g]
        step, answer = arriving[:, first + g], answers[:, first + g]
        cumulant, gamma, margin = step[CUMULANT], step[GAMMA_NEXT], step[margin_row]
        is_memoryless = is_probe and not could_follow(inputs, history, margin, signals, sources)
        if is_memoryless:
            history.has_state = False
        is_staying = history.has_state and math.isnan(cumulant)
        if not is_staying:
            move_to(inputs, history, margin, cumulant, gamma, signals, sources)
        set_td_value(inputs, answer[VALUE])
        if len(timetables):
            timetable.consult(timetables[g], gvf, learned.trees[g], inputs, signals, sources, gamma)
        predict(gvf, learned.trees[g], inputs, history, gamma, is_memoryless)
        _improve(learned, timetables, g, inputs, history, sources, signals, told, 0)
        write_answer(answer, gvf, inputs, history.prediction)
        if len(timetables):
            timetable.amend_answer(answer, timetables[g], gvf, inputs[sources.added :], history.prediction)
        reservoir = Reservoir(learned.samples[g], learned.sample_inputs[g])
        heed_doubts(answer, gvf, reservoir, learned.trees[g], inputs, history, doubts, 0, sources)


@in_place_kernel
def break_off(learned: Learned, pending: Records, pending_inputs: Floats, lengths: Indices, rests: Floats) -> None:
    """Censors the waits of a stream whose run of steps has ended."""
    for g in range(len(lengths)):
        reservoir = Reservoir(learned.samples[g], learned.sample_inputs[g])
        queue = Queue(pending[g], pending_inputs[g])
        waits.censor(learned.gvfs[g], reservoir, queue, bounded_length(lengths[g]), rests[g])
        lengths[g] = 0


@part
def _improve(
    learned: Learned,
    timetables: Records,
    g: int,
    inputs: Floats,
    history: History,
    sources: Sources,
    signals: Floats,
    told: Told,
    state: int,
) -> None:
    """The timetable, and then what was told, each change the prediction as far as they have done better."""
    gvf, prediction = learned.gvfs[g], history.prediction
    if len(timetables):
        timetable.follow_timetable(timetables[g], gvf, inputs[sources.added :], prediction)
    if len(learned.courses):
        foretell(learned.courses[g], gvf, inputs, prediction, sources, signals, told, state)


@part
def _count_step(gvf: GvfState, time: float) -> None:
    gvf.elapsed += time
    gvf.steps_since_fading += 1
    rate = STEP_TIME_RATE if gvf.step_time else 1.0
    gvf.step_time += (time - gvf.step_time) * rate
