"""Each kind of fault raises one alarm, which names the sensor and says what was expected."""

import numpy as np
import pytest

import gvf
from tests.engine.alarms.plant import SEEDS, moves, readings, since, spec, wandering, watching


@SEEDS
def test_a_shift_is_told_in_the_sensors_unit_and_ends_soon_after_its_cause(seed):
    rows = readings(1800, seed)
    rows[1500:1600, 0] += 12
    [alarm] = since(watching(rows), 1500, 1700)
    assert (alarm["signal"], alarm["kind"], alarm["first"], alarm["ending"]) == ("flow", "shift", 1500, "recovered")
    assert 1600 <= alarm["last"] < 1640
    assert alarm["reading"] in rows[1500:1600, 0]
    assert alarm["expected"] == pytest.approx(rows[:1400, 0].mean(), abs=0.1)
    assert f"it read {alarm['reading']:.3g} l/s where {alarm['expected']:.3g} l/s was expected" in alarm["reason"]


@SEEDS
def test_a_drift_within_the_usual_range_is_seen_by_the_other_signals(seed):
    rows = readings(1800, seed)
    rows[1500:, 0] += np.linspace(0, 1, 300)
    alarm = since(watching(rows), 1500)[-1]
    assert (alarm["kind"], alarm["last"]) == ("relation", None)
    assert alarm["signal"] in ("flow", "head")  # Of two, none can say which has moved.


@SEEDS
def test_a_shift_that_is_smaller_than_the_noise_is_seen_in_time(seed):
    rows = readings(2200, seed)
    rows[2000:, 2] += 0.4
    alarm = since(watching(rows), 2000)[0]
    assert (alarm["signal"], alarm["kind"]) == ("air", "shift")
    assert alarm["reading"] > alarm["expected"]


@SEEDS
def test_noise(seed):
    rows = readings(1700, seed)
    rows[1500:, 2] += np.random.default_rng(seed).normal(size=200)
    alarm = since(watching(rows), 1500)[-1]
    assert (alarm["signal"], alarm["kind"], alarm["last"]) == ("air", "noise", None)


@pytest.mark.parametrize("spike", [25.0, 5000.0, 65535.0, 1e300])
def test_a_spike_is_seen_though_the_screen_holds_it_out_and_blunts_nothing(spike):
    rows = readings(1800)
    rows[1500, 2] = spike
    rows[1700:, 2] += 1
    first, second = since(watching(rows), 1500)
    assert (first["signal"], first["kind"], first["reading"]) == ("air", "spike", spike)
    assert first["first"] == 1500 < first["last"] < 1520
    assert (second["signal"], second["last"]) == ("air", None)


def test_a_spike_in_the_warm_up_is_not_learned():
    rows = readings(1200)
    rows[250, 2] = 5000
    rows[1000:, 2] += 3
    assert [(alarm["signal"], alarm["first"]) for alarm in since(watching(rows), 1000)] == [("air", 1000)]


@pytest.mark.parametrize("code", [None, -9999.0])
def test_a_frozen_sensor_never_becomes_normal_and_hides_no_other_fault(code):
    rows = readings(4000)
    rows[1000:3800, 0] = code or rows[999, 0]
    rows[3000:3050, 2] += 5
    alarms = since(watching(rows), 1000)
    [stuck] = [alarm for alarm in alarms if alarm["kind"] == "stuck"]
    assert (stuck["signal"], stuck["reading"], stuck["last"]) == ("flow", rows[1000, 0], 3799)
    assert stuck["first"] < 1030
    assert [alarm["signal"] for alarm in alarms if alarm["first"] == 3000] == ["air"]
    assert not [alarm for alarm in alarms if 3800 <= alarm["first"] < 3900]


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("jump", [0, 3])
def test_one_freeze_raises_one_alarm_on_its_sensor(seed, jump):
    rows = readings(1100, seed)
    rows[1000:, 0] = rows[999, 0] + jump
    assert [alarm["kind"] for alarm in since(watching(rows), 1000) if alarm["signal"] == "flow"] == ["stuck"]


def test_a_sensor_that_dies_at_zero_is_stuck():
    rows = readings(2200)
    rows[1000:, 2] = 0
    assert [(alarm["kind"], alarm["first"], alarm["last"]) for alarm in since(watching(rows), 1000, 1050)] == [
        ("stuck", 1000, None)
    ]


def test_a_slow_sensor_that_shifts_is_not_stuck():
    rows = readings(2300)
    rows[2000:, 2] += 30
    rows[np.arange(2300) % 10 > 0, 2] = np.nan
    assert [(alarm["signal"], alarm["kind"]) for alarm in since(watching(rows), 2000)] == [("air", "shift")]


@pytest.mark.parametrize("missing", [0, 2])
def test_relations_are_watched_as_soon_as_a_sensor_is_back(missing):
    rows = readings(2400)
    rows[1500:2200, missing] = np.nan
    rows[2350:, 0] += 0.8
    assert since(watching(rows), 2200)[0]["first"] == 2350


