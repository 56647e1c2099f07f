"""Intervals are judged against outcomes that are worked out here, by plain loops over the whole log."""

import numpy as np
import pytest

import gvf
from gvf.engine.answering.details import REASONS
from gvf.learners.scoring import doubts

SIGNALS = {"x": {"range": [-12, 12], "unit": "bar"}}
TILES = [{"kind": "tiles", "signals": ["x"], "tilings": 4, "tiles": 8}]


def horde_of(*gvfs, **spec):
    named = [{"name": f"g{k}", **one} for k, one in enumerate(gvfs)]
    return gvf.Horde({"signals": SIGNALS, "features": TILES, "gvfs": named, **spec})


def wandering(steps, seed=0, noise=1.0):
    x, shocks = np.zeros(steps), np.random.default_rng(seed).normal(size=steps) * noise
    for t in range(1, steps):
        x[t] = 0.9 * x[t - 1] + shocks[t]
    return x


def answers(horde, x, stream="default", **columns):
    transitions = [{"next_obs": {"x": v}} | {key: c[t] for key, c in columns.items()} for t, v in enumerate(x.tolist())]
    batches = (transitions[start : start + 5000] for start in range(0, len(x), 5000))
    each = [one for batch in batches for one in horde.send(batch, stream=stream, reply="each", detail=True)["each"]]
    return [one["g0"] for one in each]


def returns(cumulants, gammas):
    total = np.zeros(len(cumulants))
    for t in reversed(range(len(total) - 1)):
        total[t] = cumulants[t + 1] + gammas[t + 1] * total[t + 1]
    return total


def covered(given, outcomes, start, stop=-500):
    pairs = zip(given[start:stop], outcomes[start:stop], strict=True)
    return np.mean([one["low"] <= outcome <= one["high"] for one, outcome in pairs])


def discounted(gamma):
    return lambda x: returns(x, np.full(len(x), gamma))


QUESTIONS = {
    "next step": ({"cumulant": "x", "gamma": 0, "learner": {"kind": "td"}}, discounted(0.0)),
    "sum": ({"cumulant": "x", "gamma": 0.9, "learner": {"kind": "gtd"}}, discounted(0.9)),
    "long sum": ({"cumulant": "x", "gamma": 0.97, "learner": {"kind": "blend-v1"}}, discounted(0.97)),
    "average": ({"ask": {"average": "x", "over": 5}}, lambda x: 0.2 * discounted(0.8)(x)),
    "value": ({"ask": {"value": "x", "in": 7}}, lambda x: np.roll(x, -7)),
    "time": ({"ask": {"time_until": "x > 2"}}, lambda x: returns(np.ones(len(x)), x <= 2)),
}


@pytest.mark.parametrize("form", QUESTIONS)
def test_nine_outcomes_in_ten_fall_inside_though_the_noise_drifts(form):
    question, outcome = QUESTIONS[form]
    x = wandering(25_000, noise=1.0 + 0.5 * np.sin(np.arange(25_000) / 1500))
    given = answers(horde := horde_of(question), x)
    assert 0.87 <= covered(given, outcome(x), 2000) <= 0.93
    assert 0.8 <= horde.gvf("g0")["stats"]["coverage"] <= 0.97


def test_an_off_policy_interval_is_for_the_target_policy():
    """The policy's own step is noisy, and the other action, taken more often, gives exactly 0."""
    rng, steps = np.random.default_rng(1), 12_000
    actions = rng.choice(["noisy", "quiet"], steps, p=[0.3, 0.7])
    horde = horde_of(
        {"cumulant": "x", "gamma": 0, "policy": "p", "learner": {"kind": "td"}},
        actions=["noisy", "quiet"],
        behavior={"kind": "discrete", "probs": {"noisy": 0.3, "quiet": 0.7}},
        policies={"p": {"kind": "discrete", "probs": {"noisy": 1}}},
    )
    given = answers(horde, rng.normal(size=steps) * (actions == "noisy"), action=actions.tolist())
    assert 0.87 <= covered(given, rng.normal(size=steps), 2000) <= 0.93


