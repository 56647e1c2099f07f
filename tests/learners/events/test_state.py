"""What the event learner stores, and what it makes of absurd numbers."""

import numpy as np
import pytest

import gvf
from gvf.learners.events import inputs, learner, step
from gvf.learners.events.constants import MOST_TRENDS, SPEED_SPANS
from tests.learners.events.support import asking, learner_of, readings, said, timer, until


def test_the_inputs_are_where_stored_hordes_have_them():
    """A change here would make their samples and trees mean something else. See `inputs`."""
    stored = {"OFFSET": 0, "WAITED": 1, "SPEED": 2, "URGENCIES": 3, "TRENDS": 7}
    stored |= {"MARGIN": 15, "AT_EVENT": 16, "TD_VALUE": 17, "SIGNALS": 18}
    stored |= {
        "TIME_OF_DAY": 0,
        "TIME_OF_WEEK": 1,
        "EXPECTED": 2,
        "BY_RULE": 3,
        "UNTIMED": 8,
        "FORETOLD": 9,
        "UNTOLD": 10,
    }
    assert {name: getattr(inputs, name) for name in stored} == stored
    assert (len(SPEED_SPANS), MOST_TRENDS) == (4, 8)


def test_a_release_with_another_input_and_no_migration_refuses_a_snapshot(tmp_path, monkeypatch):
    until("x").save(tmp_path / "saved")
    monkeypatch.setattr(learner, "SIGNALS", inputs.SIGNALS + 1)
    with pytest.raises(gvf.GvfError, match="do not fit"):
        gvf.Horde.load(tmp_path / "saved")


@pytest.mark.parametrize("value", [-(2**40), 2**40])
@pytest.mark.parametrize(
    ("array", "field"),
    [("gvfs", "sample_count"), ("gvfs", "trees_grown"), ("gvfs", "trees_due"), ("lengths", ...), ("trees", "left")],
)
def test_a_damaged_count_or_index_stays_in_bounds(tmp_path, monkeypatch, array, field, value):
    """The step runs as plain Python here, which checks bounds."""
    horde = until("x")
    said(horde, timer([5] * 4))
    damaged = learner_of(horde)
    (damaged.shared | damaged.streams["default"])[array][field] = value
    horde.save(tmp_path / "saved")
    monkeypatch.setattr(step, "learn_chunk", getattr(step.learn_chunk, "py_func", step.learn_chunk))
    assert said(gvf.Horde.load(tmp_path / "saved"), timer([3] * 2)).min() >= 0


def assert_finite(values):
    for name in values.dtype.names or ():
        assert_finite(values[name])
    assert values.dtype.names or np.isfinite(values).all()


def assert_sound(horde):
    state = learner_of(horde).state
    for values in (state.shared["gvfs"], state.shared["sample inputs"], state.shared["trees"]):
        assert_finite(values)
    assert_finite(state.history("default")["history"])


def test_absurd_readings_leave_the_state_finite(rng):
    horde = until("x > 1", screen=False)
    said(horde, readings(rng.normal(size=500) * 10.0 ** rng.choice([0, 0, 300, -300], 500)))
    assert_sound(horde)


def test_absurd_times_leave_the_state_finite(rng):
    horde = asking({"cumulant": 1e200, "gamma": "0 if x > 1 else 1"})
    said(horde, readings(rng.normal(size=500)))
    assert_sound(horde)


def test_a_clock_that_stands_still_leaves_the_state_finite(rng):
    horde = until("x > 1", {"x": {}, "t": {}}, time="t")
    said(horde, [{"x": x, "t": max(k - 300, 0)} for k, x in enumerate(rng.normal(size=600))])
    assert_sound(horde)
