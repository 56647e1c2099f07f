"""Several series in one table become signals, or streams."""

import re
import shlex
from pathlib import Path

import duckdb
import numpy as np
import pytest

import gvf
from tests.support.commands import read_out, write_log

STEPS = np.arange(40)
TEMP, HUM = (20 + np.sin(STEPS / 4)).round(3), (50 + np.cos(STEPS / 5)).round(3)


def replayed(cli, name, *flags):
    cli("replay", name, "--gamma", "0.8", "--out", "out.csv", *flags)
    return read_out(Path("out.csv"))


@pytest.fixture
def wide(cli):
    write_log(Path("wide.csv"), time=STEPS, temp=TEMP, hum=HUM)
    return replayed(cli, "wide.csv")


@pytest.mark.parametrize("order", [np.arange(80), np.arange(80).reshape(2, 40).T.ravel()], ids=["in blocks", "mixed"])
@pytest.mark.parametrize("names", [("tag", "value"), ("sensor_type", "reading"), ("what", "x")])
def test_a_reading_a_row_gives_what_a_column_for_each_tag_does(cli, wide, names, order):
    columns = np.tile(STEPS, 2), np.repeat(["temp", "hum"], 40), np.r_[TEMP, HUM]
    write_log(Path("log.csv"), **{name: c[order] for name, c in zip(("time", *names), columns, strict=True)})
    np.testing.assert_equal(replayed(cli, "log.csv"), wide)


def test_tags_with_times_of_their_own_are_joined_on_one_clock(cli, wide):
    times = np.r_[STEPS, STEPS + 0.2] * 60
    write_log(Path("log.csv"), time=times, tag=np.repeat(["temp", "hum"], 40), value=np.r_[TEMP, HUM])
    out = replayed(cli, "log.csv")
    np.testing.assert_allclose(np.diff(out.pop("time")), 60)
    np.testing.assert_equal(out, {name: wide[name] for name in out})


def test_series_that_may_be_sensors_or_machines_are_refused_with_a_flag_that_works(cli, wide):
    times, values = np.arange(80) / 2, np.c_[TEMP, HUM].ravel()
    write_log(Path("log.csv"), time=times, what=["temp", "hum"] * 40, x=values)
    flag = re.search(r"--long \S+'", cli.refusal("replay", "log.csv"))[0]
    assert list(replayed(cli, "log.csv", *shlex.split(flag))) == list(wide)


@pytest.mark.parametrize(("column", "flags"), [("machine_id", []), ("who", ["--stream", "who"])])
def test_machines_are_streams_that_take_turns_by_time(cli, column, flags):
    write_log(Path("log.csv"), time=np.tile(STEPS, 2), **{column: np.repeat([7, 9], 40)}, x=np.r_[TEMP, HUM])
    out = replayed(cli, "log.csv", *flags)
    assert list(out) == ["x@0.8", "stream", "time"]
    np.testing.assert_equal((out["stream"], out["time"]), ([7, 9] * 40, np.repeat(STEPS, 2)))
    gvfs = [{"name": "g", "cumulant": "x", "gamma": 0.8}]
    horde = gvf.Horde({"signals": {"x": {"missing": "hold"}}, "gvfs": gvfs})
    given = [horde.step({"x": x}, stream="ab"[k % 2])["g"] for k, x in enumerate(np.c_[TEMP, HUM].ravel())]
    np.testing.assert_array_equal(out["x@0.8"], np.array(given, float))


def test_frames_of_several_samples_are_no_streams(cli):
    write_log(Path("log.csv"), Frame=STEPS // 10 + 1, **{"Sub Frame": STEPS % 10}, x=TEMP)
    assert list(replayed(cli, "log.csv")) == ["x@0.8"]


def test_a_mode_or_a_switch_is_no_stream(cli):
    write_log(Path("log.csv"), time=STEPS, mode=["auto"] * 20 + ["hand"] * 20, pump=STEPS // 10 % 2, x=TEMP)
    assert list(replayed(cli, "log.csv")) == ["pump@0.8", "x@0.8", "time"]


def test_lerobots_episodes_are_not_joined(cli):
    duckdb.sql(
        """SELECT [k / 2, -k % 3]::FLOAT[] AS "observation.state", [k % 2, 0.5]::FLOAT[] AS action,
        k % 10 / 30 AS timestamp, k % 10 AS frame_index, k // 10 AS episode_index, k AS index, 0 AS task_index
        FROM range(30) AS rows(k)"""
    ).to_parquet("log.parquet")
    cli("init", "log.parquet", "--out", "spec.yaml")
    cli("replay", "log.parquet", "--spec", "spec.yaml", "--snapshot", "saved")
    horde = gvf.Horde.load("saved")
    assert {g["name"].partition("@")[0] for g in horde.gvfs()} == {"observation.state[0]", "observation.state[1]"}
    assert horde.info()["steps"] == 27


def test_series_that_only_a_number_tells_apart_are_refused_with_flags_that_work(cli):
    columns = {"table": np.repeat(range(4), 40), "time": np.tile(STEPS, 4), "field": np.repeat(["a", "b"], 80)}
    write_log(Path("log.csv"), **columns, value=np.r_[TEMP, HUM, HUM, TEMP])
    message = " ".join(cli.refusal("replay", "log.csv").split())
    long, stream = map(shlex.split, re.findall(r"--\w+ '\S+'", message))
    assert list(replayed(cli, "log.csv", *long)) == ["a.0@0.8", "a.1@0.8", "b.2@0.8", "b.3@0.8", "time"]
    assert set(replayed(cli, "log.csv", *stream)["stream"]) == {0, 1, 2, 3}


def test_a_sensors_id_beside_its_parameter_is_the_machine(cli):
    columns = {"sensor_id": np.repeat([7, 9], 80), "parameter": np.tile(np.repeat(["a", "b"], 40), 2)}
    write_log(Path("log.csv"), time=np.tile(STEPS, 4), **columns, value=np.r_[TEMP, HUM, HUM, TEMP])
    assert list(replayed(cli, "log.csv")) == ["a@0.8", "b@0.8", "stream", "time"]
