"""The kinds of feature that a spec can list."""

from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from gvf.spec.fields import Count, Model, Positive, Template

_Share = Annotated[float, Field(ge=0, le=1)]
_Steps = Annotated[int, Field(ge=1, le=10**9)]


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


class SparsityAdaptation(Model):
    frequency: _Share = Field(0.2, description="How often each unit should fire; 0 leaves it free.")
    density: _Share = Field(0.2, description="The share of units that should fire at once; 0 leaves it free.")
    tolerance: _Share = 0.05
    protect: _Share = Field(0.6, description="The share of units, the most useful, that is left as it is.")


class InputGradient(Model):
    alpha: Annotated[float, Field(gt=0, le=1000)] = 0.01
    slope: Annotated[float, Field(gt=0, le=1000)] = 2.0
    sign: bool = Field(True, description="Use the sign of each output weight in place of the weight.")


class FeatureSearch(Model):
    tester: Literal["magnitude", "trace", "step-size"] = "trace"
    rate: _Share = Field(0.002, description="The share of units replaced in a step, on average.")
    every: _Steps = Field(25, description="Steps from one round of replacements to the next.")
    maturity: _Steps = Field(50, description="The age from which any unit may be replaced; 1000 for `step-size`.")
    decay: Annotated[float, Field(ge=0, lt=1)] = 0.99
    quantile: _Share = 0.5
    adapt: SparsityAdaptation | None = None
    gradient: InputGradient | None = None

    @model_validator(mode="before")
    @classmethod
    def _leave_maturity_to_step_sizes(cls, data: Any) -> Any:
        return {"maturity": 1000} | data if isinstance(data, dict) and data.get("tester") == "step-size" else data


class Ltu(_OverSignals):
    """Random linear threshold units. With `search`, the least useful are replaced as the horde learns."""

    kind: Literal["ltu"]
    count: Count = 1000
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0
    match: _Share | Annotated[list[_Share], Field(min_length=2, max_length=2)] | None = Field(
        None, description="A unit fires where more than this share of the values match its signs; or a range of shares."
    )
    search: FeatureSearch | None = None

    @property
    def learns_step_sizes(self) -> bool:
        return self.search is not None and self.search.tester == "step-size"


Feature = Annotated[Bias | Raw | OneHot | Tiles | AdaptiveTiles | Rbf | Averages | Ltu, Field(discriminator="kind")]
