"""Copying a horde's arrays quickly."""

from collections.abc import Mapping
from typing import Self

import numpy as np

from gvf.engine.state import State
from gvf.learners.records import as_bytes
from gvf.snapshot import Array, ArrayName


class CopyBuffer:
    """Make it beside the writer's thread: with the pages touched already, the copy is several times faster."""

    def __init__(self, size: int) -> None:
        self._words = np.full(size // 8 + 16, 0.0)

    @classmethod
    def for_arrays_of(cls, state: State) -> Self:
        compiled = state.compiled
        needed = compiled.bytes_needed(len(state.streams), state.with_traces) + state.learning.demanded_bytes
        return cls(needed - compiled.working_bytes(state.with_traces))

    def copy(self, arrays: Mapping[ArrayName, Array]) -> dict[ArrayName, Array]:
        copies, free = {}, self._words
        for name, array in arrays.items():
            words = -(-array.nbytes // 8)
            if words > len(free):  # The horde has grown since.
                copies[name] = array.copy()
                continue
            copies[name], free = np.ndarray(array.shape, array.dtype, free[:words]), free[words:]
            np.copyto(as_bytes(copies[name]), as_bytes(array))
        return copies
