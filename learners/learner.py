"""What the engine asks of any learner. One `Learner` serves a *bank*: all of a horde's GVFs that are learned alike."""

import functools
import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from gvf.learners.chunk import Arrival, Chunk
from gvf.learners.compiling.binding import Stage
from gvf.learners.kernel import Features, Floats, Indices, project
from gvf.learners.local_time import UTC
from gvf.learners.records import Records
from gvf.learners.state import FEATURES, GVFS, Arrays, Declarations, Scope, Sizes, StateArrays, bytes_of


@dataclass(frozen=True)
class Parameter:
    """A learner's parameter: its default and the values that it may take."""

    default: float | None
    """None stands for `auto`, which reaches the learner as 0."""
    low: float = 0.0
    high: float = math.inf
    per_state: bool = False
    """It may be an expression of the state."""
    norm_power: int = 0
    """A scaled value, as the default is, gets multiplied by ‖φ‖² to this power."""
    per_action: bool = False
    """The default is multiplied by the number of actions."""


@dataclass(frozen=True)
class Setup:
    """What a learner is told of its horde, apart from its sizes."""

    matrix_type: type[np.floating[Any]] = np.float64
    signals: tuple[int, ...] = ()
    """The columns of `Chunk.signals` that the features are made of. The default learners also read them directly."""
    periods: tuple[float, ...] = ()
    """For each of those, the length of the circle that it wraps around, or 0."""
    most_active: int = 0
    """The most features that can be other than 0 at once."""
    is_wide: bool = False
    """There are so many signals that weights on all their features, for each GVF, would fill the memory."""
    learns_step_sizes: bool = False
    """A feature search judges features by their step sizes, so a TD learner must learn those."""
    clock: int = -1
    usual_step: int = -1
    """The columns that have a state's time and its stream's usual step, both in seconds, or -1 with no such clock."""
    time_zone: str = UTC
    drivers: tuple[int, ...] = ()
    """The columns of the values that are known ahead, in the order of `Told`."""
    driver_names: tuple[str, ...] = ()
    """By which each is known again under another spec."""
    subjects: tuple[int, ...] = ()
    horizons: tuple[int, ...] = ()
    """For each of a forecaster's GVFs, the number of its subject and of its horizon within the bank."""


PLAIN_SETUP = Setup()


