"""A request to simulate plans, checked whole. The sizes come first, so that too much is refused at once."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from gvf import limits
from gvf.actions import Actions
from gvf.engine.compiled.spec import CompiledSpec
from gvf.engine.intake.future import Future, Timed, read_future
from gvf.errors import InvalidInput, TooLarge, expected, shown, unknown
from gvf.learners.kernel import Floats
from gvf.rows import STAMP
from gvf.spec.models import HordeSpec
from gvf.spec.plant_model import simulated

SIMULATE_KEYS = dict.fromkeys(["plans", "future", "signals", "stream"]).keys()
_NUMBERS_A_VALUE = 3  # `value`, `low` and `high`.
# The usual step is an estimate. Without this share of it, a reading that is due on the hour could get the hour before.
_LATE = 0.05


class Pace(NamedTuple):
    """Where a stream's clock stands."""

    time: float
    usual_step: float
    """0 before its first step."""


class Plans(NamedTuple):
    actions: list[Floats]
    """Each plan as [steps, action size], with a discrete action as its position."""
    signals: list[str]
    told: Floats
    """As `read_told` gives it, for the longest plan."""


def read_plans(request: Mapping[str, Any], compiled: CompiledSpec, held: Future, pace: Pace | None) -> Plans:
    """`held` is the stream's own future, which stands in for the signals that the request's lacks.

    There is no `pace` where the spec has no clock, or where no plan can start.
    """
    plans = request.get("plans")
    lengths = lengths_of("plans", plans, compiled.actions, limits.SIMULATED_STEPS)
    signals = _signals(request.get("signals"), compiled.spec)
    numbers = _NUMBERS_A_VALUE * sum(lengths) * sum(len(compiled.model_columns[name]) for name in signals)
    if numbers > limits.SIMULATED_VALUES:
        raise TooLarge(
            f"plans: the answer would have {numbers:,} numbers, over the limit of {limits.SIMULATED_VALUES:,}; "
            "send fewer plans a request, or name fewer `signals`"
        )
    told = read_told(request.get("future"), held, compiled, max(lengths), pace)
    actions = [read_plan(f"plans[{k}]", plan, compiled.actions) for k, plan in enumerate(plans or ())]
    return Plans(actions, signals, told)


def lengths_of(field: str, plans: Any, actions: Actions, most_steps: int) -> list[int]:
    if not isinstance(plans, list) or not plans:
        raise expected(field, "a list of one or more plans, each a list of actions", plans)
    if _is_action(plans[0], actions):
        raise InvalidInput(
            f"{field}: expected a list of plans, got one plan, which begins with {shown(plans[0])}; send [plan]"
        )
    if len(plans) > limits.PLANS:
        raise TooLarge(f"{field}: {len(plans):,} plans is over the limit of {limits.PLANS:,} a request")
    for k, plan in enumerate(plans):
        if not isinstance(plan, list) or not plan:
            raise expected(f"{field}[{k}]", "a list of one or more actions", plan)
        if len(plan) > limits.PLAN_STEPS:
            raise TooLarge(f"{field}[{k}]: {len(plan):,} steps is over the limit of {limits.PLAN_STEPS:,} a plan")
    lengths = [len(plan) for plan in plans]
    if sum(lengths) > most_steps:
        raise TooLarge(f"{field}: {sum(lengths):,} steps in all is over the limit of {most_steps:,} a request")
    return lengths


def _is_action(value: Any, actions: Actions) -> bool:
    """A list of one number counts as a plan of one step."""
    if not isinstance(value, list):
        return isinstance(value, str | int | float | dict)
    return 1 < actions.size == len(value) and all(isinstance(number, int | float) for number in value)


def _signals(wanted: Any, spec: HordeSpec) -> list[str]:
    modelled = simulated(spec)
    if wanted is None:
        return modelled
    if not isinstance(wanted, list) or not wanted or not all(isinstance(name, str) for name in wanted):
        raise expected("signals", "a list of one or more signal names", wanted)
    names = list(dict.fromkeys(wanted))
    for name in names:
        if name in modelled:
            continue
        if name in spec.signals and spec.signals[name].known_ahead:
            raise InvalidInput(f"signals: {shown(name)} is `known_ahead`, so it is told and not simulated")
        if name in spec.signals or name in spec.derived:
            raise InvalidInput(f"signals: {shown(name)} is not modelled; list it in the spec's `model.signals`")
        raise InvalidInput(f"signals: {unknown('signal', name, modelled)}")
    return names


def read_told(sent: Any, held: Future, compiled: CompiledSpec, steps: int, pace: Pace | None) -> Floats:
    """[steps, the model's values], and NaN for all that is not known ahead."""
    assert compiled.model is not None
    own = {} if sent is None else read_future("future", sent, compiled.spec)
    future: dict[str, Floats] = {}
    # The clock comes first: if it is known ahead itself, it says when the steps will be.
    sizes, clock = compiled.observer.reader.known_ahead, str(compiled.spec.time)
    for name in sorted(sizes, key=lambda name: name != clock):
        coming = own.get(name, held.get(name, b""))
        if not isinstance(coming, Timed):
            values = np.frombuffer(coming).reshape(-1, sizes[name])
        elif pace is None:
            continue
        else:
            values = coming.at(future[clock][:, 0] if clock in future else _times(name, pace, steps))
            values = values[: np.append(np.isnan(values).any(axis=1), True).argmax()]
        if len(values) < steps:
            known = f"got {len(values):,}" if name in own else f"and the stream has {len(values) or 'none'} left"
            if isinstance(coming, Timed) and pace:
                known = (
                    f"and its `times` cover the first {len(values):,}, from the stream's time of {pace.time:.13g} "
                    f"at {pace.usual_step:.6g} s a step"
                )
            raise InvalidInput(
                f"future: {shown(name)} is `known_ahead`, so a plan of {steps:,} step(s) needs as many of its "
                f"coming values, {known}"
            )
        future[name] = values[:steps]
    told = np.full((steps, compiled.model.spec.layout.values), np.nan)
    for name, values in future.items():
        told[:, compiled.model_columns[name]] = values
    return told


def _times(name: str, pace: Pace, steps: int) -> Floats:
    if not (pace.usual_step > 0 and np.isfinite(pace.time)):
        raise InvalidInput(
            f"future: {shown(name)} has `times`, and the stream's clock has not yet shown when its next readings will "
            f"come; send another reading first, with {shown(STAMP)} if the spec's `time` is a rate, or a list with a "
            "value for each step"
        )
    return pace.time + pace.usual_step * (np.arange(1, steps + 1) + _LATE)


def read_plan(field: str, plan: list[Any], actions: Actions) -> Floats:
    rows: list[list[float]] = []
    for t, action in enumerate(plan):
        # Most steps of a plan hold the action before. Reading each anew would take a tenth of a safety filter's time.
        is_held = t and isinstance(action, str | list | dict) and action == plan[t - 1]
        rows.append(rows[-1] if is_held else actions.read(f"{field}[{t}]", action))
    return np.array(rows if actions.continuous else [[actions.position[worth]] for (worth,) in rows], np.float64)
