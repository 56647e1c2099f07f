"""What the scores take, and the arithmetic of signals that wrap."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gvf.learners.kernel import Floats, Indices, kernel

LEAST_EVIDENCE = 10
ARCS = 64


class Steps(NamedTuple):
    """A batch of messages. The tables are [messages, GVFs], and from `cumulant` on are about the step into each."""

    row: Indices
    """Counted from 1, in the order learned."""
    rows_left: Indices
    """In the message's stream, from this one on."""
    stream: Indices
    is_last: NDArray[np.bool_]
    """No step follows from the state."""
    held: NDArray[np.bool_]
    """The log had no new reading of what the GVF is about."""
    predictions: Floats
    cumulant: Floats
    gamma: Floats
    rho: Floats
    live: Floats
    """0 where there was no step, or the GVF skipped it."""
    level: Floats
    duration: Floats
    grace: Floats
    """These three are for hard horizons, as in `gvf.questions.form.hard_horizon`."""


@kernel
def arc_of(value: float, period: float) -> int:
    return min(int(value / period % 1.0 * ARCS), ARCS - 1)


def spread_on_circle(counts: Floats, period: float) -> float:
    """The error of the best constant, round the circle, for values with these counts in each of its arcs."""
    offsets = (np.arange(ARCS)[:, None] - np.arange(ARCS) + ARCS // 2) % ARCS - ARCS // 2
    return float(np.sqrt((offsets**2 @ counts).min() / max(counts.sum(), 1) + 1 / 3) * period / ARCS)
