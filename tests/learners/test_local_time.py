"""The kernels' table of a zone's offsets, against `zoneinfo`."""

from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from gvf.learners.local_time import DAY, WEEK, local_time, offsets_of

ZONES = [
    *("UTC", "Europe/Brussels", "Europe/Dublin", "America/New_York", "America/St_Johns", "America/Santiago"),
    *("Australia/Sydney", "Australia/Lord_Howe", "Asia/Kathmandu", "Africa/Casablanca", "Pacific/Apia", "Asia/Gaza"),
]


def since_monday(time, zone):
    wall = datetime.fromtimestamp(time, ZoneInfo(zone))
    return wall.weekday() * DAY + wall.hour * 3600 + wall.minute * 60 + wall.second + wall.microsecond / 1e6


@pytest.mark.parametrize("zone", ZONES)
def test_the_time_of_the_week_is_the_walls_at_any_time_and_on_both_sides_of_each_change(zone):
    offsets = offsets_of(zone)
    changes = offsets[0, 1:, None] + [-1, -0.5, 0, 1]
    times = [*changes.ravel().tolist(), *np.random.default_rng(0).integers(0, 4_000_000_000, 3000).tolist()]
    assert [local_time(offsets, time) % WEEK for time in times] == [since_monday(time, zone) for time in times]


def test_summer_time_begins_and_ends_at_the_known_instants():
    starts, offsets = offsets_of("Australia/Lord_Howe")
    of_2025 = (starts > 1_735_689_600) & (starts < 1_767_225_600)
    instants = starts[of_2025].astype(np.int64).astype("datetime64[s]").astype(str).tolist()
    assert instants == ["2025-04-05T15:00:00", "2025-10-04T15:30:00"]
    assert (offsets[of_2025] / 3600).tolist() == [10.5, 11]
