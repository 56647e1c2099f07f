"""What a spec leaves out. Defaults are written into the stored spec, so later ones never change it."""

from typing import Any, NamedTuple

from gvf.errors import InvalidInput, expected, unknown
from gvf.spec.fields import check_expression, is_finite_number
from gvf.spec.models import Bias, Derived, Feature, GvfSpec, HordeSpec, Learner, Raw, Signal, Tiles
from gvf.spec.validation import gvf_field
from learners import LEARNERS
from learners.bank import Parameter


def default_features(spec: HordeSpec) -> list[Feature]:
    """A bias, tiles on each value that has a range, and the others as they are."""
    features: list[Feature] = [Bias(kind="bias")]
    signals: dict[str, Signal | Derived] = {**spec.signals, **spec.derived}
    for name, signal in signals.items():
        if signal.feature and signal.range:
            features.append(Tiles(kind="tiles", signals=[name], joint=False))
        elif signal.feature:
            features.append(Raw(kind="raw", signals=[name]))
    return features


class LearnerChoice(NamedTuple):
    kind: str
    parameters: dict[str, Any]


def learner_of(gvf: GvfSpec) -> LearnerChoice:
    learner = gvf.learner or Learner()
    return LearnerChoice(learner.kind or ("gtd" if gvf.policy else "td"), learner.parameters)


def complete_gvf(gvf: GvfSpec) -> GvfSpec:
    field = gvf_field(gvf.name)
    for key in ("cumulant", "gamma"):
        if getattr(gvf, key) is None:
            raise InvalidInput(f"{field}.{key}: this key is required")
    learner = learner_of(gvf)
    if learner.kind not in LEARNERS:
        raise InvalidInput(f"{field}.learner.kind: {unknown('learner', learner.kind, LEARNERS)}")
    declared = LEARNERS[learner.kind].parameters
    for name in learner.parameters:
        if name not in declared:
            raise InvalidInput(f"{field}.learner: {unknown(f'{learner.kind} parameter', name, declared)}")
    values = {
        name: _parameter(f"{field}.learner.{name}", parameter, learner.parameters.get(name))
        for name, parameter in declared.items()
    }
    return gvf.model_copy(update={"learner": Learner(kind=learner.kind, **values)})


def _parameter(field: str, parameter: Parameter, value: Any) -> float | str | dict[str, float]:
    if value is None:
        return {"scaled": parameter.default} if parameter.norm_power else parameter.default
    if parameter.norm_power and isinstance(value, dict) and list(value) == ["scaled"]:
        return {"scaled": _number(f"{field}.scaled", parameter, value["scaled"])}
    if parameter.per_state and isinstance(value, str):
        return check_expression(value)
    return _number(field, parameter, value)


def _number(field: str, parameter: Parameter, value: Any) -> float:
    if isinstance(value, bool) or not is_finite_number(value) or not parameter.low <= value <= parameter.high:
        raise expected(field, describe_bounds(parameter.low, parameter.high), value)
    return float(value)


def describe_bounds(low: float, high: float) -> str:
    if is_finite_number(high):
        return f"a number from {low:g} to {high:g}"
    return f"a number of at least {low:g}" if is_finite_number(low) else "a finite number"
