"""The one loop. It cuts a batch into chunks, and a `Pipeline` takes each whole chunk through the stages:

    readings -> states -> alarms -> features -> questions' inputs -> model and learners -> scoring

A chunk is an unbroken run of one stream's steps. It is bounded in bytes, and is one step long where a step's result
feeds the next one's input. A single step is a chunk of one, and all such chunks use one pipeline, which is bound once.
"""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from gvf.engine.answering.results import Results
from gvf.engine.compiled.spec import CompiledSpec
from gvf.engine.intake.batch import StepResult, TransitionBatch, Wanted
from gvf.engine.learning.discovery import Discovery
from gvf.engine.learning.learning import Learning
from gvf.engine.learning.policy_inputs import PolicyInputs
from gvf.engine.observing.futures import with_futures
from gvf.engine.observing.observations import Observation
from gvf.engine.observing.streams import Stream
from gvf.engine.observing.stretches import cut
from gvf.engine.pipeline import Pipeline
from gvf.learners.chunk import ANSWER_ROWS
from gvf.learners.kernel import Floats, Indices
from gvf.learners.scoring.doubts import OUT_OF_TIME
from gvf.learners.told import told_in
from gvf.pauses import pause
from gvf.policy_search.searches import Searches

MOST_STEPS = 256
_CHUNK_BYTES = 2**20
_COUNTING = np.arange(MOST_STEPS + 1)
_NOTHING = StepResult(np.empty((0, 0, 0)), np.empty((0, 0, 0)))


class Loop:
    def __init__(self, learning: Learning) -> None:
        self._learning = learning
        self._single: Pipeline | None = None

    def forget(self, stream: str) -> None:
        """For when a stream's arrays are freed."""
        if self._single:
            self._single.forget(stream)

    def step(
        self, batch: TransitionBatch, streams: Mapping[str, Stream], searches: Searches, wanted: Wanted
    ) -> tuple[int, StepResult]:
        """Takes a batch whose streams all exist. Returns how many steps were learned from, and what was wanted."""
        learning, learned, begins = self._learning, 0, False
        compiled = learning.compiled
        results = Results(learning, len(batch.facts), wanted) if wanted.rows or wanted.watched else None
        watch = learning.alarms.watch if learning.alarms else None
        most_steps = self._longest_chunk if batch.learn else lambda: 1
        stretches = cut(batch, streams, compiled.observer, most_steps, learning.given, watch)
        if compiled.observer.reader.known_ahead:
            stretches = with_futures(stretches, batch, streams, compiled.observer)
        for stream, position, signals, active, facts, is_passed_over, told, _ in stretches:
            pause()
            if batch.learn and len(facts):
                pipeline = self._pipeline_for(signals, active, facts)
                pipeline.run(stream, active, told)
                if searches.memories:
                    searches.record(compiled, stream, signals[0], facts[0])
                if results:
                    results.take(position, pipeline.answers, pipeline.inputs, begins)
                learned, begins = learned + len(facts), False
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

    def _longest_chunk(self) -> int:
        learning = self._learning
        return longest_chunk(learning.compiled, learning.policy_inputs, learning.discoveries.values())

    def _pipeline_for(self, signals: Floats, active: Sequence[Sequence[Indices]], facts: Floats) -> Pipeline:
        steps, single = len(facts), self._single
        room = self._learning.compiled.observer.features.room_for(active)
        if steps == 1 and single and room <= single.room:
            single.signals[...], single.facts[...] = signals, facts
            return single
        numbers = _COUNTING[:steps], _COUNTING[1 : steps + 1]
        if steps > 1:
            return Pipeline(self._learning, signals, facts, *numbers, room)
        # With room to spare, so that a count of `indices` that creeps up does not have it bound again and again.
        self._single = Pipeline(self._learning, signals.copy(), facts.copy(), *numbers, 2 * room if single else room)
        return self._single


def longest_chunk(compiled: CompiledSpec, policies: PolicyInputs, searches: Iterable[Discovery] = ()) -> int:
    if policies.adds_to_states or compiled.observer.predictions:
        return 1
    rows, gvfs = compiled.questions.shape
    step_bytes = 8 * (
        compiled.observer.size + 2 * compiled.observer.features.most_active + (rows + ANSWER_ROWS) * gvfs + 1
    )
    return min(max(_CHUNK_BYTES // step_bytes, 1), MOST_STEPS, *(search.steps_unchanged() for search in searches))
