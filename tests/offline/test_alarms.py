"""`gvf replay --alarms`. Each fault is so gross that any tuning of the detector finds it at once."""

import csv
import json
import re
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pytest

import gvf
from gvf.api.cli.log_options import Reading
from gvf.learners.alarms.constants import WARM_UP
from gvf.offline.replay import Replay
from gvf.readers.transitions import Transitions
from tests.support.commands import write_log
from tests.support.processes import require
from tests.support.recordings import Ros

ROWS, FAULT = WARM_UP + 500, slice(WARM_UP + 300, WARM_UP + 340)
WATCHING = {"signals": {"x": {}, "y": {}}, "alarms": {}}
SPEC = ("--spec", "spec.json")


def sensors(fault=FAULT, rows=ROWS, seed=0):
    """Bounded noise, which has no outliers of its own."""
    x, y = np.random.default_rng(seed).uniform(size=(2, rows)).round(4)
    y[fault] += 8
    return {"x": x, "y": y}


def write_spec(**changes):
    Path("spec.json").write_text(json.dumps(WATCHING | changes))


def is_at(first, row):
    """Whether an alarm that began at `first` is the prompt one for a fault at this index."""
    return row < first <= row + 4


def read_rows(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def test_the_flag_lists_what_a_horde_raises_and_changes_no_prediction(cli):
    write_log(Path("log.csv"), **(columns := sensors()))
    result = cli.json("replay", "log.csv", "--gamma", "0.5", "--alarms", "--out", "with.csv", "--snapshot", "saved")
    assert "alarms" not in cli.json("replay", "log.csv", "--gamma", "0.5", "--out", "without.csv")
    horde = gvf.Horde(WATCHING)
    horde.send([{"next_obs": {"x": x, "y": y}} for x, y in zip(*columns.values(), strict=True)])
    (raised,), (listed,) = horde.alarms(), result["alarms"]
    assert (listed["signal"], listed["stream"], listed["first_time"]) == ("y", None, None)
    assert (listed["first_row"], listed["last_row"]) == (raised["first"] + 1, raised["last"] + 1)
    assert (listed["reason"], listed["ending"]) == (raised["reason"], "recovered")

    rows, plain = read_rows("with.csv"), read_rows("without.csv")
    marked = [k for k, row in enumerate(rows) if row.pop("alarms") == str(listed["id"])]
    assert marked == list(range(raised["first"], raised["last"] + 1))
    assert len(marked) == listed["rows"] == result["alarm_summary"]["rows_in_alarm"]
    assert rows == plain
    assert [(alarm["stream"], alarm["first"]) for alarm in gvf.Horde.load("saved").alarms()] == [("default", marked[0])]


def test_times_and_rows_are_the_files_own(cli):
    """Newest first, on a wall clock, with a day's gap and some rows twice."""
    times = [datetime(2025, 7, 1) + timedelta(minutes=k, days=k > 200) for k in range(ROWS)]
    order = np.repeat(np.arange(ROWS), 1 + (np.arange(ROWS) % 100 == 50))[::-1]
    write_log(Path("log.csv"), time=np.array(times)[order], **{name: x[order] for name, x in sensors().items()})
    write_spec()
    words = ("replay", "log.csv", *SPEC, "--time-zone", "Asia/Tokyo")
    (alarm,), printed = cli.json(*words)["alarms"], cli(*words)
    first, last = order[alarm["first_row"] - 1], order[alarm["last_row"] - 1]
    assert is_at(first + 1, FAULT.start)
    assert alarm["last_time"] - alarm["first_time"] == 60 * (last - first)
    assert f"{times[first]}  {times[last]}  {alarm['first_row']}–{alarm['last_row']}  y" in printed
    assert "From (Asia/Tokyo)" in printed
    assert "Prediction" not in printed


def test_rows_are_right_across_episodes_streams_and_batches(cli, monkeypatch):
    """The step that ends an episode is a reading to the horde, and no row of the log."""
    a, b = sensors(), sensors(slice(ROWS - 30, None), seed=1)
    columns = {name: np.concatenate([a[name], b[name], a[name][:50]]) for name in a}
    steps = np.r_[:ROWS, :ROWS, :50]
    machines = np.repeat(["left", "right", "new"], [ROWS, ROWS, 50])
    write_log(Path("log.csv"), time=steps, machine=machines, r=0 * steps, done=steps % 25 == 24, **columns)
    write_spec()
    words = ("replay", "log.csv", *SPEC, "--stream", "machine", "--reward", "r", "--terminated", "done", "--out")
    result = cli.json(*words, "whole.csv")
    left, right = result["alarms"]
    assert (left["stream"], right["stream"]) == ("left", "right")
    assert is_at(left["first_row"], FAULT.start)
    assert is_at(right["first_row"], 2 * ROWS - 30)
    assert (right["last_row"], right["last_time"], right["ending"]) == (2 * ROWS, ROWS - 1, None)
    for alarm in (left, right):
        marked = [row for row in read_rows("whole.csv") if row["alarms"] == str(alarm["id"])]
        assert [(row["stream"], float(row["time"])) for row in marked] == [
            (alarm["stream"], time) for time in np.arange(alarm["first_time"], alarm["last_time"] + 1)
        ]

    monkeypatch.setattr("gvf.offline.replay._BATCH_VALUES", 1)
    printed = cli(*words, "cut.csv")
    assert read_rows("cut.csv") == read_rows("whole.csv")
    assert "still on" in printed
    assert "1 of the 3 streams had no more than that" in printed


def test_a_recordings_alarm_is_at_its_time_whatever_the_rate(cli):
    x, y = sensors(slice(1400, 1500), 1800).values()
    messages = [(5 + k / 20, "/arm", "geometry_msgs/msg/Vector3", {"x": x[k], "y": y[k]}) for k in range(1800)]
    words = ("replay", Ros().write(Path("bag"), messages), "--alarms", "--gamma", "0.5", "--rate", "10")
    (alarm,) = cli.json(*words)["alarms"]
    assert alarm["signal"] == "/arm.y"
    assert 75 <= alarm["first_time"] < 75.5
    assert "Rows" not in cli(*words)


@pytest.mark.parametrize(
    ("rows", "words"),
    [(WARM_UP, "too short for alarms"), (WARM_UP + 50, "There was no alarm in the 50 rows that were judged")],
)
def test_no_alarm_is_told_from_no_judgement(cli, rows, words):
    write_log(Path("log.csv"), **sensors(slice(0), rows))
    write_spec()
    assert words in cli("replay", "log.csv", *SPEC, "--report", "report.html")
    assert words in Path("report.html").read_text()


def test_a_sentinel_is_judged_only_if_it_is_kept(cli):
    columns = sensors(slice(0))
    columns["x"][FAULT.start] = -9999
    write_log(Path("log.csv"), **columns)
    write_spec(signals={"x": {"missing": "hold"}, "y": {}})
    printed = cli("replay", "log.csv", *SPEC)
    assert "There was no alarm" in printed
    assert "raised no alarm. To judge them, give --keep-sentinels" in printed
    (alarm,) = cli.json("replay", "log.csv", *SPEC, "--keep-sentinels")["alarms"]
    assert (alarm["signal"], alarm["first_row"]) == ("x", FAULT.start + 1)


def test_the_flag_keeps_a_specs_own_rate(cli, waves):
    write_spec(alarms={"per_1000_steps": 3})
    cli("replay", "log.csv", *SPEC, "--alarms", "--snapshot", "saved")
    assert gvf.Horde.load("saved").info()["spec"]["alarms"] == {"per_1000_steps": 3}


def test_a_snapshot_has_no_alarm_on_and_learns_what_is_normal_from_live_readings(cli):
    write_log(Path("log.csv"), **(columns := sensors(slice(ROWS - 30, None))))
    write_spec()
    cli("replay", "log.csv", *SPEC, "--snapshot", "saved")
    horde = gvf.Horde.load("saved")
    assert not horde.info()["streams"]["default"]["watched"]
    horde.send([{"next_obs": {"x": x + 50, "y": y}} for x, y in zip(*columns.values(), strict=True)])
    assert [(alarm["signal"], alarm["ending"]) for alarm in horde.alarms()] == [("y", "dropped"), ("y", None)]


def test_a_second_pass_lists_only_its_own_alarms(tmp_path):
    write_log(path := tmp_path / "log.csv", **sensors(slice(ROWS - 30, None)))
    horde, transitions = Replay(WATCHING), Transitions(Reading().open(path, WATCHING), WATCHING)
    (first,), (second,) = (horde.run(transitions)["alarms"] for _ in range(2))
    assert second == first | {"id": first["id"] + 1}


def test_more_alarms_than_a_horde_keeps_are_all_given_and_the_pages_have_the_longest(cli, monkeypatch):
    monkeypatch.setattr("gvf.limits.ENDED_ALARMS", 1)
    for name, most in {"tables._MOST_ROWS": 3, "alarm_charts._MOST_LISTED": 2, "alarm_charts._MOST_CHARTS": 1}.items():
        monkeypatch.setattr(f"gvf.api.rendering.{name}", most)
    lengths = {"short": 10, "longest": 130, "longer": 90, "long": 50}
    runs = [sensors(slice(FAULT.start, FAULT.start + length)) for length in lengths.values()]
    columns = {name: np.concatenate([run[name] for run in runs]) for name in "xy"}
    write_log(Path("log.csv"), rig=np.repeat(list(lengths), ROWS), **columns)
    write_spec()
    words = ("replay", "log.csv", *SPEC, "--stream", "rig")
    assert sorted(alarm["stream"] for alarm in cli.json(*words)["alarms"]) == sorted(lengths)
    printed, page = cli(*words, "--report", "report.html"), Path("report.html").read_text()
    assert set(re.findall(r"^\d +(\w+) +[\d,]+–", printed, re.MULTILINE)) == {"long", "longer", "longest"}
    assert "--json has them all" in printed
    assert set(re.findall(r">(short|long\w*)</td>", page)) == {"longer", "longest"}
    assert re.findall(r"of the stream (\w+)</h3>", page) == ["longest"]


def test_the_report_shades_the_blamed_sensor_and_names_stay_text(cli):
    from playwright.sync_api import sync_playwright

    name, stream, columns = "</script><b id=x>{y}", "<b>\x1b[2J", sensors()
    write_log(Path("log.csv"), time=np.arange(ROWS) / 10, rig=[stream] * ROWS, x=columns["x"], **{name: columns["y"]})
    words = ("replay", "log.csv", "--alarms", "--gamma", "0.5", "--stream", "rig")
    (alarm,) = cli.json(*words, "--report", "report.html")["alarms"]
    assert "\x1b" not in cli(*words)
    chromium, faults = require("chromium"), []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.goto(Path("report.html").absolute().as_uri())
        assert page.locator("#alarms a").all_inner_texts() == [name]
        assert (page.locator("canvas").count(), page.locator("b").count(), faults) == (3, 0, [])
        (chart,), reddest = page.evaluate("alarms"), page.locator("#alarm-1 canvas").evaluate(_REDDEST)
    times = np.array(chart["axis"]["values"])
    np.testing.assert_allclose(chart["readings"], columns["y"][np.rint(10 * times).astype(int)], atol=0.001)
    assert times[0] < alarm["first_time"] < alarm["last_time"] < times[-1]
    assert chart["marked"] == [alarm["first_time"], alarm["last_time"]]
    assert reddest > 100


_REDDEST = """canvas => {
    const row = canvas.getContext("2d").getImageData(0, canvas.height / 3, canvas.width, 1).data;
    return Math.max(...row.map((red, k) => (k % 4 ? 0 : Math.max(red - row[k + 2], 0))));
}"""
