"""When an outcome is due, and which states wait for theirs. All who wait for an outcome use these rules.

Each has a queue of its own, because each must keep something else until the outcome comes, and can afford another size:

    scoring         an answer and its interval, for every GVF and stream, so only 8
    the forecaster  the inputs of its regressions, in a ring of 32 that spans the horizon
    `events`        the inputs of its trees. A wait has no horizon, so neighbours are merged as it grows
    `delayed`       whole feature vectors, in a ring of 256 that a bank's GVFs share
    what-ifs        nothing: an imagined rollout runs on until its outcome is due
    `gvf replay`    every answer, since its report is exact

A discounted sum never ends, so each completes it with an estimate once little of its weight is left. Scores do so at
`KNOWN`. The forest and what-ifs wait longer, since they learn from the result, and a what-if has no estimate to add.
The forecaster waits far less, so as to follow a change soon. Each has that share among its constants.

The functions take numbers in a kernel, and numbers or arrays in plain Python.
"""

from typing import Any

from gvf.learners.kernel import part

# A share of a step. Differences of Unix times are rounded, so ten steps of 0.1 s could otherwise fall short of 1 s, and
# an episode that ends there would lose its outcome.
_SLACK = 1e-3
GRACE = 0.5
"""A horizon ends at the nearest reading, within this share of a usual step. Were it the first reading after, the least
jitter in a clock would add a step to half of the outcomes, and a long silence would add its whole length."""
PAUSE = 10.0
"""A step of more than this many usual ones is a silence. With fewer, an uneven clock's own steps would be."""
KNOWN = 0.05
"""A return can be scored once its discounts have come to this. With more left, an answer would be judged by itself."""
GOLDEN_RATIO = 0.6180339887498949
"""Its multiples, modulo 1, spread evenly and never repeat. Sampling by them passes over no phase of a cycle."""


@part
def is_due(left: Any, duration: Any) -> Any:
    """Whether a step of this duration, after which so much time is `left`, has reached the horizon."""
    return left <= _SLACK * duration


@part
def is_late(left: Any, grace: Any) -> Any:
    """Whether it ended so long after the horizon that what held before it is the outcome."""
    return left < -(1.0 + _SLACK) * grace


@part
def is_nearest(left: Any, duration: Any) -> Any:
    """`is_due`, where the next step is known to be as long, and would be late."""
    return is_late(left - duration, GRACE * duration)


@part
def has_elapsed(elapsed: float, span: float) -> bool:
    return elapsed >= span * (1.0 - _SLACK)


@part
def jitter(count: float) -> float:
    """From 0 to 1: by how much to lengthen the gap before a state is sampled, after `count` have been."""
    return count * GOLDEN_RATIO % 1.0
