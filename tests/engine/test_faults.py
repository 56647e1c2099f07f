"""What a horde does about faulty readings and jumps of its clock, and what it says of them."""

import itertools

import numpy as np
import pytest

import gvf
from tests.support.hordes import assert_same_weights

TD = {"kind": "td"}
SPEC = {
    "signals": {"x": {"missing": "hold"}, "y": {"size": 2}, "t": {}},
    "derived": {"smooth": {"value": "average(x, 0.8)"}},
    "time": "t",
    "screen": True,
    "gvfs": [
        {"name": "x", "ask": {"average": "smooth", "over": "1s"}, "learner": TD},
        {"name": "y", "cumulant": "y[1]", "gamma": 0.5, "learner": TD},
    ],
}


def readings(count, seed=0):
    noise = np.random.default_rng(seed).normal(size=(count, 3)).tolist()
    return [{"x": 20 + a, "y": [b, c], "t": 1.7e9 + 0.1 * k} for k, (a, b, c) in enumerate(noise)]


def fed(observations, spec=SPEC):
    horde = gvf.Horde(spec)
    horde.send([{"next_obs": obs} for obs in observations])
    return horde


def test_a_spike_is_learned_as_the_reading_before_it():
    spiked, held = readings(300), readings(300)
    spiked[200]["x"], held[200]["x"] = 3.4e38, held[199]["x"]
    horde = fed(spiked)
    assert_same_weights(horde, fed(held), 0)
    assert horde.info()["faults"] == {"default": {"clock_jumps": 0, "readings": {"x": 1}}}
    assert (horde.gvf("y")["faults"], horde.gvf("y")["hint"]) == ({"x": 1}, None)


def test_a_stuck_signal_silences_only_the_questions_about_it_and_is_named():
    observations = readings(300)
    horde = fed(observations[:200])
    answers = [horde.step(obs | {"x": 65535}) for obs in observations[200:250]]
    assert [answer["x"] is None for answer in answers] == [False] * 3 + [True] * 47
    assert None not in [answer["y"] for answer in answers]
    assert "The signal 'x' of the stream 'default' reads 65535" in horde.gvf("x")["hint"]
    detail = horde.predictions(detail=True)["x"]
    assert (detail["trust"], "'x'" in detail["reason"]) == ("none", True)
    assert horde.predict(observations[250] | {"x": 65535})["x"] is None
    assert horde.step(observations[250])["x"] is not None
    assert ("reads" in (horde.gvf("x")["hint"] or ""), horde.gvf("x")["faults"]) == (False, {"x": 50})


def test_screening_can_be_turned_off_as_the_hint_says():
    observations = readings(210)
    horde = fed(observations[:200] + [obs | {"x": 65535} for obs in observations[200:-1]])
    assert "`screen: false`" in horde.gvf("x")["hint"]
    horde.update({"screen": False})
    assert horde.step(observations[-1] | {"x": 65535})["x"] is not None


def test_a_horde_of_named_learners_gets_its_readings_as_sent():
    assert "screen" not in gvf.Horde(SPEC | {"screen": None}).info()["spec"]


@pytest.mark.parametrize("shift", [-1.7e9, -5, 2e5, 3.4e38])
def test_a_jump_of_the_clock_is_a_break_in_the_stream(shift):
    spec = SPEC | {"screen": None}
    observations, twin = readings(200), gvf.Horde(spec)
    observations[100]["t"] += shift
    horde = fed(observations, spec)
    # Lost transitions are the other thing that breaks a stream.
    twin.send([{"next_obs": obs, "seq": k + (k >= 100) + (k >= 101)} for k, obs in enumerate(observations)])
    assert_same_weights(horde, twin, 0)
    assert (horde.info()["steps"], horde.info()["faults"]["default"]["clock_jumps"]) == (197, 2)


@pytest.mark.parametrize("shift", [-1.7e9, -5, 6e8, 3.4e38])
def test_one_row_with_a_wild_time_is_passed_over(shift):
    observations = readings(200)
    wild = observations[99] | {"x": 21.0, "t": observations[99]["t"] + shift}
    horde = fed(observations[:100])
    before, during = horde.predictions(), horde.step(wild)
    horde.send([{"next_obs": obs} for obs in observations[100:]])
    assert during == before
    assert_same_weights(horde, fed(observations), 1e-12)
    assert horde.info()["faults"]["default"]["clock_jumps"] == 1


def test_a_clock_that_stays_set_back_is_one_break():
    observations = readings(200)
    horde = fed(observations[:100] + [obs | {"t": obs["t"] - 3600} for obs in observations[100:]])
    assert (horde.info()["steps"], horde.info()["faults"]["default"]["clock_jumps"]) == (197, 1)


@pytest.mark.parametrize("with_obs", [False, True])
def test_faults_do_not_depend_on_batches_or_on_a_restart(with_obs, tmp_path):
    observations = [obs | {"on": [k % 3]} for k, obs in enumerate(readings(160))]
    for k in range(95, 105):
        observations[k]["x"] = None if k == 101 else 65535
    observations[120]["t"], observations[130]["y"] = 0, [1e9, 0]
    pairs = itertools.pairwise(observations)
    transitions = [{"next_obs": after} | ({"obs": before} if with_obs else {}) for before, after in pairs]
    spec = SPEC | {"signals": SPEC["signals"] | {"on": {"indices": 3}}}
    whole, piecemeal = gvf.Horde(spec), gvf.Horde(spec)
    each = whole.send(transitions, reply="each")["each"]
    for k, transition in enumerate(transitions):
        if k in (95, 99, 129):
            piecemeal.save(tmp_path / "saved")
            piecemeal = gvf.Horde.load(tmp_path / "saved")
        assert piecemeal.send([transition])["predictions"] == pytest.approx(each[k])
    faults = {"default": {"clock_jumps": 1 + with_obs, "readings": {"x": 10, "y": 1}}}
    assert whole.info()["faults"] == piecemeal.info()["faults"] == faults
    assert whole.info()["steps"] == piecemeal.info()["steps"] == 157


def test_a_long_horizon_is_no_divergence():
    spec = {"signals": {"x": {}}, "time": {"rate": 100}, "gvfs": [{"name": "q", "ask": {"average": "x", "over": "1h"}}]}
    assert fed([{"x": 20}] * 500, spec).predictions()["q"] == pytest.approx(20)


def test_a_row_that_was_passed_over_is_forgotten_when_the_screen_is_turned_off():
    observations = readings(300)
    horde = fed([*observations[:100], observations[100] | {"t": 0}])
    horde.update({"screen": False})
    horde.send([{"next_obs": obs | {"t": obs["t"] - 5000 * (k > 99)}} for k, obs in enumerate(observations[100:])])
    assert horde.info()["steps"] == 298
