"""`--in`, and what followed each answer, against plain loops over the log."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest

import gvf
from tests.support.commands import write_log

START = 1_750_000_000


def out_of(cli, *flags):
    result = cli.json("replay", "log.csv", "--out", "out.csv", "--detail", *flags)
    header, *rows = csv.reader(Path("out.csv").read_text().splitlines())
    columns = dict(zip(header, zip(*rows, strict=True), strict=True))
    for name, cells in columns.items():
        is_text = name.endswith("trust") or name == "stream"
        columns[name] = np.array(cells if is_text else [float(cell or "nan") for cell in cells])
    return columns, {score["name"]: score for score in result["gvfs"]}


def with_spec(*gvfs, **more):
    Path("spec.json").write_text(json.dumps({"signals": {"x": {"missing": "hold"}}, "gvfs": gvfs} | more))
    return "--spec", "spec.json"


def wave(times, period=40):
    return np.sin(2 * np.pi * np.asarray(times) / period) + np.random.default_rng(0).normal(0, 0.05, len(times))


def test_in_asks_for_each_value_and_gamma_adds_sums(cli):
    write_log(Path("log.csv"), time=START + 60 * np.arange(600), x=(x := wave(range(600))), y=2 * x)
    out, scores = out_of(cli, "--in", "5m", "--in", "2")
    assert list(scores) == ["x in 5m", "x in 2", "y in 5m", "y in 2"]
    np.testing.assert_array_equal(out["x in 5m:outcome"], [*x[5:], *[np.nan] * 5])
    np.testing.assert_array_equal(out["y in 2:outcome"], [*2 * x[2:], *[np.nan] * 2])
    assert list(out_of(cli, "--in", "1h", "--gamma", "0.5", "--signal", "x")[1]) == ["x in 1h", "x@0.5"]


def test_the_scores_are_those_of_the_rows_written(cli):
    write_log(Path("log.csv"), time=START + 60 * np.arange(900), x=[f"{v:.4f} kW" for v in wave(range(900))])
    out, scores = out_of(cli, "--in", "5m", "--gamma", "0.5")
    for name, scale in (("x in 5m", 1), ("x@0.5", 0.5)):
        value, low, high, trust, outcome = (out[name + p][600:] for p in ("", ":low", ":high", ":trust", ":outcome"))
        known = np.isfinite(outcome)
        assert scores[name]["typical_error"] == pytest.approx(scale * np.sqrt(np.nanmean((value - outcome) ** 2)), 1e-2)
        assert scores[name]["coverage"] == pytest.approx(((low <= outcome) & (outcome <= high))[known].mean())
        assert (scores[name]["good"], scores[name]["unit"]) == ((trust == "good").mean(), "kW")
    assert cli.json("replay", "log.csv", "--in", "5m", "--gamma", "0.5")["gvfs"] == list(scores.values())


def test_a_horizon_is_in_time_though_rows_are_lost(cli):
    minutes = np.flatnonzero(np.random.default_rng(1).random(900) > 0.3)
    write_log(Path("log.csv"), time=START + 60 * minutes, x=(x := wave(minutes)))
    outcome = out_of(cli, "--in", "10m")[0]["x in 10m:outcome"]
    is_logged = np.isin(minutes + 10, minutes)
    np.testing.assert_array_equal(outcome[is_logged], x[np.searchsorted(minutes, minutes[is_logged] + 10)])


@pytest.mark.parametrize(("lost", "needs_clock"), [([], False), ([500], False), (range(5, 900, 20), True)])
def test_a_horde_needs_a_clock_only_where_counting_rows_would_be_wrong(cli, lost, needs_clock):
    minutes = np.delete(np.arange(900), list(lost))
    write_log(Path("log.csv"), time=START + 60 * minutes, x=wave(minutes))
    time = cli.json("init", "log.csv", "--in", "2h")["spec"]["time"]
    assert time == ("time" if needs_clock else {"rate": pytest.approx(1 / 60, 1e-5)})


def test_a_clock_in_milliseconds_is_not_taken_live_for_seconds(cli):
    ticks = np.cumsum(np.random.default_rng(2).integers(50, 150, 300))
    write_log(Path("log.csv"), time_ms=ticks, x=wave(ticks, 4000))
    horde = gvf.replay("log.csv", ahead="1s").horde
    with pytest.raises(gvf.InvalidInput, match="clock: expected a reading"):
        horde.step({"time_ms": 40_000, "x": 0.0})


@pytest.mark.parametrize("flags", [["--in", "3m", "--in", "4"], ["--in", "3m", "--gamma", "0.9"]])
@pytest.mark.parametrize("lost", [[], range(5, 300, 7)])
def test_init_writes_the_spec_that_replay_makes(cli, flags, lost):
    minutes = np.delete(np.arange(300), list(lost))
    write_log(Path("log.csv"), time=START + 60 * minutes, x=(x := wave(minutes)), **{"y z": x**2})
    cli("init", "log.csv", *flags, "--out", "spec.yaml")
    asked, written = out_of(cli, *flags)[0], out_of(cli, "--spec", "spec.yaml")[0]
    np.testing.assert_equal(written, asked)


@pytest.mark.parametrize(
    ("clock", "ahead", "words", "cure"),
    [
        ({}, "2s", "no clock", ["--in", "10"]),
        ({"time": np.arange(99) * 10}, "2s", "--time-unit", ["--in", "2s", "--time-unit", "ms"]),
        ({"time": START + 900 * np.arange(99)}, "6m", "900 s apart", ["--in", "6h"]),
        ({}, "six hours", "a duration such as", ["--in", "6"]),
    ],
)
def test_a_horizon_that_the_log_cannot_measure_is_refused(cli, clock, ahead, words, cure):
    write_log(Path("log.csv"), **clock, x=wave(range(99)))
    assert words in cli.refusal("replay", "log.csv", "--in", ahead)
    assert len(cli.json("replay", "log.csv", *cure)["gvfs"]) == 1


def test_each_form_has_its_outcome_stream_by_stream(cli):
    both = wave(range(800), 50).reshape(2, 400)
    write_log(Path("log.csv"), time=START + np.repeat(np.arange(400), 2), machine=["a", "b"] * 400, x=both.T.ravel())
    spec = with_spec(
        {"name": "sum", "cumulant": "x", "gamma": 0.7},
        {"name": "wait", "ask": {"time_until": "x > 0.8"}},
        {"name": "risk", "ask": {"chance": "x > 0.8", "within": 5}},
    )
    out = out_of(cli, *spec)[0]
    for stream, x in zip("ab", both, strict=True):
        sums, waits, risks = (out[f"{name}:outcome"][out["stream"] == stream] for name in ("sum", "wait", "risk"))
        np.testing.assert_allclose(sums[:300], [x[t + 1 :] @ 0.7 ** np.arange(399 - t) for t in range(300)], atol=1e-9)
        assert np.isnan(sums).tolist() == [0.7 ** (399 - t) > 0.01 for t in range(400)]
        later = [np.flatnonzero(x[t + 1 :] > 0.8) for t in range(400)]
        np.testing.assert_array_equal(waits, [events[0] + 1 if len(events) else np.nan for events in later])
        np.testing.assert_array_equal(risks, [*((x[t + 1 : t + 6] > 0.8).any() for t in range(395)), *[np.nan] * 5])


def test_no_outcome_is_given_for_a_missing_reading_across_a_gap_or_under_another_policy(cli):
    x, times = wave(range(300)), START + np.arange(300) + 5000 * (np.arange(300) >= 200)
    x[100] = np.nan
    write_log(Path("log.csv"), time=times, x=x, action=["a", "b", "b"] * 100, behavior_prob=[0.5] * 300)
    asked = {"ask": {"value": "x", "in": 3}}
    policies = {"always": {"kind": "discrete", "probs": {"a": 1}}}
    what_if = {"name": "if", "cumulant": "x", "gamma": 0.5, "policy": "always", "learner": {"kind": "td"}}
    out = out_of(cli, *with_spec({"name": "v", **asked}, what_if, actions=["a", "b"], policies=policies))[0]
    assert np.flatnonzero(np.isnan(out["v:outcome"])).tolist() == [97, 197, 198, 199, 297, 298, 299]
    assert np.isnan(out["if:outcome"]).all()


def test_an_angles_outcome_is_on_its_circle(cli):
    write_log(Path("log.csv"), x=(x := (7.0 * np.arange(600)) % 360))
    signals = {"x": {"range": [0, 360], "wraps": True}}
    out, scores = out_of(cli, *with_spec({"name": "a", "ask": {"average": "x", "over": 4}}, signals=signals))
    np.testing.assert_allclose(np.exp(1j * np.radians(out["a:outcome"] - x - 28))[20:400], 1, atol=1e-9)
    assert 0 <= np.nanmin(out["a:outcome"]) < np.nanmax(out["a:outcome"]) < 360
    assert scores["a"]["coverage"] > 0.7


def test_a_signal_that_has_settled_has_a_constant_return(cli):
    write_log(Path("log.csv"), stick=np.repeat([-2, -1, -2, -3, -2], [157, 38, 207, 2, 329]))
    for score in cli.json("replay", "log.csv")["gvfs"]:
        assert (score["relative_error"], score["verdict"]) == (None, None)
        assert "The return is constant" in score["note"]


def test_there_is_no_answer_before_a_first_reading(cli):
    write_log(Path("log.csv"), meter=wave(range(60)), hz=[*[np.nan] * 20, *50 + wave(range(40))])
    assert np.isnan(out_of(cli)[0]["hz@0.8"]).tolist() == [True] * 20 + [False] * 40


def test_a_regular_log_has_no_outcome_where_it_has_no_row(cli):
    hours = np.flatnonzero(np.arange(1500) % 24 < 10)
    write_log(Path("log.csv"), time=START + 3600 * hours, x=wave(hours))
    out, scores = out_of(cli, "--in", "6h")
    np.testing.assert_array_equal(np.isfinite(out["x in 6h:outcome"]), np.isin(hours + 6, hours))
    assert "no new reading to be checked against" in scores["x in 6h"]["note"]


def test_a_log_of_changes_has_the_reading_that_held(cli):
    seconds = np.cumsum(np.random.default_rng(3).choice([10, 30, 70, 150], 300))
    write_log(Path("log.csv"), time=START + seconds, x=(x := wave(seconds, 4000)))
    outcome, before = out_of(cli, "--in", "75s")[0]["x in 75s:outcome"], np.flatnonzero(np.diff(seconds) == 150)[9:]
    np.testing.assert_array_equal(outcome[before], x[before])
