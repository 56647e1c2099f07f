"""What would follow from a stream's latest state under each of several plans, and how far that can be trusted.

A plan's curve is the mean of its paths. Its band has three parts, which add as squares: the noise of those paths, what
the model is seen to miss beyond that, and the doubt, which is how far the paths' twins stray.
"""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gvf.learners.circles import differences
from gvf.learners.kernel import Floats, Indices
from gvf.learners.model import constants
from gvf.learners.model.bands import Bands
from gvf.learners.model.experience import Experience, recent_experience
from gvf.learners.model.fit import Fitted
from gvf.learners.model.jobs import Job
from gvf.learners.model.lags.constants import DRAWS
from gvf.learners.model.monitor import Review
from gvf.learners.model.past import UNJUDGED, UNLIKE_MODEL
from gvf.learners.model.paths import Origins
from gvf.learners.model.roll import roll
from gvf.learners.model.simulator import Simulator
from gvf.learners.model.spec import ModelSpec
from gvf.learners.model.states import Mask
from gvf.learners.scoring import doubts, intervals, trust


class Courses(NamedTuple):
    value: Floats
    low: Floats
    high: Floats
    """[plans, steps, values asked for], and NaN where there is no answer."""
    doubt: Floats
    """[plans, steps]: one of `doubts`, for all those values together."""


class _Spread(NamedTuple):
    """Each is [plans, steps, values asked for]."""

    mean: Floats
    below: Floats
    above: Floats
    """How far the paths' own noise reaches."""
    strayed: Floats


class Outlook(NamedTuple):
    """It shares nothing that the horde changes, so any thread may use it."""

    spec: ModelSpec
    served: Job[Fitted] | None
    state: Floats
    past: Floats
    """The rows of the stream's ring, oldest first."""
    who: int
    is_alarmed: bool
    """Some stream has lately been unlike the model."""

    def follow(self, plans: Floats, told: Floats, columns: Indices, faults: Floats | None) -> Courses:
        """`plans` is [plans, steps, action size], with a discrete action as its position.

        `told` is [steps, values], and NaN for all that is not known ahead. `faults` is by value: the doubt of an answer
        that relies on its latest reading, or 0.
        """
        fitted = self.served.result() if self.served else None
        shape = (*plans.shape[:2], len(columns))
        nothing = np.full(shape, np.nan)
        if not (fitted and fitted.simulator and fitted.bands):
            return Courses(nothing, nothing, nothing, np.full(shape[:2], float(doubts.NOT_FITTED)))
        if not self.state[self.spec.layout.constant]:  # The model is newer than the stream's last step.
            return Courses(nothing, nothing, nothing, np.full(shape[:2], float(doubts.NOT_ASKED)))
        simulator, bands = fitted.simulator, fitted.bands
        if lacking := self._naming(doubts.SELDOM_READ, self.spec.layout.sources[columns].any(0) & ~simulator.predicts):
            return Courses(nothing, nothing, nothing, np.full(shape[:2], lacking))
        with np.errstate(all="ignore"):
            recent = recent_experience(self.spec.layout, self.past, simulator.times[0], self.state)
            review = fitted.monitor.review(self.who, recent)
            if recent.ages[-1] < bands.bare_until:
                simulator = replace(simulator, lags=bands.bare)
            journey = _Journey(simulator, plans, told, columns)
            spread = journey.spread(_origin(simulator, recent))
            missed, is_poor, is_beyond = (table[:, columns] for table in bands.over(shape[1]))
            below, above = np.hypot(spread.below, missed), np.hypot(spread.above, missed)
            is_open = trust.is_left_open(spread.strayed, (below + above) / 2, _grain(simulator, bands)[columns])
            findings = trust.PlanFindings(
                is_untried=simulator.is_untried(plans.reshape(-1, plans.shape[2])).reshape(shape[:2]),
                is_invalid=np.asarray(~np.isfinite(spread.mean).all(2)),
                of_readings=_doubt_of_readings(journey, recent, faults, spread.mean, above + below, bands),
                of_stream=self._doubt_of_stream(review, recent, bands)
                or self._naming(doubts.EFFECT_UNKNOWN, self.spec.layout.is_told & ~simulator.predicts),
                rows=len(simulator.data.usable),
                is_open=np.asarray(is_open.any(2)),
                is_poor=np.asarray(is_poor.any(1)),
                is_beyond=np.asarray(is_beyond.any(1)),
            )
            doubt = trust.doubt_of_plans(findings)
            below, above = (np.hypot(side, intervals.NORMAL_REACH * spread.strayed) for side in (below, above))
            return _courses(simulator, columns, spread.mean, below, above, doubt)

    def _naming(self, doubt: int, values: Mask) -> float:
        """That doubt about the first of these values, or 0 if there is none."""
        return float(doubt + (self.spec.source.registers[values.argmax()] + 1) / doubts.PLACES) if values.any() else 0.0

    def _doubt_of_stream(self, review: Review, recent: Experience, bands: Bands) -> int:
        is_unlike = review.verdict == UNLIKE_MODEL or (review.verdict == UNJUDGED and self.is_alarmed)
        doubt = trust.doubt_of_a_stream(review.is_stranger, is_unlike)
        return doubt or (doubts.SHORT_PAST if recent.ages[-1] < bands.past_needed else doubts.NONE)


