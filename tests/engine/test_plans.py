"""`simulate`, and the futures that streams are told."""

import math
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import gvf
from gvf import limits
from gvf.engine.answering.details import REASONS
from gvf.learners.model.outlook import Courses, Outlook
from gvf.learners.scoring import doubts
from tests.support.plans import ROOM, calm, course, room_transitions

OBS = {"x": 0.5, "outside": 0.0}


@pytest.fixture
def followed(monkeypatch):
    """In place of the model, each value is the step's action plus all that is told of the step. Lists the shapes."""
    shapes = []

    def follow(_, plans, told, columns):
        shapes.append(plans.shape)
        value = (plans.sum(2) + np.nansum(told, axis=1))[:, :, None] + 100.0 * np.arange(len(columns))
        return Courses(value, value - 1, value + 1, np.zeros(plans.shape[:2]))

    monkeypatch.setattr(Outlook, "follow", follow)
    return shapes


def told(horde, stream="default"):
    """The stream's future, as `simulate` finds it under `followed`."""
    values = []
    while True:
        try:
            (answer,) = horde.simulate([["off"] * (len(values) + 1)], stream=stream)
        except gvf.InvalidInput:
            return values
        values = answer["signals"]["x"]["value"]


def test_plans_of_any_length_follow_the_plant_and_change_nothing(make_horde):
    horde, plans = make_horde(ROOM), [["on"], ["off"] * 3 + ["on"] * 3, ["on", "off", "on", "on"]]
    horde.send(room_transitions(), reply="none")
    horde.refit()
    before, answers = horde.info(), horde.simulate(plans, future=calm(6))
    for plan, answer in zip(plans, answers, strict=True):
        assert list(answer) == ["signals", "trust", "reason"]
        assert list(answer["signals"]) == ["x"]
        assert answer["signals"]["x"]["value"] == pytest.approx(course(plan), abs=0.03)
        assert len(answer["trust"]) == len(answer["signals"]["x"]["low"]) == len(plan)
    assert horde.simulate([np.array(plan) for plan in plans], future={"outside": np.zeros(9)}) == answers
    assert horde.info() == before


def test_with_nothing_to_go_on_the_answer_is_none_and_says_why(make_horde):
    horde = make_horde(ROOM)

    def reason():
        (answer,) = horde.simulate([["on", "off"]], future=calm(2))
        assert answer["trust"] == ["none", "none"]
        assert answer["signals"] == {"x": {key: [None, None] for key in ("value", "low", "high")}}
        return answer["reason"]

    assert reason() == REASONS[doubts.NOT_BEGUN]
    horde.step(OBS)
    assert reason() == REASONS[doubts.NOT_FITTED]
    horde.step(OBS, action="on", terminated=True)
    assert "episode has ended" in reason()


def test_each_refusal_names_its_cause(make_horde):
    signals = ROOM["signals"] | {"other": {}, "wide": {"size": 4}}
    horde, one = make_horde(ROOM | {"signals": signals, "model": {"signals": ["x", "wide"]}}), [["on"]]
    for plans, options, error, words in [
        ([], {}, gvf.InvalidInput, "plans: expected a list of one or more plans"),
        ([["on"], []], {}, gvf.InvalidInput, r"plans\[1\]: expected a list of one or more actions"),
        (["on", "off"], {}, gvf.InvalidInput, r"got one plan.*send \[plan\]"),
        ([["on"], ["on", "of"]], {"future": calm(2)}, gvf.InvalidInput, r"plans\[1\]\[1\]: unknown action 'of'"),
        (one * 1001, {}, gvf.TooLarge, "1,001 plans is over the limit of 1,000"),
        ([["on"] * 10_001], {}, gvf.TooLarge, r"plans\[0\]: 10,001 steps is over the limit of 10,000"),
        ([["on"] * 201] * 1000, {}, gvf.TooLarge, "201,000 steps in all is over the limit of 200,000"),
        ([["on"] * 140] * 1000, {}, gvf.TooLarge, "2,100,000 numbers, over the limit of 2,000,000"),
        (one, {"signals": ["wid"]}, gvf.InvalidInput, "unknown signal 'wid'; did you mean 'wide'"),
        (one, {"signals": ["other"]}, gvf.InvalidInput, "'other' is not modelled"),
        (one, {"signals": ["outside"]}, gvf.InvalidInput, "'outside' is `known_ahead`"),
        (one, {"signals": "x"}, gvf.InvalidInput, "signals: expected a list"),
        (one, {"stream": "nobody"}, gvf.NotFound, "unknown stream 'nobody'"),
        (one, {}, gvf.InvalidInput, "future: 'outside' .* has none left"),
        ([["on"] * 3], {"future": calm(2)}, gvf.InvalidInput, "future: 'outside' .* 3 step.* got 2"),
        (one, {"future": calm(1) | {"x": [1]}}, gvf.InvalidInput, "'x' is not `known_ahead`"),
    ]:
        with pytest.raises(error, match=words):
            horde.simulate(plans, **options)
    with pytest.raises(gvf.InvalidInput, match=r"add `model: \{\}`"):
        make_horde(ROOM | {"model": None}).simulate(one)


