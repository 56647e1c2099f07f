"""The order in which a table's rows happened, and where one row does not lead to the next."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from gvf.readers.cells import Mask, Numbers, Positions, filled_forward

# A step this many times longer than nine in ten of them is a gap in the log.
GAP = 20
# Two runs of the clock that alternate this often when they are merged were not recorded as one.
_ALTERNATIONS = 5
_MOST_JITTER = 0.25
# In a table that was exported twice over, half of the steps are 0.
_MOST_TIES = 0.6

_Likeness = Callable[[Positions, Positions], Mask]


@dataclass
class Order:
    rows: Positions
    breaks: Mask
    """For each of `rows`: the stream's next row does not follow from it."""
    reversed: bool = False
    moved: int = 0
    repeats: int = 0
    restarts: list[int] = field(default_factory=list)
    gaps: list[tuple[int, float]] = field(default_factory=list)
    """The row after each, and its length."""


def in_time_order(
    rows: Positions, times: Numbers, episodes: Positions | None, are_alike: _Likeness, runs: Positions | None = None
) -> Order:
    """Of one stream's `rows`. `times`, `episodes` and the clock's `runs`, if those are known, are the whole table's."""
    steps = np.diff(times[rows][np.isfinite(times[rows])])
    order = Order(rows, np.zeros(len(rows), bool), reversed=bool((steps < 0).sum() > 3 * (steps > 0).sum()))
    rows = rows[::-1] if order.reversed else rows
    if np.isnan(times[rows]).all():
        return order
    # A row with no time stays below the row that it follows.
    known = filled_forward(times[rows])
    known[np.isnan(known)] = known[np.isfinite(known)][0]
    if runs is None and not (np.diff(known) > 0).all():
        kept = _unrepeated(rows, times[rows], episodes, are_alike)
        order.repeats, rows, known = len(rows) - int(kept.sum()), rows[kept], known[kept]
    runs = _runs(known, None if episodes is None else episodes[rows]) if runs is None else runs[rows]
    order.moved = int(((np.diff(known) < 0) & (np.diff(runs) == 0)).sum()) or int((np.diff(runs) < 0).sum())
    if order.moved:
        by_time = np.lexsort((known, runs))
        rows, known, runs = rows[by_time], known[by_time], runs[by_time]

    steps, restarts = np.diff(known), np.diff(runs) > 0
    gaps = (steps > longest_step(steps[~restarts])) & ~restarts & np.isfinite(times[rows[:-1]])
    within_episode = True if episodes is None else np.diff(episodes[rows]) == 0
    order.rows, order.breaks = rows, np.append(restarts | gaps, False)
    order.restarts = rows[1:][restarts & within_episode].tolist()
    order.gaps = list(zip(rows[1:][gaps & within_episode].tolist(), steps[gaps & within_episode].tolist(), strict=True))
    return order


def longest_step(steps: Numbers) -> float:
    """That is not a gap."""
    return GAP * float(np.quantile(steps[steps > 0], 0.9, method="lower")) if (steps > 0).any() else np.inf


def usual_rate(steps: Numbers) -> float | None:
    """Where most steps are alike it is theirs. A coarse clock's steps of 0 count, or the rows would seem slower."""
    if not (steps > 0).any():
        return None
    if np.median(steps) == 0 and len(ticks := np.flatnonzero(steps > 0)) > 1:
        # Only whole ticks tell, and not the rows before a stretch's first or after its last.
        counts, lengths = np.diff(ticks), steps[ticks[1:]]
        count = np.quantile(counts, 0.5, method="lower")
        is_whole = np.abs(counts - count) <= max(1, _MOST_JITTER * count)
        is_whole |= is_whole.mean() <= 0.5
        return float(f"{counts[is_whole].sum() / lengths[is_whole].sum():.6g}")
    alike = alike_steps(steps)
    return float(f"{1 / np.mean(alike if len(alike) else steps):.6g}")


