"""The kinds of policy that a spec can name."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, TypeAdapter, WithJsonSchema

from gvf import limits
from gvf.errors import shown
from gvf.spec.features import Bias, OneHot, Raw, Rbf, Tiles
from gvf.spec.fields import Expression, Expressions, Model, Positive, Template, quoting_hint


class DiscretePolicy(Template):
    kind: Literal["discrete"]
    probs: dict[str, Expression]


class GaussianPolicy(Template):
    kind: Literal["gaussian"]
    mean: Expressions
    std: Expressions


_ACTION_SCHEMA = TypeAdapter(str | float | list[float] | dict[str, float]).json_schema()


def _check_action(action: Any) -> Any:
    """Whether it is one of the horde's actions is checked once those are known."""
    parts = action.values() if isinstance(action, dict) else action if isinstance(action, list) else ()
    for part in (action, *parts):
        if hint := quoting_hint(part):
            raise ValueError(f"expected an action, got {shown(action)}{hint}")
    return action


class HoldPolicy(Template):
    """Always the same action, which is written as in a transition."""

    kind: Literal["hold"]
    action: Annotated[Any, AfterValidator(_check_action), WithJsonSchema(_ACTION_SCHEMA)]


class WhenPolicy(Template):
    kind: Literal["when"]
    condition: Expression


class GreedyPolicy(Template):
    """The action that `gvf` values most or, with probability `epsilon`, any."""

    kind: Literal["greedy"]
    gvf: str
    epsilon: Annotated[float, Field(ge=0, le=1)] = 0.0


class EstimatedPolicy(Model):
    """A behaviour that is fitted to the actions seen, as a function of the features."""

    kind: Literal["estimated"]


def _as_rows(weights: Any) -> Any:
    """An action of one dimension needs no outer list."""
    return [weights] if isinstance(weights, list) and not any(isinstance(row, list) for row in weights) else weights


_BasisBlock = Annotated[Bias | Raw | OneHot | Tiles | Rbf, Field(discriminator="kind")]
_Share = Annotated[float, Field(ge=0, le=1)]
_Candidates = Field(min_length=1, max_length=limits.CANDIDATES)
_Steps = Annotated[int, Field(ge=1, le=10**6)]


class SearchedPolicy(Template):
    """A Gaussian policy whose mean is linear in `basis`, and which `improve` refits to the episodes kept so far.

    Where `nu`, `cap` or `ridge` is a list, cross-validation chooses from it.
    """

    kind: Literal["searched"]
    reward: Expression = "reward"
    gamma: Annotated[float, Field(gt=0, le=1)] = 0.99
    basis: Annotated[list[_BasisBlock], Field(min_length=1)] | None = None
    weights: Annotated[list[list[float]], BeforeValidator(_as_rows)] | None = Field(None, description="Of version 0.")
    std: Positive | list[Positive] = Field(1.0, description="Of version 0.")
    min_std: Positive | list[Positive] | None = None
    method: Literal["r3", "rwr", "niw", "eiw", "piw", "aiw", "tiw"] = "r3"
    nu: _Share | Annotated[list[_Share], _Candidates] | None = None
    cap: Positive | Annotated[list[Positive], _Candidates] | None = None
    ridge: Positive | Annotated[list[Positive], _Candidates] | None = None
    folds: Annotated[int, Field(ge=2, le=10)] = 5
    offset: float = Field(0.0, description="Added to every reward in the fit, which needs none to be negative.")
    horizon: _Steps = Field(1000, description="An episode that has not ended after so many steps is cut there.")
    memory: _Steps = Field(20_000, description="How many steps of ended episodes are kept.")


def _check_is_one(behavior: Model) -> Model:
    if getattr(behavior, "each", None) is not None:
        raise ValueError("there is only one behaviour, so it takes no `each`")
    return behavior


Policy = Annotated[
    DiscretePolicy | GaussianPolicy | GreedyPolicy | HoldPolicy | WhenPolicy | SearchedPolicy,
    Field(discriminator="kind"),
]
Behavior = Annotated[
    DiscretePolicy | GaussianPolicy | GreedyPolicy | HoldPolicy | EstimatedPolicy,
    Field(discriminator="kind"),
    AfterValidator(_check_is_one),
]
