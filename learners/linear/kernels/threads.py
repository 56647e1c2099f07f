"""Spreads a large bank's GVFs over threads. Each GVF's arithmetic stays the same, so results do too."""

import itertools
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeVar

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


# A forked child has the pool without its threads, and would wait for them for ever.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: use(_count))


def spans(features: int, gvfs: int) -> list[range]:
    """Each thread's columns."""
    count = max(min(_count, gvfs // _LEAST_GVFS, features * gvfs // _LEAST_WEIGHTS), 1)
    return list(itertools.starmap(range, itertools.pairwise(gvfs * k // count for k in range(count + 1))))


def each(work: Callable[..., _Result], shares: Sequence[Sequence[object]], common: Sequence[object]) -> _Result:
    """Calls `work` on all threads at once, with the thread's own arguments from `shares`, and then `common`.

    Returns the first thread's result.
    """
    if len(shares) == 1:
        return work(*shares[0], *common)
    first, *rest = shares
    others = [_helpers.submit(work, *own, *common) for own in rest]
    try:
        result = work(*first, *common)
    finally:
        wait(others)
    for other in others:
        other.result()
    return result