class _Journey(NamedTuple):
    simulator: Simulator
    plans: Floats
    told: Floats
    columns: Indices

    def spread(self, origin: Origins) -> _Spread:
        """Where nothing is drawn at random, one path serves."""
        leaders = constants.DOUBTED_PATHS if self.simulator.is_random else 1
        spread = _Spread(*np.zeros((4, *self.plans.shape[:2], len(self.columns))))
        for at, values in self._blocks(origin, leaders, DRAWS // leaders):
            spread.mean[at] = values[:, :, 0, 0]
            spread.strayed[at] = trust.deviation_of(values[:, :, :, 1:] - values[:, :, :, :1], axis=(2, 3))
        for at, values in self._blocks(origin, constants.PLAN_PATHS, 0) if self.simulator.is_random else ():
            spread.mean[at] = mean = values.mean((2, 3))
            spread.below[at], spread.above[at] = intervals.tails_of(np.moveaxis(values[:, :, :, 0], 2, 0) - mean)
        return spread

    def _blocks(self, origin: Origins, leaders: int, twins: int) -> Iterator[tuple[tuple[slice, slice], Floats]]:
        """[plans, steps, leaders, copies, values], a few plans and steps at a time. Angles are not wrapped."""
        simulator, columns = self.simulator, self.columns
        each, periods = leaders * (1 + twins), simulator.spec.layout.periods[columns]
        together = max(min(simulator.most_paths(bool(twins)), constants.MOST_PLAN_PATHS) // each, 1)
        for first in range(0, len(self.plans), together):
            plans, rng = self.plans[first : first + together], np.random.default_rng(0)
            paths = simulator.paths(origin.picked(np.zeros(leaders, np.int64)), rng, twins, len(plans), leaders == 1)
            values = paths.states[:, columns]

            def act(_: Floats, number: int, __: np.random.Generator, plans: Floats = plans) -> Floats:
                return plans[:, number].repeat(each, axis=0)

            steps = roll(simulator, paths, act, plans.shape[1], rng, told=self.told.__getitem__)
            for start in range(0, plans.shape[1], constants.PLAN_BLOCK):
                block = []
                for step in itertools.islice(steps, constants.PLAN_BLOCK):
                    after = step.after[:, columns]
                    block.append(values := values + differences(after, values, periods) if periods.any() else after)
                shaped = np.array(block).reshape(len(block), len(plans), leaders, 1 + twins, -1).swapaxes(0, 1)
                yield (slice(first, first + len(plans)), slice(start, start + len(block))), shaped


def _origin(simulator: Simulator, recent: Experience) -> Origins:
    """A reading that is missing is taken at its mean, and `_doubt_of_readings` says whether that matters."""
    origin = simulator.origins(np.array([len(recent.states) - 1]), recent)
    centres = np.nan_to_num(simulator.ensemble.training.extents["centre"])
    return origin._replace(states=np.where(np.isfinite(origin.states), origin.states, centres))


def _grain(simulator: Simulator, bands: Bands) -> Floats:
    """By value: a doubt that is too small to matter, however exact the model."""
    rules = simulator.ensemble.training.rules
    grain = constants.NEGLIGIBLE_DOUBT * bands.spread
    # One twin of a flag or a count that rounds the other way is no cause for doubt.
    whole = rules["column"][rules["is_whole"] != 0]
    grain[whole] = np.maximum(grain[whole], constants.GRAIN_OF_WHOLE)
    return grain


def _doubt_of_readings(
    journey: _Journey, recent: Experience, faults: Floats | None, mean: Floats, width: Floats, bands: Bands
) -> Floats:
    """[plans, steps]: that of the worst fault, where other readings in its place would move the curve."""
    simulator, latest = journey.simulator, recent.states[-1, : len(bands.spread)]
    faults = np.zeros(len(latest)) if faults is None else faults
    faults = np.where(np.isnan(latest) & (faults < doubts.NO_ANSWER), doubts.MISSING_READING, faults)
    faulty = np.flatnonzero((faults > 0) & simulator.predicts & ~simulator.spec.layout.is_clock)
    if not len(faulty):
        return np.zeros(mean.shape[:2])
    origin = _origin(simulator, recent)
    origin.states[:, faulty] += bands.spread[faulty]
    channels = simulator.channels
    origin.tape.z[:, np.isin(channels["column"], faulty)] += 1.0
    moved = np.abs(journey.spread(origin).mean - mean)
    relies = moved > np.maximum(constants.RELIED_ON * width, constants.NEGLIGIBLE_DOUBT * bands.spread[journey.columns])
    return np.where(relies.any(2) | np.isin(journey.columns, faulty).any(), faults[faulty].max(), 0.0)


def _courses(
    simulator: Simulator, columns: Indices, mean: Floats, below: Floats, above: Floats, doubt: Floats
) -> Courses:
    layout = simulator.spec.layout
    least, most = (limit[columns] for limit in simulator.limits)
    periods, origins = layout.periods[columns], layout.low[columns]
    value = np.where(periods > 0, origins + (mean - origins) % periods, mean)
    value = np.where(doubt[:, :, None] < doubts.NO_ANSWER, value, np.nan)
    return Courses(
        value, np.maximum(value - below, np.fmin(least, value)), np.minimum(value + above, np.fmax(most, value)), doubt
    )
