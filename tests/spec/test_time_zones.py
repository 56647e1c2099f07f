"""A spec's `time_zone`: which names it takes, and that nothing is lost by it."""

import math
import re

import pytest

import gvf
from gvf.errors import InvalidInput

SPEC = {"signals": {"t": {}, "x": {}}, "time": "t", "gvfs": [{"name": "g", "ask": {"value": "x", "in": "2h"}}]}
HOURS = [{"next_obs": {"t": 1.7e9 + 3600 * k, "x": math.sin(k / 3)}} for k in range(200)]


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("Europe/Brusels", "did you mean 'Europe/Brussels'?"),
        ("europe/brussels", "did you mean 'Europe/Brussels'?"),
        ("New York", "did you mean 'America/New_York'?"),
        ("utc", "did you mean 'UTC'?"),
        *((offset, "expected the name of a time zone") for offset in ("GMT+2", "+02:00", 2, "")),
        *((file, "time zone") for file in ("localtime", "posix/Europe/Paris", "Europe/../UTC", "Europe", "zone.tab")),
        pytest.param("Europe/" * 10_000, "expected the name of a time zone", id="long"),
        (["UTC"], "expected a valid string"),
    ],
)
def test_only_a_zones_name_is_taken(name, said):
    with pytest.raises(InvalidInput, match=f"^time_zone: .*{re.escape(said)}") as refusal:
        gvf.Horde(SPEC | {"time_zone": name})
    assert len(str(refusal.value)) < 250


def test_adding_or_changing_it_loses_nothing_and_a_spec_without_it_keeps_it(make_horde):
    horde = make_horde(SPEC)
    horde.send(HOURS)
    steps, stats = horde.info()["steps"], horde.gvfs()[0]["stats"]
    for sent, zone in (({"time_zone": "Asia/Tokyo"},) * 2, ({"time_zone": "UTC"},) * 2, (SPEC, {"time_zone": "UTC"})):
        horde.update(sent)
        assert horde.info()["spec"]["time_zone"] == zone["time_zone"]
        assert (horde.info()["steps"], horde.gvfs()[0]["stats"]) == (steps, stats)
    assert horde.step({"t": 1.7e9 + 3600 * 200, "x": math.sin(200 / 3)})["g"] == pytest.approx(
        math.sin(202 / 3), abs=0.1
    )
    with pytest.raises(InvalidInput, match="did you mean 'Asia/Tokyo'"):
        horde.update({"time_zone": "Asia/Tokio"})


def test_a_snapshot_keeps_it(make_horde, tmp_path):
    horde = make_horde(SPEC | {"time_zone": "Australia/Lord_Howe"})
    horde.send(HOURS[:150])
    horde.save(tmp_path / "horde.gvf")
    copy = gvf.Horde.load(tmp_path / "horde.gvf")
    assert copy.info()["spec"]["time_zone"] == "Australia/Lord_Howe"
    assert copy.send(HOURS[150:])["predictions"] == horde.send(HOURS[150:])["predictions"]
