"""A request to choose a plan, checked whole. The sizes come first, so that too much is refused at once."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gvf import limits
from gvf.engine.compiled.goal import compile_goal
from gvf.engine.compiled.spec import CompiledSpec
from gvf.engine.intake.future import Future
from gvf.engine.intake.plans import Pace, lengths_of, read_plan, read_told
from gvf.errors import InvalidInput, TooLarge, expected, shown
from gvf.learners.control.question import Question
from gvf.learners.kernel import Floats
from gvf.spec.asks import Rate, parse_span
from gvf.spec.fields import is_finite_number

CHOOSE_KEYS = dict.fromkeys(["minimize", "horizon", "keep", "risk", "candidates", "future", "stream"]).keys()
_USUAL_RISK = 0.05


def read_choice(request: Mapping[str, Any], compiled: CompiledSpec, held: Future, pace: Pace | None) -> Question | None:
    """None where the horizon is a time, and the stream's clock has not yet shown how many steps that is."""
    risk, actions = _risk(request.get("risk")), compiled.actions
    minimize, keep = request.get("minimize"), request.get("keep")
    if not (isinstance(minimize, str) or is_finite_number(minimize)):
        raise expected("minimize", "an expression for the cost of a step, in quotes", minimize)
    if not isinstance(keep, str | None):
        raise expected("keep", 'a condition in quotes, such as "temp >= 19"', keep)
    plans = request.get("candidates")
    lengths = [] if plans is None else lengths_of("candidates", plans, actions, limits.CANDIDATE_STEPS)
    steps = _steps(request.get("horizon"), compiled, pace)
    goal = compile_goal(compiled, minimize, 1.0 if keep is None else keep)  # type: ignore[arg-type]
    if steps is None:
        return None
    for k, length in enumerate(lengths):
        if length != steps:
            raise InvalidInput(f"candidates[{k}]: expected {steps:,} action(s), as `horizon` says, got {length:,}")
    if plans is None and steps * actions.size > limits.SEARCHED_NUMBERS:
        raise TooLarge(
            f"horizon: {steps:,} steps of {actions.size} actions is over the limit of {limits.SEARCHED_NUMBERS:,} "
            "numbers for a search; look less far ahead, or give `candidates`"
        )
    told = read_told(request.get("future"), held, compiled, steps, pace)
    candidates = plans and np.array([read_plan(f"candidates[{k}]", plan, actions) for k, plan in enumerate(plans)])
    ranges: Floats = np.array([bounds or (-np.inf, np.inf) for bounds in actions.ranges]).reshape(-1, 2)
    return Question(goal, risk, told, candidates, ranges)


def _risk(risk: Any) -> float:
    if risk is None:
        return _USUAL_RISK
    if isinstance(risk, bool) or not is_finite_number(risk) or not 0 <= risk <= 1:
        raise expected("risk", f"a chance from {limits.LEAST_RISK} to 1, such as 0.05 for 5%", risk)
    if risk < limits.LEAST_RISK:
        raise InvalidInput(
            f"risk: the stored steps cannot show a chance as small as {shown(risk)}; "
            f"ask for {limits.LEAST_RISK} or more, and leave room in `keep`"
        )
    return float(risk)


def _steps(horizon: Any, compiled: CompiledSpec, pace: Pace | None) -> int | None:
    try:
        length, is_seconds = parse_span(horizon)
    except ValueError as error:
        raise InvalidInput(f"horizon: {error}") from None
    if is_seconds:
        time = compiled.spec.time
        if time is None:
            raise InvalidInput(
                f"horizon: {shown(horizon)} is a time, and the spec has no `time`; add it, or give steps"
            )
        step = 1 / time.rate if isinstance(time, Rate) else pace.usual_step if pace else 0.0
        if not step > 0:
            return None
        length = max(np.rint(length / step), 1.0)
    elif length % 1:
        raise expected("horizon", "a whole number of steps, or a time such as 6h", horizon)
    if length > limits.HORIZON:
        raise TooLarge(f"horizon: {length:,.0f} steps is over the limit of {limits.HORIZON:,}")
    return int(length)
