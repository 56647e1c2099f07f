"""Which of an observation's values the model keeps, and how formulas of them are computed in an imagined step."""

import functools
import hashlib
import math
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import numpy as np

from gvf.actions import Actions
from gvf.engine.compiled.questions import Questions
from gvf.engine.observing.observations import Observer
from gvf.expressions.formula import Formula
from gvf.expressions.syntax import names_in
from gvf.learners.chunk import ACTION, REWARD, TERMINATED
from gvf.learners.kernel import Floats
from gvf.learners.model.spec import ModelSpec, Source
from gvf.learners.model.states import StateLayout
from gvf.spec.clock import clock_values
from gvf.spec.derived import derivation_order
from gvf.spec.models import Derived, HordeSpec, Signal
from gvf.spec.plant_model import known_ahead, simulated
from gvf.spec.what_ifs import MOST_VALUES

BEFORE, AFTER, FACTS = range(3)
"""The tables that formulas read."""
# The columns of the table FACTS. The action's numbers start at the second.
_TERMINATED, _ACTION = range(2)
# Derived signals beyond this many features are left out unless they are asked for. It bounds the width of a state.
_MOST_FEATURES = 2 * MOST_VALUES


class Extra(NamedTuple):
    """A number of a step's inputs that the model is to store with the step."""

    key: Hashable
    row: int
    gvf: int


