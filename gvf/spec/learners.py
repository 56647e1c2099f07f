"""Which learner answers a GVF, with which parameters, and whether it can."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from gvf.errors import InvalidInput, expected, shown, unknown
from gvf.learners.kinds import BY_OUTCOME, DELAYED, DYNA, FORECAST, LEARNERS
from gvf.learners.learner import Learner, Parameter
from gvf.learners.linear.action_values import ActionValueBank
from gvf.learners.linear.least_squares import LeastSquaresBank
from gvf.learners.linear.own import OwnLearner, Registration
from gvf.learners.outcomes import EVENT_BY_THEN, TIME, VALUE_THEN
from gvf.questions import target_of
from gvf.questions.form import describe_bounds
from gvf.registry import registration_of
from gvf.spec import models
from gvf.spec.fields import is_finite_number
from gvf.spec.holds import lacks_density, no_ratios
from gvf.spec.models import GvfSpec, HordeSpec
from gvf.spec.policies import GreedyPolicy, WhenPolicy
from gvf.spec.validation import gvf_field
from gvf.spec.what_ifs import obstacle

# In the names of banks, which are the keys of their stored arrays.
_HARD_OUTCOMES = {VALUE_THEN: "value", EVENT_BY_THEN: "chance"}


class LearnerChoice(NamedTuple):
    kind: str
    parameters: dict[str, Any]


def learner_of(gvf: GvfSpec) -> LearnerChoice:
    """Of a GVF that is filled in."""
    learner = gvf.learner or models.Learner()
    return LearnerChoice(learner.kind or "", learner.parameters)


def has_hard_horizon(gvf: GvfSpec) -> bool:
    return gvf.ask is not None and target_of(gvf).has_hard_horizon


def learner_type(gvf: GvfSpec) -> type[Learner]:
    kind = learner_of(gvf).kind
    if kind in BY_OUTCOME:
        target = target_of(gvf)
        if learner := BY_OUTCOME[kind].get(TIME if target.is_wait else target.outcome):
            return learner
    return LEARNERS.get(kind, OwnLearner)


def registration_for(gvf: GvfSpec) -> Registration:
    """Of a GVF whose learner is not built in. Refuses one that is not installed."""
    return registration_of(f"{gvf_field(gvf.name)}.learner.kind", learner_of(gvf).kind)


def declared_parameters(gvf: GvfSpec) -> Mapping[str, Parameter]:
    learner = learner_type(gvf)
    return registration_for(gvf).parameters if learner is OwnLearner else learner.parameters


def bank_name(gvf: GvfSpec) -> str:
    """GVFs with the same one share a learner. It is the key of their stored arrays."""
    if learner_of(gvf).kind == FORECAST and has_hard_horizon(gvf):
        return f"{FORECAST} {_HARD_OUTCOMES[target_of(gvf).outcome]}"
    return column_key(gvf)


def column_key(gvf: GvfSpec) -> str:
    """Columns are sorted by it, so that a bank's are adjacent, and a horizon's too. Stored arrays have that order."""
    kind = learner_of(gvf).kind
    if kind not in (FORECAST, DELAYED):
        return kind
    target = target_of(gvf)
    if target.has_hard_horizon and (span := target.horizon):
        horizon = f"{_HARD_OUTCOMES[target.outcome]} {span.length!r} {'seconds' if span.is_seconds else 'steps'}"
        return horizon if kind == DELAYED else f"{kind} {horizon}"
    if target.is_steady:
        return kind
    return f"{kind} wait" if target.is_wait else f"{kind} until"


def learns_action_values(gvf: GvfSpec) -> bool:
    return issubclass(learner_type(gvf), ActionValueBank)


def is_least_squares(gvf: GvfSpec) -> bool:
    return issubclass(learner_type(gvf), LeastSquaresBank)


def greedy_sources(spec: HordeSpec) -> list[str]:
    """The GVFs that greedy policies name."""
    policies = (spec.behavior, *spec.policies.values())
    return sorted({policy.gvf for policy in policies if isinstance(policy, GreedyPolicy)})


def complete_learner(gvf: GvfSpec, default_kind: str, actions: int) -> GvfSpec:
    field, given = f"{gvf_field(gvf.name)}.learner", learner_of(gvf)
    kind = given.kind or default_kind
    if has_hard_horizon(gvf) and kind not in BY_OUTCOME:
        raise expected(f"{field}.kind", f"{FORECAST!r} or 'delayed', the learners of a hard horizon", kind)
    declared = declared_parameters(gvf.model_copy(update={"learner": models.Learner(kind=kind)}))
    for name in given.parameters:
        if name not in declared:
            raise InvalidInput(f"{field}: {unknown(f'{kind} parameter', name, declared)}")
    values = {
        name: _parameter(f"{field}.{name}", p, given.parameters.get(name), actions) for name, p in declared.items()
    }
    return gvf.model_copy(update={"learner": models.Learner(kind=kind, **values)})


def check_suitable(gvf: GvfSpec, spec: HordeSpec) -> None:
    field, (kind, parameters) = gvf_field(gvf.name), learner_of(gvf)
    if parameters.keys() != (declared := declared_parameters(gvf)).keys():
        raise InvalidInput(
            f"{field}.learner: it was made when {shown(kind)} had the parameters {shown(list(parameters))}, and now "
            f"they are {shown(list(declared))}; go back to that version, and give the new one a kind of its own"
        )
    if gvf.policy is not None:
        if gvf.policy not in spec.policies:
            raise InvalidInput(f"{field}.policy: {unknown('policy', gvf.policy, spec.policies)}")
        if has_hard_horizon(gvf) and kind != DYNA:
            raise expected(f"{field}.learner.kind", f"{DYNA!r} for a `value` or a `chance` with a policy", kind)
        if other := learner_type(gvf).off_policy_form:
            raise InvalidInput(f"{field}.learner.kind: {shown(kind)} is on-policy; with a policy, use {shown(other)}")
    if kind != DYNA and lacks_density(gvf, spec):
        raise InvalidInput(
            f"{field}.learner: {shown(kind)} learns by importance ratios, but {no_ratios(gvf)}; "
            f"use the default learner, {DYNA!r}, or a `gaussian` policy"
        )
    if kind == DYNA and (reason := obstacle(spec, gvf)):
        has_no_other = has_hard_horizon(gvf) or gvf.policy is None or lacks_density(gvf, spec)
        other = "" if has_no_other else "; give it `learner: {kind: gtd}`"
        raise InvalidInput(f"{field}: the learner {DYNA!r} cannot serve it, since {reason}{other}")
    if not learns_action_values(gvf):
        return
    needs = f"{field}.learner: {shown(kind)} learns action values, so it needs"
    if not isinstance(spec.actions, list):
        raise InvalidInput(f"{needs} `actions` to be a list of names")
    if isinstance(spec.policies.get(gvf.policy or ""), WhenPolicy):
        raise InvalidInput(f"{needs} a `discrete` or `greedy` policy, and {shown(gvf.policy)} is `when`")
    if spec.behavior is None and gvf.policy is None:
        raise InvalidInput(f"{needs} a `policy`, or the spec's `behavior`")
    if spec.behavior is None and parameters.get("beta", 0) not in (0, {"scaled": 0}):
        raise InvalidInput(f"{needs} the spec's `behavior` for its correction at the next state; or set `beta: 0`")


def _parameter(field: str, parameter: Parameter, value: Any, actions: int) -> float | str | dict[str, float]:
    if parameter.default is None:
        return "auto" if value in (None, "auto") else _number(field, parameter, value)
    if value is None:
        default = parameter.default * (actions if parameter.per_action else 1)
        return {"scaled": default} if parameter.norm_power else default
    if parameter.norm_power and isinstance(value, dict) and list(value) == ["scaled"]:
        return {"scaled": _number(f"{field}.scaled", parameter, value["scaled"])}
    return value if parameter.per_state and isinstance(value, str) else _number(field, parameter, value)


def _number(field: str, parameter: Parameter, value: Any) -> float:
    if isinstance(value, bool) or not is_finite_number(value) or not parameter.low <= value <= parameter.high:
        raise expected(field, describe_bounds(parameter.low, parameter.high), value)
    return float(value)
