"""Means over independent runs, with their standard errors."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike


class Estimate(NamedTuple):
    value: float
    error: float = 0.0
    """The standard error: 0 for a number that was computed and not sampled."""

    def __str__(self) -> str:
        """To the error's second digit."""
        if not (self.error and math.isfinite(self.error) and math.isfinite(self.value)):
            return f"{self.value:.4g}"
        places = 1 - math.floor(math.log10(self.error))
        if 0 <= places <= 8:
            return f"{self.value:.{places}f} ± {self.error:.{places}f}"
        return f"{self.value:.3g} ± {self.error:.2g}"


def mean(runs: ArrayLike) -> Estimate:
    """Of one number from each of two or more runs."""
    values = np.asarray(runs, np.float64)
    if values.ndim != 1 or len(values) < 2:
        raise ValueError(f"expected one number from each of two or more runs, got shape {values.shape}")
    return Estimate(float(values.mean()), float(values.std(ddof=1) / math.sqrt(len(values))))


def paired(a: ArrayLike, b: ArrayLike) -> Estimate:
    """The mean of a − b, where each run gave both from the same data."""
    return mean(np.subtract(a, b))


def ratio(a: ArrayLike, b: ArrayLike) -> Estimate:
    """The mean of a over the mean of b, where each run gave both. The error is the delta method's."""
    below = mean(b).value
    value = float(np.divide(mean(a).value, below))
    return Estimate(value, float(np.divide(paired(a, np.multiply(value, b)).error, abs(below))))


def highest_ratio(a: ArrayLike, b: ArrayLike) -> Estimate:
    """The `ratio` of whichever column of [runs, columns] has the highest."""
    return max(ratio(*columns) for columns in zip(np.transpose(a), np.transpose(b), strict=True))
