"""A stream whose time stands still while its readings go on."""

import numpy as np
import pytest

from tests.learners.forecast.hordes import rms
from tests.learners.forecast.sites import DAY, answers, moves_of, site, then, times

pytestmark = pytest.mark.long

T, STOP = times(20, 900), 1700


def load(rng):
    return 100 + 40 * np.sin(2 * np.pi * T / DAY) + rng.normal(0, 2, len(T))


def is_doubted(said):
    return np.array(["stood still" in (reason or "") for reason in said.reasons])


def test_a_stamp_that_sticks_does_not_hold_the_forecast_at_that_time_of_day(rng):
    x, horde = load(rng), site(then(24), clock=False, time={"rate": 1 / 900})
    (said,) = answers(horde, moves_of(x=x, **{"@time": np.minimum(T, T[STOP])}))
    assert rms((said.value[:-24] - x[24:])[STOP + 3 : STOP + 27]) < 2 * 2


def test_answers_are_weak_while_the_clock_stands_still(rng):
    t = T.copy()
    t[STOP : STOP + 15] = T[STOP]
    (said,) = answers(site(then("6h")), moves_of(t=t, x=load(rng)))
    assert np.flatnonzero(is_doubted(said)).tolist() == list(range(STOP + 3, STOP + 15))


def test_a_coarse_clock_has_not_stopped(rng):
    (said,) = answers(site(then("6h")), moves_of(t=T // 7200 * 7200, x=load(rng)))
    assert not is_doubted(said).any()
