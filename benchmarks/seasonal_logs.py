"""The public logs that follow the day and the week, and the rows at which every method is scored."""

import itertools
import math
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gvf.learners.kernel import Floats, Indices
from gvf.learners.local_time import DAY

NAMES = ("bike.csv", "building.csv", "water.csv", "solar.csv", "house.csv", "gas-meter.csv")
# A pretrained model takes too long to ask at every row.
_LEAST_ORIGINS = 150


class SeasonalLog(NamedTuple):
    """On an even grid of times. A missing reading is NaN."""

    name: str
    times: Floats
    readings: Floats
    known_ahead: Floats
    """[rows, columns]."""

    @property
    def step(self) -> float:
        return float(self.times[1] - self.times[0])

    @property
    def day(self) -> int:
        return round(DAY / self.step)

    @property
    def horizons(self) -> tuple[int, int, int]:
        return 1, self.day // 4, self.day

    @property
    def is_meter(self) -> bool:
        return bool((np.diff(self.held) >= 0).all())

    @property
    def held(self) -> Floats:
        """The latest reading at each row. Before the first, it is the first."""
        known = np.flatnonzero(np.isfinite(self.readings))
        return self.readings[known[(np.searchsorted(known, np.arange(len(self.times)), "right") - 1).clip(0)]]

    @property
    def origins(self) -> Indices:
        """Rows of the last third that have a reading. Their stride is coprime with the day, so they meet every hour."""
        first, end = 2 * len(self.times) // 3, len(self.times) - self.day
        strides = itertools.count(max((end - first) // _LEAST_ORIGINS, 1), -1)
        rows = np.arange(first, end, next(k for k in strides if math.gcd(k, self.day) == 1))
        return rows[np.isfinite(self.readings[rows])]


def seasonal_logs(folder: Path) -> Iterator[SeasonalLog]:
    """Each file has a header, then an ISO time, the reading to forecast, and any columns that are known ahead."""
    for path in (folder / name for name in NAMES if (folder / name).exists()):
        times = np.loadtxt(path, "datetime64[s]", delimiter=",", skiprows=1, usecols=0).astype(np.float64)
        cells = np.genfromtxt(path, delimiter=",", skip_header=1)
        yield SeasonalLog(path.name, times, cells[:, 1], cells[:, 2:])


def earlier(values: Floats, rows: int) -> Floats:
    """At each row, the value so many rows before, or after if that is negative. Beyond the log it is NaN."""
    sources = np.arange(len(values)) - rows
    return np.where((sources >= 0) & (sources < len(values)), values[sources.clip(0, len(values) - 1)], np.nan)
