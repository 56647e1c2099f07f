"""The states that a fit's answers are a function of: the model's, and what is recalled of their pasts."""

import numpy as np

from gvf.learners.kernel import Floats, Indices
from gvf.learners.model.regression import columns_in
from gvf.learners.model.simulator import Simulator
from gvf.learners.what_if import constants
from gvf.learners.what_if.regression import Regression, answers_in
from gvf.learners.what_if.tables import Scaling


class AnswerStates:
    """Answers depend on the model's inputs and on as much of the past as it uses, as far as those vary."""

    def __init__(self, simulator: Simulator) -> None:
        self.simulator = simulator
        data, training = simulator.data, simulator.ensemble.training
        layout = data.layout
        own = np.union1d(layout.regressors(training.inputs), columns_in(simulator.ensemble.smooth.terms))
        self._own = np.setdiff1d([*own, *training.traits], [layout.constant, *layout.action_columns, layout.time])
        self._own = self._own.astype(np.int64)
        self._recalled = np.flatnonzero(simulator.recalls["stop"])
        seen = self._raw(data.usable)
        self._varies = np.ptp(seen, axis=0) > 0
        self.columns = np.append(self._own, layout.recalled[self._recalled])[self._varies]
        seen = seen[:, self._varies]
        self.scaling = Scaling.new(layout.answer_width)
        self.scaling["centre"][self.columns] = seen.mean(0)
        self.scaling["scale"][self.columns] = 1 / seen.std(0).clip(constants.LEAST_SPREAD)
        self.scaling["low"][self.columns], self.scaling["high"][self.columns] = seen.min(0), seen.max(0)

    def standardised(self, rows: Indices, most_age: int | None = None) -> Floats:
        scaling = self.scaling[self.columns]
        return np.ascontiguousarray((self._raw(rows, most_age)[:, self._varies] - scaling["centre"]) * scaling["scale"])

    def forgotten(self, rows: Indices, centres: Floats, regression: Regression) -> Floats:
        """[`SHORT_PASTS`, GVFs]: how far the answers in these rows move when no more of their pasts is known."""
        if not len(self._recalled):
            return np.zeros((len(constants.SHORT_PASTS), regression.weights.shape[1]))
        ages = None, *constants.SHORT_PASTS
        whole, *short = (answers_in(self.standardised(rows, age), centres, regression) for age in ages)
        return np.asarray(np.sqrt(np.mean((np.array(short) - whole) ** 2, axis=1)))

    def _raw(self, rows: Indices, most_age: int | None = None) -> Floats:
        own = self.simulator.data.states[np.ix_(rows, self._own)]
        return (
            np.hstack([own, self.simulator.recalled(rows, most_age)[:, self._recalled]]) if len(self._recalled) else own
        )
