"""Alarms are part of the horde's state, and outlast a change of spec."""

import numpy as np
import pytest

import gvf
from gvf import limits
from gvf.engine.alarms import trails
from gvf.engine.engine import Engine
from gvf.engine.keeper import Keeper
from gvf.errors import InvalidInput, NotFound, TooLarge
from gvf.learners.records import as_bytes
from tests.engine.alarms.plant import eventful, moves, readings, since, spec, watching


def arrays_of(horde):
    arrays = horde._engine.state.learning.arrays()
    return {name: array.tobytes() for name, array in arrays.items() if name[0] == "alarms"}


@pytest.mark.parametrize("width", [4, 20, 70], ids=["fitted in step", "fitted beside", "in groups"])
def test_neither_batches_nor_saving_change_anything(width, tmp_path):
    layout, sent = eventful(width)
    whole, cut = gvf.Horde(layout), gvf.Horde(layout)
    whole.send(sent)
    stops = [*range(1, 40), 150, 190, 500, *range(695, 710), 900, 1010, 1111, 1250, 1300]
    for first, stop in zip([0, *stops], stops, strict=False):
        cut.send(sent[first:stop])
        if stop in (150, 190, 705, 900, 1111):
            cut.save(tmp_path / "cut.gvf")
            cut = gvf.Horde.load(tmp_path / "cut.gvf")
    assert {"x0", "x1", "x3"} <= {alarm["signal"] for alarm in whole.alarms()}
    assert whole.alarms() == cut.alarms() and arrays_of(whole) == arrays_of(cut)


def test_adding_alarms_loses_nothing_and_counts_from_the_streams_first_reading():
    rows, gvfs = readings(1500), [{"name": "flow", "ask": {"value": "flow", "in": 2}}]
    rows[1400:, 2] += 5
    plain, added = (watching(rows[:600], alarms=None, gvfs=gvfs) for _ in range(2))
    added.update({"alarms": {}})
    assert added.info()["streams"]["default"]["watched"] is False
    assert plain.send(moves(rows[600:]))["predictions"] == added.send(moves(rows[600:]))["predictions"]
    assert added.alarms()[-1]["first"] == 1400 and added.info()["streams"]["default"]["watched"]


@pytest.mark.parametrize(
    "change",
    [
        {"gvfs": [{"name": "flow", "ask": {"value": "flow", "in": 2}}]},
        {"alarms": {"per_1000_steps": 2}},
        {"signals": {"price": {"known_ahead": True, "missing": "hold"}}},
        {"signals": {"wide": {"size": 80, "missing": "hold"}}},
        {"features": [{"kind": "bias"}], "actions": ["a", "b"]},
        {"remove": {"signals": ["head"]}},
    ],
    ids=str,
)
def test_a_change_of_spec_keeps_what_is_normal_and_the_alarm_that_is_on(change):
    rows = readings(1400)
    rows[1000:1050, 2] += 5
    rows[1300:, 0] += 12
    horde = watching(rows[:1020])
    horde.update(change, replace=True)
    horde.send(moves(rows[1020:]))
    first, second = since(horde, 1000)
    assert (first["signal"], first["ending"], second["signal"], second["first"]) == ("air", "recovered", "flow", 1300)
    assert first["last"] >= 1050


def test_relations_outlast_a_change_of_signals():
    rows = readings(1530)
    rows[1500:, 0] += np.linspace(0, 0.9, 30)
    horde = watching(rows[:1490])
    horde.update({"signals": {"price": {"known_ahead": True, "missing": "hold"}}})
    horde.send(moves(rows[1490:]))
    assert horde.alarms()[-1]["kind"] == "relation" and horde.alarms()[-1]["first"] >= 1500


@pytest.mark.parametrize("how", ["stream", "signal", "cause"])
def test_an_alarm_ends_when_its_sensor_is_no_longer_watched(how):
    rows = readings(1100)
    rows[1000:, 2] += 5
    horde = watching(rows[:1050])
    if how == "stream":
        horde.drop_stream("default")
    else:
        horde.update(
            {"remove": {"signals": ["air"]}} if how == "signal" else {"alarms": {"causes": ["air"]}}, replace=True
        )
    horde.send(moves(rows[1050:]))
    assert [(alarm["last"], alarm["ending"]) for alarm in since(horde, 1000)] == [(1049, "dropped")]
    horde.acknowledge(horde.alarms()[-1]["id"])


