from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gvf.learners.model.roll import plan, roll
from tests.learners.model.plants import DECAY, GAIN, LINEAR, follow, latest, linear, model_of
from tests.learners.what_if.plants import switch, switch_spec, taught

MOVES = linear(500)
X, SQUARE = 0, 2


@pytest.fixture(scope="module")
def model():
    return model_of(taught(LINEAR, MOVES))


def started(model, count):
    rng = np.random.default_rng(0)
    return model.simulator().paths(latest(model.simulator(), count), rng), rng


def test_a_plan_on_a_linear_plant_follows_the_closed_form(model):
    pushes = np.sin(np.arange(30) / 3)
    values = follow(model.simulator(), pushes, count=256)
    decays = DECAY ** np.arange(31)
    expected = decays[1:] * latest(model.simulator(), 1).states[0, X] + GAIN * np.convolve(pushes, decays)[:30]
    assert_allclose(values[..., X].mean(1), expected, atol=0.02)
    assert values[-1, :, X].std() == pytest.approx(0.01 / np.sqrt(1 - DECAY**2), rel=0.3)
    assert_allclose(values[..., SQUARE], values[..., X] ** 2)


def test_the_actor_is_told_each_step_and_sees_only_the_paths_that_are_kept(model):
    paths, rng = started(model, 8)
    asked, last = [], paths.states[:, X].copy()

    def actor(states, number, _):
        asked.append((number, len(states)))
        return np.zeros((len(states), 1))

    for step in roll(model.simulator(), paths, actor, 100, rng):
        assert_array_equal(step.before[:, X], last)
        if step.number == 2:
            break
        is_kept = np.arange(len(paths)) % 2 == 1
        paths.keep(is_kept)
        last = step.after[is_kept, X]
    assert asked == [(0, 8), (1, 4), (2, 2)]
    assert paths.numbers.tolist() == [3, 7]


def test_a_path_with_no_action_is_marked_and_goes_on(model):
    paths, rng = started(model, 2)
    (step,) = roll(model.simulator(), paths, lambda *_: np.array([[1.0], [np.nan]]), 1, rng)
    assert step.has_no_action.tolist() == [False, True]
    assert_allclose(step.after[:, X], DECAY * step.before[:, X] + [GAIN, 0], atol=0.05)


def test_threads_that_step_one_simulator_get_what_each_gets_alone(model):
    simulator = model.simulator()

    def run(seed):
        return follow(simulator, np.cos(seed * np.arange(200)), seed, count=512)

    alone = [run(1), run(2)]
    with ThreadPoolExecutor(2) as pool:
        assert_array_equal(list(pool.map(run, [1, 2])), alone)


@pytest.mark.parametrize("action", [-1, 2, np.inf, [0, 1]])
def test_an_action_that_the_plant_does_not_have_is_refused(action):
    model = model_of(taught(switch_spec(), switch(100)))
    paths, rng = started(model, 4)
    with pytest.raises(ValueError, match="expected"):
        next(roll(model.simulator(), paths, plan([action]), 1, rng))
