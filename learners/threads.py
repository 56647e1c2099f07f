"""Spreads a large bank's GVFs over threads. Each GVF's arithmetic stays the same, so results do too."""

import itertools
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import NamedTuple, TypeVar

from gvf.learners.kernel import Floats

Vectors = tuple[Floats, ...]
_Part = TypeVar("_Part")
_Result = TypeVar("_Result")

# With fewer GVFs or weights than this for each thread, waking one costs more than it saves.
_LEAST_GVFS = 64
_LEAST_WEIGHTS = 2**21

_count = 1
_helpers = ThreadPoolExecutor(1)


def use(count: int) -> None:
    """Let a step run on this many threads, the caller's among them."""
    global _count, _helpers
    _count, _helpers = count, ThreadPoolExecutor(max(count - 1, 1), thread_name_prefix="gvf-kernel")


class Span(NamedTuple):
    """One thread's columns."""

    start: int
    stop: int
    is_all: bool

    def cut(self, *groups: Vectors) -> list[Vectors]:
        """Each group of vectors over GVFs, for these alone. A plain tuple reaches a kernel sooner than a named one."""
        if self.is_all:
            return list(map(tuple, groups))
        return [tuple(vector[self.start : self.stop] for vector in group) for group in groups]


def spans(features: int, gvfs: int) -> list[Span]:
    count = max(min(_count, gvfs // _LEAST_GVFS, features * gvfs // _LEAST_WEIGHTS), 1)
    edges = [gvfs * k // count for k in range(count + 1)]
    return [Span(start, stop, count == 1) for start, stop in itertools.pairwise(edges)]


def each(work: Callable[[_Part], _Result], parts: Sequence[_Part]) -> _Result:
    """Does the work on all the parts at once, and returns the first part's result."""
    if len(parts) == 1:
        return work(parts[0])
    others = [_helpers.submit(work, part) for part in parts[1:]]
    try:
        result = work(parts[0])
    finally:
        wait(others)
    for other in others:
        other.result()
    return result
