import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gvf
from gvf.learners.model import constants
from gvf.learners.model.rows import copy_ring, from_ring
from gvf.learners.what_if.fit import WhatIfFit
from tests.learners.model.plants import LINEAR, follow, linear, model_of
from tests.learners.what_if.plants import answer, coming_average, switch, switch_spec, taught


def reloaded(horde, tmp_path):
    horde.save(tmp_path / "horde.gvf")
    return gvf.Horde.load(tmp_path / "horde.gvf")


def paths_of(horde):
    return follow(model_of(horde).simulator(), [1, 0, -1, 0.5])


def test_loading_gives_the_same_simulator(tmp_path):
    horde = taught(LINEAR, linear(90))
    assert model_of(reloaded(horde, tmp_path)).simulator() is None
    horde.send(linear(200)[91:])
    assert_array_equal(paths_of(reloaded(horde, tmp_path)), paths_of(horde))


def test_loading_gives_the_same_simulator_once_the_ring_has_wrapped_and_fits_were_hurried(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "MOST_ROWS", 100)
    monkeypatch.setattr(constants, "MOST_SPAN", 96)
    horde, moves = gvf.Horde(LINEAR), iter(linear(1000))
    model = model_of(horde)
    schedule = model.state.shared["schedule"][0]

    def send_until_just_before_a_turn():
        rows = schedule.coming.started + schedule.coming.span - schedule.stored - 1
        horde.send([next(moves) for _ in range(rows)])

    horde.send([next(moves) for _ in range(model.blueprint.ring_length + 50)])
    send_until_just_before_a_turn()
    served = schedule.served.started
    assert_array_equal(paths_of(reloaded(horde, tmp_path)), paths_of(horde))

    # The fit in use is now served for longest: the next was given up at its very end.
    horde.reset_gvf("q")
    send_until_just_before_a_turn()
    assert schedule.served.started == served < schedule.stored - 2 * constants.MOST_SPAN
    assert_array_equal(paths_of(reloaded(horde, tmp_path)), paths_of(horde))

    horde.send([next(moves) for _ in range(5)])
    assert schedule.served.span == constants.LEAST_SPAN
    assert_array_equal(paths_of(reloaded(horde, tmp_path)), paths_of(horde))


def test_a_client_that_fails_leaves_the_simulator_that_loading_gives(tmp_path, monkeypatch):
    monkeypatch.setattr(WhatIfFit, "fit", lambda *_: 1 / 0)
    horde = taught(LINEAR, linear(100))
    assert horde.predictions() == {"q": None}
    assert_array_equal(paths_of(reloaded(horde, tmp_path)), paths_of(horde))


@pytest.mark.parametrize("stored", [0, 3, 7, 23, 10**9 + 3])
@pytest.mark.parametrize("length", [4, 7, 12])
def test_a_ring_of_another_length_has_the_latest_rows(stored, length):
    old, new = np.full(7, -1), np.full(length, -1)
    for number in range(max(stored - 30, 0), stored):
        old[number % 7] = number
    copy_ring(old, new, stored)
    first = max(stored - min(7, length), 0)
    assert from_ring(new, first, stored).tolist() == list(range(first, stored))
    assert (new >= 0).sum() == stored - first


@pytest.mark.parametrize("number", [-(2**62), 2**62])
@pytest.mark.parametrize(
    "places",
    [
        ["schedule.stored"],
        ["schedule.coming.started", "schedule.served.started"],
        ["schedule.coming.span", "schedule.served.span", "schedule.window", "schedule.alarm"],
        ["links.back", "latest row"],
        ["actions"],
        ["terms.a", "terms.c", "factors.channel", "factors.start", "factors.stop", "channels.column"],
        ["watched readings.column", "causes.channel", "causes.delay"],
        ["watched readings.terms", "recalls.column", "recalls.start", "recalls.stop"],
        ["watch.rows", "watch.slot", "watch.next_review", "past", "schedule.offered", "slots.run"],
        ["summary.cells", "cells.doubt", "summary.doubt"],
    ],
    ids=lambda places: places[0],
)
def test_a_horde_with_damaged_indices_or_counts_goes_on_and_learns_again(tmp_path, places, number):
    moves = switch(290)
    horde = taught(switch_spec(), moves[:125])
    arrays = {name[-1]: array for name, array in horde._engine.state.learning.arrays().items()}
    arrays["watched readings"]["terms"] = arrays["channels"]["scale"][0] = arrays["term weights"][:] = 1
    arrays["watch"]["next_review"] = 0
    for place in places:
        name, *fields = place.split(".")
        damaged = arrays[name]
        for field in fields:
            damaged = damaged[field]
        damaged[...] = number
    loaded = reloaded(horde, tmp_path)
    loaded.send(moves[125:], reply="each", detail=True)
    if places != ["schedule.stored"] or number < 0:  # Otherwise it waits for a whole span of the longest kind.
        assert answer(loaded, x=0.5) == pytest.approx(coming_average(0.5, 1), abs=0.1)


def test_a_what_if_about_an_element_of_a_vector_that_wraps_answers_across_the_seam():
    rng, angle, moves = np.random.default_rng(0), 0.0, []
    for is_on in (rng.random(400) < 0.5).tolist():
        angle = (angle + (20 if is_on else 3) + rng.normal(0, 0.2)) % 360
        moves.append({"action": "on" if is_on else "off", "next_obs": {"q": [angle, 180.0]}})
    spec = switch_spec({"average": "q[0]", "over": 3}, signals={"q": {"size": 2, "range": [0, 360], "wraps": True}})
    spec["gvfs"][0]["name"] = "heading"
    horde = taught(spec, moves)
    # An average over 3 steps looks 3 steps ahead on average, and each turns by 20.
    for start, expected in [(100, 160), (290, 350), (330, 30)]:
        assert answer(horde, "heading", q=[start, 180]) == pytest.approx(expected, abs=3)
