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
        seen = self._raw(data.usable)
        self._varies = np.ptp(seen, axis=0) > 0
        self.columns = np.append(self._own, layout.recalled[: seen.shape[1] - len(self._own)])[self._varies]
        self.recalls_past = bool((self.columns >= layout.width).any())
        seen = seen[:, self._varies]
        self.scaling = Scaling.new(layout.answer_width)
        self.scaling["centre"][self.columns] = seen.mean(0)
        self.scaling["scale"][self.columns] = 1 / seen.std(0).clip(constants.LEAST_SPREAD)
        self.scaling["low"][self.columns], self.scaling["high"][self.columns] = seen.min(0), seen.max(0)

    def standardised(self, rows: Indices, most_age: int | None = None) -> Floats:
        scaling = self.scaling[self.columns]
        return np.ascontiguousarray((self._raw(rows, most_age)[:, self._varies] - scaling["centre"]) * scaling["scale"])

    def without_past(self, z: Floats) -> Floats:
        return np.where(np.isin(self.columns, self.simulator.spec.layout.recalled), 0.0, z)

    def past_needed(self, rows: Indices, centres: Floats, regression: Regression, reach: Floats) -> Indices:
        """By GVF: how many steps of these rows' pasts must be known for their answers to stay much the same."""
        ages = None, *constants.SHORT_PASTS
        whole, *short = (answers_in(self.standardised(rows, age), centres, regression) for age in ages)
        is_too_short = np.sqrt(np.mean((np.array(short) - whole) ** 2, axis=1)) > constants.SHORT_PAST_ERROR * reach
        return np.asarray((is_too_short * np.maximum(2 * np.array(constants.SHORT_PASTS), 1)[:, None]).max(0))

    def _raw(self, rows: Indices, most_age: int | None = None) -> Floats:
        own = self.simulator.data.states[np.ix_(rows, self._own)]
        return np.hstack([own, self.simulator.recalled(rows, most_age)])
