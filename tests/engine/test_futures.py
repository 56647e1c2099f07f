"""Futures with times, and what the learners are told in each state."""

import asyncio
import math
from datetime import UTC, datetime

import numba
import numpy as np
import pytest

import gvf
from gvf import limits, wire
from gvf.engine.engine import Engine
from gvf.engine.keeper import Keeper
from gvf.learners.told import Told, told_value
from tests.engine.test_plans import followed  # noqa: F401 (a fixture)
from tests.support.futures import listen

SPEC = {
    "signals": {"t": {}, "x": {}, "price": {"known_ahead": True}},
    "time": "t",
    "gvfs": [{"name": "x", "cumulant": "x", "gamma": 0.5, "learner": {"kind": "td"}}],
}
PLANNED = SPEC | {"actions": ["off", "on"], "model": {}, "gvfs": []}
NOON = datetime(2026, 1, 5, 12, tzinfo=UTC).timestamp()


@pytest.fixture
def heard(monkeypatch):
    return listen(monkeypatch)


def at(time):
    return {"t": time, "x": 0.0, "price": 0.0}


def price(times, values):
    return {"price": {"times": times, "values": values}}


def planned(horde, steps, **options):
    return horde.simulate([["off"] * steps], **options)[0]["signals"]["x"]["value"]


def test_the_compiled_search_finds_what_a_plain_loop_does():
    rng, compiled = np.random.default_rng(0), numba.njit(lambda *given: told_value(*given))
    for count in range(1, 12):
        times, values = np.cumsum(rng.integers(1, 4, count + 1)) * 1.0, np.append(rng.random(count), math.nan)
        told = Told(np.array([[[1, count + 2]]]), np.r_[7, values, 7], np.r_[math.nan, times, math.nan])
        for time in [*np.arange(0, times[-1] + 2, 0.5), math.nan]:
            want = next((value for t, value in zip(times[::-1], values[::-1], strict=True) if t <= time), math.nan)
            np.testing.assert_equal([compiled(told, 0, 0, 3, time), compiled(told, 0, 0, 3, time - 1e-6)], [want] * 2)


@pytest.mark.parametrize(
    ("times", "values", "coming"),
    [
        ([2, 4, 5], [1, 2, 3], [None, 1, 1, 2, 3, None]),
        ([-9, -5, 3], [1, 2, 3], [2, 2, 3, 3, 3, 3]),
        ([1, 2, 4, 5], [1, None, 3, math.nan], [1, None, None, 3, None, None]),
        ([3], [1], [None, None, 1, 1, 1, 1]),
        ([], [], [None] * 6),
    ],
)
def test_a_value_holds_from_its_time_until_the_next(heard, times, values, coming):
    (horde := gvf.Horde(SPEC)).step(at(-1), future={"price": [9] * 9})
    horde.step(at(0), future=price(times, values))
    assert heard[-1].coming(6) == coming


def test_times_may_be_text_or_dates(heard):
    horde, hours = gvf.Horde(SPEC | {"time_zone": "Europe/Berlin"}), NOON + 3600 * np.arange(1, 3)
    for times in (
        hours,
        ["2026-01-05T13:00:00Z", "2026-01-05 09:00:00-05:00"],
        ["2026-01-05T14:00", "2026-01-05T15:00"],
        [datetime.fromtimestamp(hour, UTC) for hour in hours],
        np.array(["2026-01-05T14", "2026-01-05T15"], "datetime64[ns]"),
        np.array(["2026-01-05T14", "2026-01-05T15"], "datetime64[m]"),
    ):
        horde.step(at(NOON), future=price(times, np.array([1, 2], np.float32)))
        assert heard[-1].coming(6, 1800) == [None, 1, 1, 2, 2, None]
    night = [f"2026-10-25T{hour}" for hour in ("02:00", "02:30", "02:00", "02:30", "03:00")]
    horde.step(at(datetime(2026, 10, 24, 23, 30, tzinfo=UTC).timestamp()), future=price(night, [1, 2, 3, 4, 5]))
    assert heard[-1].coming(6, 1800) == [1, 2, 3, 4, 5, None]


