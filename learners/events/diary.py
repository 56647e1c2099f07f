"""The minutes of a stream's last three weeks in which the event held, from which any wait of those weeks can be read.

It takes one bit for each minute, at any rate of steps. It is kept in Unix time, and the wall's clock comes in only as
it is read. So an hour that summer time repeats needs no place of its own, and a change of zone loses nothing.
"""

import math

import numpy as np

from gvf.learners.events.constants import DIARY_HOURS, GAP
from gvf.learners.events.timetable_tables import Diary
from gvf.learners.kernel import Floats, part
from gvf.learners.local_time import DAY, WEEK, local_time

MINUTE = 60.0
HOUR = 3600.0
_MINUTES = 60
_WHOLE_HOUR = (1 << _MINUTES) - 1
_KEPT = (DIARY_HOURS - 1) * HOUR


@part
def note(diary: Diary, offsets: Floats, time: float, usual_step: float, has_held: bool) -> None:
    """Moves on to a reading. The time must be within `constants.LATEST_TIME`."""
    step = time - diary.latest
    hour = math.floor(time / HOUR)
    if diary.has_begun and abs(step) < _KEPT:
        for passed in range(math.floor(diary.latest / HOUR) + 1, hour + 1):
            is_unwatched = passed < hour and step > GAP * usual_step
            diary.hours[passed % DIARY_HOURS] = _stand_in(diary, offsets, passed) if is_unwatched else 0
        diary.span = min(max(diary.span + step, 0.0), _KEPT)
    else:
        diary.has_begun, diary.span = True, 0.0
        diary.hours[hour % DIARY_HOURS] = 0
    diary.latest = time
    if has_held:
        diary.hours[hour % DIARY_HOURS] |= 1 << (math.floor(time / MINUTE) % _MINUTES)


@part
def wait_days_ago(diary: Diary, offsets: Floats, days: int, usual_step: float) -> float:
    """The seconds until the event, if it comes at the same time on the wall as it did so many days ago.

    It is 0 where the diary does not reach so far back, or the event has not come since.
    """
    now = diary.latest
    then = _on_the_wall(offsets, now, -days * DAY)
    if not now - then <= min(diary.span, _KEPT):
        return 0.0
    minute = math.floor(then / MINUTE)
    if usual_step > MINUTE / 2:
        # The reading that matches the present one may be stamped a little later, and is no event to wait for.
        then = minute * MINUTE
        minute += math.ceil(min(usual_step, _KEPT) / 2 / MINUTE)
    event = _first_held(diary, minute)
    if not event <= now:
        return 0.0
    due = _on_the_wall(offsets, now, local_time(offsets, event) - local_time(offsets, then))
    return max(due - now, min(usual_step, MINUTE))


@part
def _on_the_wall(offsets: Floats, time: float, seconds: float) -> float:
    """The time at which the wall's clock has moved by so much."""
    return time + seconds - (local_time(offsets, time + seconds) - local_time(offsets, time) - seconds)


@part
def _first_held(diary: Diary, minute: int) -> float:
    """The start of the first minute from this one on in which the event held, or infinity."""
    unread = _WHOLE_HOUR >> (minute % _MINUTES) << (minute % _MINUTES)
    for hour in range(minute // _MINUTES, math.floor(diary.latest / HOUR) + 1):
        held = diary.hours[hour % DIARY_HOURS] & unread
        if held:
            return float(hour * HOUR + MINUTE * np.rint(np.log2(held & -held)))
        unread = _WHOLE_HOUR
    return math.inf


@part
def _stand_in(diary: Diary, offsets: Floats, hour: int) -> int:
    """For an hour in a gap: the same one a week before, or else a day. Left empty, it would hide an event for weeks."""
    start = hour * HOUR
    for back in (WEEK, DAY):
        then = _on_the_wall(offsets, start, -back)
        if then >= diary.latest - diary.span:
            return int(diary.hours[math.floor(then / HOUR) % DIARY_HOURS])
    return 0
