"""A log's dates as the stamps of a horde whose `time` is a rate."""

import json
from datetime import UTC, datetime

import numpy as np
import pytest

import gvf
from gvf.offline.replay import Replay, feed
from gvf.readers.opening import open_log
from gvf.readers.transitions import Transitions
from gvf.spec.source import load_spec
from gvf.spec.validation import validate_spec
from tests.support.recordings import Ros
from tests.support.stamps import SOON, watch_clock

NOON = 1767614400
SPEC = {"time": {"rate": 0.1}, "time_zone": "Europe/Berlin", "signals": {"x": {}}, "gvfs": [SOON]}
RECORDED = SPEC | {"signals": {"x": {"topic": "/x"}}}


def bag(folder, first):
    return Ros().write(folder / "bag", [(first + 10 * k, "/x", "std_msgs/msg/Float64", {"data": k}) for k in range(30)])


def table(folder, first):
    times = [datetime.fromtimestamp(first + 10 * k, UTC).isoformat() if first == NOON else 10 * k for k in range(30)]
    (folder / "log.csv").write_text("time,x\n" + "".join(f"{time},{k % 7}\n" for k, time in enumerate(times)))
    return folder / "log.csv"


@pytest.mark.parametrize(("write", "spec", "late"), [(table, SPEC, 0), (bag, RECORDED, 5)], ids=["table", "bag"])
@pytest.mark.parametrize("first", [NOON, 1], ids=["dates", "no dates"])
def test_a_replay_and_a_fed_horde_get_the_logs_dates(monkeypatch, tmp_path, write, spec, late, first):
    seen = watch_clock(monkeypatch)
    transitions = Transitions(open_log(write(tmp_path, first), wanted=validate_spec(spec)), spec)
    Replay(spec).run(transitions)
    feed(gvf.Horde(spec), transitions)
    times = (NOON if first == NOON else np.nan) + late + 10 * np.arange(1, 30)
    np.testing.assert_allclose(np.array(seen)[:, 1], np.tile(times, 2), rtol=0, atol=1e-3)
    assert ("tells no dates" in json.dumps(transitions.account())) == (first != NOON)


@pytest.mark.parametrize("first", [NOON, 1])
def test_init_offers_a_time_zone_where_there_are_dates(cli, tmp_path, first):
    assert ("# time_zone:" in cli("init", bag(tmp_path, first))) == (first == NOON)


@pytest.mark.parametrize("flags", [[], ["--time-zone", "Asia/Tokyo"]], ids=["no zone", "zone"])
def test_with_no_spec_a_horde_gets_the_dates_and_goes_on_without_them(cli, monkeypatch, tmp_path, flags):
    seen, log = watch_clock(monkeypatch), table(tmp_path, NOON)
    log.write_text("".join(line for k, line in enumerate(log.read_text().splitlines(True)) if k != 9))
    result = cli.json("replay", log, "--snapshot", "saved.gvf", *flags)
    assert seen[-1] == [NOON + 280, NOON + 290, 10]
    assert (result["log"]["columns_left_out"], result["log"]["notes"]) == ({}, [])
    assert list(gvf.Horde.load("saved.gvf").step({"x": 1})) == ["x@0.8", "x@0.95"]
    text = cli("init", log, *flags)
    assert (text.count("time_zone:"), "follow UTC" in text) == (1, not flags)
    cli("init", log, "--out", "spec.yaml", *flags)
    assert load_spec("spec.yaml")["time"] == {"rate": 0.1}
    assert cli.json("replay", log, "--spec", "spec.yaml")["gvfs"] == result["gvfs"]


def test_a_note_says_that_a_zone_needs_a_time(tmp_path):
    spec = SPEC | {"time": None, "gvfs": []}
    (note,) = Transitions(open_log(table(tmp_path, NOON), wanted=validate_spec(spec)), spec).account()["notes"]
    assert "but no `time`" in note and "time: {rate: 0.1}" in note


def test_a_servers_horde_keeps_its_own_time(cli, server, name, tmp_path):
    wait = {"name": "wait", "ask": {"time_until": "x > 5"}}
    with gvf.connect(server.url) as client:
        horde = client.horde(name, {"signals": {"x": {}}, "gvfs": [wait]})
        cli("replay", table(tmp_path, NOON), "--horde", name, "--url", server.url)
        assert (horde.info()["steps"], horde.info()["spec"].get("time")) == (29, None)


def test_a_servers_horde_is_not_taught_at_another_rate_than_its_own(cli, client, server, name, tmp_path):
    horde = client.horde(name, {"signals": {"x": {"missing": "hold"}}, "time": {"rate": 0.05}})
    command = "replay", table(tmp_path, NOON), "--horde", name, "--url", server.url
    assert "--rate 0.05" in cli.refusal(*command)
    assert horde.info()["steps"] == 0
    cli(*command, "--rate", "0.05")
    assert horde.info()["steps"] == 14
