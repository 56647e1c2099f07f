"""The baseline for what-ifs, plans and choices: a linear model of the signals on their past and on the inputs (ARX)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gvf.learners.kernel import Floats

# One-hot actions, and a controller's that follow from the readings, would otherwise leave the equations singular.
_RIDGE = 1e-8


class Record(NamedTuple):
    signals: Floats
    inputs: Floats
    """[rows, inputs]: the actions that led to each row, and anything else that is known ahead."""

    def rows(self, start: int, end: int) -> "Record":
        return Record(self.signals[start:end], self.inputs[start:end])


class LinearModel:
    """Least squares of each row's signals on the `lags` rows of signals before it, and on as many rows of inputs."""

    def __init__(self, records: Sequence[Record], lags: int) -> None:
        windows = np.lib.stride_tricks.sliding_window_view
        pasts = np.vstack([windows(np.hstack([one.signals[:-1], one.inputs[1:]]), lags, 0) for one in records])
        pasts, targets = pasts.reshape(len(pasts), -1), np.vstack([one.signals[lags:] for one in records])
        centre = pasts.mean(axis=0)
        pasts -= centre
        gram = pasts.T @ pasts
        gram += np.diag(_RIDGE * (gram.diagonal() + 1))
        self._lags, self._weights = lags, np.linalg.solve(gram, pasts.T @ targets)
        self.residuals: Floats = targets - targets.mean(axis=0) - pasts @ self._weights
        self._offset = targets.mean(axis=0) - centre @ self._weights

    def curves(self, past: Record, plans: Floats, noise: Floats | float = 0.0) -> Floats:
        """[plans, steps, signals] after the end of `past`, for plans of inputs. `noise` is added at each step."""
        lags, (count, steps, _), signals = self._lags, plans.shape, past.signals.shape[1]
        # A column has a row's signals, and the inputs that followed them.
        columns = np.empty((count, signals + plans.shape[2], lags + steps))
        columns[:, :signals, :lags] = past.signals[-lags:].T
        columns[:, signals:, : lags - 1] = past.inputs[len(past.inputs) + 1 - lags :].T
        columns[:, signals:, lags - 1 : -1] = plans.transpose(0, 2, 1)
        shocks = np.broadcast_to(self._offset + noise, (count, steps, signals))
        for k in range(steps):
            coming = columns[:, :, k : k + lags].reshape(count, -1) @ self._weights
            columns[:, :signals, lags + k] = coming + shocks[:, k]
        return columns[:, :signals, lags:].transpose(0, 2, 1)
