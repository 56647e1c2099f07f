"""From a reading to a state: missing values held, signals derived, features coded."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from gvf.engine.kernels import fill_state, match, unpack
from gvf.engine.readings import Reader, Reading
from gvf.errors import shown
from gvf.expressions.compiler import Compiler, Scope, Value
from gvf.expressions.program import Program, run
from gvf.features.encoders import IndicesEncoder
from gvf.features.feature_map import FeatureMap, Sources
from gvf.features.scales import COLUMNS
from gvf.learners.bank import Arrays
from gvf.learners.discovery.units import Units
from gvf.learners.kernel import Floats, Indices
from gvf.spec.derived import derivation_order
from gvf.spec.models import HordeSpec


class Observation(NamedTuple):
    values: Floats
    """The readings first, then everything computed from them."""
    active: Sequence[Indices]
    """Each `indices` signal."""


class Observer:
    def __init__(self, spec: HordeSpec) -> None:
        self.reader = Reader(spec.signals)
        program = Program()
        program.inputs(self.reader.width)
        self.signals: dict[str, Value] = dict(self.reader.columns)
        self.refused = {
            name: f"{shown(name)} holds indices, which only a `raw` feature can use" for name in self.reader.index_sizes
        }
        self._memory: dict[str, int] = {}

        def remember(key: str) -> int:
            if key not in self._memory:
                self._memory[key] = program.inputs(1)[0]
            return self._memory[key]

        compiler = Compiler(program, Scope(self.signals, refused=self.refused, memory=remember))
        ranges: dict[int, Sequence[float]] = {}
        for name, signal in spec.signals.items():
            ranges |= dict.fromkeys(self.signals[name], signal.range) if signal.range else {}
        for name in derivation_order(spec):
            derived = spec.derived[name]
            # Registers of its own, so that its range is not also given to a signal that it equals.
            value = [program.copy(register) for register in compiler.vector(f"derived.{name}.value", derived.value)]
            self.signals[name] = value
            ranges |= dict.fromkeys(value, derived.range) if derived.range else {}

        index_signals = {
            name: IndicesEncoder(k, size) for k, (name, size) in enumerate(self.reader.index_sizes.items())
        }
        sources = Sources(compiler, ranges, index_signals)
        self.features = FeatureMap(spec.features or [], sources)
        self.scales = np.zeros((len(sources.scaled), COLUMNS))
        """These are learned. An observation keeps the scales that it was coded with."""
        code, self.constants = program.assemble()
        """An observation's values before any is read or computed."""
        averaged = [(register, compiler.averages[key]) for key, register in self._memory.items()]
        averages, scaled = (
            np.array(averaged, np.int64).reshape(-1, 2),
            np.array(sources.scaled, np.int64).reshape(-1, 3),
        )
        self.program = code, self.constants, averages, scaled.T.copy(), self.scales, self.reader.width
        """The last arguments of the kernels that compute states."""
        for k, (_, centre, spread) in enumerate(sources.scaled):
            self._memory |= {f"centre {k}": centre, f"spread {k}": spread}
        self.size = len(self.constants)

    def observe(self, reading: Reading, held: Observation | None, continuing: bool) -> Observation:
        """`held` fills in what is missing and, when `continuing`, has the running averages to go on from."""
        return self.observe_at(_floats(reading), 0, reading.indices, held, continuing)[0]

    def observe_at(
        self, numbers: Floats, cursor: int, indices: Sequence[bytes | None], held: Observation | None, continuing: bool
    ) -> tuple[Observation, int]:
        """As `observe`, for the reading at `cursor` among several. Also gives where the next begins."""
        values, last = np.empty(self.size), held.values if held else self.constants
        cursor = fill_state(values, numbers, cursor, last, continuing and held is not None, *self.program)
        return Observation(values, active_in(indices, held.active if held else None)), cursor

    def arrays(self) -> Arrays:
        """All that an observer learns or draws."""
        arrays = {"scales": self.scales} if len(self.scales) else {}
        for first, ltu in self.features.ltus.items():
            arrays |= {f"ltu {first} {name}": array for name, array in ltu.units._asdict().items()}
        return arrays

    def take_over(self, arrays: Arrays) -> None:
        """Go on from the `arrays` of an observer with the same features."""
        for name, array in self.arrays().items():
            array[:] = arrays[name]

    def bytes_needed(self) -> int:
        return self.scales.nbytes + sum(Units.bytes_needed(ltu.width, ltu.size) for ltu in self.features.ltus.values())

    def matches(self, reading: Reading, last: Observation) -> bool:
        """Whether the reading is the last observation again. Signals that it did not know yet are free."""
        is_same = match(_floats(reading), 0, last.values, self.reader.width) >= 0
        return is_same and all(map(np.array_equal, active_in(reading.indices, last.active), last.active))

    def store(self, observation: Observation) -> dict[str, Any]:
        """An observation by name, so that it outlives this layout."""
        values = observation.values.tolist()
        return {
            "numbers": {name: values[at.start : at.stop] for name, at in self.reader.columns.items()},
            "active": {n: a.tolist() for n, a in zip(self.reader.index_sizes, observation.active, strict=True)},
            "memory": {key: values[register] for key, register in self._memory.items()},
        }

    def restore(self, stored: Mapping[str, Any]) -> Observation:
        reading, values = self.reader.restore(stored), self.constants.copy()
        unpack(values, _floats(reading), 0, self.constants, self.reader.width)
        values[list(self._memory.values())] = [stored["memory"].get(key, np.nan) for key in self._memory]
        run(self.program[0], values)
        return Observation(values, active_in(reading.indices, None))


def active_in(indices: Sequence[bytes | None], held: Sequence[Indices] | None) -> list[Indices]:
    return [
        held[k] if held and packed is None else np.frombuffer(packed or b"", "<i4").astype(np.int64)
        for k, packed in enumerate(indices)
    ]


def _floats(reading: Reading) -> Floats:
    return np.frombuffer(bytearray(reading.numbers))
