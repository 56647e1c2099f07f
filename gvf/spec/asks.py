"""Questions in the user's own units, and the durations that they are asked over."""

import re
from typing import Annotated, Any, NamedTuple, Self

from pydantic import ConfigDict, Field, PlainSerializer, PlainValidator, WithJsonSchema, model_validator

from gvf.errors import shown
from gvf.spec.fields import Expression, Model, Positive, is_finite_number

_SECONDS = {"ms": 1e-3, "s": 1.0, "m": 60.0, "min": 60.0, "h": 3600.0, "d": 86_400.0}
_SPAN = re.compile(r"\s*([0-9]{1,12}(?:\.[0-9]{0,12})?|\.[0-9]{1,12})\s*([a-z]*)\s*")
# Each form, with the key that gives its span.
_FORMS = {"average": "over", "time_until": None, "value": "in", "chance": "within"}


class Span(NamedTuple):
    length: float
    is_seconds: bool
    """Otherwise it is in steps."""


def parse_span(span: Any) -> Span:
    length, unit = 0.0, ""
    if isinstance(span, str) and (match := _SPAN.fullmatch(span)):
        length, unit = float(match[1]), match[2]
    elif is_finite_number(span) and not isinstance(span, bool):
        length = float(span)
    if unit in _SECONDS and length > 0:
        return Span(length * _SECONDS[unit], True)
    if unit in ("", "step", "steps") and length >= 1:
        return Span(length, False)
    raise ValueError(f"expected 1 or more steps, or a duration such as 500ms, 2s, 10m or 1h, got {shown(span)}")


def _check_span(span: Any) -> Any:
    parse_span(span)
    return span if isinstance(span, str) else float(span)


WrittenSpan = Annotated[
    float | str,
    PlainValidator(_check_span),
    PlainSerializer(lambda span: span),
    WithJsonSchema({"anyOf": [{"type": "number"}, {"type": "string"}]}),
]


class Rate(Model):
    """Steps that are evenly spaced, so many a second."""

    rate: Positive


class Ask(Model):
    """One of `average` … `over`, `time_until`, `value` … `in`, `chance` … `within`. In Python, write `in_`."""

    model_config = ConfigDict(serialize_by_alias=True, validate_by_name=True)
    average: Expression | None = None
    over: WrittenSpan | None = None
    time_until: Expression | None = None
    value: Expression | None = None
    in_: WrittenSpan | None = Field(None, alias="in")
    chance: Expression | None = None
    within: WrittenSpan | None = None

    @model_validator(mode="after")
    def _has_one_form(self) -> Self:
        given = list(self.plain())
        if not any(set(given) == {form, span} - {None} for form, span in _FORMS.items()):
            *others, last = ("{" + ", ".join(filter(None, keys)) + "}" for keys in _FORMS.items())
            raise ValueError(f"expected the keys {', '.join(others)} or {last}, got {shown(given)}")
        return self

    @property
    def form(self) -> str:
        return next(form for form in _FORMS if getattr(self, form) is not None)

    @property
    def subject(self) -> float | str:
        subject: float | str = getattr(self, self.form)
        return subject

    @property
    def written_span(self) -> float | str | None:
        key = _FORMS[self.form]
        span: float | str | None = key and getattr(self, "in_" if key == "in" else key)
        return span

    @property
    def span(self) -> Span | None:
        return None if self.written_span is None else parse_span(self.written_span)
