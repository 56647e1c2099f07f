"""A stored horde keeps its alarms, and what is normal for it."""

import json
import shutil
from pathlib import Path

import gvf
from tests.formats.alarms import MOVES, STORED


def test_its_alarm_stays_on_until_the_fault_ends_and_the_next_is_seen(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("3-alarms.tar.xz"), tmp_path)
    horde, expected = gvf.Horde.load(tmp_path / "alarms.gvf"), json.loads((tmp_path / "expected.json").read_text())
    assert horde.alarms() == expected and expected[-1]["last"] is None

    horde.send(MOVES[STORED:])
    assert [alarm["last"] for alarm in horde.alarms()] == [alarm["last"] for alarm in expected]
    for k, move in enumerate(MOVES[400:680]):
        horde.step(move["next_obs"] | {"t": MOVES[-1]["next_obs"]["t"] + 1 + k})
    horde.step({"x2": 20.0})
    assert horde.alarms()[len(expected) - 1]["ending"] == "recovered"
    assert (horde.alarms()[-1]["signal"], horde.alarms()[-1]["last"]) == ("x2", None)
