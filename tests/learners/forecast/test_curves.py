"""Many horizons of one subject share its rhythms, and are kept like any other state."""

import numpy as np
import pytest

import gvf
from gvf.learners.records import as_bytes
from tests.learners.forecast.hordes import bank_of, error
from tests.learners.forecast.sites import answers, bytes_of, moves_of, office, site, then, times

ASKS = then("1h"), then("7h"), then(40), {"average": "x", "over": "3h"}, {"chance": "x > 60", "within": "2h"}


@pytest.fixture
def log(rng):
    """With a day, a cycle and a driver."""
    t = times(42)
    z = rng.normal(size=len(t))
    x = office(t) / 20 + 53 + 9 * (np.arange(len(t)) % 31 < 9) + z + rng.normal(0, 0.3, len(t))
    return moves_of(told="z", t=t, x=x, z=z)


def numbers(said):
    return np.array([one[:4] for one in said])


def test_each_horizon_answers_as_it_would_alone(log):
    together = answers(site(*ASKS, known="z"), log)
    np.testing.assert_array_equal(numbers(together), numbers([answers(site(ask, known="z"), log)[0] for ask in ASKS]))


def test_single_steps_probes_and_a_save_change_nothing(log, tmp_path):
    whole, horde, found = answers(site(*ASKS, known="z"), log[:500]), site(*ASKS, known="z"), []
    for k, move in enumerate(log[:500]):
        if k in (1, 2, 30, 400):
            horde.save(tmp_path / "site.gvf")
            size, horde = bytes_of(horde), gvf.Horde.load(tmp_path / "site.gvf")
            assert bytes_of(horde) == size
        horde.predict(move["next_obs"] | {"x": 70.0})
        found.append(numbers(answers(horde, [move])))
    assert "cycles" in horde._engine.state.learning.learners["forecast-v1 value"].state.histories["default"]
    np.testing.assert_allclose(np.concatenate(found, axis=2), numbers(whole), rtol=1e-12)  # A save rounds TD's weights.


def test_a_curve_keeps_one_set_of_profiles(log):
    horde = site(*(then(f"{hours}h") for hours in range(1, 25)), known="z")
    horde.send(log[:50])
    assert len(bank_of(horde).state.histories["default"]["days"]) == 1


def test_a_new_horizon_has_the_rhythm_at_once_and_keeps_it_when_the_first_goes(rng):
    x, horde = office(t := times(42)) + rng.normal(0, 2, 24 * 42), site(then("1h"))
    moves = moves_of(t=t, x=x)
    horde.send(moves[: 24 * 35])
    horde.put_gvf({"name": "new", "ask": then("6h")})
    horde.remove_gvf("q0")
    said, fresh = (answers(one, moves[24 * 35 : 24 * 39])[0] for one in (horde, site(then("6h"))))
    assert error(said.value, x[24 * 35 : 24 * 39], 6, 60) < 0.3 * error(fresh.value, x[24 * 35 : 24 * 39], 6, 60)


def test_the_rhythm_is_forgotten_with_the_last_of_its_gvfs(log):
    horde = site(then("1h"), then("6h"), known="z")
    horde.send(log[:200])
    visits = bank_of(horde).state.histories["default"]["days"]["usual"]["visits"]
    horde.reset_gvf("q0")
    horde.send(log[200:210])
    horde.reset_gvf("q0")
    assert visits.all()
    horde.reset_gvf("q1")
    assert not visits.any()


def test_a_stream_that_is_dropped_gives_its_memory_back(log):
    horde = site(*ASKS, known="z")
    horde.send(log)
    size = bytes_of(horde)
    horde.send(log, stream="other")
    assert bytes_of(horde) > size + 100_000
    horde.drop_stream("other")
    assert bytes_of(horde) == size


def test_damaged_rhythms_neither_crash_nor_hang_a_step(rng, log):
    extremes = (
        np.array([np.nan, np.inf, -1e300, 0, 1e18]).tobytes() + np.array([-(2**63), 2**63 - 1, -1, 5000]).tobytes()
    )
    for _ in range(10):
        horde = site(*ASKS, known="z")
        horde.send(log[:450])
        for name, array in horde._engine.state.learning.arrays().items():
            if name[-1] in ("watches", "presents", "drivers", "effects", "days", "cycles", "seasonal fits"):
                words = as_bytes(array).view(np.int64)
                is_hit = rng.random(len(words)) < 0.3
                words[is_hit] = rng.choice(np.frombuffer(extremes, np.int64), is_hit.sum())
        assert horde.send(log[450:550])["learned"] == 100
