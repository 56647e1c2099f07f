"""Absurd readings and damaged state. Kernels check no bounds, so a stored index that is not bounded crashes these."""

import numpy as np
import pytest

from gvf.learners.forecast import constants
from gvf.learners.forecast.tables import Fits
from tests.learners.forecast.hordes import asking, bank_of, chance, led, run, total, value, wave

QUESTIONS = pytest.mark.parametrize("question", [total(0.8), value(5), chance("x > 0", 5)], ids=str)


def own_arrays(horde):
    bank = bank_of(horde)
    arrays = bank.shared | bank.streams["default"] | bank.state.histories["default"]
    return {name: array for name, array in arrays.items() if name != "trace_of"}  # TD checks that when it is loaded.


def fields_of(array):
    if array.dtype.names is None:
        return [array]
    return [field for name in array.dtype.names for field in fields_of(array[name])]


@QUESTIONS
@pytest.mark.parametrize("damage", [2**40, -(2**40), -(2**63)])
def test_any_stored_integer_may_be_damaged(question, damage):
    rng, horde = np.random.default_rng(0), asking(question, {"x": {}, "y": {"size": 8}})

    def go_on(steps):
        return run(horde, wave(rng, steps), y=rng.normal(size=(steps, 8)))

    go_on(50)
    integers = [field for array in own_arrays(horde).values() for field in fields_of(array) if field.dtype == np.int64]
    assert len(integers) > 50
    for field in integers:
        sound = field.copy()
        field[...] = damage
        go_on(8)
        field[...] = sound
    horde.reset_gvf("q")
    assert np.isfinite(go_on(50)).all()


@QUESTIONS
def test_readings_whose_squares_overflow_leave_all_that_is_learned_finite(question):
    rng, horde = np.random.default_rng(0), asking(question, "xy")
    sizes = np.geomspace(1e-20, 1e200, 2000)
    answers = run(horde, sizes * wave(rng, 2000), y=sizes[::-1] * wave(rng, 2000))
    arrays = own_arrays(horde)
    assert np.isfinite(answers[-50:]).all()
    assert all(np.isfinite(field).all() for name in ("fits", "moments") for field in fields_of(arrays[name]))


@pytest.mark.parametrize("question", [total(0.8), value(5)], ids=str)
def test_a_regression_that_is_not_finite_spoils_no_answer(question):
    rng, horde = np.random.default_rng(0), asking(question)
    run(horde, wave(rng, 200))
    own_arrays(horde)["fits"]["ridge"]["weights"] = np.nan
    assert np.abs(run(horde, wave(rng, 50))).max() < 10


@QUESTIONS
def test_weights_that_are_not_finite_spoil_no_answer_and_are_cleared_at_the_next_review(question):
    rng, horde = np.random.default_rng(0), asking(question)
    run(horde, wave(rng, 200))
    horde._engine.settle()
    own_arrays(horde)["weights"][0] = np.inf
    assert np.abs(run(horde, wave(rng, constants.REVIEW_STEPS + 1 - 200))).max() < 10
    assert not horde.weights("q").any()


def test_fits_start_afresh_at_their_declared_initial_values(monkeypatch):
    initial = Fits.new()
    initial["logistic"]["gain"] = 7.0  # A value has no use for this field.
    monkeypatch.setattr(Fits, "_INITIAL", initial)
    rng, horde = np.random.default_rng(0), asking(value(1))
    run(horde, rng.normal(size=100))
    fits = own_arrays(horde)["fits"]
    fits["logistic"]["gain"] = 1.0
    run(horde, 1e-9 * rng.normal(size=3 * constants.REVIEW_STEPS))
    assert (fits["logistic"]["gain"] == 7.0).all()


def test_a_feature_that_overflows_the_weighted_sum_leaves_the_weights_finite(rng):
    horde = asking(value(1), "xy", features=[{"kind": "bias"}, {"kind": "raw", "signals": ["y"]}])
    x, y = led(rng, 200)
    y[190] = 1e308
    run(horde, 1000 * x, y=y)
    assert np.isfinite(horde.weights("q")).all()
