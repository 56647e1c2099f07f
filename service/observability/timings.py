"""A histogram of durations that takes many equal ones at once, as a batch of steps gives."""

import bisect
import itertools
import math

_BOUNDS = (*(step * 10.0**power for power in range(-5, 1) for step in (1, 2.5, 5)), math.inf)


class Timings:
    def __init__(self) -> None:
        self._counts = [0] * len(_BOUNDS)
        self.total = 0.0

    @property
    def count(self) -> int:
        return sum(self._counts)

    def add(self, seconds: float, count: int = 1) -> None:
        self._counts[bisect.bisect_left(_BOUNDS, seconds)] += count
        self.total += seconds * count

    def buckets(self) -> list[tuple[str, float]]:
        """Cumulative counts by upper bound, as Prometheus wants them."""
        labels = ["+Inf" if bound == math.inf else f"{bound:g}" for bound in _BOUNDS]
        return list(zip(labels, itertools.accumulate(self._counts), strict=True))
