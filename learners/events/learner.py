"""The learner of `forecast-v1` for the time until an event: its arrays, and the calls of its kernels."""

import copy
from collections.abc import Callable
from typing import Self

import numpy as np

from gvf.learners.chunk import VALUE, Arrival, Chunk
from gvf.learners.compiling.binding import Stage, bind
from gvf.learners.events import step
from gvf.learners.events.constants import MOST_SIGNALS, NODES, SAMPLES, SLOTS, TREES
from gvf.learners.events.course_tables import Course
from gvf.learners.events.foretelling import with_drivers
from gvf.learners.events.inputs import BY_RULE, FORETOLD, SIGNALS, UNTOLD
from gvf.learners.events.tables import GvfState, History, Learned, Node, Pending, Sample, Sources
from gvf.learners.events.timetable_tables import Timetable
from gvf.learners.kernel import Floats, Indices
from gvf.learners.learner import Setup
from gvf.learners.linear.holding import HoldsTd, td_for
from gvf.learners.local_time import local_time, offsets_of
from gvf.learners.state import GVFS, Arrays, Axis, Declarations, Declared, Scope

# The row of a step's inputs in which a wait has its margin.
_MARGIN_ROW = "subject"
WITH_INPUTS = {"sample inputs": 1, "inputs": 1, "pending inputs": 2, "pending added": 2}
"""The arrays that have an axis of inputs, and which it is."""
_NO_TIMETABLES, _NO_COURSES = Timetable.new(0), Course.new(0)


