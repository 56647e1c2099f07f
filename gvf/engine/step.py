"""The one loop. It cuts a batch into chunks, and each stage takes a whole chunk in one compiled call:

    readings -> states -> alarms -> features -> questions' inputs -> model and learners -> scoring

A chunk is an unbroken run of one stream's steps. It is bounded in bytes, and is one step long where a step's result
feeds the next one's input. A single step is a chunk of one.
"""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from gvf.engine.answering.results import Results
from gvf.engine.compiled.inputs import fill_inputs, fill_table
from gvf.engine.compiled.spec import CompiledSpec
from gvf.engine.intake.batch import StepResult, TransitionBatch, Wanted
from gvf.engine.learning.discovery import Discovery
from gvf.engine.learning.learning import Learning
from gvf.engine.learning.policy_inputs import PolicyInputs
from gvf.engine.learning.situation import Situation
from gvf.engine.observing.futures import with_futures
from gvf.engine.observing.observations import Observation
from gvf.engine.observing.streams import Stream
from gvf.engine.observing.stretches import cut
from gvf.engine.scoring.marks import marks_of
from gvf.engine.scoring.unsent import explain_steps
from gvf.learners.chunk import ANSWER_ROWS, CUMULANT, NO_DOUBTS, Chunk, FeatureRows
from gvf.learners.kernel import Features, Floats, Indices
from gvf.learners.scoring.doubts import OUT_OF_TIME
from gvf.learners.scoring.step import NONE_SKIPPED, mask_invalid
from gvf.learners.told import NOTHING_TOLD, Told, told_in
from gvf.policy_search.searches import Searches

MOST_STEPS = 256
_CHUNK_BYTES = 2**20
_COUNTING = np.arange(MOST_STEPS + 1)
_NOTHING = StepResult(np.empty((0, 0, 0)), np.empty((0, 0, 0)))


def step(
    batch: TransitionBatch, streams: Mapping[str, Stream], learning: Learning, searches: Searches, wanted: Wanted
) -> tuple[int, StepResult]:
    """Takes a batch whose streams all exist. Returns how many steps were learned from, and what was wanted."""
    compiled, learned, begins = learning.compiled, 0, False
    results = Results(learning, len(batch.facts), wanted) if wanted.rows or wanted.watched else None

    def most_steps() -> int:
        return longest_chunk(compiled, learning.policy_inputs, learning.discoveries.values()) if batch.learn else 1

    watch = learning.alarms.watch if learning.alarms else None
    stretches = cut(batch, streams, compiled.observer, most_steps, learning.given, watch)
    if compiled.observer.reader.known_ahead:
        stretches = with_futures(stretches, batch, streams, compiled.observer)
    for stretch in stretches:
        stream, position, signals, active, facts, is_passed_over, told, _ = stretch
        if batch.learn and len(facts):
            steps = len(facts)
            inputs, answers = learn(
                learning, stream, signals, active, _COUNTING[:steps], _COUNTING[1 : steps + 1], facts, told=told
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
            learning.advance(stream, states[0], states[1], facts[0], told_in(told, 1))
        elif is_passed_over:
            learning.scorer.doubt_latest(stream, OUT_OF_TIME)
        else:
            learning.start(stream, states[0], told)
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
    told: Told = NOTHING_TOLD,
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
        at = Observation(signals[state], ())
        return Situation(compiled, policies, stream, at, phi=features.row(state), told=told_in(told, state))

    answers = np.empty((len(facts), ANSWER_ROWS, len(compiled.names)))
    answers.fill(np.nan)
    doubts = marks.inputs if marks else NO_DOUBTS
    chunk = as_sent = Chunk(
        stream, features, signals, before, after, facts, inputs, compiled.questions.rows, arrival, doubts, told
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
    states, (starts, indices, values) = policies.states(signals, features), features
    fill_inputs(inputs, norms, states, before, after, facts, starts, indices, values, policies.norm, *questions.program)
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


def _followed_by(first: Features, rest: FeatureRows) -> FeatureRows:
    starts = np.r_[0, len(first.indices) + rest.starts]
    return FeatureRows(starts, np.r_[first.indices, rest.indices], np.r_[first.values, rest.values])
