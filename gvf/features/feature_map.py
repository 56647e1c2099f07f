"""From a spec's `features` to encoders, and from their output to one vector."""

import functools
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from gvf import limits
from gvf.errors import InvalidInput, TooLarge, expected, shown
from gvf.expressions.compiler import Compiler
from gvf.expressions.program import Op
from gvf.features.encoders import Call, Encoder, IndicesEncoder, OneHotEncoder, RawEncoder, RbfEncoder, packed
from gvf.features.ltu import LtuEncoder
from gvf.features.tiles import Grid, TileEncoder
from gvf.learners.chunk import FeatureRows
from gvf.learners.compiling.binding import Stage, bind
from gvf.learners.kernel import Floats, Indices
from gvf.spec.features import AdaptiveTiles, Averages, Bias, Feature, Ltu, OneHot, Raw, Rbf, Tiles


@dataclass(frozen=True)
class Sources:
    """Where features find their input."""

    compiler: Compiler
    ranges: Mapping[int, Sequence[float]]
    """The range of each register that has one."""
    index_signals: Mapping[str, IndicesEncoder]
    periods: Mapping[int, float] = field(default_factory=dict)
    """Of each register whose range is a circle."""
    scaled: list[tuple[int, int, int]] = field(default_factory=list)
    """Each register that `scale` was asked about, with the two that are to hold its centre and spread."""
    read: dict[int, None] = field(default_factory=dict)
    """The registers that features are made from, in the order of first use."""

    def columns(self, field: str, signals: Sequence[str]) -> list[int]:
        columns: list[int] = []
        for signal in signals:
            columns += self.compiler.vector(f"{field}.signals", signal)
            _check_size(field, len(columns), limits.SIGNAL_VALUES)
        self.read.update(dict.fromkeys(columns))
        return columns

    def scale(self, column: int) -> tuple[int, int, int]:
        """The column, with registers for its running centre and spread."""
        centre, spread = self.compiler.program.inputs(2)
        self.scaled.append((column, centre, spread))
        return column, centre, spread

    def position(self, column: int) -> int:
        """z/√(4 + z²) of the value's z-score: from −1 to 1, and unknown for a value that has never varied."""
        program = self.compiler.program
        emit, (_, centre, spread) = program.emit, self.scale(column)
        z = emit(Op.DIVIDE, emit(Op.SUBTRACT, column, centre), spread)
        z = emit(Op.CHOOSE, spread, z, program.constant(math.nan))
        z = emit(Op.MAX, emit(Op.MIN, z, program.constant(1e9)), program.constant(-1e9))
        return emit(Op.DIVIDE, z, emit(Op.SQRT, emit(Op.ADD, program.constant(4.0), emit(Op.MULTIPLY, z, z))))

    def on_circle(self, column: int) -> int:
        """The value, brought into its range by whole turns if it wraps."""
        if column not in self.periods:
            return column
        emit, constant = self.compiler.program.emit, self.compiler.program.constant
        low = constant(self.ranges[column][0])
        return emit(Op.ADD, low, emit(Op.MODULO, emit(Op.SUBTRACT, column, low), constant(self.periods[column])))

    def required_ranges(self, field: str, signals: Sequence[str]) -> list[Sequence[float]]:
        for signal in signals:
            if any(column not in self.ranges for column in self.columns(field, [signal])):
                raise InvalidInput(f"{field}.signals: expected {shown(signal)} to have a `range: [low, high]`")
        return [self.ranges[column] for column in self.columns(field, signals)]


# Neighbours of the first two forms are joined, so that a spec's many small blocks cost one call.
_Part = Grid | list[int] | Encoder | IndicesEncoder


