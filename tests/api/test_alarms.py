"""Alarms on a server: the routes, the events, the metrics and the log."""

import asyncio
import json

import numpy as np
import pytest

import gvf
from gvf.api.alarm_schemas import Alarm
from tests.service.observability.test_metrics import scrape
from tests.support.faulty_pump import PUMP, Pump, endings
from tests.support.hordes import counter
from tests.support.problems import assert_problem
from tests.support.processes import wait_for


def refusal(call, *arguments):
    with pytest.raises(gvf.GvfError) as raised:
        call(*arguments)
    return type(raised.value), str(raised.value)


def test_a_server_gives_the_alarms_and_the_refusals_of_a_horde_in_process(client, name):
    hordes, pump = (client.horde(name, PUMP), gvf.Horde(PUMP)), Pump()
    transitions = pump.sound() + pump.faulty() + pump.sound(200) + pump.faulty(shift=-50)
    for horde in hordes:
        horde.send(transitions, stream="a/b")
        horde.send(transitions[:3], stream="new")
        assert endings(horde.alarms("a/b")) == [(1, "recovered"), (2, None)]
        assert horde.alarms("new") == []
        assert [stream["watched"] for stream in horde.info()["streams"].values()] == [True, False]
        horde.acknowledge(np.int64(2))
        horde.acknowledge(2)
    remote, local = hordes
    assert remote.alarms() == local.alarms()
    assert [Alarm(**alarm).model_dump() for alarm in remote.alarms()] == local.alarms()
    for wrong in (3, 0, "1", 1.0, True, None, 2**70):
        assert refusal(remote.acknowledge, wrong) == refusal(local.acknowledge, wrong)
    for wrong in ("unknown", "", 5):
        assert refusal(remote.alarms, wrong) == refusal(local.alarms, wrong)


def test_a_horde_without_alarms_says_so_and_has_no_metrics_of_them(server, client, name):
    client.horde(name, counter())
    path = f"/v1/hordes/{name}/alarms"
    for response in (server.http.get(path), server.http.get(f"{path}/events")):
        assert_problem(response, 422, "alarms: {}")
    assert_problem(server.http.post(f"{path}/acknowledge", json={"alarm": 1}), 422, "'alarm'")
    metrics = scrape(server, name)
    assert ([key for key in metrics if "alarm" in key[0]], metrics["gvf_subscribers",]) == ([], 0)


def test_events_begin_with_the_list_and_a_short_alarm_is_not_missed(server, client, name):
    horde, pump, other = client.horde(name, PUMP), Pump(), Pump(1)
    horde.send(pump.sound() + pump.faulty())
    path = f"/v1/hordes/{name}/alarms/events"
    with server.http.stream("GET", path, params={"stream": "default"}) as response:
        events = (json.loads(line[5:])["alarms"] for line in response.iter_lines() if line.startswith("data:"))
        assert next(events) == horde.alarms()
        horde.send(other.sound() + other.faulty(), stream="other")
        horde.send(pump.sound(200))
        assert endings(next(events)) == [(1, "recovered")]
        horde.send(pump.faulty(shift=-50) + pump.sound(200))
        assert next(events) == horde.alarms()[2:]
        assert endings(horde.alarms()[2:]) == [(3, "recovered")]
        client.delete(name)
        assert list(events) == []


def test_metrics_and_the_log_follow_an_alarm(server, client, name):
    def figures():
        return {key: value for key, value in scrape(server, name).items() if "alarm" in key[0]}

    horde, pump = client.horde(name, PUMP), Pump()
    horde.send(pump.sound(), stream='a"b')
    assert figures() == {("gvf_alarms_total",): 0, ("gvf_alarms_on",): 0}
    horde.send(pump.faulty() + pump.sound(200) + pump.faulty(shift=-50), stream='a"b')
    named = "gvf_alarm", horde.alarms()[1]["kind"], "flow", 'a"b'
    assert figures() == {("gvf_alarms_total",): 2, ("gvf_alarms_on",): 1, named: 1}
    horde.acknowledge(2)
    assert figures() == {("gvf_alarms_total",): 2, ("gvf_alarms_on",): 0}
    wait_for(lambda: any(name in line and "=acknowledged" in line for line in server.log.splitlines()), "the log", 20)
    began, *ended = (line for line in server.log.splitlines() if name in line and 'event="alarm' in line)
    assert 'count=2 names="#1 flow of a\\"b, #2 flow of a\\"b" reason="\'flow\'' in began
    assert [line.split("ending=")[1] for line in ended] == ["recovered", "acknowledged"]


def test_the_alarms_that_metrics_name_are_bounded(server, client, name):
    horde, pump = client.horde(name, PUMP), Pump()
    transitions = pump.sound(450) + pump.faulty()
    for stream in range(101):
        horde.send(transitions, stream=f"s{stream}")
    metrics = scrape(server, name)
    client.delete(name)
    assert metrics["gvf_alarms_on",] == 101
    assert {key[-1] for key in metrics if key[0] == "gvf_alarm"} == {f"s{stream}" for stream in range(100)}


def test_a_monitor_with_the_read_only_token_follows_alarms_and_cannot_acknowledge(own_server):
    server, pump = own_server("--token", "w" * 32, "--read-token", "r" * 32), Pump()

    async def follow():
        async with gvf.aconnect(server.url, token="w" * 32) as robot, gvf.aconnect(server.url, token="r" * 32) as other:
            horde = await robot.horde("pump", PUMP)
            await horde.send(pump.sound() + pump.faulty())
            monitor = await other.horde("pump")
            async with monitor.subscribe_alarms() as alarms:
                assert [await anext(alarms)] == await monitor.alarms()
                with pytest.raises(gvf.Unauthorized, match="can only read"):
                    await monitor.acknowledge(1)
                await horde.acknowledge(1)
                return await anext(alarms)

    assert asyncio.run(asyncio.wait_for(follow(), 60))["ending"] == "acknowledged"
