"""The risk that a search reports, against true rollouts, on plants whose average errors would understate it."""

import numpy as np
import pytest

import gvf
from tests.learners.model.plants import fitted, held, model_of

pytestmark = pytest.mark.long
SEEDS, PATHS = range(4), 2000


def logged(step, control, state, rng, steps=3000):
    """A state's first number is the reading y, and its second axis is for paths."""
    state = np.array(state, float)[:, None]
    moves = [{"next_obs": {"y": state[0, 0]}}]
    for t in range(steps):
        state = step(state, action := control(t, state[0, 0]), rng)
        moves.append({"action": [action], "next_obs": {"y": state[0, 0]}})
    return moves, state


def risks(horde, step, state, minimize, least=-np.inf, most=np.inf, **options):
    """What was said, and the truth."""
    keep = f"y > {least}" if np.isfinite(least) else f"y < {most}"
    answer = horde.choose(minimize=minimize, keep=keep, horizon=15, **options)
    assert (answer["trust"], answer["feasible"]) == ("good", True)
    return answer["risk"], true_risk(answer, step, state, least, most)


def true_risk(answer, step, state, least=-np.inf, most=np.inf):
    rng, state, fails = np.random.default_rng(0), state.repeat(PATHS, axis=1), False
    for (action,) in answer["plan"]:
        state = step(state, action, rng)
        fails |= (state[0] <= least) | (state[0] >= most)
    return fails.mean()


def assert_honest(found):
    said, truth = np.mean(found, axis=0)
    assert said <= 0.05
    assert truth <= 0.1


def tank(noise):
    return lambda y, pump, rng: 0.9 * y + 0.2 * pump + noise(y, pump) * rng.standard_normal(y.shape)


def any_pumps(seed):
    pumps = held(3000, lambda rng: rng.random(), seed, chance=0.2)
    return lambda t, y: pumps[t] if t < 2990 else 0.55


@pytest.mark.parametrize(
    "noise",
    [lambda y, pump: 0.002 + 0.04 * pump**3, lambda y, pump: 0.005 + 0.04 * (y > 1.3)],
    ids=["with the pump", "with the level"],
)
def test_noise_that_grows_where_the_search_heads(noise):
    found = []
    for seed in SEEDS:
        moves, state = logged(tank(noise), any_pumps(seed), [1.0], np.random.default_rng(seed))
        found.append(risks(fitted(moves), tank(noise), state, "-y", most=1.6))
    assert_honest(found)


def test_a_rough_regime_that_a_short_log_has_only_touched():
    found, step = [], tank(lambda y, pump: 0.005 + 0.04 * (y > 1.35))
    for seed in range(80):
        pumps = any_pumps(seed)
        moves, state = logged(
            step, lambda t, y, pumps=pumps: pumps(t + 2600, y), [1.0], np.random.default_rng(seed), 400
        )
        horde = fitted(moves)
        if sum(move["next_obs"]["y"] > 1.35 for move in moves) >= 30:
            assert 0 in [scale.cause for scale in model_of(horde)._served.result().bands.scales.scales]
        answer = horde.choose(minimize="-y", keep="y < 1.6", horizon=15)
        if answer["trust"] == "good" and answer["feasible"]:
            found.append((answer["risk"], true_risk(answer, step, state, most=1.6)))
    assert len(found) >= 40
    assert_honest(found)
    assert np.mean(found, axis=0)[1] <= 0.07


def rough_beside_calm(seed):
    """A horde, and the step and the state of its stream "rough"."""
    calm, rough = tank(lambda *_: 0.01), tank(lambda *_: 0.018)
    rng, horde = np.random.default_rng(seed), gvf.Horde({"signals": {"y": {}}, "actions": {"size": 1}, "model": {}})
    moves, state = logged(rough, lambda t, y: any_pumps(seed)(t + 2700, y), [1.0], rng, 300)
    horde.send(moves, stream="rough", reply="none")
    horde.send(logged(calm, any_pumps(seed + 9), [1.0], rng)[0], reply="none")
    horde.refit()
    return horde, rough, state


def test_a_stream_that_is_noisier_than_the_others():
    assert_honest([risks(*rough_beside_calm(seed), "y", least=0.85, stream="rough") for seed in SEEDS])


def test_a_cart_that_slips_and_was_mostly_parked():
    def cart(y, speed, rng):
        return y - 0.1 * speed * rng.normal(1, 0.1, y.shape)

    found = []
    for seed in SEEDS:
        goals = held(3000, lambda rng: rng.uniform(1, 3) if rng.random() < 0.4 else None, seed, chance=0.1)

        def drive(t, y, goals=goals):
            goal = goals[t] if t < 2960 else 2.0
            return 0.0 if goal is None else float(np.clip(5 * (y - goal), -1, 1))

        moves, state = logged(cart, drive, [2.0], np.random.default_rng(seed))
        found.append(risks(fitted(moves), cart, state, "y", least=1.2))
    assert_honest(found)


def test_a_log_of_a_controller_that_fought_a_hidden_load():
    def loaded(state, pump, rng):
        (y, load), noise = state, rng.standard_normal(state.shape)
        return np.array([0.9 * y + 0.2 * pump + load + 0.005 * noise[0], 0.95 * load + 0.004 * noise[1]])

    found = []
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        setpoints = np.append(rng.uniform(0.85, 1.15, 49), 1.1).repeat(60)

        def control(t, y, setpoints=setpoints):
            return float(np.clip(0.5 * setpoints[t] + 2 * (setpoints[t] - y), 0, 1))

        moves, state = logged(loaded, control, [1.0, 0.0], rng)
        found.append(risks(fitted(moves), loaded, state, "y", least=0.85))
    assert_honest(found)
