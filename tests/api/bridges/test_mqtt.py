import logging
import subprocess
import time

import pytest
from paho.mqtt.client import Client

import gvf
from gvf import limits
from gvf.api.bridges.addresses import TlsFiles
from gvf.api.bridges.mqtt import MqttSource
from gvf.spec.source import load_spec
from tests.api.bridges.programs import Bridge, Broker, Plant, Steps
from tests.support import ROOT
from tests.support.processes import clean_environment, require, wait_for
from tests.support.proxy import Proxy

DEPLOY = ROOT / "deploy/mqtt"


def following(signal):
    """Its answer soon equals a constant reading."""
    learner = {"kind": "td", "alpha": 0.5, "lambda": 0}
    return {"name": signal, "cumulant": signal, "gamma": 0, "learner": learner}


SPEC = {
    "time": {"rate": 20},
    "signals": {"level": {"topic": "plant/+/state", "field": "tank.level"}, "air": {"topic": "site/air"}},
    "features": [{"kind": "bias"}],
    "gvfs": [following("level"), following("air")],
}
READINGS = {"plant/a/state": {"tank": {"level": 3}}, "site/air": "21.5"}


@pytest.fixture
def broker(tmp_path, owned):
    return owned(Broker(tmp_path)).start()


def answers(plant, topic, **expected):
    return lambda: (event := plant.latest(topic)) and event["predictions"] == pytest.approx(expected, abs=1e-3)


def test_machines_become_streams_and_faults_are_reported(tmp_path, owned, broker, server, name):
    plant = owned(Plant(broker.port))
    plant.client.publish("plant/dead/state", '{"tank": {"level": 99}}', qos=1, retain=True).wait_for_publish()
    bridge = owned(Bridge(tmp_path, "mqtt", broker.url, SPEC, server.url, name)).start().wait_to_log("connected")
    began = time.time()
    both = READINGS | {"plant/b%/state": {"tank": {"level": 3}}}
    plant.publish_until(both, answers(plant, f"gvf/{name}/b%25", level=3, air=21.5), "predictions")
    plant.publish_until(both, lambda: len(plant.received) > 2 * 20 * 3, "the machines to be known as steady")
    assert plant.latest(f"gvf/{name}/a")["stream"] == "a"
    assert began < plant.latest(f"gvf/{name}/a")["updated_at"] < time.time()

    for payload in (
        b"\xff\xfe",
        b"{cut",
        b"",
        b"[" * 100_000,
        b'{"tank": {"level": "full"}}',
        b'{"tank": {"levle": 3}}',
    ):
        plant.client.publish("plant/a/state", payload)
    plant.publish_until(READINGS, lambda: "stream 'b%': 'plant/+/state' is silent" in bridge.log, "a report")
    last = plant.latest(f"gvf/{name}/b%25")["updated_at"]
    plant.publish_until(READINGS, lambda: plant.latest(f"gvf/{name}/a")["updated_at"] > last + 1, "one to go on")
    assert plant.latest(f"gvf/{name}/b%25")["updated_at"] < last + 0.5

    bridge.stop()
    assert bridge.process.returncode == 0
    assert "6 unreadable message(s) so far; the last: on 'plant/a/state', field 'tank.level'" in bridge.log
    assert "did you mean 'levle'?" in bridge.log
    with gvf.connect(server.url) as client:
        assert sorted(client.horde(name).info()["streams"]) == ["a", "b%"]


def test_it_reconnects_to_the_broker_and_the_server(tmp_path, owned, server, name):
    broker = owned(Broker(tmp_path))
    with Proxy(server.port) as link, gvf.connect(server.url) as client:
        bridge = owned(Bridge(tmp_path, "mqtt", broker.url, SPEC, link.url, name)).start()
        bridge.wait_to_log("trying again")
        plant = owned(Plant(broker.start().port))
        topic = f"gvf/{name}/a"
        plant.publish_until(READINGS, answers(plant, topic, level=3, air=21.5), "predictions")

        broker.kill()
        broker.start()
        plant.publish_until(READINGS | {"site/air": 5}, answers(plant, topic, level=3, air=5), "the broker's return")

        steps = client.horde(name).info()["steps"]
        with link.losing_replies():
            end = time.monotonic() + 1
            plant.publish_until(READINGS, lambda: time.monotonic() > end, "a second to pass")
        wait_for(answers(plant, topic, level=3, air=21.5), "the backlog", 60)
        assert client.horde(name).info()["steps"] > steps + 10

        client.delete(name)
        plant.publish_until(READINGS, lambda: name in client.hordes(), "the horde to be made again")
    assert "Traceback" not in bridge.log


