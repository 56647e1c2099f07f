"""A `World` on the horde's model. A path is the sum of the same three parts as a plan's band:

    path = a rolled path + the errors of a real stretch that was replayed + how far a twin strayed

`misses` has the second part.
"""

import math
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from gvf.learners.control import constants
from gvf.learners.control.misses import Misses
from gvf.learners.control.scores import Scores
from gvf.learners.kernel import Floats, Indices
from gvf.learners.model.constants import PLAN_PATHS
from gvf.learners.model.journey import Block, Journey, Spread, mean_and_tails
from gvf.learners.model.states import Mask
from gvf.learners.scoring import doubts, trust


class Goal(Protocol):
    @property
    def columns(self) -> Indices:
        """The model's values that it reads."""

    @property
    def is_read_before(self) -> Mask:
        """By column: whether it is read as it was before a step."""

    def scaled_to(self, before: Floats, after: Floats, actions: Floats) -> Callable[[Floats, Floats, Floats], Floats]:
        """From steps to [2, steps]: the cost of each, and its margin in units that suit the steps given here."""


class _Luck(NamedTuple):
    """What some paths meet, under every plan."""

    rolls: int
    seed: int
    errors: Floats
    """[steps, paths, values followed]. The paths are a multiple of the rolls."""
    batches: int = 1
    """So many times, with other rolls. All at once, they could take gigabytes."""


