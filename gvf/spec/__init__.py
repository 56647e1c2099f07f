"""A horde's spec as pydantic models. A plain dict, or a YAML or JSON file, serves as well."""

from gvf.spec.models import (
    Averages,
    Bias,
    ContinuousActions,
    Derived,
    DiscretePolicy,
    GaussianPolicy,
    GvfSpec,
    HordeSpec,
    Learner,
    OneHot,
    Raw,
    Rbf,
    Signal,
    Tiles,
    WhenPolicy,
)

__all__ = [
    "Averages",
    "Bias",
    "ContinuousActions",
    "Derived",
    "DiscretePolicy",
    "GaussianPolicy",
    "GvfSpec",
    "HordeSpec",
    "Learner",
    "OneHot",
    "Raw",
    "Rbf",
    "Signal",
    "Tiles",
    "WhenPolicy",
]
