"""The day's and the week's rhythm. The noise has a deviation of 2, and last week's value an error of 2.8."""

from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest

import gvf
from tests.learners.forecast.hordes import error, rms, wandering
from tests.learners.forecast.sites import (
    DAY,
    HOUR,
    MONDAY,
    answers,
    bytes_of,
    discounted,
    moves_of,
    office,
    site,
    then,
    times,
)


def noisy(rng, clean):
    return clean + rng.normal(0, 2, len(clean))


@pytest.mark.parametrize(("span", "steps"), [("6h", 6), ("48h", 48), (30, 30)])
def test_an_office_is_forecast_better_than_by_last_weeks_value(rng, span, steps):
    x = noisy(rng, office(t := times(70)))
    (said,) = answers(site(then(span)), moves_of(t=t, x=x))
    assert error(said.value, x, steps, 24 * 14) < 2.5
    assert said.is_good[-24 * 14 :].mean() > 0.9


def test_so_is_one_that_is_read_each_minute(rng):
    x = noisy(rng, office(t := times(22, 60)))
    (said,) = answers(site(then("3h")), moves_of(t=t, x=x))
    assert error(said.value, x, 180, 1440 * 7) < 2.5


def test_memory_does_not_grow_with_the_rate_of_steps(rng):
    sizes = set()
    for step in (HOUR, 20):
        t, horde = times(3, step), site(then("6h"))
        answers(horde, moves_of(t=t, x=wandering(rng, len(t))))
        sizes.add(bytes_of(horde))
    assert len(sizes) == 1


def test_uneven_steps_keep_to_the_clock(rng):
    def wave(t):
        return 30 * np.sin(2 * np.pi * t / DAY) ** 3

    t = MONDAY + np.cumsum(rng.uniform(300, 3000, 3000))
    (said,) = answers(site(then("6h")), moves_of(t=t, x=noisy(rng, wave(t))))
    assert rms((said.value - wave(t + 6 * HOUR))[-1000:]) < 1.5


