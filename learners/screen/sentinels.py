"""The numbers that are written in place of a reading. One counts as such only where it lies far from the others.

A log's reader and the live screen have the same suspects, and the same measure of how far.
"""

import math
from typing import Any

import numpy as np

from gvf.learners.kernel import part

FAR = 1.0
"""In widths of the other readings' range. A suspect that is any nearer may be a real extreme."""

# The ends of integer types, and runs of nines. These come with either sign.
_SIZES = (32767.0, 32768.0, 65535.0, 2.0**31 - 1, 2.0**31, 2.0**32 - 1, 999.0, 999.9, 9999.0, 9999.9, 99999.0, 999999.0)
_CODES = (-99.0, -99.9, -99.99, -127.0, -200.0, -999.25, -999.99, -6999.0, -7999.0, -8888.0, -9999.99)
_LISTED = np.array([*_SIZES, *(-size for size in _SIZES), *_CODES])
# Beside a single other level, a suspect between these may be a setting, such as 999 for "on".
_SETTINGS = (-999.0, 9999.0)


def are_suspects(values: Any) -> Any:
    return np.isin(values, _LISTED) | _is_overload(np.abs(values))


@part
def is_suspect(x: float) -> bool:
    return bool(abs(x) in _SIZES or x in _CODES or _is_overload(abs(x)))


@part
def distance(x: float, low: float, high: float) -> float:
    """From the other readings, in widths of their range."""
    if low >= high:
        return 0.0 if x == low or _SETTINGS[0] < x < _SETTINGS[1] else math.inf
    if x < 0.0 <= low:
        return math.inf
    return max(low - x, x - high) / (high - low)


@part
def _is_overload(size: Any) -> Any:
    """An instrument's code for that, or netCDF's for no data, up to the end of float32; and the end of float64."""
    return ((size >= 9e36) & (size <= 3.5e38)) | (size >= 1e300)
