"""The one loop. It cuts a batch into chunks, and each stage takes a whole chunk in one compiled call:

    readings -> states -> features -> questions' inputs -> model and learners -> scoring

A chunk is an unbroken run of one stream's steps. It is bounded in bytes, and is one step long where a step's result
feeds the next one's input. A single step is a chunk of one.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from gvf.engine.answering.results import Results
from gvf.engine.compiled.inputs import fill_inputs, fill_table
from gvf.engine.compiled.spec import CompiledSpec
from gvf.engine.intake.batch import StepResult, TransitionBatch, Wanted
from gvf.engine.learning.discovery import Discovery
from gvf.engine.learning.learning import Learning
from gvf.engine.learning.policy_inputs import PolicyInputs
from gvf.engine.learning.situation import Situation
from gvf.engine.observing.kernels import fill_states
from gvf.engine.observing.observations import Observation, Observer, active_in
from gvf.engine.observing.streams import Stream
from gvf.engine.scoring.marks import marks_of
from gvf.engine.scoring.unsent import explain_steps
from gvf.learners.chunk import ANSWER_ROWS, CUMULANT, HAS_OBS, NO_DOUBTS, TERMINATED, TRUNCATED, Chunk, FeatureRows
from gvf.learners.kernel import Features, Floats, Indices
from gvf.learners.scoring.doubts import OUT_OF_TIME
from gvf.learners.scoring.step import NONE_SKIPPED, mask_invalid
from gvf.policy_search.searches import Searches

MOST_STEPS = 256
_CHUNK_BYTES = 2**20
_MOST_INDICES = 2**16
_COUNTING = np.arange(MOST_STEPS + 1)
_NOTHING = StepResult(np.empty((0, 0, 0)), np.empty((0, 0, 0)))


class Stretch(NamedTuple):
    """States that a stream passed through. One alone is a start, with no step."""

    stream: str
    position: int
    """The number in the batch of its first transition."""
    signals: Floats
    active: Sequence[Sequence[Indices]]
    facts: Floats
    is_passed_over: bool = False
    """It is one state, whose time was not believed, and the stream has stayed where it was."""


def step(
    batch: TransitionBatch, streams: Mapping[str, Stream], learning: Learning, searches: Searches, wanted: Wanted
) -> tuple[int, StepResult]:
    """Takes a batch whose streams all exist. Returns how many steps were learned from, and what was wanted."""
    compiled, learned, begins = learning.compiled, 0, False
    results = Results(learning, len(batch.facts), wanted) if wanted.rows or wanted.watched else None

    def most_steps() -> int:
        return longest_chunk(compiled, learning.policy_inputs, learning.discoveries.values()) if batch.learn else 1

    for stretch in cut(batch, streams, compiled.observer, most_steps, learning.given):
        stream, position, signals, active, facts, is_passed_over = stretch
        if batch.learn and len(facts):
            steps = len(facts)
            inputs, answers = learn(
                learning, stream, signals, active, _COUNTING[:steps], _COUNTING[1 : steps + 1], facts
            )
            if searches.memories:
                searches.record(compiled, stream, signals[0], facts[0])
            if results:
                results.take(position, answers, inputs, begins)
            learned, begins = learned + steps, False
            continue
        searches.break_off(stream)
        states = [Observation(values, active[k] if active else ()) for k, values in enumerate(signals)]
        if len(facts):
            learning.advance(stream, states[0], states[1], facts[0])
        elif is_passed_over:
            learning.scorer.doubt_latest(stream, OUT_OF_TIME)
        else:
            learning.start(stream, states[0])
        if results:
            results.take(position, learning.latest_by_column(stream)[None])
        begins = True
    return learned, results.result if results else _NOTHING


def learn(
    learning: Learning,
    stream: str,
    signals: Floats,
    active: Sequence[Sequence[Indices]],
    before: Indices,
    after: Indices,
    facts: Floats,
    cumulants: Floats | None = None,
) -> tuple[Floats, Floats]:
    """Learns from one chunk, and returns its inputs and answers. `cumulants` stand in for those of the questions."""
    compiled, table, policies = learning.compiled, learning.table, learning.policy_inputs
    for discovery in learning.discoveries.values():
        discovery.test(table["diverged"].copy(), policies.behavior)
    features = compiled.observer.features.encode(signals, active)
    inputs, norms = evaluate(compiled, policies, signals, features, before, after, facts)
    screened, screened_features = compiled.observer.screened(signals), None
    if screened is not signals:
        screened_features = compiled.observer.features.encode(screened, active)
        _evaluate_screened(compiled, policies, screened, screened_features, before, after, facts, norms[0], inputs)
    if cumulants is not None:
        inputs[:, CUMULANT] = cumulants
    marks = marks_of(compiled, screened)
    skipped = marks.skipped(compiled, before, after) if marks else NONE_SKIPPED
    mask_invalid(inputs, table, skipped, compiled.questions.rows.get("subject", -1))

    for discovery in learning.discoveries.values():
        discovery.adapt(signals[0], features.row(before[0]), features.row(after[0]), inputs)
    if learning.discoveries and any(discovery.adapts for discovery in learning.discoveries.values()):
        # φ is from before the units adapted to this step, and φ′ from after, as the next step's φ will be.
        features = _followed_by(features.row(0), compiled.observer.features.encode(signals[1:], active[1:]))

    def arrival(state: int) -> Situation:
        return Situation(compiled, policies, stream, Observation(signals[state], ()), phi=features.row(state))

    answers = np.empty((len(facts), ANSWER_ROWS, len(compiled.names)))
    answers.fill(np.nan)
    doubts = marks.inputs if marks else NO_DOUBTS
    chunk = as_sent = Chunk(
        stream, features, signals, before, after, facts, inputs, compiled.questions.rows, arrival, doubts
    )
    if screened_features:
        chunk = as_sent._replace(features=screened_features, signals=screened)
    if learning.model:
        learning.model.learn(chunk)
    for learner in learning.learners.values():
        learner.learn(chunk if chunk is as_sent or learning.is_screened(learner) else as_sent, answers)
    if policies.sources:  # A greedy policy may have changed since a bank that follows it answered.
        learning.answer_action_values(arrival(after[0]), answers[0])

    asked = compiled.questions
    if asked.needs_action:
        explain_steps(asked, facts, inputs, answers, table)
    if marks:
        marks.apply(compiled, after, answers)
    learning.scorer.score(chunk, answers, norms[1])
    for learner in learning.reporting:
        for field, values in learner.statistics(stream).items():
            table[field][learner.columns] = values
    return inputs, answers


def evaluate(
    compiled: CompiledSpec,
    policies: PolicyInputs,
    signals: Floats,
    features: FeatureRows,
    before: Indices,
    after: Indices,
    facts: Floats,
) -> tuple[Floats, Floats]:
    """Each step's inputs, and its `fill_inputs` norms. The behaviour is estimated first, and then sees the action."""
    questions = compiled.questions
    inputs, norms = np.empty((len(facts), *questions.shape)), np.empty((3, len(facts)))
    fill_inputs(
        inputs,
        norms,
        policies.states(signals, features),
        before,
        after,
        facts,
        *features,
        policies.norm,
        *questions.program,
    )
    if policies.searched:
        questions.note_outcomes()
    if policies.behavior:
        policies.see_action(compiled.actions, features.row(before[0]), facts[0], norms[0, 0])
    return inputs, norms


