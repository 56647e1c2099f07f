"""How much less a series of episodes says than as many independent ones, as when a slow signal runs through them."""

import math
from typing import NamedTuple

import numpy as np

from gvf.learners.kernel import Floats

_FEW = 8
_FITTED_WAVES = 2000
_FLAT_SHARE = 0.5
"""Up to this share of the corner, a wave has nearly the power of the mean itself."""
_LEAST_EVIDENCE = 3.0
"""The logarithm of a likelihood ratio."""


class Dependence(NamedTuple):
    widening: float
    """What to multiply a 95% interval by, if it was made for independent terms."""
    swings: float
    """About how many independent stretches the series' slow part has."""


INDEPENDENT = Dependence(1.0, math.inf)


def dependence(terms: Floats) -> Dependence:
    """Of the mean of a series. Its variance is the mean power of the slowest cosines, with Student's t for so few."""
    if len(terms) < _FEW or not 0.0 < np.ptp(terms) < math.inf:
        return INDEPENDENT
    scaled = (terms - terms.min()) / np.ptp(terms)
    scaled = (scaled - scaled.mean()) / scaled.std()
    # The cosine transform of a series has the sizes of the Fourier transform of the series and its mirror image.
    power = np.abs(np.fft.rfft(np.append(scaled, scaled[::-1]))[1:-1]) ** 2 / (2 * len(terms))
    corner = _corner(power[:_FITTED_WAVES] + 1e-12)
    if corner is None:
        return INDEPENDENT
    waves = max(int(_FLAT_SHARE * corner), 2)
    memory = max(float(power[:waves].mean()), 1.0)
    return Dependence(math.sqrt(memory) * _student_over_normal(waves), 0.5 * math.pi * corner)


def _corner(power: Floats) -> float | None:
    """The wave c from which the power falls, in the likeliest fit of 1/(1 + (k/c)²) + floor. None if it is flat."""
    corners, floors = np.geomspace(1.0, len(power), 24), np.geomspace(1e-6, 3.0, 16)
    shapes = 1.0 / (1.0 + np.square(np.arange(1, len(power) + 1) / corners[:, None, None])) + floors[:, None]
    misfits = np.log(shapes).mean(axis=2) + np.log((power / shapes).mean(axis=2))
    evidence = 0.5 * len(power) * (math.log(power.mean()) - misfits.min())
    if evidence > _LEAST_EVIDENCE:
        return float(corners[misfits.min(axis=1).argmin()])
    # In a long series it may fall only among faster waves than these. Independent terms have a power of 1.
    return len(power) if power.mean() > 1.0 + 3.0 * math.sqrt(2.0 / len(power)) else None


def _student_over_normal(freedom: int) -> float:
    """The ratio of their 97.5% points, by the Cornish–Fisher series: within 1% from 2 degrees of freedom on."""
    return float(np.polyval([0.811, 1.304, 1.440, 1.210, 1.0], 1.0 / freedom))
