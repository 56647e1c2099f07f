"""How rows become transitions."""

import math

import pytest

import gvf
from gvf.readers.opening import open_log
from gvf.readers.options import Roles
from gvf.readers.transitions import Transitions
from gvf.spec.validation import validate_spec

SPEC = {"signals": {"x": {}}, "actions": ["none", "go"]}


@pytest.fixture
def read(tmp_path):
    def read(text, spec=SPEC, name="log.csv", **roles):
        (tmp_path / name).write_text(text)
        return list(Transitions(open_log(tmp_path / name, roles=Roles(**roles), wanted=validate_spec(spec)), spec))

    return read


def test_a_rows_action_leads_to_the_row_below(read):
    assert read("x,a,p,r\n1,go,0.5,7\n2,none,0.25,8\n3,go,1,9\n", action="a", behavior_prob="p", reward="r") == [
        {"next_obs": {"x": 1}},
        {"action": "go", "behavior_prob": 0.5, "reward": 7, "next_obs": {"x": 2}},
        {"action": "none", "behavior_prob": 0.25, "reward": 8, "next_obs": {"x": 3}},
    ]


def test_as_a_signal_a_reward_is_the_one_just_earned_whatever_its_name(read):
    steps = read("earned,a\n7,go\n8,go\n9,go\n", SPEC | {"signals": {"earned": {}}}, action="a", reward="earned")
    assert [step["next_obs"]["earned"] for step in steps] == [0, 7, 8]


def test_a_terminated_episode_keeps_its_last_reward_and_a_truncated_one_bootstraps(read):
    assert read("x,reward,terminated,truncated\n1,7,0,0\n2,8,True,0\n3,9,0,0\n4,6,0,1\n5,5,0,0\n") == [
        {"next_obs": {"x": 1}},
        {"reward": 7, "next_obs": {"x": 2}},
        {"reward": 8, "next_obs": {"x": 2}, "terminated": True},
        {"next_obs": {"x": 3}},
        {"reward": 9, "next_obs": {"x": 4}, "truncated": True},
        {"next_obs": {"x": 5}},
    ]


def test_rows_of_readings_alone_end_in_their_last_row(read):
    assert read("x,run\n1,a\n2,a\n3,b\n4,b\n", episode="run") == [
        {"next_obs": {"x": 1}},
        {"next_obs": {"x": 2}, "terminated": True},
        {"next_obs": {"x": 3}},
        {"next_obs": {"x": 4}, "terminated": True},
    ]


def test_every_row_of_a_bandits_log_counts(read):
    transitions = read("x,action,reward\n1,2.0,1\n1,0,5\n", SPEC | {"actions": [0, 1, 2]}, one_step=True)
    assert [(t["action"], t["reward"]) for t in transitions if t.get("terminated")] == [("2", 1), ("0", 5)]


def test_vectors_indices_and_dates(read):
    spec = {"signals": {"imu.v": {"size": 2, "missing": "hold"}, "on": {"indices": 9}, "at": {}}}
    text = '{"imu": {"v": [1, 2]}, "on": [3, 8], "at": "1970-01-01T00:01:00Z"}\n'
    text += '{"imu": {"v": [null, 4]}, "on": [5], "at": "1970-01-01 00:01:00.5"}\n'
    first, second = (transition["next_obs"] for transition in read(text, spec, "log.jsonl"))
    assert first == {"imu.v": [1, 2], "on": [3, 8], "at": 60}
    assert math.isnan(second["imu.v"][0])
    assert (second["imu.v"][1], second["on"], second["at"]) == (4, [5], 60.5)


def test_a_continuous_action_takes_several_columns(read):
    assert read("x,v,w\n1,2,3\n4,5,6\n", SPEC | {"actions": {"size": 2}}, action="v,w")[1]["action"] == [2, 3]


@pytest.mark.parametrize(
    ("text", "roles", "message"),
    [
        ("xx,a\n1,go\n2,go\n", {}, "signals.x: .* did you mean 'xx'"),
        ("x,act\n1,go\n2,go\n", {"action": "acts"}, "--action: .* did you mean 'act'"),
        ("x,a\n1,go\n2,goo\n3,go\n", {"action": "a"}, "data row 2: action: unknown action 'goo'"),
        ("x,end\n1,0\n2,3\n", {"terminated": "end"}, "data row 2: terminated: expected true, false, 1 or 0"),
    ],
)
def test_a_mismatch_names_the_column_or_row(read, text, roles, message):
    with pytest.raises(gvf.InvalidInput, match=message):
        read(text, **roles)


NAMED = SPEC | {"actions": {"valve": {}, "pump": {}}}


@pytest.mark.parametrize(
    ("header", "flag"),
    [
        ("pump,valve", None),
        ("action.pump,action.valve", None),
        ("action[1],action[0]", None),
        ("pump,valve", "pump,valve"),
        ("cmd.pump,cmd.valve", "cmd"),
        ("b,a", "a,b"),
    ],
)
def test_named_actions_are_found_in_their_columns(read, header, flag):
    assert read(f"x,{header}\n1,2,3\n4,5,6\n", NAMED, action=flag)[1] == {"action": [3, 2], "next_obs": {"x": 4}}


def test_a_named_action_without_its_column_is_named(read):
    with pytest.raises(gvf.InvalidInput, match="the column 'pump' is not there"):
        read("x,valve\n1,2\n4,5\n", NAMED)