class FeatureMap:
    def __init__(self, blocks: Sequence[Feature], sources: Sources) -> None:
        parts: list[_Part] = []
        size = 0
        for k, block in enumerate(blocks):
            for part in _parts(f"features[{k}]", block, sources):
                parts.append(part)
                size += _size(part)
                _check_size("features", size, limits.FEATURES)
        self.size, self.read = size, tuple(sources.read)
        encoders = list(_joined(parts))
        firsts = itertools.accumulate((encoder.size for encoder in encoders), initial=0)
        self._placed = list(zip(firsts, encoders, strict=False))
        self.ltus = {first: encoder for first, encoder in self._placed if isinstance(encoder, LtuEncoder)}
        """By the index of their first feature."""
        self.index_signals = [encoder.signal for encoder in encoders if isinstance(encoder, IndicesEncoder)]
        self.most_active = sum(e.most_active for e in encoders if not isinstance(e, IndicesEncoder))
        """Not counting `indices` signals."""

    def encode(self, signals: Floats, active: Sequence[Sequence[Indices]] = ()) -> FeatureRows:
        """A row for each state. `signals` has their numbers, and `active` each one's `indices` signals."""
        return Encoding(self, signals, self.room_for(active)).run(active)

    def room_for(self, active: Sequence[Sequence[Indices]]) -> int:
        """The most features that can be active in any of the states that have these `indices` signals."""
        if not self.index_signals:
            return self.most_active
        return self.most_active + max(sum(len(own[signal]) for signal in self.index_signals) for own in active)

    @functools.cached_property
    def calls(self) -> list[tuple[int, Call | int]]:
        """Made on first use, since threshold units are drawn only once the horde's memory has been granted."""
        return [(first, e.signal if isinstance(e, IndicesEncoder) else e.call) for first, e in self._placed]


class Encoding:
    """Fills `rows` with the features of whatever states `signals` holds, each of which has at most `room` active."""

    def __init__(self, features: FeatureMap, signals: Floats, room: int) -> None:
        shape = len(signals), room
        self._arrays = arrays = np.empty(len(signals) + 1, np.int64), np.empty(shape, np.int64), np.empty(shape)
        self.rows = FeatureRows(arrays[0], arrays[1].ravel(), arrays[2].ravel())
        self._stages: list[Stage | tuple[int, int]] = [
            (first, call) if isinstance(call, int) else bind(call[0], signals, first, *arrays, *call[1])
            for first, call in features.calls
        ]
        self._pack = bind(packed, *arrays)

    def run(self, active: Sequence[Sequence[Indices]]) -> FeatureRows:
        self._arrays[0].fill(0)
        for stage in self._stages:
            if isinstance(stage, tuple):
                self._append_indices(*stage, active)
            else:
                stage()
        self._pack()
        return self.rows

    def _append_indices(self, first: int, signal: int, active: Sequence[Sequence[Indices]]) -> None:
        counts, indices, values = self._arrays
        for s, own in enumerate(active):
            places = slice(counts[s], counts[s] + len(own[signal]))
            indices[s, places], values[s, places], counts[s] = own[signal] + first, 1.0, places.stop


def _size(part: _Part) -> int:
    if isinstance(part, Grid):
        return part.tilings * part.block
    return len(part) if isinstance(part, list) else part.size


def _joined(parts: Sequence[_Part]) -> Iterator[Encoder | IndicesEncoder]:
    for _, group in itertools.groupby(parts, type):
        alike = list(group)
        if grids := [part for part in alike if isinstance(part, Grid)]:
            yield TileEncoder(grids)
        if columns := [column for part in alike if isinstance(part, list) for column in part]:
            yield RawEncoder(np.array(columns, np.int64))
        yield from (part for part in alike if not isinstance(part, Grid | list))


