"""`subscribe_alarms`, through lost connections."""

import contextlib

import pytest

import gvf
from gvf.errors import InvalidInput
from tests.support.faulty_pump import PUMP, Pump, endings


def test_it_begins_with_those_that_are_on_and_misses_none_while_it_is_cut_off(server, client, link, name):
    with gvf.connect(server.url) as direct:
        horde, pump = direct.horde(name, PUMP), Pump()
        horde.send(pump.sound() + pump.faulty() + pump.sound(200) + pump.faulty(shift=-50))
        alarms = client.horde(name).subscribe_alarms()
        assert endings([alarms.get(60)]) == [(2, None)]
        with link.losing_replies():
            horde.send(pump.sound(200) + pump.faulty(shift=500) + pump.sound(200))
        assert [alarms.get(60), alarms.get(60)] == horde.alarms()[1:]
        link.reset()
        horde.send(pump.faulty(shift=-5000))
        assert endings([alarms.get(60)]) == [(4, None)]


def test_it_ends_with_the_cause_once_nothing_is_watched(client, name):
    horde = client.horde(name, PUMP)
    with horde.subscribe_alarms() as alarms:
        horde.update({"remove": {"alarms": True}})
        with pytest.raises(InvalidInput, match="nothing is watched"):
            alarms.get(10)


def test_a_snapshot_that_replaces_the_horde_ends_its_alarms_and_brings_its_own(client, name, tmp_path):
    horde, pump = client.horde(name, PUMP), Pump()
    horde.send(pump.sound() + pump.faulty())
    horde.save(tmp_path / "saved.gvf")
    with contextlib.closing(horde.subscribe_alarms()) as alarms:
        first = alarms.get(60)
        horde.send(pump.sound(200) + pump.faulty(shift=-50))
        assert endings([alarms.get(60), alarms.get(60)]) == [(1, "recovered"), (2, None)]
        client.restore(name, tmp_path / "saved.gvf", replace=True)
        assert endings([alarms.get(60)]) == [(2, "dropped")]
        assert alarms.get(60) == first
