"""The steps that the model is fitted to, in a ring that all streams share.

A row is an arrival in a state, with the action that led there. A step whose action is unknown says nothing of what
actions do, so it counts as a gap in its stream.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from gvf.learners.chunk import ACTION, LIVE, POSITION, REWARD, TERMINATED
from gvf.learners.kernel import Floats, Indices, in_place_kernel, part
from gvf.learners.model.admission import is_admitted
from gvf.learners.model.past import Watch, recall_latest, remember
from gvf.learners.model.schedule import Schedule, due_at
from gvf.learners.model.sentry import is_startled
from gvf.learners.model.states import StateUpdate, arrive
from gvf.learners.records import Record, Records
from gvf.learners.scoring.trust import is_faulty


class Link(Record):
    back: int
    """How many rows ago the stream's last one was, or 0 where it starts."""
    terminated: bool
    who: int
    """A hash of the stream's name, or 0 if that is not known."""


class Rows(NamedTuple):
    links: Records
    values: Floats
    actions: Floats
    """A discrete action is its position."""
    extras: Floats
    """Further numbers that a client has stored with each step, such as what another policy would have done."""

    def between(self, start: int, stop: int) -> "Rows":
        """A copy of the rows with these numbers, in their order."""
        return Rows(*(from_ring(ring, start, stop) for ring in self))


class Store(NamedTuple):
    """The model's arrays that `store_steps` writes, and what it needs to know of the spec."""

    rows: Rows
    update: StateUpdate
    schedules: Records
    slots: Records
    recalls: Records
    registers: Indices
    extra_rows: Indices
    extra_gvfs: Indices
    """As in `spec.Source`."""
    values: Floats
    """Room for those of one step."""
    is_continuous: bool
    longest_silence: int
    """A stream starts again after this many rows of others, since its last row may soon be overwritten."""

    def plain(self) -> tuple[Any, ...]:
        """As `store_steps` takes it. numba takes microseconds longer to look at a named tuple, at every call."""
        return tuple(self.rows), tuple(self.update), self[2:]


def from_ring(ring: Records, start: int, stop: int) -> Records:
    # numpy's own `mode="wrap"` subtracts in a loop, so it gets slower with every turn of the ring.
    return ring.take(np.arange(start, stop) % len(ring), axis=0)


def copy_ring(old: Records, new: Records, stored: int) -> None:
    """Row n is at n modulo a ring's length, so a ring of another length must be laid out again."""
    numbers = np.arange(max(stored - min(len(old), len(new)), 0), stored)
    new[numbers % len(new)] = old[numbers % len(old)]


@in_place_kernel
def store_steps(
    plain_store: tuple[Any, ...],
    sentry: tuple[Any, ...],
    signals: Floats,
    doubts: Floats,
    before: Indices,
    after: Indices,
    facts: Floats,
    inputs: Floats,
    first: int,
    state: Floats,
    latest_row: Indices,
    ring: Floats,
    watches: Records,
    states: Floats,
) -> tuple[int, bool]:
    """Stores a chunk's steps from `first` on, until a fit or the stream's review is due, or a step startles the sentry.

    Returns where it stopped, and whether the last step did so.

    It moves the stream's `state` and its `ring` along, and writes the state to answer in after each step into `states`.
    """
    rows, update, others = plain_store
    store = Store(Rows(*rows), StateUpdate(*update), *others)
    schedule, watch = store.schedules[0], watches[0]
    values = store.values
    t = first
    while t < len(facts) and schedule.stored < due_at(schedule) and not is_review_due(watch, schedule):
        is_gap = math.isnan(facts[t, ACTION])
        action = facts[t, ACTION:] if store.is_continuous else facts[t, POSITION : POSITION + 1]
        schedule.offered += 1
        is_stored = not is_gap and is_admitted(store.slots, watch, schedule.offered)
        if is_stored and not max(schedule.stored - store.longest_silence, 0) < latest_row[0] <= schedule.stored:
            _gather(values, signals[before[t]], store.registers, 0.0)
            _blank_faults(values, store.registers, doubts, before[t])
            row = _add_row(store.rows, schedule, values, watch.who)
            _clear(store.rows.actions[row])
            _clear(store.rows.extras[row])
            latest_row[0] = schedule.stored

        _gather(values, signals[after[t]], store.registers, 0.0 if is_gap else facts[t, REWARD])
        if is_gap:
            _clear(state)
        else:
            _set_action(state[len(values) + 1 : store.update.first_average], action, store.is_continuous)
        arrive(state, values, store.update)
        _blank_faults(values, store.registers, doubts, after[t])
        remember(ring, watch, values, action, is_gap)
        if is_stored:
            _add_step(store, schedule, values, action, facts[t], inputs[t], latest_row[0], watch.who)
        latest_row[0] = schedule.stored if is_stored else 0

        _copy(state, states[t, : len(state)])
        _copy(watch.traits, states[t, len(state) - len(watch.traits) : len(state)])
        recall_latest(ring, watch, store.recalls, states[t, len(state) :])
        t += 1
        if is_startled(sentry, ring, watch, schedule.stored):
            return t, True
    return t, False


@part
def is_review_due(watch: Watch, schedule: Schedule) -> bool:
    return watch.fit != schedule.fits or watch.rows >= watch.next_review


@part
def _blank_faults(values: Floats, registers: Indices, doubts: Floats, state: int) -> None:
    """A frozen reading would be learned as a plant that does not respond."""
    for k in range(len(values) if len(doubts) else 0):
        if registers[k] >= 0 and is_faulty(doubts[state, registers[k]]):
            values[k] = math.nan


@part
def _add_row(rows: Rows, schedule: Schedule, values: Floats, who: int) -> int:
    """As one that starts a run. Gives its place in the ring."""
    row = schedule.stored % len(rows.links)
    schedule.stored += 1
    rows.links[row].back = 0
    rows.links[row].terminated = False
    rows.links[row].who = who
    _copy(values, rows.values[row])
    return row


@part
def _add_step(
    store: Store,
    schedule: Schedule,
    values: Floats,
    action: Floats,
    facts: Floats,
    inputs: Floats,
    latest_row: int,
    who: int,
) -> None:
    rows = store.rows
    row = _add_row(rows, schedule, values, who)
    rows.links[row].back = schedule.stored - latest_row
    rows.links[row].terminated = facts[TERMINATED] != 0.0
    _copy(action, rows.actions[row])
    for k, gvf in enumerate(store.extra_gvfs):
        rows.extras[row, k] = inputs[store.extra_rows[k], gvf] if inputs[LIVE, gvf] else math.nan


@part
def _set_action(columns: Floats, action: Floats, is_continuous: bool) -> None:
    for k in range(len(columns)):
        columns[k] = action[k] if is_continuous else action[0] == k


@part
def _gather(values: Floats, signals: Floats, registers: Indices, reward: float) -> None:
    for k in range(len(values)):
        values[k] = signals[registers[k]] if registers[k] >= 0 else reward


@part
def _copy(source: Floats, target: Floats) -> None:
    for k in range(len(target)):
        target[k] = source[k]


@part
def _clear(target: Floats) -> None:
    for k in range(len(target)):
        target[k] = 0.0
