"""The shape of a spec. What depends on other parts of it is checked when it is compiled."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, model_validator

from gvf import limits
from gvf.spec.asks import Ask, Rate
from gvf.spec.fields import Count, Expression, Expressions, Model, Name, Positive, Range


class Signal(Model):
    """One key of an observation: a number, a vector of `size` numbers, or active `indices`."""

    range: Range | None = None
    size: Annotated[int, Field(ge=1, le=limits.SIGNAL_VALUES)] | None = None
    indices: Count | None = None
    missing: Literal["reject", "hold"] = "reject"
    feature: bool = True

    @model_validator(mode="after")
    def _has_one_shape(self) -> Self:
        if self.indices and (self.size or self.range):
            raise ValueError("expected `indices` without `size` or `range`")
        return self


class Derived(Model):
    """A signal computed from the others."""

    value: Expression
    range: Range | None = None
    feature: bool = True


class ContinuousActions(Model):
    size: Annotated[int, Field(ge=1, le=1000)]


class _Template(Model):
    each: dict[str, list[Any]] | None = Field(
        None, description="Repeats the entry for every combination of these values, filling in `{key}`."
    )


class Bias(_Template):
    kind: Literal["bias"]


class _OverSignals(_Template):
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


class DiscretePolicy(Model):
    kind: Literal["discrete"]
    probs: dict[str, Expression]


class GaussianPolicy(Model):
    kind: Literal["gaussian"]
    mean: Expressions
    std: Expressions


class WhenPolicy(Model):
    kind: Literal["when"]
    condition: Expression


class GreedyPolicy(Model):
    """The action that `gvf` values most or, with probability `epsilon`, any."""

    kind: Literal["greedy"]
    gvf: str
    epsilon: Annotated[float, Field(ge=0, le=1)] = 0.0


class EstimatedPolicy(Model):
    """A behaviour that is fitted to the actions seen, as a function of the features."""

    kind: Literal["estimated"]


class Learner(Model):
    """A learner's `kind`, and its parameters as further keys. In Python, write `lambda_`."""

    model_config = ConfigDict(extra="allow")
    kind: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _rename_lambda(cls, data: Any) -> Any:
        if isinstance(data, dict) and "lambda_" in data:
            return {"lambda" if key == "lambda_" else key: value for key, value in data.items()}
        return data

    @property
    def parameters(self) -> dict[str, Any]:
        return self.model_extra or {}


class GvfSpec(_Template):
    """A question and the learner that answers it. A new GVF needs `cumulant` and `gamma`, or `ask`."""

    name: Name
    cumulant: Expression | None = None
    gamma: Expression | None = None
    terminal: Expression | None = None
    ask: Ask | None = None
    policy: str | None = None
    learner: Learner | None = None
    watch: bool | None = None


QUESTION_FIELDS = ("cumulant", "gamma", "terminal", "ask", "policy")

Feature = Annotated[Bias | Raw | OneHot | Tiles | AdaptiveTiles | Rbf | Averages, Field(discriminator="kind")]
Policy = Annotated[DiscretePolicy | GaussianPolicy | GreedyPolicy | WhenPolicy, Field(discriminator="kind")]
Behavior = Annotated[DiscretePolicy | GaussianPolicy | GreedyPolicy | EstimatedPolicy, Field(discriminator="kind")]
# In YAML, a bare `bump:` is null.
_SignalOrNull = Annotated[Signal, BeforeValidator(lambda signal: {} if signal is None else signal)]


class Removals(Model):
    """What to take out of an existing horde. Names that it does not have are passed over."""

    signals: list[str] = []
    policies: list[str] = []


class HordeSpec(Model):
    """A named set of GVFs that share one observation layout and one feature map."""

    signals: dict[Name, _SignalOrNull] = {}
    derived: dict[Name, Derived] = {}
    time: str | Rate | None = None
    actions: Annotated[list[Name], Field(min_length=1, max_length=10_000)] | ContinuousActions | None = None
    features: Annotated[list[Feature], Field(min_length=1)] | None = None
    behavior: Behavior | None = None
    policies: dict[Name, Policy] = {}
    gvfs: list[GvfSpec] = []
    remove: Removals | None = None
