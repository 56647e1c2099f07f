"""A horde's model: it stores the latest steps, starts fits on a schedule, and offers the simulator that is in use.

A checkpoint has the stored steps and the clients' results, also those of a fit that has finished before its turn. It
has no simulator, which is large and follows from the steps. That is fitted again after loading, as is a fit that was
under way.
"""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gvf.learners.chunk import ACTION, POSITION, REWARD, Arrival, Chunk
from gvf.learners.kernel import Floats
from gvf.learners.model import constants, monitor, past
from gvf.learners.model import schedule as timing
from gvf.learners.model.blueprint import NO_SIZES, ModelBlueprint
from gvf.learners.model.experience import recent_experience
from gvf.learners.model.fit import Fitted, declare, fit
from gvf.learners.model.jobs import Job
from gvf.learners.model.outlook import Outlook
from gvf.learners.model.past import Watch
from gvf.learners.model.respec import carry_over
from gvf.learners.model.rows import Rows, Store, is_review_due, store_steps
from gvf.learners.model.schedule import Schedule, Turn
from gvf.learners.model.sentry import is_startled
from gvf.learners.model.simulator import Simulator
from gvf.learners.model.states import arrive_all
from gvf.learners.model.traits import who_is
from gvf.learners.records import copy_of
from gvf.learners.scoring import trust
from gvf.learners.state import Arrays, StateArrays


class Stretch(NamedTuple):
    """Steps of a chunk during which one fit was in use."""

    steps: slice
    states: Floats
    """The state to answer in after each of them."""
    doubt: int
    """What the stream's own steps gave cause for, under that fit."""
    results: Arrays | None
    """The clients' results, if the fit came into use with the first of these steps."""


class Awaited(NamedTuple):
    started: int
    """The row by which `Model.serve` knows it."""
    wait: Callable[[], object]
    """Returns when it has finished. Any thread may call it."""


