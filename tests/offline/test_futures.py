"""A log's later rows are the future of its signals that are known ahead."""

import json
from pathlib import Path

import numpy as np
import pytest

import gvf
from gvf import limits
from gvf.offline import replay
from gvf.offline.futures import LogFutures
from gvf.spec.source import load_spec
from tests.support.commands import write_log
from tests.support.futures import listen
from tests.support.recordings import Ros

ROWS = 900
TD = {"kind": "td"}


@pytest.fixture
def heard(monkeypatch):
    return listen(monkeypatch)


def write_spec(time="t", over=10, **more):
    signals = {"t": {}, "x": {}, "price": {"known_ahead": True, "missing": "hold"}}
    gvfs = [{"name": "x", "ask": {"average": "x", "over": over}, "learner": TD}]
    Path("spec.json").write_text(json.dumps({"signals": signals, "time": time, "gvfs": gvfs, **more}))


def noise(rows=ROWS):
    return np.random.default_rng(0).normal(size=rows)


@pytest.mark.parametrize(("time", "over"), [("t", 50), ("t", "50s"), ({"rate": 1}, "50s"), ("t + 0", 50)])
def test_each_row_is_told_its_own_episodes_rows_for_three_horizons(cli, heard, monkeypatch, time, over):
    t, machine = np.arange(ROWS) // 2, np.arange(ROWS) % 2
    ends = {"a": 400, "b": 450}
    columns = {"t": t, "machine": np.array(["a", "b"])[machine], "x": noise(), "price": 1000 * machine + t}
    write_log(Path("log.csv"), **columns, truncated=(t == 399) & (machine == 0))
    write_spec(time, over)
    results = []
    for rows in (4096, 17):
        heard.clear()
        monkeypatch.setattr(replay, "_rows_at_once", lambda *_, rows=rows: rows)
        cli("replay", "log.csv", "--spec", "spec.json", "--time", "t", "--stream", "machine")
        results.append([state.coming(300) for state in heard])
    assert results[0] == results[1]
    assert len(heard) == ROWS
    for state, coming, own in zip(heard, results[0], machine, strict=True):
        end = ends["ab"[own]] if state.time < 400 else 450
        assert coming[:150] == [1000 * own + k if k < end else None for k in np.arange(1, 151) + state.time]


@pytest.mark.parametrize(("time", "first"), [("t", None), ({"rate": 1}, 3)])
def test_a_missing_cell_holds_and_another_horde_is_taught_the_same(cli, heard, time, first):
    write_log(Path("log.csv"), t=range(8), x=noise(8), price=["", "", 3, "", "NA", 6, "inf", 8], action=["on"] * 8)
    write_spec(time)
    cli("replay", "log.csv", "--spec", "spec.json", "--time", "t")
    replayed = [state.coming(8) for state in heard]
    assert replayed[0] == [first, 3, 3, 3, 6, 6, 8, None]
    heard.clear()
    write_spec(time, gvfs=[], actions=["off", "on"], model={})
    cli("replay", "log.csv", "--spec", "spec.json", "--time", "t", "--snapshot", "taught.gvf")
    assert [state.coming(8) for state in heard] == replayed


def test_uneven_rows_are_told_by_their_times(cli, heard):
    write_log(Path("log.csv"), t=[0, 1, 3, 4, 7, 8], x=noise(6), price=[0, 1, 3, 4, 7, 8])
    write_spec()
    cli("replay", "log.csv", "--spec", "spec.json", "--time", "t")
    assert heard[1].coming(8) == [1, 3, 4, 4, 4, 7, 8, None]


def test_the_work_for_a_row_is_bounded_and_a_limit_that_binds_is_reported(cli, monkeypatch):
    write_log(Path("log.csv"), t=range(ROWS), x=noise(), price=noise())
    write_spec(over=100)
    real, sent = LogFutures._of, []
    monkeypatch.setattr(LogFutures, "_of", lambda *given: (sent.append(len(one[2])) or one for one in real(*given)))
    assert len(cli.json("replay", "log.csv", "--spec", "spec.json", "--time", "t")["notes"]) == 1
    assert sum(sent) < 2 * ROWS
    monkeypatch.setattr(limits, "FUTURE_STEPS", 101)
    sent.clear()
    notes = cli.json("replay", "log.csv", "--spec", "spec.json", "--time", "t")["notes"]
    assert "only 91 rows ahead" in notes[1]
    assert max(sent) == 101


def test_a_flag_marks_a_column_and_the_reports_say_what_that_means(cli, waves, server, name):
    flags = "--known-ahead", "y", "--gamma", "0.9"
    printed = cli("replay", "log.csv", *flags, "--report", "report.html", "--horde", name, "--url", server.url)
    for text in (" ".join(printed.split()), Path("report.html").read_text()):
        assert "Known ahead: y. Their later rows were taken as their future" in text
        assert "flatters a forecast" in text
        assert "y@0.9" not in text
    with gvf.connect(server.url) as client:
        assert client.horde(name).info()["steps"] == 599
    cli("init", "log.csv", "--signal", "x", *flags, "--out", "spec.yaml")
    assert load_spec("spec.yaml")["signals"]["y"]["known_ahead"]
    assert "Known ahead: y" in cli.json("tune", "log.csv", "--spec", "spec.yaml", "--grid", "lambda=0")["notes"][0]
    assert "none is left" in cli.refusal("replay", "log.csv", "--known-ahead", "*")
    assert "--known-ahead: " in cli.refusal("replay", "log.csv", "--known-ahead", "z")


def test_a_bridges_spec_trains_on_a_bag(cli, heard):
    ramp = [(k / 10, "/x", "std_msgs/msg/Float64", {"data": k}) for k in range(30)]
    schedule = [(0.0, "/plan", "std_msgs/msg/Float64MultiArray", {"data": np.arange(40)})]
    Ros().write(Path("run.bag2"), [(1.7e9 + time, *rest) for time, *rest in (*ramp, *schedule)])
    signals = {
        "x": {"topic": "/x", "known_ahead": True, "future": {"topic": "/not_recorded"}},
        "plan": {"known_ahead": True, "future": {"topic": "/plan"}},
    }
    gvfs = [{"name": "x", "cumulant": "x", "gamma": 0.5, "learner": TD}]
    Path("spec.json").write_text(json.dumps({"signals": signals, "time": {"rate": 10}, "gvfs": gvfs}))
    cli("replay", "run.bag2", "--spec", "spec.json")
    assert heard[5].coming(2) == heard[5].coming(2, driver=1) == [6, 7]
