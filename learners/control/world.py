"""A `World` on the horde's model. A path is the sum of the same three parts as a plan's band:

    path = a rolled path + the errors of a real stretch that was replayed + how far a twin strayed

The errors of a stretch are taken whole, so that they hang together in time and between signals as real ones do. For a
driven reading they come at the plan's own `pace`, or standing still would seem as risky as driving on.
"""

import math
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from gvf.learners.control import constants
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


class ModelWorld:
    def __init__(self, journey: Journey, goal: Goal, risk: float) -> None:
        simulator, layout, data = journey.simulator, journey.simulator.spec.layout, journey.simulator.data
        self._goal, self._risk, self._steps = goal, risk, len(journey.told)
        self._can_end = simulator.endings is not None
        if self._can_end:  # Any signal may bear on that, so the doubt of each counts.
            is_followed = simulator.spec.is_simulated & simulator.predicts
            journey = journey._replace(columns=np.union1d(journey.columns, np.flatnonzero(is_followed)))
        pace = journey.bands.pace
        self._pace = pace if pace and pace.weights[1:, journey.columns].any() else None
        if self._pace:
            readings = self._pace.drives[self._pace.drives < layout.values]
            journey = journey._replace(columns=np.union1d(journey.columns, readings))
        self._longest = self._steps * (constants.FASTEST_PACE if self._pace else 1)
        """The steps of errors that a plan may come to."""
        self._journey = journey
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
            found.append(self._journey.openness(strayed, self._usual_reach).max(1))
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
    def _usual_reach(self) -> Floats:
        """[steps, values followed]: half of a band, from the real stretches alone."""
        return self._journey.bands.usual[np.ix_(self._replayed[: self._steps], self._journey.columns)]

    @cached_property
    def _replayed(self) -> Indices:
        """The real stretches' step for each of ours. Beyond their end, it goes to and fro in their second half."""
        known, ahead = len(self._journey.bands.errors), np.arange(self._longest)
        half, beyond = max(known // 2, 1), np.maximum(ahead - known + 1, 0)
        return np.asarray(np.minimum(ahead, known - 1) - (half - np.abs(beyond % (2 * half) - half)))

    @cached_property
    def _unrolled(self) -> Floats:
        """[steps, replays, values followed]: their errors, scaled to what rolled paths do not show."""
        bands, columns = self._journey.bands, self._journey.columns
        usual, missed = bands.usual[np.ix_(self._replayed, columns)], bands.over(self._longest)[0][:, columns]
        errors = bands.errors[self._replayed[:, None], :, columns].swapaxes(1, 2)
        return np.asarray(errors * np.where(usual > 0, missed / usual, 1.0)[:, None])

    @cached_property
    def _rough(self) -> _Luck:
        rolls = constants.ROUGH_ROLLS if self._is_rolled else 1
        return _Luck(rolls, 1, self._errors(True, constants.ROUGH_PATHS))

    @cached_property
    def _finer(self) -> _Luck:
        rolls = constants.FINER_ROLLS
        return _Luck(rolls, 1, self._errors(True, rolls)) if self._is_rolled else self._rough

    @cached_property
    def _fresh(self) -> _Luck:
        """Its first paths are those of `simulate`, so that both give a plan the same trust."""
        needed = min(constants.FAILURES_TO_SHOW / self._risk, constants.MOST_PROOF_ROLLS)
        rolls = PLAN_PATHS * 2 ** max(math.ceil(math.log2(needed / PLAN_PATHS)), 0) if self._is_rolled else 1
        return _Luck(rolls, 0, self._errors(False, max(rolls, constants.PROOF_PATHS)))

    def _errors(self, is_rough: bool, paths: int) -> Floats:
        """Rough and fresh paths share no stretch."""
        is_among = np.arange(self._unrolled.shape[1]) % (constants.PROOF_PATHS // constants.ROUGH_PATHS) == 0
        errors = self._unrolled[:, np.resize(np.flatnonzero(is_among == is_rough), paths)]
        return np.asarray(errors - errors.mean(1, keepdims=True))

    def _parts(self, plans: Floats, luck: _Luck) -> Iterator[Floats]:
        each = self._steps * luck.errors.shape[1] * (len(self._goal.columns) + luck.errors.shape[2] + plans.shape[2])
        together = max(constants.MOST_NUMBERS // each, 1)
        return (plans[first : first + together] for first in range(0, len(plans), together))

    def _scores(self, plans: Floats, luck: _Luck, is_doubted: bool) -> Scores:
        journey = self._journey
        twins = self._gathered(plans, journey.with_twins(plans))[0] if is_doubted else None
        if twins is not None and not self._is_rolled:
            rolled, ended = twins[:, :, :, 0], None
        else:
            rolled, ended = self._gathered(plans, journey.blocks(plans, luck.rolls, seed=luck.seed))
            rolled = rolled[:, :, :, 0]
        paths = luck.errors.shape[1]
        values = np.tile(rolled, (1, 1, paths // luck.rolls, 1)) + self._paced(luck.errors, plans, rolled)
        if twins is None:
            return self._judged(plans, values, ended)

        strays = twins[:, :, :, 1:] - twins[:, :, :, :1]
        strayed = trust.deviation_of(strays, axis=(2, 3))
        strays = strays.reshape(*strays.shape[:2], strays.shape[2] * strays.shape[3], strays.shape[4])
        strays = np.concatenate([strays, -strays], axis=2)
        values += np.tile(strays, (1, 1, paths // strays.shape[2], 1))
        mean, below, above = (
            mean_and_tails(rolled) if self._is_rolled else (rolled[:, :, 0], *np.zeros((2, *strayed.shape)))
        )
        verdict = journey.verdict(plans, Spread(*(table.swapaxes(0, 1) for table in (mean, below, above, strayed))))
        openness = np.nan_to_num(np.maximum(verdict.openness - 1, 0.0).mean(1), nan=np.inf)
        return self._judged(plans, values, ended)._replace(openness=openness, doubt=self._doubt(verdict.doubt[:, -1]))

    def _paced(self, errors: Floats, plans: Floats, rolled: Floats) -> Floats:
        """[steps, plans, paths, values followed]: the errors of stretches that were driven as far as each plan is."""
        if not self._pace:
            return errors[:, None]
        columns, layout = self._journey.columns, self._journey.simulator.spec.layout
        known = np.concatenate([rolled.mean(2), plans.swapaxes(0, 1)], axis=2)
        drives = known[..., np.append(columns, layout.action_columns).searchsorted(self._pace.drives)]
        come = np.nan_to_num(self._pace.at(drives)[..., columns].cumsum(0))
        steps = (np.rint(come) - 1).clip(0, len(errors) - 1).astype(np.int64)
        return np.asarray(errors[steps, :, np.arange(len(columns))].swapaxes(2, 3))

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

    def _judged(self, plans: Floats, followed: Floats, ended: Floats | None) -> Scores:
        """`followed` is [steps, plans, paths, values followed]."""
        journey, columns = self._journey, self._goal.columns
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
        costs, margins = self._judge(before, after, actions).reshape(2, *shape)
        if ended is not None:
            has_ended = np.tile(np.logical_or.accumulate(ended > 0), shape[2] // ended.shape[2])
            costs[1:][has_ended[:-1]] = margins[1:][has_ended[:-1]] = 0.0
            margins[has_ended] = np.minimum(margins[has_ended], -constants.DEPTH_OF_AN_END)
        return Scores.of(costs, margins)
