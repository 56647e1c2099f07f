"""A horde's spec as pydantic models. A plain dict, or a YAML or JSON file, serves as well."""

from gvf.spec.actions import ActionDimension, ContinuousActions, NamedActions
from gvf.spec.asks import Ask, Rate
from gvf.spec.features import AdaptiveTiles, Averages, Bias, Ltu, OneHot, Raw, Rbf, Tiles
from gvf.spec.models import Alarms, Derived, GvfSpec, HordeSpec, Learner, PlantModel, Removals, Signal
from gvf.spec.policies import (
    DiscretePolicy,
    EstimatedPolicy,
    GaussianPolicy,
    GreedyPolicy,
    HoldPolicy,
    SearchedPolicy,
    WhenPolicy,
)
from gvf.spec.topics import ActionSource

__all__ = [
    "ActionDimension",
    "ActionSource",
    "AdaptiveTiles",
    "Alarms",
    "Ask",
    "Averages",
    "Bias",
    "ContinuousActions",
    "Derived",
    "DiscretePolicy",
    "EstimatedPolicy",
    "GaussianPolicy",
    "GreedyPolicy",
    "GvfSpec",
    "HoldPolicy",
    "HordeSpec",
    "Learner",
    "Ltu",
    "NamedActions",
    "OneHot",
    "PlantModel",
    "Rate",
    "Raw",
    "Rbf",
    "Removals",
    "SearchedPolicy",
    "Signal",
    "Tiles",
    "WhenPolicy",
]
