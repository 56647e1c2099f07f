import asyncio
import json
import threading
import time

import pytest

import gvf
from tests.client.ramp import SPEC, reading
from tests.support.processes import Server, wait_for


def until(events, predictions):
    while (event := events.get(60))["predictions"] != predictions:
        pass
    return event


def test_an_event_has_the_answer_and_its_time(horde, direct):
    direct.put_gvf({"name": "a, b", "cumulant": "x", "gamma": 0})
    with horde.subscribe(gvfs=["a, b"], stream="left") as events:
        assert events.get(0.05) is None
        before = time.time()
        direct.step(reading(1), stream="right")
        answer = direct.step(reading(2), stream="left")
        event = next(events)
    assert event == {"stream": "left", "predictions": {"a, b": answer["a, b"]}, "updated_at": event["updated_at"]}
    assert before <= event["updated_at"] <= time.time()
    assert list(events) == []


def test_text_that_python_takes_for_a_line_break_stays_in_its_event(server, client, link, name):
    unit = "m\u2028\u2029\x85\x0b\x0c\x1c\x1d\x1e\r\ns"
    spec = {"signals": {"x": {"unit": unit}}, "gvfs": [{"name": "soon", "ask": {"value": "x", "in": 5}}]}
    horde = client.horde(name, spec)
    horde.step({"x": 1.0})
    link.delay(0.001)  # A character's bytes then come apart.
    with horde.subscribe(detail=True) as events:
        assert events.get(20)["predictions"]["soon"]["unit"] == unit
    # Other subscribers cut lines as Python does.
    lines = server.http.get(f"/v1/hordes/{name}/events", params={"detail": True, "limit": 1}).text.splitlines()
    (event,) = (json.loads(line.removeprefix("data: ")) for line in lines if line.startswith("data: "))
    assert event["predictions"]["soon"]["unit"] == unit


def test_a_slow_reader_gets_only_each_streams_latest(horde, direct):
    with horde.subscribe() as slow, horde.subscribe() as quick:
        for k in range(50):
            latest = direct.step(reading(k))
            if k % 10 == 9:
                until(quick, latest)
        wait_for(lambda: slow._listener._events.get("default", {}).get("predictions") == latest, "the last event")
        assert slow.get(0)["predictions"] == latest
        assert slow.get(0) is None


def test_it_reconnects_and_ends_with_its_horde(client, horde, direct, link):
    events = horde.subscribe()
    link.reset()
    direct.step(reading(1))
    until(events, direct.step(reading(2)))
    client.delete(horde.name)
    with pytest.raises(gvf.NotFound):
        list(events)


def test_it_says_when_the_server_stays_away(link, direct):
    with gvf.connect(link.url, retry_for=0.1) as client:
        events = client.horde(direct.name).subscribe()
        link.refuse()
        with pytest.raises(gvf.Unavailable, match="cannot reach"):
            next(events)


@pytest.mark.parametrize("gvfs", [["later"], "soon", []])
def test_wrong_names_are_refused_at_once(horde, gvfs):
    with pytest.raises(gvf.InvalidInput, match="gvfs"):
        horde.subscribe(gvfs)


def test_leaving_the_loop_ends_the_subscription(horde):
    horde.step(reading(0))
    for _ in horde.subscribe():
        break
    wait_for(lambda: "gvf-subscription" not in [thread.name for thread in threading.enumerate()], "its thread to end")


def test_with_asyncio(server, name):
    async def monitor():
        async with gvf.aconnect(server.url) as client:
            horde = await client.horde(name, SPEC)
            events = await horde.subscribe()
            with pytest.raises(asyncio.TimeoutError):
                await asyncio.wait_for(anext(events), 0.05)
            answer = await horde.step(reading(1))
            assert (await anext(events))["predictions"] == answer
            async for event in horde.subscribe():
                return event["predictions"] == answer
            return False

    assert asyncio.run(monitor())


def test_a_monitor_needs_only_the_read_only_token_and_may_ask_for_detail(tmp_path):
    tokens = {"GVF_TOKEN": "w" * 32, "GVF_READ_TOKEN": "r" * 32}
    with Server(tmp_path, env=tokens) as server, gvf.connect(server.url, token="w" * 32) as robot:
        answer = robot.horde("robot", SPEC).step(reading(1), detail=True)
        with gvf.connect(server.url, token="r" * 32) as monitor:
            horde = monitor.horde("robot")
            assert next(horde.subscribe(detail=True))["predictions"] == answer
            feed = horde.feed()
            feed.push(reading(2))
            for call in (lambda: horde.step(reading(2), stream="other"), lambda: feed.flush(60)):
                with pytest.raises(gvf.Unauthorized, match="read"):
                    call()
