"""The readings that are kept to show how an alarm began."""

import numpy as np
import pytest

from gvf.engine.alarms import trails
from gvf.engine.alarms.record import Alarm

SENT = np.arange(6000.0).reshape(-1, 2)


def alarm_at(first, id=1, **fields):
    return Alarm(id, "s", first, 0.0, "b", None, None, "shift", 0.0, 0.0)._replace(**fields)


def kept(alarms, stop, chunk):
    held, by_id = trails.Trails({("a", None): 0, ("b", None): 1}, 2), {alarm.id: alarm for alarm in alarms}
    for first in range(0, stop, chunk):
        held.add("s", first, SENT[first : min(first + chunk, stop)], by_id.get)
        for alarm in alarms:
            if first <= alarm.first < first + chunk:
                held.expect(alarm)
    return held


@pytest.mark.parametrize("chunk", [1, 7, 256])
@pytest.mark.parametrize(("first", "stop"), [(50, 60), (700, 710), (767, 3000), (768, 3000)])
def test_the_lead_up_outlasts_the_ring(first, stop, chunk):
    excerpt = kept([alarm := alarm_at(first)], stop, chunk).of(alarm)
    assert excerpt.first == max(first - trails.LEAD_UP, 0)
    assert excerpt.first + len(excerpt.readings) >= min(stop, first + 128)
    np.testing.assert_array_equal(excerpt.readings, SENT[excerpt.first :][: len(excerpt.readings), 1])


def test_an_alarm_that_comes_to_blame_another_sensor_has_that_ones_latest_readings():
    excerpt = kept([alarm_at(700)], 3000, 100).of(alarm_at(700, signal="a"))
    np.testing.assert_array_equal(excerpt.readings, SENT[-trails.READINGS_KEPT :, 0])


def test_passing_alarms_do_not_push_out_one_that_is_on():
    passing = [alarm_at(200 + k, 2 + k, ending="recovered") for k in range(trails.ALARMS_KEPT)]
    held = kept([on := alarm_at(150), *passing], 3000, 100)
    assert (held.of(on).first, held.of(passing[0]), held.of(passing[1]).first) == (22, None, 73)


def test_a_reading_that_was_not_watched_leaves_a_gap():
    held = kept([alarm := alarm_at(590)], 600, 100)
    held.add("s", 601, SENT[601:603], {1: alarm}.get)
    np.testing.assert_array_equal(held.of(alarm).readings[-4:], [SENT[599, 1], np.nan, *SENT[601:603, 1]])