@pytest.mark.parametrize("learn", [True, False])
def test_what_is_told_does_not_depend_on_how_transitions_are_cut(heard, learn):
    spec = SPEC | {"signals": SPEC["signals"] | {"wind": {"size": 2, "known_ahead": True}}}
    rng, transitions, time, seq = np.random.default_rng(0), [], 0.0, 0
    for _ in range(400):
        time, seq = time + (1e5 if rng.random() < 0.01 else 1), seq + 1 + int(rng.random() < 0.02)
        sent = {"next_obs": at(-1e9 if rng.random() < 0.01 else time) | {"wind": [0, 0]}, "seq": seq, "future": {}}
        sent |= {"obs": at(time - 0.5) | {"wind": [1, 1]}} if rng.random() < 0.03 else {}
        for name, shape in (("price", ()), ("wind", (2,))):
            if rng.random() < 0.15:
                values = rng.random((count := rng.integers(8), *shape))
                timed = {"times": time - 3 + np.cumsum(rng.integers(1, 5, count)), "values": values}
                sent["future"][name] = values if rng.random() < 0.5 else timed
        transitions.append(sent | {"truncated": rng.random() < 0.02})
    results = []
    for size in (1, 7, 400):
        heard.clear()
        horde = gvf.Horde(spec)
        for start in range(0, 400, size):
            horde.send(transitions[start : start + size], learn=learn)
        told = [[state.coming(5, driver=k) for k in range(3)] for state in heard]
        results.append((told, horde._engine.state.streams["default"].future, horde._engine.state.future_bytes))
    assert results[0] == results[1] == results[2]
    assert sum(any(own) for state in results[0][0] for own in state) > 400


def test_a_future_begins_after_next_obs_and_is_not_told_at_obs(heard):
    gvf.Horde(SPEC).step(at(1), obs=at(0), future={"price": [2, 3]})
    assert [state.coming(3) for state in heard] == [[None] * 3, [2, 3, None]]


def test_it_outlasts_breaks_and_loses_only_what_has_passed(heard, tmp_path):
    horde, future = gvf.Horde(SPEC), price(list(range(0, 100, 10)), list(range(10)))
    horde.send([{"next_obs": at(0), "seq": 0, "future": future}, {"next_obs": at(1), "seq": 1}])
    assert horde._engine.state.future_bytes == 2 * 8 * 11
    horde.send([{"next_obs": at(t), "seq": 9 + k} for k, t in enumerate([20, 21, 1e6, 1e6 - 9e5, 22, 23])])
    assert horde._engine.state.future_bytes == 2 * 8 * 9
    horde._engine.learn({"transitions": [{"next_obs": at(30), "terminated": True}], "run": "another"})
    horde._engine.expire_streams(math.inf)
    horde.save(tmp_path / "saved.gvf")
    horde = gvf.Horde.load(tmp_path / "saved.gvf")
    horde.update({"description": "The same."})
    horde.step(at(75))
    assert heard[-1].coming(3, 10) == [8, 9, None]
    for time in range(76, 101):
        horde.step(at(time))
    assert (horde._engine.state.streams["default"].future, horde._engine.state.future_bytes) == ({}, 0)

    horde.step(at(0), future=future)
    horde.drop_stream("default")
    assert horde._engine.state.future_bytes == 0


def test_the_journal_gives_the_same_future():
    keeper, entries = Keeper(), []
    keeper.record = lambda entry: entries.append(wire.plain(entry))
    engine, again = Engine.create(SPEC, keeper), Engine.create(SPEC, Keeper())
    engine.learn({"transitions": [{"next_obs": at(0), "future": price([0, 1, 5], [1, None, 3])}, {"next_obs": at(1)}]})
    again.state.apply(entries[-1])
    assert again.state.streams["default"].future == engine.state.streams["default"].future != {}


def test_a_probe_is_told_what_the_stream_would_be(heard):
    spec = SPEC | {"signals": SPEC["signals"] | {"sun": {"known_ahead": True}}}
    horde = gvf.Horde(spec)

    def probed(time, **options):
        horde.predict(at(time) | {"sun": 0}, **options)
        return heard[-1].coming(2), heard[-1].coming(2, driver=1)

    horde.step(at(0) | {"sun": 0}, future=price([1, 2, 3, 4], [1, 2, 3, 4]) | {"sun": [10, 20, 30]})
    assert probed(0) == ([1, 2], [10, 20])
    assert probed(2) == ([3, 4], [20, 30])
    assert probed(2, stream="other") == ([None] * 2, [None] * 2)
    horde.step(at(1) | {"sun": 0}, truncated=True)
    assert probed(2) == ([3, 4], [None] * 2)


