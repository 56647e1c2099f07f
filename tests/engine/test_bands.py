"""Bands and intervals against true rollouts, where a plant is rougher or more sharply bent than on average."""

import numpy as np
import pytest

from tests.engine.test_choice_risks import any_pumps, logged, rough_beside_calm, tank
from tests.learners.model.plants import course, fitted, held

pytestmark = pytest.mark.long
SEEDS, PATHS, AHEAD = range(3), 1000, 15
WITH_PUMP, WITH_LEVEL = tank(lambda y, pump: 0.002 + 0.04 * pump**3), tank(lambda y, pump: 0.005 + 0.04 * (y > 1.3))


def truth(step, state, action, ahead=AHEAD):
    """[steps, paths]."""
    rng, state = np.random.default_rng(0), state.repeat(PATHS, axis=1)
    return np.array([(state := step(state, action, rng))[0] for _ in range(ahead)])


def covered(horde, step, state, action, ahead=AHEAD, **options):
    """By step: the share of true outcomes in the band, and whether it is good."""
    _, low, high, is_good = course(horde, [[action]] * ahead, **options)
    real = truth(step, state, action, ahead)
    return ((real >= low[:, None]) & (real <= high[:, None])).mean(1), is_good


def assert_hold(found, most=0.98):
    shares, is_good = np.swapaxes(found, 0, 1)
    assert is_good.all()
    assert 0.8 < shares.mean() < most


@pytest.mark.parametrize("step", [WITH_PUMP, WITH_LEVEL], ids=["with the pump", "with the level"])
def test_a_band_widens_where_the_noise_does(step):
    found = []
    for seed in SEEDS:
        moves, state = logged(step, any_pumps(seed), [1.0], np.random.default_rng(seed))
        found.append(covered(fitted(moves), step, state, 0.95))
    assert_hold(found)


def test_a_band_widens_for_a_stream_that_is_noisier_than_the_others():
    assert_hold([covered(*rough_beside_calm(seed), 0.5, stream="rough") for seed in SEEDS])


def cart(y, speed, rng):
    return y - 0.1 * speed * rng.normal(1, 0.1, y.shape)


def mostly_parked(seed):
    goals = held(3000, lambda rng: rng.uniform(1, 3) if rng.random() < 0.4 else None, seed, chance=0.1)

    def drive(t, y):
        goal = goals[t] if t < 2960 else 2.8
        return 0.0 if goal is None else float(np.clip(5 * (y - goal), -1, 1))

    return drive


def test_a_band_grows_as_a_cart_drives_that_was_mostly_parked():
    found = []
    for seed in SEEDS:
        moves, state = logged(cart, mostly_parked(seed), [2.0], np.random.default_rng(seed))
        found.append(covered(fitted(moves), cart, state, 1.0))
    assert_hold(found)


@pytest.mark.parametrize(
    ("step", "control"),
    [(WITH_PUMP, any_pumps), (WITH_LEVEL, any_pumps), (cart, mostly_parked)],
    ids=["with the pump", "with the level", "with the speed"],
)
def test_a_what_if_meets_the_noise_of_its_own_states_and_actions(step, control):
    found, chances = [], []
    for seed in SEEDS:
        moves, state = logged(step, control(seed), [2.0], np.random.default_rng(seed))
        real = truth(step, state, 0.95)
        high = np.quantile(real.max(0) if step is not cart else -real.min(0), 0.8)
        event = f"{'-' * (step is cart)}y > {high}"
        asks = {"value": {"value": "y", "in": AHEAD}, "chance": {"chance": event, "within": AHEAD}}
        gvfs = [{"name": name, "ask": ask, "policy": "p"} for name, ask in asks.items()]
        horde = fitted(moves, policies={"p": {"kind": "hold", "action": [0.95]}}, gvfs=gvfs)
        value, chance = horde.predictions(detail=True).values()
        found.append((((real[-1] >= value["low"]) & (real[-1] <= value["high"])).mean(), value["trust"] == "good"))
        chances.append(chance["value"])
    assert_hold(found, most=1.0)
    assert 0.1 < np.mean(chances) < 0.4  # It is 0.2.


@pytest.mark.parametrize("delay", [0, 6])
def test_a_band_allows_for_the_error_at_the_edge_of_a_deadband(delay):
    def valve(state, opening, rng):
        """The state is the reading, and then the openings that are on their way."""
        y, *pipe = [*state, np.full(state.shape[1], opening)]
        return np.array([y + (10 * np.maximum(pipe[0] - 0.3, 0) - y) / 5 + rng.normal(0, 0.02, y.shape), *pipe[1:]])

    honest = []
    for seed in range(6):
        openings = held(3000, lambda rng: rng.random(), seed, chance=0.1)
        moves, state = logged(valve, lambda t, y, u=openings: u[t], np.zeros(1 + delay), np.random.default_rng(seed))
        horde = fitted(moves)
        shares, is_good = covered(horde, valve, state, 0.3)
        honest.append(np.where(is_good, shares, 1.0)[-5:].mean())
        assert_hold([covered(horde, valve, state, 0.8)], most=1.0)
    assert np.mean(honest) > 0.75


def test_a_band_widens_on_the_steep_part_of_a_ph_curve():
    def mixer(state, dose, rng):
        excess = state[1] + (dose - 0.5 - state[1]) / 8 + rng.normal(0, 0.001, state[1].shape)
        return np.array([7 + np.arcsinh(excess / 0.01) + rng.normal(0, 0.02, excess.shape), excess])

    found = []
    for seed in range(8):
        doses = held(3000, lambda rng: rng.random(), seed, chance=0.1)
        moves, state = logged(mixer, lambda t, y, u=doses: u[t], [7.0, 0.0], np.random.default_rng(seed))
        horde = fitted(moves)
        found += [covered(horde, mixer, state, dose, ahead=40) for dose in (0.49, 0.5, 0.51)]
    shares, is_good = np.swapaxes(found, 0, 1)[..., 20:]  # By then it has come to the steep part.
    assert np.where(is_good, shares, 1.0).mean() > 0.85