class TimeToEvent(HoldsTd):
    """A forest that is fitted to the waits that followed past states. Its parameters and weights are TD's."""

    scored_every = 2

    @classmethod
    def declare(cls, setup: Setup) -> Declarations:
        has_clock, first_added = setup.clock >= 0, first_added_input(setup)
        added = Axis("added inputs", UNTOLD + 1 if setup.drivers else FORETOLD * has_clock)
        inputs = Axis("inputs", first_added + (added.length or 0))
        seen = Axis("seen inputs", first_added + BY_RULE * has_clock)
        samples, slots = Axis("samples", SAMPLES), Axis("slots", SLOTS)
        timetables = Declared((GVFS,), Timetable, Scope.STREAM, is_on_demand=True)
        pending_added = Declared((GVFS, slots, added), scope=Scope.TRACE, is_on_demand=not setup.drivers)
        return {
            **td_for(setup).declare(setup),
            "gvfs": Declared((GVFS,), GvfState),
            "samples": Declared((GVFS, samples), Sample),
            "sample inputs": Declared((GVFS, seen, samples)),
            "trees": Declared((GVFS, Axis("trees", TREES), Axis("nodes", NODES)), Node),
            "history": Declared((GVFS,), History, Scope.STREAM),
            "inputs": Declared((GVFS, inputs), scope=Scope.STREAM),
            "pending": Declared((GVFS, slots), Pending, Scope.TRACE),
            "pending inputs": Declared((GVFS, slots, seen), scope=Scope.TRACE),
            # How many slots are in use, and how much longer their wait is expected to last.
            "lengths": Declared((GVFS,), np.int64, Scope.TRACE),
            "rests": Declared((GVFS,), scope=Scope.TRACE),
            **({"timetables": timetables} if has_clock else {}),
            **({"pending added": pending_added} if added.length else {}),
            **({"courses": Declared((GVFS,), Course)} if setup.drivers else {}),
        }

    def prepare(self) -> None:
        super().prepare()
        shared, setup = self.shared, self.setup
        courses = shared.get("courses", _NO_COURSES)
        self._learned = Learned(shared["gvfs"], shared["samples"], shared["sample inputs"], shared["trees"], courses)
        self._sources = Sources(
            np.array(setup.signals[:MOST_SIGNALS], np.int64),
            np.array(setup.periods[:MOST_SIGNALS], np.float64),
            first_added_input(setup),
            setup.clock,
            setup.usual_step,
            offsets_of(setup.time_zone),
            np.array(setup.drivers, np.int64),
        )
        self._none_added = np.zeros((self.gvfs, 0, 0))

    def take_over(self, old: Self, sources: Indices) -> None:
        """A clock or a driver may have come or gone, and the added inputs with it. Or the zone may have changed."""
        old.settle()
        td = copy.copy(old.td)
        state = td.state = copy.copy(old.state)
        state.shared = self._fitted(state.shared)
        state.histories = {stream: self._fitted(arrays) for stream, arrays in state.histories.items()}
        state.streams = {stream: self._fitted(arrays) for stream, arrays in state.streams.items()}
        self.td.take_over(td, sources)

        if old.setup.drivers and self.setup.drivers and old.setup.driver_names != self.setup.driver_names:
            courses = self.shared["courses"]
            courses[:] = with_drivers(courses, old.setup.driver_names, self.setup.driver_names)
        before, after = offsets_of(old.setup.time_zone), offsets_of(self.setup.time_zone)
        for gvf in self.shared["gvfs"]:
            if gvf.latest_time:
                gvf.wall_shift += local_time(before, gvf.latest_time) - local_time(after, gvf.latest_time)

    def _fitted(self, arrays: Arrays) -> Arrays:
        declared = self.state.declared
        return arrays | {
            name: with_inputs_for(declared[name], name, arrays[name])
            for name in arrays.keys() & WITH_INPUTS & declared.keys()
        }

    def learn(self, chunk: Chunk, answers: Floats) -> None:
        self.bind(chunk, answers)()

    def bind(self, chunk: Chunk, answers: Floats) -> Stage:
        history, traces = self.state.history(chunk.stream), self.state.traces(chunk.stream)
        learn_td, total = self.td.bind(chunk, answers), len(answers) * self.gvfs
        bound: dict[tuple[int, int], Callable[[], int]] = {}

        def learn() -> None:
            learn_td()
            done = 0
            while done < total:
                if "timetables" in history and "pending added" not in traces:
                    self.state.make(["pending added"], chunk.stream)
                # An array that has been made on demand is not among the arguments of an earlier call.
                if (key := (done, len(history) + len(traces))) not in bound:
                    bound.clear()
                    bound[key] = self._bind_forest(chunk, answers, done)
                if (done := bound[key]()) < total:
                    self.state.make(["timetables"], chunk.stream)

        return learn

    def _bind_forest(self, chunk: Chunk, answers: Floats, done: int) -> Callable[[], int]:
        history, traces = self.state.histories[chunk.stream], self.streams[chunk.stream]
        return bind(
            step.learn_chunk,
            self._learned,
            self._sources,
            history["history"],
            history["inputs"],
            history.get("timetables", _NO_TIMETABLES),
            traces["pending"],
            traces["pending inputs"],
            traces.get("pending added", self._none_added),
            traces["lengths"],
            traces["rests"],
            chunk.inputs,
            chunk.rows[_MARGIN_ROW],
            chunk.signals,
            chunk.doubts,
            chunk.told,
            chunk.before,
            chunk.after,
            answers,
            self.columns.start,
            done,
        )

    def answer(self, arrival: Arrival, history: Arrays, answers: Floats) -> None:
        answers[VALUE, self.columns] = self.values(arrival.phi)
        stream, done = arrival.stream or "", 0
        is_kept = history is self.state.histories.get(stream) and not (arrival.is_probe or arrival.is_staying)
        while done < self.gvfs:
            done = step.answer_state(
                self._learned,
                self._sources,
                history["history"],
                history["inputs"],
                history.get("timetables", _NO_TIMETABLES),
                arrival.arriving,
                arrival.rows[_MARGIN_ROW],
                arrival.signals,
                arrival.doubts,
                arrival.told,
                arrival.is_probe,
                is_kept,
                answers,
                self.columns.start,
                done,
            )
            if done < self.gvfs:
                self.state.make(["timetables"], stream)

    def restart(self, stream: str) -> None:
        """The stream's offset, its timetable, and how far it moves in a step, outlast an episode."""
        self.state.history(stream)["history"]["has_state"] = False

    def clear(self, stream: str) -> None:
        if traces := self.streams.get(stream):
            queues = traces["pending"], traces["pending inputs"], traces.get("pending added", self._none_added)
            step.break_off(self._learned, *queues, traces["lengths"], traces["rests"])
        super().clear(stream)


def with_inputs_for(declared: Declared, name: str, stored: Floats) -> Floats:
    """One of `WITH_INPUTS`, with as many added inputs as are declared. The new ones are 0."""
    axis = WITH_INPUTS[name]
    length = declared.axes[axis].length or 0
    kept = stored.swapaxes(0, axis)[:length]
    if len(kept) < length:
        kept = np.concatenate([kept, np.zeros((length - len(kept), *kept.shape[1:]))])
    return kept.swapaxes(0, axis)


def first_added_input(setup: Setup) -> int:
    return SIGNALS + min(len(setup.signals), MOST_SIGNALS)
