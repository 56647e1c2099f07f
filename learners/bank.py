"""A bank: all of a horde's GVFs that use one learner, updated together.

Time is named one way throughout. A transition leads from `phi` to `phi_next`; `gamma` is the discount
that led into `phi`, and `gamma_next` the one on arrival. Equations mark the next step with a prime.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

import numpy as np

from learners.kernel import Features, Floats, Indices, project

Arrays = dict[str, Floats]


@dataclass(frozen=True)
class Parameter:
    """A learner's parameter: its default and the values that it may take."""

    default: float
    low: float = 0.0
    high: float = math.inf
    per_state: bool = False
    """It may be an expression of the state."""
    norm_power: int = 0
    """A scaled value, as the default is, gets multiplied by ‖φ‖² to this power."""


LAMBDA = Parameter(0.9, high=1.0, per_state=True)
INTEREST = Parameter(1.0, per_state=True)


class Step(NamedTuple):
    """One transition's numbers, each a vector over the bank's GVFs."""

    cumulant: Floats
    gamma_next: Floats
    rho: Floats
    lam: Floats
    lam_next: Floats
    interest: Floats
    scaled: Floats
    """1 where the user left the size of the step to the learner."""
    live: Floats
    """0 where the GVF skips this step. All its numbers above, and its parameters, are then 0."""


class Transition(NamedTuple):
    """All that a bank learns from in one step."""

    phi: Features
    phi_next: Features
    step: Step
    parameters: Mapping[str, Floats]


class Bank(ABC):
    """Holds the arrays that a subclass declares, and saves, resizes and resets them.

    An array is declared by its axes: `n` for features and `g` for GVFs. Every array starts at zero.
    Clearing a stream zeroes only its `g` vectors, so a kernel must forget older traces where γ = 0.
    """

    parameters: ClassVar[Mapping[str, Parameter]]
    reads_next_lambda: ClassVar[bool] = False
    shared_axes: ClassVar[Mapping[str, str]] = {"weights": "ng"}
    stream_axes: ClassVar[Mapping[str, str]] = {}
    _COMMON_STREAM_AXES: ClassVar[Mapping[str, str]] = {"gamma": "g", "rho": "g", "trace_square": "g"}

    def __init__(self, features: int, gvfs: int) -> None:
        self.features, self.gvfs = features, gvfs
        self.shared = self._zeros(self.shared_axes)
        self.streams: dict[str, Arrays] = {}

    @classmethod
    def bytes_needed(cls, features: int, gvfs: int, streams: int) -> int:
        def count(declared: Mapping[str, str]) -> int:
            return sum(math.prod(_shape(axes, features, gvfs)) for axes in declared.values())

        return 8 * (count(cls.shared_axes) + streams * count(cls._all_stream_axes()))

    @abstractmethod
    def update(self, stream: str, traces: Arrays, transition: Transition) -> Floats:
        """Learn from one transition, and return the predictions for `phi_next` after it.

        `traces` holds the stream's arrays. Its `gamma` and `rho` are those of the step before, and
        `trace_square` is to be set to eᵀe.
        """

    def learn(self, stream: str, transition: Transition) -> Floats:
        traces = self.traces(stream)
        predictions = self.update(stream, traces, transition)
        traces["gamma"][:] = transition.step.gamma_next
        traces["rho"][:] = transition.step.rho
        return predictions

    def predict(self, phi: Features) -> Floats:
        return project(self.shared["weights"], phi)

    def weights(self, column: int) -> Floats:
        return self.shared["weights"][:, column].copy()

    def catch_up(self) -> None:  # noqa: B027
        """Do now what the next step would begin with. Results are the same whether or not this is called."""

    def settle(self) -> None:  # noqa: B027
        """Write any deferred work into the declared arrays, and forget all that is not in them."""

    def traces(self, stream: str) -> Arrays:
        if stream not in self.streams:
            self.streams[stream] = self._zeros(self._all_stream_axes())
        return self.streams[stream]

    def clear(self, stream: str) -> None:
        for array in self.streams.get(stream, {}).values():
            if array.ndim == 1:
                array[:] = 0.0

    def drop(self, stream: str) -> None:
        self.settle()
        self.streams.pop(stream, None)

    def reset(self, column: int) -> None:
        self.settle()
        for array in self._gvfs_first():
            array[column] = 0.0

    def rearranged(self, sources: Indices) -> Self:
        """A bank whose GVF `k` is this one's `sources[k]`, or is new where that is -1."""
        self.settle()
        bank = type(self)(self.features, len(sources))
        for stream in self.streams:
            bank.traces(stream)
        for old, new in zip(self._gvfs_first(), bank._gvfs_first(), strict=True):
            copy_rows(old, new, sources)
        return bank

    def _gvfs_first(self) -> list[Floats]:
        """A view of every array with its GVF axis first."""
        groups = [(self.shared_axes, self.shared)]
        groups += [(self._all_stream_axes(), traces) for traces in self.streams.values()]
        return [
            np.moveaxis(arrays[name], axes.index("g"), 0)
            for declared, arrays in groups
            for name, axes in declared.items()
        ]

    @classmethod
    def _all_stream_axes(cls) -> Mapping[str, str]:
        return {**cls._COMMON_STREAM_AXES, **cls.stream_axes}

    def _zeros(self, declared: Mapping[str, str]) -> Arrays:
        return {name: np.zeros(_shape(axes, self.features, self.gvfs)) for name, axes in declared.items()}


def copy_rows(old: Floats, new: Floats, sources: Indices) -> None:
    """Set `new[k] = old[sources[k]]` wherever that is not -1, by slices, with no temporary copy."""
    kept = np.flatnonzero(sources >= 0)
    breaks = np.flatnonzero((np.diff(kept) != 1) | (np.diff(sources[kept]) != 1)) + 1
    for run in np.split(kept, breaks) if len(kept) else ():
        new[run[0] : run[-1] + 1] = old[sources[run[0]] : sources[run[-1]] + 1]


def _shape(axes: str, features: int, gvfs: int) -> tuple[int, ...]:
    return tuple(features if axis == "n" else gvfs for axis in axes)
