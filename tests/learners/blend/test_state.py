"""The default learner's history and the features' scales are state like any other."""

import numpy as np
import pytest

import gvf
from tests.learners.blend.signals import autoregressive, late_error, naive_error, nexting, returns, run

X = 500 + np.sin(np.arange(1200) / 4) + 0.1 * autoregressive(1200, 0.5)


def trained(steps=300):
    horde = nexting()
    run(horde, X[:steps])
    return horde


def test_what_is_left_out_is_filled_in():
    signals = {"a": {}, "b": {"range": [0, 1]}, "c": {"indices": 3}}
    question = {"cumulant": "a", "gamma": 0.5}
    gvfs = [{"name": "plain"} | question, {"name": "tuned", "learner": {"alpha": 0.01}} | question]
    spec = gvf.Horde({"signals": signals, "gvfs": gvfs}).info()["spec"]
    assert [block["kind"] for block in spec["features"]] == ["bias", "adaptive-tiles", "tiles", "raw"]
    assert [known["learner"]["kind"] for known in spec["gvfs"]] == ["forecast-v1", "td"]


def test_a_snapshot_goes_on_exactly(tmp_path):
    horde = trained()
    run(horde, X[:20], stream="watcher", learn=False)
    horde.save(tmp_path / "horde")
    loaded = gvf.Horde.load(tmp_path / "horde")
    for options in ({}, {"stream": "watcher", "learn": False}):
        np.testing.assert_array_equal(run(loaded, X[300:400], **options), run(horde, X[300:400], **options))


def test_a_batch_equals_one_by_one_and_asking_changes_nothing():
    horde, one_by_one = nexting(), []
    for x in X[:200]:
        horde.predict({"x": -x})
        horde.predict({"x": x}, stream="nobody")
        one_by_one.append(horde.step({"x": x})["y"])
    np.testing.assert_array_equal(one_by_one, run(nexting(), X[:200]))


def test_predict_agrees_with_the_stream():
    horde = trained()
    assert horde.predict({"x": X[299]})["y"] == pytest.approx(horde.predictions()["y"], abs=1e-9)
    asked = horde.predict({"x": X[300]})["y"]
    assert asked == pytest.approx(run(horde, X[300:301], learn=False)[0], abs=1e-9)


def test_predict_does_not_extrapolate_a_leap_as_a_speed():
    horde = nexting()
    run(horde, np.sin(np.arange(1500) / 40))
    for x in (-1, 0, 0.5):
        assert horde.predict({"x": x})["y"] * 0.2 == pytest.approx(x, abs=0.2)


def test_a_paused_horde_keeps_its_skill_and_learns_nothing(tmp_path):
    horde = trained(600)
    before = horde.predict({"x": 500.5}, stream="nobody")
    horde.pause()
    assert late_error(run(horde, X[600:]), returns(X[600:], 0.8)) < 0.4 * naive_error(X[600:], 0.8)
    run(horde, 3 * X[:50])
    assert horde.predict({"x": 500.5}, stream="nobody") == pytest.approx(before, abs=1e-9)


def test_other_gvfs_coming_and_going_change_nothing():
    horde = trained()
    horde.update({"signals": {"z": {"feature": False, "missing": "hold"}}})
    horde.put_gvf({"name": "a", "cumulant": "2 * x", "gamma": 0.8})
    middle = run(horde, X[300:700])
    assert horde.predictions()["a"] == pytest.approx(2 * middle[-1], abs=1.0)
    horde.remove_gvf("a")
    np.testing.assert_allclose([*middle, *run(horde, X[700:800])], run(nexting(), X[:800])[300:], rtol=1e-10)


def test_a_reset_gvf_is_as_a_new_one():
    horde = trained()
    horde.reset_gvf("y")
    horde.put_gvf({"name": "new", "cumulant": "x", "gamma": 0.8})
    run(horde, X[300:400])
    assert horde.predictions()["y"] == pytest.approx(horde.predictions()["new"], abs=1e-9)


def test_each_stream_has_its_own_history():
    horde, streams = nexting(), {"a": X[:600], "b": X[600:] + 40}
    got = np.array([[horde.step({"x": x[t]}, stream=name)["y"] for name, x in streams.items()] for t in range(600)])
    for predictions, x in zip(got.T, streams.values(), strict=True):
        assert late_error(predictions, returns(x, 0.8)) < 0.5 * naive_error(x, 0.8)
    horde.drop_stream("a")
    assert horde.step({"x": 500}, stream="a") == horde.predict({"x": 500}, stream="nobody")


def test_skipped_steps_are_counted_and_do_no_harm():
    horde = nexting(cumulant="x + 0 * sqrt(x)")
    horde.update({"screen": False})
    x = np.where(np.arange(1200) % 100 == 50, -1, X)
    got = run(horde, x)
    assert horde.gvf("y")["stats"]["skipped"] == 12
    assert late_error(got, returns(X, 0.8)) < 0.7 * naive_error(X, 0.8)


def test_the_statistics_measure_the_answers_given():
    horde = nexting()
    got = run(horde, X)
    errors, weights = (returns(X, 0.8) + (got[-1] - X[-1] / 0.2) * 0.8 ** np.arange(1199, -1, -1) - got)[:-1], 0.999
    # The first three steps are between readings that may be placeholders, and are not scored.
    expected = np.sqrt(np.average(errors[3:] ** 2, weights=weights ** np.arange(1195, -1, -1)))
    assert horde.gvf("y")["stats"]["prediction_error"] == pytest.approx(expected, rel=1e-6)
