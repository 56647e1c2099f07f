"""What the learners are told of the future, in each state that they answer in."""

import math
from typing import NamedTuple

import numpy as np

from gvf.engine.learning.learning import Learning
from gvf.learners.scoring.scorer import Scorer
from gvf.learners.told import Told, told_in, told_value


class Heard(NamedTuple):
    stream: str | None
    time: float
    told: Told

    def coming(self, steps, seconds=1.0, driver=0):
        """At so many readings that are these seconds apart. None is not told."""
        values = (told_value(self.told, 0, driver, k, self.time + k * seconds) for k in range(1, steps + 1))
        return [None if math.isnan(value) else value for value in values]


def listen(monkeypatch):
    """Gives a list that gains a `Heard` for each state. The clock is the signal `t`, which a spec must have first."""
    heard, bind, answer = [], Scorer.bind, Learning._answer

    def scoring(scorer, chunk, *others):
        score = bind(scorer, chunk, *others)

        def stage():
            for state in chunk.after:
                heard.append(Heard(chunk.stream, chunk.signals[state, 0], told_in(chunk.told, state)))
                np.testing.assert_array_equal(chunk.arrival(state).told.spans, heard[-1].told.spans)
            score()

        return stage

    def answering(learning, situation, past_of):
        heard.append(Heard(situation.stream, situation.signals[0], situation.told))
        return answer(learning, situation, past_of)

    monkeypatch.setattr(Scorer, "bind", scoring)
    monkeypatch.setattr(Learning, "_answer", answering)
    return heard
