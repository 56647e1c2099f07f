"""Every form of the default together: no use of the future, closed forms, intervals, fleets and wide robots."""

from statistics import NormalDist

import numpy as np
import pytest

import gvf
from gvf.engine.engine import Engine
from gvf.engine.keeper import Keeper
from tests.learners.blend.signals import autoregressive

FORMS = [
    {"cumulant": "x[0]", "gamma": 0.9},
    {"ask": {"average": "x[1]", "over": 60}},
    {"ask": {"value": "x[0]", "in": 1}},
    {"ask": {"value": "x[2]", "in": 50}},
    {"ask": {"chance": "x[0] > 1", "within": 10}},
    {"ask": {"time_until": "x[0] > 1"}},
]


def horde_of(questions, signals=1):
    gvfs = [question | {"name": f"q{k}"} for k, question in enumerate(questions)]
    return gvf.Horde({"signals": {"x": {"size": signals}}, "gvfs": gvfs})


def said(horde, readings, **options):
    """[value or low or high, steps, GVFs]."""
    moves = [{"next_obs": {"x": row}} for row in np.reshape(readings, (len(readings), -1)).tolist()]
    each = horde.send(moves, reply="each", detail=True, **options)["each"]
    return np.array([[[a[key] for a in step.values()] for step in each] for key in ("value", "low", "high")], float)


def value_in(steps, x):
    return said(horde_of([{"ask": {"value": "x[0]", "in": steps}}]), x)[:, :-steps, 0]


def rms(errors):
    return np.sqrt(np.mean(np.square(errors)))


@pytest.mark.parametrize("cut", [7, 300, 650])
def test_scrambling_the_future_changes_no_earlier_answer(cut):
    readings = np.column_stack([autoregressive(800, 0.9, seed) for seed in range(8)])
    scrambled = np.vstack([readings[:cut], 3 * np.random.default_rng(1).permutation(readings[cut:])])
    plain, other = (said(horde_of(FORMS, 8), x) for x in (readings, scrambled))
    np.testing.assert_array_equal(plain[:, :cut], other[:, :cut])
    assert (plain[0, cut:] != other[0, cut:]).mean() > 0.9


def test_answers_do_not_depend_on_how_steps_are_batched():
    readings = np.column_stack([autoregressive(600, 0.9, seed) for seed in range(8)])
    horde = horde_of(FORMS, 8)
    pieces = [said(horde, piece) for piece in np.split(readings, [1, 2, 40, 257, 258, 500])]
    np.testing.assert_allclose(np.concatenate(pieces, axis=1), said(horde_of(FORMS, 8), readings), rtol=1e-9)


@pytest.mark.parametrize("steps", [1, 10, 50])
def test_a_value_is_near_the_best_possible_on_an_autoregression(steps):
    x = autoregressive(4000, 0.9)
    best = 0.9**steps * x[:-steps]
    assert rms((value_in(steps, x)[0] - x[steps:])[2000:]) < 1.05 * rms((best - x[steps:])[2000:])


def test_a_chance_is_near_the_true_one():
    x = autoregressive(4000, 0.9)
    chances = said(horde_of([{"ask": {"chance": "x[0] > 2", "within": 1}}]), x)[0, :, 0]
    assert rms((chances - np.vectorize(NormalDist().cdf)(0.9 * x - 2))[2000:]) < 0.05


def test_a_smooth_motion_is_followed_closely():
    t = np.arange(3000)
    x = np.sin(t / 40) + 0.5 * np.sin(t / 17)
    assert rms((value_in(10, x)[0] - x[10:])[2000:]) < 0.03 * rms(x[10:] - x[:-10])


def test_a_sensor_that_rests_and_leaps_is_not_left_to_the_last_reading():
    x = 1.0 * (np.cumsum(np.random.default_rng(0).random(8000) < 0.03) % 2)
    best = 0.5 + (x[:-30] - 0.5) * 0.94**30
    assert rms((value_in(30, x)[0] - x[30:])[4000:]) < 1.08 * rms((best - x[30:])[4000:])


def test_nine_outcomes_in_ten_fall_inside_while_the_noise_grows():
    x = 0.01 * np.arange(5000) + autoregressive(5000, 0.8) * np.geomspace(1, 20, 5000)
    _, low, high = value_in(5, x)
    assert 0.87 < np.mean(((low <= x[5:]) & (x[5:] <= high))[1000:]) < 0.93


def test_a_stream_whose_sensor_is_off_gets_answers_without_that_bias():
    """The distance foretells the force, but each robot's range sensor has an offset of its own."""
    horde, rng, biases = horde_of([{"ask": {"value": "x[0]", "in": 1}}], 2), np.random.default_rng(0), {}
    for _ in range(40):
        for offset in (-0.3, 0.0, 0.3):
            distance = rng.normal(size=51)
            readings = np.column_stack([distance[:-1] + 0.1 * rng.normal(size=50), distance[1:] + offset])
            answers = said(horde, readings, stream=f"off by {offset}")[0, :-1, 0]
            biases.setdefault(offset, []).append(np.mean(answers - readings[1:, 0]))
    assert max(abs(np.mean(found[20:])) for found in biases.values()) < 0.05


def test_memory_grows_with_the_signals_and_not_their_square():
    def bytes_for(signals):
        each = {"each": {"s": list(range(signals))}}
        gvfs = [
            {"name": "sum {s}", "cumulant": "x[{s}]", "gamma": 0.9} | each,
            {"name": "value {s}", "ask": {"value": "x[{s}]", "in": 10}} | each,
        ]
        return Engine.create({"signals": {"x": {"size": signals}}, "gvfs": gvfs}, Keeper()).bytes_needed(None, 1, 1)

    assert bytes_for(300) < 3.3 * bytes_for(100) < 3.3 * 25e6


@pytest.mark.parametrize(
    "question",
    [{"cumulant": "x", "gamma": 0.5}, {"ask": {"average": "x", "over": 5}}, {"ask": {"value": "x", "in": 5}}],
)
def test_there_is_no_answer_before_a_sensors_first_reading(question):
    horde = gvf.Horde({"signals": {"x": {"missing": "hold"}}, "gvfs": [{"name": "y"} | question]})
    *before, first, second = (horde.step({"x": x})["y"] for x in (None, None, None, 20, 20))
    assert before == [None] * 3
    assert second == pytest.approx(40 if "gamma" in question else 20)
    assert first in (None, second)
