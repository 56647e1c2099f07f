"""What a plan's paths add for the model's misses: the errors of real stretches that it replayed.

The errors of a stretch are taken whole, so that they hang together in time and between signals as real ones do. They
are those of the whole log, so they are fitted to each plan by its `Roughness`.
"""

from functools import cached_property

import numpy as np

from gvf.learners.control import constants
from gvf.learners.kernel import Floats, Indices
from gvf.learners.model.journey import Journey
from gvf.learners.model.roughness import Roughness


class Misses:
    def __init__(self, journey: Journey) -> None:
        self._roughness = Roughness(journey)
        self.journey = self._roughness.journey
        """It also follows the values on which the errors depend."""
        self._steps = self._longest = len(journey.told)
        if pace := self._roughness.pace:
            self._longest = min(int(np.ceil(pace.fastest * self._steps)), constants.MOST_PACED_STEPS)

    def errors(self, is_rough: bool, paths: int) -> Floats:
        """[steps, paths, values followed]. Rough and fresh paths share no stretch."""
        bands, columns = self.journey.bands, self.journey.columns
        is_among = np.arange(bands.errors.shape[1]) % (constants.PROOF_PATHS // constants.ROUGH_PATHS) == 0
        replays = np.resize(np.flatnonzero(is_among == is_rough), paths)
        errors = bands.errors[np.ix_(self._replayed, replays, columns)] * self._unrolled[:, None]
        return np.asarray(errors - errors.mean(1, keepdims=True))

    def added_to(self, rolled: Floats, plans: Floats, errors: Floats) -> Floats:
        """From [steps, plans, rolls, values followed] to [steps, plans, paths, values followed]."""
        mean = rolled.mean(2)
        values = np.tile(rolled, (1, 1, errors.shape[1] // rolled.shape[2], 1)) + self._paced(errors, plans, mean)
        if self._roughness.is_scaled:
            values += (self._roughness.scale(plans, mean) - 1)[:, :, None] * (values - mean[:, :, None])
        return np.asarray(values)

    @cached_property
    def usual_reach(self) -> Floats:
        """[steps, values followed]: half of a band, from the real stretches alone."""
        return self.journey.bands.usual[np.ix_(self._replayed[: self._steps], self.journey.columns)]

    @cached_property
    def _replayed(self) -> Indices:
        """The real stretches' step for each of ours. Beyond their end, it goes to and fro in their second half."""
        known, ahead = len(self.journey.bands.errors), np.arange(self._longest)
        half, beyond = max(known // 2, 1), np.maximum(ahead - known + 1, 0)
        return np.asarray(np.minimum(ahead, known - 1) - (half - np.abs(beyond % (2 * half) - half)))

    @cached_property
    def _unrolled(self) -> Floats:
        """[steps, values followed]: the share of their errors that rolled paths do not show."""
        bands, columns = self.journey.bands, self.journey.columns
        usual, missed = bands.usual[np.ix_(self._replayed, columns)], bands.over(self._longest)[0][:, columns]
        return np.where(usual > 0, missed / usual, 1.0)

    def _paced(self, errors: Floats, plans: Floats, mean: Floats) -> Floats:
        """The errors of stretches that were driven as far as each plan is."""
        if not self._roughness.pace:
            return errors[:, None]
        steps = (self._roughness.come(plans, mean) - 1).clip(0, len(errors) - 1).astype(np.int64)
        return np.asarray(errors[steps, :, np.arange(errors.shape[2])].swapaxes(2, 3))