def test_gaps_do_not_shift_or_flatten_the_profiles(rng):
    t = times(84)
    t = t[np.repeat(rng.random(len(t) // 12) > 0.1, 12) & (rng.random(len(t)) > 0.05)]
    (said,) = answers(site(then("6h")), moves_of(t=t, x=noisy(rng, office(t))))
    assert rms((said.value - office(t + 6 * HOUR))[-400:]) < 2


@pytest.mark.parametrize(("zone", "change"), [("Europe/Brussels", 90), ("Australia/Sydney", 96)])
def test_summer_time_is_foreseen_in_the_specs_zone(rng, zone, change):
    t = times(change + 7)
    wall = t + [datetime.fromtimestamp(one, ZoneInfo(zone)).utcoffset().total_seconds() for one in t]
    assert len(set(np.diff(wall[-24 * 8 :]))) == 2
    x = noisy(rng, office(wall))
    zoned, plain = (answers(site(then("48h"), **spec), moves_of(t=t, x=x))[0] for spec in ({"time_zone": zone}, {}))
    assert error(zoned.value, x, 48, 24 * 7) < 2.5
    assert error(plain.value, x, 48, 24 * 7) > 8


def test_a_time_zone_that_is_added_loses_nothing(rng):
    x, horde = noisy(rng, office(t := times(63))), site(then("24h"))
    moves = moves_of(t=t, x=x)
    answers(horde, moves[: 24 * 56])
    horde.update({"time_zone": "Asia/Kolkata"})
    assert error(answers(horde, moves[24 * 56 :])[0].value, x[24 * 56 :], 24, 24 * 6) < 2.5


def test_each_stream_has_its_own_hours(rng):
    t, horde = times(56), site(then("6h"))
    logs = {"early": noisy(rng, office(t, 5)), "late": noisy(rng, office(t, 12))}
    by_stream = ([move | {"stream": name} for move in moves_of(t=t, x=x)] for name, x in logs.items())
    (said,) = answers(horde, [move for both in zip(*by_stream, strict=True) for move in both])
    for k, x in enumerate(logs.values()):
        assert error(said.value[k::2], x, 6, 24 * 14) < 2.5


def test_sums_and_chances_know_the_week_too(rng):
    x = noisy(rng, office(t := times(63)))
    asks = {"cumulant": "x", "gamma": 0.9}, {"average": "x", "over": 5}, {"chance": "x > 60", "within": "3h"}
    total, average, chance = answers(site(*asks), moves_of(t=t, x=x))
    late = slice(-24 * 17, -24 * 3)
    for said, outcomes in ((total, discounted(x, 0.9)), (average, 0.2 * discounted(x, 0.8))):
        assert rms((said.value - outcomes)[late]) < 0.06 * outcomes[late].std()
    happened = np.max([np.roll(x, -k) > 60 for k in (1, 2, 3)], axis=0)
    assert rms((chance.value - happened)[late]) < 0.03
    assert chance.is_good[late].mean() > 0.95


def test_an_answer_is_weak_while_last_weeks_value_does_better(rng):
    x = noisy(rng, office(t := times(70)))
    (said,) = answers(site(then("48h")), moves_of(t=t, x=x))
    is_beaten = np.array(["naive" in (reason or "") for reason in said.reasons[:-48]])
    assert is_beaten[24 * 14 : 24 * 21].mean() > 0.5
    assert not is_beaten[-24 * 21 :].any()


def test_to_tie_with_the_level_of_a_random_walk_is_good(rng):
    t = times(100)
    (said,) = answers(site(then("3h")), moves_of(t=t, x=np.cumsum(rng.normal(size=len(t)))))
    assert not any("naive" in (reason or "") for reason in said.reasons[500:])


def test_a_clock_costs_a_signal_with_no_rhythm_next_to_no_accuracy(rng):
    x = wandering(rng, len(t := times(150)))
    timed, plain = answers(site(then(3)), moves_of(t=t, x=x)), answers(site(then(3), clock=False), moves_of(x=x))
    assert error(timed[0].value, x, 3, 2500) < 1.015 * error(plain[0].value, x, 3, 2500)


@pytest.mark.parametrize("clock", [True, False])
def test_a_robot_with_no_rhythm_gets_no_more_memory(rng, clock):
    x, horde = wandering(rng, 6000), site(then(10), {"average": "x", "over": 50}, clock=clock)
    moves = moves_of(x=x, **({"t": MONDAY + np.arange(6000) / 100} if clock else {}))
    horde.send(moves[:2])
    before = bytes_of(horde)
    horde.send(moves[2:])
    assert bytes_of(horde) == before


def test_the_mean_of_rare_events_is_not_taken_for_zero(rng):
    x = 1.0 * (rng.random(len(t := times(120, 900))) < 0.005)
    asks = {"average": "x", "over": 24}, then(4)
    timed, plain = answers(site(*asks), moves_of(t=t, x=x)), answers(site(*asks, clock=False), moves_of(x=x))
    for said, other in zip(timed, plain, strict=True):
        assert said.value[-6000:].mean() > 0.7 * other.value[-6000:].mean()


def test_weeks_after_a_fortnights_shutdown_it_is_level_with_last_weeks_value(rng):
    x = noisy(rng, office(t := times(105, 900)))
    x[96 * 42 : 96 * 56] = 0
    (said,) = answers(site(then("6h")), moves_of(t=t, x=x))
    assert error(said.value, x, 24, 96 * 7) < 1.1 * rms((x[96 * 7 :] - x[: -96 * 7])[-96 * 7 :])
    assert said.high[96 * 56 :].max() < 2.2 * x.max()


def test_a_timer_that_is_off_the_quarter_hours_keeps_its_edges(rng):
    t = times(14, 60)
    x = noisy(rng, 100.0 * ((t % DAY >= 8.1 * HOUR) & (t % DAY < 17.6 * HOUR)))
    assert error(answers(site(then("1h")), moves_of(t=t, x=x))[0].value, x, 60, 1440 * 3) < 2.8


def test_a_new_stream_is_weak_until_it_has_shown_its_week(rng):
    t, horde = times(42), site(then("12h"))
    answers(horde, moves_of(t=t, x=noisy(rng, office(t))))
    (said,) = answers(horde, moves_of(t=t, x=noisy(rng, office(t, 5))), stream="new")
    assert not said.is_good[: 24 * 6].any()
    assert "rhythm" in said.reasons[5]
    assert said.is_good[-24 * 7 :].mean() > 0.9


def test_a_reading_with_no_stamp_is_placed_by_the_last(rng):
    x = noisy(rng, office(t := times(56)))
    stamps = [None if rng.random() < 0.1 else one for one in t.tolist()]
    moves = [{"next_obs": {"x": one, "@time": stamp}} for one, stamp in zip(x.tolist(), stamps, strict=True)]
    assert error(answers(site(then("6h"), clock=False, time={"rate": 1 / HOUR}), moves)[0].value, x, 6, 24 * 14) < 2.5


def test_a_clock_that_is_added_loses_nothing_of_a_cycle(rng):
    x, horde = (
        noisy(rng, office(t := times(70))),
        site(then(24), clock=False, signals={"x": {}, "t": {"feature": False}}),
    )
    moves = moves_of(t=t, x=x)
    answers(horde, moves[: 24 * 63])
    horde.update({"time": "t"})
    assert error(answers(horde, moves[24 * 63 :])[0].value, x[24 * 63 :], 24, 24 * 6) < 3.5


def test_such_a_timer_keeps_them_through_summer_time_and_a_gap(rng):
    t = times(93, 300)[288 * 70 :]
    t = np.delete(t, slice(288 * 17, 288 * 17 + 30))
    wall = t + [datetime.fromtimestamp(one, ZoneInfo("Europe/Oslo")).utcoffset().total_seconds() for one in t]
    x = noisy(rng, 100.0 * ((wall % DAY >= 8.05 * HOUR) & (wall % DAY < 17.55 * HOUR)))
    (said,) = answers(site(then("12h"), time_zone="Europe/Oslo"), moves_of(t=t, x=x))
    assert error(said.value, x, 144, 288 * 5) < 3.5


def test_a_value_that_falls_due_at_an_hour_that_is_never_read_is_weak(rng):
    asked = {"name": "v", "ask": {"value": "x", "in": "6h"}}
    horde, doubted = gvf.Horde({"signals": {"x": {}, "t": {}}, "time": "t", "gvfs": [asked]}), {}
    for hour in (hour for hour in range(24 * 20) if hour % 24 < 10):
        reading = {"t": 1_750_032_000 + 3600 * hour, "x": np.sin(hour * np.pi / 12) + rng.normal(0, 0.05)}
        doubted[hour % 24] = "is not read" in (horde.step(reading, detail=True)["v"]["reason"] or "")
    assert list(doubted.values()) == [False] * 4 + [True] * 6


@pytest.mark.long
def test_answers_about_hours_that_a_log_leaves_empty_are_weak(rng):
    t = times(12, 900)
    hour, is_late = t % DAY / HOUR, t > t[0] + 6 * DAY
    x = 100 + 40 * np.sin((hour - 9) * np.pi / 12) + rng.normal(0, 1, len(t))
    horde = site(then("4h"), {"average": "x", "over": "1h"}, {"chance": "x > 130", "within": "4h"})
    for said in answers(horde, moves_of(t=t, x=np.where((hour >= 8) & (hour < 18), x, np.nan))):
        is_doubted = np.array(["is not read" in (reason or "") for reason in said.reasons])
        assert not said.is_good[is_late & ((hour >= 17) | (hour < 8))].any()
        assert not is_doubted[is_late & (hour >= 8) & (hour < 13)].any()


@pytest.mark.long
def test_a_long_outage_leaves_no_hour_in_doubt(rng):
    t = times(12, 900)
    x = 100 + 40 * np.sin(2 * np.pi * t / DAY) + rng.normal(0, 1, len(t))
    x[500:900] = np.nan
    (said,) = answers(site(then("4h")), moves_of(t=t, x=x))
    assert not any("is not read" in (reason or "") for reason in said.reasons[900:])
