"""The stages that take a chunk from its states to its scores, bound to the arrays that they pass to each other."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from gvf.engine.compiled.inputs import fill_table
from gvf.engine.learning.evaluation import Evaluation
from gvf.engine.learning.learning import Learning
from gvf.engine.learning.situation import arrival_in
from gvf.engine.scoring.marks import Marks, bind_flaw_test, marks_of
from gvf.engine.scoring.unsent import explain_steps
from gvf.learners.chunk import ANSWER_ROWS, CUMULANT, NO_DOUBTS, Chunk, FeatureRows
from gvf.learners.compiling.binding import Stage, bind
from gvf.learners.kernel import Features, Floats, Indices
from gvf.learners.scoring.step import NONE_SKIPPED, mask_invalid
from gvf.learners.told import NOTHING_TOLD, Told


class Pipeline:
    """It may be run again whenever `signals` and `facts` have been refilled, for any stream."""

    def __init__(
        self, learning: Learning, signals: Floats, facts: Floats, before: Indices, after: Indices, room: int
    ) -> None:
        """A state may have `room` active features."""
        self.signals, self.facts, self.room = signals, facts, room
        self._learning, compiled = learning, learning.compiled
        self._steps = before, after
        self._evaluation = Evaluation(compiled, learning.policy_inputs, signals, facts, before, after, room)
        self.inputs = self._evaluation.inputs
        self.answers = np.empty((len(facts), ANSWER_ROWS, len(compiled.names)))
        self._has_flaws = bind_flaw_test(compiled, signals)
        self._mask = self._bind_mask(None)
        self._stages: dict[str, list[Stage]] = {}
        """By stream, those from the learners on, for a chunk with nothing unusual about it."""

    def forget(self, stream: str) -> None:
        """Its stages are bound to arrays that are being freed."""
        self._stages.pop(stream, None)

    def run(
        self,
        stream: str,
        active: Sequence[Sequence[Indices]],
        told: Told = NOTHING_TOLD,
        cumulants: Floats | None = None,
    ) -> None:
        """Learns from the chunk, and fills `inputs` and `answers`. `cumulants` stand in for those of the questions."""
        learning, signals = self._learning, self.signals
        observer = learning.compiled.observer
        if learning.discoveries:
            self._test_features()
        features = own_features = self._evaluation.run(active)
        screened = observer.screened(signals) if observer.has_two_halves else signals
        screened_features = None if screened is signals else self._evaluate_screened(screened, active)
        if cumulants is not None:
            self.inputs[:, CUMULANT] = cumulants
        marks = marks_of(learning.compiled, screened) if self._has_flaws() else None
        (self._bind_mask(marks) if marks else self._mask)()
        if learning.discoveries:
            features = self._adapt_features(features, active)

        is_usual = features is own_features and told is NOTHING_TOLD and not (marks or screened_features)
        stages = self._stages.get(stream) if is_usual else None
        if stages is None:
            chunk = as_sent = self._chunk(stream, features, marks, told)
            if screened_features:
                chunk = as_sent._replace(features=screened_features, signals=screened)
            stages = self._bind(chunk, as_sent, marks)
            if is_usual:
                self._stages[stream] = stages
        self.answers.fill(np.nan)
        for stage in stages:
            stage()

    def _chunk(self, stream: str, features: FeatureRows, marks: Marks | None, told: Told) -> Chunk:
        compiled, signals = self._learning.compiled, self.signals
        arrival = partial(arrival_in, compiled, self._learning.policy_inputs, stream, signals, features, told)
        rows, doubts = compiled.questions.rows, marks.inputs if marks else NO_DOUBTS
        return Chunk(stream, features, signals, *self._steps, self.facts, self.inputs, rows, arrival, doubts, told)

    def _bind(self, chunk: Chunk, as_sent: Chunk, marks: Marks | None) -> list[Stage]:
        """No stage may refer to this pipeline, or a horde's arrays would wait for the collector of cycles."""
        learning, answers = self._learning, self.answers
        compiled, table = learning.compiled, learning.table
        stages: list[Stage] = [partial(learning.model.learn, chunk)] if learning.model else []
        for learner in learning.learners.values():
            stages.append(learner.bind(chunk if learning.is_screened(learner) else as_sent, answers))
        if learning.policy_inputs.sources:  # A greedy policy may have changed since a bank that follows it answered.
            stages.append(lambda: learning.answer_action_values(as_sent.arrival(chunk.after[0]), answers[0]))
        if compiled.questions.needs_action:
            stages.append(partial(explain_steps, compiled.questions, self.facts, self.inputs, answers, table))
        if marks:
            stages.append(partial(marks.apply, compiled, chunk.after, answers))
        stages.append(learning.scorer.bind(chunk, answers, self._evaluation.norms[1]))
        reports = (learner.bind_report(chunk.stream, table[learner.columns]) for learner in learning.learners.values())
        return stages + [report for report in reports if report]

    def _bind_mask(self, marks: Marks | None) -> Stage:
        compiled = self._learning.compiled
        skipped = marks.skipped(compiled, *self._steps) if marks else NONE_SKIPPED
        subject_row = compiled.questions.rows.get("subject", -1)
        return bind(mask_invalid, self.inputs, self._learning.table, skipped, subject_row)

    def _evaluate_screened(self, screened: Floats, active: Sequence[Sequence[Indices]]) -> FeatureRows:
        """Gives the screened GVFs their inputs from these states. The norms stay those that the others need."""
        compiled, norms = self._learning.compiled, self._evaluation.norms[0]
        questions, features = compiled.questions, compiled.observer.features.encode(screened, active)
        states, table = self._learning.policy_inputs.states(screened, features), np.empty(questions.shape)
        for t, (before, after) in enumerate(zip(*self._steps, strict=True)):
            fill_table(table, states[before], states[after], norms[t], self.facts[t], *questions.program)
            np.copyto(self.inputs[t], table, where=questions.is_screened)
        return features

    def _test_features(self) -> None:
        learning = self._learning
        for discovery in learning.discoveries.values():
            discovery.test(learning.table["diverged"].copy(), learning.policy_inputs.behavior)

    def _adapt_features(self, features: FeatureRows, active: Sequence[Sequence[Indices]]) -> FeatureRows:
        discoveries, (before, after) = self._learning.discoveries.values(), self._steps
        for discovery in discoveries:
            discovery.adapt(self.signals[0], features.row(before[0]), features.row(after[0]), self.inputs)
        if not any(discovery.adapts for discovery in discoveries):
            return features
        # φ is from before the units adapted to this step, and φ′ from after, as the next step's φ will be.
        adapted = self._learning.compiled.observer.features.encode(self.signals[1:], active[1:])
        return _followed_by(features.row(0), adapted)


def _followed_by(first: Features, rest: FeatureRows) -> FeatureRows:
    starts = np.r_[0, len(first.indices) + rest.starts]
    return FeatureRows(starts, np.r_[first.indices, rest.indices], np.r_[first.values, rest.values])
