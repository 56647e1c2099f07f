"""A horde's model: it stores the latest steps, starts fits on a schedule, and offers the simulator that is in use.

A checkpoint has the stored steps and the clients' results, also those of a fit that has finished before its turn. It
has no simulator, which is large and follows from the steps. That is fitted again after loading, as is a fit that was
under way.
"""

import functools
import math
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import numpy as np

from gvf.learners.chunk import ACTION, POSITION, REWARD, Arrival, Chunk
from gvf.learners.kernel import Floats, Indices
from gvf.learners.model import constants, monitor
from gvf.learners.model import schedule as timing
from gvf.learners.model.fit import Client, Fitted, fit, fit_bytes
from gvf.learners.model.jobs import Job
from gvf.learners.model.outlook import Outlook
from gvf.learners.model.rows import Link, Rows, Store, copy_ring, from_ring, store_steps
from gvf.learners.model.schedule import Schedule, Turn
from gvf.learners.model.simulator import Simulator
from gvf.learners.model.spec import ModelSpec
from gvf.learners.model.states import arrive
from gvf.learners.records import copy_of
from gvf.learners.state import Arrays, Axis, Declarations, Declared, Scope, Sizes, StateArrays, bytes_of, copy_rows

_NO_SIZES = Sizes(features=0, gvfs=0)
_ONE = Axis("one", 1)


class Stretch(NamedTuple):
    """Steps of a chunk during which one fit was in use."""

    steps: slice
    states: Floats
    """The state after each of them."""
    is_stale: bool
    """The plant no longer behaved as that fit does."""
    results: Arrays | None
    """The clients' results, if the fit came into use with the first of these steps."""


class Awaited(NamedTuple):
    started: int
    """The row by which `Model.serve` knows it."""
    wait: Callable[[], object]
    """Returns when it has finished. Any thread may call it."""


