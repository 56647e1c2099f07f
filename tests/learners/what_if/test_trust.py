"""Hidden lag, a plant that changes, and what is said of answers that may be wrong."""

import numpy as np
import pytest

import gvf
from gvf.learners.scoring import doubts, trust
from tests.learners.what_if.plants import answer, coming_average, switch, switch_spec, taught


def test_a_hidden_lag_is_read_from_the_recent_past():
    rng, x, flow, is_on, moves, truths = np.random.default_rng(0), 0.5, 0.5, False, [], []
    for _ in range(1300):
        is_on ^= rng.random() < 0.1
        x, flow = x + 0.1 * (flow - x), flow + 0.1 * (is_on - flow)
        moves.append({"action": "on" if is_on else "off", "next_obs": {"x": x + rng.normal(0, 0.002)}})
        truths.append(1 + (x - 1) * 0.9**10 + (flow - 1) * 0.9**9)
    each = gvf.Horde(switch_spec({"value": "x", "in": 10})).send(moves, reply="each", detail=True)["each"][-200:]
    value, low, high = (np.array([said["q"][key] for said in each]) for key in ("value", "low", "high"))
    assert np.sqrt(np.mean((value - truths[-200:]) ** 2)) < 0.1 * np.std(truths)
    assert np.mean((low < truths[-200:]) & (truths[-200:] < high)) > 0.8


@pytest.mark.long
def test_a_sudden_change_is_noticed_and_then_learned():
    before = switch(1500)
    horde, after = taught(switch_spec(), before), switch(1800, seed=1, gain=0.7, x=before[-1]["next_obs"]["x"])[1:]
    assert horde.gvf("q")["hint"] is None
    horde.send(after[:150])
    said = horde.predictions(detail=True)["q"]
    assert (said["trust"], horde.gvf("q")["hint"]) == ("weak", said["reason"])
    assert "no longer behaves" in said["reason"]
    horde.send(after[150:])
    assert answer(horde, x=0.4) == pytest.approx(coming_average(0.4, 0.7), abs=0.01)
    assert horde.gvf("q")["hint"] is None


@pytest.mark.long
def test_a_steady_drift_is_followed():
    rng, x, moves = np.random.default_rng(0), 0.5, []
    for gain in np.linspace(1, 0.6, 2000).tolist():
        is_on = rng.random() < 0.5
        x += 0.1 * (gain * is_on - x) + rng.normal(0, 0.002)
        moves.append({"action": "on" if is_on else "off", "next_obs": {"x": x}})
    assert answer(taught(switch_spec(), moves), x=0.3) == pytest.approx(coming_average(0.3, 0.6), abs=0.03)


def test_a_strange_state_is_doubted_and_a_chance_has_no_interval():
    spec = switch_spec()
    spec["gvfs"].append({"name": "chance", "ask": {"chance": "x > 0.6", "within": 3}, "policy": "p"})
    horde = taught(spec, switch(500))
    usual, strange = (horde.predict({"x": x}, stream="probe", detail=True) for x in (0.5, 1e30))
    assert usual["q"]["low"] < coming_average(0.5, 1) < usual["q"]["high"]
    assert (usual["q"]["trust"], usual["chance"]["low"], usual["chance"]["high"]) == ("good", None, None)
    assert (strange["q"]["trust"], strange["chance"]["value"] <= 1) == ("weak", True)


def test_an_interval_stays_within_the_declared_range():
    moves = [move | {"next_obs": {"x": min(move["next_obs"]["x"], 0.6)}} for move in switch(300)]
    horde = taught(switch_spec({"value": "x", "in": 30}, signals={"x": {"range": [0, 0.6]}}), moves)
    said = horde.predictions(detail=True)["q"]
    assert 0.59 < said["low"] <= said["value"] <= said["high"] == pytest.approx(0.6, abs=0.003)


def test_a_fit_to_few_steps_and_an_outcome_beyond_its_rollouts_are_weak():
    spec = switch_spec()
    spec["gvfs"].append({"name": "far", "ask": {"time_until": "x > 5"}, "policy": "p"})
    horde, moves = gvf.Horde(spec), switch(420)
    assert "Too few" in horde.send(moves[:150], detail=True)["predictions"]["q"]["reason"]
    said = horde.send(moves[150:], detail=True)["predictions"]
    assert said["q"]["trust"] == "good"
    assert "look ahead" in said["far"]["reason"]


def test_a_fit_whose_error_nears_its_answers_spread_is_weak_and_says_which_part_is_to_blame():
    errors = trust.SquaredErrors(*np.array([[0.1, 0.7, 0.1], [0.1, 0.1, 0.1], [0.1, 0.1, 0.7]]))
    found = trust.doubt_of_a_fit(errors, spread=np.ones(3), mean=np.zeros(3), rows=1000)
    assert found.tolist() == [doubts.NONE, doubts.POOR_MODEL, doubts.NO_BETTER_THAN_CONSTANT]
