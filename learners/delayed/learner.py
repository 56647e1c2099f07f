"""The chance of an event within a horizon, and a signal's value at it. `buffer` has what they share."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from gvf.learners.delayed.buffer import MEMORY, DelayedBank, Mask
from gvf.learners.kernel import Features, Floats
from gvf.learners.learner import Parameter
from gvf.learners.linear.learner import Transition
from gvf.learners.state import Arrays

# A log's first rows are often placeholders, and nothing is known yet to judge them by.
_FIRST_IGNORED = 3
_VALUE_SUMS = ("seen", "fitted", "span", "level_mean", "change_mean", "level_squares", "products", "hits", "bets")


class DelayedChance(DelayedBank):
    """Logistic regression: the chance is 1/(1 + exp(−θᵀφ)), and the target is whether the cumulant was ever not 0."""

    parameters: ClassVar[Mapping[str, Parameter]] = {"alpha": Parameter(1.0, norm_power=-1)}
    largest_step = 4.0

    def answer_from(self, phi: Features, level: Floats) -> Floats:
        return self._chance(phi)

    def enter(self, traces: Arrays, slot: int, phi: Features, level: Floats) -> Floats:
        return self._chance(phi)

    def target(self, traces: Arrays, slot: int, arrived: Floats) -> Floats:
        happened = (traces["last_event"] > traces["steps"][slot]) | (arrived != 0)
        return np.asarray(happened, np.float64)

    def completed(self, so_far: Floats, transition: Transition, share_left: float) -> Floats:
        """As if the hazard were constant."""
        return np.asarray(1.0 - (1.0 - so_far) * (1.0 - self._chance(transition.phi_next)) ** share_left)

    def errors(self, traces: Arrays, slot: int, phi: Features, target: Floats, witnessed: Mask) -> Floats:
        return target - self._chance(phi)

    def _chance(self, phi: Features) -> Floats:
        return 0.5 + 0.5 * np.tanh(0.5 * self.values(phi))


class DelayedValue(DelayedBank):
    """The signal's level x now, plus its change by the horizon:

        guess = mean change + slope·(x − mean x) + θᵀφ
        answer = x + trust·guess

    The line is a least-squares fit, and θ learns what it leaves. `trust`, from 0 to 1, is the regression of the
    changes on the guesses as they were made, so a guess that does not help leaves the last reading. Changes and
    distances from the mean are clipped to a span that at most doubles with each sample, so a spike does little.
    """

    parameters: ClassVar[Mapping[str, Parameter]] = {"alpha": Parameter(0.3, norm_power=-1)}
    largest_step = 1.0
    shared_axes: ClassVar[Mapping[str, str]] = {**DelayedBank.shared_axes, **dict.fromkeys(_VALUE_SUMS, "g")}
    stream_axes: ClassVar[Mapping[str, str]] = {**DelayedBank.stream_axes, "levels": "bg", "guesses": "bg"}

    def answer_from(self, phi: Features, level: Floats) -> Floats:
        return level + self._trusted(self._guess(phi, level))

    def enter(self, traces: Arrays, slot: int, phi: Features, level: Floats) -> Floats:
        traces["levels"][slot], traces["guesses"][slot] = level, self._guess(phi, level)
        return level + self._trusted(traces["guesses"][slot])

    def target(self, traces: Arrays, slot: int, arrived: Floats) -> Floats:
        return arrived

    def completed(self, so_far: Floats, transition: Transition, share_left: float) -> Floats:
        return so_far + share_left * self._trusted(self._guess(transition.phi_next, so_far))

    def errors(self, traces: Arrays, slot: int, phi: Features, target: Floats, witnessed: Mask) -> Floats:
        shared, level = self.shared, traces["levels"][slot]
        shared["seen"] += witnessed
        counts = witnessed & (shared["seen"] > _FIRST_IGNORED)
        np.copyto(shared["level_mean"], level, where=counts & (shared["fitted"] == 0))
        keep = np.where(counts, MEMORY, 1.0)
        change, distance = (np.where(counts, value, 0.0) for value in (target - level, level - shared["level_mean"]))
        reach, span = np.minimum(np.maximum(np.abs(change), np.abs(distance)), 1e100), shared["span"]
        span[:] = np.maximum(keep * span, np.where(span > 0, np.minimum(reach, 2 * span), reach))
        change, distance, bet = (np.clip(v, -span, span) for v in (change, distance, counts * traces["guesses"][slot]))
        errors = counts * (change - self._guess(phi, level))

        shared["hits"][:] = keep * shared["hits"] + bet * change
        shared["bets"][:] = keep * shared["bets"] + bet * bet
        shared["fitted"][:] = keep * shared["fitted"] + counts
        share = counts / np.maximum(shared["fitted"], 1.0)
        shared["level_mean"] += share * distance
        shared["change_mean"] += share * (change - shared["change_mean"])
        shared["level_squares"][:] = keep * shared["level_squares"] + (1 - share) * distance**2
        shared["products"][:] = keep * shared["products"] + distance * (change - shared["change_mean"])
        return np.asarray(errors)

    def _guess(self, phi: Features, level: Floats) -> Floats:
        shared = self.shared
        slope = np.clip(np.nan_to_num(shared["products"] / shared["level_squares"]), -2.0, 0.0)
        distance = np.clip(level - shared["level_mean"], -shared["span"], shared["span"])
        return np.asarray(shared["change_mean"] + slope * distance + self.values(phi))

    def _trusted(self, guess: Floats) -> Floats:
        return np.asarray(np.clip(np.nan_to_num(self.shared["hits"] / self.shared["bets"]), 0.0, 1.0) * guess)
