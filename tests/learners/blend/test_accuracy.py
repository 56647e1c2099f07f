"""The default learner against closed forms and the naive predictors, in any units and through glitches."""

import numpy as np
import pytest

import gvf
from tests.learners.blend.signals import answers, autoregressive, late_error, naive_error, nexting, returns, run

STEPS = 2400


@pytest.mark.parametrize("persistence", [-0.5, 0.0, 0.9, 1.0])
def test_is_near_the_best_possible_on_an_autoregression(persistence):
    x = autoregressive(STEPS, persistence)
    best = persistence * x / (1 - 0.8 * persistence)
    assert late_error(run(nexting(), x), returns(x, 0.8)) < 1.05 * late_error(best, returns(x, 0.8))


def test_sees_a_cycle_coming_through_drift():
    t = np.arange(STEPS)
    x = 1e4 + 0.01 * t + np.sin(t / 4) + 0.1 * autoregressive(STEPS, 0.0)
    assert late_error(run(nexting(), x), returns(x, 0.8)) < 0.3 * naive_error(x, 0.8)


def test_uses_another_signal_that_leads():
    lead = autoregressive(STEPS + 1, 0.0)
    horde = gvf.Horde({"signals": {"x": {}, "lead": {}}, "gvfs": [{"name": "y", "cumulant": "x", "gamma": 0}]})
    got = answers(horde, [{"next_obs": {"x": lead[t] ** 2, "lead": 500 + lead[t + 1]}} for t in range(STEPS)])
    assert late_error(got, lead[1:] ** 2) < 0.5 * np.std(lead**2)


@pytest.fixture(scope="module")
def in_plain_units():
    x = autoregressive(600, 0.9)
    return x, run(nexting(), x)


@pytest.mark.parametrize(("scale", "offset"), [(1e-30, 0), (1e30, 0), (1, 1e6), (0.001, -50)])
def test_units_and_offsets_change_nothing(in_plain_units, scale, offset):
    x, predictions = in_plain_units
    converted = (run(nexting(), scale * x + offset) - offset / 0.2) / scale
    np.testing.assert_allclose(converted, predictions, rtol=0, atol=1e-4)


@pytest.mark.parametrize("value", [0.0, 101_325.0, -1e-9])
def test_a_constant_is_answered_exactly_from_the_first_row(value):
    np.testing.assert_allclose(run(nexting(), [value] * 100), value / 0.2, rtol=1e-12)


@pytest.fixture(scope="module")
def unspoiled():
    x = 1000 + autoregressive(1500, 0.8) + np.sin(np.arange(1500) / 3)
    return x, late_error(run(nexting(), x), returns(x, 0.8))


@pytest.mark.parametrize(
    ("rows", "glitch"),
    [([0], 0), (range(50), 0), ([1], 1e9), ([3], 1e9), ([500], 1e9), ([500], 1e300), (range(500, 520), -200)],
)
def test_a_glitch_leaves_no_lasting_harm(unspoiled, rows, glitch):
    x, clean = unspoiled
    spoiled, horde = x.copy(), nexting()
    spoiled[list(rows)] = glitch
    assert late_error(run(horde, spoiled), returns(x, 0.8)) < 1.05 * clean
    assert horde.gvf("y")["status"] == "learning"


def test_follows_a_real_jump_from_its_third_step():
    """Screening holds it out for one step, and the learner for another."""
    x = autoregressive(400, 0.5) + 1e6 * (np.arange(400) >= 300)
    np.testing.assert_allclose(run(nexting(), x)[302:], 1e6 / 0.2, atol=50)


def test_rare_events_are_not_taken_for_glitches():
    warning = np.arange(6000) % 200 == 199
    x = 1000 * np.roll(warning, 1) + autoregressive(6000, 0.0)
    signals = {"x": {"range": [-10, 1100]}, "warning": {}}
    horde = gvf.Horde({"signals": signals, "gvfs": [{"name": "y", "cumulant": "x", "gamma": 0}]})
    got = answers(horde, [{"next_obs": {"x": a, "warning": b}} for a, b in zip(x, warning.tolist(), strict=True)])
    assert got[-1] == pytest.approx(1000, rel=0.2)


def test_a_quiet_spell_does_not_silence_a_warning():
    distances = np.minimum(299 - np.arange(6000) % 300, 10).tolist()
    got = run(nexting(0.9, cumulant="x == 0"), distances)
    assert got[-3] == pytest.approx(0.9, abs=0.25)


