"""Stored rows, turned into the transitions that a fit learns from."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from gvf.learners.kernel import Floats, Indices, in_place_kernel
from gvf.learners.model import constants
from gvf.learners.model.rows import Link, Rows
from gvf.learners.model.states import Mask, StateLayout, StateUpdate, arrive
from gvf.learners.screen.stored import without_faults

HALVES = np.array(
    [
        [1, 1, 1, 1, 0, 0, 0, 0],
        [0, 0, 0, 0, 1, 1, 1, 1],
        [1, 0, 1, 0, 1, 0, 1, 0],
        [0, 0, 1, 1, 0, 0, 1, 1],
        [0, 1, 1, 0, 0, 1, 1, 0],
        [1, 0, 1, 0, 0, 1, 0, 1],
        [0, 0, 1, 1, 1, 1, 0, 0],
        [1, 0, 0, 1, 0, 1, 1, 0],
    ],
    bool,
)
"""[members, folds]: what each member of the ensemble learns from. Any two share two folds, but for these:"""
OPPOSITE_MEMBERS = (0, 1)
"""They share none, so for every row there is one of them that has not seen it."""


@dataclass(frozen=True, eq=False)
class Experience:
    """Row i is the transition out of one state. Only the `usable` rows are learned from, and they rise with time."""

    layout: StateLayout
    states: Floats
    actions: Floats
    after: Floats
    """The values on arrival."""
    terminated: Floats
    extras: Floats
    following: Indices
    """The row that goes on from each one's arrival, or −1."""
    usable: Indices
    who: Indices
    """A hash of each row's stream."""
    ages: Indices
    """How many steps came before each row in its *run*: an unbroken stretch of one stream."""
    order: Indices
    """The rows with each run's side by side. A row's *place* is where it is among these."""
    places: Indices
    arrivals: Floats
    """By place: the values, and the action that led to them."""

    @cached_property
    def choices(self) -> Indices:
        return self.layout.choices_of(self.actions)

    @cached_property
    def folds(self) -> Indices:
        """By row, or −1 where it is not usable."""
        count = len(self.usable)
        blocks = np.arange(count) * min(constants.FOLD_BLOCKS, count) // max(count, 1)
        folds = np.full(len(self.states), -1)
        folds[self.usable] = blocks % constants.FOLDS
        return folds

    @cached_property
    def known(self) -> Mask:
        """By value: whether it is there often enough to be learned from."""
        is_there = np.isfinite(self.after[self.usable])
        known = np.asarray(is_there.mean(0) > constants.LEAST_PRESENCE)
        # Sensors that are down by turns could leave no row that has them all.
        for value in np.argsort(is_there.mean(0), kind="stable"):
            if is_there[:, known].all(1).mean() > constants.LEAST_PRESENCE / 2:
                break
            known[value] = False
        return known

    @property
    def has_terminations(self) -> bool:
        return bool(self.terminated[self.usable].any())

    def half(self, member: int) -> Indices:
        return self.usable.compress(HALVES[member, self.folds[self.usable]])

    def unseen_by(self, rows: Indices) -> Indices:
        """For each row, the one of `OPPOSITE_MEMBERS` that does not have it in its half."""
        return np.asarray(HALVES[0, self.folds[rows]], np.int64)

    def only(self, rows: Indices) -> "Experience":
        return replace(self, usable=np.ascontiguousarray(rows))

    def complete_in(self, values: Mask) -> "Experience":
        """Without the rows that lack any of these values, before the step or after it."""
        both = self.states[:, : self.layout.values] + self.after
        return self.only(self.usable[np.isfinite(both[np.ix_(self.usable, values)]).all(1)])

    def stretches(self, starts: Indices, length: int) -> Indices:
        """[length, starts]: these rows and those that really followed them, and −1 from where they break off."""
        # Each array gets one more element, for −1 to index.
        is_usable = np.append(self.folds >= 0, False)
        following = np.append(np.where(is_usable[self.following], self.following, -1), -1)
        stretches = np.empty((length, len(starts)), np.int64)
        rows = starts
        for step in range(length):
            stretches[step] = rows
            rows = following[rows]
        return stretches


def unpack(layout: StateLayout, rows: Rows, stored: int) -> Experience:
    """`rows` are in their order, and are the last of so many `stored`."""
    previous = _previous(layout, rows.actions, rows.links["back"])
    data = _linked(layout, rows._replace(values=without_faults(rows.values, previous, layout)), previous)
    data.states[:, layout.time] += stored - len(previous)
    return data


def recent_experience(layout: StateLayout, past: Floats, time: int, state: Floats | None = None) -> Experience:
    """From the rows of one stream's ring. Its latest `state` has a longer memory than those would give."""
    if state is not None and not len(past):
        past = np.append(state[: layout.values], np.zeros(layout.action_size + 1))[None]
    values, actions = np.ascontiguousarray(past[:, : layout.values]), past[:, layout.values : -1]
    rows = Rows(Link.new(len(past)), values, actions, np.zeros((len(past), 0)))
    data = _linked(layout, rows, _previous(layout, actions, (past[:, -1] > 0).astype(np.int64)))
    if state is not None:
        data.states[-1] = state
    data.states[:, layout.time] = time
    return data


def _previous(layout: StateLayout, actions: Floats, back: Indices) -> Indices:
    """Each row's predecessor in its run, or −1. A damaged snapshot may have any link, and any action."""
    index = np.arange(len(back))
    return np.where(layout.are_known(actions) & (back > 0) & (back <= index), index - back, -1)


def _linked(layout: StateLayout, rows: Rows, previous: Indices) -> Experience:
    index = np.arange(len(previous))
    actions = np.where(layout.are_known(rows.actions)[:, None], rows.actions, 0.0)
    # A state is stored with the action that led to it, and is learned from with the one that led out of it. So each row
    # takes that from the next row of its stream. A row that has none points to itself, and is not usable.
    arrivals = np.flatnonzero(previous >= 0)
    next_row = index.copy()
    next_row[previous[arrivals]] = arrivals
    has_next = next_row > index

    states = np.zeros((len(index), layout.width))
    layout.set_actions(states, actions[next_row])
    firsts, ages = np.empty((2, len(index)), np.int64)
    _follow_runs(states, firsts, ages, np.empty(layout.width), rows.values, previous, *layout.update)
    states[:, layout.time] = next_row
    order = np.argsort(firsts, kind="stable")
    return Experience(
        layout,
        states,
        actions=actions[next_row],
        after=rows.values[next_row],
        terminated=(rows.links["terminated"][next_row] != 0).astype(np.float64),
        extras=rows.extras[next_row],
        following=np.where(has_next, next_row, -1),
        usable=np.flatnonzero(has_next),
        who=rows.links["who"],
        ages=ages,
        order=order,
        places=np.argsort(order, kind="stable"),
        arrivals=np.hstack([rows.values, actions])[order],
    )


@in_place_kernel
def _follow_runs(
    states: Floats, firsts: Indices, ages: Indices, state: Floats, values: Floats, previous: Indices, *fields: Any
) -> None:
    """Fills in each row's state but for its action, the first row of its run, and how many came between."""
    update, constant = StateUpdate(*fields), values.shape[1]
    for i in range(len(states)):
        firsts[i] = firsts[previous[i]] if previous[i] >= 0 else i
        ages[i] = ages[previous[i]] + 1 if previous[i] >= 0 else 0
        for c in range(len(state)):
            state[c] = states[previous[i], c] if previous[i] >= 0 else 0.0
        arrive(state, values[i], update)
        for c in range(len(state)):
            if c <= constant or c >= update.first_average:
                states[i, c] = state[c]