def alike_steps(steps: Numbers) -> Numbers:
    """Those that differ only by jitter, if they are most. Otherwise none."""
    usual = np.nanmedian(steps) if len(steps) else 0.0
    alike = steps[np.abs(steps - usual) < _MOST_JITTER * usual]
    return alike if 2 * len(alike) > len(steps) else alike[:0]


def coarse_tick(steps: Numbers) -> float:
    """How far the clock moves at once, if it is too coarse to tell most rows apart. Otherwise 0."""
    return float(np.median(steps[steps > 0])) if (steps > 0).any() and np.mean(steps == 0) > _MOST_TIES else 0.0


def grouped(rows: Positions, codes: Positions) -> list[Positions]:
    """`rows` by their `codes`, which are the whole table's."""
    rows = rows[np.argsort(codes[rows], kind="stable")]
    return np.split(rows, np.flatnonzero(np.diff(codes[rows])) + 1)


def runs_of_tags(times: Numbers, tags: Positions, streams: Positions, are_alike: _Likeness) -> Positions:
    """Numbers a long table's rows by the run of the clock. It has started again if it has for most of the tags."""
    runs = np.zeros(len(times), np.int64)
    for rows in grouped(np.flatnonzero(np.isfinite(times)), streams):
        groups = grouped(rows, tags)
        orders = [in_time_order(own, times, None, are_alike) for own in groups]
        counts, direction = [len(order.restarts) for order in orders], 1 - 2 * any(o.reversed for o in orders)
        take_turns = np.count_nonzero(np.diff(tags[rows])) >= len(groups)
        if np.median(counts) >= 1 and (take_turns or min(counts) == max(counts)):
            for own, order in zip(groups, orders, strict=True):
                runs[own[::direction]] = np.cumsum(np.isin(own[::direction], order.restarts))
            if min(counts) < max(counts):  # A seldom read tag may not show it.
                runs[rows[::direction]] = np.maximum.accumulate(runs[rows[::direction]])
    return runs


def _unrepeated(rows: Positions, times: Numbers, episodes: Positions | None, are_alike: _Likeness) -> Mask:
    """A row that has another's time and readings is a copy, unless the clock is too coarse to tell rows apart."""
    labels = np.zeros(len(rows)) if episodes is None else episodes[rows]
    by_time = np.lexsort((times, labels))
    tied = np.flatnonzero((np.diff(times[by_time]) == 0) & (np.diff(labels[by_time]) == 0))
    copies = are_alike(rows[by_time[tied]], rows[by_time[tied + 1]])
    kept = np.ones(len(rows), bool)
    distinct = len(rows) - len(tied)
    if len(tied) - copies.sum() <= distinct / 50 and len(tied) <= 3 * distinct:
        kept[by_time[tied[copies] + 1]] = False
    return kept


def _runs(times: Numbers, episodes: Positions | None) -> Positions:
    """Numbers the rows by the run of the clock that they belong to. A late row starts none, and a restart does."""
    falls = np.flatnonzero(np.diff(times) < 0) + 1
    starts = np.zeros(len(times), np.int64)
    if not len(falls):
        return starts
    is_shared = len(np.unique(times)) < 0.9 * len(times)
    if episodes is not None:
        is_new = episodes[falls] != episodes[falls - 1]
        if is_new.all() and (is_shared or np.count_nonzero(np.diff(episodes)) == len(np.unique(episodes)) - 1):
            starts[falls] = 1
            return np.cumsum(starts)
        if is_shared:
            return episodes
    if is_shared and (times[falls] == times[0]).all():
        starts[falls] = 1
    elif len(falls) < len(times) / 10:
        bounds = [0, *falls.tolist(), len(times)]
        for before, fall, end in zip(bounds, bounds[1:], bounds[2:], strict=False):
            earlier, later = times[before:fall], times[fall:end]
            # As when summer time ends.
            comes_again = not is_shared and len(later) > 1 and np.isin(later[:2], earlier).all()
            starts[fall] = comes_again or len(np.unique(np.searchsorted(earlier, later))) > _ALTERNATIONS
    return np.cumsum(starts)