def test_vectors_have_a_list_a_step_and_continuous_actions_come_as_arrays(followed):
    signals = {"pair": {"size": 2}, "x": {}, "single": {"size": 1}, "wind": {"size": 2, "known_ahead": True}}
    horde = gvf.Horde({"signals": signals, "actions": {"size": 2}, "model": {}})
    horde.step({"pair": [0, 0], "x": 0, "single": [0], "wind": [0, 0]}, future={"wind": [[10, 20], [30, 40]]})
    (answer,) = horde.simulate(np.array([[[1, 2], [3, 4]]], np.float32))
    values = {name: signal["value"] for name, signal in answer["signals"].items()}
    assert values == {"pair": [[33, 133], [77, 177]], "x": [233, 277], "single": [[333], [377]]}
    assert horde.simulate([[[1, 2]]], signals=["x"])[0]["signals"] == {"x": {"value": [33], "low": [32], "high": [34]}}
    with pytest.raises(gvf.InvalidInput, match="got one plan"):
        horde.simulate([[1, 2], [3, 4]])
    with pytest.raises(gvf.InvalidInput, match=r"future.wind\[1\]: expected a list of 2 numbers"):
        horde.simulate([[[1, 2]]], future={"wind": [[1, 2], [3]]})


def test_short_plans_are_not_padded_to_a_long_one(followed):
    (horde := gvf.Horde(ROOM)).step(OBS)
    plans = [["on"]] * 500 + [["off"] * 10_000, ["off", "on"]]
    answers = horde.simulate(plans, future=calm(10_000))
    assert followed == [(1, 10_000, 1), (501, 2, 1)]
    assert [answer["signals"]["x"]["value"] for answer in answers[-3:]] == [[1], [0] * 10_000, [0, 1]]


def test_trust_is_by_step_and_the_reason_is_that_of_the_first_doubt(monkeypatch):
    value = np.array([1, 2, 3, math.inf])[None, :, None]
    doubt = np.array([[0.0, doubts.SELDOM_TRIED, doubts.NEVER_TRIED, 0]])
    monkeypatch.setattr(Outlook, "follow", lambda *_: Courses(value, value, value, doubt))
    (horde := gvf.Horde(ROOM)).step(OBS)
    (answer,) = horde.simulate([["on"] * 4], future=calm(4))
    assert answer["trust"] == ["good", "weak", "none", "none"]
    assert answer["signals"]["x"]["high"] == [1, 2, None, None]
    assert answer["reason"] == REASONS[doubts.SELDOM_TRIED]


def test_a_step_does_not_wait_for_a_simulation(followed, monkeypatch):
    real, has_begun, has_stepped = Outlook.follow, threading.Event(), threading.Event()
    monkeypatch.setattr(Outlook, "follow", lambda *given: (has_begun.set(), has_stepped.wait(60), real(*given))[2])
    (horde := gvf.Horde(ROOM)).step(OBS, future={"outside": [5, 6]})
    with ThreadPoolExecutor() as threads:
        simulation = threads.submit(horde.simulate, [["off"]])
        assert has_begun.wait(60)
        horde.step(OBS, action="on")
        assert not simulation.done()
        has_stepped.set()
    assert simulation.result()[0]["signals"]["x"]["value"] == [5]


