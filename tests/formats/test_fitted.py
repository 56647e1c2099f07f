"""A stored horde whose defaults were fitted keeps its intervals and trust, and its model keeps the steps."""

import json
import shutil
from pathlib import Path

import pytest

import gvf
from tests.formats import angles, plans, seam
from tests.formats.answers import assert_alike
from tests.formats.fitted import observed
from tests.learners.what_if.plants import coming_average, taught


@pytest.fixture(params=["2-fitted", "3-fitted"], ids="format-{}".format)
def stored(request, tmp_path):
    shutil.unpack_archive(Path(__file__).with_name(f"{request.param}.tar.xz"), tmp_path)
    return gvf.Horde.load(tmp_path / "fitted.gvf"), json.loads((tmp_path / "expected.json").read_text())


def test_it_gives_the_same_answers_intervals_and_trust(stored):
    horde, expected = stored
    assert {value for key, value in expected["answers"][0].items() if key.endswith("trust")} == {"good"}
    for found, wanted in zip(observed(horde, expected["going_on"]), expected["answers"], strict=True):
        assert_alike(found, wanted, 1e-9)


def test_a_new_what_if_is_fitted_to_the_steps_that_were_stored(stored):
    """The steps that follow are too few for a `good` answer by themselves."""
    horde, expected = stored
    horde.put_gvf({"name": "new", "ask": {"average": "x", "over": 5}, "policy": "on"})
    horde.refit()
    horde.send(expected["going_on"][:150])
    answer = horde.predict({"x": 0.4}, stream="probe", detail=True)["new"]
    assert answer["trust"] == "good"
    assert answer["value"] == pytest.approx(coming_average(0.4, 1.0, over=5), abs=0.01)


def test_a_model_that_is_added_simulates_from_the_steps_that_were_stored(stored):
    horde, expected = stored
    horde.update({"model": {}})
    horde.refit()
    horde.send(expected["going_on"][:4])
    x = expected["going_on"][3]["next_obs"]["x"]
    (answer,) = horde.simulate([["on"] * 5])
    assert answer["signals"]["x"]["value"] == pytest.approx([1 + (x - 1) * 0.9**k for k in range(1, 6)], abs=0.01)
    assert answer["trust"] == ["good"] * 5


def test_streams_keep_their_pasts_their_traits_and_their_futures(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("3-plans.tar.xz"), tmp_path)
    horde = gvf.Horde.load(tmp_path / "plans.gvf")
    for stream in plans.GAINS:
        later = plans.machine(stream)[plans.STEPS + 1 :]
        (answer,) = horde.simulate([[move["action"] for move in later]], stream=stream)
        assert answer["signals"]["y"]["value"] == pytest.approx([move["next_obs"]["y"] for move in later], abs=0.3)
    for found, wanted in zip(plans.observed(horde), json.loads((tmp_path / "expected.json").read_text()), strict=True):
        assert_alike(found, wanted, 1e-9)


def test_what_ifs_about_angles_are_right_on_opening_and_through_the_next_fits(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("2-angles.tar.xz"), tmp_path)
    gvf.Horde.load(tmp_path / "angles.gvf").save(tmp_path / "again.gvf")
    going_on = angles.moves(2 * angles.STEPS)[angles.STEPS + 1 :]
    answers = gvf.Horde.load(tmp_path / "again.gvf").send(going_on, reply="each")["each"]
    for move, found in zip(going_on, answers, strict=True):
        assert list(found.values()) == pytest.approx([coming_average(move["next_obs"]["x"], 1.0)] * 3, abs=0.03)


def test_a_fit_that_took_no_account_of_the_seam_is_weak_until_the_next(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("2-seam.tar.xz"), tmp_path)
    hordes = gvf.Horde.load(tmp_path / "angles.gvf"), taught(seam.SPEC, seam.moves())
    stored, new = (horde.send(seam.moves(seed=1), stream="next", reply="each", detail=True)["each"] for horde in hordes)
    assert "seam" in stored[0]["q"]["reason"]
    assert stored[-1]["q"]["trust"] == "good"
    for found, wanted in zip(stored, new, strict=True):
        if "seam" in (found["q"]["reason"] or ""):
            assert found["q"]["trust"] == "weak"
        else:
            assert found["q"] == pytest.approx(wanted["q"], abs=1e-9)


def test_such_a_fit_stays_good_far_from_the_seam(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("2-angles.tar.xz"), tmp_path)
    answers = gvf.Horde.load(tmp_path / "angles.gvf").predict(angles.obs_at(0.5), stream="probe", detail=True)
    assert {answer["trust"] for answer in answers.values()} == {"good"}
