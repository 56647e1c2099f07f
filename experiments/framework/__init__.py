"""What every experiment is written with."""

from experiments.framework.figures import band, panels
from experiments.framework.results import Claim, MissingData, Result, Settings, Verdict
from experiments.framework.statistics import Estimate, mean, paired, ratio
from experiments.framework.sweeps import Sweep, grid, sparse

__all__ = [
    "Claim",
    "Estimate",
    "MissingData",
    "Result",
    "Settings",
    "Sweep",
    "Verdict",
    "band",
    "grid",
    "mean",
    "paired",
    "panels",
    "ratio",
    "sparse",
]
