"""Calls the dense or the lazy kernel for one stream, with as little Python as a step allows."""

from collections.abc import Callable

from gvf.learners.chunk import Chunk
from gvf.learners.compiling.binding import bind
from gvf.learners.kernel import Floats
from gvf.learners.linear.kernels import threads
from gvf.learners.linear.kernels.accumulating import Fields


class KernelCall:
    def __init__(self, kernel: Callable[..., int], shares: list[Fields]) -> None:
        """`shares` has each thread's arguments, up to those that come with a chunk."""
        self._kernel, self._shares = kernel, shares
        self._last: tuple[Chunk, Floats, Floats, Callable[[], int]] | None = None

    def take(self, chunk: Chunk, start: int, stop: int, rule: Floats, answers: Floats, at: int) -> int:
        """The engine refills the same arrays for each single step, so the kernel stays bound to them."""
        last = self._last
        if last and chunk is last[0] and rule is last[1] and answers is last[2]:
            return last[3]()
        steps = (*chunk.features, chunk.before, chunk.after), start, stop, rule, answers, at
        # A longer chunk's arrays are not reused, and would be kept from being freed.
        if len(self._shares) > 1 or len(rule) > 1 or len(chunk.features.starts) > 3:
            return threads.each(self._kernel, self._shares, steps)
        self._last = chunk, rule, answers, bind(self._kernel, *self._shares[0], *steps)
        return self._last[3]()
