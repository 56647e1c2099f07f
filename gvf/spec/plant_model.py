"""Which signals a spec's `model` simulates, and which it is told."""

from gvf.errors import InvalidInput, TooLarge, shown, unknown
from gvf.spec.clock import clock_values
from gvf.spec.models import HordeSpec
from gvf.spec.what_ifs import MOST_ACTIONS, MOST_VALUES, action_count, answers_read_by, readings_modelled


def known_ahead(spec: HordeSpec) -> list[str]:
    return [name for name, signal in spec.signals.items() if signal.known_ahead]


def simulated(spec: HordeSpec) -> list[str]:
    """Unless the spec lists them: all the sensors' numbers, but for the clock and what is known ahead."""
    if spec.model is None:
        return []
    if spec.model.signals:
        return list(dict.fromkeys(spec.model.signals))
    clock = [name for name, elements in clock_values(spec).items() if elements is None]
    return [name for name, s in spec.signals.items() if not (s.indices or s.known_ahead or name in clock)]


def check_model(spec: HordeSpec) -> None:
    for name, signal in spec.signals.items():
        # An outright false leaves its `future` unused, so that a merge can turn it off.
        if signal.future and signal.known_ahead is None:
            raise InvalidInput(f"signals.{name}: expected `known_ahead: true` beside its `future`")
    for name in known_ahead(spec):
        if spec.signals[name].indices:
            raise InvalidInput(f"signals.{name}: expected `known_ahead` on numbers, not on `indices`")
    if spec.model is None:
        return
    if not spec.actions:
        raise InvalidInput("model: it needs the spec's `actions`, which a plan is made of")
    names = simulated(spec)
    if not names:
        raise InvalidInput("model: every signal is a clock, `indices` or `known_ahead`, so none is left to simulate")
    for name in names:
        if reason := _why_not_simulated(spec, name):
            raise InvalidInput(f"model.signals: {reason}")
    if (actions := action_count(spec)) > MOST_ACTIONS:
        raise TooLarge(f"model: {actions:,} actions is over its limit of {MOST_ACTIONS}")
    if (values := readings_modelled(spec, [*names, *known_ahead(spec)])) > MOST_VALUES:
        raise TooLarge(
            f"model: {values:,} readings is over its limit of {MOST_VALUES}; "
            "list fewer `signals`, and give the others `feature: false`"
        )


def _why_not_simulated(spec: HordeSpec, name: str) -> str | None:
    if name in spec.derived:
        read = answers_read_by(spec, [name])
        return f"{shown(name)} reads the answer of {shown(read[0])}, which cannot be simulated" if read else None
    if name not in spec.signals:
        return unknown("signal", name, [*spec.signals, *spec.derived])
    if spec.signals[name].indices:
        return f"{shown(name)} has `indices`, and only numbers can be simulated"
    return (
        f"{shown(name)} is `known_ahead`, so it is told and not simulated" if spec.signals[name].known_ahead else None
    )
