"""The learner `dyna-v1`. It serves the answers that were fitted with the horde's model, in that model's states."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gvf.learners.chunk import Arrival, Chunk
from gvf.learners.compiling.binding import Stage
from gvf.learners.kernel import Floats, Indices
from gvf.learners.learner import Learner, Setup
from gvf.learners.model.model import Model
from gvf.learners.model.respec import matching_columns
from gvf.learners.records import Records
from gvf.learners.state import Arrays, Declarations
from gvf.learners.told import Told, told_in
from gvf.learners.what_if import tables
from gvf.learners.what_if.answers import Answerer
from gvf.learners.what_if.futures import doubt_if_told_otherwise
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
        self._answerers: dict[int, Answerer] = {}
        self._reliances: dict[int, Reliance] = {}
        """Both are by the doubt of the stream, and for the fit in use."""

    def learn(self, chunk: Chunk, answers: Floats) -> None:
        for steps, states, of_stream, results in self.model.stretches:
            if results:
                self.take(results)
            doubts = chunk.doubts[chunk.after[steps]] if len(chunk.doubts) else chunk.doubts
            self._write(of_stream, states, doubts, answers[steps])
            for t, state in enumerate(states if len(chunk.told.spans) else (), steps.start):
                after = chunk.after[t]
                self._heed(of_stream, state, chunk.signals[after], told_in(chunk.told, after), answers[t])

    def take(self, results: Arrays) -> None:
        """Those of the fit that comes into use."""
        for name, array in self.shared.items():
            array[:] = results[name]
        self.prepare()

    def answer(self, arrival: Arrival, history: Arrays, answers: Floats) -> None:
        self._write(arrival.model_doubt, arrival.model_state[None], arrival.doubts, answers[None])
        if len(arrival.told.spans):
            self._heed(arrival.model_doubt, arrival.model_state, arrival.signals, arrival.told, answers)

    def bind_report(self, stream: str, scores: Records) -> Stage:
        def report() -> None:
            doubt = self.model.doubt_of(self.model.state.history(stream)["watch"][0])
            for field, values in self._answers(doubt).statistics.items():
                scores[field] = values

        return report

    def weights(self, column: int) -> Floats:
        """Those on a stream's traits and on its recalled past come last, and only where the fit has any."""
        weights, layout = super().weights(column), self.setup.what_ifs.layout
        optional = 1 + np.arange(layout.traits[0], layout.answer_width)
        return np.append(np.delete(weights, optional), weights[optional] if weights[optional].any() else [])

    def reset(self, column: int) -> None:
        """The stored steps are the horde's, and stay, so the GVF answers again after the next fit."""
        super().reset(column)
        self.prepare()
        self.model.hurry()

    def take_over(self, old: Self, sources: Indices) -> None:
        columns = matching_columns(old.setup.what_ifs.model, self.setup.what_ifs.model)
        tables.copy(old.shared, self.state, columns, sources)

    def _write(self, of_stream: int, states: Floats, doubts: Floats, answers: Floats) -> None:
        answerer = self._answers(of_stream)
        if not len(doubts):
            return answerer.write(states, answers, self.columns.start)
        if of_stream not in self._reliances:
            recalls = self.model.state.shared["recalls"]
            self._reliances[of_stream] = Reliance(self.setup.what_ifs, self.shared, recalls, answerer)
        return self._reliances[of_stream].write(states, doubts, answers[:, :, self.columns])

    def _heed(self, of_stream: int, state: Floats, signals: Floats, told: Told, answers: Floats) -> None:
        answerer = self._answers(of_stream)
        doubt_if_told_otherwise(self.setup.what_ifs, answerer, state, signals, told, answers[:, self.columns])

    def _answers(self, of_stream: int) -> Answerer:
        if of_stream not in self._answerers:
            self._answerers[of_stream] = Answerer(self.setup.what_ifs, self.shared, of_stream)
        return self._answerers[of_stream]
