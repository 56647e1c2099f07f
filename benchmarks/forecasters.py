"""Other ways to forecast a signal. river and LightGBM come with the `benchmarks` extra.

The learned ones share their inputs, and predict the change from the last reading. Row t's change is known at t + wait.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from gvf.learners.kernel import Floats

_LAGS = 8
_FORGETTING = 0.9995
REFIT_ROWS = 500


def running_average(readings: Floats, steps: float) -> Floats:
    average = readings.copy()
    for t in range(1, len(average)):
        average[t] = average[t - 1] + (readings[t] - average[t - 1]) / steps
    return average


def inputs_for(readings: Floats, signal: int) -> Floats:
    """The signal's last changes and its distances from four running averages, and each other signal's from one."""
    x = readings[:, signal]
    changes = np.diff(x, prepend=np.full(_LAGS, x[0]))
    lags = np.lib.stride_tricks.sliding_window_view(changes, _LAGS)
    others = np.delete(readings, signal, axis=1)
    gaps = [x - running_average(x, steps) for steps in (4, 16, 64, 512)]
    return np.column_stack([lags, *gaps, others - running_average(others, 16)])


def river_regression(inputs: Floats, changes: Floats, wait: int) -> Floats:
    from river import linear_model, optim, preprocessing

    regression = linear_model.LinearRegression(optimizer=optim.SGD(0.001), intercept_lr=0.0)
    model = preprocessing.StandardScaler() | regression
    rows, said = [dict(enumerate(row)) for row in inputs.tolist()], np.zeros(len(inputs))
    for t in range(wait, len(rows)):
        model.learn_one(rows[t - wait], changes[t - wait])
        said[t] = model.predict_one(rows[t])
    return said


def recursive_least_squares(inputs: Floats, changes: Floats, wait: int) -> Floats:
    """Inputs are scaled by their spread in the first third, which is not scored."""
    spreads = inputs[: len(inputs) // 3].std(axis=0)
    inputs = inputs[:, spreads > 0] / spreads[spreads > 0]
    weights, inverse, said = np.zeros(inputs.shape[1]), np.eye(inputs.shape[1]), np.zeros(len(inputs))
    for t in range(wait, len(inputs)):
        u = inputs[t - wait]
        gain = inverse @ u
        share = 1 / (_FORGETTING + u @ gain)
        weights += gain * share * (changes[t - wait] - weights @ u)
        inverse = (inverse - share * np.outer(gain, gain)) / _FORGETTING
        said[t] = weights @ inputs[t]
    return said


def boosted(inputs: Floats, targets: Floats) -> Callable[[Floats], Floats]:
    import lightgbm

    settings = {"learning_rate": 0.05, "num_leaves": 15, "max_bin": 63, "num_threads": 1, "verbose": -1}
    return partial(lightgbm.train(settings, lightgbm.Dataset(inputs, targets), 100).predict, num_threads=1)


def refitted_lightgbm(inputs: Floats, changes: Floats, wait: int) -> Floats:
    """Answers only in the last third."""
    said = np.zeros(len(inputs))
    for t in range(2 * len(inputs) // 3, len(inputs), REFIT_ROWS):
        said[t : t + REFIT_ROWS] = boosted(inputs[: t - wait], changes[: t - wait])(inputs[t : t + REFIT_ROWS])
    return said
