"""A plan that is tried on the dashboard, beside what happens if things go on as usual."""

from operator import methodcaller
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from gvf import limits
from gvf.engine.answering.simulation import Simulation, is_vector
from gvf.engine.compiled.spec import CompiledSpec
from gvf.engine.engine import AnyEngine
from gvf.engine.intake.plans import SIMULATE_KEYS
from gvf.errors import InvalidInput, TooLarge, shown
from gvf.service.observability import curves
from gvf.service.observability.catalogue import catalogue_of
from gvf.service.observability.pace import step_seconds
from gvf.spec.actions import NamedActions
from gvf.spec.asks import parse_span
from gvf.spec.plant_model import known_ahead, simulated

MOST_STAGES = 20


class Stage(BaseModel):
    """One action, held for a number of steps or for a duration."""

    action: str | list[float]
    span: str = Field(max_length=40)


class Request(BaseModel):
    """With no stages, it asks only what a plan may be made of."""

    model_config = ConfigDict(allow_inf_nan=False)
    stream: str = "default"
    signal: str | None = None
    """As the reply's `signals` name it."""
    stages: list[Stage] = Field([], max_length=MOST_STAGES)
    assumed: dict[str, float] = {}
    """The levels at which signals that are known ahead stay. The others take the stream's own future."""


class Trial:
    """It is made in the horde's thread, so that all its curves start from one step. Any thread may `report`."""

    def __init__(self, engine: AnyEngine, request: Request) -> None:
        state, compiled = engine.state, engine.state.compiled
        self._request, self._compiled = request, compiled
        self._origin = engine.origin({"stream": request.stream}, SIMULATE_KEYS)
        self._signals = _signals(compiled)
        self._label = request.signal if request.signal in self._signals else next(iter(self._signals))
        name, element = self._signals[self._label]
        sender = state.streams.get(request.stream)
        self._reading = curves.latest_reading(compiled, sender, compiled.observer.signals[name][element or 0])
        self._answers = state.learning.latest(request.stream).copy() if sender else None
        self._seconds = step_seconds(compiled, sender)

    def report(self) -> dict[str, Any]:
        compiled, consult = self._compiled, self._origin.consult
        last: list[float] | None = consult(methodcaller("last_action")) if consult else None
        held = last if last is None or compiled.actions.continuous else compiled.actions.names[int(last[0])]
        name, _ = self._signals[self._label]
        report = {
            "actions": _actions(compiled),
            "signals": list(self._signals),
            "known_ahead": [{"name": told, "unit": _unit(compiled, told)} for told in self._assumable()],
            "last_action": held,
            "step_seconds": self._seconds,
            "signal": self._label,
            "unit": _unit(compiled, name),
            "reading": self._reading,
        }
        return report | self._outcome(held) if self._request.stages else report

    def _outcome(self, held: str | list[float] | None) -> dict[str, Any]:
        stages = self._request.stages
        lengths = [self._steps_in(stage.span) for stage in stages]
        if (steps := sum(lengths)) > limits.PLAN_STEPS:
            raise TooLarge(f"The plan has {steps:,} steps, and the most is {limits.PLAN_STEPS:,}.")
        plan = [stage.action for stage, length in zip(stages, lengths, strict=True) for _ in range(length)]
        # The forecasts know nothing of an assumed level, whose effect would then look like the plan's.
        usual = None if self._request.assumed else self._usual(steps)
        planned, *holding = self._simulate([plan] if usual or held is None else [plan, [held] * steps])
        return {"lengths": lengths, "plan": planned, "usual": usual, "holding": holding[0] if holding else None}

    def _simulate(self, plans: list[list[Any]]) -> list[dict[str, Any]]:
        name, element = self._signals[self._label]
        request = {"plans": plans, "signals": [name], "future": self._future(len(plans[0])) or None}
        return [
            {key: [_pick(value, element) for value in values] for key, values in answer["signals"][name].items()}
            | {"trust": answer["trust"], "reason": answer["reason"]}
            for answer in Simulation(self._origin, request).answers()
        ]

    def _assumable(self) -> list[str]:
        spec = self._compiled.spec
        return [name for name in known_ahead(spec) if name != spec.time]

    def _future(self, steps: int) -> dict[str, list[Any]]:
        """The assumed levels. A clock that is known ahead keeps its usual pace, unless the stream has its future."""
        spec, pace, future = self._compiled.spec, self._origin.pace, {}
        for name in self._request.assumed.keys() & self._assumable():
            level, size = self._request.assumed[name], spec.signals[name].size
            future[name] = [[level] * size if size else level] * steps
        if spec.time in known_ahead(spec) and spec.time not in self._origin.future and pace:
            future[str(spec.time)] = [pace.time + pace.usual_step * (k + 1) for k in range(steps)]
        return future

    def _usual(self, steps: int) -> dict[str, Any] | None:
        """The horde's own forecasts of the signal within the plan's time, with their horizons in steps."""
        catalogue, horizons = catalogue_of(self._compiled), {}
        for in_seconds, per_step in ((False, 1.0), (True, self._seconds)):
            for ahead, place in catalogue.horizons(self._label, None, in_seconds) if per_step else ():
                horizons[round(ahead / (per_step or 1.0), 6)] = place
        # The usual step is an estimate, so a day may come to a little over 24 hourly steps.
        within = sorted((ahead, place) for ahead, place in horizons.items() if ahead <= steps + 0.5)
        usual = None if self._answers is None else curves.points(self._answers, within)
        return usual if usual and usual["ahead"] else None

    def _steps_in(self, written: str) -> int:
        try:
            span = parse_span(written)
        except ValueError as error:
            raise InvalidInput(f"How long: {error}.") from None
        if not span.is_seconds:
            return round(span.length)
        if self._seconds is None:
            raise InvalidInput(f"How long: nothing says how long a step takes, so give {shown(written)} in steps.")
        return max(round(span.length / self._seconds), 1)


def _signals(compiled: CompiledSpec) -> dict[str, tuple[str, int | None]]:
    """Each number that is simulated, by its name in an expression: its signal, and its element if that is a vector."""
    signals: dict[str, tuple[str, int | None]] = {}
    for name in simulated(compiled.spec):
        elements = {f"{name}[{k}]": (name, k) for k in range(len(compiled.model_columns[name]))}
        signals |= elements if is_vector(compiled, name) else {name: (name, None)}
    return signals


def _actions(compiled: CompiledSpec) -> dict[str, Any]:
    actions, declared = compiled.actions, compiled.spec.actions
    units = {name: one.unit for name, one in declared.root.items()} if isinstance(declared, NamedActions) else {}
    numbers = zip(actions.labels, actions.ranges, strict=True)
    return {"names": actions.names, "numbers": [{"name": n, "range": r, "unit": units.get(n)} for n, r in numbers]}


def _unit(compiled: CompiledSpec, name: str) -> str | None:
    return (compiled.spec.signals.get(name) or compiled.spec.derived[name]).unit


def _pick(value: Any, element: int | None) -> Any:
    return value if element is None else value[element]
