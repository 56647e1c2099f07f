"""The kernels that the learner calls. Each goes through a bank's GVFs, which are the horde's from column `first` on."""

import math

from gvf.learners.chunk import CUMULANT, GAMMA_NEXT, LIVE, VALUE
from gvf.learners.events import timetable, waits
from gvf.learners.events.answers import predict, write_answer
from gvf.learners.events.boxes import fit_boxes
from gvf.learners.events.circumstances import count_apt_step, fit_circumstances, heed_future
from gvf.learners.events.constants import STEP_TIME_RATE
from gvf.learners.events.forest import mean_outcome, regrow
from gvf.learners.events.foretelling import fit_course, foretell, score_foretold
from gvf.learners.events.inputs import AT_EVENT, FORETOLD, MARGIN, OFFSET, WAITED, could_follow, move_to, set_td_value
from gvf.learners.events.offsets import miss_of_wait, next_offset
from gvf.learners.events.outlook import Outlook, times_of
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
    pending_added: Floats,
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
    done: int,
) -> int:
    """`steps`, `signals`, `doubts`, `told`, `before` and `after` are a `Chunk`'s. `answers` comes with TD's values.

    It returns how many steps are `done`, counted through one GVF after another. It stops early for want of timetables.
    """
    has_clock, has_drivers = sources.clock >= 0, len(learned.courses) > 0
    count = len(steps)
    for g in range(done // max(count, 1), len(histories)):
        gvf, trees = learned.gvfs[g], learned.trees[g]
        reservoir = Reservoir(learned.samples[g], learned.sample_inputs[g])
        history, inputs = histories[g], latest_inputs[g]
        queue, length = Queue(pending[g], pending_inputs[g], pending_added[g]), bounded_length(lengths[g])
        for t in range(max(done - g * count, 0), count):
            step, answer = steps[t, :, first + g], answers[t, :, first + g]
            cumulant, gamma, readings = step[CUMULANT], step[GAMMA_NEXT], signals[after[t]]
            time, usual_step = times_of(readings, sources)
            outlook = Outlook(told, after[t], time, usual_step)
            if not step[LIVE]:
                waits.censor(gvf, reservoir, queue, length, rests[g])
                length = 0
                history.has_state = False
                write_answer(answer, gvf, inputs, history.prediction)
                _amend(answer, learned, timetables, g, inputs, history, sources, outlook)
                continue
            is_timed = has_clock and timetable.wants_timetable(history, gvf, time, gamma)
            if is_timed and not len(timetables):
                lengths[g] = length
                return g * count + t
            history.keeps_timetable = is_timed

            # The state that is left begins to wait for its outcome.
            _count_step(gvf, cumulant)
            if history.has_state and not history.is_blind:
                length = enqueue(gvf, queue, length, inputs, history.prediction)
            pass_time(queue, length, cumulant, gamma)

            if is_timed and history.has_state:
                timetable.keep_pace(timetables[g], gvf, time, cumulant, gamma)
            if has_drivers and history.has_state:
                course, had_held, holds = learned.courses[g], inputs[AT_EVENT] != 0.0, gamma == 0.0
                fit_boxes(course, readings, sources.drivers, had_held, holds)
                fit_circumstances(course, history, readings, sources.drivers, holds and not had_held)
                # An event often puts the system back, which is no part of its course.
                if not had_held:
                    margins = inputs[MARGIN], step[margin_row]
                    fit_course(course, margins, signals[before[t]], readings, sources.drivers, gamma)

            # The new state gets its inputs and its prediction.
            timetable.time_wait(history, time, gamma)
            if has_drivers:
                count_apt_step(learned.courses[g], history, readings, sources.drivers, gamma == 0.0)
            move_to(inputs, history, step[margin_row], cumulant, gamma, readings, sources)
            set_td_value(inputs, answer[VALUE])
            gvf.longest_watched = max(gvf.longest_watched, inputs[WAITED])
            if has_clock:
                timetable.read_clock(gvf, trees, inputs, time, sources)
            if is_timed:
                timetable.consult(timetables[g], gvf, inputs, readings, sources, gamma)
            predict(gvf, trees, inputs, history, gamma, False)
            if is_timed or has_drivers:
                _improve(learned, timetables, g, inputs, history, sources, readings, outlook)
            value = history.prediction.value
            rests[g] = waits.rest_of_wait(gvf, inputs, value)

            # States whose outcomes are now known become samples.
            if length and gamma == 0.0:
                inputs[OFFSET] = next_offset(gvf, history, miss_of_wait(trees, queue, length))
                if is_timed:
                    timetable.score_timetable(timetables[g], gvf, queue, length, sources.added)
                if has_drivers:
                    score_foretold(learned.courses[g], gvf, queue, length, mean_outcome(trees))
                waits.end_wait(gvf, reservoir, queue, length, mean_outcome(trees))
                length = 0
            else:
                length = waits.settle_discounted(gvf, reservoir, queue, length, value, mean_outcome(trees))
                length = waits.censor_if_overdue(gvf, reservoir, queue, length, value)

            # Enough new samples make a tree due.
            if gvf.trees_due >= 1.0 and sample_count(gvf):
                has_own_rhythm = is_timed and timetables[g].phases.has_rhythm != 0
                sees_clock = has_clock and timetable.do_trees_see_clock(gvf, has_own_rhythm)
                regrow(gvf, reservoir, trees, sources.added, sees_clock)
                predict(gvf, trees, inputs, history, gamma, False)
                if is_timed or has_drivers:
                    _improve(learned, timetables, g, inputs, history, sources, readings, outlook)
            write_answer(answer, gvf, inputs, history.prediction)
            _amend(answer, learned, timetables, g, inputs, history, sources, outlook)
            heed_doubts(answer, gvf, reservoir, trees, inputs, history, doubts, after[t], sources)
        lengths[g] = length
    return len(histories) * count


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
    is_kept: bool,
    answers: Floats,
    first: int,
    done: int,
) -> int:
    """Moves the stream to an `Arrival` and answers there, with nothing learned. `answers` comes with TD's values.

    It returns how many GVFs are `done`. It stops early for want of timetables, but only if the move `is_kept`.
    """
    time, usual_step = times_of(signals, sources)
    outlook = Outlook(told, 0, time, usual_step)
    for g in range(done, len(histories)):
        gvf, history, inputs = learned.gvfs[g], histories[g], latest_inputs[g]
        step, answer = arriving[:, first + g], answers[:, first + g]
        cumulant, gamma, margin = step[CUMULANT], step[GAMMA_NEXT], step[margin_row]
        if is_kept and sources.clock >= 0 and timetable.wants_timetable(history, gvf, time, gamma):
            if not len(timetables):
                return g
            history.keeps_timetable = True
        is_memoryless = is_probe and not could_follow(inputs, history, margin, signals, sources)
        if is_memoryless:
            history.has_state = False
        is_staying = history.has_state and math.isnan(cumulant)
        if not is_staying:
            timetable.time_wait(history, time, gamma)
            if len(learned.courses):
                count_apt_step(learned.courses[g], history, signals, sources.drivers, gamma == 0.0)
            move_to(inputs, history, margin, cumulant, gamma, signals, sources)
        set_td_value(inputs, answer[VALUE])
        if sources.clock >= 0:
            timetable.read_clock(gvf, learned.trees[g], inputs, time, sources)
        if _is_timed(history, timetables):
            timetable.consult(timetables[g], gvf, inputs, signals, sources, gamma)
        predict(gvf, learned.trees[g], inputs, history, gamma, is_memoryless)
        _improve(learned, timetables, g, inputs, history, sources, signals, outlook)
        write_answer(answer, gvf, inputs, history.prediction)
        _amend(answer, learned, timetables, g, inputs, history, sources, outlook)
        reservoir = Reservoir(learned.samples[g], learned.sample_inputs[g])
        heed_doubts(answer, gvf, reservoir, learned.trees[g], inputs, history, doubts, 0, sources)
    return len(histories)


