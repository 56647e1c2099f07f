"""From a reading to a state: faulty values screened, missing ones held, signals derived, features coded."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from gvf.engine.intake.readings import Reader, Reading
from gvf.engine.observing.clock import Clock
from gvf.engine.observing.expectations import expectations
from gvf.engine.observing.kernels import are_halves_alike, fill_state, match
from gvf.errors import shown
from gvf.expressions.compiler import Compiler, Scope, Value
from gvf.expressions.program import Program, run
from gvf.features.encoders import IndicesEncoder
from gvf.features.feature_map import FeatureMap, Sources
from gvf.features.scales import Scale
from gvf.learners.discovery.units import Units
from gvf.learners.kernel import Features, Floats, Indices
from gvf.learners.records import Records, as_bytes, check_fields, copy_fields, describe, dtype_of
from gvf.learners.screen.sensor import ALARMED, FLAWS, HELD_STEPS, SOUND, Sensor
from gvf.learners.state import Arrays
from gvf.spec.asks import Rate
from gvf.spec.derived import derivation_order
from gvf.spec.feedback import uses
from gvf.spec.models import HordeSpec
from gvf.spec.screening import screening_of
from gvf.spec.stamps import takes_stamps


class Observation(NamedTuple):
    values: Floats
    """The readings first, then everything computed from them.

    Where some GVFs are screened and others not, that comes twice: from the readings as sent, and from screened ones.
    Where there is a screen, it ends with the screen's two tables.
    """
    active: Sequence[Indices]
    """Each `indices` signal."""


class Habits(NamedTuple):
    """What is usual for one stream, by which its faults are known."""

    clock: Records
    """One `Clock`."""
    readings: Records
    """A `Sensor` for each value that is read, or none where the horde does not screen."""


_HABIT_FIELDS = [describe(Clock.DTYPE), describe(Sensor.DTYPE)]
_AS_SENT = "as sent: "


class Observer:
    def __init__(self, spec: HordeSpec) -> None:
        self.reader = Reader(spec)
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

        read = sorted({use.name for use in uses(spec)})
        self.predictions = dict(zip(read, program.inputs(len(read)), strict=True))
        """Where a state keeps each answer that the spec reads: the last that its stream had been given."""
        scope = Scope(self.signals, refused=self.refused, memory=remember, predictions=self.predictions)
        compiler = Compiler(program, scope)
        ranges: dict[int, Sequence[float]] = {}
        for name, signal in spec.signals.items():
            ranges |= dict.fromkeys(self.signals[name], signal.range) if signal.range else {}
        for name in derivation_order(spec):
            derived = spec.derived[name]
            # Registers of its own, so that its range is not also given to a signal that it equals.
            value = [program.copy(register) for register in compiler.vector(f"derived.{name}.value", derived.value)]
            self.signals[name] = value
            ranges |= dict.fromkeys(value, derived.range) if derived.range else {}

        self.ranges = ranges
        wrapping = (name for name, signal in (spec.signals | spec.derived).items() if signal.wraps)
        self.periods = {k: ranges[k][1] - ranges[k][0] for name in wrapping for k in self.signals.get(name, ())}
        """The length of the circle of each value that wraps."""
        index_signals = {
            name: IndicesEncoder(k, size) for k, (name, size) in enumerate(self.reader.index_sizes.items())
        }
        sources = Sources(compiler, ranges, index_signals, self.periods)
        self.features = FeatureMap(spec.features or [], sources)
        self.featured = np.array(sorted(self.features.read), np.int64)
        """The values that the features are made of."""
        self.scales = Scale.new(len(sources.scaled))
        """These are learned. An observation keeps the scales that it was coded with."""
        self.clock = time = compiler.number("time", spec.time) if isinstance(spec.time, str) else -1
        """Where a state has its time. Under a rate that is its stamp, which makes no break, and may be NaN."""
        averages = [(register, compiler.averages[key]) for key, register in self._memory.items()]
        self.usual_step = remember("usual step") if time >= 0 else -1
        """Where a state has the seconds that its stream's steps usually take. Under a rate, NaN with no stamp."""
        self.takes_stamps = takes_stamps(spec)
        self.period = 1 / spec.time.rate if isinstance(spec.time, Rate) else np.nan
        if self.takes_stamps:
            self.clock, self.usual_step = remember("stamp"), remember("period")
        for k, (_, centre, spread) in enumerate(sources.scaled):
            self._memory |= {f"centre {k}": centre, f"spread {k}": spread}
        self._memory |= {f"prediction {name}": register for name, register in self.predictions.items()}
        self._lay_out(spec, program, averages, sources.scaled, time)

    def _lay_out(
        self,
        spec: HordeSpec,
        program: Program,
        pairs: list[tuple[int, int]],
        scaled: list[tuple[int, int, int]],
        time: int,
    ) -> None:
        """Places a state's parts, as `Observation` has them. `pairs` are where each average is found, and left."""
        screening, width = screening_of(spec), self.reader.width
        self._expected = expectations(spec, screening, self.reader.columns, self.ranges)
        self.screens, self._is_screen_on = bool(len(self._expected)), screening.is_on
        self._has_alarms = spec.alarms is not None
        code, constants = program.assemble()
        averages = np.array(pairs, np.int64).reshape(-1, 2)
        averaged = _readings_averaged(code, pairs, width, HELD_STEPS if self.screens else 0)
        self.computed = len(constants)
        """How many of a state's first values there are for expressions to read."""
        self._screened = offset = self.computed if screening.spares_some and width else 0
        """Where the values that are computed from screened readings begin."""
        self.has_two_halves = offset > 0
        if self.has_two_halves:
            # The first half must be just as it would be with no screen, which has no patience unless there are topics.
            as_sent = averaged * [1, 1, any(signal.topic or signal.future for signal in spec.signals.values())]
            averaged = np.r_[as_sent, averaged + np.array([offset, 0, 0])]
            code = np.r_[code, code + np.array([0, *[offset] * 4])]
            averages, constants = np.r_[averages, averages + offset], np.tile(constants, 2)
            twins = {key: offset + register for key, register in self._memory.items()}
            self._memory = {_AS_SENT + key: register for key, register in self._memory.items()} | twins
        self._sent = len(constants) if self.screens else 0
        """Where the readings as sent begin."""
        self.constants = np.r_[constants, np.full(len(self._expected), np.nan), np.zeros(len(self._expected))]
        """An observation's values before any is read or computed."""
        self.size = len(self.constants)
        scales = np.array(scaled, np.int64).reshape(-1, 3).T.copy(), self.scales
        # A stream has one latest state, so a row can be passed over only if it may be for every learner.
        clock = time, screening.is_on and not screening.spares_some, self.usual_step if time >= 0 else -1
        self.program = code, self.constants, averages, *scales, self._expected, width, offset, *clock, averaged
        """The last arguments of the kernels that compute states."""

    @property
    def sent(self) -> slice:
        """Where a state has its readings as they were sent."""
        return slice(self._sent, self._sent + self.reader.width)

    def screened(self, signals: Floats) -> Floats:
        """These states as the default learners see them. It is the same array, unless they see something else."""
        if not self.has_two_halves or are_halves_alike(signals, self._screened):
            return signals
        seen = signals.copy()
        seen[:, : self._screened] = signals[:, self._screened : self._sent]
        return seen

    def observe(
        self, reading: Reading, held: Observation | None, continuing: bool, habits: Habits | None = None
    ) -> Observation:
        """A state that is only asked about.

        `held` fills in what is missing and, when `continuing`, has the running averages to go on from.
        """
        habits = habits or self.new_habits()
        return self._observe(_floats(reading), 0, reading.indices, held, continuing, True, habits)[0]

    def start_at(
        self, numbers: Floats, cursor: int, indices: Sequence[bytes | None], held: Observation | None, habits: Habits
    ) -> tuple[Observation, int]:
        """The state in which a stream starts, from the reading at `cursor`. Also gives where the next begins."""
        return self._observe(numbers, cursor, indices, held, False, False, habits)

    def stamp(self, states: Floats, stamps: Floats | float) -> None:
        """Gives one state, or a row of them, their Unix times."""
        periods = 0.0 * stamps + self.period  # With no stamp, a state is just like one that has no clock.
        for first in {0, self._screened}:
            states[..., first + self.clock], states[..., first + self.usual_step] = stamps, periods

    def features_of(self, at: Observation) -> Features:
        return self.features.encode(at.values[None], [at.active]).row(0)

    def hear(self, answers: Floats) -> None:
        """The states that are computed next hold these as their `predictions`."""
        for first in {0, self._screened}:
            self.constants[[first + register for register in self.predictions.values()]] = answers

    def new_habits(self) -> Habits:
        return Habits(Clock.new(1), Sensor.new(len(self._expected)))

    @property
    def stream_bytes(self) -> int:
        return 8 * self.size + Clock.DTYPE.itemsize + len(self._expected) * Sensor.DTYPE.itemsize

    def average_keys(self) -> dict[int, str]:
        """By the register in which each running average is left."""
        keys = {register: key.removeprefix(_AS_SENT) for key, register in self._memory.items()}
        return {left: keys[found] for found, left in self.program[2].tolist()}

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
        is_same = match(_floats(reading), 0, last.values, self._sent, self.reader.width) >= 0
        return is_same and all(map(np.array_equal, active_in(reading.indices, last.active), last.active))

    def store(self, observation: Observation) -> dict[str, Any]:
        """An observation by name, so that it outlives this layout."""
        values = observation.values.tolist()

        def by_name(first: int) -> dict[str, list[float]]:
            return {name: values[first + at.start : first + at.stop] for name, at in self.reader.columns.items()}

        numbers, flaws = by_name(self._screened), by_name(self.size - self.reader.width) if self.screens else {}
        return {
            "numbers": numbers,
            "sent": {name: readings for name, readings in by_name(self._sent).items() if readings != numbers[name]},
            "flaws": {name: codes for name, codes in flaws.items() if any(codes)},
            "active": {n: a.tolist() for n, a in zip(self.reader.index_sizes, observation.active, strict=True)},
            "memory": {key: values[register] for key, register in self._memory.items()},
        }

    def restore(self, stored: Mapping[str, Any]) -> Observation:
        values, width = self.constants.copy(), self.reader.width
        sent = self.reader.by_column(stored["numbers"] | stored["sent"])
        values[:width] = np.where(np.isinf(sent), np.nan, sent)
        if self.screens:
            values[self._sent : self._sent + width] = sent
            flaws = self.reader.by_column(stored["flaws"])
            is_kept = np.isin(flaws, FLAWS) & ((self._expected["is_exempt"] == 0) | np.isinf(sent))
            is_kept |= (flaws == ALARMED) & self._has_alarms
            values[self._sent + width :] = np.where(is_kept, flaws, SOUND)
        if self._is_screen_on:
            values[self._screened : self._screened + width] = self.reader.by_column(stored["numbers"])

        # A spec that has changed may compute from the readings as sent what the last computed from screened ones.
        memory = {
            key.removeprefix(_AS_SENT): value for key, value in stored["memory"].items() if key.startswith(_AS_SENT)
        }
        memory = stored["memory"] | ({} if self._is_screen_on else memory)
        for key, register in self._memory.items():
            values[register] = memory.get(key, memory.get(key.removeprefix(_AS_SENT), np.nan))
        run(self.program[0], values)
        return Observation(values, self.reader.active_of(stored["active"]))

    def store_habits(self, habits: Habits) -> dict[str, Any]:
        """By name too: the signals', and the fields'."""
        columns = self.reader.columns if self.screens else {}
        packed, size = as_bytes(habits.readings).tobytes(), Sensor.DTYPE.itemsize
        readings = {name: packed[size * at.start : size * at.stop] for name, at in columns.items()}
        return {"clock": habits.clock.tobytes(), "readings": readings, "fields": _HABIT_FIELDS}

    def restore_habits(self, stored: Mapping[str, Any]) -> Habits:
        """Those of a signal whose size has changed start afresh."""
        habits = self.new_habits()
        clock, sensor = map(dtype_of, stored["fields"])
        check_fields(clock, Clock.DTYPE)
        check_fields(sensor, Sensor.DTYPE)
        parts = [(habits.clock, stored["clock"], clock)]
        for name, at in self.reader.columns.items():
            parts.append((habits.readings[at.start : at.stop], stored["readings"].get(name, b""), sensor))
        for records, packed, dtype in parts:
            if len(packed) == len(records) * dtype.itemsize:
                copy_fields(np.frombuffer(packed, dtype), records)
        return habits

    def _observe(
        self,
        numbers: Floats,
        cursor: int,
        indices: Sequence[bytes | None],
        held: Observation | None,
        continuing: bool,
        is_probe: bool,
        habits: Habits,
    ) -> tuple[Observation, int]:
        values, last, continuing = (
            np.empty(self.size),
            held.values if held else self.constants,
            continuing and bool(held),
        )
        cursor, _ = fill_state(
            values, numbers, cursor, last, continuing, is_probe, habits.clock, habits.readings, *self.program
        )
        return Observation(values, active_in(indices, held.active if held else None)), cursor


def active_in(indices: Sequence[bytes | None], held: Sequence[Indices] | None) -> list[Indices]:
    return [
        held[k] if held and packed is None else np.frombuffer(packed or b"", "<i4").astype(np.int64)
        for k, packed in enumerate(indices)
    ]


def _readings_averaged(code: Indices, averages: Sequence[tuple[int, int]], width: int, patience: int) -> Indices:
    """Rows of an average's memory, a reading that goes into it, and the steps for which that may be unavailable."""
    operands = {result: (a, b, c) for _, a, b, c, result in code.tolist()} if averages else {}
    rows: list[tuple[int, int, int]] = []
    for memory, result in averages:
        found, unread = {result}, [result]
        while unread:
            new = set(operands.get(unread.pop(), ())) - found
            found |= new
            unread += new
        rows += [(memory, register, patience) for register in found if register < width]
    return np.array(rows, np.int64).reshape(-1, 3)


def _floats(reading: Reading) -> Floats:
    return np.frombuffer(bytearray(reading.numbers))
