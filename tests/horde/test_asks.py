"""Questions in the user's own units."""

import numpy as np
import pytest

import gvf
from tests.support.hordes import counter

RING = {"signals": {"x": {"range": [0, 9]}, "t": {}}, "features": [{"kind": "one-hot", "signals": ["x"]}]}
EXACT = {"kind": "lstd", "epsilon": 1e-9}


def asking(ask, time=None, **fields):
    return RING | {"time": time, "gvfs": [{"name": "y", "ask": ask, **fields}]}


def laps(count, gaps=(0.1,)):
    """x counts 0 to 9 again and again, and the time from x to the next is gaps[x]."""
    times = 1.7e9 + np.cumsum([0, *(gaps[k % 10 % len(gaps)] for k in range(10 * count))])
    return [{"next_obs": {"x": k % 10, "t": t}} for k, t in enumerate(times)]


def answers(horde, transitions):
    horde.send(transitions)
    return [horde.predict({"x": x, "t": 0})["y"] for x in range(10)]


def test_time_until_is_in_steps_or_in_seconds(make_horde):
    gaps, ask = (0.5, 0.25, 2.0), {"time_until": "x == 9"}
    assert answers(make_horde(asking(ask, learner=EXACT)), laps(3))[:9] == pytest.approx(range(9, 0, -1))
    assert answers(make_horde(asking(ask, {"rate": 4}, learner=EXACT)), laps(3))[7] == pytest.approx(0.5)
    seconds = [sum(gaps[k % 3] for k in range(x, 9)) for x in range(9)]
    assert answers(make_horde(asking(ask, "t", learner=EXACT)), laps(3, gaps))[:9] == pytest.approx(seconds)


@pytest.mark.parametrize(("over", "fading"), [("2s", lambda gap: np.exp(-gap / 2)), (4, lambda gap: 0.75)])
def test_an_average_weighs_each_reading_by_its_time(over, fading):
    gaps, weight, average = (0.5, 0.25, 2.0), 1.0, 0.0
    for k in range(300):
        gamma = fading(gaps[k % 10 % 3])
        weight, average = weight * gamma, average + weight * (1 - gamma) * (100 + (k + 1) % 10)
    horde = gvf.Horde(asking({"average": "100 + x", "over": over}, "t", learner=EXACT))
    assert answers(horde, laps(3, gaps))[0] == pytest.approx(average)


@pytest.mark.parametrize(("span", "time"), [(3, None), ("3 steps", "t"), ("300ms", "t"), ("0.3s", {"rate": 10})])
def test_value_in(span, time):
    horde = gvf.Horde(asking({"value": "1e6 + x", "in": span}, time))
    assert answers(horde, laps(200)) == pytest.approx([1e6 + (x + 3) % 10 for x in range(10)], abs=0.05)


def test_a_horizon_longer_than_the_buffer_is_sampled():
    horde = gvf.Horde(asking({"value": "x", "in": 503}))
    assert answers(horde, laps(400)) == pytest.approx([(x + 3) % 10 for x in range(10)], abs=0.2)


def test_chance_within_has_a_hard_edge_on_irregular_time():
    """Steps take 0.25 and 0.5 s in turn, so x = 9 is within a second of 6, 7 and 8, and 1.5 s from 5."""
    horde = gvf.Horde(asking({"chance": "x == 9", "within": "1s"}, "t"))
    assert answers(horde, laps(200, (0.25, 0.5))) == pytest.approx([float(x in (6, 7, 8)) for x in range(10)], abs=0.05)


@pytest.mark.parametrize(("ending", "chances"), [("terminated", (0, 1)), ("truncated", (0.5, 0.5))])
def test_termination_settles_open_questions_and_truncation_drops_them(ending, chances):
    horde = gvf.Horde(asking({"chance": "x == 9", "within": 5}))
    episodes = [{"obs": {"x": a, "t": 0}, "next_obs": {"x": b, "t": 0}, ending: True} for a, b in [(0, 1), (1, 9)]]
    assert answers(horde, episodes * 200)[:2] == pytest.approx(chances, abs=0.05)


