"""State by name. Whatever learns declares its arrays, and `StateArrays` allocates, counts, copies and resets them.

A snapshot stores each array under its name, and each field of a record under the field's. What a stored horde lacks
starts at its initial value, so an array or a field can be added at any time. To rename, reshape or remove one takes a
migration: see `gvf.migrations`.
"""

import functools
import itertools
import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from enum import Enum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gvf.learners.kernel import Indices
from gvf.learners.records import Record

Arrays = dict[str, NDArray[Any]]
_Run = tuple[int, int, int]
"""Places that stay together: where they were, where they go, and how many they are."""


class Scope(Enum):
    HORDE = "one that all streams share"
    STREAM = "one for each stream: its recent past, which it keeps even while it is not learned from"
    TRACE = "one for each stream that is learned from, until that stream expires"


class Axis(NamedTuple):
    name: str
    length: int | None = None
    """None for the four below, which take it from the `Sizes`."""
    rows: tuple[int, ...] | None = None
    """Where several GVFs share each place on it: the place of each GVF."""


def grouping(name: str, rows: tuple[int, ...]) -> Axis:
    """An axis with a place for each group of GVFs. The groups are numbered in the order of their first GVFs."""
    return Axis(name, max(rows, default=-1) + 1, rows)


FEATURES = Axis("features")
GVFS = Axis("gvfs")
ACTIONS = Axis("actions")
TRACES = Axis("traces")


class Sizes(NamedTuple):
    features: int
    gvfs: int
    actions: int = 0
    traces: int = 1
    """How many distinct eligibility traces a stream has. It starts with one, and its learner splits that as it runs."""


