"""The kinds of policy that a spec can name."""

from typing import Annotated, Literal

from pydantic import Field

from gvf.spec.fields import Expression, Expressions, Model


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


Policy = Annotated[DiscretePolicy | GaussianPolicy | GreedyPolicy | WhenPolicy, Field(discriminator="kind")]
Behavior = Annotated[DiscretePolicy | GaussianPolicy | GreedyPolicy | EstimatedPolicy, Field(discriminator="kind")]
