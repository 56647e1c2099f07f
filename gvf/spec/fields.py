"""The base model and the field types that specs are made of."""

import math
import sys
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    PlainValidator,
    WithJsonSchema,
    model_validator,
)

from gvf import limits
from gvf.errors import shown, unknown


class Model(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, data: Any) -> Any:
        if isinstance(data, dict) and cls.model_config["extra"] == "forbid":
            for key in data:
                if key in cls.model_fields:
                    continue
                if key not in (known := [field.alias or name for name, field in cls.model_fields.items()]):
                    raise ValueError(unknown("key", key, known))
        return data

    def given(self) -> dict[str, Any]:
        """The fields that were written out, rather than left to their defaults."""
        return {name: getattr(self, name) for name in self.model_fields_set}

    def plain(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_none=True)


def is_finite_number(value: object) -> bool:
    return isinstance(value, int | float) and abs(value) <= sys.float_info.max


def check_expression(value: Any) -> float | str:
    if isinstance(value, str):
        return value
    if is_finite_number(value):
        return float(value)
    raise ValueError(f"expected a finite number or an expression, got {shown(value)}{quoting_hint(value)}")


def quoting_hint(value: Any) -> str:
    """YAML reads a bare {name} as a mapping."""
    is_bare = isinstance(value, dict) and list(value.values()) == [None]
    return '; in YAML, put a placeholder in quotes: "{name}"' if is_bare else ""


def _check_expressions(value: Any) -> float | str | list[float | str] | dict[str, float | str]:
    if isinstance(value, dict) and not quoting_hint(value):
        return {str(name): check_expression(item) for name, item in value.items()}
    return [check_expression(item) for item in value] if isinstance(value, list) else check_expression(value)


def _check_name(name: str) -> str:
    if not limits.is_name(name):
        raise ValueError(f"expected {limits.NAME_RULE}, got {shown(name)}")
    return name


def _check_range(bounds: list[float]) -> list[float]:
    if len(bounds) != 2 or not 0 < bounds[1] - bounds[0] < math.inf:
        raise ValueError(f"expected [low, high] with low below high, got {shown(bounds)}")
    return bounds


_ONE = {"anyOf": [{"type": "number"}, {"type": "string"}]}
Expression = Annotated[float | str, PlainValidator(check_expression), WithJsonSchema(_ONE)]
Expressions = Annotated[
    float | str | list[float | str] | dict[str, float | str],
    PlainValidator(_check_expressions),
    WithJsonSchema(
        {"anyOf": [_ONE, {"type": "array", "items": _ONE}, {"type": "object", "additionalProperties": _ONE}]}
    ),
]
Name = Annotated[str, AfterValidator(_check_name)]
Range = Annotated[list[float], AfterValidator(_check_range)]
Count = Annotated[int, Field(ge=1, le=limits.FEATURES)]
Positive = Annotated[float, Field(gt=0)]
Unit = Annotated[str, Field(max_length=40)]


class Template(Model):
    each: dict[str, list[Any]] | None = Field(
        None, description="Repeats the entry for every combination of these values, filling in `{key}`."
    )
