"""What the flaws of a chunk's readings mean for each GVF: which steps it skips, and how far its answers are trusted.

A flaw is passed on to all that is computed from the reading. If it reaches a GVF's question, the answer is weak or
there is none. If it reaches only the features, the answer is weak where it relies on that signal. A default learner
knows whether it does, and is given `Marks.inputs` to find out. Any other is taken to.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gvf.engine.compiled.spec import CompiledSpec
from gvf.expressions.program import pass_on_where_read, run
from gvf.learners.chunk import DOUBT, HIGH, LOW, VALUE
from gvf.learners.compiling.binding import bind
from gvf.learners.kernel import Floats, Indices, in_place_kernel, kernel
from gvf.learners.scoring import doubts
from gvf.learners.scoring.trust import is_faulty
from gvf.learners.screen import sensor

Mask = NDArray[np.bool_]

# By flaw, mildest first: the doubt of a question that reads it; that of an answer which relies on it; and that,
# once it has lasted.
_DOUBTS_OF = {
    sensor.SOUND: (doubts.NONE, doubts.NONE, doubts.NONE),
    sensor.ALARMED: (doubts.SIGNAL_ALARMED, doubts.INPUT_ALARMED, doubts.INPUT_ALARMED),
    sensor.REPLACED: (doubts.READING_REPLACED, doubts.INPUT_REPLACED, doubts.INPUT_REPLACED),
    sensor.MISSING: (doubts.READING_HELD, doubts.INPUT_REPLACED, doubts.INPUT_REPLACED),
    sensor.STALE: (doubts.STALE_SIGNAL, doubts.INPUT_FAULTY, doubts.INPUT_LONG_FAULTY),
    sensor.FROZEN: (doubts.FROZEN_SIGNAL, doubts.INPUT_FAULTY, doubts.INPUT_LONG_FAULTY),
    sensor.DISBELIEVED: (doubts.FAULTY_SIGNAL, doubts.INPUT_FAULTY, doubts.INPUT_LONG_FAULTY),
    sensor.UNAVAILABLE: (doubts.UNAVAILABLE_SIGNAL, doubts.INPUT_UNAVAILABLE, doubts.UNAVAILABLE_SIGNAL),
}
_DOUBTS = np.array(list(_DOUBTS_OF.values()), np.float64)
_RANKS = np.argsort(list(_DOUBTS_OF))
# While it is passed on, a mark is its rank, plus this if that is new, plus half of its place. So the worst is largest.
_NEW = 0.5


class Marks(NamedTuple):
    """Doubts that name their signals, or 0."""

    asked: Floats
    """[states, GVFs]: from what each question reads."""
    inputs: Floats
    """[states, values]: for an answer that relies on that value."""

    def skipped(self, compiled: CompiledSpec, before: Indices, after: Indices) -> Mask:
        """[steps, GVFs]: where a question reads what is shown, but is not to be learned from."""
        is_dead = (self.asked >= doubts.STALE_SIGNAL) & compiled.questions.is_screened
        # The way back from a dead reading is no step of the signal's. One that is missing gives no number anyway.
        return np.asarray(is_dead[after] | (is_dead & (self.asked < doubts.NO_ANSWER))[before])

    def apply(self, compiled: CompiledSpec, states: Indices, answers: Floats) -> None:
        """To the answers that the learners have given in these states."""
        questions = compiled.questions
        _apply(answers, states, *self, compiled.observer.featured, questions.is_screened, questions.is_default)


def marks_of(compiled: CompiledSpec, signals: Floats) -> Marks | None:
    """None where every reading is sound."""
    observer = compiled.observer
    return _marks(compiled, signals) if observer.screens and _has_flaws(signals, observer.reader.width) else None


def bind_flaw_test(compiled: CompiledSpec, signals: Floats) -> Callable[[], bool]:
    """Whether these states have any marks."""
    return bind(_has_flaws, signals, compiled.observer.reader.width if compiled.observer.screens else 0)


def reach_of(compiled: CompiledSpec, signal: str) -> tuple[Mask, bool]:
    """In any state: whether each GVF's question may read the signal, and whether the features may."""
    observer = compiled.observer
    state, width = np.full((1, observer.size), np.nan), observer.reader.width
    state[0, -width:] = sensor.SOUND
    state[0, -width:][observer.reader.columns[signal]] = sensor.FROZEN
    asked, inputs = _marks(compiled, state)
    return asked[0] > 0, bool(inputs[0, observer.featured].any())


