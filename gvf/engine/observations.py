"""From a reading to a state: missing values held, signals derived, features coded."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gvf.engine.readings import Reader, Reading
from gvf.errors import shown
from gvf.expressions.compiler import Compiler, Scope, Value
from gvf.expressions.program import Program, run
from gvf.features.encoders import IndicesEncoder
from gvf.features.feature_map import FeatureMap, Sources
from gvf.features.scales import CENTRE, COLUMNS, SPREAD, track_scales
from gvf.learners.bank import Arrays
from gvf.learners.discovery.units import Units
from gvf.learners.kernel import Features, Floats, Indices
from gvf.spec.derived import derivation_order
from gvf.spec.models import HordeSpec

_NUMBER, _INDEX = np.dtype("<f8"), np.dtype("<i4")


class Observation:
    __slots__ = ("_features", "_phi", "_revision", "active", "values")
    _phi: Features

    def __init__(self, values: Floats, active: list[Indices], features: FeatureMap) -> None:
        """`values` holds the readings first, then everything computed from them."""
        self.values, self.active, self._features, self._revision = values, active, features, -1

    @property
    def phi(self) -> Features:
        """Coded when first needed, and again after search has changed the features."""
        if self._revision != self._features.revision:
            self._phi, self._revision = self._features.encode(self.values, self.active), self._features.revision
        return self._phi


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
        self._scaled, self._centres, self._spreads = np.array(sources.scaled, np.int64).reshape(-1, 3).T.copy()
        self._code, self.constants = program.assemble()
        """An observation's values before any is read or computed."""
        self._remembered = np.array(list(self._memory.values()), np.int64)
        self._averages = np.array([compiler.averages[key] for key in self._memory], np.int64)
        for k, (_, centre, spread) in enumerate(sources.scaled):
            self._memory |= {f"centre {k}": centre, f"spread {k}": spread}
        self._may_be_missing = any(signal.missing == "hold" for signal in spec.signals.values())
        self.size = len(self.constants)

    def observe(self, reading: Reading, held: Observation | None, continuing: bool) -> Observation:
        """`held` fills in what is missing and, when `continuing`, has the running averages to go on from."""
        values, active = self._unpack(reading, held)
        if held and continuing and len(self._averages):
            values[self._remembered] = held.values[self._averages]
        if len(self.scales):
            values[self._centres], values[self._spreads] = self.scales[:, CENTRE], self.scales[:, SPREAD]
        return self._complete(values, active)

    def adapt(self, learned_from: Observation) -> None:
        if len(self.scales):
            track_scales(self.scales, learned_from.values, self._scaled)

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
        values, active = self._unpack(reading, last)
        sent, known = values[: self.reader.width], last.values[: self.reader.width]
        return bool(np.all((sent == known) | np.isnan(known))) and all(map(np.array_equal, active, last.active))

    def store(self, observation: Observation) -> dict[str, Any]:
        """An observation by name, so that it outlives this layout."""
        values = observation.values.tolist()
        return {
            "numbers": {name: values[at.start : at.stop] for name, at in self.reader.columns.items()},
            "active": {n: a.tolist() for n, a in zip(self.reader.index_sizes, observation.active, strict=True)},
            "memory": {key: values[register] for key, register in self._memory.items()},
        }

    def restore(self, stored: Mapping[str, Any]) -> Observation:
        values, active = self._unpack(self.reader.restore(stored), None)
        values[list(self._memory.values())] = [stored["memory"].get(key, np.nan) for key in self._memory]
        return self._complete(values, active)

    def _unpack(self, reading: Reading, held: Observation | None) -> tuple[Floats, list[Indices]]:
        values, width = self.constants.copy(), self.reader.width
        values[:width] = np.frombuffer(reading[0] or b"", _NUMBER)
        if held and self._may_be_missing:
            np.copyto(values[:width], held.values[:width], where=np.isnan(values[:width]))
        active = []
        for k, packed in enumerate(reading[1:]):
            active.append(
                held.active[k] if held and packed is None else np.frombuffer(packed or b"", _INDEX).astype(np.int64)
            )
        return values, active

    def _complete(self, values: Floats, active: list[Indices]) -> Observation:
        if len(self._code):
            run(self._code, values)
        return Observation(values, active, self.features)
