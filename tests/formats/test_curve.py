"""A stored horde with several horizons keeps what it had learned, and gains the rhythms."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import gvf
from tests.formats import curve
from tests.formats.answers import assert_alike


@pytest.fixture(params=["2-curve", "3-curve"], ids="format-{}".format)
def stored(request, tmp_path):
    shutil.unpack_archive(Path(__file__).with_name(f"{request.param}.tar.xz"), tmp_path)
    return gvf.Horde.load(tmp_path / "curve.gvf"), json.loads((tmp_path / "expected.json").read_text())


def test_it_gives_the_same_answers_intervals_and_trust(stored):
    horde, expected = stored
    for found, wanted in zip(curve.observed(horde), expected, strict=True):
        assert_alike(found, wanted, 1e-9)


def test_it_comes_to_know_the_week(stored):
    moves = list(curve.moves(curve.STORED, 2 * curve.STORED))
    said = [one["load 24h"] for one in stored[0].send(moves, reply="each")["each"]]
    errors = np.subtract(said[:-48], [move["next_obs"]["load"] for move in moves[48:]])
    assert errors[-2 * 168 :].std() < 2.8
