"""Which steps of a clock are jumps."""

import math

import numpy as np
import pytest

from gvf.engine.observing import clock


def jumps(steps):
    table = clock.Clock.new(1)[0]
    return [k for k, seconds in enumerate(steps) if clock.has_jumped(table, float(seconds))]


@pytest.mark.parametrize(
    ("steps", "found"),
    [
        (np.random.default_rng(0).uniform(0.02, 0.3, 2000), []),
        ([0.1] * 9 + [2e5] + [0.1] * 9, [9]),
        ([0.1] * 9 + [-1.7e9, 1.7e9] + [0.1] * 9, [9, 10]),
        ([1.7e9] + [0.1] * 9, [0]),
        ([2e5] + [0.1] * 50 + [600], [51]),
        (([0.1] * 500 + [2e5]) * 4, [500, 1001, 1502, 2003]),
        (([0] * 99 + [1]) * 5, []),
        ([0.1] * 9 + [60] * 9, [9, 10]),
        (([1e-6] * 9 + [1]) * 9, [9, 19]),
        ([0.1, math.nan, 0.1], []),
    ],
    ids=["irregular", "weekend", "zero", "boot", "long first", "weekends", "coarse", "slower", "bursts", "unknown"],
)
def test_jumps_of_a_clock(steps, found):
    assert jumps(steps) == found


def test_a_pause_hardly_stretches_the_usual_step():
    table = clock.Clock.new(1)[0]
    for seconds in ([30.0] * 40 + [1e4]) * 9:
        clock.has_jumped(table, seconds)
    assert table.usual == pytest.approx(30, rel=0.1)
