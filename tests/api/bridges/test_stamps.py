"""The time of day in a bridged horde."""

import threading
import time

import numpy as np

import gvf
from gvf.api.bridges.addresses import TlsFiles
from gvf.api.bridges.bridge import run
from gvf.api.bridges.mqtt import MqttSource
from gvf.client.deadlines import in_background
from tests.api.bridges.programs import Plant, Steps
from tests.api.bridges.test_mqtt import broker  # noqa: F401 (a fixture)
from tests.support.stamps import SOON, watch_clock

NOON = 1767614400.0
SPEC = {"time": {"rate": 20}, "signals": {"x": {"topic": "home/x"}}, "gvfs": [SOON]}


def test_a_horde_that_has_learned_gets_the_wall_clock_through_a_step_of_it(
    monkeypatch,
    tmp_path,
    owned,
    broker,  # noqa: F811
    client,
    name,
):
    horde, plant, stop = client.horde(name, SPEC), owned(Plant(broker.port)), threading.Event()
    horde.send([{"next_obs": {"x": k % 3}} for k in range(11)], stream="other")
    source, began, ahead = MqttSource(broker.url, name, None, None, TlsFiles(None, None, None)), time.time(), [0]
    to_unix, sent, push = source.to_unix, [], gvf.client.Feed.push
    monkeypatch.setattr(source, "to_unix", lambda seconds: to_unix(seconds) + ahead[0])
    monkeypatch.setattr(gvf.client.Feed, "push", lambda feed, obs, **more: [sent.append(obs), push(feed, obs, **more)])
    zoned = SPEC | {"time_zone": "Europe/Berlin", "silent_after": {"home/x": 600}}
    running = in_background(lambda: run(source, client, name, zoned, "default", False, stop))
    try:
        for ahead[0] in (0, 7200, -7200):
            count = len(sent) + 5
            plant.publish_until({"home/x": "1"}, lambda count=count: len(sent) > count, "steps")
    finally:
        stop.set()
    running.result()
    # The first reading only starts the stream, and the leap ahead cannot be told from two hours of missed readings.
    assert (horde.info()["steps"], horde.info()["faults"]) == (10 + len(sent) - 2, {})

    # The server is another process, so its learners' view is that of its snapshot, one step on.
    horde.save(tmp_path / "saved.gvf")
    seen = watch_clock(monkeypatch)
    for stream in ("default", "other"):
        gvf.Horde.load(tmp_path / "saved.gvf").step({"x": 1}, stream=stream)
    np.testing.assert_array_equal([before for before, _, _ in seen], [sent[-1]["@time"], np.nan])
    stamps = np.array([obs["@time"] for obs in sent])
    assert began < stamps[0] < time.time()
    assert sorted(set(np.round(np.diff(stamps)))) == [-14400, 0, 7200]


def test_a_clock_that_tells_no_date_gives_no_stamps(caplog):
    steps = Steps(signals=SPEC["signals"], time_zone="Europe/Berlin")
    for now in (5.0, NOON):
        steps.streams.jump(5.0, now)
        steps.streams.receive("home/x", lambda: 1, now)
        steps.streams.advance(lambda now=now: now + 0.2)
    np.testing.assert_allclose([obs.get("@time", NOON) - NOON for _, obs in steps.taken], [0, 0, 0.05, 0.15], atol=1e-6)
    assert caplog.text.count("the clock tells no date") == 1
