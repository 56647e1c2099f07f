"""The learner `dyna-v1`. It serves the answers that were fitted with the horde's model, in that model's states."""

from dataclasses import dataclass
from typing import Self

from gvf.learners.chunk import Arrival, Chunk
from gvf.learners.kernel import Floats, Indices
from gvf.learners.learner import Learner, Setup, Statistics
from gvf.learners.model.model import Model, matching_columns
from gvf.learners.state import Arrays, Declarations
from gvf.learners.what_if import tables
from gvf.learners.what_if.answers import Answerer
from gvf.learners.what_if.reliance import Reliance
from gvf.learners.what_if.spec import WhatIfSpec


@dataclass(frozen=True, kw_only=True)
class WhatIfSetup(Setup):
    what_ifs: WhatIfSpec


class Dyna(Learner):
    """See `gvf.learners.what_if`."""

    setup: WhatIfSetup
    model: Model
    """The horde's, which takes each chunk first."""

    @classmethod
    def declare(cls, setup: Setup) -> Declarations:
        assert isinstance(setup, WhatIfSetup)
        return tables.declare(setup.what_ifs.layout)

    def prepare(self) -> None:
        self._answerer: Answerer | None = None
        self._reliance: Reliance | None = None

    def learn(self, chunk: Chunk, answers: Floats) -> None:
        for steps, states, is_stale, results in self.model.stretches:
            if results:
                self.take(results)
            doubts = chunk.doubts[chunk.after[steps]] if len(chunk.doubts) else chunk.doubts
            self._write(is_stale, states, doubts, answers[steps])

    def take(self, results: Arrays) -> None:
        """Those of the fit that comes into use."""
        for name, array in self.shared.items():
            array[:] = results[name]
        self._answerer = None

    def answer(self, arrival: Arrival, history: Arrays, answers: Floats) -> None:
        self._write(self.model.is_stale, arrival.model_state[None], arrival.doubts, answers[None])

    def statistics(self, stream: str) -> Statistics:
        return self._answers(self.model.is_stale).statistics

    def reset(self, column: int) -> None:
        """The stored steps are the horde's, and stay, so the GVF answers again after the next fit."""
        super().reset(column)
        self._answerer = None
        self.model.hurry()

    def take_over(self, old: Self, sources: Indices) -> None:
        columns = matching_columns(old.setup.what_ifs.model, self.setup.what_ifs.model)
        tables.copy(old.shared, self.state, columns, sources)

    def _write(self, is_stale: bool, states: Floats, doubts: Floats, answers: Floats) -> None:
        answerer = self._answers(is_stale)
        if not len(doubts):
            return answerer.write(states, answers, self.columns.start)
        if self._reliance is None or self._reliance.answerer is not answerer:
            self._reliance = Reliance(self.setup.what_ifs, self.shared, answerer)
        return self._reliance.write(states, doubts, answers[:, :, self.columns])

    def _answers(self, is_stale: bool) -> Answerer:
        if self._answerer is None or self._answerer.is_stale != is_stale:
            self._answerer = Answerer(self.setup.what_ifs, self.shared, is_stale)
        return self._answerer