@pytest.mark.parametrize(("gamma", "is_supported"), [(0.5, True), ("0 if x > 0.5 else 1", False)])
def test_trust_hint_and_error_agree_on_whether_the_ratios_support_the_horizon(gamma, is_supported):
    """Only `risky` ends the wait, and the policy seldom takes it: its waits are far longer than any that are seen."""
    rng = np.random.default_rng(2)
    actions = rng.choice(["safe", "risky"], 6000)
    horde = horde_of(
        {"cumulant": "1 + x", "gamma": gamma, "policy": "p", "learner": {"kind": "gtd"}},
        actions=["safe", "risky"],
        behavior={"kind": "discrete", "probs": {"safe": 0.5, "risky": 0.5}},
        policies={"p": {"kind": "discrete", "probs": {"safe": 0.99, "risky": 0.01}}},
    )
    last = answers(horde, 1.0 * (actions == "risky") * (rng.random(6000) < 0.3), action=actions.tolist())[-1]
    described, reason = horde.gvf("g0"), REASONS[doubts.RATIOS_TOO_UNEVEN]
    signs = last["reason"] == reason, last["low"] is None, described["hint"] == reason
    assert {*signs, described["stats"]["prediction_error"] is None} == {not is_supported}


def test_each_stream_has_its_own_interval_and_errors_and_a_new_one_starts_from_the_fleet():
    horde, logs = horde_of(QUESTIONS["next step"][0]), {"calm": wandering(6000, 1, 0.3), "rough": wandering(6000, 2)}
    given = {name: [] for name in logs}
    for start in range(0, 6000, 100):
        for name, x in logs.items():
            given[name] += answers(horde, x[start : start + 100], name)
    streams = horde.gvf("g0")["streams"]
    assert list(streams) == ["rough", "calm"]
    for name, x in logs.items():
        errors = np.array([one["value"] for one in given[name]])[-2000:-1] - x[-1999:]
        assert streams[name]["prediction_error"] == pytest.approx(np.sqrt(np.mean(errors**2)), rel=0.1)
        assert 0.87 <= covered(given[name], np.roll(x, -1), 1000) <= 0.93
    assert horde.step({"x": 0.0}, stream="new", detail=True)["g0"]["low"] is not None


def test_a_stream_with_an_offset_sensor_shows_its_bias():
    horde = horde_of({"cumulant": "reward", "gamma": 0, "learner": {"kind": "td"}})
    x = wandering(3000)
    transitions = [
        {"stream": name, "next_obs": {"x": 0.0}, "reward": value / 10 + offset}
        for value in x.tolist()
        for name, offset in [("a", 0.0), ("b", 0.0), ("c", 0.0), ("off", 2.0)]
    ]
    horde.send(transitions[:6000])
    name, worst = next(iter(horde.gvf("g0")["streams"].items()))
    assert (name, worst["bias"]) == ("off", pytest.approx(-1.5, abs=0.2))


def test_trust_grows_with_evidence_and_falls_in_a_state_never_seen():
    horde = horde_of({"ask": {"average": "x", "over": 3}, "learner": {"kind": "td"}})
    nothing = horde.predictions(detail=True)["g0"]
    assert (nothing["value"], nothing["trust"], nothing["reason"]) == (None, "none", REASONS[doubts.NOT_BEGUN])
    given = answers(horde, wandering(4000, noise=0.5))
    assert (given[3]["trust"], given[3]["low"], given[3]["reason"]) == ("weak", None, REASONS[doubts.LITTLE_EVIDENCE])
    assert np.mean([one["trust"] == "good" for one in given[2000:]]) > 0.97
    usual, strange = (horde.predict({"x": x}, detail=True)["g0"] for x in (0.0, 11.0))
    assert (usual["trust"], usual["reason"], usual["unit"]) == ("good", None, "bar")
    assert (strange["trust"], strange["reason"]) == ("weak", REASONS[doubts.UNFAMILIAR_FEATURES])
    assert "updated_at" not in usual


