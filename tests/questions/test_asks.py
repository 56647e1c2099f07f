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
    assert answers(horde, laps(100)) == pytest.approx([1e6 + (x + 3) % 10 for x in range(10)], abs=0.05)


@pytest.mark.parametrize(("kind", "count"), [("delayed", 400), ("forecast-v1", 1600)])
def test_a_horizon_longer_than_the_buffer_is_sampled(kind, count):
    """The default's buffer is an eighth as long, so it needs more laps."""
    horde = gvf.Horde(asking({"value": "x", "in": 503}, learner={"kind": kind}))
    assert answers(horde, laps(count)) == pytest.approx([(x + 3) % 10 for x in range(10)], abs=0.2)


def test_chance_within_has_a_hard_edge_on_irregular_time():
    """Steps take 0.25 and 0.5 s in turn, so x = 9 is within a second of 6, 7 and 8, and 1.5 s from 5."""
    horde = gvf.Horde(asking({"chance": "x == 9", "within": "1s"}, "t"))
    assert answers(horde, laps(200, (0.25, 0.5))) == pytest.approx([float(x in (6, 7, 8)) for x in range(10)], abs=0.05)


def test_a_time_limit_does_not_bias_a_chance():
    """Each step falls with probability 0.1, which terminates; otherwise the episode is cut after 6 steps."""
    rng, transitions = np.random.default_rng(0), []
    while len(transitions) < 3000:
        steps = min(rng.geometric(0.1), 7)
        episode = [{"obs": {"x": 0, "t": 0}, "next_obs": {"x": 0, "t": 0}} for _ in range(min(steps, 6))]
        episode[-1] |= {"truncated": True} if steps > 6 else {"next_obs": {"x": 9, "t": 0}, "terminated": True}
        transitions += episode
    assert answers(gvf.Horde(asking({"chance": "x == 9", "within": 5})), transitions)[0] == pytest.approx(
        1 - 0.9**5, abs=0.1
    )


def test_unix_times_count_the_last_step_of_a_horizon():
    horde = gvf.Horde(asking({"chance": "x == 9", "within": "60ms"}, "t"))
    assert answers(horde, laps(200, (0.02,))) == pytest.approx([float(x in (6, 7, 8)) for x in range(10)], abs=0.05)


@pytest.mark.parametrize("glitch_at", [0, 300])
def test_a_glitch_does_not_spoil_a_value(glitch_at):
    horde, transitions = gvf.Horde(asking({"value": "x", "in": 3})), laps(100)
    transitions[glitch_at] = {"next_obs": {"x": -9999, "t": 0}}
    assert answers(horde, transitions) == pytest.approx([(x + 3) % 10 for x in range(10)], abs=0.2)


def test_a_value_that_cannot_be_foreseen_is_about_the_last_reading():
    walk = 500 + np.cumsum(np.random.default_rng(0).normal(size=2000))
    horde = gvf.Horde({"signals": {"x": {}}, "gvfs": [{"name": "y", "ask": {"value": "x", "in": 5}}]})
    given = np.array([r["y"] for r in horde.send([{"next_obs": {"x": x}} for x in walk], reply="each")["each"]])
    assert np.linalg.norm(given[500:-5] - walk[505:]) < 1.05 * np.linalg.norm(walk[500:-5] - walk[505:])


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
def test_a_clock_that_goes_back_breaks_the_stream(ask):
    horde = gvf.Horde(asking(ask, "t"))
    horde.send([{"next_obs": {"x": 1, "t": t}} for t in (5, 6, 0, 0.5, 1, 1)])
    assert (horde.info()["faults"]["default"]["clock_jumps"], horde.gvf("y")["stats"]["steps"]) == (1, 3)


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
            asking({"chance": "x", "within": 2}, policy="p", learner={"kind": "delayed"})
            | {"actions": ["a"], "policies": {"p": {"kind": "when", "condition": 1}}},
            "'dyna-v1'",
        ),
    ],
)
def test_a_bad_ask_is_refused(spec, words):
    with pytest.raises(gvf.InvalidInput, match=words):
        gvf.Horde(spec)