class Learner(ABC):
    """A subclass writes `declare`, `learn` and `answer`, and `clear` if it carries anything from step to step."""

    parameters: ClassVar[Mapping[str, Parameter]] = {}
    off_policy_form: ClassVar[str | None] = None
    """Set where the learner is on-policy only: the kind to use instead."""
    reads_next_lambda: ClassVar[bool] = False
    is_linear: ClassVar[bool] = False
    """Whether its answer is θᵀφ, and nothing more."""
    has_float32_form: ClassVar[bool] = False
    """Whether its kernels also take its [features, GVFs] matrices as float32."""
    scored_every: ClassVar[int] = 8
    """Intervals are set from one answer in this many, or fewer. Scoring one costs more than a cheap learner's step."""

    def __init__(
        self, features: int, gvfs: int, actions: int = 0, setup: Setup = PLAIN_SETUP, state: StateArrays | None = None
    ) -> None:
        """A learner that another holds is given that one's `state`."""
        self.features, self.gvfs, self.actions, self.setup = features, gvfs, actions, setup
        self.state = state or StateArrays(self.declare(setup), Sizes(features, gvfs, actions))
        self.shared, self.streams = self.state.shared, self.state.streams
        self.columns = slice(0, gvfs)
        """Which of the horde's GVFs are this bank's."""
        self.prepare()

    @classmethod
    @abstractmethod
    def declare(cls, setup: Setup) -> Declarations:
        """Its arrays, by name."""

    @abstractmethod
    def learn(self, chunk: Chunk, answers: Floats) -> None:
        """Learn from each step, and write the answer in the state that it led to: [steps, ANSWER_ROWS, GVFs]."""

    @abstractmethod
    def answer(self, arrival: Arrival, history: Arrays, answers: Floats) -> None:
        """Write the answers in a state, [ANSWER_ROWS, GVFs], and learn nothing.

        The arrival is to be added to the stream's `history`, which is a copy if the state is only asked about.
        """

    def bind(self, chunk: Chunk, answers: Floats) -> Stage:
        """A call that learns from whatever these arrays then hold. It is kept until the stream is dropped."""
        return functools.partial(self.learn, chunk, answers)

    def clear(self, stream: str) -> None:  # noqa: B027
        """The stream's run of steps has ended, so nothing that is learned later may reach back across this point."""

    def restart(self, stream: str) -> None:
        """The stream begins afresh, as at a new episode."""
        if self.state.has_history:
            self.state.histories[stream] = self.state.new(Scope.STREAM)

    def bind_report(self, stream: str, scores: Records) -> Stage | None:
        """A call for after each of the stream's chunks. It gives its GVFs' `GvfScores` what only the learner knows."""
        return None

    # For a learner that keeps more than its declared arrays, such as updates that it has put off.

    @classmethod
    def working_bytes(cls, sizes: Sizes, setup: Setup, streams: int) -> int:
        """The most that it holds beside its declared arrays."""
        return 0

    def place(self, columns: slice) -> None:
        self.columns = columns

    def prepare(self) -> None:  # noqa: B027
        """Makes all that it holds beside its declared arrays."""

    def catch_up(self) -> None:  # noqa: B027
        """Do now what the next step would begin with. Results are the same whether or not this is called."""

    def settle(self) -> None:  # noqa: B027
        """Write any deferred work into the declared arrays, and forget all that is not in them."""

    def drop(self, stream: str) -> None:
        self.settle()
        self.state.discard(Scope.TRACE, stream)

    def reset(self, column: int) -> None:
        self.settle()
        self.state.reset(GVFS, column)

    def take_over(self, old: Self, sources: Indices) -> None:
        """Go on from the learner of an earlier spec, whose GVF `sources[k]` is GVF k here, or none where that is -1."""
        old.settle()
        self.state.take_over(old.state, sources)

    # For a learner with an array `weights`, whose last axes are features and GVFs.

    def values(self, phi: Features) -> Floats:
        """θᵀφ."""
        return project(self.shared["weights"], phi)

    def weights_in_use(self, columns: Indices) -> Floats:
        """A copy of the weights that these GVFs predict with: [weights, GVFs]."""
        weights = self.shared.get("weights", np.zeros(0))
        return weights.reshape(-1, self.gvfs).take(columns, axis=1).astype(np.float64, copy=False)

    def weights(self, column: int) -> Floats:
        return self.weights_in_use(np.array([column]))[:, 0].copy()

    def settled_weights(self) -> Floats:
        """A view of the weights in use: [blocks, features, GVFs], with one block, or one for each action."""
        self.settle()
        return self.shared["weights"].reshape(-1, self.features, self.gvfs)

    def forget_features(self, rows: Indices) -> None:
        """These features are about to mean something else: make it as if no stream had ever seen them."""
        self.settle()
        self.state.reset(FEATURES, rows)


class Blueprint(NamedTuple):
    """A learner that is not yet built, so that its memory can be counted, and refused, first."""

    learner: type[Learner]
    sizes: Sizes
    setup: Setup

    def build(self, shorter: StateArrays | None = None) -> Learner:
        """`shorter` is as for `StateArrays`."""
        state = StateArrays(self.declared(), self.sizes, shorter)
        return self.learner(self.sizes.features, self.sizes.gvfs, self.sizes.actions, self.setup, state)

    def declared(self) -> Declarations:
        return self.learner.declare(self.setup)

    def working_bytes(self, with_traces: int) -> int:
        return self.learner.working_bytes(self.sizes, self.setup, with_traces)

    def bytes_needed(self, streams: int, with_traces: int) -> int:
        return bytes_of(self.declared(), self.sizes, streams, with_traces) + self.working_bytes(with_traces)