def test_an_acknowledgement_in_the_journal_is_for_that_alarm_alone():
    rows = readings(1050)
    rows[1000:, 2] += 5
    horde = watching(rows)
    alarm = horde.alarms()[-1]
    horde._engine.state.apply({"op": "acknowledge", "id": alarm["id"], "stream": "default", "first": 700})
    assert horde.alarms()[-1] == alarm


def test_only_the_latest_that_have_ended_are_kept(monkeypatch):
    monkeypatch.setattr(limits, "ENDED_ALARMS", 2)
    rows = readings(1400)
    rows[1000:, 0] = rows[999, 0]
    rows[1100:1400:50, 2] += 10.0 * 3.0 ** np.arange(6)
    horde = watching(rows)
    assert [(alarm["kind"], alarm["first"]) for alarm in horde.alarms()][1:] == [("spike", 1300), ("spike", 1350)]
    with pytest.raises(NotFound, match="no alarm"):
        horde.acknowledge(horde.alarms()[1]["id"] - 1)


@pytest.mark.parametrize(
    ("layout", "error", "message"),
    [
        ({"signals": {"t": {}}, "time": "t", "alarms": {}}, InvalidInput, "none is left to watch"),
        (spec(alarms={"causes": ["flo"]}), InvalidInput, "alarms.causes.*flow"),
        (spec(alarms={"per_1000_steps": 0}), InvalidInput, "per_1000_steps"),
        ({"signals": {"x": {"size": limits.WATCHED_VALUES + 1}}, "alarms": {}}, TooLarge, "several hordes"),
    ],
)
def test_a_bad_spec_is_refused(layout, error, message):
    with pytest.raises(error, match=message):
        gvf.Horde(layout)


def test_bad_calls_are_refused():
    horde = gvf.Horde(spec())
    assert horde.alarms() == horde.alarms("default") == []
    with pytest.raises(NotFound, match="stream"):
        horde.alarms("other")
    with pytest.raises(InvalidInput, match="whole number"):
        horde.acknowledge("1")
    horde.update({"remove": {"alarms": True}})
    with pytest.raises(InvalidInput, match="nothing is watched"):
        horde.alarms()


@pytest.mark.parametrize("width", [50, 1000])
def test_the_budget_counts_all_of_their_arrays_and_those_grow_linearly_when_wide(width):
    layout = {"signals": {"x": {"size": width}}}
    plain, watched = (Engine.create(layout | {"alarms": alarms}, Keeper()) for alarms in (None, {}))
    watched.learn({"transitions": [{"next_obs": {"x": [0.0] * width}}]})
    held = sum(array.nbytes for name, array in watched.state.learning.arrays().items() if name[0] == "alarms")
    each = [engine.bytes_needed(more_streams=3) - engine.bytes_needed(more_streams=2) for engine in (plain, watched)]
    for_charts = 8 * trails.READINGS_KEPT * width
    assert held < each[1] - each[0] - for_charts < 40_000 * width


@pytest.mark.parametrize("width", [4, 70])
@pytest.mark.parametrize("damage", [-1, 2**40, 2**63 - 1, 0x7FF0 << 48])
def test_damaged_arrays_do_no_harm(width, damage, tmp_path):
    """The last two are the bits of NaN and of infinity."""
    layout, sent = eventful(width)
    horde, rng = gvf.Horde(layout), np.random.default_rng(0)
    horde.send(sent[:720])
    for name, array in horde._engine.state.learning.arrays().items():
        if name[0] == "alarms" and array.size:
            words = as_bytes(array).view(np.int64)
            words[rng.random(len(words)) < 0.3] = damage
    assert horde.send(sent[720:])["learned"] == 580
    horde.acknowledge(horde.alarms()[-1]["id"])
    horde.save(tmp_path / "damaged.gvf")
    assert len(gvf.Horde.load(tmp_path / "damaged.gvf").alarms()) == len(horde.alarms())
