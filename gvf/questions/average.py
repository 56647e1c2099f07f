"""`{average: x, over: span}`: the coming values of x, each weighted by how soon it comes."""

import contextlib

from gvf.errors import InvalidInput
from gvf.expressions.program import Op
from gvf.learners.outcomes import SUM
from gvf.questions.form import (
    Form,
    Inputs,
    Scope,
    Target,
    ask_of,
    asked,
    bounded,
    pause,
    quoted,
    span_and_duration,
    span_in_words,
)
from gvf.spec.models import GvfSpec


class Average(Form):
    name = "average"

    def target(self, gvf: GvfSpec) -> Target:
        return asked(gvf, SUM)._replace(is_level=True)

    def inputs(self, field: str, gvf: GvfSpec, scope: Scope) -> Inputs:
        ask, emit, constant = ask_of(gvf), scope.program.emit, scope.program.constant
        span, duration = span_and_duration(field, ask, scope)
        subject = bounded(scope.outcome, f"{field}.ask.average", ask.subject)
        fading = emit(Op.EXP, emit(Op.DIVIDE, duration, constant(-span.length)))
        gamma = fading if span.is_seconds else constant(1.0 - 1.0 / span.length)
        inputs = {"cumulant": constant(0.0), "terminal": subject, "gamma_next": gamma}
        # A model imagines no silences. Nor is there anything to hold of a subject that reads the action or the reward.
        with contextlib.suppress(InvalidInput):
            if gvf.policy is None and (silent := pause(span, scope)):
                held = scope.state.number(field, ask.subject)
                inputs |= silent | {"terminal": emit(Op.CHOOSE, silent["is_pause"], held, subject)}
        return inputs

    def words(self, gvf: GvfSpec) -> str:
        ask = ask_of(gvf)
        return f"What will {quoted(ask.subject)} average over about the next {span_in_words(ask)}"
