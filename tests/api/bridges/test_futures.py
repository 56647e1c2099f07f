"""A signal's future from a topic."""

import json
import logging
import time
from datetime import UTC, datetime

import foxglove
import pytest

import gvf
from gvf import limits
from gvf.spec.topics import UNAVAILABLE
from tests.api.bridges.programs import Bridge, Plant, Steps
from tests.api.bridges.robot import START, Robot, write_bag
from tests.api.bridges.test_mqtt import answers, broker, following  # noqa: F401 (a fixture)
from tests.support.processes import free_port, wait_for

NOON = datetime(2026, 1, 5, 12, tzinfo=UTC).timestamp()
HOURS = [NOON + 3600 * k for k in range(3)]
SOON = [{"name": "x", "ask": {"value": "x", "in": 20}}]
PARALLEL = {"field": "v", "times": "t"}


def bridge_of(future, own_topic=None, x="x", rate=1 / 1800, gvfs=SOON, **more):
    """It steps on the quarters either side of the hour."""
    price = {"known_ahead": True, "topic": own_topic, "future": {"topic": "prices"} | future}
    signals = {"x": {"topic": x}, "price": price}
    return Steps(signals=signals, time={"rate": rate}, gvfs=gvfs, **more)


def say(steps, topic, message, time=NOON, **options):
    steps.streams.receive(topic, lambda: message, time, **options)


def step(steps, time=NOON, x="x"):
    """The reading and the future of the step that follows this time."""
    say(steps, x, 1, time)
    steps.streams.advance(lambda: time + steps.streams.period * 0.6)
    return steps.taken[-1][1]["price"], (steps.futures[-1] or {}).get("price")


@pytest.mark.parametrize(
    ("future", "message"),
    [
        ({}, [1, 1, 2, 2, 3, 3]),
        ({"every": 2}, {"data": ["1", 2, 3]}),
        ({"every": "1h"}, [1, 2, 3]),
        (
            {"field": "hourly.temperature_2m", "times": "hourly.time"},
            {
                "utc_offset_seconds": 7200,
                "hourly": {"time": [f"2026-01-05T{h}:00" for h in range(13, 18)], "temperature_2m": [0, 1, 2, 3, None]},
            },
        ),
        (
            {"field": "list.*.main.temp", "times": "list.*.dt"},
            {"list": [{"dt": hour, "main": {"temp": k + 1}} for k, hour in enumerate(HOURS)]},
        ),
        (
            {
                "field": ["raw_today[*].value", "raw_tomorrow.*.value"],
                "times": ["raw_today.*.start", "raw_tomorrow.*.start"],
            },
            {
                "raw_today": [{"start": f"2026-01-05T{13 + k}:00:00+01:00", "value": k + 1} for k in range(2)],
                "raw_tomorrow": [
                    {"start": f"2026-01-05T{15 + k}:00:00+01:00", "value": v} for k, v in enumerate([3, None])
                ],
            },
        ),
        ({"field": "*[1]", "times": "*[0]"}, [[HOURS[k] * 1000, v] for k, v in ((2, 3), (0, 9), (1, 2), (0, 1))]),
        (PARALLEL, {"t": ["2026-01-05T07:00", "2026-01-05T08:00", "2026-01-05T09:00"], "v": [1, 2, 3]}),
        (PARALLEL, {"t": [{"sec": hour, "nanosec": 0} for hour in HOURS], "v": [1, 2, 3]}),
    ],
    ids=["list", "steps", "hours", "Open-Meteo", "OpenWeather", "Nord Pool", "pairs", "local", "ROS"],
)
def test_payloads_as_they_come(future, message):
    steps = bridge_of(future, time_zone="America/New_York")
    say(steps, "prices", message, NOON - 1 if not future else NOON)
    assert step(steps) == (1, [1, 2, 2, 3, 3])
    assert not steps.streams.reports.unreadable


def test_values_every_hour_begin_on_the_local_hour():
    steps = bridge_of({"every": "1h"}, time_zone="Asia/Kolkata")
    say(steps, "prices", [1, 2])
    assert step(steps) == (1, [2, 2])


def test_a_bad_message_is_reported_and_loses_nothing(caplog):
    steps = bridge_of(PARALLEL, own_topic="price")
    say(steps, "price", 7)
    say(steps, "prices", {"t": HOURS, "v": [1, 2, 3]}, is_retained=True)
    bad = [{"v": [1]}, {"t": HOURS, "v": [1]}, {"t": ["noon"], "v": [1]}, {"t": [NOON], "v": ["dear"]}, {"v": 3}]
    for message in (*bad, "error", "unavailable", {"t": HOURS, "v": [None] * 3}, {"t": [0, 1], "v": [1, 2]}):
        say(steps, "prices", message)
    steps.streams.receive("prices", lambda: json.loads("{"), NOON)
    assert steps.streams.reports.unreadable == {"prices": 8}
    assert step(steps) == (7, [1, 2, 2, 3, 3])
    steps.streams.restart()
    assert step(steps, NOON + 3600) == (UNAVAILABLE, [2, 3, 3])
    say(steps, "prices", {"t": [], "v": []}, NOON + 5000)
    assert step(steps, NOON + 5400)[1] == []
    assert "no forecast of 'price' covers its next step" in caplog.text


def test_a_retained_list_with_no_times_is_not_used(caplog):
    steps = bridge_of({})
    say(steps, "prices", [1, 2, 3], is_retained=True)
    assert step(steps) == (UNAVAILABLE, [])
    assert "may be of any age" in caplog.text


