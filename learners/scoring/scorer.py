"""A horde's scores. It is the last stage of a chunk: answers are scored, and given an interval and a trust."""

from collections.abc import Mapping

import numpy as np

from gvf.learners.chunk import DETAIL_ROWS, Chunk
from gvf.learners.compiling.binding import Stage, bind
from gvf.learners.kernel import Features, Floats, Indices
from gvf.learners.records import Records
from gvf.learners.scoring import doubts, step, trust
from gvf.learners.scoring.tables import GvfScores, StreamScores
from gvf.learners.state import FEATURES, GVFS, Declarations, Declared, Scope, Sizes, StateArrays

DECLARED: Declarations = {
    "gvf scores": Declared((GVFS,), GvfScores),
    "seen": Declared((FEATURES,)),  # Each feature's sum of squares, by which a state is known to be unfamiliar.
    "stream scores": Declared((GVFS,), StreamScores, Scope.STREAM),
}


class Scorer:
    def __init__(self, questions: Records, rows: Mapping[str, int], features: int) -> None:
        """Takes a `Question` for each GVF, and the rows of a step's inputs."""
        self.state = StateArrays(DECLARED, Sizes(features, len(questions)))
        self.table: Records = self.state.shared["gvf scores"]
        self._questions, self._seen = questions, self.state.shared["seen"]
        horizon_rows = np.array([rows.get(name, 0) for name in ("level", "duration", "grace", "horizon")], np.int64)
        self._bound = horizon_rows, self._seen, questions, self.table

    def of(self, stream: str) -> Records:
        return self.state.history(stream)["stream scores"]

    def bind(self, chunk: Chunk, answers: Floats, norm_ratios: Floats) -> Stage:
        """The call that scores the chunk."""
        own = self.state.histories[chunk.stream]["stream scores"]
        states = *chunk.features, chunk.before, chunk.after
        return bind(step.score, chunk.inputs, answers, norm_ratios, *states, *self._bound, own)

    def assess(self, stream: str | None, phi: Features, answers: Floats) -> None:
        """Completes the answers in a state that no learned step led to, and changes nothing."""
        own = StreamScores.new(len(self.table)) if stream is None else self.of(stream)
        step.assess(answers, trust.is_unfamiliar(self._seen, phi), self._questions, self.table, own)

    def keep_as_latest(self, stream: str, answers: Floats, columns: slice = slice(None)) -> None:
        step.keep_as_latest(np.ascontiguousarray(answers[:, columns]), self.of(stream)[columns])

    def doubt_latest(self, stream: str, doubt: int) -> None:
        """Where it has no other."""
        latest = self.of(stream)["doubt"]
        latest[latest == doubts.NONE] = doubt

    def break_off(self, stream: str) -> None:
        step.break_off(self._questions, self.table, self.of(stream))

    def latest(self, stream: str, columns: Indices) -> Floats:
        # Any thread may ask, so a stream that has just been dropped must not be made again.
        shown = np.empty((DETAIL_ROWS, len(columns)))
        step.latest(self.state.histories[stream]["stream scores"], self.table, columns, shown)
        return shown

    def published(self, answers: Floats, columns: Indices) -> Floats:
        shown = np.empty((DETAIL_ROWS, len(columns)))
        step.publish(answers, self.table, columns, shown)
        return shown