def test_a_chance_is_calibrated():
    """A noisy level that reverts to 0, and the chance that it passes 1.5 within 20 steps. Default features."""
    rng, level = np.random.default_rng(0), np.zeros(30_000)
    for t in range(1, len(level)):
        level[t] = 0.9 * level[t - 1] + rng.normal(0, 0.4)
    horde = gvf.Horde(
        {"signals": {"x": {"range": [-4, 4]}}, "gvfs": [{"name": "y", "ask": {"chance": "x > 1.5", "within": 20}}]}
    )
    halves = [horde.send([{"next_obs": {"x": x}} for x in half], reply="each")["each"] for half in np.split(level, 2)]
    chances = np.array([reply["y"] for half in halves for reply in half])[:-20]
    happened = np.lib.stride_tricks.sliding_window_view(level[1:] > 1.5, 20).any(axis=1)
    assert 0 <= chances.min() <= chances.max() <= 1
    fifths = np.array_split(10_000 + np.argsort(chances[10_000:]), 5)
    assert [chances[k].mean() for k in fifths] == pytest.approx([happened[k].mean() for k in fifths], abs=0.06)
    assert happened[fifths[-1]].mean() > happened[fifths[0]].mean() + 0.3
    recent = np.average((chances - happened) ** 2, weights=0.999 ** np.arange(len(chances))[::-1])
    assert horde.gvf("y")["stats"]["prediction_error"] == pytest.approx(np.sqrt(recent))


def test_waiting_states_survive_a_save_and_new_neighbours(tmp_path):
    spec = asking({"value": "x", "in": 7})
    unbroken, saved = gvf.Horde(spec), gvf.Horde(spec)
    saved.send(laps(5)[:25])
    saved.put_gvf({"name": "joins", "ask": {"value": "x", "in": 7}})
    saved.save(tmp_path / "horde.gvf")
    loaded = gvf.Horde.load(tmp_path / "horde.gvf")
    loaded.send(laps(5)[25:31])
    assert not loaded.weights("joins").any()
    assert answers(loaded, laps(5)[31:]) == answers(unbroken, laps(5))


@pytest.mark.parametrize("ask", [{"time_until": "x"}, {"average": "x", "over": "1s"}, {"chance": "x", "within": "1s"}])
def test_a_clock_that_goes_back_is_a_skipped_step(ask):
    horde = gvf.Horde(asking(ask, "t"))
    horde.send([{"next_obs": {"x": 1, "t": t}} for t in (5, 6, 0, 1, 1)])
    assert (horde.gvf("y")["stats"]["skipped"], horde.gvf("y")["stats"]["steps"]) == (1, 3)


def test_only_a_change_of_meaning_is_a_conflict():
    horde = gvf.Horde(asking({"average": "x", "over": "2s"}, "t"))
    horde.update(asking({"average": "(x)", "over": "2000ms"}))
    for change in (asking({"average": "x", "over": "3s"}), {"time": {"rate": 5}}, counter() | {"features": None}):
        with pytest.raises(gvf.Conflict, match=r"gvfs\['y'\]"):
            horde.update(change)


def test_the_clock_is_no_default_feature():
    spec = gvf.Horde(asking({"time_until": "x"}, "t") | {"features": None}).info()["spec"]
    assert "t" not in {name for block in spec["features"] for name in block.get("signals", ())}


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        (asking({"average": "x", "over": "2s"}), "needs the spec's `time`"),
        (asking({"average": "x", "over": "2 weeks"}), "'2 weeks'"),
        (asking({"average": "x", "over": 0.5}), "1 or more steps"),
        (asking({"average": "x", "within": 2}), "average, over"),
        (asking({"avrage": "x", "over": 2}), "did you mean 'average'"),
        (asking({"time_until": "x"}, gamma=1), "got both"),
        (asking({"time_until": "x"}, "clock"), "time: 'clock'"),
        (asking({"value": "x", "in": 2}, learner={"kind": "td"}), "'delayed'"),
        (
            asking({"chance": "x", "within": 2}, policy="p")
            | {"actions": ["a"], "policies": {"p": {"kind": "when", "condition": 1}}},
            "on-policy",
        ),
    ],
)
def test_a_bad_ask_is_refused(spec, words):
    with pytest.raises(gvf.InvalidInput, match=words):
        gvf.Horde(spec)
