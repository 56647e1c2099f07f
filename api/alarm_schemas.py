"""The shapes of alarms that OpenAPI shows."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field


class Alarm(BaseModel):
    id: int = Field(description="It rises from 1 in each horde.")
    stream: str
    signal: str = Field(description="The one that it has blamed most.")
    index: int | None = Field(description="Which element, if the signal is a vector.")
    also: list[str] = Field(description="Up to ten other sensors that it is about.")
    kind: Literal["spike", "shift", "noise", "relation", "stuck"]
    reason: str = Field(description="One sentence, with what was expected and what came.")
    expected: float | None = Field(description="In the signal's unit, as `reading` is.")
    reading: float
    first: int = Field(description="The first of the stream's readings for which it was on, counted from 0.")
    last: int | None = Field(description="Null while it is on, as `ended_at` and `ending` are.")
    started_at: float = Field(description="Unix time, in seconds.")
    ended_at: float | None
    ending: Literal["recovered", "acknowledged", "became normal", "dropped"] | None


class Alarms(BaseModel):
    alarms: list[Alarm]


class Acknowledgement(BaseModel):
    model_config = ConfigDict(extra="forbid", json_schema_extra={"examples": [{"id": 1}]})
    id: int
