"""What replay says is predictable, and which outcomes it scores."""

import json
from pathlib import Path

import numpy as np
import pytest

from tests.support.commands import read_out, write_log

STEPS = np.arange(900)
WAVE = np.sin(STEPS / 5)


def replay(cli, gvfs, signal=None, **more):
    spec = {"signals": {"x": signal or {"missing": "hold"}}, "gvfs": gvfs, **more}
    Path("spec.json").write_text(json.dumps(spec))
    return cli.json("replay", "log.csv", "--spec", "spec.json", "--out", "out.csv"), read_out(Path("out.csv"))


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def test_noise_is_no_win_though_it_beats_the_naive_predictors(cli):
    noise = np.random.default_rng(0).normal(size=(4, 900))
    write_log(Path("log.csv"), wave=WAVE, **{f"noise{k}": values for k, values in enumerate(noise)})
    wave, *others = cli.json("replay", "log.csv", "--gamma", "0.5")["gvfs"]
    assert wave["verdict"] == "predictable"
    assert {(score["ratio_to_naive"] < 1, score["verdict"]) for score in others} == {
        (True, "no better than a constant")
    }
    assert "1 of 5 predictions beat both naive predictors and a constant. 4 did no" in cli(
        "replay", "log.csv", "--gamma", "0.5"
    )


def test_held_readings_are_no_outcomes(cli):
    is_read = np.random.default_rng(0).random(900) < 0.6
    write_log(Path("log.csv"), time=STEPS, x=np.where(is_read, WAVE, np.nan))
    result, out = replay(cli, [{"name": "g", "ask": {"value": "x", "in": 3}}])
    (score,), known = result["gvfs"], is_read[603:]
    assert (score["scored_rows"], score["held_rows"]) == (known.sum(), (~known).sum())
    assert score["error"] == pytest.approx(rms((WAVE[603:] - out["g"][600:-3])[known]))


def test_a_sensor_that_has_stopped_is_not_scored(cli):
    write_log(Path("log.csv"), y=WAVE, x=np.where(STEPS < 500, WAVE, np.nan))
    result = cli.json("replay", "log.csv", "--gamma", "0.8")
    assert [score["verdict"] for score in result["gvfs"]] == ["predictable", None]
    assert "ends with its readings missing or at fault" in result["gvfs"][1]["note"]


def test_a_fault_is_reported_and_is_no_outcome(cli):
    write_log(Path("log.csv"), x=np.where(STEPS == 700, 1e9, WAVE))
    result, _ = replay(cli, [{"name": "g", "ask": {"value": "x", "in": 3}}], screen=True)
    (score,) = result["gvfs"]
    assert (score["held_rows"], score["return_std"]) == (1, pytest.approx(np.delete(WAVE, 700)[603:].std()))
    assert "x (1)" in result["notes"][0]


def test_an_angles_errors_are_taken_round_the_circle(cli):
    turned = STEPS * 7.0 + 20 * WAVE
    write_log(Path("log.csv"), x=turned % 360)
    gvfs = [{"name": "g", "ask": {"value": "x", "in": 4}}, {"name": "mean", "ask": {"average": "x", "over": 2}}]
    result, out = replay(cli, gvfs, {"range": [0, 360], "wraps": True})
    later, mean = result["gvfs"]
    assert later["last_reading_error"] == pytest.approx(rms(turned[604:] - turned[600:-4]))
    assert later["error"] == pytest.approx(rms((turned[604:] - out["g"][600:-4] + 180) % 360 - 180))
    rows = range(600, 600 + mean["scored_rows"] - 30)
    averages = np.array([turned[t + 1 : t + 31] @ 0.5 ** np.arange(1, 31) for t in rows])
    assert mean["last_reading_error"] == pytest.approx(rms(averages - turned[rows]), rel=0.02)


def test_each_stream_is_scored_on_its_own_future_and_a_badly_served_one_is_named(cli):
    readings = np.c_[WAVE, -WAVE, WAVE + np.random.default_rng(0).normal(size=900)]
    write_log(Path("log.csv"), time=np.repeat(STEPS, 3), robot=[1, 2, 3] * 900, x=readings.ravel())
    result, out = replay(cli, [{"name": "g", "ask": {"value": "x", "in": 3}}])
    (score,) = result["gvfs"]
    assert score["error"] == pytest.approx(rms(readings[603:] - out["g"].reshape(900, 3)[600:-3]))
    assert "The stream '3'" in score["note"]


@pytest.mark.parametrize("column", ["robot", "episode"])
def test_the_naive_predictors_are_not_blamed_for_a_row_that_starts_a_series(cli, column):
    """They have seen no reading of it yet. With so small a γ, a return is the next reading."""
    write_log(Path("log.csv"), **{column: STEPS // 100}, x=WAVE + 1000 * (STEPS // 100))
    result, _ = replay(cli, [{"name": "g", "cumulant": "x", "gamma": 1e-9, "learner": {"kind": "td"}}])
    (score,), changes = result["gvfs"], np.diff(WAVE.reshape(9, 100)[6:, 1:])
    assert score["scored_rows"] == changes.size
    assert [score["last_reading_error"], score["running_average_error"]] == pytest.approx([rms(changes)] * 2, rel=1e-4)
