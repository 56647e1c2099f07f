import itertools
import math

import numpy as np
import pytest

import gvf
from tests.support.hordes import counter

SIGNALS = {
    "a": {"range": [0, 4], "missing": "hold"},
    "v": {"size": 2, "range": [-1, 1], "missing": "hold"},
    "coded": {"indices": 5, "missing": "hold"},
}


def coder(features, signals=SIGNALS, **spec):
    """φ(obs), read through the public interface: one step with α = 1 towards 1 leaves θ = φ."""
    horde = gvf.Horde(counter(cumulant=1) | {"signals": signals, "features": features} | spec)

    def code(obs, history=()):
        horde.send([{"next_obs": earlier} for earlier in (*history, obs)], learn=False)
        horde.step(obs, terminated=True)
        phi = horde.weights("y")
        horde.reset_gvf("y")
        return phi

    return code


def test_blocks_are_concatenated_in_order():
    features = [{"kind": "raw", "signals": ["v", "coded", "a"]}, {"kind": "bias"}, {"kind": "raw", "signals": ["v[1]"]}]
    phi = coder(features)({"a": 9, "v": [0.5, -3], "coded": [4, 1, 1]})
    assert phi.tolist() == [0.5, -3, 0, 1, 0, 0, 1, 9, 1, -3]


@pytest.mark.parametrize(("a", "hot"), [(0, 0), (2, 2), (2.6, 3), (4, 4), (-7, 0), (1e300, 4)])
def test_one_hot_has_a_feature_for_each_whole_number(a, hot):
    assert coder([{"kind": "one-hot", "signals": ["a"]}])({"a": a}).tolist() == np.eye(5)[hot].tolist()


def test_one_hot_with_bins():
    assert coder([{"kind": "one-hot", "signals": ["v"], "bins": 2}])({"v": [-0.1, 1]}).tolist() == [1, 0, 0, 1]


def test_rbf():
    given = coder([{"kind": "rbf", "signals": ["v"], "centers": [[0, 0], [1, 0]], "width": 0.5}])({"v": [0.5, 7]})
    np.testing.assert_allclose(given, [math.exp(-1.25 / 0.5)] * 2)
    spaced = coder([{"kind": "rbf", "signals": ["a"], "centers": 3}])({"a": 2})
    np.testing.assert_allclose(spaced, [math.exp(-0.5), 1, math.exp(-0.5)])


def test_averages_start_at_the_first_reading_of_an_episode():
    code = coder([{"kind": "averages", "signals": ["a"], "decays": [0.5, 0.75]}])
    assert code({"a": 0}, history=[{"a": 8}, {"a": 4}]).tolist() == [3, 5.25]
    assert code({"a": 1}).tolist() == [1, 1]


def test_derived_signals_build_on_each_other_in_any_order():
    derived = {"gap": {"value": "a - average"}, "average": {"value": "average(a, 0.5)"}, "twice": {"value": "2 * v"}}
    code = coder([{"kind": "raw", "signals": ["gap", "twice"]}], derived=derived)
    assert code({"a": 4, "v": [1, 2]}, history=[{"a": 0}]).tolist() == [2, 2, 4]


def test_a_value_never_seen_leaves_its_features_at_zero():
    kinds = [{"kind": kind, "signals": ["a"]} for kind in ("raw", "tiles", "one-hot", "rbf", "averages")]
    phi = coder([{"kind": "bias"}, *kinds])({})
    assert phi[0] == 1
    assert not phi[1:].any()


def test_tiles_generalise_by_distance_and_saturate():
    code = coder([{"kind": "tiles", "signals": ["a"], "tilings": 8, "tiles": 4}])
    here = code({"a": 1.01})
    assert (len(here), here.sum()) == (8 * 5, 8)
    assert [here @ code({"a": 1.01 + k / 8}) for k in range(10)] == [8, 7, 6, 5, 4, 3, 2, 1, 0, 0]
    assert code({"a": 99}).tolist() == code({"a": 4}).tolist() != code({"a": 3.9}).tolist()


def test_a_joint_grid_tells_combinations_apart():
    joint = coder([{"kind": "tiles", "signals": ["v"], "tilings": 2, "tiles": 2}])
    apart = coder([{"kind": "tiles", "signals": ["v"], "tilings": 2, "tiles": 2, "joint": False}])
    assert joint({"v": [-1, -1]}) @ joint({"v": [-1, 1]}) == 0
    assert apart({"v": [-1, -1]}) @ apart({"v": [-1, 1]}) == 2


def test_a_huge_grid_is_hashed():
    code = coder([{"kind": "tiles", "signals": ["v"]}], {"v": {"size": 24, "range": [0, 1]}})
    points = np.random.default_rng(0).random((40, 24))
    phis = [code({"v": point}) for point in points]
    assert {(len(phi), phi.sum()) for phi in phis} == {(16_384, 8)}
    assert np.mean([a @ b for a, b in itertools.combinations(phis, 2)]) < 0.05
    assert np.mean([phi @ code({"v": point + 1e-4}) for phi, point in zip(phis, points, strict=True)]) > 7


def test_the_hash_never_changes():
    """Stored weights depend on it. The loop here is the documented rule in Python's own integers."""
    point, mask = [0.1, 0.5, 0.9], 2**64 - 1
    active = []
    for tiling in range(4):
        cell = 0
        for axis, value in enumerate(point):
            cell = cell + int(value * 8 + tiling * (2 * axis + 1) % 4 / 4) + tiling * 9 + 1 & mask
            for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
                cell = (cell ^ cell >> shift) * factor & mask
        active.append(tiling * 25 + cell % 25)
    code = coder(
        [{"kind": "tiles", "signals": ["v"], "tilings": 4, "max_features": 100}], {"v": {"size": 3, "range": [0, 1]}}
    )
    assert np.flatnonzero(code({"v": point})).tolist() == active


@pytest.mark.parametrize("block", [{"kind": "tiles"}, {"kind": "rbf"}], ids=str)
def test_the_seam_of_a_circle_is_like_any_other_place(block):
    code = coder([block | {"signals": ["a"]}], {"a": {"range": [0, 360], "wraps": True}})
    across, within = (code({"a": at - 8}) @ code({"a": at + 8}) for at in (0, 180))
    assert across == pytest.approx(within)
    assert code({"a": 352}) @ code({"a": 8}) == pytest.approx(within)
    assert within > 3 * code({"a": 8}) @ code({"a": 188})


def test_one_hot_goes_round_a_circle():
    code = coder([{"kind": "one-hot", "signals": ["a"], "bins": 4}], {"a": {"range": [0, 360], "wraps": True}})
    assert [code({"a": a}).argmax() for a in (-10, 10, 360, 460)] == [3, 0, 0, 1]
