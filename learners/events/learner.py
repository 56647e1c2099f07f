"""The learner of `forecast-v1` for the time until an event: its arrays, and the calls of its kernels."""

import numpy as np

from gvf.learners.chunk import VALUE, Arrival, Chunk
from gvf.learners.events import step
from gvf.learners.events.constants import MOST_SIGNALS, NODES, SAMPLES, SLOTS, TREES
from gvf.learners.events.inputs import SIGNALS
from gvf.learners.events.tables import GvfState, History, Learned, Node, Pending, Sample, Sources
from gvf.learners.kernel import Floats
from gvf.learners.learner import Setup
from gvf.learners.linear.holding import HoldsTd, td_for
from gvf.learners.state import GVFS, Arrays, Axis, Declarations, Declared, Scope

# The row of a step's inputs in which a wait has its margin.
_MARGIN_ROW = "subject"


class TimeToEvent(HoldsTd):
    """A forest that is fitted to the waits that followed past states. Its parameters and weights are TD's."""

    scored_every = 2

    @classmethod
    def declare(cls, setup: Setup) -> Declarations:
        inputs = Axis("inputs", SIGNALS + min(len(setup.signals), MOST_SIGNALS))
        samples, slots = Axis("samples", SAMPLES), Axis("slots", SLOTS)
        return {
            **td_for(setup).declare(setup),
            "gvfs": Declared((GVFS,), GvfState),
            "samples": Declared((GVFS, samples), Sample),
            "sample inputs": Declared((GVFS, inputs, samples)),
            "trees": Declared((GVFS, Axis("trees", TREES), Axis("nodes", NODES)), Node),
            "history": Declared((GVFS,), History, Scope.STREAM),
            "inputs": Declared((GVFS, inputs), scope=Scope.STREAM),
            "pending": Declared((GVFS, slots), Pending, Scope.TRACE),
            "pending inputs": Declared((GVFS, slots, inputs), scope=Scope.TRACE),
            # How many slots are in use, and how much longer their wait is expected to last.
            "lengths": Declared((GVFS,), np.int64, Scope.TRACE),
            "rests": Declared((GVFS,), scope=Scope.TRACE),
        }

    def prepare(self) -> None:
        super().prepare()
        shared, setup = self.shared, self.setup
        self._learned = Learned(shared["gvfs"], shared["samples"], shared["sample inputs"], shared["trees"])
        self._sources = Sources(
            np.array(setup.signals[:MOST_SIGNALS], np.int64), np.array(setup.periods[:MOST_SIGNALS], np.float64)
        )

    def learn(self, chunk: Chunk, answers: Floats) -> None:
        self.td.learn(chunk, answers)
        history, traces = self.state.history(chunk.stream), self.streams[chunk.stream]
        step.learn_chunk(
            self._learned,
            self._sources,
            history["history"],
            history["inputs"],
            traces["pending"],
            traces["pending inputs"],
            traces["lengths"],
            traces["rests"],
            chunk.inputs,
            chunk.rows[_MARGIN_ROW],
            chunk.signals,
            chunk.doubts,
            chunk.after,
            answers,
            self.columns.start,
        )

    def answer(self, arrival: Arrival, history: Arrays, answers: Floats) -> None:
        answers[VALUE, self.columns] = self.values(arrival.phi)
        step.answer_state(
            self._learned,
            self._sources,
            history["history"],
            history["inputs"],
            arrival.arriving,
            arrival.rows[_MARGIN_ROW],
            arrival.signals,
            arrival.doubts,
            arrival.is_probe,
            answers,
            self.columns.start,
        )

    def restart(self, stream: str) -> None:
        """The stream's offset, and how far it moves in a step, outlast an episode."""
        self.state.history(stream)["history"]["has_state"] = False

    def clear(self, stream: str) -> None:
        if traces := self.streams.get(stream):
            step.break_off(
                self._learned, traces["pending"], traces["pending inputs"], traces["lengths"], traces["rests"]
            )
        super().clear(stream)
