"""A log's dates as the stamps of a horde whose `time` is a rate."""

import json
from datetime import UTC, datetime

import numpy as np
import pytest

import gvf
from gvf.offline.replay import Replay, feed
from gvf.readers.opening import open_log
from gvf.readers.transitions import Transitions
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