@in_place_kernel
def break_off(
    learned: Learned, pending: Records, pending_inputs: Floats, pending_added: Floats, lengths: Indices, rests: Floats
) -> None:
    """Censors the waits of a stream whose run of steps has ended."""
    for g in range(len(lengths)):
        reservoir = Reservoir(learned.samples[g], learned.sample_inputs[g])
        queue = Queue(pending[g], pending_inputs[g], pending_added[g])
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
    outlook: Outlook,
) -> None:
    """The timetable, and then what was told, each change the prediction as far as they have done better."""
    gvf, prediction = learned.gvfs[g], history.prediction
    if _is_timed(history, timetables):
        timetable.follow_timetable(timetables[g], gvf, inputs[sources.added :], prediction)
    if len(learned.courses):
        foretell(learned.courses[g], gvf, inputs, prediction, sources, signals, outlook)


@part
def _amend(
    answer: Floats,
    learned: Learned,
    timetables: Records,
    g: int,
    inputs: Floats,
    history: History,
    sources: Sources,
    outlook: Outlook,
) -> None:
    """The clock, and then what was told, each change the interval or give cause for doubt."""
    gvf, prediction, added = learned.gvfs[g], history.prediction, inputs[sources.added :]
    is_timed = _is_timed(history, timetables)
    if is_timed:
        timetable.amend_answer(answer, timetables[g], gvf, added, prediction)
    if len(learned.courses):
        if added[FORETOLD] == prediction.value:
            return
        heed_future(answer, learned.courses[g], gvf, history, len(sources.drivers), outlook)
    if sources.clock >= 0:
        timetable.heed_lack_of_rhythm(answer, gvf, timetables[g].diary.span if is_timed else 0.0, outlook.time)


@part
def _is_timed(history: History, timetables: Records) -> bool:
    return bool(history.keeps_timetable and len(timetables) > 0)


@part
def _count_step(gvf: GvfState, time: float) -> None:
    gvf.elapsed += time
    gvf.steps_since_fading += 1
    rate = STEP_TIME_RATE if gvf.step_time else 1.0
    gvf.step_time += (time - gvf.step_time) * rate
