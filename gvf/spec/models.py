"""The shape of a spec. What depends on other parts of it is checked when it is compiled."""

from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import BeforeValidator, ConfigDict, Field, model_validator

from gvf import limits
from gvf.spec.actions import DeclaredActions
from gvf.spec.asks import Ask, Rate
from gvf.spec.features import Feature
from gvf.spec.fields import Count, Expression, Model, Name, Positive, Range, Template, Unit
from gvf.spec.policies import Behavior, Policy
from gvf.spec.time_zones import TimeZone
from gvf.spec.topics import ActionSource, Address, FutureSource


class Signal(Model):
    """One key of an observation: a number, a vector of `size` numbers, or active `indices`."""

    range: Range | None = None
    size: Annotated[int, Field(ge=1, le=limits.SIGNAL_VALUES)] | None = None
    indices: Count | None = None
    missing: Literal["reject", "hold"] = "reject"
    feature: bool = True
    wraps: bool | None = Field(None, description="Its `range` is a circle: an angle, a heading, the hour.")
    screen: bool | None = Field(None, description="False has every reading of it believed.")
    known_ahead: bool | None = Field(None, description="Its coming values are told, as a `future`.")
    unit: Unit | None = Field(None, description="For display.")
    topic: Address | None = Field(None, description="Where a recording or a bridge finds it.")
    field: Address | None = Field(None, description="Its path within the topic's messages.")
    future: FutureSource | None = Field(None, description="Where a bridge finds its coming values.")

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
    wraps: bool | None = None
    unit: Unit | None = None


class PlantModel(Model):
    """Has the horde learn how signals move under the actions, for `simulate` and `choose`."""

    signals: Annotated[list[Name], Field(min_length=1)] | None = Field(None, description="All of them, if unset.")


class Alarms(Model):
    """Has the horde watch its signals, and say when one is unlike itself."""

    per_1000_steps: Annotated[float, Field(gt=0, le=100)] = Field(1.0, description="The false alarms to aim for.")
    causes: list[Name] | None = Field(None, description="Signals that explain the others, and are never blamed.")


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


class GvfSpec(Template):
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

# In YAML, a bare `bump:` is null.
_SignalOrNull = Annotated[Signal, BeforeValidator(lambda signal: {} if signal is None else signal)]


class Removals(Model):
    """What to take out of an existing horde. Names that it does not have are passed over."""

    signals: list[str] = []
    policies: list[str] = []
    model: bool = False
    alarms: bool = False


class Screening(NamedTuple):
    """All that the screen takes from a horde's GVFs."""

    is_on: bool
    spares_some: bool
    """Some GVFs are given the readings as sent even so."""
    conditions: tuple[str, ...]
    """Those that the questions test."""
    cumulants: tuple[str, ...]


class HordeSpec(Model):
    """A named set of GVFs that share one observation layout and one feature map."""

    description: Annotated[str, Field(max_length=500)] | None = Field(None, description="Shown on the dashboard.")
    signals: dict[Name, _SignalOrNull] = {}
    derived: dict[Name, Derived] = {}
    time: str | Rate | None = None
    time_zone: TimeZone | None = Field(None, description="For the rhythm of days and weeks. UTC, if unset.")
    stamp: Name | None = Field(None, description="A key of observations that has their stamp, besides `@time`.")
    actions: DeclaredActions | None = None
    action_from: ActionSource | None = None
    silent_after: dict[str, Positive] | None = Field(None, description="Seconds for which a topic's reading holds.")
    features: Annotated[list[Feature], Field(min_length=1)] | None = None
    behavior: Behavior | None = None
    policies: dict[Name, Policy] = {}
    gvfs: list[GvfSpec] = []
    model: PlantModel | None = None
    alarms: Alarms | None = None
    precision: Literal["float64", "float32"] | None = Field(None, description="How weights and traces are stored.")
    screen: bool | None = Field(
        None, description="Whether to leave faulty readings out. Only default learners do, if unset."
    )
    remove: Removals | None = None

    _screening_of_whole: Screening | None = None
    """Set where `gvfs` are only some of the horde's."""