def signal_in(compiled: CompiledSpec, doubt: float) -> str | None:
    """The one that a doubt about a reading names."""
    place = round(doubt % 1.0 * doubts.PLACES)
    return compiled.observer.reader.signal_at(place - 1) if 0 < place <= compiled.observer.reader.width else None


def _marks(compiled: CompiledSpec, signals: Floats) -> Marks:
    observer = compiled.observer
    width, state_code = observer.reader.width, observer.program[0]
    return Marks(*_trace(signals, width, observer.computed, state_code, *compiled.questions.reading))


@in_place_kernel
def _has_flaws(signals: Floats, width: int) -> bool:
    for s in range(len(signals)):
        for k in range(width):
            if signals[s, k - width] > sensor.SOUND:
                return True
    return False


@kernel
def _trace(
    signals: Floats,
    width: int,
    computed: int,
    state_code: Indices,
    code: Indices,
    initial: Floats,
    arrived: int,
    ends: Indices,
    predictions: Indices,
) -> tuple[Floats, Floats]:
    """The last five arguments are `Questions.reading`."""
    asked, inputs = np.zeros((len(signals), ends.shape[1])), np.zeros(signals.shape)
    values, marks = initial.copy(), np.zeros(len(initial))
    for s in range(len(signals)):
        state, state_marks, worst = signals[s], inputs[s], asked[s]
        if not _has_flaws(signals[s : s + 1], width):
            continue
        for k in range(width):
            flaw, place = int(state[k - width]), k + 1 if k + 1 < doubts.PLACES else 0
            if flaw > sensor.SOUND:
                rank = _RANKS[flaw % sensor.LASTING]
                state_marks[k] = rank + _NEW * (flaw < sensor.LASTING) + 0.5 * place / doubts.PLACES
        for k in range(computed):
            values[k] = values[arrived + k] = state[k]
        run(code, values)

        is_spreading = True
        while is_spreading:  # An answer that the spec reads passes on the mark of its own question.
            pass_on_where_read(state_marks, state_code, state)
            for k in range(computed):
                marks[k] = marks[arrived + k] = state_marks[k]
            pass_on_where_read(marks, code, values)
            for g in range(len(worst)):
                worst[g] = max(marks[ends[0, g]], marks[ends[1, g]])
            is_spreading = False
            for k in range(len(predictions)):
                register, g = predictions[k, 0], predictions[k, 1]
                is_spreading |= worst[g] > state_marks[register]
                state_marks[register] = max(state_marks[register], worst[g])

        for g in range(len(worst)):
            worst[g] = _DOUBTS[int(worst[g]), 0] + 2.0 * (worst[g] % _NEW)
        for k in range(computed):
            mark = state_marks[k]
            if mark:
                state_marks[k] = _DOUBTS[int(mark), 1 if mark % 1.0 >= _NEW else 2] + 2.0 * (mark % _NEW)
    return asked, inputs


@in_place_kernel
def _apply(
    answers: Floats,
    states: Indices,
    asked: Floats,
    inputs: Floats,
    featured: Indices,
    is_screened: Mask,
    is_default: Mask,
) -> None:
    for t in range(len(answers)):
        of_features = 0.0
        for register in featured:
            if inputs[states[t], register] < doubts.NO_ANSWER:  # One that is long gone has been done without.
                of_features = max(of_features, inputs[states[t], register])
        for g in range(answers.shape[2]):
            own, of_inputs = asked[states[t], g], 0.0 if is_default[g] else of_features
            if int(own) == doubts.SIGNAL_ALARMED:  # It is the mildest, and hides no fault of an input.
                doubt = max(own, of_inputs)
            elif own and not is_screened[g] and own < doubts.UNAVAILABLE_SIGNAL:
                doubt = doubts.TAKEN_AS_SENT + own % 1.0
            else:
                doubt = own or of_inputs
            is_an_alarm = int(doubt) in (doubts.INPUT_ALARMED, doubts.SIGNAL_ALARMED)
            if doubt >= doubts.NO_ANSWER:
                answers[t, VALUE, g] = answers[t, LOW, g] = answers[t, HIGH, g] = math.nan
            # Scoring must hear of a shift, or it would blame the answers before it.
            is_kept = answers[t, DOUBT, g] >= doubts.NO_ANSWER or answers[t, DOUBT, g] == doubts.SHIFTED
            # Or of a leap or a faulty input, so that an alarm changes no interval.
            is_kept |= is_an_alarm and (answers[t, DOUBT, g] == doubts.LEAPT or is_faulty(answers[t, DOUBT, g]))
            if doubt >= doubts.NO_ANSWER or (doubt and not is_kept):
                answers[t, DOUBT, g] = doubt
