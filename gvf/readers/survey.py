"""The range and trend of every column, and the numbers that loggers write in place of a reading."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from gvf.learners.screen import sentinels
from gvf.readers.cells import Numbers, filled_forward
from gvf.readers.columns import Column

# In widths of the other readings' range. A suspect that is any nearer may be real, whatever it is in other columns.
_APART = 0.1


def survey(columns: Sequence[Column], blocks: Iterable[Numbers], find_sentinels: bool) -> None:
    """`blocks` are [rows, columns], in the order whose trends are wanted."""
    counts = np.zeros((6, len(columns)), np.int64)
    low, high, last = (np.full(len(columns), np.nan) for _ in range(3))
    suspects: Counter[tuple[int, float]] = Counter()
    for block in blocks:
        block = np.where(np.isfinite(block), block, np.nan)
        known, held = ~np.isnan(block), filled_forward(np.vstack((last, block)))
        with np.errstate(over="ignore"):
            steps = np.diff(held, axis=0)
        tests = known, steps > 0, steps < 0, steps == 1, steps == -1, known & (block != np.floor(block))
        counts += [test.sum(axis=0) for test in tests]
        if find_sentinels and (odd := sentinels.are_suspects(block)).any():
            suspects.update(zip(np.nonzero(odd)[1].tolist(), block[odd].tolist(), strict=True))
            block[odd] = np.nan
        low, high, last = np.fmin(low, np.fmin.reduce(block)), np.fmax(high, np.fmax.reduce(block)), held[-1]
    for k, column in enumerate(columns):
        column.numbers, column.rises, column.falls, ups, downs, fractions = counts[:, k].tolist()
        column.by_one, column.is_whole, column.sentinels = max(ups, downs), not fractions, {}
        column.low, column.high = (np.inf, -np.inf) if np.isnan(low[k]) else (float(low[k]), float(high[k]))
    _judge(columns, suspects)


def _judge(columns: Sequence[Column], suspects: Counter[tuple[int, float]]) -> None:
    """A suspect is a sentinel where it lies far from the other readings, or is apart from them and far elsewhere."""
    distances = {(k, value): sentinels.distance(value, columns[k].low, columns[k].high) for k, value in suspects}
    proven = {value for (_, value), distance in distances.items() if distance > sentinels.FAR}
    for (k, value), count in suspects.items():
        column = columns[k]
        if distances[k, value] > (_APART if value in proven else sentinels.FAR) and "reward" not in column.words:
            column.sentinels[value] = count
        else:
            column.low, column.high = min(column.low, value), max(column.high, value)