@dataclass(frozen=True)
class Declared:
    axes: tuple[Axis, ...]
    element: type[Record] | type[np.number[Any]] = np.float64
    scope: Scope = Scope.HORDE
    initial: float = 0.0
    """For an array of numbers. A record has its own."""
    is_on_demand: bool = False
    """It takes no memory until its learner has it made."""

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.element.DTYPE if issubclass(self.element, Record) else np.dtype(self.element)

    @property
    def gvf_axis(self) -> int | None:
        """The one on which each GVF has a place, alone or in a group."""
        return next((k for k, axis in enumerate(self.axes) if axis == GVFS or axis.rows is not None), None)

    @property
    def rows(self) -> tuple[int, ...] | None:
        return next((axis.rows for axis in self.axes if axis.rows is not None), None)

    def bytes_needed(self, sizes: Sizes) -> int:
        return math.prod(self.shape(sizes)) * self.dtype.itemsize

    def shape(self, sizes: Sizes) -> tuple[int, ...]:
        return tuple(getattr(sizes, name) if length is None else length for name, length, _ in self.axes)

    def new(self, sizes: Sizes) -> NDArray[Any]:
        shape = self.shape(sizes)
        if issubclass(self.element, Record):
            return self.element.new(*shape)
        # Pages of zeros take no memory until they are written.
        return np.full(shape, self.initial, self.element) if self.initial else np.zeros(shape, self.element)

    def lengthened(self, array: NDArray[Any], sizes: Sizes) -> NDArray[Any]:
        """With new places at the end of its first axis. Where it has to move, it gets room for more."""
        length, *others = self.shape(sizes)
        room = array.base
        if room is None or room.dtype != array.dtype or room.shape[1:] != array.shape[1:] or len(room) < length:
            room = np.zeros((length + length // 2, *others), self.dtype)  # What is spare takes no memory.
            _copy(array, room, [(0, 0, len(array))])
        room[len(array) : length] = self.blank()
        return room[:length]

    def blank(self) -> NDArray[Any] | float:
        """One element, as it starts."""
        return self.element.new() if issubclass(self.element, Record) else self.initial


Declarations = Mapping[str, Declared]


def bytes_of(declared: Declarations, sizes: Sizes, streams: int, with_traces: int) -> int:
    """Without the arrays that are made on demand."""
    copies = {Scope.HORDE: 1, Scope.STREAM: streams, Scope.TRACE: with_traces}
    return sum(copies[one.scope] * one.bytes_needed(sizes) for one in declared.values() if not one.is_on_demand)


@dataclass
class Allowance:
    """How many more bytes may be made on demand. A horde's learners share one."""

    left: float = math.inf


class StateArrays:
    def __init__(self, declared: Declarations, sizes: Sizes, shorter: "StateArrays | None" = None) -> None:
        """`shorter` lacks only the last GVFs. Its arrays are lengthened where they lie, which spares `take_over`."""
        self.declared, self.sizes = declared, sizes
        self.demanded_bytes = 0
        """Those of the arrays that have been made on demand."""
        self.shared: Arrays = self._lengthened(Scope.HORDE, shorter.shared if shorter else {})
        self.histories: dict[str, Arrays] = {}
        """By stream, the arrays of `Scope.STREAM`."""
        self.streams: dict[str, Arrays] = {}
        """By stream, the arrays of `Scope.TRACE`."""
        self.allowance = Allowance()
        if shorter:
            self.histories |= {name: self._lengthened(Scope.STREAM, own) for name, own in shorter.histories.items()}
            self.streams |= {name: self._lengthened(Scope.TRACE, own) for name, own in shorter.streams.items()}

    @functools.cached_property
    def has_history(self) -> bool:
        return any(one.scope is Scope.STREAM for one in self.declared.values())

    @functools.cached_property
    def bytes_per_gvf(self) -> float:
        """With one stream."""
        return bytes_of(self.declared, self.sizes, 1, 1) / max(self.sizes.gvfs, 1)

    def new(self, scope: Scope) -> Arrays:
        declared = self.declared.items()
        return {name: one.new(self.sizes) for name, one in declared if one.scope is scope and not one.is_on_demand}

    def make(self, names: Iterable[str], stream: str, only: Scope | None = None) -> None:
        """Those of these on-demand arrays that this stream, or the horde, still lacks. None, unless all are allowed."""
        asked = {name: one for name in names if (one := self.declared.get(name)) and only in (None, one.scope)}
        lacking = [(name, one) for name, one in asked.items() if one.is_on_demand and name not in self._of(one, stream)]
        if (size := sum(one.bytes_needed(self.sizes) for _, one in lacking)) <= self.allowance.left:
            for name, one in lacking:
                self._of(one, stream)[name] = one.new(self.sizes)
            self.demanded_bytes += size
            self.allowance.left -= size

    def discard(self, scope: Scope, stream: str) -> None:
        arrays = (self.histories if scope is Scope.STREAM else self.streams).pop(stream, {})
        self.demanded_bytes -= sum(array.nbytes for name, array in arrays.items() if self._is_on_demand(name))

    def history(self, stream: str) -> Arrays:
        if stream not in self.histories:
            self.histories[stream] = self.new(Scope.STREAM)
        return self.histories[stream]

    def traces(self, stream: str) -> Arrays:
        if stream not in self.streams:
            self.streams[stream] = self.new(Scope.TRACE)
        return self.streams[stream]

    def reset(self, axis: Axis, places: int | Indices) -> None:
        """Puts these places of an axis, such as one GVF or some features, back to their initial values."""
        for declared, array in self._each():
            for position, own in enumerate(declared.axes):
                if own == axis:
                    array.swapaxes(0, position)[places] = declared.blank()

    def take_over(self, old: "StateArrays", sources: Indices) -> None:
        """Copies `old`, whose GVF `sources[k]` becomes GVF k here. Where that is -1, the GVF is new.

        Arrays along `TRACES` are left to their learner, which knows the GVFs that share each trace.
        """
        groups = [("", old.shared, self.shared)]
        groups += [(stream, arrays, self.history(stream)) for stream, arrays in old.histories.items()]
        groups += [(stream, arrays, self.traces(stream)) for stream, arrays in old.streams.items()]
        runs = functools.cache(lambda rows, old_rows: _runs(_sources_of(rows, old_rows, sources)))
        for stream, before, after in groups:
            self.make(before, stream)
            for name in before.keys() & after.keys():
                declared, was, now = self.declared[name], before[name], after[name]
                if (axis := declared.gvf_axis) is None:
                    if TRACES not in declared.axes:
                        now[...] = was
                elif not np.may_share_memory(was, now):
                    _copy(was.swapaxes(0, axis), now.swapaxes(0, axis), runs(declared.rows, old.declared[name].rows))

    def _lengthened(self, scope: Scope, shorter: Arrays) -> Arrays:
        arrays = {}
        for name, one in self.declared.items():
            if name in shorter and one.gvf_axis == 0:
                arrays[name] = one.lengthened(shorter[name], self.sizes)
                self.demanded_bytes += one.is_on_demand * arrays[name].nbytes
            elif one.scope is scope and not one.is_on_demand:
                arrays[name] = one.new(self.sizes)
        return arrays

    def _of(self, declared: Declared, stream: str) -> Arrays:
        if declared.scope is Scope.HORDE:
            return self.shared
        return self.history(stream) if declared.scope is Scope.STREAM else self.traces(stream)

    def _is_on_demand(self, name: str) -> bool:
        return self.declared[name].is_on_demand

    def _each(self) -> Iterator[tuple[Declared, NDArray[Any]]]:
        for arrays in (self.shared, *self.histories.values(), *self.streams.values()):
            for name, array in arrays.items():
                yield self.declared[name], array


def _sources_of(rows: tuple[int, ...] | None, old_rows: tuple[int, ...] | None, sources: Indices) -> Indices:
    """A group goes on from that of any of its GVFs which is kept."""
    if rows is None or old_rows is None:
        return sources
    found = np.full(max(rows) + 1, -1)
    found[np.array(rows)[sources >= 0]] = np.array(old_rows)[sources[sources >= 0]]
    return found


def copy_rows(old: NDArray[Any], new: NDArray[Any], sources: Indices) -> None:
    """Set `new[k] = old[sources[k]]` wherever that is not -1, by slices, with no temporary copy."""
    _copy(old, new, _runs(sources))


def _runs(sources: Indices) -> list[_Run]:
    if not len(kept := np.flatnonzero(sources >= 0)):
        return []
    breaks = np.flatnonzero((np.diff(kept) != 1) | (np.diff(sources[kept]) != 1)) + 1
    return [(sources[kept[a]], kept[a], b - a) for a, b in itertools.pairwise([0, *breaks.tolist(), len(kept)])]


def _copy(old: NDArray[Any], new: NDArray[Any], runs: Iterable[_Run]) -> None:
    if old.dtype.names and old.dtype == new.dtype:  # Field by field would take ten times as long.
        old, new = (records.view(f"V{records.itemsize}") for records in (old, new))
    for source, target, length in runs:
        new[target : target + length] = old[source : source + length]