def _evaluate_screened(
    compiled: CompiledSpec,
    policies: PolicyInputs,
    signals: Floats,
    features: FeatureRows,
    before: Indices,
    after: Indices,
    facts: Floats,
    norms: Floats,
    inputs: Floats,
) -> None:
    """Gives the screened GVFs their inputs from these states. The norms stay those that the others need."""
    questions, states, table = compiled.questions, policies.states(signals, features), np.empty(inputs.shape[1:])
    for t in range(len(facts)):
        fill_table(table, states[before[t]], states[after[t]], norms[t], facts[t], *questions.program)
        np.copyto(inputs[t], table, where=questions.is_screened)


def longest_chunk(compiled: CompiledSpec, policies: PolicyInputs, searches: Iterable[Discovery] = ()) -> int:
    if policies.sources or policies.behavior or policies.searched or compiled.observer.predictions:
        return 1
    rows, gvfs = compiled.questions.shape
    step_bytes = 8 * (
        compiled.observer.size + 2 * compiled.observer.features.most_active + (rows + ANSWER_ROWS) * gvfs + 1
    )
    return min(max(_CHUNK_BYTES // step_bytes, 1), MOST_STEPS, *(search.steps_unchanged() for search in searches))


def cut(
    batch: TransitionBatch,
    streams: Mapping[str, Stream],
    observer: Observer,
    most_steps: Callable[[], int],
    given: Callable[[str], Floats] | None = None,
) -> Iterator[Stretch]:
    """Moves each stream through its transitions, and gives the starts and the steps that it made.

    `given` has the answers that a stream was last given, for a spec that reads them.
    """
    facts, numbers, per_reading = batch.facts, batch.numbers, len(observer.reader.index_sizes)
    t = cursor = read = 0  # The next transition, number and `indices` signal.
    for name, length, seq, run, restarts, after_gap, _ in batch.segments:
        stream, stop, is_begun = streams[name], t + length, False
        if restarts:
            stream.begin_run(run)
        stream.seq = stream.seq if seq is None else seq
        stream.continuing &= not after_gap
        habits = stream.habits = stream.habits or observer.new_habits()
        program = (habits.clock, habits.readings, *observer.program)
        while t < stop:
            steps, has_jumped = 0, False
            # The answer for a transition's own `obs` is given to nobody.
            if observer.predictions and given and not is_begun:
                observer.hear(given(name))
            if (latest := stream.latest) and stream.continuing:
                most = min(most_steps(), stop - t) if stop - t > 1 else 1
                active: list[Sequence[Indices]] = []
                if per_reading:
                    active, ends = _follow_indices(batch, t, most, read, latest.active, is_begun)
                    most = len(active) - 1
                signals = np.empty((most + 1, observer.size))
                steps, cursor, has_jumped = fill_states(
                    signals, latest.values, numbers, cursor, facts[t:], is_begun, batch.learn, *program
                )
            if steps or has_jumped:
                last = steps + has_jumped
                read = ends[last] if per_reading else 0
                is_passed_over = has_jumped and bool(habits.clock[0].is_doubted)
                kept = last - is_passed_over
                stream.latest = Observation(signals[kept].copy(), active[kept] if per_reading else ())
                stream.continuing, is_begun = not _is_last(facts, t + last - 1), False
                if steps:
                    yield Stretch(name, t, signals[: steps + 1], active[: steps + 1], facts[t : t + steps])
                if has_jumped:
                    yield Stretch(
                        name, t + steps, stream.latest.values[None], [stream.latest.active], facts[:0], is_passed_over
                    )
                t += last
            else:
                # The stream starts at this transition's `obs`. Without one, there is no step to its `next_obs`.
                own = batch.indices[read : (read := read + per_reading)]
                stream.latest, cursor = observer.start_at(numbers, cursor, own, stream.latest, habits)
                is_begun = bool(facts[t, HAS_OBS])
                stream.continuing = is_begun or not _is_last(facts, t)
                yield Stretch(name, t, stream.latest.values[None], [stream.latest.active], facts[:0])
                t += not is_begun


def _is_last(facts: Floats, t: int) -> bool:
    """Of its episode."""
    return bool(facts.item(t, TERMINATED) or facts.item(t, TRUNCATED))


def _follow_indices(
    batch: TransitionBatch, first: int, most: int, read: int, latest: Sequence[Indices], is_begun: bool
) -> tuple[list[Sequence[Indices]], list[int]]:
    """As `fill_states`, for `indices` signals: those of each state, and how many have been read by then."""
    active, ends, count, total = [latest], [read], len(latest), 0
    for t in range(first, first + most):
        if batch.facts[t, HAS_OBS] and not (is_begun and t == first):
            if not all(map(np.array_equal, active_in(batch.indices[read : read + count], active[-1]), active[-1])):
                break
            read += count
        active.append(active_in(batch.indices[read : (read := read + count)], active[-1]))
        ends.append(read)
        total += sum(map(len, active[-1]))
        if total > _MOST_INDICES or batch.facts[t, TERMINATED] or batch.facts[t, TRUNCATED]:
            break
    return active, ends


def _followed_by(first: Features, rest: FeatureRows) -> FeatureRows:
    starts = np.r_[0, len(first.indices) + rest.starts]
    return FeatureRows(starts, np.r_[first.indices, rest.indices], np.r_[first.values, rest.values])