def _parts(field: str, block: Feature, sources: Sources) -> Iterator[_Part]:
    match block:
        case Bias():
            yield [sources.compiler.program.constant(1.0)]
        case Raw():
            for signal in block.signals:
                yield sources.index_signals.get(signal) or sources.columns(field, [signal])
        case Averages():
            for signal, decay in itertools.product(block.signals, block.decays):
                yield list(sources.compiler.average(signal, sources.columns(field, [signal]), decay))
        case Tiles():
            columns, ranges = (sources.columns(field, block.signals), sources.required_ranges(field, block.signals))
            wrapping = {sources.on_circle(column) for column in columns if column in sources.periods}
            columns = list(map(sources.on_circle, columns))
            for axes in [slice(None)] if block.joint else [slice(k, k + 1) for k in range(len(columns))]:
                yield Grid(columns[axes], ranges[axes], block.tilings, block.tiles, block.max_features, wrapping)
        case AdaptiveTiles():
            for column in sources.columns(field, block.signals):
                size = block.tilings * (block.tiles + 1)
                yield Grid([sources.position(column)], [(-1.0, 1.0)], block.tilings, block.tiles, size)
        case OneHot():
            yield _one_hot(field, block, sources)
        case Rbf():
            yield _rbf(field, block, sources)
        case Ltu():
            yield _ltu(field, block, sources)


def _one_hot(field: str, block: OneHot, sources: Sources) -> OneHotEncoder:
    columns = np.array(list(map(sources.on_circle, sources.columns(field, block.signals))), np.int64)
    low, high = np.array(sources.required_ranges(field, block.signals)).T
    if block.bins:
        return OneHotEncoder(columns, low, high, np.full(len(columns), block.bins))
    for bounds in zip(low.tolist(), high.tolist(), strict=True):
        if not all(bound.is_integer() for bound in bounds):
            raise expected(field, "`bins`, or a range of whole numbers", list(bounds))
        _check_size(field, bounds[1] - bounds[0] + 1, limits.FEATURES)
    return OneHotEncoder(columns, low - 0.5, high + 0.5, (high - low + 1).astype(np.int64))


def _rbf(field: str, block: Rbf, sources: Sources) -> RbfEncoder:
    columns = sources.columns(field, block.signals)
    if isinstance(block.centers, int) or block.width is None:
        sources.required_ranges(field, block.signals)
    low, high = np.array([sources.ranges.get(column, (-math.inf, math.inf)) for column in columns]).T
    periods = np.array([sources.periods.get(column, 0.0) for column in columns])
    if isinstance(block.centers, int):
        # On a circle, the last centre would be the first again.
        high = high - periods / block.centers if block.centers > 1 else high
        _check_size(f"{field}.centers", block.centers ** min(len(columns), 64) * len(columns), limits.FEATURES)
        steps = np.linspace(0.0, 1.0, block.centers).tolist() if block.centers > 1 else [0.5]
        centers = low + (high - low) * np.array(list(itertools.product(steps, repeat=len(columns))))
        per_axis = float(block.centers)
    else:
        points = [point if isinstance(point, list) else [point] for point in block.centers]
        for point in points:
            if len(point) != len(columns):
                raise expected(f"{field}.centers", f"points of {len(columns)} value(s)", point)
        centers, per_axis = np.array(points), len(points) ** (1 / len(columns))
    if isinstance(block.width, list) and len(block.width) != len(columns):
        raise expected(f"{field}.width", f"one number, or {len(columns)}", block.width)
    width = (high - low) / max(per_axis - 1, 1) if block.width is None else np.array(block.width)
    return RbfEncoder(np.array(columns, np.int64), low, high, centers, width, periods)


def _ltu(field: str, block: Ltu, sources: Sources) -> LtuEncoder:
    columns, constant = sources.columns(field, block.signals), sources.compiler.program.constant
    _check_size(f"{field}.count", block.count * len(columns), limits.FEATURES)
    if block.match is None:
        registers = [sources.scale(column) for column in columns]
    else:
        ranges = zip(columns, sources.required_ranges(field, block.signals), strict=True)
        registers = [
            (column, constant(low / 2 + high / 2), constant((high - low) / 2)) for column, (low, high) in ranges
        ]
    return LtuEncoder(block, np.array(registers, np.int64).T.copy())


def _check_size(field: str, size: float, limit: int) -> None:
    if size > limit:
        raise TooLarge(f"{field}: {min(size, 1e18):,.0f} values or more is over the limit of {limit:,}")