@pytest.mark.parametrize("outage", [200, 3000])
def test_the_others_are_judged_by_each_other_while_one_is_missing(outage):
    rng = np.random.default_rng(0)
    rows = wandering(rng, 2100 + outage) + 0.03 * rng.normal(size=(2100 + outage, 3))
    rows[2000:, 2] = np.nan
    rows[2000 + outage :, 0] += 0.7
    assert [alarm["first"] for alarm in since(watching(rows), 2000) if alarm["last"] is None] == [2000 + outage]


def test_the_record_of_a_storm_soon_fades():
    rows = readings(7000)
    rows[1000:1020, 2] += 300
    rows[6900:, 2] += 25
    horde = watching(rows[:1200])
    horde.acknowledge(since(horde, 1000)[0]["id"])
    horde.send(moves(rows[1200:]))
    assert since(horde, 6900)[0]["signal"] == "air"


def test_sensors_that_freeze_together_share_an_alarm():
    rows = readings(1300)
    rows[1000:1200, :2], rows[1002:1203, 2] = rows[999, :2], rows[1001, 2]
    [alarm] = since(watching(rows), 1000)
    assert "along with 2 others" in alarm["reason"]


def test_each_stream_has_its_own_normal():
    horde = gvf.Horde(spec())
    for stream, rows in (("small", readings(1000)), ("large", 50 + 10 * readings(1000, 1))):
        horde.send(moves(rows), stream=stream)
    for stream in ("small", "large"):
        horde.send(moves(50 + 10 * readings(1001, 1)[-1:]), stream=stream)
    assert [alarm["stream"] for alarm in since(horde, 1000)] == ["small"]
    assert horde.alarms("small")[-1]["first"] == 1000
    assert all(alarm["stream"] == "large" for alarm in horde.alarms("large"))


def test_an_element_of_a_vector_is_named():
    rows, horde = readings(1010), gvf.Horde({"signals": {"joints": {"size": 3}}, "alarms": {}})
    rows[1000:, 2] += 5
    horde.send([{"next_obs": {"joints": row}} for row in rows.tolist()])
    [alarm] = since(horde, 1000)
    assert (alarm["signal"], alarm["index"]) == ("joints", 2)
    assert alarm["reason"].startswith("Element 2 of 'joints' ")


@pytest.mark.parametrize(("scale", "offset"), [(1e-9, 0), (1e9, 0), (1, 1e9)])
def test_units_do_not_matter(scale, offset):
    rows = readings(1600)
    rows[1400:, 2] += 1
    found = [
        [(a["first"], a["last"], a["signal"]) for a in watching(r).alarms()] for r in (rows, rows * scale + offset)
    ]
    assert found[0] == found[1] != []


def test_many_signals_are_grouped_with_those_that_they_move_with():
    """Each of 50 loads drives three sensors, which are far apart in the spec."""
    rng = np.random.default_rng(0)
    rows = np.tile(wandering(rng, 1500, 50), 3) + 0.02 * rng.normal(size=(1500, 150))
    rows[1300:, 77] += np.linspace(0, 1, 200)
    horde = gvf.Horde({"signals": {"x": {"size": 150}}, "alarms": {}})
    horde.send([{"next_obs": {"x": row}} for row in rows.tolist()])
    alarm = horde.alarms()[-1]
    assert (alarm["index"], alarm["kind"], alarm["last"]) == (77, "relation", None)
    assert alarm["first"] >= 1300


def slow_tank(seed, fault):
    """Its temperature takes hundreds of steps to cross its range, and from step 3000 on it is off by `fault`."""
    rng = np.random.default_rng(seed)
    rows = 50 + 10 * np.sin(np.arange(4400) / 100)[:, None] + 0.2 * rng.normal(size=(4400, 1))
    rows[3000 : 3000 + len(fault), 0] += fault
    horde = gvf.Horde({"signals": {"tank": {}}, "alarms": {}})
    horde.send(moves(rows, ["tank"]))
    return since(horde, 2990)


@SEEDS
@pytest.mark.parametrize(("steps", "last", "ending"), [(500, 3500, "recovered"), (1400, 3999, "became normal")])
def test_an_offset_within_a_slow_sensors_range_has_not_recovered_until_it_jumps_back(seed, steps, last, ending):
    [alarm] = slow_tank(seed, np.full(steps, 5.0))
    assert (alarm["first"], alarm["ending"]) == (3000, ending) and last <= alarm["last"] < last + 100


@SEEDS
@pytest.mark.parametrize("fault", ["knock", "noise"])
def test_a_slow_sensor_recovers_from_what_is_no_offset(seed, fault):
    knock, noise = 5 * np.exp(-np.arange(100) / 10), 4 * np.random.default_rng(seed).normal(size=100)
    alarms = slow_tank(seed, knock if fault == "knock" else noise)
    assert alarms and all(alarm["ending"] == "recovered" and alarm["last"] < 3250 for alarm in alarms)


def test_a_drift_that_is_mended_at_a_stroke_has_recovered():
    rng = np.random.default_rng(0)
    rows = 50 + 10 * np.sin(np.arange(3600) / 100)[:, None] + 0.2 * rng.normal(size=(3600, 2))
    rows[3000:3100, 0] += np.linspace(0, 5, 100)
    horde = gvf.Horde({"signals": {"tank": {}, "twin": {}}, "alarms": {}})
    horde.send(moves(rows, ["tank", "twin"]))
    assert [alarm["ending"] for alarm in since(horde, 3000)] == ["recovered"]