def test_a_plan_takes_its_steps_at_the_usual_pace(followed):  # noqa: F811
    horde, future = gvf.Horde(PLANNED), price([NOON, NOON + 3600, NOON + 7200], [1, 2, 3])
    assert horde.simulate([["off"]], future=future)[0]["trust"] == ["none"]
    horde.step(at(NOON - 1199), future=future)
    with pytest.raises(gvf.InvalidInput, match="send another reading first"):
        planned(horde, 1)
    horde.step(at(NOON), action="off")
    assert planned(horde, 8) == [1, 1, 2, 2, 2, 3, 3, 3]
    with pytest.raises(gvf.InvalidInput, match=r"'price' .* 9 step.* cover the first 8, .* 1199 s a step"):
        planned(horde, 9)
    assert planned(horde, 2, future=price([NOON, NOON + 2000], [7, 8])) == [7, 8]
    with pytest.raises(gvf.InvalidInput, match="cover the first 0"):
        planned(horde, 2, future=price([NOON + 2000, NOON + 9000], [7, 8]))


def test_a_clock_that_is_known_ahead_times_the_plan(followed):  # noqa: F811
    horde = gvf.Horde(PLANNED | {"signals": {"price": {"known_ahead": True}, "x": {}, "t": {"known_ahead": True}}})
    horde.step(at(0))
    assert planned(horde, 2, future=price([0, 10], [100, 200]) | {"t": [1, 15]}) == [101, 215]


def test_each_refusal_names_its_cause(monkeypatch):
    monkeypatch.setattr(limits, "FUTURE_VALUES", 7)
    for future, words in [
        ({"price": {"time": [1], "values": [1]}}, "did you mean 'times'"),
        ({"price": {"values": [1]}}, "future.price.times: expected a list"),
        (price([1], [1, 2]), "a time for each of the 2 value"),
        (price([1, 1], [1, 2]), r"times\[1\]: expected a later time than 1"),
        (price([1, "noon"], [1, 2]), r"times\[1\]: expected a number of seconds, or ISO 8601"),
        (price([NOON * 1000], [1]), r"times\[0\]: expected a number of seconds"),
        (price([1, 2], [1, math.inf]), r"values\[1\]: expected a finite number, or null"),
        (price(list(range(10_001)), [0] * 10_001), "over the limit of 10,000"),
        (price([1, 2, 3], [1, 2, 3]), "would hold 8 numbers"),
    ]:
        with pytest.raises(gvf.InvalidInput, match=words):
            gvf.Horde(SPEC).step(at(0), future=future)
    with pytest.raises(gvf.InvalidInput, match="`times` need a clock"):
        gvf.Horde(SPEC | {"time": {"rate": 1}}).step(at(0), future=price([1], [1]))


def test_every_client_sends_it(server, client, name):
    horde, hours = client.horde(name, PLANNED), np.array([0.0, 10.0])

    def covered():
        with pytest.raises(gvf.InvalidInput, match="cover the first") as refusal:
            planned(horde, 99)
        return int(str(refusal.value).split("cover the first ")[1].split(",")[0])

    async def step():
        async with gvf.aconnect(server.url) as awaited:
            remote = await awaited.horde(name)
            for time in (3, 4):
                await remote.step(at(time), action="off", future=price(3 * hours, hours))

    horde.step(at(0))
    horde.step(at(1), action="off", future=price(hours, hours))
    assert covered() == 18
    with horde.feed() as feed:
        feed.push(at(2), action="off", future=price(2 * hours, hours))
    assert covered() == 37
    asyncio.run(step())
    assert covered() == 55
    sent = {"next_obs": at(5), "action": "off", "future": price(["1970-01-01T00:00Z", 7], [1, None])}
    server.http.post(f"/v1/hordes/{name}/transitions", json={"transitions": [sent]}).raise_for_status()
    assert covered() == 1
