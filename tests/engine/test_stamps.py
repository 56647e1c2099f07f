"""The time of day in a horde whose `time` is a rate."""

import math
from datetime import UTC, datetime

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gvf
from gvf import wire
from gvf.engine.answering.queries import observe
from gvf.engine.engine import Engine
from gvf.engine.keeper import Keeper
from gvf.learners.told import told_value
from tests.support.futures import listen
from tests.support.stamps import SOON, watch_clock

NOON, NAN = 1767614400.0, math.nan
SPEC = {"time": {"rate": 0.1}, "signals": {"x": {}}, "gvfs": [SOON]}
NAMED = {"name": "named", "cumulant": "x", "gamma": 0.5, "learner": {"kind": "td"}}


def at(seconds, x=1.0):
    return {"x": x} | ({} if seconds is None else {"@time": NOON + seconds})


@pytest.mark.parametrize("gvfs", [[SOON], [SOON, NAMED]], ids=["one half", "two halves"])
@pytest.mark.parametrize("at_once", [1, 9])
def test_learners_get_each_stamp_and_one_that_goes_back_is_no_break(monkeypatch, gvfs, at_once):
    seen, horde = watch_clock(monkeypatch), gvf.Horde(SPEC | {"gvfs": gvfs})
    seconds = [None, 10, 20, -9e8, 40, -3600, None, 70, 70]
    sent = [{"next_obs": at(second, "unavailable" if k == 3 else k)} for k, second in enumerate(seconds)]
    for first in range(0, len(sent), at_once):
        horde.send(sent[first : first + at_once])
    times = NOON + np.array(seconds, float)
    assert_array_equal(seen, np.c_[times[:-1], times[1:], np.where(np.isnan(times[1:]), NAN, 10)])
    assert (horde.info()["steps"], horde.info()["faults"]) == (8, {})


@pytest.mark.parametrize("at_once", [1, 3, 12])
@pytest.mark.parametrize(
    ("seconds", "missed"),
    [
        ([0, 10, 20, 5000, 5010, 5020, 9000, 9010], [3, 6]),
        ([0, 10, 20, 200, 210], []),
        ([0, 0, 0, 3600, 3600, 7200], []),
        ([0, 1000, 2000, 3000], []),
    ],
    ids=["gaps", "a few lost", "coarse", "another pace"],
)
def test_stamps_that_show_a_gap_are_not_joined(monkeypatch, tmp_path, seconds, missed, at_once):
    seen, horde = watch_clock(monkeypatch), gvf.Horde(SPEC)
    for first in range(0, len(seconds), at_once):
        horde.send([{"next_obs": at(second, second % 7)} for second in seconds[first : first + at_once]])
        horde.save(tmp_path / "saved")
        horde = gvf.Horde.load(tmp_path / "saved")
    assert [after - NOON for _, after, _ in seen] == [s for k, s in enumerate(seconds) if k and k not in missed]


def test_a_horde_gains_stamps_with_nothing_lost():
    plain, stamped = gvf.Horde(SPEC), gvf.Horde(SPEC)
    for k in range(60):
        x = math.sin(k)
        assert stamped.step(at(10 * k if k > 30 else None, x)) == pytest.approx(plain.step(at(None, x)))
    assert stamped.info()["spec"] == plain.info()["spec"]


def test_stamps_outlast_the_journal_a_snapshot_and_a_change_of_spec(monkeypatch, tmp_path):
    keeper, entries = Keeper(), []
    keeper.record = lambda entry: entries.append(wire.plain(entry))
    Engine.create(SPEC, keeper).learn({"transitions": [{"obs": at(None, 0), "next_obs": at(0)}]})
    seen, horde = watch_clock(monkeypatch), gvf.Horde(SPEC)
    horde._engine.state.apply(entries[-1])
    horde.save(tmp_path / "saved.gvf")
    horde = gvf.Horde.load(tmp_path / "saved.gvf")
    horde.update({"time_zone": "Europe/Berlin", "signals": {"y": {"feature": False, "missing": "hold"}}})
    horde.step(at(10))
    assert seen == [[NOON - 10, NOON, 10], [NOON, NOON + 10, 10]]


def test_a_probe_is_a_step_later_unless_it_says_when():
    horde = gvf.Horde(SPEC)
    horde.step(at(0))
    state = horde._engine.state
    for obs, seconds in [(at(None), 0), (at(None, 2), 10), (at(500), 500)]:
        assert observe(state, {"obs": obs}).values[state.compiled.observer.clock] == NOON + seconds
    assert math.isnan(observe(state, {"obs": at(None), "stream": "new"}).values[state.compiled.observer.clock])


