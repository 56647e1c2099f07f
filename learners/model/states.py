"""The state that the model is a function of: an observation, and a memory of what led to it.

A sensor seldom shows all that matters: heat is still on its way, or a pump is still spinning up. So a state also holds,
for each of `MEMORY_SPANS` τ, a *trend* of each reading x and a running *average* of each action a:

    trend′ = (1 − 1/τ)·trend + (x′ − x)        average′ = (1 − 1/τ)·average + a/τ

Both start at 0 with a stream or an episode. The average of a constant 1 tells how far they have filled since.
"""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gvf.learners.circles import difference
from gvf.learners.kernel import Floats, Indices, in_place_kernel, part
from gvf.learners.model import constants
from gvf.learners.model.constants import MEMORY_SPANS

Mask = NDArray[np.bool_]
_SPANS = len(MEMORY_SPANS)
_RATES = 1.0 / np.array(MEMORY_SPANS)


class StateUpdate(NamedTuple):
    """What `arrive` needs to know of a `StateLayout`."""

    tracked: Indices
    """The readings whose trends are kept up."""
    averaged: int
    """How many columns, from the constant on, have their averages kept up."""
    periods: Floats
    first_average: int
    first_trend: int
    first_sine: int


@dataclass(frozen=True, eq=False)
class StateLayout:
    """An observation is a row of *values*: first the *readings*, which the model predicts, then the derived signals.

    A state has these columns, in this order:

        values            the observation
        constant          1, or 0 before the stream's first observation
        action_columns    the action about to be taken, one-hot if it is discrete
        averages          of the constant and of each action column
        trends            of each reading
        time              the number of the row
        sin_cos           of each value that wraps
        traits            of the stream, where streams are unlike

    A state that is answered in goes on with what is `recalled` of the stream's past, and with its `age`.

    A discrete action is given by its position in the spec's list, which is called its *choice*.
    """

    readings: int
    """How many there are. The last is the reward that came with the observation."""
    is_input: Mask
    """By value: whether the model may depend on it."""
    is_clock: Mask
    is_told: Mask
    """By value: whether it is known ahead, and so may bear on the very step that it arrives with."""
    low: Floats
    high: Floats
    """By value: its declared range, or infinite."""
    periods: Floats
    """By value: the length of the circle that it wraps around, or 0."""
    sources: Mask
    """[values, values]: those that each is computed from, however indirectly, and itself."""
    choices: int
    """How many discrete actions there are: 1 where actions are continuous."""
    dimensions: int
    """How many numbers a continuous action has: 0 where actions are discrete."""

    @property
    def is_continuous(self) -> bool:
        return self.dimensions > 0

    @property
    def action_size(self) -> int:
        """How many numbers an action is given by."""
        return max(self.dimensions, 1)

    @property
    def values(self) -> int:
        return len(self.periods)

    @property
    def reward(self) -> int:
        return self.readings - 1

    @property
    def constant(self) -> int:
        return self.values

    @cached_property
    def action_columns(self) -> Indices:
        return self.constant + 1 + np.arange(self.dimensions or self.choices)

    @property
    def continuous_action_columns(self) -> Indices:
        return self.action_columns[: self.dimensions]

    @cached_property
    def first_average(self) -> int:
        """The column where the memory begins."""
        return int(self.action_columns[-1]) + 1

    @cached_property
    def averages(self) -> Indices:
        """[1 + action columns, spans]."""
        return _table_of_columns(self.first_average, 1 + len(self.action_columns), _SPANS)

    @cached_property
    def trends(self) -> Indices:
        """[readings, spans]."""
        return _table_of_columns(self.first_average + self.averages.size, self.readings, _SPANS)

    @cached_property
    def time(self) -> int:
        """A plant that drifts is modelled as a function of this column. `arrive` leaves it alone."""
        return int(self.trends[-1, -1]) + 1

    @cached_property
    def wrapping(self) -> Indices:
        """The values that wrap."""
        return np.flatnonzero(self.periods)

    @cached_property
    def sin_cos(self) -> Indices:
        """[values that wrap, 2]."""
        return _table_of_columns(self.time + 1, len(self.wrapping), 2)

    @cached_property
    def traits(self) -> Indices:
        """`arrive` leaves these alone too."""
        return self.time + 1 + self.sin_cos.size + np.arange(constants.TRAITS)

    @cached_property
    def width(self) -> int:
        return int(self.traits[-1]) + 1

    @cached_property
    def recalled(self) -> Indices:
        return self.width + np.arange(constants.RECALLED)

    @cached_property
    def age(self) -> int:
        """How many steps the stream has taken since it began, or its episode did."""
        return self.width + constants.RECALLED

    @property
    def answer_width(self) -> int:
        return self.age + 1

    @cached_property
    def reach(self) -> int:
        """How far back the model may look."""
        affordable = constants.MOST_REMEMBERED // (self.values + self.action_size)
        return int(np.clip(affordable, constants.LEAST_REACH, constants.LONGEST_REACH))

    @cached_property
    def update(self) -> StateUpdate:
        """That which keeps up every trend and average."""
        first_trend = int(self.trends[0, 0])
        return StateUpdate(
            np.arange(self.readings), len(self.averages), self.periods, self.first_average, first_trend, self.time + 1
        )

    def keys(self, values: Sequence[Hashable]) -> list[Hashable]:
        """What each column of an answer's state means, given what each value does."""
        fixed = [("fixed", column) for column in range(self.trends[0, 0] - self.constant)]
        trends = [("trend", key, span) for key in values[: self.readings] for span in MEMORY_SPANS]
        sin_cos = [("circle", values[v], self.periods[v], part) for v in self.wrapping for part in ("sin", "cos")]
        last = [("last", k) for k in range(self.answer_width - self.traits[0])]
        return [*values, *fixed, *trends, ("time",), *sin_cos, *last]

    def columns_from(self, value: int) -> Indices:
        """Those that are made of this value."""
        trends = self.trends[value] if value < self.readings else []
        return np.array([value, *trends, *self.sin_cos[self.wrapping == value].ravel()], np.int64)

    def regressors(self, values: Mask) -> Indices:
        """The columns that stand for these values in a regression: one that wraps is there as its sine and cosine."""
        return np.append(np.flatnonzero(values & (self.periods == 0)), self.sin_cos[values[self.wrapping]])

    def wrapped(self, values: Floats, columns: Indices) -> Floats:
        """These columns of values, with each angle moved into its range."""
        periods, low = self.periods[columns], self.low[columns]
        return np.where(periods > 0, low + (values - low) % periods, values) if periods.any() else values

    def set_actions(self, states: Floats, actions: Floats) -> Indices | None:
        """`actions` is [states, action size]. Gives their choices, or None if any is no action's position."""
        if self.is_continuous:
            states[:, self.constant + 1 : self.first_average] = actions
            return np.zeros(len(actions), np.int64)
        choices = np.empty(len(actions), np.int64)
        return choices if _encode(states, actions, self.constant + 1, self.choices, choices) else None

    def choices_of(self, actions: Floats) -> Indices:
        return np.zeros(len(actions), np.int64) if self.is_continuous else actions[:, 0].astype(np.int64)

    def are_known(self, actions: Floats) -> Mask:
        """Whether each has a choice that can be used as an index."""
        if self.is_continuous:
            return np.ones(len(actions), bool)
        return (actions[:, 0] >= 0) & (actions[:, 0] < self.choices)


