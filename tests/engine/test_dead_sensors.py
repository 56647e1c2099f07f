"""An answer is only as good as the readings that it rests on."""

import functools
import math

import numpy as np
import pytest

import gvf
from tests.support.hordes import assert_same_weights

BEFORE, DEAD, AFTER = 1500, 400, 300
DEATHS = {"frozen": None, "null": math.nan, "code": -127.0, "zero": 0.0}
ASKS = {
    "value": {"value": "outlet", "in": 5},
    "average": {"average": "outlet", "over": 4},
    "chance": {"chance": "outlet > 61", "within": 5},
    "wait": {"time_until": "outlet > 61"},
}
SPEC = {
    "signals": {name: {"missing": "hold"} for name in ("inlet", "outlet", "fan")},
    "gvfs": [{"name": name, "ask": ask} for name, ask in ASKS.items()],
}


def pipe():
    """The inlet foretells the outlet, and the fan has nothing to do with either."""
    rng, rows = np.random.default_rng(0), BEFORE + DEAD + AFTER
    inlet = 60 + np.convolve(rng.normal(size=rows + 15), 0.6 ** np.arange(11), "valid")
    return {"inlet": inlet[5:], "outlet": inlet[:-5] + rng.normal(0, 0.05, rows), "fan": rng.normal(900, 5, rows)}


def moves(signals, dead=None, death=None):
    columns = {name: np.array(column) for name, column in signals.items()}
    if dead:
        columns[dead][BEFORE : BEFORE + DEAD] = columns[dead][BEFORE] if DEATHS[death] is None else DEATHS[death]
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    return [{"next_obs": dict(zip(columns, row, strict=True))} for row in rows]


@functools.cache
def lived(dead=None, death=None):
    horde = gvf.Horde(SPEC)
    return horde, horde.send(moves(pipe(), dead, death), reply="each", detail=True)["each"]


def share_good(answers, name):
    return np.mean([answer[name]["trust"] == "good" for answer in answers])


def assert_doubted(answers, name, signal, least=1.0):
    assert np.mean([f"'{signal}'" in (answer[name]["reason"] or "") for answer in answers]) >= least, name


@pytest.mark.parametrize("death", DEATHS)
@pytest.mark.parametrize("dead", ["outlet", "inlet"])
def test_answers_that_rest_on_it_name_it_until_it_is_mended(dead, death):
    horde, answers = lived(dead, death)
    for name in ASKS:
        # A forest goes by the inlet only in the states where it tells something.
        assert_doubted(answers[BEFORE + 5 : BEFORE + DEAD], name, dead, 0.5 if (name, dead) == ("wait", "inlet") else 1)
        assert share_good(answers[-200:], name) > 0.8
        assert horde.gvf(name)["faults"][dead] > DEAD - 5
    errors = [answer["value"]["value"] for answer in answers[-205:-5]] - pipe()["outlet"][-200:]
    assert np.sqrt(np.mean(errors**2)) < 0.3


@pytest.mark.parametrize("death", DEATHS)
def test_answers_that_do_not_rest_on_it_stay_good(death):
    during = slice(BEFORE, BEFORE + DEAD)
    for name in ASKS:
        assert share_good(lived("fan", death)[1][during], name) > share_good(lived()[1][during], name) - 0.1, name


@pytest.mark.parametrize("death", DEATHS)
@pytest.mark.parametrize("dead", ["outlet", "inlet"])
def test_nothing_is_learned_from_it(dead, death):
    horde, steps = gvf.Horde(SPEC), moves(pipe(), dead, death)
    horde.send(steps[: BEFORE + 20])
    weights = horde.weights("value")
    horde.send(steps[BEFORE + 20 : BEFORE + DEAD])
    np.testing.assert_array_equal(horde.weights("value"), weights)


@pytest.mark.parametrize("death", DEATHS)
def test_results_depend_neither_on_batches_nor_on_a_snapshot(death, tmp_path):
    horde, steps, found = gvf.Horde(SPEC), moves(pipe(), "inlet", death), []
    for part in np.split(steps, [BEFORE + 1, BEFORE + 2, BEFORE + 50, BEFORE + DEAD]):
        found += horde.send(list(part), reply="each", detail=True)["each"]
        horde.save(tmp_path / "saved")
        horde = gvf.Horde.load(tmp_path / "saved")
    for got, want in zip(found, lived("inlet", death)[1], strict=True):
        assert got["value"] == pytest.approx(want["value"])
        assert got["wait"]["reason"] == want["wait"]["reason"]


