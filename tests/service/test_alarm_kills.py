"""Alarms through a server's sudden death, on both stores."""

import gvf
from tests.support.faulty_pump import PUMP, Pump, endings
from tests.support.processes import Server
from tests.support.stores import raw_store


def test_kills_during_an_alarm_and_after_an_acknowledgement_change_nothing(tmp_path, store_url, owned):
    server, pump = owned(Server(tmp_path, store_url)).start(), Pump()

    def kill():
        server.kill()
        raw_store(store_url).end_lease()
        server.start()

    def send(transitions):
        for horde in (remote, local):
            horde.send(transitions)

    with gvf.connect(server.url, retry_for=120) as client:
        remote, local = client.horde("pump", PUMP), gvf.Horde(PUMP)
        followed = remote.subscribe_alarms()
        send(pump.sound() + pump.faulty())
        server.http.post("/v1/hordes/pump/checkpoint").raise_for_status()
        send(pump.faulty(5))
        assert endings([followed.get(60)]) == [(1, None)]
        kill()
        assert remote.alarms() == local.alarms()
        for horde in (remote, local):
            horde.acknowledge(1)
        kill()
        send(pump.faulty(600) + pump.faulty(shift=-50))
        assert remote.alarms() == local.alarms()
        assert endings(local.alarms()) == [(1, "acknowledged"), (2, None)]
        heard = {}
        while 2 not in heard:
            alarm = followed.get(60)
            heard[alarm["id"]] = alarm
        assert list(heard.values()) == local.alarms()
