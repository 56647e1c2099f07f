"""`{value: x, in: span}`: x at the reading nearest that time, or as it then stood if no reading is near."""

from gvf.learners.outcomes import VALUE_THEN
from gvf.questions.form import (
    Form,
    Inputs,
    Scope,
    Target,
    ask_of,
    asked,
    bounded,
    hard_horizon,
    pause,
    quoted,
    span_and_duration,
    span_in_words,
)
from gvf.spec.models import GvfSpec


class Value(Form):
    name = "value"

    def target(self, gvf: GvfSpec) -> Target:
        return asked(gvf, VALUE_THEN)._replace(is_level=True)

    def inputs(self, field: str, gvf: GvfSpec, scope: Scope) -> Inputs:
        ask, where = ask_of(gvf), f"{field}.ask.value"
        arrived, level = bounded(scope.next_state, where, ask.subject), scope.state.number(where, ask.subject)
        return hard_horizon(field, ask, scope, arrived, level) | pause(span_and_duration(field, ask, scope)[0], scope)

    def words(self, gvf: GvfSpec) -> str:
        ask = ask_of(gvf)
        return f"What will {quoted(ask.subject)} be in {span_in_words(ask)}"
