"""Waits that follow the day and the week."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest

import gvf
from gvf.learners.events import diary, step
from gvf.learners.events.inputs import SIGNALS
from gvf.learners.events.learner import TimeToEvent
from gvf.learners.events.timetable_tables import Diary
from gvf.learners.learner import Setup
from gvf.learners.local_time import DAY, WEEK, offsets_of
from gvf.migrations import events
from tests.learners.events.support import learner_of, said, until, waits_until

HOUR = 3600.0
BERLIN = "Europe/Berlin"
# A Monday. Berlin's summer time begins on the last day of the fourth week.
START = datetime(2024, 3, 4, tzinfo=ZoneInfo(BERLIN)).timestamp()


def times(weeks, seconds=HOUR):
    return START + np.arange(0, weeks * WEEK, seconds)


def on_the_wall(t):
    """The hour and the weekday."""
    walls = [datetime.fromtimestamp(one, ZoneInfo(BERLIN)) for one in t]
    return np.array([(wall.hour + wall.minute / 60, wall.weekday()) for wall in walls]).T


def office(t, opens=8, closes=18):
    """It opens late on Wednesdays."""
    hour, day = on_the_wall(t)
    return 1.0 * ((day < 5) & (hour >= opens + (day == 2)) & (hour < closes))


def tank(t, rng):
    """The share of it that is used up, which grows mostly by day. It is filled once that passes a half."""
    hour, _ = on_the_wall(t)
    used = [0.0]
    for demand in np.where((hour > 7) & (hour < 19), 0.08, 0.004)[1:] * rng.gamma(8, 1 / 8, len(t) - 1):
        used.append(rng.uniform(0, 0.25) if used[-1] > 0.5 else used[-1] + demand * (t[1] - t[0]) / HOUR)
    return np.array(used)


def clocked(zone=BERLIN):
    return until("x > 0.5", {"x": {}, "t": {}}, time="t", time_zone=zone)


def rows(t, x):
    return [{"t": one, "x": value} for one, value in zip(t.tolist(), x.tolist(), strict=True)]


def told(horde, t, x, key="value", stream="default"):
    parts = [slice(k, k + 10_000) for k in range(0, len(t), 10_000)]
    return np.concatenate([said(horde, rows(t[part], x[part]), key, stream) for part in parts], axis=-1)


def unclocked(t, x):
    """The answers of a horde that knows only how long a step takes."""
    return said(until("x > 0.5", time={"rate": 1 / (t[1] - t[0])}), [{"x": value} for value in x.tolist()])


def error(answers, t, x, from_week):
    return np.nanmean(np.abs(answers - waits_until(x > 0.5, t))[t >= START + from_week * WEEK])


@pytest.mark.parametrize("days", [1, 7, 21])
def test_a_diary_gives_the_wait_that_the_calendar_does(rng, days):
    t = times(4.3, 600)
    holds = rng.random(len(t)) < 0.02
    holds &= on_the_wall(t)[0] // 1 != 2  # Summer time skips that hour.
    walls = [datetime.fromtimestamp(one, ZoneInfo(BERLIN)) for one in t]
    held = [wall for wall, is_held in zip(walls, holds, strict=True) if is_held]
    kept, offsets, back = Diary.new(1)[0], offsets_of(BERLIN), timedelta(days)
    for k, now in enumerate(walls):
        diary.note(kept, offsets, t[k], 600.0, holds[k])
        if k % 17 == 0 and now.hour not in (1, 2, 3):
            since = [wall for wall in held if walls[0] <= now - back < wall <= now]
            wanted = (since[0] + back).timestamp() - t[k] if since else 0.0
            assert diary.wait_days_ago(kept, offsets, days, 600.0) == wanted


@pytest.mark.parametrize(("seconds", "weeks"), [(HOUR, 5), (60, 3.6)])
def test_a_fixed_timetable_is_exact_after_three_weeks(seconds, weeks):
    t = times(weeks, seconds)
    assert error(told(clocked(), t, office(t)), t, office(t), 3) < 60


def test_the_last_moment_of_a_short_event_has_the_long_wait():
    t = times(3, 120)
    x = 1.0 * (on_the_wall(t)[0] % 12 < 0.1)
    assert error(told(clocked(), t, x), t, x, 2) < 10


def test_each_stream_has_its_own_timetable():
    horde, t = clocked(), times(5)
    sites = {"early": office(t, 6, 14), "late": office(t, 11, 22)}
    days = np.split(np.arange(len(t)), 35)
    answers = np.hstack([[told(horde, t[day], x[day], stream=name) for name, x in sites.items()] for day in days])
    assert max(error(own, t, x, 3) for own, x in zip(answers, sites.values(), strict=True)) < 600


def test_uneven_steps_and_lost_readings_leave_the_timetable(rng):
    t = times(6, 900)
    t = (t + rng.uniform(-200, 200, len(t)))[rng.random(len(t)) > 0.05]
    assert error(told(clocked(), t, office(t)), t, office(t), 3) < 0.5 * HOUR


def test_a_gap_is_filled_from_the_week_before():
    t = times(6)
    t = t[(t < START + 3 * WEEK + DAY) | (t > START + 4 * WEEK + 4 * DAY)]
    assert error(told(clocked(), t, office(t)), t, office(t), 5) < 600


def test_a_reading_and_the_time_of_day_together_beat_either(rng):
    t = times(6, 900)
    x = tank(t, rng)
    yesterdays = np.roll(waits_until(x > 0.5, t), 96)
    either = min(error(unclocked(t, x), t, x, 3), error(yesterdays, t, x, 3))
    assert error(told(clocked(), t, x), t, x, 3) < 0.75 * either


def test_intervals_hold_at_every_time_of_day(rng):
    t = times(12, 1800)
    x = tank(t, rng)
    (low, high), truth = told(clocked(), t, x, ("low", "high")), waits_until(x > 0.5, t)
    is_inside, is_late = (low <= truth) & (truth <= high), (t > START + 4 * WEEK) & np.isfinite(truth)
    parts = on_the_wall(t)[0] // 4
    assert min(is_inside[is_late & (parts == part)].mean() for part in range(6)) > 0.82
    assert is_inside[is_late].mean() < 0.96


def test_a_robots_timestamp_changes_nothing(rng):
    t, x = START + np.arange(2000) / 128, rng.normal(-0.7, 1, 2000)
    assert told(clocked(), t, x)[1:] == pytest.approx(unclocked(t, x)[1:])


def test_a_clock_costs_little_where_there_is_no_rhythm(rng):
    t = times(12)
    x = np.convolve(rng.normal(-0.15, 0.5, len(t)), 0.9 ** np.arange(40))[: len(t)]
    assert error(told(clocked(), t, x), t, x, 2) < 1.03 * error(unclocked(t, x), t, x, 2)


def test_an_answer_is_weak_while_last_weeks_wait_has_been_better():
    horde, t = clocked(), times(9)
    x = office(t)
    reasons = told(horde, t[:600], x[:600], "reason").tolist()
    assert not any("naive" in (reason or "") for reason in reasons[500:])
    # Here the timetable is denied its share, and the trees are lost, so the answers are poor.
    learner, doubted = learner_of(horde), []
    for k in range(600, 900):
        learner.shared["trees"]["shrinkage_factor"] = 0.0
        learner.state.history("default")["timetables"]["share_losses"][..., 1:] = 1e9
        doubted += ["naive" in (reason or "") for reason in told(horde, t[k : k + 1], x[k : k + 1], "reason")]
    assert np.mean(doubted[-100:]) > 0.8
    learner.state.history("default")["timetables"]["share_losses"] = 0.0
    assert not any("naive" in (reason or "") for reason in told(horde, t[900:], x[900:], "reason")[-100:])


def test_chunks_probes_and_snapshots_change_nothing(rng, tmp_path):
    t = times(3)
    x, horde, answers = tank(t, rng), clocked(), []
    for part in np.array_split(np.arange(len(t)), 40):
        answers.append(told(horde, t[part], x[part], ("value", "low", "high")))
        horde.predict({"t": t[part[-1]] + rng.uniform(-2, 2) * WEEK, "x": 1.0})
    np.testing.assert_array_equal(np.hstack(answers), told(clocked(), t, x, ("value", "low", "high")))
    horde.save(tmp_path / "saved")
    later = t[:50] + 3 * WEEK, x[:50]
    np.testing.assert_array_equal(told(gvf.Horde.load(tmp_path / "saved"), *later), told(horde, *later))


def test_a_change_of_zone_loses_nothing(rng):
    t = times(3.8, 1800)
    x, moved, kept = tank(t, rng), clocked("UTC"), clocked("UTC")
    for horde in (moved, kept):
        told(horde, t[:-100], x[:-100])
    moved.update({"time_zone": "Asia/Tokyo"})
    assert error(told(moved, t[-100:], x[-100:]), t[-100:], x[-100:], 0) == pytest.approx(
        error(told(kept, t[-100:], x[-100:]), t[-100:], x[-100:], 0), rel=0.1
    )


def test_a_count_of_steps_keeps_its_trees_when_a_clock_is_added_and_gains_a_timetable():
    question = {"name": "q", "cumulant": 1, "gamma": "0 if x > 0.5 else 1"}
    horde, t = gvf.Horde({"signals": {"x": {}, "t": {"feature": False}}, "gvfs": [question]}), times(6)
    told(horde, t[:300], office(t[:300]))
    trees = learner_of(horde).shared["trees"].copy()
    horde.update({"time": "t", "time_zone": BERLIN})
    assert (learner_of(horde).shared["trees"] == trees).all()
    assert error(HOUR * told(horde, t[300:], office(t[300:])), t[300:], office(t[300:]), 5) < 600


def test_the_inputs_of_an_older_format_are_widened(rng):
    setup, stored = Setup(signals=(0,), periods=(0.0,), clock=1, usual_step=2), rng.random((2, 32, SIGNALS + 1 + 7))
    convert = events.widened(events.ARRAYS["queues"], setup)["pending inputs"]
    inputs = convert(stored)
    assert inputs.shape[2] == TimeToEvent.declare(setup)["pending inputs"].axes[2].length
    assert (inputs[..., : SIGNALS + 1] == stored[..., :-7]).all()
    assert not inputs[..., SIGNALS + 1 :].any()
    with pytest.raises(ValueError, match="do not fit"):
        convert(stored[..., 1:])


@pytest.mark.parametrize("value", [-(2**62), 2**62, np.nan, np.inf])
def test_a_damaged_timetable_stays_in_bounds(monkeypatch, value):
    """The step runs as plain Python here, which checks bounds."""
    t = times(1)
    for name in ("latest", "span", "hours", "pace", "share_losses", "pending added"):
        horde = clocked()
        told(horde, t[:-16], office(t[:-16], 0, 12))
        learner = learner_of(horde)
        table = learner.state.history("default")["timetables"]
        arrays = {"pending added": learner.streams["default"]["pending added"]}
        arrays |= {key: table[key] for key in table.dtype.names} | {
            key: table["diary"][key] for key in Diary.DTYPE.names
        }
        arrays[name][...] = np.array(value).astype(arrays[name].dtype)
        with monkeypatch.context() as patch:
            patch.setattr(step, "learn_chunk", getattr(step.learn_chunk, "py_func", step.learn_chunk))
            assert told(horde, t[-16:], np.arange(16.0) % 2).min() >= 0


def has_timetable(horde, stream="default"):
    return "timetables" in learner_of(horde).state.histories[stream]


def test_only_a_stream_with_a_time_and_long_waits_has_a_timetable(rng):
    robot, unstamped, x = clocked(), until("x > 0.5", time={"rate": 1 / HOUR}), rng.normal(-0.7, 1, 500)
    told(robot, START + np.arange(500) / 100, x)
    robot.predict({"t": START + DAY, "x": 0.0})
    said(unstamped, [{"x": value} for value in x.tolist()])
    assert learner_of(robot).state.demanded_bytes == learner_of(unstamped).state.demanded_bytes == 0
    told(robot, times(1), x[:168], stream="office")
    assert has_timetable(robot, "office")
    assert not has_timetable(robot)


def test_a_timetable_that_another_gvf_had_made_changes_nothing(rng):
    t = times(0.6, 120)
    x = np.where(t < START + DAY, 1.0, rng.random(len(t)) * (on_the_wall(t)[0] % 6 < 1))
    alone, both = clocked(), clocked()
    both.put_gvf({"name": "never", "ask": {"time_until": "x > 2"}})
    keys = "value", "low", "high"
    np.testing.assert_array_equal(*(told(horde, t[:500], x[:500], keys) for horde in (alone, both)))
    assert has_timetable(both)
    assert not has_timetable(alone)
    np.testing.assert_array_equal(*(told(horde, t[500:], x[500:], keys) for horde in (alone, both)))
    assert has_timetable(alone)


def test_answers_are_weak_once_new_opening_hours_have_shown():
    t = times(9, 1800)
    change = START + 6 * WEEK + DAY
    x = np.where(t < change, office(t), office(t, 5, 15))
    is_good = told(clocked(), t, x, ("reason",))[0] == None  # noqa: E711
    assert is_good[(t > change - WEEK) & (t < change)].all()
    assert not is_good[(t > change + 6 * HOUR) & (t < change + DAY + 6 * HOUR)].any()
    assert is_good[t > change + 2 * WEEK].mean() > 0.9


def test_answers_are_weak_once_the_event_is_late_for_its_timetable():
    t = times(6.5, 1800)
    holiday = START + 6 * WEEK + DAY
    reasons = told(clocked(), t, office(t) * ((t < holiday - HOUR) | (t > holiday + DAY)), "reason")
    assert all(reasons[(t > holiday + 8 * HOUR) & (t < holiday + DAY)])


def test_a_clock_and_a_driver_may_come_and_go():
    question = {"name": "q", "cumulant": 1, "gamma": "0 if x > 0.5 else 1"}
    horde, t = gvf.Horde({"signals": {"x": {}, "t": {"feature": False}}, "time": "t", "gvfs": [question]}), times(3)
    ahead, plain = ({"signals": {"x": {"known_ahead": is_known}}} for is_known in (True, False))
    changes = [{}, ahead, {"time": None}, plain, {"time": "t"}, {"time": None}]
    for change, part in zip(changes, np.split(t, 6), strict=True):
        horde.update(change)
        assert told(horde, part, office(part))[1:].min() >= 0


def test_a_new_stream_or_a_reading_with_no_stamp_lacks_the_rhythm():
    horde, t = until("x > 0.5", time={"rate": 1 / HOUR}, time_zone=BERLIN), times(8)

    def reasons(t, x, stream):
        return said(
            horde, [{"x": v, "@time": s} for s, v in zip(t.tolist(), x.tolist(), strict=True)], "reason", stream
        )

    assert reasons(t[:1008], office(t[:1008]), "old")[-1] is None
    new = reasons(t[1008:], office(t[1008:], 3, 12), "new")
    assert all(new[:168])
    assert sum("rhythm" in reason for reason in new[:168]) > 100
    assert not any("rhythm" in (reason or "") for reason in new[170:])
    assert "rhythm" in said(horde, [{"x": 0.0}] * 3, "reason", "unstamped")[-1]
    assert not has_timetable(horde, "unstamped")
