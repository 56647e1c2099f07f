"""Replay's seasonal naive forecasts, against plain loops, and what they do to its verdict."""

import json
from datetime import datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from gvf.offline import replay as replaying
from tests.support.commands import read_out, write_log

ROWS, FIRST = 900, 600
HOURS = np.arange(ROWS)
TIMES = 1_740_787_200 + 3600 * HOURS  # From 1 March 2025, so summer time begins in the last third.
NOISE = np.random.default_rng(0).normal(size=ROWS)
WEEKLY = np.random.default_rng(1).normal(size=168)[HOURS % 168]
SEASONS = {"day_before": 24, "week_before": 168}


def replay(cli, x, *questions, times=TIMES, columns=None, **more):
    write_log(Path("log.csv"), t=times, x=x, **columns or {})
    gvfs = [{"name": f"g{k}"} | question for k, question in enumerate(questions)]
    spec = {"signals": {"t": {}, "x": {"missing": "hold"}}, "time": "t", "screen": False, "gvfs": gvfs} | more
    Path("spec.json").write_text(json.dumps(spec))
    return cli.json("replay", "log.csv", "--spec", "spec.json", "--out", "out.csv")["gvfs"]


def value(span):
    return {"ask": {"value": "x", "in": span}}


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def latest_known(row, period, known_at):
    return next(earlier for earlier in range(row - period, -1, -period) if known_at(earlier) <= row)


@pytest.mark.parametrize("rate", [0.000275, 0.00028])
def test_a_rounded_rate_goes_back_just_one_day(cli, rate):
    x = WEEKLY + 0.1 * NOISE
    (score,) = replay(cli, x, value("24h"), time={"rate": rate})
    assert score["day_before_error"] == pytest.approx(rms((x - np.roll(x, 24))[FIRST + 24 :]), rel=0.01)


