"""A machine's cycles, with no clock."""

import numpy as np
import pytest

from gvf.learners.events import constants
from tests.learners.events.support import countdown, learner_of, readings, said, timer, until, waits_until


@pytest.mark.parametrize(("lengths", "held"), [([37], 1), ([20, 50], 1), ([20, 20, 70], 1), ([60], 20), ([30, 50], 9)])
def test_cycles_that_repeat_are_exact(lengths, held):
    holds = np.concatenate([np.arange(length) < held for length in lengths * 50])
    errors = np.abs(said(until("x"), readings(holds)) - waits_until(holds, np.arange(len(holds))))
    assert np.nanmean(errors[len(holds) // 2 :]) < 0.1


def test_the_turn_is_found_again_after_a_break():
    horde = until("x")
    said(horde, timer([20, 50] * 30))
    horde.step({"x": 0}, truncated=True)
    horde.step({"x": 0}, obs={"x": 0})
    waits = [50, 20] * 4
    assert said(horde, timer(waits))[-140:] == pytest.approx(countdown(waits)[-140:])


def test_cycles_that_differ_at_random_are_left_to_the_forest(rng):
    horde = until("x")
    for wait in rng.integers(27, 34, 4 * constants.SCORED_CYCLES):
        said(horde, timer([wait]))
        prediction = learner_of(horde).state.history("default")["history"][0].prediction
        assert prediction.value == prediction.forest