class ModelBlueprint(NamedTuple):
    """A model that is not yet built, so that its memory can be counted, and refused, first."""

    spec: ModelSpec
    clients: Sequence[Client]

    @property
    def window(self) -> int:
        """How many rows a fit learns from."""
        return min(constants.MOST_ROWS, constants.MOST_NUMBERS // self.spec.layout.values)

    @property
    def ring_length(self) -> int:
        """A fit's rows have to outlast its use, so that it can be run again."""
        return self.window + timing.longest_service()

    def results(self) -> Declarations:
        """What a fit leaves, beside its simulator."""
        declared = dict(monitor.declare(self.spec.layout))
        for client in self.clients:
            declared |= client.declare()
        return declared

    def declared(self) -> Declarations:
        layout = self.spec.layout
        rows = Axis("rows", self.ring_length)
        columns = Axis("columns", layout.width)
        return {
            "schedule": Declared((_ONE,), Schedule),
            "links": Declared((rows,), Link),
            "values": Declared((rows, Axis("values", layout.values))),
            "actions": Declared((rows, Axis("dimensions", layout.action_size))),
            "extras": Declared((rows, Axis("extras", len(self.spec.source.extra_keys)))),
            # The states that the latest rows were reached from, for the monitor.
            "block": Declared((Axis("block", constants.MONITOR_BLOCK), columns)),
            **monitor.declare(layout),
            **{f"next {name}": declared for name, declared in self.results().items()},
            "state": Declared((columns,), scope=Scope.STREAM),
            # How many rows there were once the stream's latest state was stored, or 0 if it was not.
            "latest row": Declared((_ONE,), np.int64, Scope.STREAM),
        }

    def working_bytes(self) -> int:
        """A fit under way, and the simulator in use, which is about half of what a fit holds."""
        own = 3 * fit_bytes(self.spec.layout, self.window) // 2
        return own + sum(client.working_bytes() for client in self.clients)

    def bytes_needed(self, streams: int) -> int:
        return bytes_of(self.declared(), _NO_SIZES, streams, 0) + self.working_bytes()


class Model:
    def __init__(self, blueprint: ModelBlueprint) -> None:
        self.blueprint = blueprint
        self.spec = blueprint.spec
        self.state = StateArrays(blueprint.declared(), _NO_SIZES)
        self.stretches: list[Stretch] = []
        """Those of the chunk that it took last, for its clients to answer in."""
        shared = self.state.shared
        layout, source = self.spec.layout, self.spec.source
        self._schedule: Schedule = shared["schedule"][0]
        self._rows = Rows(*(shared[name] for name in Rows._fields))
        self._store = Store(
            rows=self._rows,
            update=layout.update,
            schedules=shared["schedule"],
            block=shared["block"],
            registers=source.registers,
            extra_rows=source.extra_rows,
            extra_gvfs=source.extra_gvfs,
            is_continuous=layout.is_continuous,
            longest_silence=constants.MOST_SPAN,
        ).plain()
        self._extra_span = sum(client.extra_span for client in blueprint.clients)
        self._coming: Job[Fitted] | None = None
        self._finished: Job[Fitted] | None = None
        self._served: Job[Fitted] | None = None
        """The jobs of the schedule's three fits. Any may be missing after loading."""
        self._earlier_seconds = 0.0

    def simulator(self) -> Simulator | None:
        """The one in use, or None before the first. Just after loading, this waits for it."""
        self.catch_up()
        return self._served.result().simulator if self._served else None

    def state_of(self, stream: str) -> Floats:
        """A copy of the stream's latest state, for paths to start from."""
        return np.array(self.state.histories[stream]["state"])

    @property
    def is_stale(self) -> bool:
        """Whether the plant no longer behaves as the fit in use does."""
        return bool(self._schedule.alarm)

    def learn(self, chunk: Chunk) -> None:
        """Stores the steps. On the way it serves each fit that falls due, and gives the monitor each full block."""
        history = self.state.history(chunk.stream)
        state, latest_row = history["state"], history["latest row"]
        steps = chunk.signals, chunk.doubts, chunk.before, chunk.after, chunk.facts, chunk.inputs
        states = np.empty((len(chunk.facts), len(state)))
        self.catch_up()
        self.stretches = []
        done = 0
        results = None
        while done < len(states):
            stop, is_block_full = store_steps(self._store, *steps, done, state, latest_row, states)
            if stop == done:  # It stores nothing while a fit is due.
                results = self._serve_next()
                continue
            self.stretches.append(Stretch(slice(done, stop), states[done:stop], self.is_stale, results))
            done = stop
            results = None
            if is_block_full:
                self._watch()

    def follow(self, arrival: Arrival, history: Arrays) -> Floats:
        """Moves a stream's `history` to a state that no stored step leads to, and gives that state."""
        layout = self.spec.layout
        state = history["state"]
        facts = arrival.facts
        values = arrival.signals[self.spec.source.registers]
        values[layout.reward] = 0.0 if facts is None else facts[REWARD]
        action: Floats | float = math.nan
        if facts is not None and math.isnan(facts[ACTION]):
            state[:] = 0.0
        elif facts is not None:
            action = facts[ACTION:] if layout.is_continuous else facts[POSITION]
        layout.set_actions(state[None], np.reshape(action, (1, -1)))
        if arrival.is_probe:
            # No known action leads to it, so it keeps the stream's recent past as that is.
            state[layout.constant] = 0.0
        arrive(state, values, layout.update)
        history["latest row"][:] = 0
        return state

    def restart(self, stream: str) -> None:
        self.state.histories[stream] = self.state.new(Scope.STREAM)

    def catch_up(self) -> None:
        """Starts the fits that should be under way: after loading, a change of spec, or a fork."""
        schedule = self._schedule
        if not self._coming or self._coming.is_lost:
            self._bound_schedule()
            if schedule.coming.span and not timing.has_finished(schedule):
                self._coming = self._start(schedule.coming, is_whole=True)
        if (not self._served or self._served.is_lost) and schedule.served.span:
            self._served = self._start(schedule.served, is_whole=False)

    @property
    def is_fitting(self) -> bool:
        """Whether work is under way in another thread, which a later step, or `simulator`, would wait for."""
        return any(job.is_running for job in (self._coming, self._served) if job)

    @property
    def fit_seconds(self) -> float:
        """The processor time of all scheduled fits that have finished. A replay has to do them again."""
        return self._earlier_seconds + (self._coming.seconds if self._coming else 0.0)

    def settle(self) -> None:
        if self._coming and self._coming.is_done:
            self._finish(self._coming)

    def hurry(self) -> None:
        """For when a client lacks answers. It gives up the fit under way for one that is served sooner."""
        self._bound_schedule()
        if timing.hurry(self._schedule, self._extra_span):
            self._earlier_seconds = self.fit_seconds
            self._coming = self._finished = None

    def refit(self) -> None:
        """Starts a fit to all the rows so far, which is then `awaited`."""
        self._bound_schedule()
        timing.start_now(self._schedule, self._extra_span)
        self._earlier_seconds = self.fit_seconds
        self._schedule.finished.span = 0
        self._coming = self._finished = None
        self.catch_up()

    def awaited(self) -> Awaited | None:
        """The fit that is to be served as soon as it has finished, if there is one."""
        if not self._schedule.is_awaited:
            return None
        self.catch_up()
        job = self._coming
        return Awaited(int(self._schedule.coming.started), job.result if job else lambda: None)

    def serve(self, started: int) -> Arrays | None:
        """Serves the awaited fit, if that is still the one from this row, and gives the clients' results."""
        self.catch_up()
        schedule = self._schedule
        return self._serve_next() if schedule.is_awaited and schedule.coming.started == started else None

    def outlook(self, stream: str) -> Outlook:
        self.catch_up()
        return Outlook(self.spec, self._served, self.state_of(stream))

    def take_over(self, old: "Model", are_clients_kept: bool) -> None:
        """Go on from the model of an earlier spec. A value that is new is unknown in the stored rows."""
        if are_clients_kept and old.spec.source.meaning == self.spec.source.meaning:
            self.state.take_over(old.state, np.zeros(0, np.int64))
            self._coming = old._coming
            self._finished = old._finished
            self._served = old._served
            self._earlier_seconds = old._earlier_seconds
            return
        self.state.shared["schedule"][:] = old.state.shared["schedule"]
        self._bound_schedule()
        self._schedule.finished.span = 0
        self.state.shared["block"][:] = math.nan
        self._earlier_seconds = old.fit_seconds
        was, now = old.spec.source, self.spec.source
        filled = Rows(*(ring[: self._schedule.stored] for ring in old._rows))
        values = _picked(filled.values, _matching(was.keys, now.keys))
        extras = _picked(filled.extras, _matching(was.extra_keys, now.extra_keys))
        for before, after in zip(filled._replace(values=values, extras=extras), self._rows, strict=True):
            copy_ring(before, after, self._schedule.stored)
        columns = matching_columns(old.spec, self.spec)
        for stream, history in old.state.histories.items():
            own = self.state.history(stream)
            own["state"][: self.spec.layout.values] = math.nan
            copy_rows(history["state"], own["state"], columns)
            own["latest row"][:] = history["latest row"]
        self.hurry()
        self._schedule.is_awaited = self._schedule.coming.span > 0

    def _bound_schedule(self) -> None:
        """For all that may come first after loading. While a job is held, the schedule is known to be sound."""
        timing.bound(self.state.shared["schedule"], constants.MOST_SPAN)

    def _start(self, turn: Turn, is_whole: bool) -> Job[Fitted]:
        started = int(turn.started)
        rows = self._rows.between(max(started - self.blueprint.window, 0), started)
        clients = self.blueprint.clients
        return Job(functools.partial(fit, self.spec, clients, rows, started, timing.effort(turn), is_whole))

    def _finish(self, job: Job[Fitted]) -> None:
        """Keeps the coming fit's results, and waits for them if need be."""
        fitted = job.result()
        for name, array in fitted.arrays.items():
            self.state.shared[f"next {name}"][:] = array
        self._schedule.finished = self._schedule.coming
        self._schedule.finished_window = fitted.window
        self._earlier_seconds = self.fit_seconds
        self._finished = job
        self._coming = None

    def _serve_next(self) -> Arrays | None:
        """Serves the fit that is due, if there is one, and gives its results. Starts the next."""
        schedule = self._schedule
        shared = self.state.shared
        results = None
        if self._coming:
            self._finish(self._coming)
        if timing.has_finished(schedule):
            results = {name: copy_of(shared[f"next {name}"]) for name in self.blueprint.results()}
            for name in monitor.declare(self.spec.layout):
                shared[name][:] = results.pop(name)
            # A fit knows nothing of a change that came after its start.
            is_stale = schedule.alarm > schedule.coming.started or monitor.is_alarmed(shared)
            schedule.alarm = schedule.stored if is_stale else 0
            schedule.served = schedule.coming
            schedule.window = schedule.finished_window
            self._served = self._finished
            self._finished = None
        timing.start_next(schedule, self._extra_span)
        self.catch_up()
        return results

    def _watch(self) -> None:
        """Gives the monitor the block of rows that has just ended."""
        schedule = self._schedule
        shared = self.state.shared
        start, stop = schedule.stored - constants.MONITOR_BLOCK, schedule.stored
        rows = self._rows.between(start, stop)
        rows.values[rows.links["back"] == 0] = math.nan
        states = from_ring(shared["block"], start, stop)
        states[:, self.spec.layout.time] = np.arange(start, stop)
        monitor.take_block(self.spec.layout, shared, states, rows.values)
        if not schedule.alarm and monitor.is_alarmed(shared):
            schedule.alarm = schedule.stored
            self.hurry()
            self.catch_up()


def matching_columns(old: ModelSpec, new: ModelSpec) -> Indices:
    """Where each column of a new state is in an old one, or −1."""
    return _matching(old.layout.keys(old.source.keys), new.layout.keys(new.source.keys))


def _matching(old: Sequence[Hashable], new: Sequence[Hashable]) -> Indices:
    places = {key: k for k, key in enumerate(old)}
    return np.array([places.get(key, -1) for key in new], np.int64)


def _picked(table: Floats, columns: Indices) -> Floats:
    """These columns, and NaN for each that is −1."""
    picked = np.full((len(table), len(columns)), math.nan)
    copy_rows(table.T, picked.T, columns)
    return picked