@pytest.mark.parametrize(("span", "ahead"), [("6h", 6), (24, 24), ("30h", 30)])
def test_a_value_is_compared_with_the_latest_reading_at_its_time(cli, span, ahead):
    x = WEEKLY + 0.1 * NOISE
    (score,) = replay(cli, x, value(span))
    for season, period in SEASONS.items():
        back = period * -(-ahead // period)
        assert score[f"{season}_error"] == pytest.approx(rms((x - np.roll(x, back))[FIRST + ahead :]))
        assert score[f"{season}_rows"] == score["scored_rows"]
        assert score[f"{season}_learned_error"] == pytest.approx(score["error"])


def test_an_answer_far_worse_than_last_weeks_is_not_praised(cli):
    x = 5 * np.sin(HOURS * np.pi / 12) + WEEKLY + 0.05 * NOISE
    question = value("6h") | {"learner": {"kind": "delayed"}}
    (score,) = replay(cli, x, question, features=[{"kind": "bias"}, {"kind": "averages", "signals": ["x"]}])
    assert score["error"] < min(score["last_reading_error"], score["running_average_error"], 0.9 * score["return_std"])
    assert (score["verdict"], score["best_naive"]) == ("no better than naive", "week_before")
    assert score["ratio_to_naive"] == score["ratio_to_best_naive"] > 9
    printed = cli("replay", "log.csv", "--spec", "spec.json", "--report", "report.html")
    for text in (printed, Path("report.html").read_text()):
        assert (
            "0 of 1 predictions beat every naive predictor and a constant. 1 did no better than the same time a week"
            in text
        )
        assert "Week before" in text


def test_a_naive_forecast_that_is_exact_wins(cli):
    (score,) = replay(cli, 9 * np.sin(HOURS % 24 * np.pi / 12) + WEEKLY, value(1) | {"learner": {"kind": "delayed"}})
    assert (score["best_naive"], score["week_before_error"], score["ratio_to_naive"]) == ("week_before", 0, None)
    assert score["verdict"] in ("no better than naive", "no better than a constant")


def test_the_constant_and_the_last_reading_are_named_where_they_are_best(cli):
    best = [replay(cli, x, value(1))[0]["best_naive"] for x in (NOISE, np.sin(HOURS / 9.7))]
    assert best == ["constant", "last_reading"]


def test_the_same_time_is_that_on_the_wall(cli):
    walls = [datetime.fromtimestamp(time, ZoneInfo("Europe/Brussels")) for time in TIMES.tolist()]
    x = np.array([float(8 <= wall.hour < 17 and wall.weekday() < 5) * wall.hour for wall in walls])
    assert walls[-1].utcoffset() == timedelta(hours=2)
    assert replay(cli, x, value("6h"), time_zone="Europe/Brussels")[0]["week_before_error"] == 0
    assert replay(cli, x, value("6h"))[0]["week_before_error"] > 1


def test_a_meter_is_taken_to_use_what_it_did_then(cli):
    x = 1000 + np.cumsum(np.maximum(WEEKLY + 0.1 * NOISE, 0))
    later, mean = replay(cli, x, value("6h"), {"ask": {"average": "x", "over": "3h"}})
    use = x[6:] - x[:-6]
    assert later["week_before_error"] == pytest.approx(rms((use - np.roll(use, 168))[FIRST:]))
    assert mean["week_before_error"] < 0.1 * mean["last_reading_error"]


def test_a_chance_and_a_wait_repeat_the_latest_outcome_that_was_known(cli):
    is_event = np.random.default_rng(2).random(ROWS) < 0.04
    is_event[-1] = True
    chance, wait = replay(
        cli, is_event * 1.0, {"ask": {"chance": "x > 0", "within": "30h"}}, {"ask": {"time_until": "x > 0"}}
    )
    came = np.array([is_event[row + 1 : row + 31].any() for row in range(ROWS - 30)], float)
    waits = np.array([1 + is_event[row + 1 :].argmax() for row in range(ROWS - 1)])
    for season, period in SEASONS.items():
        misses = [came[t] - came[latest_known(t, period, lambda s: s + 30)] for t in range(FIRST, ROWS - 30)]
        assert chance[f"{season}_error"] == pytest.approx(rms(misses))
        rows = range(FIRST, FIRST + wait["scored_rows"])
        misses = [waits[t] - waits[latest_known(t, period, lambda s: s + waits[s])] for t in rows]
        assert wait[f"{season}_error"] == pytest.approx(3600 * rms(misses))
        assert wait[f"{season}_learned_error"] == pytest.approx(wait["error"])


@pytest.mark.parametrize(("gamma", "whole"), [(0.0, 1), (0.5, 7), (0.9, 44)])
def test_a_sum_repeats_the_latest_that_was_whole_and_uses_nothing_later(cli, gamma, whole):
    x = WEEKLY + 0.1 * NOISE
    (score,) = replay(cli, x, {"cumulant": "x", "gamma": gamma})
    returns = read_out(Path("out.csv"))["g0"]
    for t in range(ROWS - 2, -1, -1):
        returns[t] = x[t + 1] + gamma * returns[t + 1]

    def as_known(s):
        return x[s + 1 : s + 1 + whole] @ gamma ** np.arange(whole) + gamma**whole * x[s + whole] / (1 - gamma)

    for season, period in SEASONS.items():
        rows = range(FIRST, FIRST + score["scored_rows"])
        misses = [returns[t] - as_known(latest_known(t, period, lambda s: s + whole)) for t in rows]
        assert score[f"{season}_error"] == pytest.approx(rms(misses))
        assert score[f"{season}_learned_error"] == pytest.approx(score["error"])


def test_a_missing_day_gives_way_to_the_one_before_it(cli):
    x = np.where((HOURS >= 650) & (HOURS < 655), np.nan, WEEKLY + NOISE)
    (score,) = replay(cli, x, value(1))
    misses = (x - np.where(np.isnan(np.roll(x, 24)), np.roll(x, 48), np.roll(x, 24)))[FIRST + 1 :]
    assert score["day_before_error"] == pytest.approx(rms(misses[np.isfinite(misses)]))


def test_a_forecast_that_only_some_rows_have_meets_the_learned_one_on_those(cli):
    x = (WEEKLY + 0.01 * NOISE)[:210]
    (score,) = replay(cli, x, value(1), times=TIMES[:210])
    learned = rms(x[169:] - read_out(Path("out.csv"))["g0"][168:-1])
    assert (score["week_before_rows"], score["scored_rows"]) == (41, 69)
    assert score["ratio_to_naive"] == pytest.approx(learned / rms(x[169:] - x[1:42]))
    assert replay(cli, x[:180], value(1), times=TIMES[:180])[0]["week_before_error"] is None


def test_each_stream_has_its_own_past_however_the_log_is_cut(cli, monkeypatch):
    x = np.c_[WEEKLY, 5 - WEEKLY] + 0.1 * np.c_[NOISE, NOISE[::-1]]
    jittered = np.repeat(TIMES, 2) + np.random.default_rng(3).uniform(-20, 20, 2 * ROWS).round()
    questions, robots = (value(6), {"cumulant": "x", "gamma": 0.5}), {"robot": [1, 2] * ROWS}
    whole = replay(cli, x.ravel(), *questions, times=jittered, columns=robots)
    assert whole[0]["week_before_error"] == pytest.approx(rms((x - np.roll(x, 168, 0))[FIRST + 6 :]))
    assert whole[1]["week_before_error"] < 0.2
    assert whole[1]["week_before_learned_error"] == pytest.approx(whole[1]["error"])
    monkeypatch.setattr(replaying, "_rows_at_once", lambda *_: 17)
    assert replay(cli, x.ravel(), *questions, times=jittered, columns=robots) == whole


def test_an_angle_is_compared_round_the_circle(cli):
    x = (10 * WEEKLY + NOISE) % 360
    signals = {"t": {}, "x": {"range": [0, 360], "wraps": True}}
    later, mean = replay(cli, x, value(3), {"ask": {"average": "x", "over": 2}}, signals=signals)
    assert later["week_before_error"] == pytest.approx(rms((NOISE - np.roll(NOISE, 168))[FIRST + 3 :]))
    assert mean["week_before_error"] < 1


def test_a_rate_is_a_clock_and_a_short_log_has_no_seasons(cli):
    (short,) = replay(cli, WEEKLY, value(1), times=TIMES[0] + HOURS)
    assert (short["day_before_error"], short["day_before_rows"]) == (None, 0)
    assert "Day before" not in cli("replay", "log.csv", "--spec", "spec.json")
    write_log(Path("log.csv"), x=WEEKLY)
    spec = {"signals": {"x": {}}, "time": {"rate": 1 / 3600}, "gvfs": [{"name": "g"} | value("2h")]}
    Path("spec.json").write_text(json.dumps(spec))
    assert cli.json("replay", "log.csv", "--spec", "spec.json")["gvfs"][0]["week_before_error"] == 0