def test_noise_is_no_better_than_a_constant_and_a_constant_is_trusted():
    noise = answers(horde_of(QUESTIONS["next step"][0]), np.random.default_rng(0).normal(size=3000))
    assert not any(one["trust"] == "good" for one in noise[1000:])
    assert noise[-1]["reason"] == REASONS[doubts.NO_BETTER_THAN_CONSTANT]
    assert answers(horde_of({"ask": {"value": "x", "in": 2}}), np.full(3000, 2.0))[-1]["trust"] == "good"


@pytest.mark.parametrize("ask", [{"time_until": "x > 100"}, {"chance": "x > 100", "within": 5}])
def test_an_event_that_never_came_is_not_trusted(ask):
    assert answers(horde_of({"ask": ask}), wandering(1000))[-1]["trust"] != "good"


def test_a_chance_has_no_interval():
    last = answers(horde_of({"ask": {"chance": "x > 2", "within": 3}}), wandering(3000))[-1]
    assert (last["low"], last["high"], last["trust"], last["unit"]) == (None, None, "good", "probability")


def test_a_diverged_gvf_has_no_value_and_says_so():
    last = answers(horde_of({"cumulant": "x", "gamma": 0.9, "learner": {"kind": "td", "alpha": 5}}), wandering(500))[-1]
    assert (last["value"], last["low"], last["trust"], last["reason"]) == (None, None, "none", REASONS[doubts.DIVERGED])


def test_detail_is_the_same_in_steps_in_a_batch_and_after_a_snapshot(tmp_path):
    gvfs, x = [question for question, _ in QUESTIONS.values()], wandering(400)
    whole, stepped, plain = horde_of(*gvfs), horde_of(*gvfs), horde_of(*gvfs)
    reply = whole.send([{"next_obs": {"x": v}} for v in x], reply="each", detail=True)
    for t, expected in enumerate(reply["each"]):
        if t == 200:
            stepped.save(tmp_path / "half")
            stepped = gvf.Horde.load(tmp_path / "half")
        got = stepped.step({"x": x[t]}, detail=True)
        assert plain.step({"x": x[t]}) == pytest.approx({name: one["value"] for name, one in got.items()})
        for name, one in got.items():
            assert one.pop("updated_at") > 0
            assert one == pytest.approx(expected[name])
    assert whole.predictions(detail=True) == reply["predictions"]


def test_every_doubt_has_a_reason():
    codes = {code for name, code in vars(doubts).items() if name.isupper() and name != "PLACES" and code}
    assert codes <= REASONS.keys()


@pytest.mark.parametrize("ask", [{"value": "x", "in": 10}, {"average": "x", "over": 5}], ids=["value", "average"])
@pytest.mark.parametrize("floor", [0.0, -2.0])
def test_an_interval_stays_in_the_range_that_the_signal_has_kept_to(ask, floor):
    x = np.maximum(wandering(6000), floor)
    given = answers(gvf.Horde({"signals": {"x": {"range": [0, 12]}}, "gvfs": [{"name": "g0", "ask": ask}]}), x)
    assert min(one["low"] for one in given[1000:] if one["value"] >= floor) == pytest.approx(floor)
    outcomes = np.roll(x, -10) if "value" in ask else returns(x / 5, np.full(len(x), 0.8))
    low, high = (np.array([one[key] for one in given[1000:-50]]) for key in ("low", "high"))
    # Each tail has half of the misses, and one that ends at the floor can have none.
    assert 0.03 < np.mean(outcomes[1000:-50] > high) < 0.07
    assert np.mean(outcomes[1000:-50] < low) < 0.07
