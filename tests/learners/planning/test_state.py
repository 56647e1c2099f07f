"""The planner's answers depend on the data alone, and outlive changes of the spec."""

import pytest

import gvf
from tests.learners.planning.plants import AVERAGE, answer, coming_average, switch, switch_spec, taught


@pytest.fixture(scope="module")
def expected():
    each = gvf.Horde(switch_spec()).send(switch(200), reply="each")["each"]
    assert each[0] == {"q": None}
    assert each[-1]["q"] is not None
    return each


def test_answers_do_not_depend_on_batches_or_on_where_it_runs(make_horde, expected):
    horde, moves = make_horde(switch_spec()), switch(200)
    assert [said for k in range(0, 201, 7) for said in horde.send(moves[k : k + 7], reply="each")["each"]] == expected


def test_a_fit_under_way_is_run_again_after_loading(tmp_path, expected):
    taught(switch_spec(), switch(200)[:110]).save(tmp_path / "horde.gvf")
    assert gvf.Horde.load(tmp_path / "horde.gvf").send(switch(200)[110:], reply="each")["each"] == expected[110:]


def test_a_new_question_learns_from_steps_already_taken():
    horde, moves = gvf.Horde(switch_spec()), switch(520)
    horde.send(moves[:400])
    before = answer(horde, x=0.5)
    off = {"kind": "discrete", "probs": {"off": 1}}
    horde.update({"policies": {"off": off}, "gvfs": [{"name": "new", "ask": AVERAGE, "policy": "off"}]})
    assert horde.predict({"x": 0.5}, stream="probe") == {"q": before, "new": None}
    horde.send(moves[400:])
    assert answer(horde, "new", x=0.5) == pytest.approx(coming_average(0.5, 0), abs=0.02)


def test_the_analyses_and_weights_answer():
    moves = [move | {"behavior_prob": 0.5, "terminated": k % 4 == 3} for k, move in enumerate(switch(200))]
    horde, named = taught(switch_spec(), moves), switch_spec()
    named["gvfs"][0]["learner"] = {"kind": "gtd"}
    assert horde.weights("q").any()
    assert horde.evaluate("q", moves) == gvf.Horde(named).evaluate("q", moves)
    assert horde.stability("q", switch(50))["stable"]
    with pytest.raises(gvf.InvalidInput, match="behavior_prob"):
        horde.evaluate("q", switch(50))


@pytest.mark.parametrize(
    "change",
    [
        {"signals": {"x": {}, "cell": {"indices": 9}}},
        {"signals": {"x": {}, "scan": {"size": 200}}},
        {"gvfs": [{"name": "q", "ask": AVERAGE, "policy": "p", "learner": {"lambda": 0.5}}]},
    ],
)
def test_the_filled_in_spec_names_the_fallback(change):
    assert gvf.Horde(switch_spec(**change)).gvf("q")["spec"]["learner"]["kind"] == "gtd"


def test_a_spec_that_it_cannot_serve_is_told_why():
    with pytest.raises(gvf.InvalidInput, match="at most 128 readings"):
        gvf.Horde(switch_spec({"value": "x", "in": 3}, signals={"x": {}, "scan": {"size": 200}}))
