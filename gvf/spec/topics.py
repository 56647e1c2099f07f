"""Where a recording or a bridge finds the action and the futures, and how it says that a signal has no reading."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from gvf.errors import InvalidInput, unknown
from gvf.spec.asks import WrittenSpan
from gvf.spec.fields import Model, Name

UNAVAILABLE = "unavailable"
"""In place of a reading. Unlike null, it is never refused, and the last value never stands in for it."""

Address = Annotated[str, Field(min_length=1, max_length=1000)]
_Paths = Address | Annotated[list[Address], Field(min_length=1, max_length=100)]


class FutureSource(Model):
    """The topic that carries a signal's forecast or schedule. A `*` in a path stands for each element of a list."""

    topic: Address | None = Field(None, description="The signal's own, if unset.")
    field: _Paths | None = Field(None, description="The path of the values. Several are joined end to end.")
    times: _Paths | None = Field(None, description="Likewise, that of their times.")
    every: WrittenSpan | None = Field(None, description="How far apart values with no times are. A step, if unset.")

    @model_validator(mode="after")
    def _is_timed_one_way(self) -> Self:
        if self.times and self.every:
            raise ValueError("expected `times` or `every`, got both")
        if self.times and len(self.time_fields) != len(self.fields):
            raise ValueError("expected as many paths in `times` as in `field`")
        return self

    @property
    def fields(self) -> list[str | None]:
        return [*self.field] if isinstance(self.field, list) else [self.field]

    @property
    def time_fields(self) -> list[str | None]:
        return [*self.times] if isinstance(self.times, list) else [self.times]


class ActionSource(Model):
    """The topic that carries the robot's commands."""

    topic: Name
    field: Name | Annotated[list[Name], Field(min_length=1)] | None = Field(
        None, description="Holds an action's name or number, or the numbers of a command."
    )
    nearest: Annotated[dict[Name, Annotated[list[float], Field(min_length=1)]], Field(min_length=1)] | None = Field(
        None, description="Each named action's command. A command counts as the action that it is nearest to."
    )

    @model_validator(mode="after")
    def _commands_are_alike(self) -> Self:
        if self.nearest and len(set(map(len, self.nearest.values()))) > 1:
            raise ValueError("expected the same number of values for each action in `nearest`")
        return self

    @property
    def fields(self) -> list[str | None]:
        return [*self.field] if isinstance(self.field, list) else [self.field]

    def check(self, actions: object) -> None:
        """That it suits the spec's `actions`."""
        if actions is None:
            raise InvalidInput("action_from: expected the spec to have `actions`, got none")
        names = actions if isinstance(actions, list) else []
        for name in self.nearest or ():
            if name not in names:
                raise InvalidInput(f"action_from.nearest: {unknown('action', name, names)}")
        if names and not self.nearest and len(self.fields) > 1:
            raise InvalidInput("action_from.nearest: expected each action's values of the fields, got none")
