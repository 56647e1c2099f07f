"""Follows plans from one stream's latest state, and finds how far that can be trusted.

A plan's curve is the mean of its paths. Its band has three parts, which add as squares: the noise of those paths, what
the model is seen to miss beyond that, and the doubt, which is how far the paths' twins stray.
"""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gvf.learners.circles import differences
from gvf.learners.kernel import Floats, Indices
from gvf.learners.model import constants
from gvf.learners.model.bands import Bands
from gvf.learners.model.lags.constants import DRAWS
from gvf.learners.model.paths import Origins
from gvf.learners.model.roll import roll
from gvf.learners.model.simulator import Simulator
from gvf.learners.model.tried import Tried
from gvf.learners.scoring import intervals, trust


class Spread(NamedTuple):
    """Each is [plans, steps, values asked for]."""

    mean: Floats
    below: Floats
    above: Floats
    """How far the paths' own noise reaches."""
    strayed: Floats


class Verdict(NamedTuple):
    """Each is [plans, steps]."""

    doubt: Floats
    """One of `doubts`, for all the values asked for together."""
    openness: Floats
    """Above 1 where the data leave the answer open."""


class Block(NamedTuple):
    """Some steps of some plans."""

    at: tuple[slice, slice]
    values: Floats
    """[plans, steps, leaders, copies, values asked for]. Angles are not wrapped."""
    terminated: Floats
    """[plans, steps, leaders, copies]."""


