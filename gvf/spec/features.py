"""The kinds of feature that a spec can list."""

from typing import Annotated, Literal

from pydantic import Field

from gvf.spec.fields import Count, Positive, Template


class Bias(Template):
    kind: Literal["bias"]


class _OverSignals(Template):
    signals: Annotated[list[str], Field(min_length=1)]


class Raw(_OverSignals):
    kind: Literal["raw"]


class OneHot(_OverSignals):
    kind: Literal["one-hot"]
    bins: Count | None = None


class Tiles(_OverSignals):
    kind: Literal["tiles"]
    tilings: Annotated[int, Field(ge=1, le=1024)] = 8
    tiles: Count = 8
    joint: bool = Field(True, description="One grid over all the values, or one for each.")
    max_features: Count = 16_384


class AdaptiveTiles(_OverSignals):
    """Tiles on each value, around its running mean and spread, so that it needs no range."""

    kind: Literal["adaptive-tiles"]
    tilings: Annotated[int, Field(ge=1, le=1024)] = 8
    tiles: Count = 24


class Rbf(_OverSignals):
    kind: Literal["rbf"]
    centers: Count | Annotated[list[list[float] | float], Field(min_length=1)] = 8
    width: Positive | list[Positive] | None = None


class Averages(_OverSignals):
    kind: Literal["averages"]
    decays: Annotated[list[Annotated[float, Field(ge=0, lt=1)]], Field(min_length=1)] = [0.5, 0.9, 0.99]


Feature = Annotated[Bias | Raw | OneHot | Tiles | AdaptiveTiles | Rbf | Averages, Field(discriminator="kind")]