def test_an_average_over_uneven_time_is_in_the_signals_units():
    times = np.cumsum(np.random.default_rng(0).uniform(0.05, 0.15, STEPS))
    x = 1e5 + np.sin(2 * times)
    spec = {"signals": {"x": {}, "t": {}}, "time": "t", "gvfs": [{"name": "y", "ask": {"average": "x", "over": "1s"}}]}
    got = answers(gvf.Horde(spec), [{"next_obs": {"x": a, "t": t}} for a, t in zip(x, times, strict=True)])
    truth = x.copy()
    for k in reversed(range(STEPS - 1)):
        gamma = np.exp(times[k] - times[k + 1])
        truth[k] = (1 - gamma) * x[k + 1] + gamma * truth[k + 1]
    assert got[0] == pytest.approx(x[0], abs=1e-6)
    assert late_error(got, truth) < 0.25 * np.std(truth)


@pytest.mark.parametrize("signal", [{}, {"range": [0, 10]}])
@pytest.mark.parametrize(
    ("question", "from_four"),
    [
        ({"cumulant": 1, "gamma": "0 if x == 0 else 1"}, 4),
        ({"cumulant": 1, "gamma": "0 if x == 0 else 0.999"}, 3.994),
        ({"cumulant": 0, "terminal": "100 if x == 0 else 0", "gamma": "0 if x == 0 else 0.9"}, 72.9),
        ({"cumulant": "prev.x - x", "gamma": "0 if x == 0 else 1"}, 4),
        ({"cumulant": "x", "gamma": "0 if x == 0 else 1"}, 6),
    ],
)
def test_answers_for_a_state_that_the_stream_is_not_in(signal, question, from_four):
    horde = gvf.Horde({"signals": {"x": signal}, "gvfs": [{"name": "y"} | question]})
    run(horde, list(range(10, -1, -1)) * 150)
    assert horde.predict({"x": 4})["y"] == pytest.approx(from_four, rel=0.02)


def test_learns_a_reward_over_episodes():
    horde = nexting(0.9, cumulant="reward")
    lap = [{"next_obs": {"x": 0}}] + [{"next_obs": {"x": x}, "reward": -1, "terminated": x == 5} for x in range(1, 6)]
    got = answers(horde, lap * 200)[-6:-1]
    np.testing.assert_allclose(got, -(1 - 0.9 ** np.arange(5, 0, -1)) / 0.1, rtol=0.02)


def test_the_off_policy_default_copes_with_an_unranged_signal_far_from_zero():
    spec = {
        "signals": {"x": {}},
        "actions": ["stay", "move"],
        "behavior": {"kind": "discrete", "probs": {"stay": 0.5, "move": 0.5}},
        "policies": {"stay": {"kind": "discrete", "probs": {"stay": 1}}},
        "gvfs": [{"name": "y", "cumulant": "x - 100000", "gamma": 0.5, "policy": "stay"}],
    }
    horde, rng, x, transitions = gvf.Horde(spec), np.random.default_rng(0), 1e5, []
    for moves in rng.random(400) < 0.5:
        x = 1e5 + rng.integers(4) if moves else x
        transitions.append({"action": "move" if moves else "stay", "next_obs": {"x": x}})
    horde.send(transitions)
    np.testing.assert_allclose([horde.predict({"x": 1e5 + k})["y"] for k in range(4)], [0, 2, 4, 6], atol=0.1)


@pytest.mark.parametrize("gamma", [0.8, 0.95])
def test_a_pump_that_stops_is_soon_predicted_about_as_well_as_by_the_naive(gamma):
    ratios = []
    for seed in range(5):
        running = 1500 + 5 * autoregressive(900, 1.0, seed)
        x = running * (np.arange(900) < 405) + 0.1 * autoregressive(900, 0.0, seed + 5)
        targets = returns(np.append(x, 0.0), gamma)[:-1]
        ratios.append(late_error(run(nexting(gamma), x), targets) / naive_error(x, gamma))
    assert np.median(ratios) < 1.1


@pytest.mark.parametrize("seed", range(5))
def test_a_long_stillness_does_no_harm_once_a_signal_wakes(seed):
    x = 30 + autoregressive(250, 1.0, seed)
    soon, late = (run(nexting(0.95), np.append(np.zeros(rows), x))[-240:] for rows in (10, 650))
    targets = returns(x, 0.95)[-240:]
    assert late_error(late, targets) < 1.05 * late_error(soon, targets)