class Journey(NamedTuple):
    """Plans are [plans, steps, action size], with a discrete action as its position."""

    simulator: Simulator
    bands: Bands
    tried: Tried
    origin: Origins
    """A reading that is missing is taken at its mean there, and `verdict` says whether that matters."""
    faults: Floats
    """By value: the doubt of an answer that relies on its latest reading, or 0."""
    of_stream: float
    latest_errors: Floats
    """As a `Review` has them."""
    told: Floats
    """[steps, values], and NaN for all that is not known ahead."""
    columns: Indices
    """The values asked for."""

    def spread(self, plans: Floats) -> Spread:
        """Where nothing is drawn at random, one path serves."""
        spread = Spread(*np.zeros((4, *plans.shape[:2], len(self.columns))))
        for at, values, _ in self.with_twins(plans):
            spread.mean[at] = values[:, :, 0, 0]
            spread.strayed[at] = trust.deviation_of(values[:, :, :, 1:] - values[:, :, :, :1], axis=(2, 3))
        for at, values, _ in self.blocks(plans, constants.PLAN_PATHS) if self.simulator.is_random else ():
            spread.mean[at], spread.below[at], spread.above[at] = mean_and_tails(values[:, :, :, 0])
        return spread

    def with_twins(self, plans: Floats, is_glance: bool = False) -> Iterator[Block]:
        """A glance takes the first leader alone, and no more than half of all twins."""
        leaders = constants.DOUBTED_PATHS if self.simulator.is_random else 1
        if is_glance:
            return self.blocks(plans, 1, DRAWS // max(leaders, 2))
        return self.blocks(plans, leaders, DRAWS // leaders)

    def blocks(self, plans: Floats, leaders: int, twins: int = 0, seed: int = 0) -> Iterator[Block]:
        """A few plans and steps at a time. Every plan meets the same luck, and a lone leader meets no noise."""
        simulator, columns = self.simulator, self.columns
        each, periods = leaders * (1 + twins), simulator.spec.layout.periods[columns]
        together = max(min(simulator.most_paths(bool(twins)), constants.MOST_PLAN_PATHS) // each, 1)
        for first in range(0, len(plans), together):
            some, rng = plans[first : first + together], np.random.default_rng(seed)
            origins = self.origin.picked(np.zeros(leaders, np.int64))
            paths = simulator.paths(origins, rng, twins, len(some), leaders == 1)
            values = paths.states[:, columns]

            def act(_: Floats, number: int, __: np.random.Generator, some: Floats = some) -> Floats:
                return some[:, number].repeat(each, axis=0)

            steps = roll(simulator, paths, act, plans.shape[1], rng, told=self.told.__getitem__)
            for start in range(0, plans.shape[1], constants.PLAN_BLOCK):
                taken = list(itertools.islice(steps, constants.PLAN_BLOCK))
                block = np.array([step.after for step in taken])[:, :, columns]
                if periods.any():
                    turns = differences(block, np.concatenate([values[None], block[:-1]]), periods)
                    block = np.where(periods > 0, values + turns.cumsum(0), block)
                    values = block[-1]
                shape = len(taken), len(some), leaders, 1 + twins
                yield Block(
                    (slice(first, first + len(some)), slice(start, start + len(taken))),
                    block.reshape(*shape, len(columns)).swapaxes(0, 1),
                    np.reshape([step.terminated for step in taken], shape).swapaxes(0, 1),
                )

    def reaches(self, spread: Spread) -> tuple[Floats, Floats]:
        """How far the band goes below and above the mean, without the doubt."""
        missed = self.bands.over(spread.mean.shape[1])[0][:, self.columns]
        return np.hypot(spread.below, missed), np.hypot(spread.above, missed)

    def verdict(self, plans: Floats, spread: Spread) -> Verdict:
        _, is_poor, is_beyond = (table[:, self.columns] for table in self.bands.over(plans.shape[1]))
        width = np.add(*self.reaches(spread))
        openness = self.openness(spread.strayed, width / 2)
        findings = trust.PlanFindings(
            is_untried=self.simulator.is_untried(plans.reshape(-1, plans.shape[2])).reshape(plans.shape[:2]),
            is_invalid=np.asarray(~np.isfinite(spread.mean).all(2)),
            of_readings=self._doubt_of_readings(plans, spread.mean, width),
            of_stream=self.of_stream,
            rows=len(self.simulator.data.usable),
            is_open=~(openness <= 1),
            is_poor=np.asarray(is_poor.any(1)),
            is_beyond=np.asarray(is_beyond.any(1)),
        )
        return Verdict(trust.doubt_of_plans(findings), openness)

    def openness(self, strayed: Floats, reach: Floats) -> Floats:
        """[plans, steps], as a `Verdict` has it."""
        return np.asarray(trust.openness(strayed, reach, self._grain()).max(2, initial=0.0))

    def _grain(self) -> Floats:
        """By value asked for: a doubt that is too small to matter, however exact the model."""
        grain = constants.NEGLIGIBLE_DOUBT * self.bands.spread
        # One twin of a flag or a count that rounds the other way is no cause for doubt.
        return np.where(self.simulator.is_whole, np.maximum(grain, constants.GRAIN_OF_WHOLE), grain)[self.columns]

    def _doubt_of_readings(self, plans: Floats, mean: Floats, width: Floats) -> Floats:
        """[plans, steps]: that of the worst fault, where other readings in its place would move the curve."""
        simulator, spreads = self.simulator, self.bands.spread
        faulty = np.flatnonzero((self.faults > 0) & simulator.predicts & ~simulator.spec.layout.is_clock)
        if not len(faulty):
            return np.zeros(mean.shape[:2])
        if np.isin(self.columns, faulty).any():
            return np.full(mean.shape[:2], self.faults[faulty].max())
        states, tape = self.origin.states.copy(), self.origin.tape
        states[:, faulty] += spreads[faulty]
        tape = tape._replace(z=tape.z + np.isin(simulator.channels["column"], faulty))
        otherwise = self._replace(origin=self.origin._replace(states=states, tape=tape))
        moved = np.abs(otherwise.spread(plans).mean - mean)
        relies = moved > np.maximum(constants.RELIED_ON * width, constants.NEGLIGIBLE_DOUBT * spreads[self.columns])
        return np.where(relies.any(2), self.faults[faulty].max(), 0.0)


def mean_and_tails(values: Floats) -> tuple[Floats, Floats, Floats]:
    """Over the paths of [plans, steps, paths, values]."""
    mean = values.mean(2)
    below, above = intervals.tails_of(np.moveaxis(values, 2, 0) - mean)
    return mean, below, above
