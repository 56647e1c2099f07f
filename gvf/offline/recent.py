"""The end of a replay's last stream, kept for plots: each prediction beside the outcome that followed it."""

from collections.abc import Mapping

import numpy as np

from gvf.learners.circles import nearest_turns
from gvf.learners.kernel import Floats, Indices
from gvf.learners.scoring import waiting
from gvf.offline.spill import Spill
from gvf.offline.steps import Steps
from gvf.readers.log import Log

ROWS = 1000
_TABLES = 8


class Recent:
    """Which GVFs are worth a plot is known only at the end, so all are kept, in a temporary file."""

    def __init__(self, log: Log, gvfs: int) -> None:
        self.positions = log.of_last_stream()[-ROWS:].copy()
        """Those of the rows that are plotted. A row's place among them is its slot."""
        # A record is a message's. The step that ends an episode is a second message of its last row.
        self._kept = Spill(1, 2 * ROWS, _TABLES * gvfs)
        self._is_new_row: list[bool] = []

    def slots(self, steps: Steps) -> Indices:
        """Each message's, or -1."""
        places = np.searchsorted(self.positions, steps.row - 1).clip(max=len(self.positions) - 1)
        return np.where(self.positions[places] == steps.row - 1, places, -1)

    def take(self, steps: Steps, slots: Indices, repeats: Floats, low: Floats, high: Floats) -> None:
        if (plotted := slots >= 0).any():
            tables = (
                steps.predictions,
                steps.cumulant,
                steps.gamma,
                steps.rho * steps.live,
                steps.held,
                repeats,
                low,
                high,
            )
            self._kept.append(0, np.hstack([table[plotted] for table in tables]))
            self._is_new_row += (np.diff(slots[plotted], prepend=-1) > 0).tolist()

    def series(self, columns: Indices, periods: Floats, horizons: Mapping[int, Floats]) -> dict[str, Floats]:
        """Arrays of [slots, `columns`]. A return that is far from complete, or is of held readings, is NaN.

        `horizons` has the targets and last readings of each GVF with a hard horizon.
        """
        kept = [self._kept.read(0, t, t + 1).reshape(_TABLES, -1)[:, columns] for t in range(len(self._is_new_row))]
        predictions, cumulant, gamma, follows, held, repeats, low, high = np.stack(kept, axis=1)
        returns, unseen, period = np.nan_to_num(predictions), np.ones(predictions.shape), periods[columns]

        def near(values: Floats, to: Floats) -> Floats:
            return np.where((period > 0) & np.isfinite(to), nearest_turns(values, to, period), values)

        with np.errstate(all="ignore"):
            for t in range(len(returns) - 1, 0, -1):
                # Where the robot strays from a target policy, that policy's return is not seen.
                later = near(returns[t], cumulant[t] / (1 - gamma[t]))
                returns[t - 1] = np.where(follows[t] > 0, cumulant[t] + gamma[t] * later, returns[t - 1])
                unseen[t - 1] = np.where(follows[t] > 0, gamma[t] * unseen[t], 1.0)
            returns[(unseen > waiting.KNOWN) | (held > 0)] = np.nan
            rows = np.array(self._is_new_row)
            predictions, returns, repeats = predictions[rows], returns[rows], repeats[rows]
            for k, column in enumerate(columns.tolist()):
                if column in horizons:
                    returns[:, k], repeats[:, k] = horizons[column].T
            returns, repeats = near(returns, predictions), near(repeats, predictions)
        return {
            "prediction": predictions,
            "return": returns,
            "last_reading": repeats,
            "low": low[rows],
            "high": high[rows],
        }
