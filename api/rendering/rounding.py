"""Numbers for the report's charts, with no more digits than can be seen."""

import math

import numpy as np

from gvf.learners.kernel import Floats


def rounded(values: Floats) -> list[float | None]:
    """To four digits of the values' span, however large their offset."""
    known = values[np.isfinite(values)].tolist()
    span = max(known) - min(known) if known else 0.0
    digits = 4 - math.ceil(math.log10(span)) if 0 < span < math.inf else 12
    return [round(value, digits) if math.isfinite(value) else None for value in values.tolist()]