def test_a_forecast_that_begins_later_follows_on_from_the_last(caplog):
    caplog.set_level(logging.INFO)
    steps = bridge_of(PARALLEL)
    assert step(steps, NOON - 1800) == (UNAVAILABLE, [])
    say(steps, "prices", {"t": HOURS[1:], "v": [2, 3]})
    assert step(steps) == (2, [2, 2, 2, 3, 3])
    say(steps, "prices", {"t": [HOURS[2], HOURS[2] + 1800], "v": [5, 6]}, NOON + 1800)
    assert step(steps, NOON + 1800) == (2, [2, 2, 5, 6])
    assert "the future of 'price' is known" in caplog.text


@pytest.mark.parametrize("topic", ["prices", "a/prices"])
def test_a_forecast_waits_for_its_machine_and_starts_no_steps(topic):
    steps = bridge_of(PARALLEL | {"topic": topic.replace("a/", "+/")}, x="+/x", silent_after={"+/x": 3600})
    say(steps, topic, {"t": HOURS, "v": [1, 2, 3]}, NOON - 9000, is_retained=True)
    steps.streams.advance(lambda: NOON)
    assert not steps.taken
    assert step(steps, x="a/x") == (1, [1, 2, 2, 3, 3])
    assert step(steps, NOON + 1, x="b/x")[0] == (1 if topic == "prices" else UNAVAILABLE)


def test_a_long_future_is_sent_now_and_then_and_within_the_limits(monkeypatch):
    steps = bridge_of(PARALLEL, rate=1, gvfs=[{"name": "x", "ask": {"average": "x", "over": "5m"}}])
    say(steps, "prices", {"t": HOURS, "v": [1, 2, 3]})
    left = 0
    for second in range(100):
        future = step(steps, NOON + second)[1]
        assert (left := left - 1 if future is None else len(future)) >= 900
    assert sum(len(future["price"]) for future in steps.futures if future) < 100 * 120
    monkeypatch.setattr(limits, "FUTURE_VALUES", 100)
    say(steps, "prices", {"t": HOURS, "v": [4, 5, 6]}, NOON + 100)
    assert step(steps, NOON + 100)[1] == [4] * 50


def test_a_spec_that_cannot_work_is_refused():
    with pytest.raises(gvf.InvalidInput, match="`known_ahead: true` beside its `future`"):
        gvf.Horde({"signals": {"price": {"future": {"topic": "prices"}}}})
    for future, words in [
        ({"topic": None}, "signals.price.future.topic: expected"),
        (PARALLEL | {"every": "1h"}, "`times` or `every`"),
        (PARALLEL | {"field": ["a", "b"]}, "as many paths"),
    ]:
        with pytest.raises(gvf.InvalidInput, match=words):
            bridge_of(future)
    with pytest.raises(gvf.InvalidInput, match="a future starts no steps"):
        Steps(signals={"price": {"known_ahead": True, "future": {"topic": "prices"}}})


def planned_spec(x, prices):
    price = {"known_ahead": True, "future": PARALLEL | {"topic": prices}}
    spec = {"time": {"rate": 10}, "signals": {"x": {"topic": x}, "price": price}, "features": [{"kind": "bias"}]}
    return spec | {"actions": ["off", "on"], "model": {}, "gvfs": [following("price")]}


def steps_told(horde, stream):
    with pytest.raises(gvf.InvalidInput, match="the stream has") as refusal:
        horde.simulate([["off"] * 10_000], stream=stream)
    return int(str(refusal.value).split("the stream has ")[1].split()[0].replace(",", ""))


def test_a_retained_forecast_reaches_the_server(tmp_path, owned, broker, server, client, name):  # noqa: F811
    plant, now = owned(Plant(broker.port)), time.time()
    forecast = {"t": [datetime.fromtimestamp(now + k, UTC).isoformat() for k in (-60, 300)], "v": [4, 5]}
    plant.client.publish("plant/a/prices", json.dumps(forecast), qos=1, retain=True).wait_for_publish()
    spec = planned_spec("plant/+/x", "plant/+/prices")
    bridge = owned(Bridge(tmp_path, "mqtt", broker.url, spec, server.url, name)).start().wait_to_log("connected")
    plant.client.publish("plant/a/prices", b'{"t": [')
    plant.publish_until({"plant/a/x": "1"}, answers(plant, f"gvf/{name}/a", price=4), "the price")
    bridge.stop()
    last = plant.latest(f"gvf/{name}/a")["updated_at"]
    assert steps_told(client.horde(name), "a") == pytest.approx(10 * (now + 660 - last), abs=50)
    assert "'plant/+/prices': 1 unreadable message(s)" in bridge.log


def test_a_ros_forecast_is_on_the_robots_clock(tmp_path, owned, server, client, name):
    robot = owned(Robot(write_bag(tmp_path, 2, 1), free_port(), is_simulated=True))
    for topic in ("/x", "/prices"):
        robot.add_channel(topic, "json", foxglove.Schema(name="Any", encoding="jsonschema", data=b"{}"))
    owned(Bridge(tmp_path, "ros", robot.url, planned_spec("/x", "/prices"), server.url, name)).start()
    forecast = json.dumps({"t": [START, START + 5], "v": [4, 5]}).encode()
    robot.play([("/prices", START * 10**9, forecast), *(("/x", START * 10**9 + k * 10**8, b"1") for k in range(21))])
    wait_for(lambda: client.horde(name).info()["steps"] == 19, "the steps", 60)
    assert steps_told(client.horde(name), "default") == 80