def test_a_sender_with_no_stamps_goes_on_when_a_time_zone_is_added():
    horde = gvf.Horde(SPEC)
    horde.step(at(None))
    horde.update({"time_zone": "Europe/Berlin"})
    assert horde.send([{"next_obs": at(None)}])["learned"] == 1


@pytest.mark.parametrize("stamp", [NOON * 1000, math.inf, "noon", True, [NOON]], ids=lambda s: str(s)[:9])
def test_a_stamp_that_is_no_time_is_refused_only_where_it_is_read(stamp):
    with pytest.raises(gvf.InvalidInput, match=r"next_obs\.@time: expected Unix time in seconds"):
        gvf.Horde(SPEC).step({"x": 1, "@time": stamp})
    gvf.Horde({"signals": {"x": {}}}).step({"x": 1, "@time": stamp})


def test_a_signal_of_that_name_stays_a_signal():
    gvf.Horde(SPEC | {"signals": {"x": {}, "@time": {}}}).step({"x": 1, "@time": NOON * 1000})


def test_a_future_with_times_outlasts_a_stamp_that_jumps(monkeypatch):
    heard, horde = listen(monkeypatch), gvf.Horde(SPEC | {"signals": {"x": {"known_ahead": True}}})
    horde.step(at(0), future={"x": {"times": [NOON, "2026-01-05T13:00Z"], "values": [4, 5]}})
    horde.send([{"next_obs": at(second)} for second in (10, 9e8, 30)])
    assert_array_equal([told_value(heard[-1].told, 0, 0, 1, NOON + s) for s in (40, 3600, 7200)], [4, 5, NAN])


def test_a_plan_meets_a_future_with_times_by_the_stamps():
    signals = {"x": {}, "price": {"known_ahead": True}}
    horde = gvf.Horde(SPEC | {"signals": signals, "actions": ["off", "on"], "model": {}, "gvfs": []})
    horde.step(at(0) | {"price": 4}, future={"price": {"times": [NOON, NOON + 50], "values": [4, 5]}})
    with pytest.raises(gvf.InvalidInput, match="cover the first 9,"):
        horde.simulate([["off"] * 10])


def test_a_stamp_is_read_like_a_futures_times(monkeypatch):
    seen, horde = watch_clock(monkeypatch), gvf.Horde(SPEC | {"time_zone": "Europe/Berlin"})
    noons = ["2026-01-05T12:00Z", "2026-01-05 13:00", datetime.fromtimestamp(NOON, UTC), datetime(2026, 1, 5, 13)]
    for stamp in [None, *noons, np.datetime64("2026-01-05T13:00"), 5000, "1970-01-02", NAN]:
        horde.step({"x": 1, "@time": stamp})
    assert_array_equal(np.array(seen)[:, 1], [NOON] * 5 + [NAN] * 3)


@pytest.mark.parametrize("at_once", [1, 4])
def test_the_order_of_stamps_tells_the_two_hours_apart_when_summer_time_ends(monkeypatch, at_once):
    seen, horde = watch_clock(monkeypatch), gvf.Horde(SPEC | {"time_zone": "Europe/Berlin"})
    sent = [{"next_obs": {"x": 1, "@time": f"2026-10-25T0{hour}:00"}} for hour in (1, 2, 2, 3)]
    for first in range(0, len(sent), at_once):
        horde.send(sent[first : first + at_once])
    assert [after - before for before, after, _ in seen] == [3600] * 3


@pytest.mark.parametrize("time", [{"rate": 0.1}, "t", "t + 1"], ids=str)
def test_a_future_on_another_clock_is_refused_and_a_stale_one_is_not(time):
    horde = gvf.Horde(SPEC | {"time": time, "signals": {"x": {"known_ahead": True}, "t": {}}})
    horde.step(at(0) | {"t": NOON}, future={"x": {"times": [NOON - 4e7, NOON - 3e7], "values": [4, 5]}})
    horde.step(at(10) | {"t": NOON + 10}, future={"x": {"times": [0], "values": [4]}})  # A lone value never ends.
    with pytest.raises(gvf.InvalidInput, match=r"future\.x\.times: .* 0 to 3600 are long past"):
        horde.step(at(20) | {"t": NOON + 20}, future={"x": {"times": [0, 3600], "values": [4, 5]}})


def test_one_wild_time_does_not_refuse_a_future():
    horde = gvf.Horde(SPEC | {"time": "t", "signals": {"x": {"known_ahead": True}, "t": {}}})
    for time in (0, NOON, 20):
        horde.step({"x": 1, "t": time}, future={"x": {"times": [0, 3600], "values": [4, 5]}})
