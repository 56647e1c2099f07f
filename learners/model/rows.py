"""The steps that the model is fitted to, in a ring that all streams share.

A row is an arrival in a state, with the action that led there. A step whose action is unknown says nothing of what
actions do, so it counts as a gap in its stream.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from gvf.learners.chunk import ACTION, LIVE, POSITION, REWARD, TERMINATED
from gvf.learners.kernel import Floats, Indices, kernel, part
from gvf.learners.model import constants
from gvf.learners.model.schedule import Schedule, due_at
from gvf.learners.model.states import StateUpdate, arrive
from gvf.learners.records import Record, Records
from gvf.learners.scoring.trust import is_faulty


class Link(Record):
    back: int
    """How many rows ago the stream's last one was, or 0 where it starts."""
    terminated: bool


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
    block: Floats
    """A ring of the states that the latest rows were reached from."""
    registers: Indices
    extra_rows: Indices
    extra_gvfs: Indices
    """As in `spec.Source`."""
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


@kernel
def store_steps(
    plain_store: tuple[Any, ...],
    signals: Floats,
    doubts: Floats,
    before: Indices,
    after: Indices,
    facts: Floats,
    inputs: Floats,
    first: int,
    state: Floats,
    latest_row: Indices,
    states: Floats,
) -> tuple[int, bool]:
    """Stores a chunk's steps from `first` on, until a fit is due or a block of the monitor's is full.

    It moves the stream's `state` along, and writes that of each step into `states`. It returns the first step that it
    has not stored, and whether a block is full.
    """
    rows, update, others = plain_store
    store = Store(Rows(*rows), StateUpdate(*update), *others)
    schedule = store.schedules[0]
    block_end = (schedule.stored // constants.MONITOR_BLOCK + 1) * constants.MONITOR_BLOCK
    values = np.empty(len(store.registers))
    t = first
    while t < len(facts) and schedule.stored < min(due_at(schedule), block_end):
        if math.isnan(facts[t, ACTION]):
            latest_row[0] = 0
            _clear(state)
            _gather(values, signals[after[t]], store.registers, 0.0)
        else:
            if not max(schedule.stored - store.longest_silence, 0) < latest_row[0] <= schedule.stored:
                _gather(values, signals[before[t]], store.registers, 0.0)
                _add_start(store.rows, schedule, values)
                _blank_faults(store, schedule, doubts, before[t])
                latest_row[0] = schedule.stored
            _gather(values, signals[after[t]], store.registers, facts[t, REWARD])
            _add_step(store, schedule, values, facts[t], inputs[t], state, latest_row[0])
            _blank_faults(store, schedule, doubts, after[t])
            latest_row[0] = schedule.stored
        arrive(state, values, store.update)
        _copy(state, states[t])
        t += 1
    return t, schedule.stored >= block_end


@part
def _blank_faults(store: Store, schedule: Schedule, doubts: Floats, state: int) -> None:
    """In the row that was stored last. A frozen reading would be learned as a plant that does not respond."""
    values = store.rows.values[(schedule.stored - 1) % len(store.rows.links)]
    for k in range(len(values) if len(doubts) else 0):
        if store.registers[k] >= 0 and is_faulty(doubts[state, store.registers[k]]):
            values[k] = math.nan


@part
def _add_start(rows: Rows, schedule: Schedule, values: Floats) -> None:
    row = schedule.stored % len(rows.links)
    schedule.stored += 1
    rows.links[row].back = 0
    rows.links[row].terminated = False
    _copy(values, rows.values[row])
    _clear(rows.actions[row])
    _clear(rows.extras[row])


@part
def _add_step(
    store: Store, schedule: Schedule, values: Floats, facts: Floats, inputs: Floats, state: Floats, latest_row: int
) -> None:
    """It also sets the action in `state`, which is the one that the step was taken from."""
    rows = store.rows
    number = schedule.stored
    row = number % len(rows.links)
    schedule.stored += 1
    rows.links[row].back = schedule.stored - latest_row
    rows.links[row].terminated = facts[TERMINATED] != 0.0
    _copy(values, rows.values[row])
    for k, gvf in enumerate(store.extra_gvfs):
        rows.extras[row, k] = inputs[store.extra_rows[k], gvf] if inputs[LIVE, gvf] else math.nan

    action_columns = state[len(values) + 1 : store.update.first_average]
    if store.is_continuous:
        _copy(facts[ACTION:], rows.actions[row])
        _copy(facts[ACTION:], action_columns)
    else:
        rows.actions[row, 0] = facts[POSITION]
        for k in range(len(action_columns)):
            action_columns[k] = facts[POSITION] == k
    _copy(state, store.block[number % len(store.block)])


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