def test_a_future_is_used_up_and_replaced_signal_by_signal(followed):
    horde = gvf.Horde(ROOM | {"signals": ROOM["signals"] | {"price": {"known_ahead": True}}})
    obs = OBS | {"price": 0}
    horde.step(obs, future={"outside": [1, 2, 3, 4, 5, 6], "price": [10, 20, 30, 40, 50]})
    horde.step(obs, stream="other")
    horde.step(obs, action="on")
    horde.step(obs, obs=obs, action="on", learn=False)
    assert (told(horde), told(horde, "other")) == ([33, 44, 55], [])
    assert horde.simulate([["off"]], future={"price": [70]})[0]["signals"]["x"]["value"] == [73]
    horde.step(obs, action="on", future={"price": [100, 200]})
    assert told(horde) == [104, 205]
    horde.step(obs, action="on", future={"price": []})
    assert told(horde) == []


@pytest.mark.parametrize("size", [1, 2, 6])
def test_a_future_does_not_depend_on_how_transitions_are_batched(followed, size):
    horde, transitions = gvf.Horde(ROOM), [{"next_obs": OBS, "action": "on", "seq": k} for k in range(6)]
    transitions[0] |= {"obs": OBS, "future": {"outside": [9] * 9}}
    transitions[3] |= {"future": {"outside": [1, 2, 3, 4]}}
    for start in range(0, 6, size):
        horde.send(transitions[max(start - 1, 0) : start + size])  # Each begins with a duplicate.
    assert told(horde) == [3, 4]


@pytest.mark.parametrize(
    ("before", "fields"),
    [({}, {"seq": 9}), ({"truncated": True}, {}), ({}, {"obs": OBS | {"x": 0.1}})],
    ids=["a gap", "a new episode", "another obs"],
)
def test_a_stream_that_starts_afresh_keeps_only_the_future_that_it_brings(followed, before, fields):
    horde = gvf.Horde(ROOM)
    for stream, future in (("without", None), ("with", {"outside": [7, 8]})):
        first = {"obs": OBS, "action": "on", "next_obs": OBS, "future": {"outside": [1, 2, 3]}} | before
        horde.send([first, {"action": "on", "next_obs": OBS, "future": future} | fields], stream=stream)
    assert (told(horde, "without"), told(horde, "with")) == ([], [7, 8])


def test_a_future_is_saved_and_counted_until_its_signal_or_its_stream_goes(followed, tmp_path):
    horde = gvf.Horde(ROOM)
    for stream in ("default", "other"):
        horde.step(OBS, stream=stream)
    empty = horde._engine.bytes_needed()
    for stream in ("default", "other"):
        horde.step(OBS, action="on", stream=stream, future={"outside": [1, 2, 3]})
    horde.save(tmp_path / "room.gvf")
    loaded = gvf.Horde.load(tmp_path / "room.gvf")
    loaded.update({"description": "The same room."})
    assert told(loaded) == [1, 2, 3]
    assert loaded._engine.state.future_bytes == 48 <= loaded._engine.bytes_needed() - empty
    loaded.drop_stream("other")
    assert loaded._engine.state.future_bytes == 24
    for is_known in (False, True):
        loaded.update({"signals": {"outside": {"known_ahead": is_known}}})
    assert (told(loaded), loaded._engine.state.future_bytes) == ([], 0)


def test_a_bad_future_refuses_its_whole_request(followed, monkeypatch):
    monkeypatch.setattr(limits, "FUTURE_VALUES", 5)
    (horde := gvf.Horde(ROOM)).step(OBS, future={"outside": [1, 2, 3]})
    for future, words in [
        ([1], r"transitions\[1\].future: expected a mapping"),
        ({"outsid": [1]}, "did you mean 'outside'"),
        ({"x": [1]}, "'x' is not `known_ahead`"),
        ({"outside": 1}, "future.outside: expected a list"),
        ({"outside": [1, None]}, r"future.outside\[1\]: expected a finite number, got null"),
        ({"outside": [math.nan]}, r"future.outside\[0\]: expected a finite number"),
        ({"outside": [0] * 10_001}, "10,001 values is over the limit of 10,000"),
        ({"outside": [0] * 3}, "would hold 6 numbers, over the limit of 5"),
    ]:
        with pytest.raises(gvf.InvalidInput, match=words):
            horde.send([{"next_obs": OBS, "action": "on"}, {"next_obs": OBS, "future": future, "stream": "new"}])
    assert (told(horde), list(horde.info()["streams"])) == ([1, 2, 3], ["default"])