class ModelValues:
    """The signals that features may use or plans need, the registers `asked` for, and all that those come from."""

    def __init__(
        self, spec: HordeSpec, observer: Observer, questions: Questions, actions: Actions, asked: Sequence[int] = ()
    ) -> None:
        self._spec, self._questions, self._actions = spec, questions, actions
        self._action_numbers = np.array(list(actions.position))
        """By position: what an expression reads as a discrete action."""
        self._code, self._initial, averages = observer.program[:3]
        self._readings_end = observer.reader.width
        """The registers before this one are readings."""
        self._remembered: dict[int, int] = {int(found): int(left) for found, left in averages}
        """For the register in which a running average is found, the one in which the step before left it."""
        self._signals: dict[str, Signal | Derived] = {**spec.signals, **spec.derived}
        names = [*observer.reader.columns, *derivation_order(spec)]
        self._named = {register: (name, k) for name in names for k, register in enumerate(observer.signals[name])}
        """By register: its signal, and which element of that it is."""
        self._sources = functools.cache(self._find_sources)

        planned = [*simulated(spec), *known_ahead(spec), *clock_values(spec)] if spec.model else []
        kept = self._kept([*asked, *(register for name in planned for register in observer.signals.get(name, ()))])
        readings = sorted(register for register in kept if register < self._readings_end)
        computed = sorted(kept.difference(readings))
        self.reward = len(readings)
        self.registers = np.array([*readings, -1, *computed], np.int64)
        self.column_of = {register: k for k, register in enumerate(self.registers.tolist()) if register >= 0}
        self.keys = self._keys(spec, observer)
        self.columns = {name: [self.column_of[r] for r in observer.signals.get(name, ())] for name in planned}
        """Those of each signal that plans need, and of the derived ones that it keeps."""
        derived = (name for name in spec.derived if spec.model and set(observer.signals[name]) <= kept)
        self.columns |= {name: [self.column_of[r] for r in observer.signals[name]] for name in derived}
        self.layout = self._layout(spec, actions)
        self._inputs = self._places_of_inputs()

        loads = {register: (AFTER, self.column_of[register]) for register in readings}
        loads |= {found: (BEFORE, self.column_of[left]) for found, left in self._remembered.items() if left in kept}
        self._derived = Formula(self._code, self._initial, computed).reading(loads)

    def model_spec(self, extras: Sequence[Extra] = (), clients: object = None) -> ModelSpec:
        """`clients` is all that the fits of the model's clients depend on."""
        layout = self.layout
        is_simulated = np.zeros(layout.values, bool)
        is_simulated[[column for name in simulated(self._spec) for column in self.columns[name]]] = True
        roles = [array.tolist() for array in (layout.is_input, layout.is_told, is_simulated, layout.low, layout.high)]
        source = Source(
            registers=self.registers,
            extra_rows=np.array([extra.row for extra in extras], np.int64),
            extra_gvfs=np.array([extra.gvf for extra in extras], np.int64),
            keys=self.keys,
            extra_keys=[extra.key for extra in extras],
            meaning=repr((clients, self._spec.time, self.keys, roles)),
        )
        return ModelSpec(layout, self._derive, self._duration(), is_simulated, source)

    def formula(self, outputs: Sequence[int]) -> Formula:
        """For these registers of the questions' program. It takes the tables BEFORE, AFTER and FACTS."""
        code, initial, *_ = self._questions.program
        return Formula(code, initial, outputs).reading(self._inputs)

    def facts(self, terminated: Floats, actions: Floats) -> Floats:
        facts = np.empty((len(actions), _ACTION + actions.shape[1]))
        facts[:, _TERMINATED] = terminated
        facts[:, _ACTION:] = (
            actions if self._actions.continuous else self._action_numbers.take(actions.astype(np.int64))
        )
        return facts

    def _places_of_inputs(self) -> dict[int, tuple[int, int]]:
        """For each input register of the questions' program, the table and the column that fill it."""
        scope = self._questions.scope
        places = {scope.facts[REWARD]: (AFTER, self.reward), scope.facts[TERMINATED]: (FACTS, _TERMINATED)}
        places |= {register: (FACTS, _ACTION + k) for k, register in enumerate(scope.facts[ACTION:])}
        for table, registers in zip((BEFORE, AFTER), scope.values, strict=True):
            places |= {registers[signal]: (table, k) for signal, k in self.column_of.items()}
        return places

    def _duration(self) -> Callable[[Floats, Floats], Floats] | None:
        scope = self._questions.scope
        if scope.seconds is None:
            return None
        formula = self.formula([scope.seconds])
        read = [register for register in formula.registers if any(register in values for values in scope.values)]
        if not read or not set(read) <= self._inputs.keys():
            return None
        return lambda before, after: formula(before, after, after)[0]

    def _derive(self, before: Floats, after: Floats) -> None:
        if len(self.registers) > self.reward + 1:
            after[:, self.reward + 1 :] = self._derived(before, after, after).T

    def _kept(self, asked: Sequence[int]) -> set[int]:
        features = [register for register, (name, _) in self._named.items() if self._signals[name].feature]
        needed = {register for register in features if register < self._readings_end}
        needed = needed.union(*map(self._sources, asked))
        kept = set(needed)
        for feature in features[:_MOST_FEATURES]:
            # A derived signal that nothing asks for is no reason to model further readings.
            if all(source in needed or source >= self._readings_end for source in self._sources(feature)):
                kept |= self._sources(feature)
        return kept

    def _keys(self, spec: HordeSpec, observer: Observer) -> list[Hashable]:
        meanings = _meanings(spec)
        keys: dict[int, Hashable] = dict(observer.average_keys())
        keys |= {register: (name, k, meanings[name]) for register, (name, k) in self._named.items()}
        return [keys.get(register, "reward") for register in self.registers.tolist()]

    def _layout(self, spec: HordeSpec, actions: Actions) -> StateLayout:
        size = len(self.registers)
        layout = StateLayout(
            readings=self.reward + 1,
            is_input=np.zeros(size, bool),
            is_clock=np.zeros(size, bool),
            is_told=np.zeros(size, bool),
            low=np.full(size, -math.inf),
            high=np.full(size, math.inf),
            periods=np.zeros(size),
            sources=np.eye(size, dtype=bool),
            choices=len(actions.names) or 1,
            dimensions=actions.size if actions.continuous else 0,
        )
        clock = clock_values(spec)
        for register, k in self.column_of.items():
            layout.sources[k, [self.column_of[source] for source in self._sources(register)]] = True
            if register not in self._named:  # A running average within a derived signal.
                layout.is_input[k] = True
                continue
            name, element = self._named[register]
            signal = self._signals[name]
            layout.is_input[k] = signal.feature
            layout.is_clock[k] = name in clock and element in (clock[name] or [element])
            layout.is_told[k] = isinstance(signal, Signal) and bool(signal.known_ahead)
            if signal.range:
                layout.low[k], layout.high[k] = signal.range
                layout.periods[k] = layout.high[k] - layout.low[k] if signal.wraps else 0.0
        return layout

    def _find_sources(self, register: int) -> set[int]:
        """Itself, and the readings and running averages that it is computed from."""
        if register < self._readings_end:
            return {register}
        used = Formula(self._code, self._initial, [register]).registers
        averages = {self._remembered[r] for r in used if r in self._remembered}
        return {register, *averages, *(r for r in used if r < self._readings_end)}


def _meanings(spec: HordeSpec) -> dict[str, int | str]:
    """What has to stay the same of each signal for its stored values to stay valid."""
    meanings: dict[str, int | str] = {name: signal.size or 0 for name, signal in spec.signals.items()}
    for name in derivation_order(spec):
        text = str(spec.derived[name].value)
        parts = [text, *(meanings.get(source) for source in sorted(names_in(text)))]
        meanings[name] = hashlib.sha256(repr(parts).encode()).hexdigest()
    return meanings
