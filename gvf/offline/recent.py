"""The end of a replay, kept for plots: each prediction beside the return that followed it."""

from collections.abc import Iterable, Mapping

import numpy as np
from numpy.typing import NDArray

from gvf.learners.kernel import Floats
from gvf.offline.scores import Steps

ROWS = 1000
GVFS = 100


class Recent:
    def __init__(self, gvfs: int) -> None:
        self._rows = np.zeros(0, np.int64)
        self._kept = np.zeros((6, 0, min(gvfs, GVFS)))

    def take(self, steps: Steps, rows: NDArray[np.int64], repeats: Floats) -> None:
        arrays = np.stack([array[:, :GVFS] for array in (*steps[:5], repeats)])
        self._rows = np.concatenate((self._rows, rows))[-ROWS:]
        self._kept = np.concatenate((self._kept, arrays), axis=1)[:, -ROWS:]

    def series(
        self, horizons: Mapping[int, Iterable[tuple[int, float, float]]]
    ) -> tuple[NDArray[np.int64], dict[str, Floats]]:
        """Row numbers, and arrays of [rows, GVFs]. A return that is far from complete is NaN.

        `horizons` has the rows, targets and last readings of each column with a hard horizon.
        """
        predictions, cumulant, gamma, rho, live, repeats = self._kept.copy()
        returns, cut = np.nan_to_num(predictions), np.ones(predictions.shape)
        with np.errstate(all="ignore"):
            for t in range(len(returns) - 1, 0, -1):
                # Where the robot strays from a target policy, that policy's return is not seen.
                follows = (live[t] > 0) & (rho[t] > 0)
                returns[t - 1] = np.where(follows, cumulant[t] + gamma[t] * returns[t], returns[t - 1])
                cut[t - 1] = np.where(follows, gamma[t] * cut[t], 1.0)
        returns[cut > 0.05] = np.nan
        for column in horizons.keys() & range(GVFS):
            known = {row: pair for row, *pair in horizons[column]}
            pairs = np.array([known.get(row, [np.nan, np.nan]) for row in self._rows.tolist()])
            returns[:, column], repeats[:, column] = pairs.T
        new = np.diff(self._rows, prepend=0) > 0
        return self._rows[new], {"prediction": predictions[new], "return": returns[new], "last_reading": repeats[new]}
