"""What would follow from a stream's latest state under each of several plans."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gvf.learners.kernel import Floats, Indices
from gvf.learners.model.bands import Bands
from gvf.learners.model.experience import Experience, recent_experience
from gvf.learners.model.fit import Fitted
from gvf.learners.model.jobs import Job
from gvf.learners.model.journey import Journey
from gvf.learners.model.monitor import Review
from gvf.learners.model.past import UNJUDGED, UNLIKE_MODEL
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
    faults: Floats | None
    """By value: the doubt of an answer that relies on its latest reading, or 0."""

    def follow(self, plans: Floats, told: Floats, columns: Indices) -> Courses:
        """The arguments are as a `Journey` has them."""
        journey = self.journey(told, columns)
        if not isinstance(journey, Journey):
            nothing = np.full((*plans.shape[:2], len(columns)), np.nan)
            return Courses(nothing, nothing, nothing, np.full(plans.shape[:2], journey))
        with np.errstate(all="ignore"):
            spread = journey.spread(plans)
            doubt = journey.verdict(plans, spread).doubt
            below, above = (np.hypot(side, intervals.NORMAL_REACH * spread.strayed) for side in journey.reaches(spread))
            value = np.where(
                doubt[:, :, None] < doubts.NO_ANSWER, self.spec.layout.wrapped(spread.mean, columns), np.nan
            )
            least, most = (limit[columns] for limit in journey.simulator.limits)
            low, high = (
                np.maximum(value - below, np.fmin(least, value)),
                np.minimum(value + above, np.fmax(most, value)),
            )
            return Courses(value, low, high, doubt)

    def journey(self, told: Floats, columns: Indices) -> Journey | float:
        """Or the doubt that leaves every plan without an answer. It waits for the fit that is due."""
        fitted, layout = self.served.result() if self.served else None, self.spec.layout
        if not (fitted and fitted.simulator and fitted.bands and fitted.tried):
            return float(doubts.NOT_FITTED)
        if not self.state[layout.constant]:  # The model is newer than the stream's last step.
            return float(doubts.NOT_ASKED)
        simulator, bands = fitted.simulator, fitted.bands
        if layout.reward in columns and not simulator.predicts[layout.reward]:
            return float(doubts.NO_REWARD)
        if lacking := self._naming(doubts.SELDOM_READ, layout.sources[columns].any(0) & ~simulator.predicts):
            return lacking
        with np.errstate(all="ignore"):
            recent = recent_experience(layout, self.past, simulator.times[0], self.state)
            review = fitted.monitor.review(self.who, recent)
            of_stream = self._doubt_of_stream(review, recent, bands)
            if recent.ages[-1] < bands.bare_until:
                simulator = replace(simulator, lags=bands.bare)
            origin = simulator.origins(np.array([len(recent.states) - 1]), recent)
        faults = np.zeros(layout.values) if self.faults is None else self.faults
        is_missing = np.isnan(origin.states[0, : layout.values]) & (faults < doubts.NO_ANSWER)
        centres = np.nan_to_num(simulator.ensemble.training.extents["centre"])
        return Journey(
            simulator,
            bands,
            fitted.tried,
            origin._replace(states=np.where(np.isfinite(origin.states), origin.states, centres)),
            np.where(is_missing, doubts.MISSING_READING, faults),
            of_stream or self._naming(doubts.EFFECT_UNKNOWN, layout.is_told & ~simulator.predicts),
            review.latest_errors,
            told,
            columns,
        )

    def last_action(self) -> list[float] | None:
        """That which led to the latest reading, with a discrete one as its position."""
        layout = self.spec.layout
        actions, has_step = self.past[-1:, layout.values : -1], self.past[-1:, -1] > 0
        return list(actions[0].tolist()) if (has_step & layout.are_known(actions)).any() else None

    def _naming(self, doubt: int, values: Mask) -> float:
        """That doubt about the first of these values, or 0 if there is none."""
        return float(doubt + (self.spec.source.registers[values.argmax()] + 1) / doubts.PLACES) if values.any() else 0.0

    def _doubt_of_stream(self, review: Review, recent: Experience, bands: Bands) -> int:
        is_unlike = review.verdict == UNLIKE_MODEL or (review.verdict == UNJUDGED and self.is_alarmed)
        doubt = trust.doubt_of_a_stream(review.is_stranger, is_unlike)
        return doubt or (doubts.SHORT_PAST if recent.ages[-1] < bands.past_needed else doubts.NONE)
