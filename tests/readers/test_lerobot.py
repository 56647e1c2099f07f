"""LeRobot's `next.*` columns are what followed a row's action, and so no readings of that row."""

from pathlib import Path

import duckdb
import pytest

from gvf.readers.opening import open_log
from gvf.readers.options import Choice, Roles
from gvf.readers.sensors import choose_known_ahead, choose_sensors
from gvf.readers.transitions import Transitions
from tests.support.commands import read_out

NAN = float("nan")
# Two episodes of four rows. The first succeeds, and the second runs out of time.
COLUMNS = {
    "x": "k * k",
    "episode_index": "k // 4",
    "next.reward": "k + 0.5",
    "next.done": "k % 4 = 3",
    "next.success": "k = 3",
}


def data_set(folder, changes=None, rows=8):
    columns = ", ".join(f'{sql} AS "{name}"' for name, sql in (COLUMNS | (changes or {})).items() if sql)
    (chunk := folder / "data/chunk-000").mkdir(parents=True)
    duckdb.sql(f"SELECT {columns} FROM range({rows}) AS rows(k)").to_parquet(str(chunk / "file-000.parquet"))
    return folder


def steps(path, signals=("x",), **roles):
    spec = {"signals": {name: {"missing": "hold"} for name in signals}}
    return list(Transitions(open_log(path, roles=Roles(**roles)), spec))


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"episode_index": None},
        {"next.done": None},
        {"next.done": "k % 4 >= 2", "next.success": "k IN (2, 3)"},
        {"next.done": "k % 4 >= 2", "episode_index": None},
        {"next.success": None, "next.truncated": "k = 7"},
        {"next.reward": "[k + 0.5]", "next.success": "[k = 3]"},
    ],
    ids=str,
)
def test_it_gives_the_steps_of_a_log_with_the_usual_names(tmp_path, changes):
    twin = tmp_path / "twin.csv"
    rows = "".join(f"{k * k},{k + 0.5},{k == 3},{k == 7}\n" for k in range(8))
    twin.write_text(f"x,reward,terminated,truncated\n{rows}")
    assert steps(data_set(tmp_path, changes)) == steps(twin)


@pytest.mark.parametrize(
    ("changes", "roles", "ending"),
    [
        ({"next.success": None}, {}, "terminated"),
        ({"next.success": None, "next.reward": None}, {}, "truncated"),
        ({}, {"terminated": "next.done"}, "terminated"),
        ({}, {"episode": "episode_index"}, "terminated"),
    ],
)
def test_done_alone_terminates_only_where_there_is_a_reward(tmp_path, changes, roles, ending):
    assert [step["next_obs"]["x"] for step in steps(data_set(tmp_path, changes), **roles) if ending in step] == [9, 49]


def test_an_outcome_is_no_sensor_and_as_a_signal_it_is_seen_in_the_next_row(tmp_path):
    path = data_set(tmp_path, {"next.x": "(k + 1) * (k + 1)", "y": "k % 3"})
    log = open_log(path)
    assert choose_sensors(log, Choice()) == choose_sensors(log, Choice(["*"])) == ["x", "y"]
    assert choose_known_ahead(log, ["*x*"], ["x", "y"]) == ["x"]
    left_out = Transitions(log, {"signals": {"x": {}}}).account()["columns_left_out"]
    assert left_out["next.x"] == "it follows the row's action"
    seen = [step["next_obs"] for step in steps(path, ("next.reward", "next.success", "next.x"))]
    assert [obs["next.reward"] for obs in seen] == [0, 0.5, 1.5, 2.5, 3.5, 0, 4.5, 5.5, 6.5]
    assert [obs["next.success"] for obs in seen] == [0, 0, 0, 0, 1, 0, 0, 0, 0]
    assert [obs["next.x"] for obs in seen] == pytest.approx([NAN, 1, 4, 9, 16, NAN, 25, 36, 49], nan_ok=True)


def test_a_prediction_does_not_depend_on_its_own_rows_outcome(cli, tmp_path):
    outs = []
    for name, change in (("a", 0), ("b", 5)):
        path = data_set(tmp_path / name, {"next.reward": f"sin(k) + {change} * (k = 81)::INT"}, rows=100)
        cli("replay", path, "--signal", "x", "--signal", "next.reward", "--out", "out.csv")
        outs.append(read_out(Path("out.csv"))["next.reward@0.8"])
    assert outs[0][81] == outs[1][81] and outs[0][82] != outs[1][82]


def test_in_another_log_next_is_only_a_name(tmp_path):
    (path := tmp_path / "bus.csv").write_text("next.stop\n5\n3\n8\n")
    assert [step["next_obs"]["next.stop"] for step in steps(path, ["next.stop"])] == [5, 3, 8]


def test_a_pattern_may_ask_for_the_outcomes(tmp_path):
    log, outcomes = open_log(data_set(tmp_path)), ["next.reward", "next.done", "next.success"]
    assert choose_sensors(log, Choice(["next.*"])) == outcomes
    assert choose_sensors(log, Choice(["next.*", "x*"])) == [*outcomes, "x"]