class Model:
    def __init__(self, blueprint: ModelBlueprint) -> None:
        self.blueprint = blueprint
        self.spec = blueprint.spec
        self.state = StateArrays(blueprint.declared(), NO_SIZES)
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
            slots=shared["slots"],
            recalls=shared["recalls"],
            registers=source.registers,
            extra_rows=source.extra_rows,
            extra_gvfs=source.extra_gvfs,
            values=np.empty(layout.values),
            is_continuous=layout.is_continuous,
            longest_silence=constants.MOST_SPAN,
        ).plain()
        self._extra_span = blueprint.extra_span
        self._coming: Job[Fitted] | None = None
        self._finished: Job[Fitted] | None = None
        self._served: Job[Fitted] | None = None
        """The jobs of the schedule's three fits. Any may be missing after loading."""
        self._earlier_seconds = 0.0
        self._monitor: monitor.Monitor | None = None

    def simulator(self) -> Simulator | None:
        """The one in use, or None before the first. Just after loading, this waits for it."""
        self.catch_up()
        return self._served.result().simulator if self._served else None

    def doubt_of(self, watch: Watch) -> int:
        return monitor.doubt_of(watch.verdict, watch.is_stranger, self._schedule.alarm > 0)

    def learn(self, chunk: Chunk) -> None:
        """Stores the steps. On the way it serves each fit that falls due, and has the monitor review the stream."""
        history = self.state.history(chunk.stream)
        watch = history["watch"][0]
        own = history["state"], history["latest row"], history["past"], history["watch"]
        steps = chunk.signals, chunk.doubts, chunk.before, chunk.after, chunk.facts, chunk.inputs
        states = np.empty((len(chunk.facts), self.spec.layout.answer_width))
        self.catch_up()
        self.stretches = []
        done = 0
        results = None
        while done < len(states):
            stop, was_startled = store_steps(self._store, self._watching().sentry, *steps, done, *own, states)
            if stop > done:
                if (calm := stop - was_startled) > done:
                    self.stretches.append(Stretch(slice(done, calm), states[done:calm], self.doubt_of(watch), results))
                    results = None
                # The answer after that very step goes by the review. Only a regular one hurries a fit, since this fit
                # would have next to no steps of the change, and a single knock needs none.
                if was_startled:
                    self._review(chunk.stream, history)
                    self.stretches.append(Stretch(slice(calm, stop), states[calm:stop], self.doubt_of(watch), results))
                done, results = stop, None
            elif self._schedule.stored >= timing.due_at(self._schedule):
                results = self._serve_next()
            else:
                self._review(chunk.stream, history)
                self._heed(watch)

    def follow(self, arrival: Arrival, history: Arrays) -> tuple[Floats, int]:
        """Moves a stream's `history` to a state that no stored step leads to.

        Gives the state to answer in, and the stream's doubt.
        """
        layout, registers = self.spec.layout, self.spec.source.registers
        state, watch = history["state"], history["watch"][0]
        facts = arrival.facts
        values = arrival.signals[registers]
        values[layout.reward] = 0.0 if facts is None else facts[REWARD]
        action = np.full(layout.action_size, math.nan)
        if facts is not None and math.isnan(facts[ACTION]):
            state[:] = 0.0
        elif facts is not None:
            action[:] = facts[ACTION:] if layout.is_continuous else facts[POSITION]
        layout.set_actions(state[None], action[None])
        if arrival.is_probe:
            # No known action leads to it, so it keeps the stream's recent past as that is.
            state[layout.constant] = 0.0
        arrive_all(state[None], values[None], *layout.update)
        history["latest row"][:] = 0
        was_startled = False
        if not arrival.is_probe:
            if len(arrival.doubts):
                values[(registers >= 0) & trust.is_faulty(arrival.doubts[0, registers])] = math.nan
            past.remember(history["past"], watch, values, action, math.isnan(action[0]))
            was_startled = is_startled(self._watching().sentry, history["past"], watch, int(self._schedule.stored))
        if was_startled or is_review_due(watch, self._schedule):
            self._review(arrival.stream, history)

        answered = np.append(state, np.empty(layout.answer_width - layout.width))
        answered[layout.traits] = watch.traits
        past.recall_latest(history["past"], watch, self.state.shared["recalls"], answered[layout.width :])
        return answered, self.doubt_of(watch)

    def restart(self, stream: str) -> None:
        """Its ring stays, so that the monitor can judge a stream of short episodes."""
        history = self.state.history(stream)
        history["state"][:] = history["latest row"][:] = 0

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

    def outlook(self, stream: str, faults: Floats | None) -> Outlook:
        self.catch_up()
        history = self.state.histories[stream]
        rows = past.in_order(history["past"], history["watch"][0])
        is_alarmed = bool(self._schedule.alarm)
        return Outlook(self.spec, self._served, history["state"].copy(), rows, who_is(stream), is_alarmed, faults)

    def take_over(self, old: "Model", are_clients_kept: bool) -> None:
        """Go on from the model of an earlier spec."""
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
        self._earlier_seconds = old.fit_seconds
        carry_over(old.state, old.spec, self.state, self.spec, self._schedule.stored)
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
            for name in declare(self.spec.layout):
                shared[name][:] = results.pop(name)
            self._monitor = None
            schedule.fits += 1
            # A fit knows nothing of a change that came after its start.
            schedule.alarm = schedule.stored if schedule.alarm > schedule.coming.started else 0
            schedule.served = schedule.coming
            schedule.window = schedule.finished_window
            self._served = self._finished
            self._finished = None
        timing.start_next(schedule, self._extra_span)
        self.catch_up()
        return results

    def _watching(self) -> monitor.Monitor:
        self._monitor = self._monitor or monitor.Monitor(self.spec, self.state.shared)
        return self._monitor

    def _review(self, stream: str | None, history: Arrays) -> None:
        schedule, watch = self._schedule, history["watch"][0]
        watch.who = 0 if stream is None else who_is(stream)
        watch.rows = min(max(watch.rows, 0), constants.MOST_STORED)  # A damaged snapshot may have any count.
        recent = None
        if self._watching().is_watching and watch.rows > constants.LEAST_REVIEWED:
            recent = recent_experience(self.spec.layout, past.in_order(history["past"], watch), schedule.stored)
        watch.verdict, watch.is_stranger, watch.traits, _ = self._watching().review(watch.who, recent)
        if is_review_due(watch, schedule):
            watch.next_review = watch.rows + min(max(watch.rows, constants.LEAST_REVIEWED + 1), constants.REVIEW_EVERY)
        watch.fit = schedule.fits

    def _heed(self, watch: Watch) -> None:
        """Brings the next fit forward for a stream that is learned from, and that the fit in use does not suit."""
        could_be_known = watch.is_stranger and watch.rows > constants.LEAST_FOR_TRAITS
        if (watch.verdict == past.UNLIKE_MODEL or could_be_known) and not self._schedule.alarm:
            self._schedule.alarm = self._schedule.stored
            self.hurry()
            self.catch_up()
