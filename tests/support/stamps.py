"""The clock as the learners find it."""

import numpy as np

from gvf.learners.forecast.learner import SumForecaster

SOON = {"name": "soon", "ask": {"average": "x", "over": "20s"}}


def watch_clock(monkeypatch):
    """Gives a list that gains the time before, the time after and the usual step, for each step of the GVF `SOON`."""
    seen, bind = [], SumForecaster.bind

    def binding(learner, chunk, answers):
        learn = bind(learner, chunk, answers)

        def stage():
            times, usual = chunk.signals[:, learner.setup.clock], chunk.signals[:, learner.setup.usual_step]
            seen.extend(np.column_stack([times[chunk.before], times[chunk.after], usual[chunk.after]]).tolist())
            learn()

        return stage

    monkeypatch.setattr(SumForecaster, "bind", binding)
    return seen