@pytest.mark.parametrize("death", DEATHS)
def test_the_hint_cures_a_signal_that_is_really_so(death):
    horde, steps = gvf.Horde(SPEC), moves(pipe(), "outlet", death)
    horde.send(steps[: BEFORE + 50])
    assert "give the signal `screen: false`" in horde.gvf("value")["hint"]
    horde.update({"signals": {"outlet": {"screen": False}}})
    answer = horde.send(steps[BEFORE + 50 : BEFORE + 60], detail=True)["predictions"]["value"]
    assert (answer["trust"] == "none", "'outlet'" in (answer["reason"] or ""), horde.gvf("value")["hint"]) == (
        0,
        0,
        None,
    )


def test_a_flaw_is_passed_on_by_what_is_read_and_by_nothing_else():
    subjects = {"derived": "heat", "taken": "outlet if fan > 0 else fan", "spared": "fan if fan > 0 else outlet"}
    gvfs = [{"name": name, "ask": {"average": subject, "over": 3}} for name, subject in subjects.items()]
    gvfs += [{"name": "reader", "ask": {"average": "prediction('taken')", "over": 3}}]
    horde = gvf.Horde(SPEC | {"derived": {"heat": {"value": "outlet * fan"}}, "gvfs": gvfs})
    answers = horde.send(moves(pipe(), "outlet", "frozen")[: BEFORE + 50], detail=True)["predictions"]
    named = {name for name, answer in answers.items() if "'outlet'" in (answer["reason"] or "")}
    assert named == {"derived", "taken", "reader"}


def test_there_is_no_answer_before_a_sensors_first_reading():
    horde = gvf.Horde(SPEC)
    horde.send(moves(pipe())[:500], stream="other")
    for _ in range(3):
        answers = horde.step({"inlet": 60, "fan": 900}, detail=True).values()
        assert {(one["value"], one["reason"]) for one in answers} == {
            (None, "There is no reading of 'outlet'; check the sensor.")
        }


@pytest.mark.parametrize(("dead", "death"), [("x", "frozen"), ("load", "frozen"), ("load", "code"), ("fan", "zero")])
def test_a_what_if_is_doubted_only_for_the_signals_that_it_needs(dead, death):
    is_needed = dead != "fan"
    rng, rows = np.random.default_rng(0), BEFORE + DEAD
    load = np.convolve(rng.normal(0, 0.1, rows + 59), 0.95 ** np.arange(60), "valid")
    switch, x = rng.integers(2, size=rows), np.zeros(rows)
    for k in range(1, rows):
        x[k] = 0.8 * x[k - 1] + 0.2 * (switch[k] + load[k - 1]) + rng.normal(0, 0.005)
    steps = moves({"x": x, "load": load, "fan": rng.normal(900, 5, rows)}, dead, death)
    horde = gvf.Horde(
        {
            "signals": {"x": {}, "load": {}, "fan": {}},
            "actions": ["off", "on"],
            "policies": {"on": {"kind": "discrete", "probs": {"on": 1}}},
            "gvfs": [{"name": "q", "ask": {"value": "x", "in": 5}, "policy": "on"}],
        }
    )
    steps = [step | {"action": action} for step, action in zip(steps, switch.tolist(), strict=True)]
    answers = horde.send(steps, reply="each", detail=True)["each"][BEFORE + 5 :]
    lacking = horde.step(steps[0]["next_obs"] | {dead: "unavailable"}, action=0, detail=True)["q"]
    assert (lacking["reason"] == f"There is no reading of '{dead}'; check the sensor.") == is_needed
    if is_needed:
        assert_doubted(answers, "q", dead)
    else:
        assert share_good(answers, "q") > 0.9


def test_a_named_learner_is_the_same_beside_a_default_one_and_says_what_it_was_given():
    named = {"name": "td", "cumulant": "smooth", "gamma": 0.5, "learner": {"kind": "td"}}
    layout = {"signals": SPEC["signals"], "derived": {"smooth": {"value": "average(outlet, 0.9)"}}}
    default = {"name": "default", "ask": {"average": "smooth", "over": 3}}
    alone, beside = (gvf.Horde(layout | {"gvfs": [named]}) for _ in range(2))
    steps = moves(pipe())[:1500]
    for step in steps[700::100]:
        step["next_obs"]["outlet"] = 6553.5
    alone.send(steps)
    beside.send(steps[:200])
    beside.put_gvf(default)
    answers = beside.send(steps[200:1402], reply="each", detail=True)["each"]
    beside.remove_gvf("default")
    beside.send(steps[1402:])
    assert_same_weights(beside, alone, 1e-12)
    assert "takes it as sent" in answers[-2]["td"]["reason"]
    assert answers[-1]["default"]["value"] == pytest.approx(60, abs=2)