def _table_of_columns(first: int, rows: int, columns: int) -> Indices:
    return first + np.arange(rows * columns).reshape(rows, columns)


@in_place_kernel
def _encode(states: Floats, actions: Floats, first: int, count: int, choices: Indices) -> bool:
    are_known = True
    for i in range(len(states)):
        action, columns = actions[i, 0], states[i, first:]
        for k in range(count):
            columns[k] = action == k
        are_known &= (action >= 0) & (action < count)
        choices[i] = int(action) if are_known else 0
    return are_known


@part
def arrive(state: Floats, values: Floats, update: StateUpdate) -> None:
    """Moves a state on to the next observation, its action having been set. A state of zeros is before any start.

    A change or an action that is unknown is passed over.
    """
    constant = len(values)
    periods = update.periods
    if state[constant]:
        for averaged in range(update.averaged):
            latest = state[constant + averaged]
            if math.isfinite(latest):
                averages = state[update.first_average + averaged * _SPANS :]
                for k in range(_SPANS):
                    averages[k] += (latest - averages[k]) * _RATES[k]
        for reading in update.tracked:
            change = difference(values[reading], state[reading], periods[reading])
            trends = state[update.first_trend + reading * _SPANS :]
            for k in range(_SPANS):
                trends[k] = (1.0 - _RATES[k]) * trends[k] + (change if math.isfinite(change) else 0.0)
    state[constant] = 1.0
    for v in range(len(values)):
        state[v] = values[v]
    at = update.first_sine
    has_angles = len(state) > at + constants.TRAITS
    for v in range(len(values) if has_angles else 0):
        if periods[v]:
            angle = 2.0 * math.pi * values[v] / periods[v]
            state[at] = np.sin(angle)
            state[at + 1] = np.cos(angle)
            at += 2


@in_place_kernel
def arrive_all(states: Floats, values: Floats, *fields: Any) -> None:
    """Takes the fields of a `StateUpdate`, since numba is slow to look at a named tuple."""
    update = StateUpdate(*fields)
    for i in range(len(states)):
        arrive(states[i], values[i], update)
