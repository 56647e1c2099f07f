"""What a plan's paths add for the model's misses: the errors of real stretches that it replayed.

The errors of a stretch are taken whole, so that they hang together in time and between signals as real ones do. They
are those of the whole log, so they are fitted to each plan in two ways. A driven reading's come at the plan's own
`pace`. Any other's are scaled up where the plan, or its stream, is noisier than usual:

    scaleₜ² = Σⱼ (reachⱼ² − reachⱼ₋₁²)·s²ₜ₋ⱼ / reachₜ²        s is the size of a step's noise, and 1 as a rule
"""

from functools import cached_property

import numpy as np

from gvf.learners.control import constants
from gvf.learners.kernel import Floats, Indices
from gvf.learners.model.journey import Journey


class Misses:
    def __init__(self, journey: Journey) -> None:
        bands, self._layout = journey.bands, journey.simulator.spec.layout
        self._reads = np.asarray(self._layout.sources[journey.columns].any(0))
        self._pace = bands.pace if bands.pace and bands.pace.weights[1:, journey.columns].any() else None
        self._scales = [scale for scale in bands.scales.scales if self._reads[scale.value]]
        needed = np.array([*(self._pace.drives if self._pace else ()), *(one.cause for one in self._scales)], np.int64)
        needed = needed[needed < self._layout.values]
        self.journey = journey._replace(columns=np.union1d(journey.columns, needed[~self._layout.is_told[needed]]))
        """It also follows the values on which the errors depend."""
        self._steps = self._longest = len(journey.told)
        if self._pace:
            self._longest = min(int(np.ceil(self._pace.fastest * self._steps)), constants.MOST_PACED_STEPS)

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
        if self._scales or (self._of_stream > 1).any():
            values += (self._scale(plans, mean) - 1)[:, :, None] * (values - mean[:, :, None])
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

    @cached_property
    def _of_stream(self) -> Floats:
        """By value: how much larger this stream's latest errors are than usual."""
        return np.asarray(self._reads * np.nan_to_num(self.journey.latest_errors / self.journey.bands.scales.usual))

    def _paced(self, errors: Floats, plans: Floats, mean: Floats) -> Floats:
        """The errors of stretches that were driven as far as each plan is."""
        if not self._pace:
            return errors[:, None]
        columns = self.journey.columns
        known = np.concatenate([mean, plans.swapaxes(0, 1)], axis=2)
        drives = known[..., np.append(columns, self._layout.action_columns).searchsorted(self._pace.drives)]
        come = np.nan_to_num(self._pace.at(drives)[..., columns].cumsum(0))
        steps = (np.rint(come) - 1).clip(0, len(errors) - 1).astype(np.int64)
        return np.asarray(errors[steps, :, np.arange(len(columns))].swapaxes(2, 3))

    def _scale(self, plans: Floats, mean: Floats) -> Floats:
        """[steps, plans, values followed]. It is never below 1, since errors also come from other signals."""
        sizes = np.ones((*mean.shape[:2], self._layout.values))
        for scale in self._scales:
            sizes[..., scale.value] *= np.interp(self._course(scale.cause, plans, mean), scale.knots, scale.sizes)
        squares, found = np.maximum(sizes, self._of_stream * (self._of_stream > 1)) ** 2, np.ones(mean.shape)
        variances = np.maximum.accumulate(self.usual_reach**2)
        since = np.subtract.outer(*[np.arange(self._steps)] * 2)
        for k, column in enumerate(self.journey.columns):
            own = squares[..., self._layout.sources[column]]
            if (own > 1).any():
                shares = np.tril(np.diff(variances[:, k], prepend=0.0)[since]) / variances[:, [k]]
                found[..., k] = np.sqrt(np.fmax((shares @ own.transpose(2, 0, 1)).max(0), 1.0))
        return found

    def _course(self, cause: int, plans: Floats, mean: Floats) -> Floats:
        """[steps, plans]: that of a scale's cause."""
        journey = self.journey
        if cause >= self._layout.values:
            return plans[..., cause - self._layout.values].T
        course = np.full(mean.shape[:2], journey.origin.states[0, cause])
        is_told = self._layout.is_told[cause]
        course[1:] = journey.told[:-1, [cause]] if is_told else mean[:-1, :, journey.columns.searchsorted(cause)]
        return course