class ModelWorld:
    def __init__(self, journey: Journey, goal: Goal, risk: float) -> None:
        simulator, layout, data = journey.simulator, journey.simulator.spec.layout, journey.simulator.data
        self._goal, self._risk, self._steps = goal, risk, len(journey.told)
        self._can_end = simulator.endings is not None
        if self._can_end:  # Any signal may bear on that, so the doubt of each counts.
            is_followed = simulator.spec.is_simulated & simulator.predicts
            journey = journey._replace(columns=np.union1d(journey.columns, np.flatnonzero(is_followed)))
        self._misses = Misses(journey)
        self._journey = journey = self._misses.journey
        self._is_rolled = simulator.is_random or self._can_end or layout.reward in journey.columns
        """Whether noise must be rolled. Otherwise the errors of real stretches stand for it."""
        self._is_followed = ~layout.is_told[goal.columns]
        self._places = journey.columns.searchsorted(goal.columns[self._is_followed])
        rows = data.usable[:: 1 + len(data.usable) // constants.ROWS_FOR_UNITS]
        before, after = (table[np.ix_(rows, goal.columns)] for table in (data.states, data.after))
        self._judge = goal.scaled_to(before, after, data.actions[rows])

    def sketch(self, plans: Floats) -> Scores:
        return Scores.joined([self._scores(some, self._rough, False) for some in self._parts(plans, self._rough)])

    def examine(self, plans: Floats) -> Scores:
        return Scores.joined([self._scores(some, self._finer, True) for some in self._parts(plans, self._finer)])

    def glance(self, plans: Floats) -> Floats:
        found = []
        for some in self._parts(plans, self._rough):
            twins = self._gathered(some, self._journey.with_twins(some, is_glance=True))[0]
            strayed = trust.deviation_of(twins[:, :, :, 1:] - twins[:, :, :, :1], axis=(2, 3)).swapaxes(0, 1)
            found.append(self._journey.openness(strayed, self._misses.usual_reach).max(1))
        return np.concatenate(found)

    def prove(self, plans: Floats) -> Scores:
        return Scores.joined([self._scores(some, self._fresh, True) for some in self._parts(plans, self._fresh)])

    def habits(self) -> Floats:
        journey, data = self._journey, self._journey.simulator.data
        inputs = np.flatnonzero(journey.simulator.ensemble.training.inputs & (journey.bands.spread > 0))
        gaps = (data.states[np.ix_(data.usable, inputs)] - journey.origin.states[0, inputs]) / journey.bands.spread[
            inputs
        ]
        stretches = data.stretches(data.usable[np.argsort((gaps**2).sum(1))[: constants.HABITS]], self._steps)
        # A stretch that breaks off holds its last action.
        last = np.minimum(np.arange(self._steps)[:, None], (stretches >= 0).sum(0) - 1)
        return np.asarray(data.actions[np.take_along_axis(stretches, last, axis=0).T])

    @cached_property
    def _rough(self) -> _Luck:
        rolls = constants.ROUGH_ROLLS if self._is_rolled else 1
        return _Luck(rolls, 1, self._misses.errors(True, constants.ROUGH_PATHS))

    @cached_property
    def _finer(self) -> _Luck:
        rolls = constants.FINER_ROLLS
        return _Luck(rolls, 1, self._misses.errors(True, rolls)) if self._is_rolled else self._rough

    @cached_property
    def _fresh(self) -> _Luck:
        """Its first paths are those of `simulate`, so that both give a plan the same trust."""
        needed = min(constants.FAILURES_TO_SHOW / self._risk, constants.MOST_PROOF_ROLLS)
        rolls, batches = (PLAN_PATHS, math.ceil(needed / PLAN_PATHS)) if self._is_rolled else (1, 1)
        return _Luck(rolls, 0, self._misses.errors(False, max(rolls, constants.PROOF_PATHS)), batches)

    def _parts(self, plans: Floats, luck: _Luck) -> Iterator[Floats]:
        _, paths, followed = luck.errors.shape
        each = self._steps * paths * (len(self._goal.columns) + followed + plans.shape[2] + luck.batches)
        together = max(constants.MOST_NUMBERS // each, 1)
        return (plans[first : first + together] for first in range(0, len(plans), together))

    def _scores(self, plans: Floats, luck: _Luck, is_doubted: bool) -> Scores:
        journey = self._journey
        if not is_doubted:
            return Scores.of(*self._judged(plans, *self._rolled(plans, luck, 0), luck.errors))

        twins = self._gathered(plans, journey.with_twins(plans))[0]
        rolled, ended = self._rolled(plans, luck, 0) if self._is_rolled else (twins[:, :, :, 0], None)
        strays = twins[:, :, :, 1:] - twins[:, :, :, :1]
        strayed = trust.deviation_of(strays, axis=(2, 3))
        strays = strays.reshape(*strays.shape[:2], strays.shape[2] * strays.shape[3], strays.shape[4])
        strays = np.concatenate([strays, -strays], axis=2)
        mean, below, above = (
            mean_and_tails(rolled) if self._is_rolled else (rolled[:, :, 0], *np.zeros((2, *strayed.shape)))
        )
        verdict = journey.verdict(plans, Spread(*(table.swapaxes(0, 1) for table in (mean, below, above, strayed))))
        openness = np.nan_to_num(np.maximum(verdict.openness - 1, 0.0).mean(1), nan=np.inf)

        judged = [self._judged(plans, rolled, ended, luck.errors, strays)]
        judged += [
            self._judged(plans, *self._rolled(plans, luck, k), luck.errors, strays) for k in range(1, luck.batches)
        ]
        scores = Scores.of(*np.concatenate(judged, axis=3))
        return scores._replace(openness=openness, doubt=self._doubt(verdict.doubt[:, -1]))

    def _rolled(self, plans: Floats, luck: _Luck, batch: int) -> tuple[Floats, Floats | None]:
        """[steps, plans, rolls, values followed], and their terminations. Rough paths have the odd seeds."""
        rolled, ended = self._gathered(plans, self._journey.blocks(plans, luck.rolls, seed=luck.seed + 2 * batch))
        return rolled[:, :, :, 0], ended

    def _doubt(self, of_paths: Floats) -> Floats:
        """A goal may also read the present value of what is known ahead, such as a price."""
        of_readings = self._journey.faults[self._goal.columns[self._goal.is_read_before]].max(initial=0.0)
        return np.where((of_paths == doubts.NONE) | (of_readings >= doubts.NO_ANSWER), of_readings, of_paths)

    def _gathered(self, plans: Floats, blocks: Iterator[Block]) -> tuple[Floats, Floats | None]:
        """[steps, plans, leaders, copies, values followed], and the leaders' terminations."""
        values = ended = None
        for at, some, terminated in blocks:
            if values is None or ended is None:
                values, ended = (np.empty((self._steps, len(plans), *table.shape[2:])) for table in (some, terminated))
            values[at[::-1]], ended[at[::-1]] = some.swapaxes(0, 1), terminated.swapaxes(0, 1)
        assert values is not None and ended is not None
        return values, ended[..., 0] if self._can_end else None

    def _judged(
        self, plans: Floats, rolled: Floats, ended: Floats | None, errors: Floats, strays: Floats | None = None
    ) -> Floats:
        """[2, steps, plans, paths]: the costs and the margins."""
        journey, columns, followed = self._journey, self._goal.columns, self._misses.added_to(rolled, plans, errors)
        if strays is not None:
            followed += np.tile(strays, (1, 1, followed.shape[2] // strays.shape[2], 1))
        simulator, shape = journey.simulator, followed.shape[:3]
        values = np.empty((shape[0] + 1, *shape[1:], len(columns)))
        values[0] = journey.origin.states[0, columns]
        for k in np.flatnonzero(~self._is_followed):
            values[1:, :, :, k] = journey.told[:, columns[k], None, None]
        for k, place in zip(np.flatnonzero(self._is_followed), self._places, strict=True):
            one = followed[..., place].clip(*(limit[columns[k]] for limit in simulator.limits))
            one = np.rint(one) if simulator.is_whole[columns[k]] else one
            values[1:, :, :, k] = simulator.spec.layout.wrapped(one, columns[k : k + 1])
        rows = math.prod(shape)
        actions = plans.swapaxes(0, 1).reshape(-1, plans.shape[2]).repeat(shape[2], axis=0)
        before, after = (table.reshape(rows, len(columns)) for table in (values[:-1], values[1:]))
        costs, margins = judged = self._judge(before, after, actions).reshape(2, *shape)
        if ended is not None:
            has_ended = np.tile(np.logical_or.accumulate(ended > 0), shape[2] // ended.shape[2])
            costs[1:][has_ended[:-1]] = margins[1:][has_ended[:-1]] = 0.0
            margins[has_ended] = np.minimum(margins[has_ended], -constants.DEPTH_OF_AN_END)
        return judged
