"""Numbers for the report's charts, with no more digits than can be seen."""

import math

import numpy as np

from gvf.learners.kernel import Floats


def rounded(values: Floats) -> list[float | None]:
    """To four digits of the span of most values, however large their offset."""
    known = sorted(values[np.isfinite(values)].tolist()) or [0.0]
    # By the whole span, a receiver's few zeros before its first fix would round its track to a flat line.
    tenth = len(known) // 10
    span = known[-1 - tenth] - known[tenth] or known[-1] - known[0]
    digits = 4 - math.ceil(math.log10(span)) if 0 < span < math.inf else 12
    return [round(value, digits) if math.isfinite(value) else None for value in values.tolist()]
