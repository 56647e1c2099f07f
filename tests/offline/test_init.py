import re
from pathlib import Path

import pytest

import gvf
from gvf.readers.opening import open_log
from gvf.readers.transitions import Transitions
from tests.support.commands import write_log


def test_the_spec_is_the_one_that_replay_uses_without_it(cli, waves):
    write_log(Path("log.csv"), **{"CO(GT): #1 {a}": waves["x"], "null": waves["y"], "°C 🌡": waves["x"] * 2})
    Path("spec.yaml").write_text(cli("init", "log.csv"))
    assert cli.json("replay", "log.csv", "--spec", "spec.yaml")["gvfs"] == cli.json("replay", "log.csv")["gvfs"]


@pytest.mark.parametrize("flags", [[], ["--action", "move"]])
def test_every_example_in_the_comments_works(cli, waves, flags):
    moves = ["go, now" if y > 0 else "no" for y in waves["y"][:300]]
    write_log(Path("log.csv"), **{"it's[0]": waves["x"][:300], "move": moves})
    examples = r"(?m)^( *)# (?=- \{|time:|actions:|behavior:|policies:|  always:)"
    Path("spec.yaml").write_text(re.sub(examples, r"\1", cli("init", "log.csv", *flags)))
    scores = cli.json("replay", "log.csv", "--spec", "spec.yaml", "--action", "move")["gvfs"]
    assert [score["name"] for score in scores[2:]] == ["soon", "later", "wait", "risk", "what_if"]
    assert all(score["error"] > 0 for score in scores[:-1])


@pytest.mark.parametrize(
    ("moves", "actions"), [([10, 2.0, -1], ["-1", "2", "10"]), ([0.5, 0.25, 2], {"size": 1}), ("bab", ["a", "b"])]
)
def test_actions_are_taken_from_their_column(cli, moves, actions):
    write_log(Path("log.csv"), x=[1, 0, 2], action=moves)
    assert cli.json("init", "log.csv")["spec"]["actions"] == actions


def test_an_edited_spec_is_not_overwritten_unasked(cli, waves):
    Path("spec.yaml").write_text("mine")
    assert "--force" in cli.refusal("init", "log.csv", "--out", "spec.yaml")
    assert Path("spec.yaml").read_text() == "mine"
    cli("init", "log.csv", "--out", "spec.yaml", "--force", "--na-value", "-200")
    assert "gvf replay log.csv --spec SPEC --na-value=-200\n" in Path("spec.yaml").read_text()


@pytest.mark.parametrize("column", ["action", "terminated"])
def test_a_reward_beside_actions_or_episodes_is_no_sensor(cli, column):
    write_log(Path("log.csv"), x=[1, 0, 2], reward=[0, 0, 1], **{column: [0, 0, 1]})
    result = cli.json("init", "log.csv")
    assert (list(result["spec"]["signals"]), result["log"]["roles"]["reward"]) == (["x"], "reward")


def test_a_reward_that_is_also_a_signal_is_counted_once(tmp_path):
    write_log(tmp_path / "log.csv", reward=[2, 0, 1], terminated=[0, 0, 1])
    transitions = Transitions(open_log(tmp_path / "log.csv"), {"signals": {"reward": {}}})
    seen = [(step.get("reward"), step["next_obs"]["reward"]) for step in transitions]
    assert seen == [(None, 0), (2, 2), (0, 0), (1, 1)]


@pytest.mark.parametrize(
    ("times", "rates"),
    [
        ([0, 0.04, 0.08], [("25", "seconds")]),
        ([7000, 11_000, 15_000], [("0.25", "milliseconds"), ("250", "microseconds")]),
        ([5, 5, 5], []),
    ],
)
def test_the_rate_is_the_logs_own(cli, times, rates):
    write_log(Path("log.csv"), timestamp=times, x=[1, 0, 2])
    assert re.findall(r"time: \{rate: (\S+)\}  # if it is in (\w+)", cli("init", "log.csv")) == rates


@pytest.mark.parametrize(("prefix", "flags"), [("", ["--action", "valve,pump"]), ("action.", [])])
def test_continuous_actions_take_their_columns_names(cli, prefix, flags):
    write_log(Path("log.csv"), x=[1, 0, 2], **{f"{prefix}valve": [0.5, 0, 1], f"{prefix}pump": [2.5, 1, 4]})
    Path("spec.yaml").write_text(re.sub(r"(?m)^# (?=policies:|  always:)", "", cli("init", "log.csv", *flags)))
    spec = gvf.Horde("spec.yaml").info()["spec"]
    assert (list(spec["signals"]), list(spec["actions"])) == (["x"], ["valve", "pump"])
    assert spec["policies"]["always"]["action"] == {"valve": 0.5, "pump": 2.5}
    assert cli.json("replay", "log.csv", "--spec", "spec.yaml")["log"]["roles"] == {
        "action": f"{prefix}valve,{prefix}pump"
    }
