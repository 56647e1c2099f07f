"""Fits the errors of the whole log to one plan and one stream, for bands and for choices alike.

A driven reading's errors come at the plan's own `pace`. Any other's are scaled up where the plan, or its stream, is
noisier than usual:

    scaleₜ² = Σⱼ (reachⱼ² − reachⱼ₋₁²)·s²ₜ₋ⱼ / reachₜ²        s is the size of a step's noise, and 1 as a rule

A `mean` is the course of each plan, as [steps, plans, values followed].
"""

from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from gvf.learners.kernel import Floats
from gvf.learners.model.bands import reach_of
from gvf.learners.model.journey import Journey


class Roughness:
    def __init__(self, journey: Journey) -> None:
        bands, self._layout = journey.bands, journey.simulator.spec.layout
        self._reads = np.asarray(self._layout.sources[journey.columns].any(0))
        self.pace = bands.pace if bands.pace and bands.pace.weights[1:, journey.columns].any() else None
        self._scales = [scale for scale in bands.scales.scales if self._reads[scale.value]]
        needed = np.array([*(self.pace.drives if self.pace else ()), *(one.cause for one in self._scales)], np.int64)
        needed = needed[needed < self._layout.values]
        self.journey = journey._replace(columns=np.union1d(journey.columns, needed[~self._layout.is_told[needed]]))
        """It also follows the values on which the errors depend."""

    @cached_property
    def is_scaled(self) -> bool:
        return bool(self._scales or (self._of_stream > 1).any())

    def widening(self, plans: Floats, mean: Floats) -> Floats:
        """Like `mean`: how many times as far as usual the errors reach."""
        found = self.scale(plans, mean) if self.is_scaled else np.ones(mean.shape)
        if not self.pace:
            return found
        bands, columns = self.journey.bands, self.journey.columns
        errors, come = bands.errors[:, :, columns], np.maximum(self.come(plans, mean), 1)
        evened = reach_of(np.abs(errors - errors.mean(1, keepdims=True)).swapaxes(0, 1))

        def after(steps: Floats, reach: Floats) -> Floats:
            known = np.minimum(steps, len(reach)).astype(np.int64)
            growth = np.where(bands.has_settled[columns], 1.0, np.sqrt(steps / known))
            return np.asarray(reach[known - 1, np.arange(len(columns))] * growth)

        usual = after(np.arange(1.0, len(mean) + 1)[:, None, None], bands.usual[:, columns])
        is_paced = self.pace.weights[1:, columns].any(0) & (usual > 0)
        return found * np.where(is_paced, np.maximum(after(come, evened) / usual, 1.0), 1.0)

    def least_reach(self, mean: Floats) -> Floats:
        """Like `mean`: how far errors reach at these very values where that is known to be unusually far, or 0."""
        bands, columns, found = self.journey.bands, self.journey.columns, np.zeros(mean.shape)
        usual = bands.usual[np.minimum(np.arange(len(mean)), len(bands.usual) - 1), None]
        for value, _, knots, sizes in bands.steep:
            if value in columns:
                k = columns.searchsorted(value)
                found[..., k] = np.interp(mean[..., k], knots, sizes) * usual[..., value]
        return found

    def come(self, plans: Floats, mean: Floats) -> Floats:
        """Like `mean`: how many steps at a pace of 1 would have been driven as far."""
        assert self.pace
        columns = self.journey.columns
        known = np.concatenate([mean, plans.swapaxes(0, 1)], axis=2)
        drives = known[..., np.append(columns, self._layout.action_columns).searchsorted(self.pace.drives)]
        return np.asarray(np.rint(np.nan_to_num(self.pace.at(drives)[..., columns].cumsum(0))))

    def scale(self, plans: Floats, mean: Floats) -> Floats:
        """Like `mean`. It is never below 1, since errors also come from other signals."""
        read = np.flatnonzero(self._reads)
        sizes, of_stream = np.ones((*mean.shape[:2], len(read))), self._of_stream[read]
        for scale in self._scales:
            course = self._course(scale.cause, plans, mean)
            sizes[..., read.searchsorted(scale.value)] *= np.interp(course, scale.knots, scale.sizes)
        squares, found = np.maximum(sizes, of_stream * (of_stream > 1)) ** 2, np.ones(mean.shape)
        variances = np.maximum.accumulate(self.journey.bands.usual[: len(mean)] ** 2)
        known = len(variances)
        for k, column in enumerate(self.journey.columns):
            own = squares[..., self._layout.sources[column, read]].T
            if (own > 1).any():
                latest = sliding_window_view(np.pad(own, ((0, 0), (0, 0), (known - 1, 0))), known, axis=2)
                added = np.einsum("spti,i->spt", latest, np.diff(variances[:, column], prepend=0.0)[::-1].copy())
                usual = variances[np.minimum(np.arange(len(mean)), known - 1), column]
                found[..., k] = np.sqrt(np.fmax(added.max(0) / usual, 1.0)).T
        return found

    @cached_property
    def _of_stream(self) -> Floats:
        """By value: how much larger this stream's latest errors are than usual."""
        return np.asarray(self._reads * np.nan_to_num(self.journey.latest_errors / self.journey.bands.scales.usual))

    def _course(self, cause: int, plans: Floats, mean: Floats) -> Floats:
        """[steps, plans]: that of a scale's cause."""
        journey = self.journey
        if cause >= self._layout.values:
            return plans[..., cause - self._layout.values].T
        course = np.full(mean.shape[:2], journey.origin.states[0, cause])
        is_told = self._layout.is_told[cause]
        course[1:] = journey.told[:-1, [cause]] if is_told else mean[:-1, :, journey.columns.searchsorted(cause)]
        return course