@pytest.mark.parametrize(
    ("question", "is_tested"),
    [
        ({"ask": {"chance": "x > 10", "within": 3}}, True),
        ({"ask": {"time_until": "not (10 >= x) or y < 0"}}, True),
        ({"ask": {"chance": "abs(x) > 10", "within": 3}}, True),
        ({"ask": {"chance": "negated < -10", "within": 3}}, True),
        ({"cumulant": 1, "gamma": "0 if x > 10 else 0.9"}, True),
        ({"cumulant": "x > 10", "gamma": 0.9}, True),
        ({"ask": {"chance": "x < -10", "within": 3}}, False),
        ({"ask": {"chance": "y > 10", "within": 3}}, False),
        ({"ask": {"value": "x", "in": 3}}, False),
    ],
)
def test_a_spike_that_a_question_tests_for_is_no_glitch(question, is_tested):
    spec = {"signals": {"x": {}, "y": {}}, "derived": {"negated": {"value": "-x"}}, "gvfs": [{"name": "q"} | question]}
    horde, noise = gvf.Horde(spec), np.random.default_rng(0).normal(0, 0.1, 300)
    horde.send(moves({"x": noise + 50 * (np.arange(300) == 200), "y": noise[::-1]}))
    assert horde.gvf("q")["faults"] == ({} if is_tested else {"x": 1})


@pytest.mark.parametrize(("low", "turn"), [(0, 360), (-math.pi, 2 * math.pi)])
def test_an_angle_gets_a_hint_at_wraps_which_cures(low, turn):
    horde = gvf.Horde({"signals": {"x": {}}, "gvfs": [{"name": "q", "ask": {"value": "x", "in": 5}}]})
    steps = moves({"x": low + np.arange(600) / 97 % 1 * turn})
    horde.send(steps)
    assert f"`range: [{low:g}, {low + turn:g}]` and `wraps: true`" in horde.gvf("q")["hint"]
    horde.update({"signals": {"x": {"range": [low, low + turn], "wraps": True}}}, replace=True)
    horde.send(steps)
    assert horde.gvf("q")["hint"] is None
    assert horde.gvf("q")["stats"]["prediction_error"] < 0.02 * turn


def test_a_robot_that_waits_at_its_goal_until_the_episode_ends_has_not_frozen():
    horde = gvf.Horde({"signals": {"x": {}}, "gvfs": [{"name": "q", "ask": {"value": "x", "in": 3}}]})
    for goal in np.random.default_rng(0).uniform(3, 4, 30):
        episode = moves({"x": np.minimum(np.arange(80) * goal / 37, goal)})
        horde.send([*episode[:-1], episode[-1] | {"truncated": True}])
    assert horde.gvf("q")["faults"]["x"] < 50


def test_a_slow_sensor_that_was_not_screened_before_is_not_called_stale():
    """As in a horde that an earlier release stored, its count of readings says nothing of its silences."""
    horde, signals = gvf.Horde(SPEC | {"screen": False}), pipe()
    horde.update({"screen": True, "signals": {"outlet": {"screen": False}}})
    steps = moves(signals | {"outlet": np.where(np.arange(len(signals["fan"])) % 10, math.nan, signals["outlet"])})
    horde.send(steps[:1000])
    horde.update({"signals": {"outlet": {"screen": True}}})
    horde.send(steps[1000:])
    assert horde.gvf("value")["faults"] == {}


def test_a_question_whose_spikes_were_left_out_is_told_so_and_the_advice_cures():
    rng, is_hit = np.random.default_rng(0), np.arange(4000) % 100 == 99
    steps = moves(
        {"x": rng.normal(0, 0.1, 4000) + 50 * np.roll(is_hit, 1) * (np.arange(4000) > 0), "near": 1.0 * is_hit}
    )
    horde = gvf.Horde({"signals": {"x": {}, "near": {}}, "gvfs": [{"name": "q", "cumulant": "x", "gamma": 0}]})
    horde.send(steps[:1050])
    assert "10 reading(s) of 'x' were left out" in horde.gvf("q")["hint"]
    horde.update({"signals": {"x": {"screen": False}}})
    assert horde.send(steps[1050:])["predictions"]["q"] == pytest.approx(50, rel=0.2)