def test_the_compose_profiles_broker_and_spec(tmp_path, owned, server, name):
    require("mosquitto")
    broker = owned(Broker(tmp_path))
    broker.command = ["sh", DEPLOY / "start.sh", str(broker.port), "127.0.0.1"]
    unset = subprocess.run(broker.command, env=clean_environment(), capture_output=True, text=True, timeout=60)
    assert "set it in .env" in unset.stderr
    broker.environment = clean_environment(GVF_MQTT_PASSWORD="p@ss word", TMPDIR=str(tmp_path))
    arguments = tmp_path, "mqtt", broker.start().url, load_spec(DEPLOY / "spec.yaml"), server.url, name
    assert "--password" in owned(Bridge(*arguments)).refusal()
    owned(Bridge(*arguments, GVF_MQTT_USERNAME="gvf", GVF_MQTT_PASSWORD="p@ss word")).start()
    plant = owned(Plant(broker.port, "p@ss word"))
    event = plant.publish_until({"plant/a/state": {"pressure": 4}}, lambda: plant.latest(f"gvf/{name}/a"), "an answer")
    assert list(event["predictions"]) == ["pressure_soon"]


def test_a_home_whose_sensors_report_on_change(tmp_path, owned, broker, server, name):
    signals = {signal: {"topic": f"room/{signal}", "missing": "hold"} for signal in ("air", "window", "door")}
    plant, topic = owned(Plant(broker.port)), f"gvf/{name}/default"
    plant.client.publish("room/window", "ON", qos=1, retain=True).wait_for_publish()
    spec = SPEC | {"signals": signals, "gvfs": list(map(following, signals))}
    bridge = owned(Bridge(tmp_path, "mqtt", broker.url, spec, server.url, name)).start()
    plant.publish_until({"room/air": 21.5}, answers(plant, topic, air=21.5, window=1, door=None), "predictions")
    plant.publish_until({"room/air": "unavailable"}, answers(plant, topic, air=None, window=1, door=None), "no answer")
    bridge.wait_to_log("'room/door' is silent")
    assert "unreadable" not in bridge.log


def test_machines_that_have_gone_give_way_on_a_full_server(tmp_path, owned, broker, server, client, name):
    spec = {"time": {"rate": 10}, "signals": {"x": {"topic": "plant/+/x"}}, "features": [{"kind": "bias"}], "gvfs": []}
    horde = client.horde(name, spec)
    horde.send([{"stream": f"other{k}", "next_obs": {"x": 0}} for k in range(limits.STREAMS - 1)])
    bridge, plant = (
        owned(Bridge(tmp_path, "mqtt", broker.url, spec, server.url, name)).start(),
        owned(Plant(broker.port)),
    )
    plant.publish_until({"plant/old/x": 1}, lambda: plant.latest(f"gvf/{name}/old"), "the last place to be taken")
    plant.client.publish("plant/old/x", "offline")
    bridge.wait_to_log("its steps have stopped")
    plant.publish_until({"plant/new/x": 1}, lambda: plant.latest(f"gvf/{name}/new"), "a new machine's answer")
    assert server.http.delete(f"/v1/hordes/{name}/streams/old").status_code == 404
    assert server.http.delete(f"/v1/hordes/{name}/streams/other0").status_code == 204
    client.delete(name)


def test_a_broker_that_admits_by_client_id(tmp_path, owned, server, name):
    broker = owned(Broker(tmp_path, "clientid_prefixes plant-")).start()
    arguments = tmp_path, "mqtt", broker.url, SPEC, server.url, name
    assert "--client-id" in owned(Bridge(*arguments)).refusal()
    owned(Bridge(*arguments, "--client-id", "plant-gvf")).start().wait_to_log("connected")


def test_no_subscription_has_more_filters_than_aws_iot_takes(monkeypatch, owned, broker, caplog):
    sizes, subscribe = [], Client.subscribe
    plant = owned(Plant(broker.port))
    monkeypatch.setattr(Client, "subscribe", lambda self, some: sizes.append(len(some)) or subscribe(self, some))
    steps = Steps(signals={f"s{k}": {"topic": f"t/{k}"} for k in range(20)})
    source = MqttSource(broker.url, "h", None, None, TlsFiles(None, None, None))
    caplog.set_level(logging.INFO, "gvf")
    source.start(steps.streams)
    try:
        all_heard = {f"s{k}": k for k in range(20)}
        plant.publish_until({f"t/{k}": k for k in range(20)}, lambda: ("default", all_heard) in steps.taken, "a step")
    finally:
        source.stop()
    assert (sizes, caplog.text.count("connected to")) == ([8, 8, 4], 1)


@pytest.mark.parametrize(
    ("scheme", "change", "words"),
    [
        ("", {}, "expected mqtt://HOST:1883"),
        ("mqtt://", {"time": None}, "time: {rate: 10}"),
        ("mqtt://", {"signals": SPEC["signals"] | {"air": {"topic": "site/#"}}}, "no `#`"),
    ],
)
def test_what_cannot_be_bridged_never_reaches_the_server(tmp_path, owned, broker, server, name, scheme, change, words):
    address = f"{scheme}127.0.0.1:{broker.port}"
    assert words in owned(Bridge(tmp_path, "mqtt", address, SPEC | change, server.url, name)).refusal()
    assert server.http.get(f"/v1/hordes/{name}").status_code == 404
